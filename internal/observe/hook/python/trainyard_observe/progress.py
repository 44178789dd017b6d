"""Count steps, and keep the totals at some of them."""

from __future__ import annotations

from time import perf_counter, process_time, time

from . import tcp

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MOST_POINTS = 40
# Following a step takes about 0.2 ms, which would show in steps of a few milliseconds.
ALL_FOLLOWED = 100
# A rest is this share of the training so far, which is all that a run's end can hide.
REST_SHARE, SHORTEST_REST, LONGEST_REST = 0.02, 0.05, 0.5
# Points are taken at least this many times further apart than one takes to make.
THRIFT = 2000


class Progress:
    def __init__(self) -> None:
        self.steps = self.samples = 0
        self.at = self.waited = 0.0
        # While it rests, steps are only counted. The next that is followed stands for them all.
        self.resting, self.rest_until = False, 0.0
        # The steps, samples, CPU time and wait at the end of the last step that was followed.
        self.followed = (0, 0, 0.0, 0.0)
        self.points: list[dict[str, Any]] = []
        self.next_step, self.next_time = 1, 0.0
        self.network = tcp.Meter()
        self.sent: int | None = None

    def rest(self) -> None:
        """Count a step that was not followed."""
        self.steps += 1
        self.at = now = time()
        self.resting = now < self.rest_until

    def weight(self) -> int:
        """Return how many steps the one under way stands for."""
        return self.steps + 1 - self.followed[0]

    def step(self, may_rest: bool) -> bool:
        """Count a step that was followed, and return whether to look at it closer still."""
        before, now, steps = self.at, time(), self.steps + 1
        self.followed = (steps, self.samples, process_time(), self.waited)
        self.steps, self.at = steps, now
        if may_rest and steps >= ALL_FOLLOWED:
            rest = min(max(REST_SHARE * (now - self.points[0]["at"]), SHORTEST_REST), LONGEST_REST)
            self.resting, self.rest_until = now - before < rest, now + rest
        if steps < self.next_step and now < self.next_time:
            return False
        began = perf_counter()
        self.sent = self.network.sent if self.network.read() else None
        self.points = thin([*self.points, self.point()])
        self.next_step = steps + 1 + steps // 2
        self.next_time = now + min(10.0, max(0.5, THRIFT * (perf_counter() - began)))
        return True

    def point(self) -> dict[str, Any]:
        followed, samples, cpu, waited = self.followed
        steps = self.steps
        return {
            "at": self.at,
            "steps": steps,
            "samples": samples * steps // max(1, followed),
            "cpu": cpu,
            "dataWait": waited,
            "sent": self.sent,
        }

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
