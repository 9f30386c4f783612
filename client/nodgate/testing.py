"""A stand-in for the gateway and its approvers, for your own tests."""

import copy
import functools
import threading
from contextvars import ContextVar
from typing import Any, NamedTuple, Self, TypeVar

from nodgate._client import Answer, Client, Send, Talk
from nodgate._errors import Unreachable
from nodgate._fake_gateway import ISSUER, Asked, FakeGateway, Request
from nodgate._values import as_json

__all__ = ["Asked", "FakeApprover"]

T = TypeVar("T")

_POLL = 0.01
_entered: ContextVar[tuple["FakeApprover", ...]] = ContextVar("nodgate_fakes", default=())


class _Decision(NamedTuple):
    status: str
    by: str = ""
    note: str = ""
    edits: dict[str, Any] = {}


class FakeApprover(Client):
    """Pass it as `client=`, or use it in `with` to answer for every client in that block's thread or task.

    Each answer stands for open and later requests, until the next is given. `only` limits it to one action's name.
    """

    issuer = ISSUER

    def __init__(self) -> None:
        super().__init__(ISSUER)
        self._gateway, self._lock = FakeGateway(), threading.Lock()
        self._decisions: dict[str | None, _Decision] = {}
        self._down, self._open_blocks = False, 0

    @property
    def asked(self) -> list[Asked]:
        """Every request so far, oldest first."""
        return [request.asked for request in list(self._gateway.requests.values())]

    @property
    def jwks(self) -> dict[str, Any]:
        """Verifies this fake's proofs, and no other's."""
        return {"keys": [self._gateway.key.as_dict(private=False)]}

    def approve(self, note: str = "", *, by: str = "approver", only: str | None = None) -> Self:
        return self._answer(only, _Decision("approved", by, note))

    def reject(self, reason: str = "", *, by: str = "approver", only: str | None = None) -> Self:
        return self._answer(only, _Decision("rejected", by, reason))

    def edit(self, arguments: dict[str, Any], *, by: str = "approver", only: str | None = None) -> Self:
        """Change these arguments, and approve."""
        edits = {name: as_json(name, value) for name, value in arguments.items()}
        return self._answer(only, _Decision("approved", by, edits=edits))

    def expire(self, *, only: str | None = None) -> Self:
        return self._answer(only, _Decision("expired"))

    def hold(self, *, only: str | None = None) -> Self:
        """Leave requests pending."""
        return self._answer(only, _Decision("pending"))

    def unreachable(self) -> Self:
        """Until the next answer is given, every call fails at once."""
        self._down = True
        return self

    def __enter__(self) -> Self:
        _divert_clients()
        with self._lock:
            self._open_blocks += 1
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._open_blocks -= 1
        _entered.set(_entered.get()[:-1])

    def _answer(self, only: str | None, decision: _Decision) -> Self:
        with self._lock:
            self._decisions[only], self._down = decision, False
            for request in self._gateway.requests.values():
                if only in (None, request.asked.name):
                    self._decide(request)
        return self

    def _decide(self, request: Request) -> None:
        asked = request.asked
        if asked.status != "pending":
            return
        decision = self._decisions.get(asked.name) or self._decisions.get(None)
        if decision is None:
            raise AssertionError(f"the FakeApprover has no answer for {asked.name}; call approve(), reject() or hold()")
        if fixed := decision.edits.keys() - set(request.body["editable"]):
            raise AssertionError(f"no approver could edit `{min(fixed)}` of {asked.name}; list it in `editable`")
        asked.status, request.by, request.note, asked.edits = decision

    def _routed(self, talk: Talk[T]) -> Talk[T]:
        try:
            step = next(talk)
            while True:
                yield _POLL if _is_waiting(step) else 0.0
                step = self._advance(talk, step)
        except StopIteration as done:
            result: T = done.value
            return result

    def _advance(self, talk: Talk[T], step: Send | float) -> Send | float:
        if not isinstance(step, Send) or (self._down and step.path.endswith("/cancel")):
            return talk.send(Answer(0, {}))
        if self._down:  # raised inside, so that no client's patience has to run out
            return talk.throw(Unreachable("the gateway gave no usable answer (the FakeApprover is unreachable)"))
        with self._lock:
            found = self._gateway.handle(step)
            if isinstance(found, Request):
                self._decide(found)
                found = Answer(200, copy.deepcopy(found.state()))
        return talk.send(found)


def _is_waiting(step: Send | float) -> bool:
    return not isinstance(step, Send) or step.method == "GET"


@functools.cache
def _divert_clients() -> None:
    """Put in from here, so that a program which never enters a fake has no switch to flip."""

    def diverted(self: Client, talk: Talk[T]) -> Talk[T]:
        # A task that outlives the block still has the block's context.
        fake = next((each for each in reversed(_entered.get()) if each._open_blocks), None)
        return fake._routed(talk) if fake else talk

    Client._routed = diverted  # type: ignore[method-assign]
