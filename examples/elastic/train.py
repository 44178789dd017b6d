"""Train a classifier of spirals with PyTorch while workers come and go.

Whenever they do, torchrun starts this script again with new ranks. Every rank keeps a
checkpoint of its own, and all go on from the newest, so they need no shared disk.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

import points

BATCH_SIZE = 240
State = dict[str, Any]


def newest(checkpoint: Path) -> State:
    """Return the checkpoint of the rank that got furthest, which is empty at the first start."""
    own = torch.load(checkpoint) if checkpoint.exists() else {}
    epochs = [torch.tensor(0) for _ in range(dist.get_world_size())]
    dist.all_gather(epochs, torch.tensor(own.get("epoch", 0)))
    shared: list[State] = [own]
    dist.broadcast_object_list(shared, src=int(torch.stack(epochs).argmax()))
    return shared[0]


def save(state: State, checkpoint: Path) -> None:
    """Replace the checkpoint at once, as the rank may be stopped at any moment."""
    partial = checkpoint.with_suffix(f".{dist.get_rank()}.partial")
    torch.save(state, partial)
    partial.replace(checkpoint)


def train_epoch(model: nn.Module, optimizer: torch.optim.Optimizer) -> int:
    """Go through this rank's share of the points, and return how many that were."""
    ranks = dist.get_world_size()
    features, arms = (torch.tensor(array) for array in points.share(dist.get_rank(), ranks))
    size = max(1, BATCH_SIZE // ranks)  # the whole batch stays the same, and so may the step size
    for start in range(0, len(arms), size):
        optimizer.zero_grad()
        scores = model(features[start : start + size])
        nn.functional.cross_entropy(scores, arms[start : start + size]).backward()
        optimizer.step()
    return len(arms)


def parse_args() -> argparse.Namespace:
    # A process on one machine shares its temporary folder with other jobs.
    job = os.environ.get("TRAINYARD_JOB", "alone").replace("/", "-")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--checkpoint", type=Path, default=Path(tempfile.gettempdir(), job + ".pt"))
    parser.add_argument(
        "--await-sizes",
        type=int,
        nargs="+",
        default=[],
        help="train on until there have been these numbers of ranks, to leave time for scaling",
    )
    return parser.parse_args()


def main() -> None:
    args = parse_args()
    dist.init_process_group("gloo")
    rank, ranks = dist.get_rank(), dist.get_world_size()
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Linear(2, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, points.ARMS)
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
    if state := newest(args.checkpoint):
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
    epoch, awaited = state.get("epoch", 0), state.get("awaited", args.await_sizes)
    if awaited[:1] == [ranks]:
        awaited = awaited[1:]

    parallel, first = DistributedDataParallel(model), epoch
    while epoch == first or epoch < args.epochs or awaited:
        samples = train_epoch(parallel, optimizer)
        epoch += 1
        state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
        save({**state, "epoch": epoch, "awaited": awaited}, args.checkpoint)
        if epoch == first + 1:
            print(f"training as rank {rank} of {ranks} from epoch {first}", flush=True)
        if awaited:
            time.sleep(1)  # a worker that is starting may need this CPU

    if rank == 0:
        torch.save(model.state_dict(), "model.pt")
    with torch.no_grad():
        scores = model(torch.tensor(points.held_out()[0])).numpy()
    points.report(rank, scores, samples, [value.numpy() for value in model.state_dict().values()])
    dist.barrier()
    args.checkpoint.unlink(missing_ok=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
