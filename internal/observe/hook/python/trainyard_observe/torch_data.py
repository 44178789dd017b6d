"""Follow the batches that PyTorch's training steps are fed."""

from __future__ import annotations

import os
import sys
import weakref  # PyTorch has loaded it
from time import perf_counter

from . import record, torch_compile, wrap
from .fingerprint import Walk, digest, is_array, sample
from .inputs import FIRST_BATCHES, MOST_KNOWN, Input
from .torch_compile import KEY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Lightning draws one batch ahead.
AHEAD = 2


def rows(batch: Any, depth: int = 0) -> int:
    """Return the length of the first tensor in a batch, or 0."""
    kind = type(batch)
    if kind is list or kind is tuple:
        parts = batch
    elif is_array(batch):
        shape = batch.shape
        return shape[0] if shape else 0
    elif issubclass(kind, dict):
        parts = list(dict.values(batch))
    elif issubclass(kind, tuple):
        parts = batch
    else:
        # Such as the UserDict that a tokenizer gives.
        parts = [getattr(batch, "__dict__", {}).get("data")] if batch is not None else []
    for part in parts[:8] if depth < 3 else ():
        count = rows(part, depth + 1)
        if count:
            return count
    return 0


def content(dataset: Any, length: int) -> str | None:
    """Sum up a data set that visibly holds one entry, such as a file name, for each sample."""
    data = sys.modules["torch.utils.data"]
    walk = Walk()
    # Ranks that each take most of one data set overlap, whichever part each has taken.
    while type(dataset) is data.Subset and type(dataset.dataset) is data.TensorDataset:
        if 4 * len(dataset.indices) < 3 * len(dataset.dataset):
            break
        dataset, length = dataset.dataset, len(dataset.dataset)
    values = walk.values(dataset)
    if type(dataset) is data.ConcatDataset:
        ends = dataset.cumulative_sizes
        whole = {end - start for start, end in zip([0, *ends], ends)} <= walk.lengths
    else:
        # A data set of Hugging Face's carries a fingerprint of its own.
        whole = length in walk.lengths or "_fingerprint" in vars(dataset)
    return digest(values) if whole else None


contents: dict[int, tuple[weakref.ref[Any], str | None]] = {}


def known_content(dataset: Any, length: int) -> str | None:
    """Look into a data set once, and not in every epoch."""
    if type(dataset) in (list, tuple):
        return content(dataset, length)
    known = contents.get(id(dataset))
    if known is None or known[0]() is not dataset:
        if len(contents) >= MOST_KNOWN:
            contents.clear()
        known = contents[id(dataset)] = weakref.ref(dataset), content(dataset, length)
    return known[1]


def identify(iterator: Any) -> Input:
    data, inputs = sys.modules["torch.utils.data"], record.current.inputs
    dataset, sampler = iterator._dataset, iterator._index_sampler
    if type(sampler) is data.BatchSampler:
        sampler = sampler.sampler
    kind = type(sampler)
    facts: dict[str, Any] = {"source": kind.__name__}
    if isinstance(dataset, data.IterableDataset):
        facts["source"] = "IterableDataset"
    elif isinstance(sampler, data.DistributedSampler) and sampler.num_replicas > 1:
        facts["sharded"] = True
    elif kind in (data.SequentialSampler, data.RandomSampler, data.WeightedRandomSampler):
        # These have asked the data set for its length already, so asking again is harmless.
        length = len(sampler.weights if kind is data.WeightedRandomSampler else sampler.data_source)
        if len(sampler) >= length and not inputs.full():
            facts.update(length=length, content=known_content(dataset, length))
        facts["shuffled"] = kind is not data.SequentialSampler or None
    return inputs.find((kind, facts.get("content") or id(dataset)), **facts)


class Feed:
    """Tells training batches from others by the backward pass that follows them."""

    def __init__(self) -> None:
        # The batches and samples drawn from each input since the last backward pass.
        self.drawn: dict[Input, list[int]] = {}
        self.latest: Input | None = None
        self.latest_rows = 0
        self.loaded = False
        self.backwards = 0
        # What the model was first called with in this step, and in how many rows.
        self.fed: object = None
        self.fed_rows = 0

    def draw(self, source: Input, batch: object) -> None:
        self.latest, self.latest_rows = source, rows(batch)
        counts = self.drawn.get(source)
        if counts is None:
            if len(self.drawn) >= MOST_KNOWN:
                self.drawn.clear()  # this is no training
            self.drawn[source] = [1, self.latest_rows]
        else:
            counts[0] += 1
            counts[1] += self.latest_rows
        if len(source.first) < FIRST_BATCHES and not record.current.inputs.full():
            source.first.append("")  # which stays if the batch cannot be read
            source.first[-1] = digest(Walk().values(batch))

    def backward(self, loss: float | None) -> None:
        self.backwards += 1
        seen = record.current
        progress, weight = seen.progress, seen.progress.weight()
        if progress.steps <= FIRST_BATCHES + 1:
            self.stop_probe()
        if self.drawn:
            for source, (batches, samples) in self.drawn.items():
                if source is self.latest:
                    self.loaded = True
                    progress.samples += weight * samples
                elif batches > AHEAD:
                    continue
                source.feed(progress.steps, weight, batches, samples)
                if source.batches > 1.5 * self.backwards + 2 * AHEAD:
                    source.partly_used = True
            self.drawn.clear()
        elif self.fed_rows and not self.loaded:
            # There is no loader. Equal losses show that the ranks' labels are equal too.
            source = seen.inputs.find("tensors", source="tensors")
            source.feed(progress.steps, weight, 1, self.fed_rows)
            progress.samples += weight * self.fed_rows
            if self.fed is not None and loss is not None:
                source.first.append(digest((self.fed, loss)))
        self.fed = None

    def probe(self) -> None:
        """See the next call of a module. A lasting hook would slow every call of every module."""
        if not torch_compile.in_use:
            sys.modules["torch.nn.modules.module"]._global_forward_pre_hooks[KEY] = called

    def stop_probe(self) -> None:
        sys.modules["torch.nn.modules.module"]._global_forward_pre_hooks.pop(KEY, None)

    def called(self, args: tuple[Any, ...]) -> None:
        trains = sys.modules["torch"].is_grad_enabled()
        if trains and not readable(*args[:1]):
            return  # one of its parts may be given a tensor
        self.stop_probe()
        if not trains:
            return
        self.fed_rows, progress = rows(args[0]), record.current.progress
        if self.loaded:
            if self.latest is not None and self.fed_rows < self.latest_rows:
                self.latest.partly_used = True
            return
        self.fed = sample(args[0].detach())
        if not progress.samples:
            progress.samples = progress.points[0]["samples"] = self.fed_rows * self.backwards


def readable(tensor: Any = None) -> bool:
    """Say whether a tensor's values can be read without disturbing what is being built."""
    torch = sys.modules["torch"]
    if type(tensor) is not torch.Tensor or torch._C._get_tracing_state():
        return False
    if tensor.is_cuda:
        return not torch.cuda.is_current_stream_capturing()
    return tensor.device.type in ("cpu", "mps")


feed = Feed()


def forget() -> None:
    global feed
    feed = Feed()


os.register_at_fork(after_in_child=forget)


def called(module: object, args: tuple[Any, ...]) -> None:
    if not torch_compile.compiling():
        try:
            feed.called(args)
        except Exception:
            feed.stop_probe()


def drew(args: tuple[Any, ...], began: float, batch: object) -> None:
    progress = record.current.progress
    progress.waited += perf_counter() - began
    if progress.resting or not sys.modules["torch"].is_grad_enabled():
        return
    fields = vars(args[0])
    if KEY not in fields:
        fields[KEY] = Input(source="DataLoader")  # which stays if it cannot be identified
        fields[KEY] = identify(args[0])
    feed.draw(fields[KEY], batch)


def ran_out(args: tuple[Any, ...]) -> None:
    source = vars(args[0]).get(KEY)
    if source in feed.drawn and feed.drawn[source][0] > AHEAD:
        del feed.drawn[source]


def follow_loaders(module: Any) -> None:
    wrap.patch(
        module._BaseDataLoaderIter,
        "__next__",
        before=lambda args, kwargs: perf_counter(),
        after=drew,
        failed=ran_out,
        unless=torch_compile.compiling,
    )
