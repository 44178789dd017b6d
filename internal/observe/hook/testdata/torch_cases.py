"""Right and wrong ways to train with PyTorch on two ranks."""

from __future__ import annotations

import contextlib
import gc
import itertools
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import cases
import lightning
import torch
import torch._dynamo
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.nn.parallel import DistributedDataParallel as DDP
from torch.utils import data
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

SAMPLES, BATCH = 256, 16
CASES: dict[str, cases.Case] = {}


def case(function: cases.Case) -> cases.Case:
    CASES[function.__name__] = function
    return function


def grouped(function: cases.Case) -> cases.Case:
    def joined(rank: int) -> None:
        dist.init_process_group("gloo")
        function(rank)
        dist.barrier()
        dist.destroy_process_group()

    CASES[function.__name__] = joined
    return function


def tensors() -> tuple[torch.Tensor, torch.Tensor]:
    inputs = torch.rand(SAMPLES, 8, generator=torch.Generator().manual_seed(0))
    return inputs, inputs.sum(dim=1, keepdim=True)


def dataset() -> TensorDataset:
    return TensorDataset(*tensors())


def shares(**options: Any) -> DataLoader[Any]:
    whole = dataset()
    sampler: DistributedSampler[Any] = DistributedSampler(whole, 2, int(os.environ["RANK"]))
    return DataLoader(whole, BATCH, sampler=sampler, **options)


def network() -> nn.Module:
    return nn.Sequential(nn.Linear(8, 64), nn.ReLU(), nn.Linear(64, 1))


def train(
    model: Any,
    batches: Iterable[Any],
    after_backward: Callable[[torch.Tensor], object] = lambda _: None,
    after_epoch: Callable[[], object] = lambda: None,
    rate: float = 0.01,
    epochs: int = 2,
) -> None:
    optimizer = torch.optim.SGD(model.parameters(), lr=rate)
    for _ in range(epochs):
        for inputs, targets in batches:
            optimizer.zero_grad()
            loss = nn.functional.mse_loss(model(inputs), targets)
            loss.backward()
            after_backward(loss)
            optimizer.step()
        after_epoch()


@case
def no_group(rank: int) -> None:
    train(network(), shares())


@case
def groups_of_one(rank: int) -> None:
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    train(DDP(network()), shares())


@grouped
def only_loss_and_barrier(rank: int) -> None:
    train(network(), shares(), lambda loss: (dist.all_reduce(loss.detach()), dist.barrier()))


@grouped
def ddp_bypassed(rank: int) -> None:
    wrapper = DDP(network())
    train(wrapper.module, shares())


@grouped
def no_sampler(rank: int) -> None:
    train(DDP(network()), DataLoader(dataset(), BATCH))


class Augmented(data.Dataset[Any]):
    def __init__(self) -> None:
        self.inputs, self.targets = tensors()

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, index: int) -> Any:
        return self.inputs[index] + torch.randn(8) / 100, self.targets[index]


@grouped
def no_sampler_shuffled_and_augmented(rank: int) -> None:
    torch.manual_seed(rank)
    train(DDP(network()), DataLoader(Augmented(), BATCH, shuffle=True, num_workers=1))


@grouped
def no_sampler_after_a_random_split(rank: int) -> None:
    torch.manual_seed(rank)
    part, _ = data.random_split(Augmented(), [224, 32])
    train(DDP(network()), DataLoader(part, BATCH, shuffle=True))


@grouped
def sampler_with_one_rank(rank: int) -> None:
    whole = dataset()
    train(DDP(network()), DataLoader(whole, BATCH, sampler=DistributedSampler(whole, 2, 0)))


class Stream(data.IterableDataset[Any]):
    def __init__(self, start: int, stride: int) -> None:
        self.start, self.stride = start, stride

    def __iter__(self) -> Iterator[Any]:
        return itertools.islice(zip(*tensors()), self.start, None, self.stride)


@grouped
def whole_stream(rank: int) -> None:
    train(DDP(network()), DataLoader(Stream(0, 1), BATCH))


def cut(start: int, stride: int) -> list[Any]:
    return list(zip(*(part[start::stride].split(BATCH) for part in tensors())))


@grouped
def whole_tensors(rank: int) -> None:
    train(DDP(network()), cut(0, 1))


@grouped
def diverges(rank: int) -> None:
    train(DDP(network()), shares(), rate=1e6)


@case
def diverges_late_under_a_scaler(rank: int) -> None:
    model, scaler = network(), torch.amp.GradScaler("cpu")
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    batches = itertools.cycle(cut(rank, 2))
    for step in range(400):
        inputs, targets = next(batches)
        if step >= 300:
            time.sleep(0.015)
            targets = targets * torch.nan
        optimizer.zero_grad()
        scaler.scale(nn.functional.mse_loss(model(inputs), targets)).backward()
        scaler.step(optimizer)
        scaler.update()


@case
def many_short_steps(rank: int) -> None:
    loader = DataLoader(dataset(), 2, shuffle=True)
    for _ in range(3):
        train(network(), loader)


@case
def ends_in_a_rest(rank: int) -> None:
    """Its one epoch is complete only with the steps that the hook does not follow."""
    vars(sys.modules["trainyard_observe.progress"]).update(SHORTEST_REST=600, LONGEST_REST=600)
    torch.manual_seed(rank)
    train(network(), DataLoader(dataset(), 2, shuffle=True), epochs=1)


@case
def rests_until_a_short_batch(rank: int) -> None:
    """The step that stands for the rest has one sample, where the others had eight."""
    vars(sys.modules["trainyard_observe.progress"]).update(SHORTEST_REST=600, LONGEST_REST=600)
    progress = sys.modules["trainyard_observe.record"].current.progress
    whole = TensorDataset(*(part.repeat(5, 1)[: 150 * 8 + 1] for part in tensors()))

    def end_rest(_: torch.Tensor) -> None:
        if progress.steps == 149:
            progress.rest_until = 0.0

    torch.manual_seed(rank)
    train(network(), DataLoader(whole, 8, shuffle=True), end_rest, epochs=1)


@grouped
def validates_on_everything(rank: int) -> None:
    model, held_out = DDP(network()), DataLoader(dataset(), BATCH)

    def validate() -> None:
        for inputs, _ in held_out:
            with torch.no_grad():
                model(inputs)

    train(model, shares(num_workers=1), after_epoch=validate)


@grouped
def sharded_by_hand(rank: int) -> None:
    share = TensorDataset(*(part[rank::2] for part in tensors()))
    train(DDP(network()), DataLoader(share, BATCH, shuffle=True))


@grouped
def sharded_by_subset(rank: int) -> None:
    train(DDP(network()), DataLoader(data.Subset(dataset(), range(rank, SAMPLES, 2)), BATCH))


class Strided(Augmented):
    def __len__(self) -> int:
        return SAMPLES // 2

    def __getitem__(self, index: int) -> Any:
        return super().__getitem__(2 * index + dist.get_rank())


@grouped
def sharded_in_getitem(rank: int) -> None:
    train(DDP(network()), DataLoader(Strided(), BATCH, shuffle=True))


@grouped
def sharded_after_loading(rank: int) -> None:
    loader = DataLoader(dataset(), BATCH)
    train(DDP(network()), ((inputs[rank::2], targets[rank::2]) for inputs, targets in loader))


@grouped
def sharded_after_a_transform(rank: int) -> None:
    transform, loader = nn.Tanh(), DataLoader(dataset(), BATCH)
    model = DDP(network())
    train(model, ((transform(x)[rank::2], y[rank::2]) for _ in range(2) for x, y in loader))


class TimeFirst(nn.Linear):
    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return super().forward(inputs.t())


@grouped
def sharded_with_time_first(rank: int) -> None:
    loader = DataLoader(dataset(), 8)  # as many samples as time steps
    train(DDP(TimeFirst(8, 1)), ((x[rank::2].t(), y[rank::2]) for x, y in loader))


@grouped
def sharded_in_collate(rank: int) -> None:
    def collate(samples: list[Any]) -> Any:
        return data.default_collate(samples[rank::2])

    train(DDP(network()), DataLoader(dataset(), BATCH, collate_fn=collate))


class MadeUp(data.Dataset[Any]):
    def __init__(self) -> None:
        self.labels = torch.arange(SAMPLES) % 4

    def __len__(self) -> int:
        return SAMPLES

    def __getitem__(self, index: int) -> Any:
        return torch.randn(8) + self.labels[index], self.labels[index, None].float()


@grouped
def made_up_samples(rank: int) -> None:
    torch.manual_seed(rank)
    train(DDP(network()), DataLoader(MadeUp(), BATCH))


@grouped
def averages_at_the_end(rank: int) -> None:
    model = network()
    train(model, shares())
    for weight in model.parameters():
        dist.all_reduce(weight.data.div_(2))


@grouped
def sharded_by_skipping(rank: int) -> None:
    train(DDP(network()), itertools.islice(DataLoader(dataset(), 4), rank, None, 2))


@grouped
def sharded_stream(rank: int) -> None:
    train(DDP(network()), DataLoader(Stream(rank, 2), BATCH))


@grouped
def sharded_tensors(rank: int) -> None:
    train(DDP(network()), cut(rank, 2))


@grouped
def random_draws(rank: int) -> None:
    torch.manual_seed(rank)
    train(DDP(network()), itertools.islice(DataLoader(dataset(), 4, shuffle=True), 20))


@grouped
def manual_all_reduce(rank: int) -> None:
    model = network()
    train(model, shares(), lambda _: [dist.all_reduce(w.grad) for w in model.parameters()])


@grouped
def averages_each_epoch(rank: int) -> None:
    model = network()

    def average() -> None:
        for weight in model.parameters():
            dist.all_reduce(weight.data.div_(2))

    train(model, shares(), after_epoch=average)


@grouped
def accumulates(rank: int) -> None:
    model = DDP(network())
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    loader = shares()
    for i, (inputs, targets) in enumerate(itertools.chain(loader, loader, loader), 1):
        with model.no_sync() if i % 4 else contextlib.nullcontext():
            nn.functional.mse_loss(model(inputs), targets).backward()
        if i % 4 == 0:
            optimizer.step()
            optimizer.zero_grad()


@grouped
def fsdp(rank: int) -> None:
    train(FullyShardedDataParallel(network(), device_id=torch.device("cpu")), shares())


@grouped
def fsdp2(rank: int) -> None:
    train(fully_shard(network(), mesh=dist.init_device_mesh("cpu", (2,))), shares())


@grouped
def split_by_layer(rank: int) -> None:
    layer = nn.Linear(8, 64) if rank == 0 else nn.Linear(64, 1)
    optimizer = torch.optim.SGD(layer.parameters(), lr=0.01)
    for inputs, targets in DataLoader(dataset(), BATCH):
        optimizer.zero_grad()
        passed = torch.empty(BATCH, 64)
        if rank == 0:
            hidden = layer(inputs)
            dist.send(hidden.detach(), 1)
            dist.recv(passed, 1)
            (hidden * passed).sum().backward()
        else:
            dist.recv(passed, 0)
            nn.functional.mse_loss(layer(passed.requires_grad_()), targets).backward()
            dist.send(passed.grad, 0)
        optimizer.step()


@grouped
def overflows_in_mixed_precision(rank: int) -> None:
    model, scaler = DDP(network()), torch.amp.GradScaler("cpu", init_scale=3e38)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    loader = shares()
    for inputs, targets in itertools.chain(loader, loader, loader):
        optimizer.zero_grad()
        scaler.scale(nn.functional.mse_loss(model(inputs), targets)).backward()
        scaler.step(optimizer)
        scaler.update()
    assert scaler.get_scale() < 1e38


@grouped
def only_infers(rank: int) -> None:
    model = network()
    for inputs, _ in DataLoader(dataset(), BATCH):
        dist.all_reduce(model(inputs).detach().sum())


class Regressor(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.layers = network()

    def training_step(self, batch: Any) -> torch.Tensor:
        return nn.functional.mse_loss(self.layers(batch[0]), batch[1])

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.01)


def fit(**options: Any) -> None:
    quiet = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar"), False)
    trainer = lightning.Trainer(
        accelerator="cpu", strategy="ddp", devices=1, num_nodes=2, max_epochs=2, **quiet, **options
    )
    trainer.fit(Regressor(), DataLoader(dataset(), BATCH, shuffle=True))


@case
def lightning_sampler(rank: int) -> None:
    fit()


@case
def lightning_without_sampler(rank: int) -> None:
    fit(use_distributed_sampler=False)


if __name__ == "__main__":
    torch.set_num_threads(1)
    gc.freeze()  # or each rank spends a second on its way out
    cases.run(CASES, {})
