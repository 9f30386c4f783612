"""The decorator."""

import functools
import inspect
from collections.abc import Callable, Collection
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
        summary = (inspect.getdoc(function) or "").partition("\n\n")[0]

        def prepare(args: Any, kwargs: Any) -> tuple[Approval, Callable[[Grant], Any]]:
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()
            shown = {key: value for key, value in bound.arguments.items() if key not in ("self", "cls", *omitted)}
            key = idempotency_key(*args, **kwargs) if idempotency_key else None
            question = Question(name or function.__name__, shown, {"message": summary, **options}, key)

            def run(grant: Grant) -> Any:
                bound.arguments.update(grant.arguments)
                return function(*bound.args, **bound.kwargs)

            return Approval(client or Client(), question, wait), run

        def plain(*args: Any, **kwargs: Any) -> Any:
            asking, run = prepare(args, kwargs)
            with asking as grant:
                result = run(grant)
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


def _check(function: Callable[..., Any], signature: inspect.Signature, named: list[str]) -> None:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError("a generator runs after its call has returned; use `nodgate.approval` inside it")
    if unknown := set(named) - signature.parameters.keys():
        raise TypeError(f"{function.__name__} has no parameter `{min(unknown)}`")
