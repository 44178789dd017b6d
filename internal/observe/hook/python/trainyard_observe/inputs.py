"""Keep count of the sources that training steps draw their batches from."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MOST_KNOWN, MOST_SHOWN = 32, 3
FIRST_BATCHES = 6
# The usual number of samples is a mean over about this many followed steps.
RECENT = 16


class Input:
    """An observe.Input. The facts are those that do not change."""

    def __init__(self, **facts: Any) -> None:
        self.facts = facts
        self.first: list[str] = []
        self.steps = self.batches = self.samples = 0
        self.last_step = -1
        self.partly_used = False
        # The number of samples that go into a batch, where a loader says so.
        self.batch_size = 0
        self.usual = 0.0

    def feed(self, step: int, weight: int, batches: int, samples: int) -> int:
        """Count a followed step and the rest before it, and return their samples."""
        # This batch may be an epoch's short last one, and so says little about the rest.
        usual = self.usual or samples
        total = samples + round((weight - 1) * usual)
        self.usual = usual + (samples - usual) / RECENT
        self.steps += weight if step != self.last_step else 0
        self.last_step = step
        self.batches += batches
        self.samples += total
        return total

    def totals(self, steps: int, followed: int) -> tuple[int, int]:
        """Return its steps and samples. If it fed the last followed step, it fed the rest since."""
        if self.last_step != followed - 1 or not self.steps:
            return self.steps, self.samples
        fed = self.steps + steps - followed
        return fed, self.samples * fed // self.steps


class Inputs:
    def __init__(self) -> None:
        self.known: dict[object, Input] = {}

    def full(self) -> bool:
        return len(self.known) >= MOST_KNOWN

    def find(self, key: object, **facts: Any) -> Input:
        """Return the input with this key, which a loader made anew each epoch keeps."""
        found = self.known.get(key) or Input(**facts)
        if not self.full():
            self.known[key] = found
        return found

    def describe(self, steps: int, followed: int) -> list[dict[str, Any]]:
        """List those that have fed at least half of the steps."""
        totals = [(source, *source.totals(steps, followed)) for source in list(self.known.values())]
        return [
            {
                **source.facts,
                "first": source.first or None,
                "samples": samples,
                "partlyUsed": source.partly_used or None,
            }
            for source, fed, samples in totals
            if 2 * fed >= steps > 0
        ][:MOST_SHOWN]
