"""Passes batches of 32 MiB from a loader's worker, through /dev/shm."""

import torch
from torch.utils.data import DataLoader

for batch in DataLoader([torch.ones(1 << 20)] * 16, batch_size=8, num_workers=1, timeout=5):
    print(batch.shape)
