"""Count steps, and keep the totals at some of them."""

from __future__ import annotations

from time import perf_counter, process_time, time

from . import tcp

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MOST_POINTS = 40
# Points are taken at least this many times further apart than one takes to make.
THRIFT = 2000


class Progress:
    def __init__(self) -> None:
        self.steps = self.samples = 0
        self.waited = 0.0
        self.latest = (0.0, 0, 0, 0.0, 0.0)
        self.points: list[dict[str, Any]] = []
        self.next_step, self.next_time = 1, 0.0
        self.network = tcp.Meter()
        self.sent: int | None = None

    def step(self) -> bool:
        """Count a step, and return whether it is one of the few at which to look closer."""
        self.steps = steps = self.steps + 1
        now = time()
        self.latest = (now, steps, self.samples, process_time(), self.waited)
        if steps < self.next_step and now < self.next_time:
            return False
        began = perf_counter()
        self.sent = self.network.sent if self.network.read() else None
        self.points = thin([*self.points, self.point()])
        self.next_step = steps + 1 + steps // 2
        self.next_time = now + min(10.0, max(0.5, THRIFT * (perf_counter() - began)))
        return True

    def point(self) -> dict[str, Any]:
        point: dict[str, Any] = dict(
            zip(("at", "steps", "samples", "cpu", "dataWait"), self.latest)
        )
        point["sent"] = self.sent
        return point

    def describe(self) -> list[dict[str, Any]]:
        points = self.points
        last = self.point()
        return [*points, last] if points and last["steps"] > points[-1]["steps"] else points[:]


def thin(points: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Drop the point whose neighbours are closest in time, if there are too many."""
    if len(points) > MOST_POINTS:
        inner = range(1, len(points) - 1)
        del points[min(inner, key=lambda i: points[i + 1]["at"] - points[i - 1]["at"])]
    return points
