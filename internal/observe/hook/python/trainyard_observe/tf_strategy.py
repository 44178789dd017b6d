"""Follow the making of TensorFlow's strategies."""

from __future__ import annotations

import os
import sys

from . import record, ticker, wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MULTI_WORKER, LOCAL = "MultiWorkerMirroredStrategy", "MirroredStrategy"
NAMES = {
    "CollectiveAllReduceStrategy": MULTI_WORKER,
    "MirroredStrategy": LOCAL,
    "ParameterServerStrategyV2": "ParameterServerStrategy",
}


def name_of(strategy: object) -> str:
    kinds = [kind.__name__ for kind in type(strategy).__mro__]
    return next((NAMES[kind] for kind in kinds if kind in NAMES), kinds[0])


def configured() -> tuple[int, int | None]:
    """Return the number of workers in TF_CONFIG, and this one's place among them."""
    config = sys.modules["json"].loads(os.environ.get("TF_CONFIG") or "{}")
    cluster, task = config.get("cluster", {}), config.get("task", {})
    chiefs = len(cluster.get("chief", ()))
    first = {"chief": 0, "worker": chiefs}.get(task.get("type"))
    rank = None if first is None else first + int(task.get("index", 0))
    return max(1, chiefs + len(cluster.get("worker", ()))), rank


def joining(args: tuple[Any, ...], kwargs: object) -> None:
    seen, name = record.current, name_of(args[0])
    if name == LOCAL:
        seen.group = seen.group or {"backend": name, "size": 1}
        return
    size, seen.rank = configured()
    seen.group = {"backend": name, "size": size, "joining": True}
    ticker.wake()


def joined(args: tuple[Any, ...], *_: object) -> None:
    seen, name = record.current, name_of(args[0])
    if seen.group is not None and name != LOCAL:
        seen.group = {"backend": name, "size": seen.group["size"]}
        if name == MULTI_WORKER:
            extended = args[0].extended
            seen.group["size"], seen.rank = extended._num_workers, extended._id_in_cluster


def follow(module: Any) -> None:
    for name, kind in list(vars(module).items()):
        if name in NAMES and kind.__module__ == module.__name__:
            wrap.patch(kind, "__init__", before=joining, after=joined)
