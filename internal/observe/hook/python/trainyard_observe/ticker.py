"""Run the thread that writes the report, and see it through forks and the exit."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import atexit
import os
import sys
from _thread import allocate_lock, get_ident, start_new_thread
from time import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FOLDER = os.path.abspath(os.environ["TRAINYARD_OBSERVE_DIR"])
FRAMEWORKS = ("torch", "tensorflow", "jax", "paddle", "mxnet", "xgboost")
FIRST_TICK, TICK = 2.0, 1.0


class Ticker:
    """The thread of one process. The threading module never hears of it."""

    def __init__(self) -> None:
        self.pid, self.started, self.main = os.getpid(), time(), get_ident()
        self.running = self.ended = False
        # A helper, such as a data loader's worker, is reported only once it joins or trains.
        self.helper = False
        self.stop, self.alive, self.busy = allocate_lock(), allocate_lock(), allocate_lock()
        self.paused_by: int | None = None
        self.filters: list[tuple[list[Any], object]] = []
        self.reporter: Any = None

    def start(self, delay: float) -> None:
        if not self.running and not self.ended:
            self.running = True
            self.stop.acquire(False)
            # The thread inherits the mask, so signals go where they would without it.
            mask = _signal.pthread_sigmask(_signal.SIG_BLOCK, range(1, 32))
            try:
                start_new_thread(self.run, (delay,))
                self.alive.acquire(False)
            finally:
                _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)

    def run(self, delay: float) -> None:
        while not self.stop.acquire(timeout=delay):
            delay = TICK
            with self.busy:
                self.drop_filters()
                self.write()
        if self.alive.locked():
            self.alive.release()

    def write(self) -> None:
        try:
            if self.reporter is None:
                from .report import Reporter

                self.reporter = Reporter(self)
            self.reporter.write()
        except Exception:
            pass  # the folder may be full, or gone

    def finish(self) -> None:
        if self.ended or self.pid != os.getpid():
            return
        self.ended = True
        if not self.running:
            return
        self.stop.release()
        stopped = not self.alive.locked() or self.alive.acquire(timeout=4)
        if stopped and (self.reporter or any(name in sys.modules for name in FRAMEWORKS)):
            self.write()

    def before_fork(self) -> None:
        # A child must not inherit half an import.
        if self.busy.acquire(timeout=0.5):
            self.paused_by = get_ident()
        if self.running and sys.version_info >= (3, 12):
            try:
                self.hide_thread(sys._getframe(2).f_lineno)
            except Exception:
                pass

    def hide_thread(self, line: int) -> None:
        """Keep Python from warning about this fork, if ours is the only other thread."""
        if os.path.isdir("/proc/self/task") and len(os.listdir("/proc/self/task")) > 2:
            return
        filters = (sys.modules.get("warnings") or __import__("_warnings")).filters
        entry = ("ignore", None, DeprecationWarning, None, line)
        filters.insert(0, entry)
        self.filters.append((filters, entry))

    def drop_filters(self) -> None:
        while self.filters:
            filters, entry = self.filters.pop()
            try:
                filters.remove(entry)
            except ValueError:
                pass

    def after_fork(self) -> None:
        if self.paused_by == get_ident():
            self.paused_by = None
            self.busy.release()


current = Ticker()


def wake() -> None:
    """Have this process reported, whatever started it, because it joins a group or trains."""
    current.helper = False
    if not current.running:
        current.start(TICK)
        # The children of multiprocessing skip atexit.
        util = sys.modules.get("multiprocessing.util")
        if util is not None:
            util.Finalize(None, current.finish, exitpriority=-1000)


def in_child() -> None:
    global current
    current.drop_filters()
    current = Ticker()


def begin() -> None:
    argv = getattr(sys, "argv", [])
    current.helper = "--multiprocessing-fork" in argv
    atexit.register(lambda: current.finish())
    os.register_at_fork(
        before=lambda: current.before_fork(),
        after_in_parent=lambda: current.after_fork(),
        after_in_child=in_child,
    )
    if not current.helper:
        if not hasattr(os, "posix_spawn"):
            # os.system blocks SIGCHLD, so it must run while there is no thread to interrupt.
            from . import agent

            agent.tell("start", agent.PATIENCE)
        current.start(FIRST_TICK)
