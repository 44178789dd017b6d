"""Notice a main thread that stands in one place."""

from __future__ import annotations

import gc
import os
import sys

from .activity import Activity

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

    # File, line, function and instruction.
    Call = tuple[str, int, str, int]

AFTER_SECONDS = 2.9
MOST_FRAMES, INNERMOST = 30, 12
OURS = os.path.dirname(__file__) + os.sep
LIBRARIES = ("site-packages", "dist-packages", os.path.dirname(os.__file__), "<frozen ")


def innermost_frame(thread: int) -> FrameType | None:
    # Python 3.11 can deadlock if it collects garbage inside _current_frames.
    pause = sys.version_info[:2] == (3, 11) and gc.isenabled()
    if pause:
        gc.disable()
    try:
        return sys._current_frames().get(thread)
    finally:
        if pause:
            gc.enable()


def stack_of(thread: int) -> list[Call]:
    """Return the thread's calls without our own, outermost first."""
    calls = []
    frame = innermost_frame(thread)
    while frame is not None:
        code = frame.f_code
        if not code.co_filename.startswith(OURS):
            calls.append((code.co_filename, frame.f_lineno or 0, code.co_name, frame.f_lasti))
        frame = frame.f_back
    return calls[::-1]


def shorten(stack: list[Call]) -> list[Call]:
    """Keep the innermost calls, then the user's own, then whatever else fits."""

    def worth(i: int) -> tuple[bool, bool, int]:
        own = not any(part in stack[i][0] for part in LIBRARIES)
        return i >= len(stack) - INNERMOST, own, i

    return [stack[i] for i in sorted(sorted(range(len(stack)), key=worth)[-MOST_FRAMES:])]


class Stillness:
    def __init__(self) -> None:
        self.place: object = None
        self.since = 0.0
        self.activity = Activity()
        self.before: tuple[float, int] | None = None

    def look(self, now: float, stack: list[Call], counters: object) -> dict[str, object] | None:
        """Return an observe.Still, if neither the stack nor the counters have changed of late."""
        if (stack, counters) != self.place or not stack:
            self.place, self.since, self.before = (stack, counters), now, None
            return None
        # Measuring starts at the second look, so a program that moves never pays for it.
        cpu, moved = self.activity.totals()
        if self.before is None:
            self.before = cpu, moved
        if now - self.since < AFTER_SECONDS:
            return None
        return {
            "since": self.since,
            "cpu": max(0.0, cpu - self.before[0]),
            "io": max(0, moved - self.before[1]),
            "stack": [{"file": c[0], "line": c[1], "function": c[2]} for c in shorten(stack)],
        }
