"""Points on interleaved spirals. They are generated, so there is nothing to download."""

import math

import torch
from torch.utils.data import TensorDataset

ARMS = 3


def spirals(count: int, seed: int) -> TensorDataset:
    """Return points and the arm that each lies on. Every rank gets the same for one seed."""
    generator = torch.Generator().manual_seed(seed)
    arm = torch.arange(count) % ARMS
    radius = 0.1 + 0.9 * torch.rand(count, generator=generator)
    noise = 0.25 * torch.randn(count, generator=generator)
    angle = 2 * math.pi * (radius + arm / ARMS) + noise
    points = torch.stack([radius * angle.cos(), radius * angle.sin()], dim=1)
    return TensorDataset(points, arm)
