"""Start Trainyard's observation, then give way to the sitecustomize that this one hides.

Any Python may load this file, so it keeps to the syntax of 2.7.
"""

import os
import sys


def restore_path(folder):
    # type: (str) -> None
    """Put back the PYTHONPATH that the folder has displaced, unless a parent process has."""
    try:
        with open(os.path.join(folder, "pythonpath"), "rb") as file:
            content = file.read(1 << 17).rstrip(b"\n")
    except Exception:
        return
    original = getattr(os, "fsdecode", str)(content)
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    places = [i for i, entry in enumerate(entries) if os.path.abspath(entry) == folder]
    if not original or not places:
        return
    hidden, after = original.split(os.pathsep), places[0] + 1
    if entries[after : after + len(hidden)] == hidden:
        return
    os.environ["PYTHONPATH"] = os.pathsep.join(entries[:after] + hidden + entries[after:])
    # As the site module does, this makes entries absolute and keeps the first of each.
    after = sys.path.index(folder) + 1
    merged = sys.path[:after] + [os.path.abspath(entry) for entry in hidden] + sys.path[after:]
    sys.path[:] = [entry for i, entry in enumerate(merged) if entry not in merged[:i]]


def start(folder):
    # type: (str) -> None
    restore_path(folder)
    wanted = os.environ.get("TRAINYARD_OBSERVE_DIR") and os.environ.get("TRAINYARD_OBSERVE") != "0"
    if wanted and sys.version_info >= (3, 7):
        __import__("trainyard_observe")


here = os.path.dirname(os.path.abspath(__file__))
try:
    start(here)
except Exception:
    pass
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
# Python 2 empties a module that nothing refers to.
this = sys.modules.pop("sitecustomize")
# Where there is no other, the site module expects this ImportError and says nothing.
__import__("sitecustomize")
