"""Follow PyTorch's process groups, and what goes through them."""

from __future__ import annotations

import os
import sys

from . import program, record, ticker, wrap
from .torch_compile import compiling

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The methods of ProcessGroup, each with the place of the argument that it sums over ranks.
# Wrapping these and not all_reduce and its kin leaves torch.compile the functions that it knows.
METHODS = {
    **dict.fromkeys(("allreduce", "allreduce_coalesced"), 1),
    **dict.fromkeys(("reduce_scatter", "_reduce_scatter_base"), 2),
    "reduce_scatter_tensor_coalesced": 2,
    **dict.fromkeys(("allgather", "_allgather_base", "allgather_coalesced"), 0),
    **dict.fromkeys(("allgather_into_tensor_coalesced", "alltoall", "alltoall_base"), 0),
    **dict.fromkeys(("broadcast", "reduce", "gather", "scatter", "barrier"), 0),
    **dict.fromkeys(("send", "recv", "recv_anysource"), 0),
}
# A tensor of up to this many values is a loss, a metric or a flag.
FEW_VALUES = 16


class Tally:
    """An observe.Exchange in the making. It counts from the end of the first step."""

    def __init__(self) -> None:
        self.calls = self.bytes = self.bulk = self.reduced = 0
        self.begun_before: int | None = None
        self.hidden: int | None = None
        self.counting = False

    def add(self, value: Any, reduced: bool) -> None:
        if type(value) in (list, tuple):
            for item in value:
                self.add(item, reduced)
        elif isinstance(value, sys.modules["torch"].Tensor):
            count = value.numel()
            size = count * value.element_size()
            self.bytes += size
            self.bulk += size if count > FEW_VALUES else 0
            self.reduced += size if reduced else 0

    def settle(self, closely: bool) -> None:
        """Publish the totals. Metrics gathered after the last step are left out."""
        if closely:
            begun = count_all()
            if not self.counting:
                self.counting, self.begun_before = True, begun
            if begun is not None and self.begun_before is not None:
                self.hidden = max(self.hidden or 0, begun - self.begun_before - self.calls)
        record.current.exchange = {
            "calls": self.calls,
            "bytes": self.bytes,
            "bulk": self.bulk,
            "reduced": self.reduced,
            "hidden": self.hidden,
        }


tally = Tally()


def forget() -> None:
    global tally
    tally = Tally()


os.register_at_fork(after_in_child=forget)


def c10d() -> Any:
    return sys.modules["torch.distributed.distributed_c10d"]


def count_all() -> int | None:
    """Count the collectives of all groups, also those begun in C++, as DDP's are."""
    try:
        groups = [group for group in list(c10d()._world.pg_map) if group.size() > 1]
        return sum(int(group._get_sequence_number_for_group()) for group in groups)
    except Exception:
        return None


def count_default() -> int | None:
    try:
        return int(c10d().GroupMember.WORLD._get_sequence_number_for_group())
    except Exception:
        return None


def joining(args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    given = {
        **dict(zip(("backend", "init_method", "timeout", "world_size", "rank"), args)),
        **kwargs,
    }
    size, rank = given.get("world_size", -1), given.get("rank", -1)
    seen = record.current
    if c10d().is_initialized():
        return  # PyTorch refuses this, and the group stays as it is
    seen.rank = rank if rank >= 0 else program.rank()
    seen.group = {
        "backend": str(given.get("backend") or "default"),
        "size": size if size > 0 else int(os.environ.get("WORLD_SIZE") or 0),
        "joining": True,
    }
    ticker.wake()
    note_nccl(seen.group["backend"])


def joined(*_: object) -> None:
    seen, backend = record.current, str(c10d().get_backend())
    if backend == "undefined":
        backend = c10d().get_backend_config()
    if ":" in backend and "," not in backend:
        backend = backend.partition(":")[2]
    seen.rank, seen.threads = c10d().get_rank(), sys.modules["torch"].get_num_threads()
    seen.group = {"backend": backend, "size": c10d().get_world_size()}
    seen.count_collectives = count_default
    note_nccl(backend)


def leaving(*_: object) -> None:
    group = record.current.group
    if group is not None:
        group["collectives"] = count_default()


def note_nccl(backend: str) -> None:
    if "nccl" in backend.lower() and c10d().is_nccl_available():
        version = sys.modules["torch"].cuda.nccl.version()
        record.current.versions["nccl"] = ".".join(map(str, version[:3]))


class Counted:
    """A method of ProcessGroup. Subclasses get the original: C++ would take ours for theirs."""

    def __init__(self, owner: type, name: str) -> None:
        self.owner, self.original, self.summed = owner, vars(owner)[name], METHODS[name]
        self.wrapper = wrap.around(getattr(owner, name), before=self.count, unless=compiling)

    def __get__(self, group: object, kind: type | None = None) -> Any:
        return (self.wrapper if type(group) is self.owner else self.original).__get__(group, kind)

    def count(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if tally.counting and args[0].size() > 1:
            tally.calls += 1
            for place, value in enumerate((*args[1:], *kwargs.values()), 1):
                tally.add(value, place == self.summed)
            seen = record.current
            # Weights may be averaged after the last step.
            if (
                seen.exchange
                and tally.reduced - (seen.exchange["reduced"] or 0) >= seen.model_bytes
            ):
                tally.settle(closely=False)


def follow_group(module: Any) -> None:
    wrap.patch(module, "init_process_group", before=joining, after=joined)
    wrap.patch(module, "destroy_process_group", before=leaving)
    for name in METHODS.keys() & vars(module.ProcessGroup).keys():
        setattr(module.ProcessGroup, name, Counted(module.ProcessGroup, name))


def follow_wrapper(wrapper: type) -> None:
    def built(args: tuple[Any, ...], *_: object) -> None:
        # On a part of the ranks it is one of several kinds of parallelism.
        if args[0].process_group.size() == c10d().get_world_size():
            record.current.wrapper = wrapper.__name__

    wrap.patch(wrapper, "__init__", after=built)


def follow_ddp(module: Any) -> None:
    follow_wrapper(module.DistributedDataParallel)


def follow_fsdp(module: Any) -> None:
    follow_wrapper(module.FullyShardedDataParallel)
