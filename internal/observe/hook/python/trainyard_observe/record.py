"""Hold what has been seen of this process's training, for the report."""

from __future__ import annotations

import os

from .progress import Progress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable


class Record:
    def __init__(self) -> None:
        self.rank: int | None = None
        self.threads: int | None = None
        self.device: str | None = None
        self.versions: dict[str, str] = {}
        self.group: dict[str, Any] | None = None
        self.count_collectives: Callable[[], int | None] = lambda: None
        self.progress = Progress()

    def counters(self) -> object:
        """Return what changes whenever the training moves."""
        return self.progress.steps, self.group and self.group.get("collectives")

    def describe(self, ended: bool) -> dict[str, Any]:
        if self.group is not None:
            self.group["collectives"] = self.count_collectives() or self.group.get("collectives")
        return {
            "rank": self.rank,
            "threads": self.threads,
            "device": self.device,
            "group": self.group,
            "progress": self.progress.describe() or None,
        }


current = Record()


def forget() -> None:
    global current
    current = Record()


os.register_at_fork(after_in_child=forget)
