"""Call our code when the program has imported a module, without importing it ourselves."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


class Finder:
    """Finds nothing itself, but has the loader that the other finders choose report back."""

    def __init__(self, handlers: dict[str, str]) -> None:
        self.handlers = handlers
        self.asking: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        # Another hook of this kind may ask us in turn.
        if name not in self.handlers or name in self.asking:
            return None
        self.asking.add(name)
        try:
            for finder in sys.meta_path:
                spec = (
                    finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
                )
                if spec is not None:
                    self.follow(name, spec.loader)
                    return spec
        except Exception:
            pass  # the import goes on without us, and meets any error again
        finally:
            self.asking.discard(name)
        return None

    def follow(self, name: str, loader: Any) -> None:
        if isinstance(loader, type) or "exec_module" in vars(loader):
            return  # it is shared with other modules
        original = loader.exec_module

        def exec_module(module: ModuleType) -> None:
            vars(loader).pop("exec_module", None)
            try:
                original(module)
            except BaseException as error:
                error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
                raise
            if module.__name__ == name:
                self.loaded(name)

        loader.exec_module = exec_module

    def loaded(self, name: str) -> None:
        try:
            file, function = self.handlers.pop(name).split(".")
            handler = getattr(__import__(file, globals(), level=1), function)
            handler(sys.modules[name])
        except Exception:
            pass  # a version that we do not know goes unobserved


def watch(handlers: dict[str, str]) -> None:
    """Have each module passed, once it is loaded, to the "file.function" of ours given for it."""
    finder = Finder(handlers)
    sys.meta_path.insert(0, finder)
    for name in [name for name in handlers if name in sys.modules]:
        finder.loaded(name)
