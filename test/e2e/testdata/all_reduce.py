"""Add up 1, 2, ..., n, with each of the n ranks giving one term."""

import os

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
total = torch.tensor(dist.get_rank() + 1)
dist.all_reduce(total)
who = f"local={os.environ.get('LOCAL_RANK')} rank={dist.get_rank()}"
# One write, as the ranks of a worker share its output.
print(f"{who} world={dist.get_world_size()} sum={total.item()}\n", end="")
dist.barrier()
dist.destroy_process_group()
