"""Follow a loss that is not finite."""

from __future__ import annotations

from time import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# A spell of this length is kept though it ends, since it may have been reported by then.
# The rule in internal/diagnose has the same figures.
LASTING_COUNT, LASTING_SECONDS = 20, 10.0
SPARSE_SECONDS = 2.0


class Loss:
    def __init__(self) -> None:
        self.spell: dict[str, Any] | None = None
        self.finite: float | None = None
        self.bad = False
        self.began = 0.0
        self.calls, self.next_call, self.next_time = 0, 1, 0.0

    def due(self) -> bool:
        """Say whether to read a loss that is costly to read, as on a GPU."""
        self.calls += 1
        now = time()
        if self.bad or self.calls >= self.next_call or now >= self.next_time:
            self.next_call, self.next_time = 2 * self.calls, now + SPARSE_SECONDS
            return True
        return False

    def read(self, value: float, step: int) -> None:
        if value - value == 0:
            self.finite = value
            if self.bad:
                self.end()
        elif self.spell is None:
            self.bad, self.began = True, time()
            self.spell = {"value": str(value), "step": step, "count": 1, "seconds": 0.0}
            self.spell["before"] = None if self.finite is None else f"{self.finite:.4g}"
        elif self.bad:
            self.spell.update(count=self.spell["count"] + 1, seconds=time() - self.began)

    def end(self) -> None:
        self.bad, spell = False, self.spell
        if spell and spell["count"] >= LASTING_COUNT and spell["seconds"] >= LASTING_SECONDS:
            spell["over"] = True
        else:
            self.spell = None
