"""The admin's switch for external resume. It can only be stricter than the configuration."""

from collections.abc import Collection

from sqlalchemy import exists

from nodgate_engine.approvals import delegations, deliveries, lifecycle
from nodgate_engine.approvals.external_resume import distrusts, is_off, last_off
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.errors import Conflict, Forbidden
from nodgate_engine.messages import message
from nodgate_engine.people import Actor
from nodgate_engine.store import Tx, switches, tables
from nodgate_engine.values import dump_json

_HAS_VOTES = exists().where(tables.votes.c.request_id == tables.requests.c.id)


def turn_off(tx: Tx, actor: Actor, reason: str) -> None:
    """Take the buttons off open cards, and void the votes and delegations that came through chat."""
    switches.put(tx, switches.EXTERNAL_RESUME_OFF, "yes")
    tx.audit("external_resume.turned_off", None, actor=actor, reason=reason)
    deliveries.redraw_open(tx)
    lifecycle.run_timers_now(tx, _HAS_VOTES)
    delegations.end_those_made_through_chat(tx)


def lift(tx: Tx, rules: Rules, actor: Actor, reason: str) -> None:
    """Turn it on again."""
    if not rules.external_resume:
        raise Conflict(message("external resume is off in the configuration file, and only that file can turn it on"))
    if distrusts(tx, rules, actor):
        raise Forbidden(message("a sign-in through a chat account cannot turn external resume on; sign in another way"))
    if is_off(tx):
        _void_votes(tx, rules.policies)
    switches.put(tx, switches.EXTERNAL_RESUME_OFF, None)
    tx.audit("external_resume.turned_on", None, actor=actor, reason=reason)
    deliveries.redraw_open(tx)


def follow_configuration(tx: Tx, rules: Rules) -> None:
    """Run for each new configuration, which may have turned it off for some policies or for all."""
    if off := [name for name in rules.policies if not rules.resumes_externally(name)]:
        _void_votes(tx, off)
        delegations.end_those_made_through_chat(tx, off)


def _void_votes(tx: Tx, policies: Collection[str]) -> None:
    """Void the votes that have come from outside so far. Turning it on again brings no vote back."""
    tx.lock_name(switches.EXTERNAL_RESUME_LAST_OFF)
    switches.put(tx, switches.EXTERNAL_RESUME_LAST_OFF, dump_json(last_off(tx) | dict.fromkeys(policies, tx.now)))
    lifecycle.run_timers_now(tx, _HAS_VOTES, tables.requests.c.policy.in_(policies))
