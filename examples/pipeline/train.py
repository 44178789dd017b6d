"""Train a classifier of the points in a file, with DistributedDataParallel."""

import argparse
import hashlib
import json
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="JSON rows of x, y and a class")
    parser.add_argument("--model", type=Path, required=True, help="where to save the model")
    parser.add_argument("--epochs", type=int, default=4)
    args = parser.parse_args()

    rows = torch.tensor(json.loads(args.data.read_text()))
    data = TensorDataset(rows[:, :2], rows[:, 2].long())
    dist.init_process_group("gloo")
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Linear(2, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 3)
    )
    parallel = DistributedDataParallel(model)
    optimizer = torch.optim.Adam(parallel.parameters(), lr=1e-2)
    sampler: DistributedSampler[int] = DistributedSampler(data)
    samples = 0
    for epoch in range(args.epochs):
        sampler.set_epoch(epoch)
        for points, labels in DataLoader(data, batch_size=100, sampler=sampler):
            optimizer.zero_grad()
            nn.functional.cross_entropy(parallel(points), labels).backward()
            optimizer.step()
            samples += len(labels)
    if dist.get_rank() == 0:
        torch.save(model, args.model)
    weights = str(nn.utils.parameters_to_vector(model.parameters()).tolist())
    digest = hashlib.sha256(weights.encode()).hexdigest()[:16]
    print(f"rank={dist.get_rank()} samples={samples} weights={digest}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
