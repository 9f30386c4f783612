"""The admin's switch for external resume. It can only be stricter than the configuration."""

from nodgate_engine.approvals import deliveries
from nodgate_engine.approvals.chat_state import distrusts
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import Actor
from nodgate_engine.errors import Conflict, Forbidden
from nodgate_engine.store import Tx, switches


def turn_off(tx: Tx, actor: Actor, reason: str) -> None:
    switches.put(tx, switches.EXTERNAL_RESUME_OFF, "yes")
    tx.audit("external_resume.turned_off", None, actor=actor, reason=reason)
    deliveries.redraw_open(tx)


def lift(tx: Tx, rules: Rules, actor: Actor, reason: str) -> None:
    if not rules.external_resume:
        raise Conflict("external resume is off in the configuration file, and only that file can turn it on")
    if distrusts(tx, rules, actor):
        raise Forbidden("a sign-in through a chat account cannot turn external resume on; sign in another way")
    switches.put(tx, switches.EXTERNAL_RESUME_OFF, None)
    tx.audit("external_resume.turned_on", None, actor=actor, reason=reason)
    deliveries.redraw_open(tx)
