"""Reads the switch for external resume. `chat_switch` throws it, and needs the cards to do so."""

from dataclasses import replace

from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import Actor
from nodgate_engine.store import Tx, switches


def is_off(tx: Tx) -> bool:
    return switches.get(tx, switches.EXTERNAL_RESUME_OFF) is not None


def in_force(tx: Tx, rules: Rules) -> Rules:
    return replace(rules, external_resume=False) if rules.external_resume and is_off(tx) else rules


def distrusts(tx: Tx, rules: Rules, actor: Actor, policy: str | None = None) -> bool:
    """Whether the actor signed in through a chat account, and that does not count now: at all, or under this policy."""
    if actor.signed_in_with is None or rules.chat_sign_in_decides:
        return False
    rules = in_force(tx, rules)
    return not (rules.external_resume if policy is None else rules.resumes_externally(policy))
