"""A small network that tells which spiral a point lies on."""

import hashlib

from torch import nn


def build(classes: int, width: int = 64) -> nn.Module:
    return nn.Sequential(
        nn.Linear(2, width),
        nn.ReLU(),
        nn.Linear(width, width),
        nn.ReLU(),
        nn.Linear(width, classes),
    )


def digest(model: nn.Module) -> str:
    """Return a fingerprint of the weights. Ranks that trained one model print the same."""
    weights = nn.utils.parameters_to_vector(model.parameters())
    return hashlib.sha256(str(weights.tolist()).encode()).hexdigest()[:16]
