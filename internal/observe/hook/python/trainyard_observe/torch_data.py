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


def shape_of(batch: Any, depth: int = 0) -> tuple[int, ...]:
    """Return the shape of the first tensor in a batch, or ()."""
    kind = type(batch)
    if issubclass(kind, (list, tuple)):
        parts = batch
    elif is_array(batch):
        return tuple(batch.shape)
    elif issubclass(kind, dict):
        parts = list(dict.values(batch))
    else:
        # Such as the UserDict that a tokenizer gives.
        parts = [getattr(batch, "__dict__", {}).get("data")] if batch is not None else []
    for part in parts[:8] if depth < 3 else ():
        shape = shape_of(part, depth + 1)
        if shape:
            return shape
    return ()


def holds(shape: tuple[int, ...], samples: int) -> bool:
    """Say whether a tensor may hold so many samples: first, after time, or merged with it."""
    return not shape or not samples or samples in shape[:2] or shape[0] % samples == 0


def content(dataset: Any, length: int) -> str | None:
    """Sum up a data set that visibly holds one entry, such as a file name, for each sample."""
    data = sys.modules["torch.utils.data"]
    walk = Walk()
    if type(dataset) is data.Subset:
        values = walk.values(dataset.dataset)
        held = max(walk.lengths, default=0)
        # Ranks that each take most of one data set overlap, whichever part each has taken.
        if 4 * length < 3 * held:
            values = values, Walk().values(dataset.indices)
        return digest(values) if held >= length else None
    values = walk.values(dataset)
    if type(dataset) is data.ConcatDataset:
        ends = dataset.cumulative_sizes
        whole = {end - start for start, end in zip([0, *ends], ends)} <= walk.lengths
    else:
        # A data set of Hugging Face's carries a fingerprint of its own.
        whole = length in walk.lengths or "_fingerprint" in getattr(dataset, "__dict__", ())
    return digest(values) if whole or type(dataset) is data.TensorDataset else None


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
    batch_size = 0
    if type(sampler) is data.BatchSampler:
        sampler, batch_size = sampler.sampler, sampler.batch_size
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
    source = inputs.find((kind, facts.get("content") or id(dataset)), **facts)
    source.batch_size = min(batch_size, facts.get("length", batch_size))
    return source


class Feed:
    """Tells training batches from others by the backward pass that follows them."""

    def __init__(self) -> None:
        # The batches and samples drawn from each input since the last backward pass.
        self.drawn: dict[Input, list[int]] = {}
        self.latest: Input | None = None
        self.latest_shape: tuple[int, ...] = ()
        self.loaded = False
        self.backwards = 0
        # What the model was first called with in this step, and in how many rows.
        self.fed: object = None
        self.fed_rows = 0

    def draw(self, source: Input, batch: object) -> None:
        self.latest = source
        self.latest_shape = shape = shape_of(batch)
        rows = shape[0] if shape else 0
        if not source.first and not holds(shape, source.batch_size):
            source.partly_used = True  # its collate_fn leaves samples out
        counts = self.drawn.get(source)
        if counts is None:
            if len(self.drawn) >= MOST_KNOWN:
                self.drawn.clear()  # this is no training
            self.drawn[source] = [1, rows]
        else:
            counts[0] += 1
            counts[1] += rows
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
                if source is not self.latest and batches > AHEAD:
                    continue
                total = source.feed(progress.steps, weight, batches, samples)
                if source is self.latest:
                    self.loaded = True
                    progress.samples += total
                if source.batches > 1.5 * self.backwards + 2 * AHEAD:
                    source.partly_used = True
            self.drawn.clear()
        elif self.fed_rows and not self.loaded:
            # There is no loader. Equal losses show that the ranks' labels are equal too.
            source = seen.inputs.find("tensors", source="tensors")
            progress.samples += source.feed(progress.steps, weight, 1, self.fed_rows)
            if self.fed is not None and loss is not None:
                source.first.append(digest((self.fed, loss)))
        self.fed = None

    def probe(self) -> None:
        """See the next call of a module. A lasting hook would slow every call of every module."""
        if not torch_compile.in_use:
            sys.modules["torch.nn.modules.module"]._global_forward_pre_hooks[KEY] = called

    def stop_probe(self) -> None:
        sys.modules["torch.nn.modules.module"]._global_forward_pre_hooks.pop(KEY, None)

    def called(self, module: Any, args: tuple[Any, ...]) -> None:
        trains = sys.modules["torch"].is_grad_enabled()
        if trains and not (readable(*args[:1]) and learns(module)):
            return  # a transform may come before the model, and a part of that be given a tensor
        self.stop_probe()
        if not trains:
            return
        shape, progress = shape_of(args[0]), record.current.progress
        self.fed_rows = shape[0] if shape else 0
        if self.loaded:
            if self.latest is not None and is_share(shape, self.latest_shape):
                self.latest.partly_used = True
            return
        self.fed = sample(args[0].detach())
        if not progress.samples:
            progress.samples = progress.points[0]["samples"] = self.fed_rows * self.backwards


def learns(module: Any) -> bool:
    weights = sys.modules["torch"].nn.Module.parameters(module)
    return any(weight.requires_grad for weight in weights)


def is_share(fed: tuple[int, ...], loaded: tuple[int, ...]) -> bool:
    """Say whether what a model is fed may be one rank's share of the batch that was loaded."""
    if not loaded:
        return False
    ranks = (record.current.group or {}).get("size") or int(os.environ.get("WORLD_SIZE") or 1)
    size = sys.modules["torch"].Size
    divided = ranks > 1 and size(fed).numel() * ranks == size(loaded).numel()
    return divided or not holds(fed, loaded[0])


def readable(tensor: Any = None) -> bool:
    """Say whether a tensor's values can be read without disturbing what is being built."""
    torch = sys.modules["torch"]
    if type(tensor) is not torch.Tensor or torch._C._get_tracing_state():
        return False
    if torch._C._len_torch_dispatch_stack():
        return False  # as under make_fx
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
            feed.called(module, args)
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
