"""Give a notebook its parameters, by papermill's convention."""

from __future__ import annotations

import json
import re
from typing import Any

DEFAULTS, INJECTED = "parameters", "injected-parameters"
WORDS = {"True": True, "False": False, "None": None}
# Python's forms of numbers that JSON lacks. One with leading zeros is more likely a label.
INTEGER = re.compile(r"[-+]?(0|[1-9](_?\d)*)", re.ASCII)
FLOAT = re.compile(r"[-+]?((0|[1-9]\d*)\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)


def typed(text: str) -> object:
    """Return the value that a text spells, or else the text."""
    if text in WORDS:
        return WORDS[text]
    try:
        if INTEGER.fullmatch(text):
            return int(text)
        value = float(text) if FLOAT.fullmatch(text) and not text.isdigit() else json.loads(text)
        json.dumps(value, allow_nan=False)  # nan and inf have no literal
    except (ValueError, RecursionError):
        return text
    return value


def tags(cell: dict[str, Any]) -> list[str]:
    return (cell.get("metadata") or {}).get("tags") or []


def inject(notebook: dict[str, Any], texts: dict[str, str]) -> None:
    """Put a cell of assignments after that of the defaults, in place of any earlier run's."""
    values = {name: typed(text) for name, text in texts.items()}
    cells = [cell for cell in notebook["cells"] if INJECTED not in tags(cell)]
    injected = {
        "cell_type": "code",
        "metadata": {"tags": [INJECTED]},
        "source": "# Parameters\n" + "".join(f"{k} = {v!r}\n" for k, v in values.items()),
    }
    if notebook.get("nbformat_minor", 0) >= 5:  # earlier versions forbid an id
        injected["id"] = INJECTED
    after = next(
        i for i, cell in enumerate(cells) if cell["cell_type"] == "code" and DEFAULTS in tags(cell)
    )
    cells.insert(after + 1, injected)
    notebook["cells"] = cells
    notebook.setdefault("metadata", {})["papermill"] = {"parameters": values}
