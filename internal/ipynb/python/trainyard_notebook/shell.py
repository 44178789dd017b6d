"""IPython's shell, with what a kernel would send to Jupyter going to the copy."""

from __future__ import annotations

import contextlib
import sys
import traceback
import warnings
from typing import Any

from IPython.core.compilerop import CachingCompiler
from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from .executed import Copy


class Compiler(CachingCompiler):
    """Names code after its cell, for tracebacks and warnings."""

    cell = ""
    named = False

    def get_code_name(self, raw_code: str, transformed_code: str, number: int) -> str:
        # What a magic compiles within a cell must not displace that cell's lines.
        if self.named:
            return str(super().get_code_name(raw_code, transformed_code, number))
        self.named = True
        return self.cell


class Publisher(DisplayPublisher):
    def publish(
        self, data: dict[str, Any], metadata: dict[str, Any] | None = None, *_: Any, **options: Any
    ) -> None:
        content = {"data": data, "metadata": metadata or {}}
        display = (options.get("transient") or {}).get("display_id")
        if options.get("update"):
            self.shell.copy.update(display, content)
        else:
            self.shell.copy.show({"output_type": "display_data", **content}, display)

    def clear_output(self, wait: bool = False) -> None:
        self.shell.copy.clear(wait)


class ResultHook(DisplayHook):
    """Takes the value of a cell's last line, which a script would not print either."""

    def write_output_prompt(self) -> None:
        pass

    def write_format_data(self, data: dict[str, Any], metadata: Any = None) -> None:
        count = self.shell.copy.cell.get("execution_count")
        result = {"data": data, "metadata": metadata or {}, "execution_count": count}
        self.shell.copy.show({"output_type": "execute_result", **result})

    def finish_displayhook(self) -> None:
        self._is_active = False


class Shell(InteractiveShell):
    copy: Copy
    failure: BaseException | None = None

    def execute(self, name: str, source: str) -> BaseException | None:
        """Run a cell, and return what it raised."""
        self.compile.cell, self.compile.named, self.failure = name, False, None
        self.run_cell(source, store_history=True)
        return self.failure

    def run_cell(self, *args: Any, **options: Any) -> Any:
        # A magic such as %%capture comes back here, and would swallow its body's failure.
        result = super().run_cell(*args, **options)
        for error in (result.error_before_exec, result.error_in_exec):
            if self.failure is None:
                self.failure = error
        return result

    def showtraceback(self, exc_tuple: Any = None, *_: Any, **__: Any) -> None:
        """Print Python's own form of a traceback, from which Trainyard's findings are read."""
        kind, error, calls = exc_tuple or sys.exc_info()
        if kind is None or isinstance(error, SystemExit):
            return
        while calls and calls.tb_frame.f_globals.get("__name__", "").startswith("IPython."):
            calls = calls.tb_next
        if isinstance(error, SyntaxError) and error.filename == self.compile.cell:
            calls = None
        text = "".join(traceback.format_exception(kind, error, calls))
        print(text, end="", file=sys.__stderr__, flush=True)
        details = {"ename": kind.__name__, "evalue": str(error), "traceback": text.splitlines()}
        self.copy.show({"output_type": "error", **details})

    def showsyntaxerror(self, *_: Any, **__: Any) -> None:
        self.showtraceback()

    showindentationerror = showsyntaxerror

    def init_virtualenv(self) -> None:
        """The job's Python has been chosen, whatever VIRTUAL_ENV says."""

    def enable_gui(self, gui: str | None = None) -> None:
        """There is no window, and %matplotlib asks for one whatever its backend."""

    def _tee(self, channel: str) -> contextlib.AbstractContextManager[None]:
        """IPython 9 would keep all that is ever printed in memory."""
        return contextlib.nullcontext()


def start(copy: Copy, folder: str) -> Shell:
    """Make the shell. It keeps its files in a folder, as a pod may have no home."""
    config = Config()
    config.HistoryManager.enabled = False
    parts = {"display_pub_class": Publisher, "displayhook_class": ResultHook}
    shell: Shell = Shell.instance(
        config=config, ipython_dir=folder, compiler_class=Compiler, **parts
    )
    shell.copy = copy
    shell.push({"exit": sys.exit, "quit": sys.exit}, interactive=False)
    warnings.filterwarnings("ignore", message="To exit: use")
    return shell
