"""Put together an observe.Process, and keep it in this process's file."""

from __future__ import annotations

import os
import time

from . import agent, program, record, still, ticker
from .encode import encode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MOST_BYTES = 16 << 10
# A file is renewed this often though nothing has changed, to show that the process lives.
RENEW_SECONDS = 5.0


class Reporter:
    def __init__(self, owner: ticker.Ticker) -> None:
        self.owner = owner
        self.path = os.path.join(ticker.FOLDER, f"{owner.pid}-{int(owner.started * 1000)}.json")
        self.stillness = still.Stillness()
        self.launcher = False
        self.written, self.written_at = "", 0.0

    def write(self) -> None:
        now, seen, owner = time.time(), record.current, self.owner
        stack = [] if owner.ended else still.stack_of(owner.main)
        works = seen.group is not None or seen.progress.steps > 0
        owner.helper = not works and (owner.helper or program.is_helper(stack))
        if owner.helper:
            return
        self.launcher = not works and (self.launcher or program.is_launcher(stack))
        fields = seen.describe()
        if fields["rank"] is None and not self.launcher:
            fields["rank"] = program.rank()
        fields.update(
            pid=owner.pid,
            parent=os.getppid(),
            program=program.name(),
            launcher=self.launcher or None,
            started=owner.started,
            ended=owner.ended or None,
            versions={**program.versions(), **seen.versions},
            still=self.stillness.look(now, stack, seen.counters()),
        )
        text = fit(fields)
        if text != self.written or now - self.written_at >= RENEW_SECONDS:
            self.replace(f'{{"at":{now:.6f},{text[1:]}')
            first = not self.written
            self.written, self.written_at = text, now
            if owner.ended:
                agent.flush()
            elif first:
                agent.start_watcher()

    def replace(self, text: str) -> None:
        draft = self.path[: -len("json")] + "partial"
        try:
            with open(draft, "wb") as file:
                os.fchmod(file.fileno(), 0o644)
                file.write(text.encode("utf-8", "replace"))
            os.replace(draft, self.path)
        except OSError:
            os.unlink(draft)
            raise


def fit(fields: dict[str, Any]) -> str:
    """Encode the fields, with fewer of the outer frames and inner points if they are too long."""
    while True:
        text = encode(fields)
        if len(text.encode("utf-8", "replace")) < MOST_BYTES - 32:
            return text
        if fields["still"] and len(fields["still"]["stack"]) > 5:
            del fields["still"]["stack"][:5]
        elif len(fields["progress"] or ()) > 2:
            del fields["progress"][1:-1:2]
        else:
            raise ValueError("the report is too long")
