"""Tells the controller how long a notebook has gone unused, and nothing else."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator
from typing import Any

from tornado import ioloop, web

SAMPLE_SECONDS = 2
# Processes that use this share of a core are at work.
BUSY_SHARE = 0.05


class Activity:
    """When the kernels, the terminals or any other process last did something."""

    def __init__(self, server: Any) -> None:
        self.server = server
        self.last = self.sampled = time.time()
        self.used = _processor_seconds()

    def sample(self) -> None:
        now, used = time.time(), _processor_seconds()
        if used - self.used > BUSY_SHARE * (now - self.sampled):
            self.last = now
        self.sampled, self.used = now, used
        self.idle_seconds()  # a kernel or a terminal may be gone by the next question

    def idle_seconds(self) -> float:
        now = time.time()
        self.last = max([self.last, *self._kernels(now), *self._terminals(now)])
        return max(now - self.last, 0)

    def _kernels(self, now: float) -> Iterator[float]:
        kernels = self.server.kernel_manager
        for kernel in map(kernels.get_kernel, kernels.list_kernel_ids()):
            if getattr(kernel, "execution_state", None) == "busy":
                yield now
            elif hasattr(kernel, "last_activity"):
                yield kernel.last_activity.timestamp()

    def _terminals(self, now: float) -> Iterator[float]:
        manager = self.server.web_app.settings.get("terminal_manager")
        for terminal in getattr(manager, "terminals", {}).values():
            if hasattr(terminal, "last_activity"):
                yield terminal.last_activity.timestamp()
            # Jupyter notes no output once the tab is closed, and a command may print nothing.
            with contextlib.suppress(OSError):
                if os.tcgetpgrp(terminal.ptyproc.fd) not in (0, terminal.ptyproc.pid):
                    yield now


def _processor_seconds() -> float:
    """Sum the time of the notebook's processes, but for the server's own."""
    try:
        import psutil
    except ImportError:  # it comes with ipykernel
        return 0.0
    server, total = psutil.Process(), 0.0
    # Outside a container, the supervisor adopts what nohup leaves behind.
    supervisor = (
        None
        if os.environ["TRAINYARD_NOTEBOOK_FOLDER"] == "/trainyard-notebook"
        else server.parent()
    )
    for process in supervisor.children(recursive=True) if supervisor else psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            times = process.cpu_times()
            total += times.children_user + times.children_system
            if process.pid != server.pid:
                total += times.user + times.system
    return total


def serve(server: Any) -> None:
    """Answer /trainyard/activity. That needs no token, which the controller may not read."""
    activity = Activity(server)
    ioloop.PeriodicCallback(activity.sample, SAMPLE_SECONDS * 1000).start()

    class Handler(web.RequestHandler):
        def get(self) -> None:
            self.write({"idleSeconds": activity.idle_seconds()})

    # Else Jupyter warns of a handler that has not said so.
    setattr(Handler.get, "__allow_unauthenticated", True)
    server.web_app.add_handlers(".*", [("/trainyard/activity", Handler)])
