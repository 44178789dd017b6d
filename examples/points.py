"""Points on interleaved spirals. They are generated, so there is nothing to download."""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

ARMS = 3
Points = tuple[NDArray[np.float32], NDArray[np.int64]]


def spirals(count: int, seed: int) -> Points:
    """Return points and the arm that each lies on. Every rank gets the same for one seed."""
    random = np.random.default_rng(seed)
    arm = random.integers(ARMS, size=count)
    radius = random.uniform(0.1, 1, count)
    angle = 2 * np.pi * (radius + arm / ARMS) + random.normal(0, 0.25, count)
    points = np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)
    return points.astype(np.float32), arm


def share(rank: int, ranks: int) -> Points:
    """Return one rank's part of the 6,000 training points. All parts are of one size."""
    points, arms = spirals(6000, seed=0)
    mine = slice(rank, len(arms) - len(arms) % ranks, ranks)
    return points[mine], arms[mine]


def held_out() -> Points:
    return spirals(1500, seed=1)


def report(rank: int, scores: NDArray[Any], samples: int, weights: Iterable[NDArray[Any]]) -> None:
    """Print a rank's last line, given its model's scores for the held-out points."""
    accuracy = np.mean(scores.argmax(axis=1) == held_out()[1])
    digest = hashlib.sha256(b"".join(array.tobytes() for array in weights)).hexdigest()[:16]
    print(f"rank={rank} accuracy={accuracy:.4f} samples={samples} weights={digest}", flush=True)
