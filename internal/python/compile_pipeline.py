"""Compiles a file's pipeline with whichever kfp this Python has: FILE FUNCTION TARGET."""

import importlib
import importlib.util
import os
import sys
import traceback
import warnings
from typing import Any, Dict, List


def load(path: str) -> Dict[str, Any]:
    """Imports the file, so that what it does only as a program is not done."""
    spec = importlib.util.spec_from_file_location("trainyard_pipeline", path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.argv, sys.path[0] = [path], os.path.dirname(os.path.abspath(path))
    spec.loader.exec_module(module)
    return vars(module)


def outermost(names: Dict[str, Any]) -> List[str]:
    """Lists kfp 2's pipelines that the file defines and that none of the others contains."""
    graphs = {
        name: value
        for name, value in names.items()
        if getattr(getattr(value, "pipeline_func", None), "__module__", None) == names["__name__"]
    }
    nested = {component for graph in graphs.values() for component in graph.pipeline_spec.components}
    return [name for name, graph in graphs.items() if "comp-" + graph.name not in nested] or list(graphs)


def main(path: str, function: str, target: str) -> None:
    try:
        kfp = importlib.import_module("kfp")
    except ModuleNotFoundError as error:
        sys.exit(f"{error}; install kfp, or activate the environment that has it")
    decorated: List[Any] = []
    is_v1 = kfp.__version__.startswith("1.")
    if is_v1:
        kfp.dsl._pipeline._pipeline_decorator_handler = decorated.append
    names = load(path)
    found = [each.__name__ for each in decorated if names.get(each.__name__) is each] if is_v1 else outermost(names)
    if not function and len(found) != 1:
        sys.exit(f"{path} has {len(found)} pipelines ({', '.join(found) or 'none is decorated'}); name one with --function")
    function = function or found[0]
    if function not in names:
        sys.exit(f"{path} has no function {function}; give --function one of: {', '.join(found)}")
    importlib.import_module("kfp.compiler").Compiler().compile(names[function], target)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", category=FutureWarning)
    sys.dont_write_bytecode = True
    try:
        main(*sys.argv[1:])
    except Exception as fault:
        # The frames of this program and of Python's importer say nothing about the pipeline.
        frames = [frame for frame in traceback.extract_tb(fault.__traceback__) if not frame.filename.startswith("<")]
        sys.exit("".join(traceback.format_list(frames) + traceback.format_exception_only(type(fault), fault)).rstrip())
