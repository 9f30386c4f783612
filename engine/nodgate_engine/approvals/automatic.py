"""When a policy approves by itself: its mode, its condition and the share that still goes to people."""

import secrets
from collections.abc import Mapping
from typing import Any

from nodgate_engine.approvals.modes import mode_of
from nodgate_engine.approvals.policy import Policy, is_mode_change
from nodgate_engine.approvals.requests import Actor, Request, Vote
from nodgate_engine.expressions import ExpressionError, judge
from nodgate_engine.store import Tx
from nodgate_engine.workflow import schemas


def may_be_automatic(policy: Policy, context: Mapping[str, Any]) -> bool | None:
    """None if that depends on steps yet to run. What `auto_when` cannot tell goes to people."""
    try:
        return policy.auto_when is None or judge(policy.auto_when, context)
    except ExpressionError:
        return False


def automatic_vote(tx: Tx, policy: Policy, request: Request, context: Mapping[str, Any]) -> Vote | None:
    question = request.question
    if is_mode_change(context):  # a policy must not loosen itself
        return None
    # What changed after people were asked goes back to people.
    if not question.is_approval or question.changes or (mode := mode_of(tx, request.policy, policy)) == "manual":
        return None
    answer = schemas.defaults(question.form) | {"approved": True}
    if schemas.problems(question.form, answer) or not may_be_automatic(policy, context):
        return None
    if mode == "sampled" and secrets.SystemRandom().random() < policy.sample:
        return None
    name = f"policy:{request.policy}"
    return Vote(
        actor=Actor(principal=name, via="policy", credential=f"mode {mode}"),
        who=name,
        name=name,
        seat=name,
        basis=policy.auto_when or mode,
        stage=0,
        approved=True,
        answer=answer,
        note="",
        nonce=None,
        at=tx.now,
    )
