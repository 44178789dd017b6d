"""Follow the batches that TensorFlow's training steps are fed."""

from __future__ import annotations

import sys
import weakref  # TensorFlow has loaded it
from time import perf_counter

from . import record, wrap
from .inputs import Input
from .tf_pipeline import Pipeline

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Source:
    """What an iterator reads. It is looked into only once it feeds a training step."""

    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset
        self.input: Input | None = None
        self.rows = 0

    def identify(self) -> Input:
        dataset, self.dataset = self.dataset, None
        fields, facts = vars(dataset), {"source": "Dataset"}
        workers = replicas = 1
        automatic = False
        if "_strategy" in fields:
            strategy = fields["_strategy"]
            workers = getattr(strategy.extended, "_num_workers", 1)
            if "_datasets" in fields:
                dataset, facts["source"] = fields["_datasets"][0], "DatasetsFromFunction"
                replicas = strategy.num_replicas_in_sync // workers
                workers = 1  # its batches are each a replica's own
            else:
                dataset = fields["_original_dataset"]
                policy = dataset.options().experimental_distribute.auto_shard_policy.name
                automatic = workers > 1 and policy != "OFF"
                if workers > 1 and not automatic:
                    facts["source"] = "AutoShardPolicy.OFF"
        pipeline = Pipeline(dataset, array_batches)
        self.rows = max(0, pipeline.batch) * replicas // workers
        content = None if automatic else pipeline.content()
        return record.current.inputs.find(
            (facts["source"], content, automatic),
            sharded=automatic or pipeline.sharded or None,
            shuffled=bool(pipeline.seeds) or None,
            order=pipeline.order(),
            length=pipeline.length,
            content=content,
            **facts,
        )


sources: weakref.WeakKeyDictionary[Any, Source] = weakref.WeakKeyDictionary()
# The batch sizes of the datasets that Keras makes from arrays, which their stages do not show.
array_batches: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
# What was last drawn from in Python, if no step has followed.
drawn: list[Source | None] = []


def tracing() -> bool:
    return not sys.modules["tensorflow.python.eager.context"].executing_eagerly()


def feed(args: tuple[Any, ...]) -> None:
    """Count a step's batch, which came from an iterator among its arguments or just before."""
    given = [arg for arg in args if "Iterator" in type(arg).__name__]
    source = sources.get(given[0]) if given else drawn.pop() if drawn else None
    if source is None:
        return
    progress = record.current.progress
    if source.input is None:
        source.input = record.current.inputs.find(None, source="Dataset")  # if the next line fails
        source.input = source.identify()
    progress.samples += source.input.feed(progress.steps, progress.weight(), 1, source.rows)


def iterating(args: tuple[Any, ...], token: object, iterator: Any) -> None:
    sources[iterator] = Source(args[0])


def drew(args: tuple[Any, ...], began: float, batch: object) -> None:
    record.current.progress.waited += perf_counter() - began
    drawn[:] = [sources.get(args[0])]


def follow_next(kind: type) -> None:
    wrap.patch(
        kind,
        "__next__",
        before=lambda *_: perf_counter(),
        after=drew,
        failed=lambda _: drawn.clear(),
        unless=tracing,
    )


def follow_datasets(module: Any) -> None:
    wrap.patch(module.DatasetV2, "__iter__", after=iterating, unless=tracing)


def follow_iterators(module: Any) -> None:
    follow_next(module.OwnedIterator)


def follow_distributed(module: Any) -> None:
    follow_next(module.DistributedIteratorBase)
    for kind in (module.DistributedDataset, module.DistributedDatasetsFromFunction):
        wrap.patch(kind, "__iter__", after=iterating, unless=tracing)


def follow_arrays(module: Any) -> None:
    def made(args: tuple[Any, ...], token: object, dataset: Any) -> None:
        array_batches[dataset] = int(args[0]._batch_size)

    if hasattr(module, "ArrayDataAdapter"):
        wrap.patch(module.ArrayDataAdapter, "get_tf_dataset", after=made)
    else:
        wrap.patch(module.TensorLikeDataAdapter, "get_dataset", after=made)
