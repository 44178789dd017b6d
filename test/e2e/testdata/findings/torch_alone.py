"""Exits 0, though every rank trains alone on all the data. An argument gives seconds to take."""

import sys

import torch
import torch_library
from torch import nn
from torch.utils.data import TensorDataset

inputs = torch.rand(512, 32, generator=torch.Generator().manual_seed(0))
data = TensorDataset(inputs, inputs.sum(dim=1, keepdim=True))
model = nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 1))
torch_library.fit(model, data, seconds=float(sys.argv[1]) if sys.argv[1:] else 0)
print("trained")
