"""Stand around a framework's function without changing what it does."""

from __future__ import annotations

import functools  # the framework has loaded it

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

    Function = Callable[..., Any]


def never() -> bool:
    return False


def around(
    original: Function,
    before: Function | None = None,
    after: Function | None = None,
    failed: Function | None = None,
    unless: Callable[[], bool] = never,
) -> Function:
    """Return the original, with before(args, kwargs) and after(args, token, result) around it.

    The token is what before returned. If the original raises, failed(args) is called in place of
    after. Their own errors go nowhere, and none is called while unless() holds.
    """

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if unless():
            return original(*args, **kwargs)
        token = None
        if before is not None:
            try:
                token = before(args, kwargs)
            except Exception:
                pass
        try:
            result = original(*args, **kwargs)
        except BaseException as error:
            if failed is not None:
                try:
                    failed(args)
                except Exception:
                    pass
            # From Python 3.11 on, this takes the wrapper out of the traceback.
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise
        if after is not None:
            try:
                after(args, token, result)
            except Exception:
                pass
        return result

    return wrapper


def patch(owner: Any, name: str, **calls: Any) -> None:
    setattr(owner, name, around(getattr(owner, name), **calls))
