"""Train in ways that a hook could disturb, and print all that must not depend on it."""

from __future__ import annotations

import copy
import hashlib
import pickle
import random
import traceback
from typing import Any

import torch
import torch.distributed as dist
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.data import DataLoader, Dataset


class Noise(Dataset[Any]):
    def __init__(self, broken: bool = False) -> None:
        self.values, self.broken = torch.rand(64, 8), broken

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: int) -> torch.Tensor:
        if self.broken:
            raise ValueError("a bad sample")
        return self.values[index] + random.random() + torch.rand(1)


def train(model: Any, step: Any, loader: Any, steps: int) -> None:
    for _, batch in zip(range(steps), loader):
        model.zero_grad()
        model(batch).square().mean().backward()
        step()


@torch.jit.script
def scripted_backward(loss: torch.Tensor) -> None:
    torch.autograd.backward([loss])


def summed(value: torch.Tensor) -> torch.Tensor:
    dist.all_reduce(value)
    return value + 1


def main() -> None:
    random.seed(0)
    torch.manual_seed(0)
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    model = nn.Sequential(nn.Linear(8, 8), nn.Dropout(), nn.Linear(8, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    loader = DataLoader(Noise(), 8, shuffle=True)
    train(model, optimizer.step, loader, 3)

    print(len(make_fx(lambda batch: model(batch))(torch.ones(2, 8)).graph.nodes))
    graphs = []

    def backend(graph: Any, _: object) -> Any:
        graphs.append([str(node.target).partition(" at 0x")[0] for node in graph.graph.nodes])
        return graph

    compiled_step = torch.compile(optimizer.step, backend=backend)
    train(torch.compile(model, backend=backend, fullgraph=True), compiled_step, loader, 4)
    torch.compile(train, backend=backend)(model, optimizer.step, loader, 3)
    torch.compile(summed, backend=backend, fullgraph=True)(torch.ones(1))
    print(graphs)

    train(torch.jit.script(model), optimizer.step, loader, 2)
    scripted_backward(model(torch.ones(8)).sum())
    forked = DataLoader(Noise(), 8, shuffle=True, num_workers=1)
    train(nn.parallel.DistributedDataParallel(model), optimizer.step, forked, 8)
    saved = pickle.loads(
        pickle.dumps(copy.deepcopy((model, optimizer, loader, dist.init_process_group)))
    )
    print([sorted(vars(part)) for part in saved[:3]])

    for fail in (lambda: next(iter(DataLoader(Noise(True)))), torch.ones(1).backward):
        try:
            fail()
        except (ValueError, RuntimeError):
            traceback.print_exc()
    weights = nn.utils.parameters_to_vector(model.parameters()).detach().numpy()
    print(hashlib.sha256(weights.tobytes()).hexdigest(), torch.rand(1).item(), random.random())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
