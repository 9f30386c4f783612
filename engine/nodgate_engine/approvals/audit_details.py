"""What the audit log, events and proofs say of a request and of its votes."""

from typing import Any

from nodgate_engine import bulk, long_work
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import Request, Row, Vote
from nodgate_engine.cards import Action
from nodgate_engine.values import iso

_QUICK_TO_AUDIT = 3000


def audit_details(request: Request) -> dict[str, Any]:
    """What every audit entry about a request says of it."""
    return {
        "request": request.id,
        "step": request.intent.step,
        "fingerprint": request.fingerprint,
        "policy": request.policy,
        "expires_at": iso(request.expires_at),
        **file_details(request),
        **amount_details(request),
    }


def amount_details(request: Request) -> dict[str, Any]:
    """What the audit log, an event and a proof say of its amount. It is text, as a JSON reader may round a number."""
    return {"amount": request.intent.amount} if request.intent.amount else {}


def file_details(request: Request) -> dict[str, Any]:
    """What the audit log and a proof say of its files. Their names are left out, as retention removes those."""
    digests = request.intent.file_digests
    return {"files_sha256": digests} if digests else {}


def vote_audit_details(rules: Rules, request: Request, vote: Vote) -> dict[str, Any]:
    """What the audit log says of a vote: who agreed to what, and by which right."""
    intent = request.intent
    return audit_details(request) | {
        "definition_hash": intent.definition_hash,
        "policy_hash": intent.policy_hash,
        "state_version": intent.state_version,
        "actions": _audited(intent.actions),
        "actor": vote.actor,
        "person": vote.name,
        "roles": rules.teams.roles_in_policies(rules.identify(vote.who), rules.teams.of_policy(request.policy)),
        "entitled_as": vote.basis,
        "on_behalf_of": None if vote.seat == vote.who else vote.seat,
        "stage": vote.stage,
        "decision": "approve" if vote.approved else "reject",
        "reason": vote.note,
    }


def _audited(writes: tuple[Action, ...]) -> Any:
    """Those of a long loop are written out in the background."""

    def listed(each: Action) -> Row:
        return {"operation": each.operation_id, "summary": each.summary, "method": each.method, "where": each.where}

    def written_out() -> Any:
        return bulk.marked(list(map(listed, long_work.paced(writes))))

    if len(writes) <= _QUICK_TO_AUDIT:
        return list(map(listed, writes))
    return long_work.result(lambda: ("actions audited", writes), written_out, is_long=True)
