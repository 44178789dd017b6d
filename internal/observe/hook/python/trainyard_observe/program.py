"""Say what this process is."""

from __future__ import annotations

import os
import sys

from .ticker import FRAMEWORKS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .still import Call

LIBRARIES = (*FRAMEWORKS, "keras", "tf_keras", "lightning", "pytorch_lightning", "horovod")
LAUNCHERS = (
    *("torchrun", "torch.distributed.run", "torch.distributed.launch", "accelerate", "deepspeed"),
    *("deepspeed.launcher.launch", "horovodrun", "paddle.distributed.launch"),
)
LAUNCHING = (
    ("torch/distributed/launcher/api.py", "launch_agent"),
    (
        "torch/multiprocessing/spawn.py",
        "join",
    ),
)
HELPING = ("/multiprocessing/resource_tracker.py", "/multiprocessing/forkserver.py")
HELPERS = ("_inductor/compile_worker", "loky.backend")


def attribute(module: str, name: str) -> object:
    """Read a loaded module's attribute without running its __getattr__, which may import."""
    try:
        return object.__getattribute__(sys.modules[module], "__dict__").get(name)
    except (KeyError, AttributeError):
        return None


def name() -> str:
    module = getattr(attribute("__main__", "__spec__"), "name", None)
    return str(module or attribute("__main__", "__file__") or (sys.argv or [""])[0])


def is_launcher(stack: list[Call]) -> bool:
    return os.path.basename(name()) in LAUNCHERS or any(
        call[2] == function and call[0].endswith(file)
        for call in stack
        for file, function in LAUNCHING
    )


def is_helper(stack: list[Call]) -> bool:
    return any(part in name() for part in HELPERS) or any(
        call[0].endswith(HELPING) and call[2] == "main" for call in stack[:2]
    )


def rank() -> int | None:
    for variable in ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "RANK"):
        value = os.environ.get(variable, "")
        if value.isdecimal() and len(value) < 9:
            return int(value)
    return None


def versions() -> dict[str, str]:
    found = {library: attribute(library, "__version__") for library in LIBRARIES}
    return {library: str(text)[:40] for library, text in found.items() if isinstance(text, str)}
