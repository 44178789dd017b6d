"""Sum up data from a few of its values, so that ranks can be compared.

Only tensors, arrays, built-in containers and plain attributes are read. None of the user's code
runs, since it might draw random numbers or move a cursor.
"""

from __future__ import annotations

import sys

from .program import attribute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MOST_ITEMS, MOST_VALUES, MOST_VISITS, MOST_DEPTH = 32, 1024, 400, 6
PRIME = (1 << 64) - 59


def digest(value: object) -> str:
    number = int.from_bytes(repr(value).encode("utf-8", "replace"), "big")
    return f"{number % PRIME:016x}"


def is_array(value: object) -> bool:
    kinds = (
        attribute("torch", "Tensor"),
        attribute("numpy", "ndarray"),
        attribute("numpy", "memmap"),
    )
    return type(value) in kinds


def sample(array: Any) -> object:
    """Return the shape of a tensor or array, and values from all over it."""
    shape = tuple(array.shape)
    if not getattr(array, "is_cpu", True) and not array.is_cuda:
        return shape  # reading may start a lazy device's work
    if not shape:
        return array.tolist()
    across = max(1, int((MOST_VALUES / MOST_ITEMS) ** (1 / max(1, len(shape) - 1))))
    counts = [MOST_ITEMS] + [across] * (len(shape) - 1)
    strides = [max(1, -(-size // count)) for size, count in zip(shape, counts)]
    part = array[tuple(slice(stride // 2, None, stride) for stride in strides)]
    if getattr(part.dtype, "hasobject", False):
        return shape, [item for item in part.ravel() if type(item) in (str, bytes, int)]
    return shape, part.tolist()


class Walk:
    """Gathers values, and the lengths of the collections of samples that they came from.

    A row of bare numbers is none: it may be labels or seeds, with the samples made elsewhere.
    """

    def __init__(self) -> None:
        self.lengths: set[int] = set()
        self.visits = 0

    def values(self, value: Any, depth: int = 0) -> object:
        kind = type(value)
        if value is None or kind in (bool, int, float):
            return value
        if kind in (str, bytes):
            return len(value), value[:200], value[-200:]
        if kind is range:
            return value
        self.visits += 1
        if depth > MOST_DEPTH or self.visits > MOST_VISITS:
            return None
        if is_array(value):
            if len(value.shape) > 1 or getattr(value.dtype, "kind", "") in ("O", "S", "U"):
                self.lengths.update(value.shape[:1])
            return sample(value)
        if kind.__module__ == "numpy" and getattr(value, "shape", None) == ():
            return value.item()
        if kind.__module__.startswith("pathlib"):
            return str(value)
        if kind is attribute("pandas", "DataFrame") or kind is attribute("pandas", "Series"):
            self.lengths.add(len(value))
            part = value.iloc[:: max(1, len(value) // MOST_ITEMS)]
            return sample(part.index.to_numpy()), sample(part.to_numpy())
        for base in (list, tuple):
            if issubclass(kind, base):
                return self.items(base, value, depth)
        if issubclass(kind, dict):
            pairs = zip(range(MOST_ITEMS), dict.items(value))
            return [self.values(pair, depth + 1) for _, pair in pairs]
        try:
            fields = object.__getattribute__(value, "__dict__")
        except AttributeError:
            return None
        if issubclass(kind, (type, type(sys), type(digest))):
            return None
        return [self.values(field, depth + 1) for field in list(fields.values())[: 2 * MOST_ITEMS]]

    def items(self, base: Any, value: Any, depth: int) -> object:
        length = base.__len__(value)
        part = base.__getitem__(value, slice(None, None, max(1, length // MOST_ITEMS)))
        if any(type(item) not in (bool, int, float, type(None)) for item in part):
            self.lengths.add(length)
        return length, [self.values(item, depth + 1) for item in part]
