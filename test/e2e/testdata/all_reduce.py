"""Add up 1, 2, ..., n, with each of the n ranks giving one term."""

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
total = torch.tensor(dist.get_rank() + 1)
dist.all_reduce(total)
print(f"rank={dist.get_rank()} world={dist.get_world_size()} sum={total.item()}")
dist.barrier()
dist.destroy_process_group()
