"""The executed copy of a notebook."""

from __future__ import annotations

import base64
import json
import os
import sys
import threading
import time
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from .streams import Text

# All outputs together keep about this many characters. Errors are kept beyond it.
LIMIT = 48 << 20
OVER_LIMIT = f"[outputs are left out, as those of the notebook are over {LIMIT >> 20} MiB]\n"
# The copy follows the end of a cell sooner than new output, as a cluster saves files that rest.
AFTER_CELL, WITHIN_CELL = 0.5, 10.0
# Saving holds the interpreter's lock, so it rests this many times as long as it took.
REST = 50


def encode(value: object) -> object:
    if isinstance(value, Text):
        return value.settle().splitlines(keepends=True)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return repr(value)


def now() -> str:
    return datetime.now(timezone.utc).isoformat()


class Copy:
    """Collects outputs, and writes them to a path if it has one.

    A thread keeps the file current. A handler for SIGTERM would not run while a rank waits in
    a collective, would displace the notebook's own, and would be of no use against SIGKILL.
    """

    def __init__(self, notebook: dict[str, Any], path: Path | None) -> None:
        self.notebook, self.path = notebook, path
        self.cell: dict[str, Any] = {"outputs": []}
        self.streams: dict[str, Text] = {}
        self.displays: dict[str, list[dict[str, Any]]] = {}
        self.earlier_size = self.cell_size = 0
        self.clear_next = self.changed = self.warned = False
        # A signal's handler may print while its thread holds the lock.
        self.lock, self.writing = threading.RLock(), threading.Lock()
        self.cell_began = threading.Event()
        notebook.setdefault("metadata", {}).pop("widgets", None)
        for cell in notebook["cells"]:
            if cell["cell_type"] == "code":
                cell.update(outputs=[], execution_count=None, metadata=cell.get("metadata") or {})
                for stale in ("execution", "papermill"):
                    cell["metadata"].pop(stale, None)
        os.register_at_fork(after_in_child=self.disown)
        if path:
            self.save()
            threading.Thread(target=self.keep_current, name="notebook", daemon=True).start()

    def disown(self) -> None:
        self.path, self.lock = None, threading.RLock()

    def begin(self, cell: dict[str, Any], count: int) -> None:
        with self.lock:
            self.close_streams()
            self.earlier_size += self.cell_size
            self.cell, self.cell_size, self.clear_next, self.changed = cell, 0, False, True
            cell["execution_count"] = count
            cell["metadata"]["papermill"] = {"status": "running", "start_time": now()}
        self.cell_began.set()

    def end(self, failed: bool) -> None:
        with self.lock:
            status = "failed" if failed else "completed"
            self.cell["metadata"]["papermill"].update(status=status, end_time=now())

    def close_streams(self) -> None:
        self.cell_size += sum(len(text.settle()) for text in self.streams.values())
        self.streams = {}

    def clear(self, wait: bool = False) -> None:
        with self.lock:
            self.clear_next = wait
            if not wait:
                self.cell["outputs"], self.streams, self.cell_size = [], {}, 0

    def print(self, name: str, piece: str) -> None:
        if not self.path or not piece:
            return
        with self.lock:
            if self.clear_next:
                self.clear()
            # Both streams stay open, or a bar on one would be cut at each line on the other.
            if name not in self.streams:
                text = Text()
                if not self.append({"output_type": "stream", "name": name, "text": text}, 0):
                    return
                self.streams[name] = text
            self.streams[name].add(piece)
            self.changed = True

    def show(self, output: dict[str, Any], display: str | None = None) -> None:
        if not self.path:
            return
        text = json.dumps(output, default=encode, skipkeys=True)
        output = json.loads(text, parse_constant=lambda _: None)  # Jupyter refuses NaN
        with self.lock:
            if self.clear_next:
                self.clear()
            self.close_streams()
            if self.append(output, len(text)) and display:
                self.displays.setdefault(display, []).append(output)

    def update(self, display: str, content: dict[str, Any]) -> None:
        text = json.dumps(content, default=encode, skipkeys=True)
        with self.lock:
            for output in self.displays.get(display, []) if len(text) < LIMIT else []:
                output.update(json.loads(text, parse_constant=lambda _: None))
                self.changed = True

    def append(self, output: dict[str, Any], size: int) -> bool:
        outputs, self.changed = self.cell["outputs"], True
        if self.earlier_size + self.cell_size + size < LIMIT or output["output_type"] == "error":
            outputs.append(output)
            self.cell_size += size
            return True
        if not outputs or outputs[-1].get("text") != OVER_LIMIT:
            outputs.append({"output_type": "stream", "name": "stderr", "text": OVER_LIMIT})
        return False

    def keep_current(self) -> None:
        while True:
            if self.cell_began.wait(WITHIN_CELL):
                time.sleep(AFTER_CELL)
                self.cell_began.clear()
            if self.changed:
                started = time.thread_time()
                self.save()
                time.sleep(REST * (time.thread_time() - started))

    def save(self, last: bool = False) -> bool:
        """Replace the file whole, and report whether that worked. Training goes on if not."""
        if not self.path:
            return True
        with self.writing:
            path = self.path
            if not path:
                return True
            with self.lock:
                text = json.dumps(self.notebook, default=encode, ensure_ascii=False, indent=1)
                self.changed, self.path = False, None if last else path
            draft = path.with_name(f".{path.name}.tmp")
            try:
                draft.write_text(text + "\n", encoding="utf-8", errors="replace")
                draft.replace(path)
            except OSError as error:
                if last or not self.warned:
                    print(f"trainyard: cannot write {path.name}: {error}", file=sys.__stderr__)
                self.warned = True
                return False
            return True
