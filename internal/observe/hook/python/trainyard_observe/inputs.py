"""Keep count of the sources that training steps draw their batches from."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MOST_KNOWN, MOST_SHOWN = 32, 3
FIRST_BATCHES = 6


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

    def feed(self, step: int, weight: int, batches: int, samples: int) -> None:
        self.steps += weight if step != self.last_step else 0
        self.last_step = step
        self.batches += batches
        self.samples += weight * samples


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

    def describe(self, steps: int) -> list[dict[str, Any]]:
        """List those that have fed at least half of the steps."""
        return [
            {
                **source.facts,
                "first": source.first or None,
                "samples": source.samples,
                "partlyUsed": source.partly_used or None,
            }
            for source in list(self.known.values())
            if 2 * source.steps >= steps > 0
        ][:MOST_SHOWN]
