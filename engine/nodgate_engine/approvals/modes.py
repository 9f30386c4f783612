"""A policy's mode, an admin's override of it, and when the policy approves by itself."""

import secrets
from collections.abc import Mapping
from typing import Any, get_args

from nodgate_engine.approvals.policy import Mode, Policy, Rules, is_mode_change
from nodgate_engine.approvals.requests import Request, Vote
from nodgate_engine.expressions import ExpressionError, evaluate_strict
from nodgate_engine.people import Actor
from nodgate_engine.store import Tx, seals, switches
from nodgate_engine.workflow import schemas

MODES: tuple[Mode, ...] = get_args(Mode)
"""From the strictest to the loosest."""
SEAL_PREFIX = "mode-seal:"


def mode_of(tx: Tx, name: str, policy: Policy) -> Mode:
    if policy.is_short_of_people:  # with nobody to answer for it, it approves nothing
        return "manual"
    return override_of(tx, name, policy) or policy.mode


def is_looser(mode: Mode, than: Mode) -> bool:
    return MODES.index(mode) > MODES.index(than)


def stricter_mode(one: Mode, other: Mode) -> Mode:
    return other if is_looser(one, than=other) else one


def override_of(tx: Tx, name: str, policy: Policy) -> Mode | None:
    """An override ends when the policy changes. A stricter one is a brake, so only a new `mode` ends that."""
    if (mode := stored_override(tx, name)) is None:
        return None
    sealed, now = seals.digests_in(tx, switches.get(tx, SEAL_PREFIX + name)), _digests(name, policy, mode)
    if is_looser(policy.mode, mode):
        return mode if sealed[:1] in ([], now[:1]) else None
    return mode if sealed == now else None


def stored_override(tx: Tx, name: str) -> Mode | None:
    stored = switches.get(tx, f"mode:{name}")
    return stored if stored in MODES else None


def store_override(tx: Tx, name: str, policy: Policy, mode: Mode | None) -> None:
    switches.put(tx, f"mode:{name}", mode)
    switches.put(tx, SEAL_PREFIX + name, mode and seals.make(tx, *_digests(name, policy, mode)))


def set_mode(tx: Tx, rules: Rules, name: str, mode: Mode | None, **why: object) -> Mode:
    """Override the configuration's mode, or with None go back to it. Returns the mode now in force."""
    policy = rules.policies[name]
    before, after = mode_of(tx, name, policy), mode or policy.mode
    store_override(tx, name, policy, mode)
    tx.audit("policy.mode_set", None, policy=name, before=before, after=after, **why)
    return after


def end_outdated_overrides(tx: Tx, rules: Rules) -> None:
    """For each new configuration, so that going back to an old one brings no override back."""
    for name in switches.names(tx, "mode:"):
        policy = rules.policies.get(name)
        if policy is None or override_of(tx, name, policy) is None:
            tx.audit("policy.override_ended", None, policy=name, before=stored_override(tx, name))
            switches.put(tx, f"mode:{name}", None)
            switches.put(tx, SEAL_PREFIX + name, None)


def _digests(name: str, policy: Policy, mode: Mode) -> list[str]:
    return [seals.digest("mode", name, mode, policy.mode), seals.digest(policy.hash, policy.sample, policy.auto_when)]


def may_be_automatic(policy: Policy, context: Mapping[str, Any]) -> bool | None:
    """None if that depends on steps yet to run. What `auto_when` cannot tell goes to people."""
    try:
        return policy.auto_when is None or evaluate_strict(policy.auto_when, context)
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
