"""Two PyTorch ranks that go wrong in the way that the first argument names."""

import os
import sys
import time
from datetime import timedelta

if sys.argv[1] == "absent" and os.environ["RANK"] == "1":
    sys.exit(0)  # before the slow import, so that it is gone when its peer gives up

import torch
import torch.distributed as dist


def load_batch():
    raise ValueError("shard 7 has no labels")


fault, patience, rank = sys.argv[1], int(sys.argv[2]), int(os.environ["RANK"])
dist.init_process_group("nccl" if fault == "nccl" else "gloo", timeout=timedelta(seconds=patience))
dist.barrier()
print("joined", flush=True)
if fault == "raise" and rank == 1:
    try:
        load_batch()
    finally:
        # So that the peer's error is printed first, and the peer exits first.
        dist.destroy_process_group()
        time.sleep(0.5)
if fault == "hang" and rank == 1:
    time.sleep(600)
dist.all_reduce(torch.ones(1))
