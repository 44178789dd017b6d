"""Count the bytes of this process's TCP connections. Only Linux tells."""

from __future__ import annotations

import _socket
import os
import sys

MOST_FILES = 8192
# Fields of struct tcp_info. Before Linux 4.19 it ends short of the last two.
ACKED, RECEIVED, NOT_SENT = slice(120, 128), slice(128, 136), slice(144, 148)
SENT, RESENT = slice(200, 208), slice(208, 216)


class Borrowed(_socket.socket):
    """A socket that belongs to the program, and so is never closed here."""

    def __del__(self) -> None:
        pass


def counters(descriptor: int) -> tuple[int, int] | None:
    # Given SOCK_NONBLOCK, Python takes the mode as set. Otherwise it may change it.
    kind = _socket.SOCK_STREAM | _socket.SOCK_NONBLOCK
    borrowed = Borrowed(_socket.AF_INET, kind, 0, descriptor)
    try:
        info = borrowed.getsockopt(_socket.IPPROTO_TCP, _socket.TCP_INFO, RESENT.stop)
    finally:
        borrowed.detach()
    if len(info) < RECEIVED.stop:
        return None
    acked, received, not_sent, sent, resent = (
        int.from_bytes(info[field], sys.byteorder)
        for field in (ACKED, RECEIVED, NOT_SENT, SENT, RESENT)
    )
    # What was written counts at once. Its acknowledgement may come many steps later.
    return (sent - resent + not_sent if len(info) >= RESENT.stop else acked), received


def supported() -> bool:
    """gVisor and WSL 1, which both claim to be Linux 4.4.0, would answer with zeros."""
    release = os.uname().release
    return sys.platform == "linux" and not release.startswith("4.4.0") and "gvisor" not in release


class Meter:
    """Totals that keep what a connection had carried when it was last seen open."""

    def __init__(self) -> None:
        self.open: dict[str, tuple[int, int]] = {}
        self.sent = self.received = 0

    def read(self) -> bool:
        """Bring the totals up to date, and return whether they can be trusted."""
        try:
            names = os.listdir("/proc/self/fd") if supported() else []
        except OSError:
            return False
        if not names or len(names) > MOST_FILES:
            return False
        found = {}
        for name in names:
            try:
                link = os.readlink("/proc/self/fd/" + name)
                if link.startswith("socket:") and link not in found:
                    now = counters(int(name))
                    if now is None:
                        return False
                    found[link] = now
            except OSError:
                continue  # closed since, or not TCP
        for link, (sent, received) in found.items():
            before = self.open.get(link, (0, 0))
            self.sent += max(0, sent - before[0])
            self.received += max(0, received - before[1])
        self.open = found
        return True
