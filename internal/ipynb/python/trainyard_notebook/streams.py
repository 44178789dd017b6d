"""Record what cells print, while it goes on to the log."""

from __future__ import annotations

import re
from typing import Any, Callable, TextIO

# A stream's output keeps this many characters, half from its start and half from its end.
LIMIT = 1 << 20
GAP = "\n[… the job's log has the rest …]\n"
# Keras moves back with backspaces, and then returns the carriage too.
OVERWRITTEN = re.compile(r"^[^\n]*\r(?=[^\r\n])", re.MULTILINE)


class Text:
    """One stream's output, in bounded memory."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.length = 0

    def add(self, piece: str) -> None:
        self.pieces.append(piece)
        self.length += len(piece)
        if self.length > 2 * LIMIT:
            self.settle()

    def settle(self) -> str:
        """Return the text as a terminal would have left it, so a bar shows only its last state."""
        text = OVERWRITTEN.sub("", "".join(self.pieces).replace("\r\n", "\n"))
        if len(text) > LIMIT + len(GAP):
            text = text[: LIMIT // 2] + GAP + text[-LIMIT // 2 :]
        self.pieces, self.length = [text], len(text)
        return text


class Tee:
    """A standard stream that also tells what is written to it."""

    def __init__(self, stream: TextIO, name: str, record: Callable[[str, str], None]) -> None:
        self._stream, self._name, self._record = stream, name, record

    def write(self, text: str) -> int:
        written = self._stream.write(text)
        self._record(self._name, text)
        return written

    def writelines(self, lines: list[str]) -> None:
        for line in lines:
            self.write(line)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
