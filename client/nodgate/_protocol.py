"""The steps of a direct approval: ask, wait, claim and report. Each yields what to send, and a Client sends it."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict, TypeVar

from nodgate._arguments import as_json, comparable, is_secret, parts, restored, result_as_json
from nodgate._attachments import Attachment, File, Path, attachments
from nodgate._client import Answer, Client, Exchange, Send
from nodgate._errors import (
    AlreadyClaimed,
    Cancelled,
    ChangesRequested,
    Expired,
    NodgateError,
    Refused,
    Rejected,
    StillPending,
    Unreachable,
)

if TYPE_CHECKING:
    from logging import Logger

Seconds = float | timedelta
State = dict[str, Any]
"""An approval, as `GET /api/approvals/{id}` gives it."""
Error = TypeVar("Error", bound=NodgateError)

_LONG_POLL_SECONDS = 25.0
_TIMEOUT = 10.0
_UPLOAD_TIMEOUT = 300.0
_WITHDRAWAL_TIMEOUT = 2.0
_PAUSED_RECHECK = 2.0
_LARGEST_RESULT = 900_000
_SHORTEST_SECRET = 4
_CHANGED = "this is not the action that was approved: an argument changed during the wait; ask again for this one"


class Options(TypedDict, total=False):
    """The keyword arguments that `approval`, `gated` and the adapters share."""

    title: str
    message: str
    files: Path | Sequence[File]
    policy: str
    secret: Collection[str]
    editable: Collection[str]
    on_behalf_of: str | Collection[str]
    timeout: Seconds
    report_within: Seconds


@dataclass(frozen=True)
class Question:
    """One action to be approved, as the caller gave it."""

    name: str
    arguments: Mapping[str, Any]
    options: Options
    idempotency_key: str | None = None
    source: Any = None
    """What the arguments were made from, if making them again may give others, as a default factory does."""
    shows_excluded: bool = False
    """A field that a language model fills in is shown, even if its class leaves it out of JSON."""
    revisable: bool = False
    revises: str | None = None
    """The id of the approval of which this is a new version."""
    uploaded: list[dict[str, Any]] = field(default_factory=list)
    """Its files as the gateway has taken them. `ask` fills this."""

    def __post_init__(self) -> None:
        if unknown := self.options.keys() - Options.__annotations__.keys():
            raise TypeError(f"there is no option `{min(unknown)}`; there are {', '.join(Options.__annotations__)}")
        for name in self.names("editable"):
            value = self.arguments.get(name)
            if value != as_json(name, value):
                raise TypeError(f"an edit arrives as JSON, so the {type(value).__name__} `{name}` cannot be editable")

    def names(self, option: str) -> list[str]:
        """The names in an option that takes one name or several."""
        given: Any = self.options.get(option, ())
        return [given] if isinstance(given, str) else sorted(given)

    def action(self, edits: Mapping[str, Any]) -> dict[str, Any]:
        """The action as JSON, with these edits.

        It reads the arguments as they are now, so that one changed during the wait fails the claim.
        """
        values = {**self.arguments, **edits}
        arguments = {name: as_json(name, value, excluded=self.shows_excluded) for name, value in values.items()}
        wrapped = [name for name, value in self.arguments.items() if is_secret(value)]
        return {"name": self.name, "arguments": arguments, "secret": sorted({*self.names("secret"), *wrapped})}

    def body(self) -> dict[str, Any]:
        """The body of `POST /api/approvals`."""
        options = self.options
        self._snapshot()
        lengths = {"timeout": options.get("timeout"), "reportWithin": options.get("report_within")}
        return {
            "title": options.get("title") or f"Run {self.name}?",
            "message": options.get("message"),
            "action": self.action({}),
            "policy": options.get("policy"),
            "editable": self.names("editable"),
            "onBehalfOf": self.names("on_behalf_of"),
            **{name: f"{max(1, round(seconds(length)))}s" for name, length in lengths.items() if length is not None},
            "files": [each["id"] for each in self.uploaded],
            "revisable": self.revisable or self.revises is not None,
            "revises": self.revises,
        }

    @cached_property
    def attachments(self) -> list[Attachment]:
        return attachments(self.options.get("files", ()))

    @cached_property
    def own_key(self) -> str:
        """A random key for a question with no idempotency key, so that sending it twice asks once."""
        return os.urandom(16).hex()

    def fingerprint(self) -> str | None:
        """A digest that a repeat must match. None if comparing the arguments as they are shown is enough."""
        if self.source is None and comparable(self.action({})["arguments"]) == self._as_asked:
            return None
        compared = self._as_asked if self.source is None else comparable(self.source)
        return hashlib.sha256(compared.encode()).hexdigest()

    def has_changed(self) -> bool:
        """Whether an argument has changed since it was asked, even in a part that the gateway never saw."""
        return comparable(dict(self.arguments)) != self._as_asked

    def as_first_asked(self, shown: Mapping[str, Any]) -> "Question":
        """This question with the values that its first attempt made from the same source, since the card has those."""
        if self.source is None:
            return self
        names = (shown.keys() & self.arguments.keys()) - set(self.action({})["secret"])
        first = {name: restored(self.arguments[name], shown[name], self.shows_excluded) for name in names}
        question = replace(self, arguments={**self.arguments, **first})
        question._snapshot()
        return question

    def scrub(self, value: Any) -> Any:
        """Masks the secret arguments in what is reported. The gateway cannot: it has not kept them."""
        if isinstance(value, dict):
            return {self.scrub(key): self.scrub(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.scrub(item) for item in value]
        if isinstance(value, str | int):
            for secret in self._secrets:
                if secret in str(value):
                    value = str(value).replace(secret, "[secret]")
        return value

    def _snapshot(self) -> None:
        """Fill the cached properties now, as the caller or the action may change the arguments later."""
        _ = self._secrets, self._as_asked

    @cached_property
    def _as_asked(self) -> str:
        return comparable(dict(self.arguments))

    @cached_property
    def _secrets(self) -> list[str]:
        action = self.action({})
        nested = [as_json("secret", part) for part in parts(self.arguments) if is_secret(part)]
        texts = _texts([nested, *(action["arguments"].get(name) for name in action["secret"])])
        spellings = {each for text in texts for each in _spellings(text)}
        return sorted((each for each in spellings if len(each) >= _SHORTEST_SECRET), key=len, reverse=True)


class Claim(NamedTuple):
    """A claimed approval, the arguments that an approver changed, and the proof."""

    state: State
    edits: dict[str, Any]
    proof: str


def ask(client: Client, question: Question) -> Exchange[State]:
    """Open the request. This is safe to repeat if the question has an idempotency key."""
    if question.attachments:
        question.body()  # what cannot be asked fails before any upload
    for attachment in question.attachments[len(question.uploaded) :]:
        question.uploaded.append((yield from upload(client, attachment)))
    answer = yield from call(client, "POST", "/api/approvals", question.body(), _idempotency_headers(question))
    return _state_in(answer)


def upload(client: Client, attachment: Attachment) -> Exchange[dict[str, Any]]:
    """Upload a file, and return its `id` and `sha256`. The gateway takes the same name and bytes for the same file."""
    from urllib.parse import quote

    path = f"/api/files?name={quote(attachment.name, safe='', errors='replace')}"
    send = Send("POST", path, attachment, {"Content-Type": "application/octet-stream"}, _UPLOAD_TIMEOUT)
    # A 429 here means that the quota is full, and each try would send the whole file.
    answer = yield from _retried(client, send, busy=(408,))
    if answer.status != 201:
        raise refusal_in(answer)
    return answer.body


def wait(client: Client, state: State, deadline: float | None) -> Exchange[State]:
    """Wait for a decision, following edits to the latest version.

    The state that it returns is pending only if the monotonic deadline has passed, or changes have been requested.
    """
    while state["status"] in ("pending", "superseded"):
        left = (
            _LONG_POLL_SECONDS if deadline is None else min(_LONG_POLL_SECONDS, max(0.0, deadline - time.monotonic()))
        )
        if state["status"] == "pending" and (not left or state.get("changesRequested")):
            break
        state = yield from read(client, state["supersededBy"] or state["id"], left)
    return state


def read(client: Client, approval_id: str, wait: float = 0.0) -> Exchange[State]:
    """Fetch an approval. The gateway holds the reply for up to `wait` seconds while it is pending."""
    path = f"/api/approvals/{approval_id}?wait={wait:.3f}"
    answer = yield from call(client, "GET", path, extra_timeout=wait)
    return _state_in(answer)


def find(client: Client, idempotency_key: str) -> Exchange[State | None]:
    """The approval that was first asked for with this idempotency key. It never opens one."""
    answer = yield from call(client, "GET", f"/api/approvals?idempotencyKey={_as_sent(idempotency_key)}")
    if answer.status == 200 and "approval" in answer.body and answer.body["approval"] is None:
        return None
    return _state_in(Answer(200, answer.body.get("approval", {})) if answer.status == 200 else answer)


def wait_and_claim(
    client: Client,
    question: Question,
    state: State,
    deadline: float | None,
    check: Callable[[State], None] | None = None,
) -> Exchange[Claim]:
    """Wait for the decision and claim it, or raise.

    `check` runs just before the claim, and may raise to leave the approval unspent.
    """
    paused = False
    while True:
        awaits_people = state["status"] == "pending" and not state.get("changesRequested")
        if awaits_people and (deadline is None or deadline > time.monotonic()):
            _log().info("waiting for a decision on %r: %s", state["title"], state["url"])
        state = yield from wait(client, state, deadline)
        refusal = why_unclaimable(state)
        if refusal:
            raise refusal
        if check:
            check(state)
        edits = edits_in(question, state)
        if question.has_changed():
            raise refusal_in(Answer(409, {"message": _CHANGED}))
        _require_files_as_shown(question, state)
        answer = yield from call(
            client, "POST", f"/api/approvals/{state['id']}/claim", {"action": question.action(edits)}
        )
        if answer.status == 200 and isinstance(answer.body.get("proof"), str):
            return Claim(state, edits, answer.body["proof"])
        if answer.body.get("reason") not in ("claimed", "status", "lapsed", "paused"):
            raise refusal_in(answer)
        if answer.body["reason"] == "paused":
            left = _PAUSED_RECHECK if deadline is None else deadline - time.monotonic()
            if left <= 0:
                raise _error(StillPending, state, "it is approved, but an admin has paused writes", url=state["url"])
            if not paused:
                _log().info("%r is approved; waiting for an admin to lift the pause: %s", state["title"], state["url"])
            paused = True
            yield min(left, _PAUSED_RECHECK)
        state = yield from read(client, state["id"])


def _require_files_as_shown(question: Question, state: State) -> None:
    """The action reads its own copies, which the gateway cannot check."""
    shown = {file["sha256"] for file in state.get("files", ())}
    for attachment, sent in zip(question.attachments, question.uploaded, strict=True):
        if sent["sha256"] not in shown or attachment.sha256() != sent["sha256"]:
            problem = f"`{attachment.name}` has changed since it was shown; ask again for it as it is"
            raise refusal_in(Answer(409, {"message": problem}))


def edits_in(question: Question, state: State) -> dict[str, Any]:
    """The arguments that an approver changed, with their new values."""
    shown = state["action"]["arguments"]
    asked = question.action({})["arguments"]
    # Only a later version can hold an edit. Any other difference is a change made here, which must fail the claim.
    edited = question.names("editable") if state["edited"] else ()
    return {name: shown[name] for name in edited if json.dumps(shown[name]) != json.dumps(asked[name])}


def why_unclaimable(state: State) -> NodgateError | None:
    """Why this approval cannot be claimed, if it cannot."""
    status = state["status"]
    reason = state["reason"]
    what = state["action"]["name"]
    because = f": {reason}" if reason else ""
    if state["claimed"]:
        message = f"this approval of {what} has been used; its outcome is {state['outcome'] or 'not reported yet'}"
        if state.get("prunedAt"):
            message += ", and its result has been pruned"
        return _error(AlreadyClaimed, state, message, outcome=state["outcome"], result=state["result"])
    if status == "rejected":
        by = state["votes"][-1]["by"]
        return _error(Rejected, state, f"{by} rejected {what}{because}", by=by, reason=reason)
    if status == "expired":
        return _error(Expired, state, f"the request to run {what} expired")
    if asked := state.get("changesRequested"):
        return _error(ChangesRequested, state, f"{asked['by']} requested changes to {what}: {asked['note']}", **asked)
    if status == "pending":
        return _error(StillPending, state, f"nobody has decided on {what} yet", url=state["url"])
    if status != "approved":
        return _error(Cancelled, state, f"the request to run {what} was cancelled{because}")
    return None


def report(
    client: Client, question: Question, state: State, outcome: str, reason: str = "", result: Any = None
) -> Exchange[None]:
    """Tell the gateway how the action went.

    It never raises: the action has run, and an outcome that does not arrive becomes a case.
    """
    kept = question.scrub(result_as_json(result))
    if len(_encoded(kept)) > _LARGEST_RESULT:
        kept = None
    said = question.scrub(reason)[:2000].encode(errors="replace").decode()
    try:
        body = {"outcome": outcome, "reason": said, "result": kept}
        answer = yield from call(client, "POST", f"/api/approvals/{state['id']}/outcome", body)
        _state_in(answer)
    except NodgateError as error:
        _log().warning("the outcome of %s was not recorded: %s", state["id"], error)


def withdraw(client: Client, state: State) -> Exchange[None]:
    """Cancel the request. One try is enough: it is a courtesy to approvers, as nothing runs without a claim."""
    yield Send("POST", f"/api/approvals/{state['id']}/cancel", b"{}", {}, _WITHDRAWAL_TIMEOUT)


def withdraw_unanswered(client: Client, question: Question) -> Exchange[None]:
    """Cancel a request whose `ask` was interrupted, and may have arrived. Asking again finds its id."""
    if len(question.uploaded) < len(question.attachments):
        return  # it had not got as far as asking
    answer = yield Send(
        "POST", "/api/approvals", _encoded(question.body()), _idempotency_headers(question), _WITHDRAWAL_TIMEOUT
    )
    if answer.status in (200, 201) and "id" in answer.body:
        yield from withdraw(client, answer.body)


def call(
    client: Client,
    method: str,
    path: str,
    body: object = None,
    headers: dict[str, str] | None = None,
    *,
    extra_timeout: float = 0.0,
) -> Exchange[Answer]:
    """Send one request, and try again for as long as the client's patience lasts."""
    send = Send(method, path, None if body is None else _encoded(body), headers or {}, _TIMEOUT + extra_timeout)
    return (yield from _retried(client, send, busy=(408, 429)))


def _retried(client: Client, send: Send, busy: Collection[int]) -> Exchange[Answer]:
    pause = 0.05
    give_up_at = None
    while True:
        answer = yield send
        if answer.status not in (0, *busy) and answer.status < 500:
            return answer
        give_up_at = give_up_at or time.monotonic() + client.patience
        if time.monotonic() + pause > give_up_at:
            problem = answer.body.get("message", f"status {answer.status}")
            if answer.status == 429:
                raise refusal_in(answer)
            raise Unreachable(f"the gateway at {client.url} gave no usable answer ({problem}); check NODGATE_URL")
        yield pause
        pause = min(2 * pause, 2.0)


def seconds(length: Seconds) -> float:
    return length.total_seconds() if isinstance(length, timedelta) else length


def _idempotency_headers(question: Question) -> dict[str, str]:
    given = question.idempotency_key
    key = question.own_key if given is None else _as_sent(given)
    fingerprint = question.fingerprint()
    headers = {"Idempotency-Key": key}
    if fingerprint:
        headers["Idempotency-Fingerprint"] = fingerprint
    return headers


def _as_sent(idempotency_key: str) -> str:
    """As a digest, any text will do as a key."""
    return hashlib.sha256(idempotency_key.encode(errors="surrogateescape")).hexdigest()


def _state_in(answer: Answer) -> State:
    """The approval in an answer. Raises if the answer is a refusal, or is not from a gateway."""
    if answer.status not in (200, 201):
        raise refusal_in(answer)
    if not {"id", "status", "action", "claimed"} <= answer.body.keys():
        raise Unreachable("the answer did not come from a nodgate gateway; check NODGATE_URL")
    return answer.body


def refusal_in(answer: Answer) -> Refused:
    message = str(answer.body.get("message", f"the gateway answered {answer.status}"))
    if answer.status == 401 and "message" in answer.body:
        # The gateway's own words are about a header, which this client has sent.
        message = "the gateway does not know this API key; set NODGATE_KEY to a key from its `api_keys`"
    error = Refused(message)
    error.status = answer.status
    return error


def _error(kind: type[Error], state: State, message: str, **facts: object) -> Error:
    error = kind(message)
    vars(error).update(facts, approval_id=state["id"])
    return error


def _encoded(body: object) -> bytes:
    return json.dumps(body, ensure_ascii=False).encode(errors="backslashreplace")


def _spellings(text: str) -> set[str]:
    """The text as repr(), JSON and a URL spell it, since an error's message often holds a value that way."""
    from urllib.parse import quote, quote_plus

    quoted = (repr(text), json.dumps(text), json.dumps(text, ensure_ascii=False))
    return {text, quote(text), quote(text, safe=""), quote_plus(text), *(each[1:-1] for each in quoted)}


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif isinstance(value, str | int) and not isinstance(value, bool):
        yield str(value)


def _log() -> "Logger":
    import logging  # late, to keep `import nodgate` quick

    return logging.getLogger("nodgate")
