"""What the audit log says of a request, and of a vote on it."""

from typing import Any

from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import Request, Vote
from nodgate_engine.values import iso


def describe(request: Request) -> dict[str, Any]:
    intent = request.intent
    return {
        "request": request.id,
        "step": intent.step,
        "fingerprint": request.fingerprint,
        "policy": request.policy,
        "expires_at": iso(request.expires_at),
    }


def decision_record(rules: Rules, request: Request, vote: Vote) -> dict[str, Any]:
    intent = request.intent
    return describe(request) | {
        "definition_hash": intent.definition_hash,
        "policy_hash": intent.policy_hash,
        "state_version": intent.state_version,
        "actions": [
            {
                "operation": each.operation_id,
                "summary": each.summary,
                "method": each.method,
                "where": each.where,
            }
            for each in intent.actions
        ],
        "actor": vote.actor,
        "person": vote.name,
        "roles": rules.identify(vote.who).roles,
        "entitled_as": vote.basis,
        "on_behalf_of": None if vote.seat == vote.who else vote.seat,
        "stage": vote.stage,
        "decision": "approve" if vote.approved else "reject",
        "reason": vote.note,
    }
