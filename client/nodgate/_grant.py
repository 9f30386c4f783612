"""The context manager: it asks, waits and claims on the way in, and reports on the way out."""

import time
from collections.abc import Awaitable, Coroutine, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import TracebackType
from typing import Any, Unpack

from nodgate import _conversation as conversation
from nodgate._client import Client, Talk
from nodgate._conversation import State
from nodgate._errors import NodgateError, Refused, StillPending
from nodgate._question import Options, Question, Seconds, seconds
from nodgate._validation import Validate, typed_edits

_current: ContextVar["Grant | None"] = ContextVar("nodgate_grant", default=None)
_IN_DOUBT = (
    *("Timeout", "ConnectionReset", "ConnectionAborted", "BrokenPipe", "Disconnected", "ProtocolError"),
    *("IncompleteRead", "ReadError", "WriteError", "ClientPayloadError", "CancelledError"),
)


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
    """Inside a gated function or block, its grant."""
    return _current.get()


def approval(
    name: str,
    arguments: Mapping[str, Any] | None = None,
    *,
    idempotency_key: str | None = None,
    wait: Seconds | None = None,
    client: Client | None = None,
    **options: Unpack[Options],
) -> "Approval":
    """For `with` or `async with`. The block runs only once a person has approved, and the approval is claimed."""
    return Approval(client or Client(), Question(name, arguments or {}, options, idempotency_key), wait)


class Approval:
    def __init__(self, client: Client, question: Question, wait: Seconds | None) -> None:
        self._client, self._question, self._wait = client, question, wait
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
        """In place of leaving the block, when the action has yet to be awaited."""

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

    def _begin(self) -> Talk[Grant]:
        deadline = None if self._wait is None else time.monotonic() + seconds(self._wait)
        self._is_asking = True
        self._state = yield from self._ask()
        question = self._question
        self._claim = claim = yield from conversation.obtain(self._client, question, self._state, deadline, self._check)
        approvers = tuple(vote["by"] for vote in claim.state["votes"])
        arguments = {**question.arguments, **claim.edits}
        self._grant = Grant(claim.state["id"], arguments, approvers, claim.state["reason"], claim.proof)
        self._outer = _current.get()
        _current.set(self._grant)
        return self._grant

    def _ask(self) -> Talk[State]:
        state = yield from conversation.ask(self._client, self._question)
        edited = self._question.names("editable") if state["edited"] else ()
        first = {name: value for name, value in state["action"]["arguments"].items() if name not in edited}
        self._question = self._question.as_first_asked(first)
        return state

    def _check(self, approved: State) -> None:
        """The last chance to raise before the approval is spent."""

    def _edited(self, validate: Validate) -> dict[str, Any]:
        """Once granted: the arguments for code that validates them. Raises UnfitEdit."""
        return self._grant.arguments | typed_edits(self._claim.edits, self._question.arguments, validate)

    def _may_come_back(self, error: BaseException) -> bool:
        return self._question.idempotency_key is not None

    def _give_up(self, error: BaseException) -> Talk[None]:
        """People should not be left deciding if nobody will come back for the answer."""
        is_interrupted = not isinstance(error, Exception)
        if self._may_come_back(error) or not (is_interrupted or isinstance(error, StillPending | Refused)):
            return
        if self._state:
            yield from conversation.withdraw(self._client, self._state)
        elif is_interrupted and self._is_asking:
            with suppress(NodgateError):
                yield from conversation.withdraw_unanswered(self._client, self._question)

    def _end(self, error: BaseException | None) -> Talk[None]:
        _current.set(self._outer)
        outcome, reason = (
            ("succeeded", "") if error is None else (outcome_of(error), f"{type(error).__name__}: {error}")
        )
        yield from conversation.report(
            self._client, self._question, self._claim.state, outcome, reason, self._grant.result
        )


def outcome_of(error: BaseException) -> str:
    """An action that was interrupted, timed out or lost its connection may have taken effect."""
    if isinstance(error, SystemExit):
        return "failed" if error.code else "succeeded"
    causes, seen = [error], set()
    while causes:  # HTTP libraries wrap these, and name their own after them
        cause = causes.pop()
        if id(cause) in seen or isinstance(cause, ConnectionRefusedError):
            continue
        seen.add(id(cause))
        names = " ".join(kind.__name__ for kind in type(cause).__mro__)
        if not isinstance(cause, Exception) or any(word in names for word in _IN_DOUBT):
            return "unknown"
        causes += cause.exceptions if isinstance(cause, ExceptionGroup) else ()
        causes += filter(None, [cause.__cause__ or cause.__context__])
    return "failed"
