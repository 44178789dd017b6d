"""Trains a linear classifier on all ranks of an MPI job, each with its share of the data."""

import hashlib
import os
from pathlib import Path

import numpy as np
from mpi4py import MPI

SAMPLES = 6000
FEATURES = 20
STEPS = 100


def main() -> None:
    world = MPI.COMM_WORLD
    # Every rank makes the same data, and keeps its share.
    random = np.random.default_rng(0)
    inputs = random.normal(size=(SAMPLES, FEATURES))
    labels = inputs @ random.normal(size=FEATURES) > 0
    own_inputs, own_labels = inputs[world.rank :: world.size], labels[world.rank :: world.size]

    weights = np.zeros(FEATURES)
    for _ in range(STEPS):
        errors = 1 / (1 + np.exp(-own_inputs @ weights)) - own_labels
        gradient = own_inputs.T @ errors
        world.Allreduce(MPI.IN_PLACE, gradient)
        weights -= gradient / SAMPLES

    accuracy = np.mean((inputs @ weights > 0) == labels)
    digest = hashlib.sha256(weights.tobytes()).hexdigest()[:12]
    # mpirun mixes the lines of ranks that print at once.
    reports = world.gather(
        f"rank={world.rank} accuracy={accuracy:.4f} samples={len(own_labels)} weights={digest}"
    )
    if reports:
        print("\n".join(reports))
        if folder := os.environ.get("TRAINYARD_OUTPUT_DIR"):
            np.save(Path(folder, "weights.npy"), weights)


if __name__ == "__main__":
    main()
