"""Keeps its ranks busy until one of them is in a pod that replaces a failed one."""

import os
import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
print("has met the others", flush=True)
attempts = torch.tensor(0)
while attempts == 0:
    time.sleep(0.1)
    attempts += int(os.environ["TRAINYARD_ATTEMPT"])
    dist.all_reduce(attempts)
total = torch.tensor(dist.get_rank() + 1)
dist.all_reduce(total)
print(f"rank={dist.get_rank()} world={dist.get_world_size()} sum={total}", flush=True)
dist.destroy_process_group()
