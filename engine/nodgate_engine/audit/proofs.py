"""Signed statements that a request was approved, and that a write is the one it covers."""

import hashlib
from collections.abc import Sequence
from typing import Any

from nodgate_engine.approvals.requests import Request
from nodgate_engine.audit.signing import Signer
from nodgate_engine.operations.records import Operation
from nodgate_engine.ports import Prover
from nodgate_engine.values import fingerprint, iso, sha256

APPROVAL = "nodgate-approval+jwt"
WRITE = "nodgate-write+jwt"
CLAIM = "nodgate-claim+jwt"
_WRITE_LIFETIME = 300


def of_approval(signer: Signer, issuer: str, request: Request) -> str:
    operations = [action.operation_id for action in request.intent.actions]
    claims = {"iss": issuer, "sub": request.run_id, "jti": request.id, "iat": int(request.closed_at or 0)}
    return signer.sign(APPROVAL, claims | _approval(request) | {"operations": operations})


def for_write(signer: Signer, issuer: str, approvals: Sequence[Request], operation: Operation, now: float) -> Prover:
    def prove(method: str, url: str, body: bytes) -> str:
        address, _, query = url.partition("?")
        claims = {
            "iss": issuer,
            "sub": operation.run_id,
            "jti": operation.id,
            "compensates": operation.plan.undoes.operation if operation.plan.undoes else None,
            "iat": int(now),
            "exp": int(now) + _WRITE_LIFETIME,
            "htm": method,
            "htu": address,
            "query_sha256": sha256(query),  # a digest, as a query may hold a credential
            "body_sha256": hashlib.sha256(body).hexdigest(),
            "approvals": [_approval(request) for request in approvals],
        }
        return signer.sign(WRITE, claims)

    return prove


def for_claim(
    signer: Signer, issuer: str, request: Request, operation: Operation, caller: str, action: object, now: float
) -> str:
    """Given to the claimant and never stored, so its digest can cover secret arguments as they really are."""
    claims = {
        "iss": issuer,
        "sub": operation.run_id,
        "jti": operation.id,
        "iat": int(now),
        "exp": int(now) + _WRITE_LIFETIME,
        "caller": caller,
        "action": operation.plan.call.where,
        "action_sha256": fingerprint([operation.id, action]),
        "approvals": [_approval(request)],
    }
    return signer.sign(CLAIM, claims)


def _approval(request: Request) -> dict[str, Any]:
    return {
        "request": request.id,
        "fingerprint": request.fingerprint,
        "policy": request.policy,
        "policy_hash": request.intent.policy_hash,
        "approvers": [{"name": vote.name, "via": vote.actor.via, "at": iso(vote.at)} for vote in request.ballot.votes],
    }
