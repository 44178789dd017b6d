"""Describe a tf.data pipeline from its definition, without drawing from it."""

from __future__ import annotations

import sys

from .fingerprint import digest, sample

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MOST_STAGES, MOST_NODES = 200, 5000
# What these yield cannot be told from the graph.
OPAQUE = ("PyFunc", "Generator", "DataService", "Variant", "ReadVariableOp", "IteratorGetNext")
# Stages that change the order of the samples, or nothing. Their seeds and sizes are left out.
NEUTRAL = ("Shuffle", "Prefetch", "Options", "Cache")
ENDLESS = 1 << 62
MOST_COPIED = 1 << 22


class Pipeline:
    def __init__(self, dataset: Any, arrays: Any) -> None:
        self.parts: list[object] = []
        # Those of each shuffle. Zeros stand for none.
        self.seeds: list[tuple[int, int]] = []
        self.stages = self.length = self.batch = 0
        self.opaque = self.sharded = False
        self.arrays = arrays
        self.stage(dataset)

    def content(self) -> str | None:
        """Return a fingerprint that two pipelines share if they yield the same samples."""
        return None if self.opaque else digest(self.parts)

    def order(self) -> str | None:
        """Return a fingerprint of the shuffles, if each has a seed."""
        return digest(self.seeds) if self.seeds and (0, 0) not in self.seeds else None

    def stage(self, dataset: Any) -> None:
        self.stages += 1
        name = type(dataset).__name__
        if self.stages > MOST_STAGES or any(part in name for part in OPAQUE):
            self.opaque = True
            return
        fields = vars(dataset)
        if "Shuffle" in name or "Random" in name:
            self.seeds.append((int(fields.get("_seed", 0)), int(fields.get("_seed2", 0))))
        if not any(part in name for part in NEUTRAL):
            self.parts.append(name)
            for key, value in fields.items():
                if "variant_tensor" not in key and "seed" not in key:
                    self.field(value, "Slice" in name or name.endswith("TensorDataset"))
        if name.endswith("ShardDataset") and int(fields["_num_shards"]) > 1:
            self.sharded = True
        if name.endswith("RangeDataset"):
            span = range(*(int(fields[key]) for key in ("_start", "_stop", "_step")))
            self.length = max(self.length, len(span) if span.stop < ENDLESS else 0)
        if not self.batch:
            size = fields.get("_batch_size", -1 if "Unbatch" in name else 0)
            self.batch = self.arrays.get(dataset) or int(size)
        for function in dataset._functions():
            self.function(function.function)
        for source in dataset._inputs():
            self.stage(source)

    def field(self, value: Any, holds_samples: bool = False) -> None:
        if type(value) in (list, tuple):
            for item in value[:32]:
                self.field(item, holds_samples)
        elif type(value) in (bool, int):
            self.parts.append(value)
        elif type(value).__name__ == "EagerTensor":
            if value.dtype.name in ("resource", "variant"):
                self.opaque = True
                return
            if holds_samples and value.shape.rank:
                self.length = max(self.length, value.shape[0])
            self.parts.append(sample(values_of(value)))

    def function(self, function: Any) -> None:
        for captured in function.captured_inputs:
            self.opaque |= type(captured).__name__ != "EagerTensor"
            self.field(captured)
        graph = function.graph.as_graph_def()
        nodes = [*graph.node, *(n for inner in graph.library.function for n in inner.node_def)]
        self.opaque |= len(nodes) > MOST_NODES
        for node in nodes[:MOST_NODES]:
            self.opaque |= any(part in node.op for part in OPAQUE)
            if "Shuffle" in node.op:
                self.seeds.append((node.attr["seed"].i, node.attr["seed2"].i))
            if node.op == "Const":
                value = node.attr["value"].tensor.SerializeToString()
                self.parts.append(value[:: 1 + len(value) // 256])


def values_of(tensor: Any) -> Any:
    """Return a tensor's values as an array, which shares the memory of numbers on the CPU."""
    numpy = sys.modules["numpy"]
    text = tensor.dtype.name == "string"
    if (text or "CPU" not in tensor.backing_device) and tensor.shape.num_elements() > MOST_COPIED:
        raise ValueError("too large to copy")
    return numpy.asarray(tensor._numpy(), dtype=object if text else None)
