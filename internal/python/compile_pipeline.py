"""Compiles a file's pipeline with whichever kfp this Python has: FILE FUNCTION TARGET."""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import sys
import traceback
import warnings
from pathlib import Path
from typing import Any


def load(path: str) -> dict[str, Any]:
    """Imports the file, so that what it does only as a program is not done."""
    loader = importlib.machinery.SourceFileLoader("trainyard_pipeline", path)
    spec = importlib.util.spec_from_file_location(loader.name, path, loader=loader)
    assert spec is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.argv, sys.path[0] = [path], str(Path(path).resolve().parent)
    loader.exec_module(module)
    return vars(module)


def outermost(names: dict[str, Any]) -> list[str]:
    """Lists kfp 2's pipelines that the file defines and that none of the others contains."""
    graphs = {
        name: value
        for name, value in names.items()
        if getattr(getattr(value, "pipeline_func", None), "__module__", None) == names["__name__"]
    }
    nested = {part for graph in graphs.values() for part in graph.pipeline_spec.components}
    free = [name for name, graph in graphs.items() if "comp-" + graph.name not in nested]
    return free or list(graphs)


def main(path: str, function: str, target: str) -> None:
    try:
        kfp = importlib.import_module("kfp")
    except ModuleNotFoundError as error:
        sys.exit(f"{error}; install kfp, or activate the environment that has it")
    if kfp.__version__.startswith("1."):
        decorated: list[Any] = []
        kfp.dsl._pipeline._pipeline_decorator_handler = decorated.append
        names = load(path)
        found = [name for name, value in names.items() if any(value is each for each in decorated)]
    else:
        names = load(path)
        found = outermost(names)
    listed = ", ".join(found) or "none is decorated"
    if not function and len(found) != 1:
        sys.exit(f"{path} has {len(found)} pipelines ({listed}); name one with --function")
    function = function or found[0]
    if function not in names:
        sys.exit(f"{path} has no function {function}; name a pipeline with --function ({listed})")
    importlib.import_module("kfp.compiler").Compiler().compile(names[function], target)


def describe(fault: Exception) -> str:
    """Leaves out the frames of this program and of Python's importer, which are not the user's."""
    frames = traceback.extract_tb(fault.__traceback__)
    lines = traceback.format_list([frame for frame in frames if not frame.filename.startswith("<")])
    return "".join(lines + traceback.format_exception_only(type(fault), fault)).rstrip()


if __name__ == "__main__":
    warnings.filterwarnings("ignore", category=FutureWarning)
    sys.dont_write_bytecode = True
    try:
        main(*sys.argv[1:])
    except Exception as fault:
        sys.exit(describe(fault))
