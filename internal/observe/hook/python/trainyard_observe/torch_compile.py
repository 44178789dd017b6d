"""Keep the hook out of the graphs of torch.compile."""

from __future__ import annotations

import sys

from . import wrap
from .program import attribute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

# The name of what we leave in PyTorch's objects.
KEY = "_trainyard_observe"


def compiling() -> Any:
    """Say whether the caller is being traced. The tracer itself evaluates this."""
    return is_compiling()


is_compiling: Any = wrap.never
in_use = False


def used(*_: object) -> None:
    """Take away our hook on modules, which a compiled model would warn of."""
    global in_use
    in_use = True
    sys.modules["torch.nn.modules.module"]._global_forward_pre_hooks.pop(KEY, None)


def exempt_hook(eval_frame: Any) -> None:
    """Have our functions run as they are when they are called between two graphs."""
    global is_compiling
    is_compiling = attribute("torch.compiler", "is_dynamo_compiling") or (
        lambda: sys.modules["torch"]._dynamo.is_compiling()
    )

    wrap.patch(eval_frame.OptimizeContext, "__init__", before=used)

    def exempt(code: CodeType) -> None:
        eval_frame.skip_code(code)
        for constant in code.co_consts:
            if isinstance(constant, type(code)):
                exempt(constant)

    for name, module in list(sys.modules.items()):
        if name.startswith(f"{__package__}."):
            for value in list(vars(module).values()):
                if type(value) in (type, type(exempt)) and value.__module__ == name:
                    for member in vars(value).values() if type(value) is type else [value]:
                        if type(member) is type(exempt):
                            exempt(member.__code__)
