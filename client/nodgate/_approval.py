"""`approval` and `gated`: they ask, wait and claim on the way in, and report on the way out."""

import functools
import inspect
import time
from collections.abc import Awaitable, Callable, Collection, Coroutine, Mapping
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import zip_longest
from types import TracebackType
from typing import Any, TypeVar, Unpack, cast, overload

from nodgate import _protocol
from nodgate._arguments import Validate, ValidatedFunction, comparable, typed_edits
from nodgate._client import Client, Exchange
from nodgate._errors import NodgateError, Refused, StillPending
from nodgate._protocol import Options, Question, Seconds, State, seconds

_current: ContextVar["Grant | None"] = ContextVar("nodgate_grant", default=None)
# Parts of the class names of errors after which a request may have arrived.
_IN_DOUBT = (
    *("Timeout", "ConnectionReset", "ConnectionAborted", "BrokenPipe", "Disconnected", "ProtocolError"),
    *("IncompleteRead", "ReadError", "WriteError", "ClientPayloadError", "CancelledError"),
)

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass
class Grant:
    """The right to run one action, once."""

    id: str
    arguments: dict[str, Any] = field(repr=False)
    """What was approved, edits included. Run with these."""
    approvers: tuple[str, ...]
    note: str
    proof: str = field(repr=False)
    """For the service that receives the write."""
    result: Any = field(default=None, repr=False)
    """Set it to have the gateway keep it, for a repeat with the same idempotency key."""


def current_grant() -> Grant | None:
    """The grant of the gated function or block that is running, if any."""
    return _current.get()


def approval(
    name: str,
    arguments: Mapping[str, Any] | None = None,
    *,
    idempotency_key: str | None = None,
    wait: Seconds | None = None,
    client: Client | None = None,
    revisable: bool = False,
    revises: str | None = None,
    **options: Unpack[Options],
) -> "Approval":
    """Put a `with` or `async with` block behind an approval. It runs only once that is given and claimed.

    If it is `revisable`, a reviewer may send it back, which raises ChangesRequested. Ask again with that error's
    `approval_id` as `revises`, and the new card shows what changed.
    """
    question = Question(name, arguments or {}, options, idempotency_key, revisable=revisable, revises=revises)
    return Approval(client or Client(), question, wait)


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


class Approval:
    """The context manager behind `approval`, `gated` and the adapters. Subclasses add their own checks."""

    def __init__(self, client: Client, question: Question, wait: Seconds | None) -> None:
        self._client = client
        self._question = question
        self._wait = wait
        self._state: State | None = None
        self._is_asking = False

    def __enter__(self) -> Grant:
        try:
            return self._client._run(self._begin())
        except BaseException as error:
            self._client._run(self._give_up(error))
            raise

    async def __aenter__(self) -> Grant:
        try:
            return await self._client._run_async(self._begin())
        except BaseException as error:
            await self._client._run_async(self._give_up(error))
            raise

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self._client._run(self._end(error))

    async def __aexit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        await self._client._run_async(self._end(error))

    def _end_after(self, work: Awaitable[Any], *, keep: bool) -> Coroutine[Any, Any, Any]:
        """For an action that has yet to be awaited: report when `work` ends, instead of on leaving the block."""

        async def finish() -> Any:
            self._outer = _current.get()
            _current.set(self._grant)
            try:
                result = await work
            except BaseException as error:
                await self._client._run_async(self._end(error))
                raise
            self._grant.result = result if keep else None
            await self._client._run_async(self._end(None))
            return result

        _current.set(self._outer)
        return finish()

    def _begin(self) -> Exchange[Grant]:
        """Ask, wait and claim."""
        deadline = None if self._wait is None else time.monotonic() + seconds(self._wait)
        self._is_asking = True
        self._state = yield from self._ask()
        question = self._question
        claim = yield from _protocol.wait_and_claim(self._client, question, self._state, deadline, self._check)
        self._claim = claim
        approvers = tuple(vote["by"] for vote in claim.state["votes"])
        arguments = {**question.arguments, **claim.edits}
        self._grant = Grant(claim.state["id"], arguments, approvers, claim.state["reason"], claim.proof)
        self._outer = _current.get()
        _current.set(self._grant)
        return self._grant

    def _ask(self) -> Exchange[State]:
        state = yield from _protocol.ask(self._client, self._question)
        edited = self._question.names("editable") if state["edited"] else ()
        first = {name: value for name, value in state["action"]["arguments"].items() if name not in edited}
        self._question = self._question.as_first_asked(first)
        return state

    def _check(self, approved: State) -> None:
        """A hook for subclasses: the last chance to raise before the approval is spent."""

    def _edited(self, validate: Validate) -> dict[str, Any]:
        """The approved arguments, with each edit validated as the code would validate it. Raises UnfitEdit."""
        return self._grant.arguments | typed_edits(self._claim.edits, self._question.arguments, validate)

    def _may_come_back(self, error: BaseException) -> bool:
        """Whether a later call could find this request again."""
        return self._question.idempotency_key is not None

    def _give_up(self, error: BaseException) -> Exchange[None]:
        """Withdraw the request if nobody will come back for the answer, so that people are not left deciding."""
        is_interrupted = not isinstance(error, Exception)
        may_be_open = is_interrupted or isinstance(error, StillPending | Refused)
        if self._may_come_back(error) or not may_be_open:
            return
        if self._state:
            yield from _protocol.withdraw(self._client, self._state)
        elif is_interrupted and self._is_asking:
            with suppress(NodgateError):
                yield from _protocol.withdraw_unanswered(self._client, self._question)

    def _end(self, error: BaseException | None) -> Exchange[None]:
        """Report the outcome."""
        _current.set(self._outer)
        outcome = "succeeded" if error is None else outcome_of(error)
        reason = "" if error is None else f"{type(error).__name__}: {error}"
        yield from _protocol.report(
            self._client, self._question, self._claim.state, outcome, reason, self._grant.result
        )


def outcome_of(error: BaseException) -> str:
    """The outcome of an action that raised this error.

    It is `unknown` if the action was interrupted, timed out or lost its connection, as it may have taken effect.
    """
    if isinstance(error, SystemExit):
        return "failed" if error.code else "succeeded"
    causes = [error]
    seen = set()
    while causes:  # HTTP libraries wrap these, and name their own after them
        cause = causes.pop()
        if id(cause) in seen or isinstance(cause, ConnectionRefusedError):
            continue
        seen.add(id(cause))
        names = " ".join(kind.__name__ for kind in type(cause).__mro__)
        if not isinstance(cause, Exception) or any(word in names for word in _IN_DOUBT):
            return "unknown"
        if isinstance(cause, ExceptionGroup):
            causes += cause.exceptions
        causes += filter(None, [cause.__cause__ or cause.__context__])
    return "failed"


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
    """Build the decorator that `gated` returns.

    `key_fixes_input` says that calls with one idempotency key are known to be made from the same input.
    """

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        omitted = [omit] if isinstance(omit, str) else omit
        _require_gateable(function, signature, [*omitted, *Question("", {}, options).names("secret")])
        left_out = [*omitted, *_receiver(function, signature)]
        summary = (inspect.getdoc(function) or "").partition("\n\n")[0]
        validated = ValidatedFunction.within(function)

        def prepare(args: Any, kwargs: Any) -> tuple[Approval, Callable[[], Any]]:
            call = _Call(function, signature, validated, left_out, args, kwargs)
            key = idempotency_key(*args, **kwargs) if idempotency_key else None
            source = key if key_fixes_input else call.source
            question = Question(name or function.__name__, call.arguments, {"message": summary, **options}, key, source)
            pending = Approval(client or Client(), question, wait)
            return pending, lambda: call.run(pending._edited(call.validate))

        def plain(*args: Any, **kwargs: Any) -> Any:
            pending, run = prepare(args, kwargs)
            with ExitStack() as open_approval:
                grant = open_approval.enter_context(pending)
                result = run()
                if inspect.iscoroutine(result):  # as from an async function under a plain decorator
                    open_approval.pop_all()
                    return pending._end_after(result, keep=idempotency_key is not None)
                grant.result = result if idempotency_key else None
                return result

        async def asynchronous(*args: Any, **kwargs: Any) -> Any:
            pending, run = prepare(args, kwargs)
            async with pending as grant:
                result = await run()
                grant.result = result if idempotency_key else None
                return result

        wrapper = asynchronous if inspect.iscoroutinefunction(function) else plain
        return cast(Function, functools.wraps(function)(wrapper))

    return decorate


class _Call:
    """One call of a gated function.

    Under `validate_call` its arguments are validated here, once, so that the card has what runs.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        signature: inspect.Signature,
        validated: ValidatedFunction | None,
        left_out: Collection[str],
        args: Any,
        kwargs: Any,
    ) -> None:
        self._function = function
        self._validated = validated
        self._left_out = left_out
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
        bound = self._bound
        validated = self._validated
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
        """Refuse values that `validate_call` would convert. With another decorator in between, it runs after the
        gate.
        """
        changed = [name for name in valid if comparable(given[name]) != comparable(valid[name])]
        if changed:
            raise TypeError(f"`validate_call` would change `{changed[0]}` after its approval; put it next to `gated`")


def _receiver(function: Callable[..., Any], signature: inspect.Signature) -> list[str]:
    """The name of a method's own `self` or `cls`. Elsewhere these are ordinary arguments, and must be shown."""
    owner = getattr(function, "__qualname__", "").rpartition(".")[0]
    is_method = owner and not owner.endswith("<locals>") and not inspect.ismethod(function)
    return [name for name in [*signature.parameters][:1] if is_method and name in ("self", "cls")]


def _require_gateable(function: Callable[..., Any], signature: inspect.Signature, named: list[str]) -> None:
    """Refuse a generator, and an option that names no parameter."""
    layers = (function, inspect.unwrap(function))
    if any(inspect.isgeneratorfunction(each) or inspect.isasyncgenfunction(each) for each in layers):
        raise TypeError("a generator runs after its call has returned; use `nodgate.approval` inside it")
    if unknown := set(named) - signature.parameters.keys():
        raise TypeError(f"{function.__name__} has no parameter `{min(unknown)}`")
