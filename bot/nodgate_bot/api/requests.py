"""Routes for approvers: their inbox, batches, delegations, proofs, and the signed answer of an outside system."""

from typing import Annotated, Any
from urllib.parse import quote

from aiohttp import web
from pydantic import ConfigDict, Field, StrictBool
from yarl import URL

from nodgate_bot.api.callers import BadSignature, Keys
from nodgate_bot.api.routing import Call, Route, Shape, arguments, problem, subject_of
from nodgate_bot.api.runs import When
from nodgate_bot.platforms.taps import decision_text, reply_text
from nodgate_bot.words import Words
from nodgate_engine.access import GATEWAY
from nodgate_engine.cards import RequestState
from nodgate_engine.engine import Engine
from nodgate_engine.people import Assertion
from nodgate_engine.periods import Period
from nodgate_engine.records import LARGEST_BATCH, Decision, Delegation, InboxFilter, Signed, asserted_actor
from nodgate_engine.values import Duration, iso

SIGNED_ANSWER_PATH = "/api/requests/{id}/answer"

_WORDS = Words("en", None)
_STATUSES = {
    "invalid-answer": 400,
    "closed": 409,
    "changed": 409,
    "already-voted": 409,
    "being-revised": 409,
    "directory-down": 503,
}
_REFUSALS = {
    "replayed": (401, "this nonce has been used; sign each call with a new one"),
    "untrusted-system": (403, "this request's policy does not list this system; add it to the policy's `systems`"),
    "unknown-actor": (403, "nobody has this id in this system; add it to someone's `systems` under `people`"),
    "switched-off": (403, "external resume is off, or the policy wants a recent sign-in; decide in the console"),
    "wrong-fingerprint": (409, "that is not this request's fingerprint; send the one in its `request.opened`"),
    "not-an-approval": (409, "this request is a form with nothing to approve; answer it in the console or in chat"),
}

_Id = Annotated[str, Field(min_length=1, max_length=200)]
_RequestId = Annotated[_Id, Field(pattern=r"^[^\x00-\x1f]+$")]


class WaitingQuery(Shape):
    size: int = Field(20, ge=1, le=LARGEST_BATCH)
    after: _RequestId | None = None
    """The `next` of the page before."""
    created_after: When = ""
    created_before: When = ""


class Waiting(Shape):
    id: str
    execution_id: str
    title: str
    fingerprint: str
    expires_at: str


class WaitingList(Shape):
    results: list[Waiting]
    more: bool
    next: str | None
    total: int
    total_is_exact: bool


class DecisionBody(Shape):
    request_id: _RequestId
    fingerprint: _Id
    approved: StrictBool
    note: str | None = Field(None, max_length=2000)


class DecisionsBody(Shape):
    decisions: list[DecisionBody] = Field(max_length=LARGEST_BATCH)


class DecisionState(Shape):
    request_id: str
    recorded: bool
    """Whether this answer now stands, from this call or an earlier one."""
    repeated: bool
    reason: str
    status: RequestState | None
    message: str


class DecisionList(Shape):
    results: list[DecisionState]


class Proof(Shape):
    proof: str


class DelegationBody(Shape):
    delegate: str
    length: Duration = Field(alias="for")
    policies: list[str] = []


class DelegationState(Shape):
    id: str
    grantor: str
    delegate: str
    policies: list[str]
    ends_at: str


class DelegationList(Shape):
    results: list[DelegationState]


async def waiting(call: Call[WaitingQuery]) -> WaitingList:
    """List the open requests that the key's person may answer, most urgent first."""
    call.caller.require_person()
    query = call.args
    zone = call.engine.config.timezone
    asked = Period.read(query.created_after, query.created_before, zone, ("createdAfter", "createdBefore"))
    inbox = await call.engine.inbox.page(
        call.principal, InboxFilter(asked=asked), after=query.after or "", size=query.size
    )
    results = [
        Waiting(
            id=card.request_id,
            execution_id=card.run_id,
            title=card.question.title,
            fingerprint=card.fingerprint,
            expires_at=iso(card.expires_at),
        )
        for card in inbox.cards
    ]
    return WaitingList(
        results=results,
        more=inbox.more,
        next=inbox.last or None,
        total=inbox.total,
        total_is_exact=inbox.is_total_exact,
    )


async def decide(call: Call[DecisionsBody]) -> DecisionList:
    """Approve or reject up to 100 requests, as the key's person. Each is decided by itself, and has its own result."""
    call.caller.require_person()
    decisions = [
        Decision(each.request_id, each.fingerprint, each.approved, each.note or "") for each in call.args.decisions
    ]
    results = [
        DecisionState(
            request_id=result.request_id,
            recorded=result.recorded,
            repeated=result.repeated,
            reason=result.code,
            status=result.state,
            message=decision_text(result, _WORDS),
        )
        for result in await call.engine.batches.decide(call.principal, decisions)
    ]
    return DecisionList(results=results)


async def proof(call: Call[None]) -> Proof:
    """Get the signed proof of an approved request. `/.well-known/jwks.json` has the keys."""
    return Proof(proof=await call.engine.requests.proof(call.principal, call.id))


async def list_delegations(call: Call[None]) -> DelegationList:
    """List the delegations in force that the key may see."""
    return DelegationList(results=[_state(each) for each in await call.engine.delegations.visible(call.principal)])


async def delegate(call: Call[DelegationBody]) -> DelegationState:
    """Delegate the vote of the key's person to someone else, for a time."""
    body = call.args
    grantor = call.caller.require_person()
    return _state(
        await call.engine.delegations.grant(call.principal, grantor, body.delegate, body.length, body.policies)
    )


async def revoke(call: Call[None]) -> None:
    """End a delegation that the key's person gave."""
    await call.engine.delegations.revoke(call.principal, call.id)


def _state(delegation: Delegation) -> DelegationState:
    return DelegationState.model_validate(dict(delegation) | {"ends_at": iso(delegation.ends_at)})


class SignedAnswer(Shape):
    model_config = ConfigDict(extra="forbid")

    fingerprint: _Id
    actor: _Id
    approved: StrictBool
    external_id: _Id
    note: str = Field("", max_length=2000)
    fields: dict[str, Any] = {}


class AnswerTaken(Shape):
    request_id: str
    status: RequestState
    repeated: bool


def bind_signed_answer(engine: Engine, keys: Keys) -> web.RouteDef:
    """The route by which an outside system answers a request. It takes a signature, and no key."""

    async def handle(request: web.Request) -> web.Response:
        request_id = subject_of(request)
        query = request.rel_url.raw_query_string
        url = str(URL(engine.config.public_url)).rstrip("/") + SIGNED_ANSWER_PATH.format(id=quote(request_id, safe=""))
        body = await request.read()
        try:
            signature = keys.systems.verify(request, f"{url}?{query}" if query else url, body)
        except BadSignature as bad:
            await engine.sign_in.note_stranger(GATEWAY, "systems", bad.reason)
            return problem(401, str(bad), reason=bad.reason)
        said = await arguments(request, SignedAnswer)
        assertion = Assertion(system=signature.system, account=said.actor, external_id=said.external_id)
        result = await engine.requests.answer_signed(
            engine.principal(asserted_actor(engine.config.rules, assertion, signature.algorithm)),
            request_id,
            Signed(signature.nonce, said.fingerprint),
            said.fields | {"approved": said.approved},
            said.note,
        )
        if result.accepted and result.card:
            taken = AnswerTaken(request_id=request_id, status=result.card.state, repeated=result.repeated)
            return web.json_response(text=taken.model_dump_json())
        if result.code in _REFUSALS:
            return problem(*_REFUSALS[result.code], reason=result.code)
        return problem(_STATUSES.get(result.code, 403), reply_text(result, _WORDS), reason=result.code)

    return web.post(SIGNED_ANSWER_PATH, handle)


ROUTES = [
    Route("approvers.waiting", "GET", "/api/requests", "request.decide", waiting, WaitingQuery, WaitingList),
    Route("approvers.decide", "POST", "/api/requests/decide", "request.decide", decide, DecisionsBody, DecisionList),
    Route("approvers.proof", "GET", "/api/requests/{id}/proof", "run.read", proof, None, Proof),
    Route(
        "approvers.list_delegations",
        "GET",
        "/api/delegations",
        "delegation.read",
        list_delegations,
        None,
        DelegationList,
    ),
    Route(
        "approvers.delegate",
        "POST",
        "/api/delegations",
        "delegation.change",
        delegate,
        DelegationBody,
        DelegationState,
        status=201,
    ),
    Route("approvers.revoke", "DELETE", "/api/delegations/{id}", "delegation.change", revoke),
]
