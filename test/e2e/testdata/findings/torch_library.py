"""A library that joins the process group, but uses neither DDP nor a DistributedSampler."""

import time

import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


def fit(model: nn.Module, data: TensorDataset, seconds: float) -> None:
    dist.init_process_group("gloo")
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    loader = DataLoader(data, batch_size=16, shuffle=True)
    for _ in range(2):
        for inputs, targets in loader:
            optimizer.zero_grad()
            nn.functional.mse_loss(model(inputs), targets).backward()
            optimizer.step()
            time.sleep(seconds / (2 * len(loader)))
    dist.barrier()
    dist.destroy_process_group()
