"""The admins' switches for external resume: the gateway's, and each team's. They can only be stricter than the file.

Wherever a `team` is None, the whole gateway is meant.
"""

from collections.abc import Collection

from sqlalchemy import bindparam, exists, select

from nodgate_engine.approvals import delegations, deliveries, lifecycle
from nodgate_engine.approvals.external_resume import (
    TurnedOff,
    distrusts,
    is_off,
    last_off,
    names_as_approver,
    teams_off,
)
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.errors import Conflict, Forbidden
from nodgate_engine.messages import message
from nodgate_engine.people import Actor
from nodgate_engine.store import Tx, switches, tables
from nodgate_engine.values import dump_json

_HAS_VOTES = exists().where(tables.votes.c.request_id == tables.requests.c.id)
_MADE_THROUGH_CHAT = select(tables.delegations).where(
    tables.delegations.c.through_chat, tables.delegations.c.ends_at > bindparam("now")
)


def turn_off(tx: Tx, actor: Actor, reason: str) -> None:
    """Take the buttons off open cards, and void the votes and delegations that came through chat."""
    switches.put(tx, switches.EXTERNAL_RESUME_OFF, "yes")
    tx.audit("external_resume.turned_off", None, actor=actor, reason=reason)
    deliveries.redraw_open(tx)
    lifecycle.run_timers_now(tx, _HAS_VOTES)
    delegations.end_those_made_through_chat(tx)


def turn_off_for_team(tx: Tx, rules: Rules, actor: Actor, reason: str, team: str) -> None:
    """`turn_off`, for the requests under this team's policies."""
    policies = _policies_of(rules, team)
    _store(tx, team, TurnedOff(by=actor.principal, reason=reason, at=tx.now))
    tx.audit("external_resume.turned_off", None, team=team, actor=actor, reason=reason)
    _void_votes(tx, policies)  # by name, so that they stay void if a policy leaves the team
    deliveries.redraw_open(tx, policies)
    _end_delegations(tx, rules, policies, team)


def lift(tx: Tx, rules: Rules, actor: Actor, reason: str, team: str | None = None) -> None:
    """Turn it on again."""
    if not rules.external_resume:
        raise Conflict(message("external resume is off in the configuration file, and only that file can turn it on"))
    if distrusts(tx, rules, actor, teams=() if team is None else [team]):
        raise Forbidden(message("a sign-in through a chat account cannot turn external resume on; sign in another way"))
    policies = None if team is None else _policies_of(rules, team)
    if is_off(tx, team):
        _void_votes(tx, rules.policies if policies is None else policies)
    if team is None:
        switches.put(tx, switches.EXTERNAL_RESUME_OFF, None)
    else:
        _store(tx, team, None)
    tx.audit("external_resume.turned_on", None, team=team, actor=actor, reason=reason)
    deliveries.redraw_open(tx, policies)


def forget(tx: Tx, team: str) -> None:
    """Drop the switch of a team that is gone. Those that took over its policies have their own."""
    _store(tx, team, None)


def follow_configuration(tx: Tx, rules: Rules) -> None:
    """Run for each new configuration, which may have turned it off for some policies, or given one to such a team."""
    if off := [name for name in rules.policies if not rules.resumes_externally(name)]:
        _void_votes(tx, off)
        delegations.end_those_made_through_chat(tx, off)
    for team in teams_off(tx):
        policies = _policies_of(rules, team)
        _void_votes(tx, policies)
        _end_delegations(tx, rules, policies, team)


def _policies_of(rules: Rules, team: str) -> list[str]:
    return [name for name, policy in rules.policies.items() if policy.team == team]


def _store(tx: Tx, team: str, state: TurnedOff | None) -> None:
    tx.lock_name(switches.TEAMS_EXTERNAL_RESUME_OFF)
    off = {name: each for name, each in (teams_off(tx) | {team: state}).items() if each}
    switches.put(tx, switches.TEAMS_EXTERNAL_RESUME_OFF, dump_json(off) if off else None)


def _void_votes(tx: Tx, policies: Collection[str]) -> None:
    """Void the votes that have come from outside so far. Turning it on again brings no vote back."""
    tx.lock_name(switches.EXTERNAL_RESUME_LAST_OFF)
    switches.put(tx, switches.EXTERNAL_RESUME_LAST_OFF, dump_json(last_off(tx) | dict.fromkeys(policies, tx.now)))
    lifecycle.run_timers_now(tx, _HAS_VOTES, tables.requests.c.policy.in_(policies))


def _end_delegations(tx: Tx, rules: Rules, policies: Collection[str], team: str) -> None:
    """Of those made through chat, only the ones that could give someone a vote under the team's policies."""
    for row in tx.rows(_MADE_THROUGH_CHAT, now=tx.now):
        covered = [rules.policies[name] for name in policies if not row["policies"] or name in row["policies"]]
        if any(policy.uses_groups or names_as_approver(rules, policy, row["grantor"]) for policy in covered):
            delegations.end(tx, row, team=team, reason="external resume is off")
