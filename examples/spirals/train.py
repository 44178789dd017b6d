"""Train a classifier of spirals with DistributedDataParallel.

It is an ordinary torchrun script: each rank learns who it is from RANK, LOCAL_RANK,
WORLD_SIZE, MASTER_ADDR and MASTER_PORT. Without them it trains alone.
"""

import argparse
import os
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

from data import ARMS, spirals
from model import build, digest

MODEL = Path("checkpoints/model.pt")


def join_process_group() -> torch.device:
    """Wait for the other ranks, and return the device that this one trains on."""
    device, backend = torch.device("cpu"), "gloo"
    if torch.cuda.is_available():
        device, backend = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0"))), "nccl"
        torch.cuda.set_device(device)
    if "RANK" in os.environ:
        dist.init_process_group(backend)
    else:
        store = dist.HashStore()  # type: ignore[attr-defined]
        dist.init_process_group(backend, store=store, rank=0, world_size=1)
    return device


def checkpoint_path() -> Path | None:
    """Return the file that comes back after a restart, if there is a folder for that."""
    folder = os.environ.get("TRAINYARD_CHECKPOINT_DIR")
    return Path(folder, "last.pt") if folder else None


def resume(model: nn.Module, optimizer: torch.optim.Optimizer) -> tuple[int, int]:
    """Load the checkpoint, if there is one, and return the epochs and samples behind it."""
    path = checkpoint_path()
    if path is None or not path.exists():
        return 0, 0
    state = torch.load(path, map_location="cpu")
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    print(f"resuming after epoch {state['epochs']}", flush=True)
    return state["epochs"], state["samples"]


def save(model: nn.Module, optimizer: torch.optim.Optimizer, epochs: int, samples: int) -> None:
    """Have rank 0 write the checkpoint. Every rank finds it after a restart."""
    path = checkpoint_path()
    if path is None or dist.get_rank() != 0:
        return
    state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
    draft = path.with_suffix(".tmp")
    torch.save({**state, "epochs": epochs, "samples": samples}, draft)
    draft.replace(path)  # so that the file is never half written


def train(
    model: nn.Module, data: TensorDataset, device: torch.device, args: argparse.Namespace
) -> int:
    """Train the model in step with the other ranks, and return how many samples this one saw."""
    parallel = DistributedDataParallel(model)
    optimizer = torch.optim.Adam(parallel.parameters(), lr=args.lr)
    # The sampler gives each rank its own share. Without it every rank would go through
    # all of the data, and adding workers would only make the job slower.
    sampler: DistributedSampler[int] = DistributedSampler(data)
    per_rank = max(1, args.batch_size // dist.get_world_size())
    loader = DataLoader(data, batch_size=per_rank, sampler=sampler)
    done, samples = resume(model, optimizer)
    for epoch in range(done, args.epochs):
        sampler.set_epoch(epoch)  # a new shuffle, the same on every rank
        for points, labels in loader:
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(parallel(points.to(device)), labels.to(device))
            loss.backward()  # averages the gradients across ranks
            optimizer.step()
            samples += len(labels)
        save(model, optimizer, epoch + 1, samples)
        if dist.get_rank() == 0:
            print(f"epoch={epoch + 1} loss={loss.item():.4f}", flush=True)
    return samples


def accuracy(model: nn.Module, data: TensorDataset, device: torch.device) -> float:
    points, labels = (tensor.to(device) for tensor in data.tensors)
    model.eval()
    with torch.no_grad():
        return float((model(points).argmax(dim=1) == labels).float().mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--batch-size", type=int, default=200, help="of all ranks together")
    parser.add_argument("--lr", type=float, default=1e-2)
    args = parser.parse_args()

    train_data, test_data = spirals(6000, seed=0), spirals(1500, seed=1)
    device = join_process_group()
    torch.manual_seed(0)
    model = build(ARMS).to(device)
    samples = train(model, train_data, device, args)
    if dist.get_rank() == 0:
        MODEL.parent.mkdir(exist_ok=True)
        torch.save(model.state_dict(), MODEL)
    print(
        f"rank={dist.get_rank()} accuracy={accuracy(model, test_data, device):.4f} "
        f"samples={samples} weights={digest(model)}",
        flush=True,
    )
    dist.barrier()  # the job is over when rank 0 exits
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
