"""The team of a stored run, for code that has only its id or one of its requests."""

from sqlalchemy import bindparam, select

from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import Request
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import runs
from nodgate_engine.teams import UNNAMED

_TEAM = select(runs.c.team).where(runs.c.id == bindparam("id"))


def team_of(tx: Tx, run_id: str) -> str:
    if saved := tx.saved.get(run_id):
        return str(saved.team)
    return str(tx.rows(_TEAM, id=run_id)[0]["team"])


def working_team(tx: Tx, rules: Rules, run_id: str) -> str:
    """The team whose policies and connectors the run may use. Without `teams` there is one, and nothing is read."""
    return team_of(tx, run_id) if rules.teams.named else UNNAMED


def has_foreign_policy(tx: Tx, rules: Rules, request: Request) -> bool:
    """Whether the request's run or its policy has moved, so that they are no longer in one team."""
    return not rules.teams.has_policy(working_team(tx, rules, request.run_id), request.policy)
