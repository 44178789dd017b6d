"""Measure the work of this process and its children, leaving out that of the calling thread."""

from __future__ import annotations

import os
import time

from . import tcp

MOST_PROCESSES = 128


def read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(1 << 14)
    except OSError:
        return b""


def descendants() -> list[str]:
    found = [str(os.getpid())]
    for pid in found:
        try:
            # Nearly all children are the main thread's, and a framework has hundreds of others.
            children = read(f"/proc/{pid}/task/{pid}/children").decode().split()
        except ValueError:
            continue
        found += children[: MOST_PROCESSES - len(found)]
    return found[1:]


def transferred(process: str) -> int:
    fields = read(f"/proc/{process}/io").split()
    return int(fields[1]) + int(fields[3]) if len(fields) > 3 else 0


class Activity:
    def __init__(self) -> None:
        self.network = tcp.Meter()

    def totals(self) -> tuple[float, int]:
        """Return seconds of CPU time, and bytes read and written."""
        times = os.times()
        cpu = time.process_time() + times.children_user + times.children_system
        cpu -= getattr(time, "thread_time", float)()
        self.network.read()
        moved = transferred("self") - transferred("thread-self")
        moved += self.network.sent + self.network.received
        for pid in descendants():
            # After the name come the state and ten more fields, then four times in ticks.
            ticks = read(f"/proc/{pid}/stat").rpartition(b")")[2].split()[11:15]
            cpu += sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
            moved += transferred(pid)
        return cpu, moved
