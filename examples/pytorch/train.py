"""Train a Fashion-MNIST classifier with DistributedDataParallel.

Each rank learns who it is from RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT, which a
PyTorchJob sets and so does torchrun. Without them the script trains alone.
"""

from __future__ import annotations

import argparse
import hashlib
import os
from pathlib import Path
from typing import Literal

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

import fashion_mnist


def load(split: Literal["train", "test"], folder: Path | None) -> TensorDataset:
    images, labels = fashion_mnist.load(split, folder)
    return TensorDataset(torch.from_numpy(images) / 255, torch.from_numpy(labels).long())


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
    model: nn.Module, data: TensorDataset, device: torch.device, epochs: int, batch_size: int
) -> int:
    """Train the model in step with the other ranks, and return how many samples this one saw."""
    parallel = DistributedDataParallel(model)
    optimizer = torch.optim.Adam(parallel.parameters(), lr=2e-3)
    # The sampler gives each rank its own share. Without it every rank would go through
    # all of the data, and adding workers would only make the job slower.
    sampler: DistributedSampler[int] = DistributedSampler(data)
    loader = DataLoader(data, batch_size=batch_size, sampler=sampler)
    done, samples = resume(model, optimizer)
    for epoch in range(done, epochs):
        sampler.set_epoch(epoch)  # a new shuffle, the same on every rank
        for images, labels in loader:
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(parallel(images.to(device)), labels.to(device))
            loss.backward()  # averages the gradients across ranks
            optimizer.step()
            samples += len(labels)
        save(model, optimizer, epoch + 1, samples)
        print(f"epoch={epoch + 1} loss={loss.item():.4f}")
    return samples


def accuracy(model: nn.Module, data: TensorDataset, device: torch.device) -> float:
    images, labels = (tensor.to(device) for tensor in data.tensors)
    model.eval()
    with torch.no_grad():
        return float((model(images).argmax(dim=1) == labels).float().mean())


def digest(model: nn.Module) -> str:
    """Return a fingerprint of the weights. Ranks that trained one model print the same."""
    weights = nn.utils.parameters_to_vector(model.parameters())
    return hashlib.sha256(weights.detach().cpu().numpy().tobytes()).hexdigest()[:16]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="folder with Fashion-MNIST's .gz files")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--batch-size", type=int, default=128, help="per rank")
    args = parser.parse_args()

    train_data, test_data = load("train", args.data), load("test", args.data)
    device = join_process_group()
    torch.manual_seed(0)
    model = nn.Sequential(nn.Flatten(), nn.Linear(28 * 28, 128), nn.ReLU(), nn.Linear(128, 10))
    samples = train(model.to(device), train_data, device, args.epochs, args.batch_size)
    print(
        f"rank={dist.get_rank()} accuracy={accuracy(model, test_data, device):.4f} "
        f"samples={samples} weights={digest(model)}"
    )
    dist.barrier()  # the job is over when rank 0 exits
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
