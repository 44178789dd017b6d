"""Call on the agent, in a container where nothing else reads what the hook writes."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os
import time

from . import ticker

PROGRAM = os.environ.get("TRAINYARD_OBSERVE_AGENT")
PATIENCE = 3.0
CAN_SPAWN = hasattr(os, "posix_spawn")  # since Python 3.8


def start_watcher() -> None:
    """Have the agent start a watcher. This is for the hook's own thread, which may wait."""
    if not CAN_SPAWN:
        return  # ticker.begin has done it
    # A SIGCHLD that the parent thread blocks is not dropped, but interrupts another's system call.
    mask = _signal.pthread_sigmask(_signal.SIG_UNBLOCK, [_signal.SIGCHLD])
    try:
        tell("start", float("inf"))
    finally:
        _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)


def flush() -> None:
    """Have the watcher store a last report."""
    tell("flush", PATIENCE)


def tell(verb: str, patience: float) -> None:
    """Run the agent. This prints nothing and never raises."""
    if not PROGRAM:
        return
    try:
        if not CAN_SPAWN:  # the agent limits its own time
            os.system(f'"$TRAINYARD_OBSERVE_AGENT" observe {verb} </dev/null >/dev/null 2>&1')
            return
        pid = spawn(PROGRAM, verb)
        deadline = time.monotonic() + patience
        while os.waitpid(pid, os.WNOHANG)[0] == 0 and time.monotonic() < deadline:
            time.sleep(0.005)
    except Exception:
        pass


def spawn(program: str, verb: str) -> int:
    """Start the agent. It reads a byte before it exits, as posix_spawn blocks SIGCHLD meanwhile."""
    reader, writer = os.pipe()
    try:
        silence = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (1, 2)]
        pid = os.posix_spawn(
            program,
            [program, "observe", verb],
            {**os.environ, "TRAINYARD_OBSERVE_DIR": ticker.FOLDER},
            file_actions=[(os.POSIX_SPAWN_DUP2, reader, 0), *silence],
            setsigmask=(),
        )
        os.write(writer, b"\n")  # closing would not do, as a fork may hold this end too
        return pid
    finally:
        os.close(reader)
        os.close(writer)
