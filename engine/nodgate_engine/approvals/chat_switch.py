"""The admin's switch for external resume. It can only be stricter than the configuration."""

from dataclasses import replace

from nodgate_engine.approvals import deliveries
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import Actor
from nodgate_engine.errors import Conflict
from nodgate_engine.store import Tx, switches

_SWITCH = "external-resume-off"


def is_off(tx: Tx) -> bool:
    return switches.get(tx, _SWITCH) is not None


def in_force(tx: Tx, rules: Rules) -> Rules:
    return replace(rules, external_resume=False) if rules.external_resume and is_off(tx) else rules


def turn_off(tx: Tx, actor: Actor, reason: str) -> None:
    switches.put(tx, _SWITCH, "yes")
    tx.audit("external_resume.turned_off", None, actor=actor, reason=reason)
    deliveries.redraw_open(tx)


def lift(tx: Tx, rules: Rules, actor: Actor, reason: str) -> None:
    if not rules.external_resume:
        raise Conflict("external resume is off in the configuration file, and only that file can turn it on")
    switches.put(tx, _SWITCH, None)
    tx.audit("external_resume.turned_on", None, actor=actor, reason=reason)
    deliveries.redraw_open(tx)
