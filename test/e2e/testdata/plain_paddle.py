"""Starts Paddle as its launcher would have it."""

import os

import paddle
import paddle.distributed as dist
from paddle.distributed import fleet

dist.init_parallel_env()
total = paddle.to_tensor([dist.get_rank() + 1])
dist.all_reduce(total)
role = fleet.PaddleCloudRoleMaker(is_collective=True)  # reads more of the launcher's variables
place = f"local={os.environ['LOCAL_RANK']} rank={role._worker_index()} world={role._worker_num()}"
print(f"{place} sum={total.item()}\n", end="")  # in one write, as two ranks share the log
