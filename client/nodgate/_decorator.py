"""The decorator."""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from itertools import zip_longest
from typing import Any, TypeVar, Unpack, cast, overload

from nodgate._client import Client
from nodgate._grant import Approval
from nodgate._question import Options, Question, Seconds
from nodgate._validation import ValidatedFunction
from nodgate._values import revealed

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

    decorate = decorator(name, omit, idempotency_key, wait, client, options)
    return decorate(function) if function else decorate


def decorator(
    name: str | None,
    omit: Collection[str],
    idempotency_key: Callable[..., str] | None,
    wait: Seconds | None,
    client: Client | None,
    options: Options,
    *,
    key_fixes_input: bool = False,
) -> Callable[[Function], Function]:
    """With `key_fixes_input`, calls with one key are known to be made from the same input."""

    def decorate(function: Function) -> Function:
        signature, omitted = inspect.signature(function), [omit] if isinstance(omit, str) else omit
        _check(function, signature, [*omitted, *Question("", {}, options).names("secret")])
        left_out = [*omitted, *_receiver(function, signature)]
        summary = (inspect.getdoc(function) or "").partition("\n\n")[0]
        validated = ValidatedFunction.within(function)

        def prepare(args: Any, kwargs: Any) -> tuple[Approval, Callable[[], Any]]:
            call = _Call(function, signature, validated, left_out, args, kwargs)
            key = idempotency_key(*args, **kwargs) if idempotency_key else None
            source = key if key_fixes_input else call.source
            question = Question(name or function.__name__, call.arguments, {"message": summary, **options}, key, source)
            asking = Approval(client or Client(), question, wait)
            return asking, lambda: call.run(asking._edited(call.validate))

        def plain(*args: Any, **kwargs: Any) -> Any:
            asking, run = prepare(args, kwargs)
            with ExitStack() as open_approval:
                grant = open_approval.enter_context(asking)
                result = run()
                if inspect.iscoroutine(result):  # as from an async function under a plain decorator
                    open_approval.pop_all()
                    return asking._end_after(result, keep=idempotency_key is not None)
                grant.result = result if idempotency_key else None
                return result

        async def asynchronous(*args: Any, **kwargs: Any) -> Any:
            asking, run = prepare(args, kwargs)
            async with asking as grant:
                result = await run()
                grant.result = result if idempotency_key else None
                return result

        return cast(
            Function, functools.wraps(function)(asynchronous if inspect.iscoroutinefunction(function) else plain)
        )

    return decorate


class _Call:
    """One call. Under `validate_call` its arguments are validated here, once, so that the card has what runs."""

    def __init__(
        self,
        function: Callable[..., Any],
        signature: inspect.Signature,
        validated: ValidatedFunction | None,
        left_out: Collection[str],
        args: Any,
        kwargs: Any,
    ) -> None:
        self._function, self._validated, self._left_out = function, validated, left_out
        self._given = args, kwargs
        self._bound = validated.validate(args, kwargs) if validated else signature.bind(*args, **kwargs)
        self._bound.apply_defaults()
        self.arguments = self._shown(self._bound.arguments)
        self.source = [self._shown(self._as_given())] if validated else None
        if validated and validated.layer is not function:
            self._bound = signature.bind(*args, **kwargs)
            self._bound.apply_defaults()
            self._require_unconverted(self._shown(self._bound.arguments), self.arguments)

    def validate(self, changes: Mapping[str, Any]) -> Mapping[str, Any]:
        if not self._validated:
            return changes
        args, kwargs = self._given
        by_position = [*self._bound.signature.bind_partial(*args).arguments]
        args = [changes.get(name, value) for name, value in zip_longest(by_position, args)]
        named = {name: value for name, value in changes.items() if name not in by_position}
        return self._validated.validate(args, kwargs | named).arguments

    def run(self, arguments: Mapping[str, Any]) -> Any:
        bound, validated = self._bound, self._validated
        bound.arguments.update(arguments)
        if validated and validated.layer is self._function:
            return validated.run(*bound.args, **bound.kwargs)
        if validated:
            self._require_unconverted(arguments, self._shown(validated.validate(bound.args, bound.kwargs).arguments))
        return self._function(*bound.args, **bound.kwargs)

    def _as_given(self) -> dict[str, Any]:
        args, kwargs = self._given
        return {**self._bound.signature.bind_partial(*args).arguments, **kwargs}

    def _shown(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in arguments.items() if name not in self._left_out}

    def _require_unconverted(self, given: Mapping[str, Any], valid: Mapping[str, Any]) -> None:
        """With another decorator in between, `validate_call` has the last word."""
        if changed := [name for name in valid if revealed(given[name]) != revealed(valid[name])]:
            raise TypeError(f"`validate_call` would change `{changed[0]}` after its approval; put it next to `gated`")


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
