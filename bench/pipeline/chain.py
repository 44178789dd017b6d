"""The benchmark's pipelines: "compile FOLDER IMAGE STEPS", or "local FOLDER IMAGE STEPS"."""

import sys
import time

from kfp import compiler, dsl, local

verb, folder, image, length = sys.argv[1:]


@dsl.container_component
def echo(n: int, out: dsl.OutputPath(int)) -> dsl.ContainerSpec:  # type: ignore[valid-type]
    return dsl.ContainerSpec(image=image, command=["sh", "-c", 'expr "$0" + 1 >"$1"', n, out])


@dsl.component(base_image=image, install_kfp_package=False)
def add(n: int) -> int:
    return n + 1


@dsl.pipeline
def shell() -> None:
    task = echo(n=0)
    for _ in range(int(length) - 1):
        task = echo(n=task.output)


@dsl.pipeline
def python() -> None:
    task = add(n=0)
    for _ in range(int(length) - 1):
        task = add(n=task.output)


@dsl.pipeline
def loop(items: list[int]) -> list[int]:
    with dsl.ParallelFor(items) as item:
        task = echo(n=item)
    results: list[int] = dsl.Collected(task.output)
    return results


if verb == "compile":
    for name, pipeline in {"shell": shell, "python": python, "loop": loop}.items():
        compiler.Compiler().compile(pipeline, f"{folder}/{name}.yaml")
else:
    # This runner takes only Python steps. Its time leaves out importing kfp and building the graph.
    local.init(runner=local.SubprocessRunner(use_venv=False), pipeline_root=folder)
    began = time.monotonic()
    python()
    print(time.monotonic() - began)
