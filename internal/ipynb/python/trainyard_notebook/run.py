"""Run the cells in order, and end as a script would."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import Any

from . import parameters, shell
from .executed import Copy
from .streams import Tee

# MPI's ranks on one machine share a folder, even if they are of several workers.
LOCAL_RANKS = ("LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID")


def copy_path(notebook: Path) -> Path | None:
    """Return where this process keeps the copy, if it is the first rank of a worker."""
    is_first = all(os.environ.get(name, "0") == "0" for name in LOCAL_RANKS)
    if not is_first or os.environ.get("DMLC_ROLE", "worker") != "worker":
        return None
    return Path(os.environ["TRAINYARD_OUTPUT_DIR"], f"{notebook.stem}.executed.ipynb")


def run_cells(copy: Copy, file: str, numbers: dict[int, int]) -> None:
    ipython = shell.start(copy, str(Path(__file__).parents[1] / f"ipython-{os.getpid()}"))
    count = 0
    for cell in copy.notebook["cells"]:
        source, tags = "".join(cell.get("source") or ""), parameters.tags(cell)
        if cell["cell_type"] != "code" or "skip-execution" in tags or not source.strip():
            continue
        count += 1
        label = f"cell {numbers[id(cell)]}" if id(cell) in numbers else "parameters"
        copy.begin(cell, count)
        error = ipython.execute(f"{file} ({label})", source)
        if isinstance(error, SystemExit):
            copy.end(failed=bool(error.code))
            raise error
        failed = error is not None and "raises-exception" not in tags
        copy.end(failed)
        if failed:
            print(f"trainyard: {label} of {file} failed", file=sys.__stderr__)
            sys.exit(1)


def main(words: list[str]) -> None:
    at = next(i for i, word in enumerate(words) if word.startswith("./"))
    path, sys.argv = Path(words[at]), words[at:]
    notebook: dict[str, Any] = json.loads(path.read_bytes())
    # Cells keep the numbers that they have in the user's file.
    original = list(notebook["cells"])
    numbers = {id(cell): number for number, cell in enumerate(original, 1)}
    if at > 0:
        parameters.inject(notebook, dict(word.split("=", 1) for word in words[:at]))
    os.environ.setdefault("MPLBACKEND", "module://matplotlib_inline.backend_inline")
    copy = Copy(notebook, copy_path(path))
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        stream.reconfigure(line_buffering=True)
        setattr(sys, name, Tee(stream, name, copy.print))
    try:
        run_cells(copy, path.name, numbers)
    finally:
        if not copy.save(last=True):
            sys.exit(1)
