"""Hold what has been seen of this process's training, for the report."""

from __future__ import annotations

import os
import sys

from .inputs import Inputs
from .loss import Loss
from .progress import Progress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

# Libraries through which ranks may exchange what no process group sees, perhaps not over TCP.
CHANNELS = {
    "horovod": "Horovod",
    "mpi4py.MPI": "MPI",
    "deepspeed": "DeepSpeed",
    "torch_xla": "XLA",
    "cupy.cuda.nccl": "NCCL",
    "byteps": "BytePS",
    "bagua": "Bagua",
    "hivemind": "Hivemind",
    "ray": "Ray",
    "smdistributed": "SageMaker's library",
}


class Record:
    def __init__(self) -> None:
        self.rank: int | None = None
        self.threads: int | None = None
        self.device: str | None = None
        self.versions: dict[str, str] = {}
        self.group: dict[str, Any] | None = None
        self.count_collectives: Callable[[], int | None] = lambda: None
        self.progress = Progress()
        self.inputs = Inputs()
        self.loss = Loss()
        self.framework: str | None = None
        self.model_bytes = 0
        self.wrapper: str | None = None
        self.channels: set[str] = set()
        self.exchange: dict[str, int | None] | None = None

    def training(self) -> dict[str, Any]:
        imported = {name for module, name in CHANNELS.items() if module in sys.modules}
        return {
            "framework": self.framework,
            "modelBytes": self.model_bytes,
            "wrapper": self.wrapper,
            "channels": sorted(self.channels | imported) or None,
            "exchange": self.exchange,
            "inputs": self.inputs.describe(self.progress.steps, self.progress.followed[0]) or None,
        }

    def counters(self) -> object:
        """Return what changes whenever the training moves."""
        return self.progress.steps, self.group and self.group.get("collectives")

    def describe(self) -> dict[str, Any]:
        if self.group is not None:
            self.group["collectives"] = self.count_collectives() or self.group.get("collectives")
        return {
            "rank": self.rank,
            "threads": self.threads,
            "device": self.device,
            "group": self.group,
            "progress": self.progress.describe() or None,
            "training": self.training() if self.framework else None,
            "badLoss": self.loss.spell,
        }


current = Record()


def forget() -> None:
    global current
    current = Record()


os.register_at_fork(after_in_child=forget)
