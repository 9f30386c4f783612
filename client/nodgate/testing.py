"""A stand-in for the gateway and its approvers, for your own tests."""

import copy
import functools
import hashlib
import json
import threading
import time
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, TypeVar

from joserfc import jws
from joserfc.jwk import OKPKey

from nodgate._arguments import as_json
from nodgate._attachments import Attachment
from nodgate._client import Answer, Client, Exchange, Send
from nodgate._errors import Unreachable
from nodgate.proofs import _CLAIM, _REGISTRY, _action_digest

__all__ = ["Asked", "FakeApprover"]

T = TypeVar("T")

_POLL = 0.01
_SENT_BACK = "changes-requested"
_UNREVISED = ("policy", "editable", "revisable", "timeout", "reportWithin")
_entered: ContextVar[tuple["FakeApprover", ...]] = ContextVar("nodgate_fakes", default=())

_ISSUER = "https://nodgate.invalid"


@dataclass
class Asked:
    """One request, and what became of it."""

    name: str
    arguments: dict[str, Any]
    """As the approver was first shown them: a secret one is `[secret]`."""
    title: str
    message: str
    policy: str
    on_behalf_of: list[str]
    status: str = "pending"
    edits: dict[str, Any] = field(default_factory=dict)
    claimed: bool = False
    outcome: str | None = None
    problem: str | None = None
    result: Any = None
    files: dict[str, bytes] = field(default_factory=dict)
    """By name."""
    changes_requested: str | None = None
    """The note with which it was sent back. Its status stays `pending` until it is revised."""


class _Decision(NamedTuple):
    status: str
    by: str = ""
    note: str = ""
    edits: dict[str, Any] = {}


@dataclass
class _Request:
    id: str
    body: dict[str, Any]
    asked: Asked
    by: str = ""
    note: str = ""
    digests: list[str] = field(default_factory=list)
    successor: "_Request | None" = None

    def state(self) -> dict[str, Any]:
        asked = self.asked
        decided = self.asked.status in ("approved", "rejected")
        is_sent_back = asked.status == "pending" and asked.changes_requested
        return {
            "id": self.id,
            "status": asked.status,
            "fingerprint": _action_digest(self.id, asked.name, asked.arguments | asked.edits),
            "url": f"{_ISSUER}/requests/{self.id}",
            "policy": asked.policy,
            "title": asked.title,
            "action": {"name": asked.name, "arguments": asked.arguments | asked.edits},
            "votes": [{"by": self.by}] if decided else [],
            "reason": self.note,
            "files": [{"sha256": digest} for digest in self.digests],
            "changesRequested": {"by": self.by, "note": asked.changes_requested} if is_sent_back else None,
            "supersededBy": self.successor and self.successor.id,
            "edited": bool(asked.edits),
            "claimed": asked.claimed,
            "outcome": asked.outcome,
            "result": asked.result,
            "problem": asked.problem,
        }


class FakeApprover(Client):
    """Pass it as `client=`, or use it in `with` to answer for every client in that block's thread or task.

    Each answer stands for open and later requests, until the next is given. `only` limits it to one action's name.
    """

    issuer = _ISSUER

    def __init__(self) -> None:
        super().__init__(_ISSUER)
        self._gateway = _FakeGateway()
        self._lock = threading.Lock()
        self._decisions: dict[str | None, _Decision] = {}
        self._down = False
        self._open_blocks = 0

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

    def request_changes(self, note: str, *, by: str = "approver", only: str | None = None) -> Self:
        """Send requests back. One that has been can only be rejected or expire; the next answer meets its revision."""
        return self._answer(only, _Decision(_SENT_BACK, by, note))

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
            self._decisions[only] = decision
            self._down = False
            for request in self._gateway.requests.values():
                if only in (None, request.asked.name):
                    self._decide(request)
        return self

    def _decide(self, request: _Request) -> None:
        asked = request.asked
        if asked.status != "pending":
            return
        decision = self._decisions.get(asked.name) or self._decisions.get(None)
        if decision is None:
            raise AssertionError(f"the FakeApprover has no answer for {asked.name}; call approve(), reject() or hold()")
        if asked.changes_requested and decision.status not in ("rejected", "expired"):
            return
        if decision.status == _SENT_BACK:
            if not request.body["revisable"]:
                raise AssertionError(f"no approver could request changes to {asked.name}; pass `revisable=True`")
            request.by = decision.by
            asked.changes_requested = decision.note
            return
        fixed = decision.edits.keys() - set(request.body["editable"])
        if fixed:
            raise AssertionError(f"no approver could edit `{min(fixed)}` of {asked.name}; list it in `editable`")
        asked.status, request.by, request.note, asked.edits = decision

    def _routed(self, exchange: Exchange[T]) -> Exchange[T]:
        try:
            step = next(exchange)
            while True:
                yield _POLL if _is_waiting(step) else 0.0
                step = self._advance(exchange, step)
        except StopIteration as done:
            result: T = done.value
            return result

    def _advance(self, exchange: Exchange[T], step: Send | float) -> Send | float:
        if not isinstance(step, Send) or (self._down and step.path.endswith("/cancel")):
            return exchange.send(Answer(0, {}))
        if self._down:  # raised inside, so that no client's patience has to run out
            return exchange.throw(Unreachable("the gateway gave no usable answer (the FakeApprover is unreachable)"))
        with self._lock:
            found = self._gateway.handle(step)
            if isinstance(found, _Request):
                self._decide(found)
                found = Answer(200, copy.deepcopy(found.state()))
        return exchange.send(found)


class _FakeGateway:
    """The gateway's routes for direct approvals, in memory."""

    def __init__(self) -> None:
        self.requests: dict[str, _Request] = {}
        self.key = OKPKey.generate_key("Ed25519", auto_kid=True)
        self._by_key: dict[str, _Request] = {}
        self._files: dict[str, tuple[str, bytes]] = {}

    def handle(self, send: Send) -> _Request | Answer:
        """Answer a call, or return the request whose state is the answer, so that it can be decided first."""
        if isinstance(send.body, Attachment):
            return self._upload(send.body)
        body = json.loads(send.body or b"{}")
        if send.path == "/api/approvals":
            return self._ask(body, send.headers["Idempotency-Key"], send.headers.get("Idempotency-Fingerprint"))
        approval_id, _, verb = send.path.partition("?")[0].removeprefix("/api/approvals/").partition("/")
        request = self.requests.get(approval_id)
        if request is None:
            return Answer(404, {"message": f"there is no approval {approval_id}"})
        asked = request.asked
        if verb == "claim":
            return self._claim(request, body["action"])
        if verb == "outcome" and not asked.claimed:
            return Answer(409, {"message": "this approval has not been claimed, so it has no outcome"})
        if verb == "outcome" and asked.outcome in (None, "unknown"):
            asked.outcome = body["outcome"]
            asked.problem = body["reason"] or None
            asked.result = body["result"] if asked.outcome == "succeeded" else None
        if verb == "cancel" and asked.status in ("pending", "approved") and not asked.claimed:
            asked.status = "cancelled"
        return request

    def _upload(self, attachment: Attachment) -> Answer:
        with attachment.open() as file:
            content = file.read()
        digest = hashlib.sha256(content).hexdigest()
        file_id = f"{digest}:{attachment.name}"
        self._files[file_id] = (attachment.name, content)
        return Answer(201, {"id": file_id, "sha256": digest})

    def _ask(self, body: dict[str, Any], key: str, fingerprint: str | None) -> _Request | Answer:
        body["compared"] = [body["action"]["name"], fingerprint] if fingerprint else body["action"]
        replaced = self.requests.get(body["revises"])
        if body["revises"] and replaced is None:
            return Answer(404, {"message": f"there is no approval {body['revises']}"})
        earlier = replaced.successor if replaced else self._by_key.get(key)
        if earlier:
            conflict = (
                "this approval has already been revised"
                if replaced
                else "this Idempotency-Key was used with another body"
            )
            return earlier if _asks_the_same(earlier.body, body) else Answer(409, {"message": conflict})
        if replaced and (refusal := _why_not_a_revision(replaced, body)):
            return refusal
        action = body["action"]
        arguments = action["arguments"]
        secret = set(action["secret"])
        if unknown := (secret | set(body["editable"])) - arguments.keys():
            return Answer(400, {"message": f"`{min(unknown)}` is not one of the arguments"})
        if both := secret & set(body["editable"]):
            return Answer(400, {"message": f"`{min(both)}` is secret, so an approver could not see it to edit it"})
        shown = {name: "[secret]" if name in secret else value for name, value in arguments.items()}
        policy = body["policy"] or "default"
        asked = Asked(action["name"], shown, body["title"], body["message"] or "", policy, body["onBehalfOf"])
        asked.files = dict(self._files[each] for each in body["files"])
        digests = [each.partition(":")[0] for each in body["files"]]
        request = _Request(f"fake-{len(self.requests) + 1}", body, asked, digests=digests)
        self.requests[request.id] = request
        if replaced:
            replaced.asked.status = "superseded"
            replaced.successor = request
        else:
            self._by_key[key] = request
        return request

    def _claim(self, request: _Request, action: dict[str, Any]) -> Answer:
        asked = request.asked
        approved = request.body["action"]["arguments"] | asked.edits
        if asked.claimed or asked.status != "approved":
            reason = "claimed" if asked.claimed else "status"
            return Answer(409, {"reason": reason, "message": "this approval cannot be claimed"})
        if not _same([action["name"], action["arguments"]], [asked.name, approved]):
            return Answer(409, {"reason": "action", "message": "this is not the action that was approved"})
        asked.claimed = True
        now = int(time.time())
        proof_id = f"{request.id}-{self.key.kid}"
        claims = {
            "iss": _ISSUER,
            "jti": proof_id,
            "iat": now,
            "exp": now + 300,
            "action": asked.name,
            "action_sha256": _action_digest(proof_id, asked.name, approved),
            "approvals": [{"request": request.id, "policy": asked.policy, "approvers": [{"name": request.by}]}],
        }
        header = {"alg": "EdDSA", "kid": self.key.kid, "typ": _CLAIM}
        return Answer(200, {"proof": jws.serialize_compact(header, json.dumps(claims), self.key, registry=_REGISTRY)})


@functools.cache
def _divert_clients() -> None:
    """Route every Client through the fake that its context has entered.

    This is installed from here, so that a program which never enters a fake has no switch that turns approval off.
    """

    def diverted(self: Client, exchange: Exchange[T]) -> Exchange[T]:
        # A task that outlives the block still has the block's context.
        fake = next((each for each in reversed(_entered.get()) if each._open_blocks), None)
        return fake._routed(exchange) if fake else exchange

    Client._routed = diverted  # type: ignore[method-assign]


def _asks_the_same(one: dict[str, Any], other: dict[str, Any]) -> bool:
    return all(_same(one[part], other[part]) for part in ("compared", "title", "message", "editable", "files"))


def _why_not_a_revision(replaced: _Request, body: dict[str, Any]) -> Answer | None:
    first = replaced.body
    if replaced.asked.status != "pending":
        return Answer(409, {"message": "this approval is no longer open, so it cannot be revised"})
    if replaced.asked.name != body["action"]["name"] or any(first.get(part) != body.get(part) for part in _UNREVISED):
        return Answer(409, {"message": "a revision can change the title, message, arguments and files"})
    return Answer(400, {"message": "nothing was changed"}) if _asks_the_same(first, body) else None


def _is_waiting(step: Send | float) -> bool:
    return not isinstance(step, Send) or step.method == "GET"


def _same(one: object, other: object) -> bool:
    return _action_digest("", "", {"": one}) == _action_digest("", "", {"": other})
