"""Routes for approvers and auditors: what waits for me, delegations, and proofs."""

from pydantic import Field

from nodgate_bot.api.routing import Call, Route, Shape
from nodgate_engine.access import Resource, may
from nodgate_engine.approvals import delegations, requests
from nodgate_engine.approvals.delegations import Delegation
from nodgate_engine.approvals.requests import Request
from nodgate_engine.audit import proofs
from nodgate_engine.errors import Conflict
from nodgate_engine.lookups import Lookups
from nodgate_engine.runs import records
from nodgate_engine.runs.visibility import require_readable
from nodgate_engine.store import Tx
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


class Lent(Shape):
    id: str
    grantor: str
    delegate: str
    policies: list[str]
    ends_at: str


class LentList(Shape):
    results: list[Lent]


async def waiting(call: Call[None]) -> WaitingList:
    """List the open requests that the key's person may answer, oldest first."""
    call.caller.require_person()
    inbox = await call.engine.waiting_for(call.caller.actor)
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
    setup = call.engine.setup

    def read(tx: Tx, lookups: Lookups) -> Request:
        found = requests.load(tx, call.id)
        run = records.load(tx, found.run_id)
        require_readable(tx, setup, lookups, call.principal, run, f"request {call.id}")
        if found.state == "approved" and not requests.can_be_proved(tx, found):
            raise Conflict("this request was altered in the database, or sealed with a signing key that is gone")
        return found

    request = await call.engine.inquirer.read(read)
    if request.state != "approved":
        raise Conflict(f"this request is {request.state}, so there is no approval to prove")
    return Proof(proof=proofs.of_approval(setup.signer, setup.public_url, request))


async def list_delegations(call: Call[None]) -> LentList:
    """List the delegations in force that the key may see."""

    def is_visible(each: Delegation) -> bool:
        involved = call.caller.person in (each.grantor, each.delegate)
        return may(call.principal, "delegation.read", Resource("delegation", involves_person=involved))

    return LentList(
        results=[_lent(each) for each in filter(is_visible, await call.engine.store.read(delegations.active))]
    )


async def delegate(call: Call[DelegationBody]) -> Lent:
    """Lend the key's person's vote to someone else, for a time."""
    body, rules = call.args, call.engine.setup.rules
    terms = (call.caller.actor, call.caller.require_person(), body.delegate, body.length, body.policies)
    return _lent(await call.engine.store.write(lambda tx: delegations.grant(tx, rules, *terms)))


async def revoke(call: Call[None]) -> None:
    """End a delegation that the key's person gave."""
    rules = call.engine.setup.rules
    await call.engine.store.write(lambda tx: delegations.revoke(tx, rules, call.caller.actor, call.id))


def _lent(delegation: Delegation) -> Lent:
    return Lent.model_validate(dict(delegation) | {"ends_at": iso(delegation.ends_at)})


ROUTES = [
    Route("GET", "/api/requests", "request.decide", waiting, None, WaitingList),
    Route("GET", "/api/requests/{id}/proof", "run.read", proof, None, Proof),
    Route("GET", "/api/delegations", "delegation.read", list_delegations, None, LentList),
    Route("POST", "/api/delegations", "delegation.change", delegate, DelegationBody, Lent, status=201),
    Route("DELETE", "/api/delegations/{id}", "delegation.change", revoke),
]
