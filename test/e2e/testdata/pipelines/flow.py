"""Pipelines whose steps need only a shell, in the image that IMAGE names."""

import os
from typing import NamedTuple, Optional

from kfp import dsl, kubernetes


def shell(script, *args):
    return dsl.ContainerSpec(
        image=os.environ.get("IMAGE") or "unused:1",
        command=["sh", "-ec", script, "sh"],
        args=list(args),
    )


@dsl.container_component
def nap(tenths: int, slept: dsl.OutputPath(int), note: dsl.Output[dsl.Dataset]):
    script = 'sleep "0.$1"; echo "$1" >"$2"; mkdir -p "$3/deep"; printf "$1" >"$3/deep/file"'
    return shell(script, tenths, slept, note.path)


@dsl.container_component
def read(note: dsl.Input[dsl.Dataset], text: dsl.OutputPath(str)):
    return shell('cp "$1/deep/file" "$2"', note.path, text)


@dsl.container_component
def say(words: str, text: dsl.OutputPath(str)):
    return shell('echo "$1"; printf %s "$1" >"$2"', words, text)


@dsl.container_component
def options(tag: str, text: dsl.OutputPath(str), note: Optional[str] = None):
    return shell(
        'out=$1; shift; printf "<%s>" "$@" >"$out"',
        text,
        dsl.ConcatPlaceholder(["--tag=", tag]),
        dsl.IfPresentPlaceholder(input_name="note", then=["--note", note]),
    )


@dsl.container_component
def use_surroundings(workspace: str, text: dsl.OutputPath(str)):
    script = """[ "$TRAINYARD_ATTEMPT" = 1 ] || { echo kept >"$1/note"; exit 1; }
        dd if=/dev/zero of="/dev/shm/$PASSWORD" bs=1M count=200; rm "/dev/shm/$PASSWORD"
        printf %s "$(cat "$1/note") $PASSWORD" >"$2" """
    return shell(script, workspace, text)


@dsl.container_component
def leave(code: int):
    return shell('exit "$1"', code)


@dsl.container_component
def report(status: dsl.PipelineTaskFinalStatus):
    return shell('echo "$1"', status)


class Results(NamedTuple):
    slept: list
    read: list
    none: list
    branch: str
    options: str
    surroundings: str


WORKSPACE = dsl.PipelineConfig(workspace=dsl.WorkspaceConfig(size="1Mi"))


@dsl.pipeline(pipeline_config=WORKSPACE)
def flow(city: str, n: int = 2, nothing: list = [], note: Optional[str] = None) -> Results:  # noqa: B006
    with dsl.ParallelFor([9, 1, 5]) as tenths:
        napped = nap(tenths=tenths)
        was_read = read(note=napped.outputs["note"])
    with dsl.ParallelFor(nothing) as item:
        unsaid = say(words=item)
    with dsl.If(n == 2):
        taken = say(words=f"{city}-{n}")
    with dsl.Else():
        other = say(words="other")
    used = use_surroundings(workspace=dsl.WORKSPACE_PATH_PLACEHOLDER).set_retry(1)
    kubernetes.use_secret_as_env(used, "login", {"password": "PASSWORD"})
    return Results(
        dsl.Collected(napped.outputs["slept"]),
        dsl.Collected(was_read.output),
        dsl.Collected(unsaid.output),
        dsl.OneOf(taken.output, other.output),
        options(tag="v1", note=note).output,
        used.output,
    )


@dsl.pipeline
def exits():
    with dsl.ExitHandler(report()), dsl.ParallelFor([0, 3]) as code:
        leave(code=code)


@dsl.pipeline
def greet(words: str = "hi"):
    say(words=words)
    nap(tenths=0)


@dsl.container_component
def linger():
    return shell('[ "$TRAINYARD_ATTEMPT" != 0 ] || exec sleep 600')


@dsl.pipeline
def slow():
    linger().set_caching_options(False)
