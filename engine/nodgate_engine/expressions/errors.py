"""The one error that leaves this package."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

_Params = ParamSpec("_Params")
_Result = TypeVar("_Result")


class ExpressionError(Exception):
    """A template or a condition cannot be evaluated. The message names the cause and the fix."""


def excerpt(source: str) -> str:
    """Quote source text for a message, on one line and cut short."""
    line = " ".join(source[:400].split())
    return f"`{line}`" if len(line) <= 100 else f"`{line[:99]}…`"


def refusing_deep_values(function: Callable[_Params, _Result]) -> Callable[_Params, _Result]:
    """Report a value that is too deep to walk, or that holds itself, as an ExpressionError."""

    @wraps(function)
    def guarded(*args: _Params.args, **kwargs: _Params.kwargs) -> _Result:
        try:
            return function(*args, **kwargs)
        except RecursionError:
            raise ExpressionError("a value is nested too deeply; flatten it") from None

    return guarded
