"""The decorator."""

import functools
import inspect
from collections.abc import Callable, Collection
from contextlib import ExitStack
from typing import Any, TypeVar, Unpack, cast, overload

from nodgate._client import Client
from nodgate._grant import Approval, Grant
from nodgate._question import Options, Question, Seconds

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def gated(function: Function, /) -> Function: ...
@overload
def gated(
    *,
    name: str | None = None,
    omit: Collection[str] = (),
    idempotency_key: Callable[..., str] | None = None,
    wait: Seconds | None = None,
    client: Client | None = None,
    **options: Unpack[Options],
) -> Callable[[Function], Function]: ...
def gated(
    function: Function | None = None,
    /,
    *,
    name: str | None = None,
    omit: Collection[str] = (),
    idempotency_key: Callable[..., str] | None = None,
    wait: Seconds | None = None,
    client: Client | None = None,
    **options: Unpack[Options],
) -> Function | Callable[[Function], Function]:
    """Each call of the function, plain or async, first waits for a person to approve its arguments.

    `omit` names arguments that are no part of the action, such as a connection. `idempotency_key` is called as the
    function is. The message defaults to the docstring's first paragraph.
    """

    def decorate(function: Function) -> Function:
        signature, omitted = inspect.signature(function), [omit] if isinstance(omit, str) else omit
        _check(function, signature, [*omitted, *Question("", {}, options).names("secret")])
        left_out = [*omitted, *_receiver(function, signature)]
        summary = (inspect.getdoc(function) or "").partition("\n\n")[0]

        def prepare(args: Any, kwargs: Any) -> tuple[Approval, Callable[[Grant], Any]]:
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()
            shown = {key: value for key, value in bound.arguments.items() if key not in left_out}
            key = idempotency_key(*args, **kwargs) if idempotency_key else None
            question = Question(name or function.__name__, shown, {"message": summary, **options}, key)

            def run(grant: Grant) -> Any:
                bound.arguments.update(grant.arguments)
                return function(*bound.args, **bound.kwargs)

            return Approval(client or Client(), question, wait), run

        def plain(*args: Any, **kwargs: Any) -> Any:
            asking, run = prepare(args, kwargs)
            with ExitStack() as open_approval:
                grant = open_approval.enter_context(asking)
                result = run(grant)
                if inspect.iscoroutine(result):  # as from an async function under a plain decorator
                    open_approval.pop_all()
                    return asking._end_after(result, keep=idempotency_key is not None)
                grant.result = result if idempotency_key else None
                return result

        async def asynchronous(*args: Any, **kwargs: Any) -> Any:
            asking, run = prepare(args, kwargs)
            async with asking as grant:
                result = await run(grant)
                grant.result = result if idempotency_key else None
                return result

        return cast(
            Function, functools.wraps(function)(asynchronous if inspect.iscoroutinefunction(function) else plain)
        )

    return decorate(function) if function else decorate


def _receiver(function: Callable[..., Any], signature: inspect.Signature) -> list[str]:
    """A method's own `self` or `cls`. Anywhere else these are arguments like any other, and must be shown."""
    owner = getattr(function, "__qualname__", "").rpartition(".")[0]
    is_method = owner and not owner.endswith("<locals>") and not inspect.ismethod(function)
    return [name for name in [*signature.parameters][:1] if is_method and name in ("self", "cls")]


def _check(function: Callable[..., Any], signature: inspect.Signature, named: list[str]) -> None:
    layers = (function, inspect.unwrap(function))
    if any(inspect.isgeneratorfunction(each) or inspect.isasyncgenfunction(each) for each in layers):
        raise TypeError("a generator runs after its call has returned; use `nodgate.approval` inside it")
    if unknown := set(named) - signature.parameters.keys():
        raise TypeError(f"{function.__name__} has no parameter `{min(unknown)}`")
