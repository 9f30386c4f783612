"""Routes for approvers and auditors: what waits for me, delegations, and proofs."""

from pydantic import Field

from nodgate_bot.api.routing import Call, Route, Shape
from nodgate_engine.approvals.delegations import Delegation
from nodgate_engine.values import Duration, iso


class Waiting(Shape):
    id: str
    execution_id: str
    title: str
    fingerprint: str
    expires_at: str


class WaitingList(Shape):
    results: list[Waiting]
    more: bool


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


async def waiting(call: Call[None]) -> WaitingList:
    """List the open requests that the key's person may answer, oldest first."""
    call.caller.require_person()
    inbox = await call.engine.requests.inbox(call.principal)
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
    return WaitingList(results=results, more=inbox.more)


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


ROUTES = [
    Route("GET", "/api/requests", "request.decide", waiting, None, WaitingList),
    Route("GET", "/api/requests/{id}/proof", "run.read", proof, None, Proof),
    Route("GET", "/api/delegations", "delegation.read", list_delegations, None, DelegationList),
    Route("POST", "/api/delegations", "delegation.change", delegate, DelegationBody, DelegationState, status=201),
    Route("DELETE", "/api/delegations/{id}", "delegation.change", revoke),
]
