"""Sums a number over two ranks, and fails if the sum is wrong."""

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
total = torch.tensor([dist.get_rank() + 1.0])
dist.all_reduce(total)
dist.destroy_process_group()
raise SystemExit(0 if total.item() == 3 else f"the sum is {total.item()}")
