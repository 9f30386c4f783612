"""Whether a run's caller still has the right to it. Asked before each step, vote, send and claim."""

import math
from typing import Literal, NamedTuple

from sqlalchemy import bindparam, select

from nodgate_engine.approvals import suspensions
from nodgate_engine.approvals.policy import KeyRights, Rules
from nodgate_engine.approvals.suspensions import Suspended
from nodgate_engine.errors import Forbidden, StepError
from nodgate_engine.messages import message
from nodgate_engine.people import Owner
from nodgate_engine.runs.checkpoint import Ending
from nodgate_engine.runs.records import DIRECT, Run
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import runs

ACTION_PREFIX = "action:"
"""With an action's name after it, the workflow id of a direct approval."""

Loss = Literal["KeyRemoved", "KeySuspended", "KeyExpired", "KeyLimited", "PersonRemoved", "PersonSuspended"]
"""Why a run is withdrawn. It is the type of the run's error."""

_EXPLANATIONS: dict[Loss, str] = {
    "KeyRemoved": message("withdrawn, as the key that asked for this has been removed"),
    "KeySuspended": message("withdrawn, as the key that asked for this has been suspended"),
    "KeyExpired": message("withdrawn, as the key that asked for this has expired"),
    "KeyLimited": message("withdrawn, as the key that asked for this may no longer ask for it"),
    "PersonRemoved": message("withdrawn, as the person who asked for this has been removed"),
    "PersonSuspended": message("withdrawn, as the person who asked for this has been suspended"),
}


class Origin(NamedTuple):
    """Who started a run, what they asked for, and when."""

    started_by: str
    workflow_id: str
    triggered_by: str
    started_at: float
    team: str | None = None


_ORIGIN = select(*(runs.c[name] for name in Origin._fields)).where(runs.c.id == bindparam("id"))


class CallerGone(Exception):
    """Undoes a transaction that would act for this run. The run is withdrawn, and the transaction tried again."""

    def __init__(self, run_id: str) -> None:
        self.run_id = run_id


def loss_of(tx: Tx, rules: Rules, run: Run | Origin) -> Loss | None:
    """None while the caller's right holds. A suspension counts even if it has been lifted since the run began."""
    owner = Owner.parse(run.started_by)
    if owner.kind == "console":
        if rules.is_removed(owner.name):
            return "PersonRemoved"
        was_suspended = suspensions.current(tx).person(rules.identify(owner.name), run.started_at)
        return "PersonSuspended" if was_suspended else None
    if owner.kind != "key":
        return None
    key = rules.key_rights.get(owner.name)
    if key is None:
        return "KeyRemoved"
    loss = loss_of_key(rules, suspensions.current(tx), key, tx.now, run.started_at)
    is_allowed = is_within_limits(key, run.workflow_id, run.triggered_by) and not has_left_team(rules, key, run)
    return loss or (None if is_allowed else "KeyLimited")


def loss_of_key(rules: Rules, suspended: Suspended, key: KeyRights, now: float, since: float = math.inf) -> Loss | None:
    """Why a key cannot be used at all."""
    if suspended.key(key, since):
        return "KeySuspended"
    if key.person and suspended.person(rules.identify(key.person), since):
        return "PersonSuspended"
    return "KeyExpired" if key.has_expired(now) else None


def is_within_limits(key: KeyRights, workflow_id: str, trigger: str) -> bool:
    """A child run is its parent's doing, so the key need not be able to start it."""
    if trigger == DIRECT:
        return key.may_ask_for(workflow_id.removeprefix(ACTION_PREFIX))
    return trigger != "manual" or key.may_start(workflow_id)


def has_left_team(rules: Rules, key: KeyRights, run: Run | Origin) -> bool:
    """Whether the key or the run's workflow has moved, so that they are in two teams. A direct approval moves along."""
    team = rules.teams.of_key(key.name)
    if run.triggered_by == DIRECT or run.team in (None, team):
        return False
    return not rules.teams.has_workflow(team, run.workflow_id)


def origin_of(tx: Tx, run_id: str) -> Run | Origin:
    saved: Run | None = tx.saved.get(run_id)
    return saved or Origin(**tx.rows(_ORIGIN, id=run_id)[0])


def ending_for(loss: Loss) -> Ending:
    return Ending(status="cancelled", outcome="cancelled", error=StepError(loss, str(_EXPLANATIONS[loss])).error)


def refusal_for(loss: Loss, key: KeyRights | None) -> Forbidden:
    """What a caller is told who tries to begin something. The admin's reason is not for them."""
    if key is None:
        return Forbidden(message("you are suspended; ask an admin"))
    if loss == "KeyExpired":
        return Forbidden(
            f"the key `{key.name}` expired at the end of {key.expires} ({key.timezone});"
            " use another, or have an admin set a later `expires`"
        )
    if loss == "KeyLimited":
        return Forbidden(f"the key `{key.name}` may not ask for this; see its `workflows` and `actions`")
    if loss == "PersonSuspended":
        return Forbidden(f"the key `{key.name}` belongs to {key.person}, who is suspended; ask an admin")
    return Forbidden(f"the key `{key.name}` is suspended; ask an admin")
