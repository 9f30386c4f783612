"""What an outside system's word must pass before it is heard as a person's vote."""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import bindparam, delete, text

from nodgate_engine.approvals import external_resume
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import Request, Vote
from nodgate_engine.people import Actor, Assertion
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import nonces

MAX_AGE = 300.0
"""Of a signature, in seconds."""
# Far longer than a signature lives, as replicas' clocks may differ.
_NONCES_KEPT = 3600.0

AssertionRefusal = Literal["replayed", "untrusted-system", "unknown-actor", "wrong-fingerprint", "not-an-approval"]

_SPEND = text("INSERT INTO nonces (system, nonce, used_at) VALUES (:system, :nonce, :now) ON CONFLICT DO NOTHING")
_SWEEP = delete(nonces).where(nonces.c.used_at < bindparam("before"))


@dataclass(frozen=True)
class Signed:
    """What the system's signature binds its answer to."""

    nonce: str
    fingerprint: str


def actor_for(rules: Rules, assertion: Assertion, algorithm: str) -> Actor:
    principal = rules.person_behind(assertion.system, assertion.account) or f"outside:{assertion.system}"
    credential = f"asserted by {assertion.system} ({algorithm})"
    return Actor(principal=principal, via="system", credential=credential, asserted=assertion)


def systems_for(tx: Tx, rules: Rules, request: Request) -> tuple[str, ...]:
    """Those whose answer could count now."""
    policy = rules.policies.get(request.policy)
    if not (policy and policy.systems and request.state == "pending" and request.question.is_approval):
        return ()
    return policy.systems if external_resume.in_force(tx, rules).chat_decides(request.policy) else ()


def check_assertion(
    tx: Tx, rules: Rules, request: Request, assertion: Assertion, signed: Signed
) -> AssertionRefusal | None:
    """Spends the nonce whatever follows, or an answer that is refused now could be played again later."""
    tx.execute(_SWEEP, before=tx.now - _NONCES_KEPT)
    if not tx.changes(_SPEND, system=assertion.system, nonce=signed.nonce, now=tx.now):
        return "replayed"
    policy = rules.policies.get(request.policy)
    if policy is None or assertion.system not in policy.systems:
        return "untrusted-system"
    if signed.fingerprint != request.fingerprint:
        return "wrong-fingerprint"
    if rules.person_behind(assertion.system, assertion.account) is None:
        return "unknown-actor"
    return None if request.question.is_approval else "not-an-approval"


def repeats(vote: Vote, assertion: Assertion, approved: object) -> bool:
    return vote.actor.asserted == assertion and vote.approved is approved
