"""The state of the whole deployment, read from the database. Each query uses an index that holds no history."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, func, select, text, union
from sqlalchemy.sql import FromClause

from nodgate_engine import pauses
from nodgate_engine.approvals.deliveries import CARD_JOB
from nodgate_engine.operations import send
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import cases, deliveries, requests, runs, work

# A partial index is used only for a condition that is spelt out, not bound.
_WAITING = select(func.count(), func.min(requests.c.id)).where(text("state = 'pending'"))
_TROUBLED = union(
    select(deliveries.c.id, deliveries.c.request_id).where(text("state = 'failed'")),
    select(deliveries.c.id, deliveries.c.request_id).where(
        deliveries.c.id.in_(select(work.c.subject).where(work.c.kind == CARD_JOB)), deliveries.c.problem.is_not(None)
    ),
).subquery()
_STILL_WANTED = select(requests.c.state).where(requests.c.id == _TROUBLED.c.request_id).scalar_subquery() == "pending"
_IN_DOUBT = cases.c.state.in_(("open", "working")) & cases.c.kind.in_(
    ("unknown", "unconfirmed", "compensation-unknown")
)


def _team_of(run_id: ColumnElement[str]) -> ColumnElement[str]:
    return select(runs.c.team).where(runs.c.id == run_id).scalar_subquery()


_EACH_WAITING = (
    select(_team_of(requests.c.run_id).label("team"), requests.c.created_at).where(text("state = 'pending'")).subquery()
)
_WAITING_BY_TEAM = select(
    _EACH_WAITING.c.team, func.count().label("waiting"), func.min(_EACH_WAITING.c.created_at).label("since")
).group_by(_EACH_WAITING.c.team)


def by_team(tx: Tx, teams: Sequence[str]) -> dict[str, dict[str, float]]:
    """Each team's share of `read`. The queue is common to all, so its lag is not among them."""

    def counts(run_id: ColumnElement[str], *conditions: ColumnElement[bool]) -> dict[str, int]:
        each = select(_team_of(run_id).label("team")).where(*conditions).subquery()
        rows = tx.execute(select(each.c.team, func.count().label("number")).group_by(each.c.team))
        return {row.team: row.number for row in rows}

    waiting = {row.team: row for row in tx.execute(_WAITING_BY_TEAM)}
    undelivered = counts(requests.c.run_id, requests.c.id == _TROUBLED.c.request_id, requests.c.state == "pending")
    in_doubt = counts(cases.c.run_id, _IN_DOUBT)
    open_cases = counts(cases.c.run_id, cases.c.state == "open")
    return {
        team: {
            "waiting_requests": waiting[team].waiting if team in waiting else 0,
            "oldest_waiting_request_age_seconds": max(0.0, tx.now - waiting[team].since) if team in waiting else 0.0,
            "undelivered_cards": undelivered.get(team, 0),
            "unknown_outcomes": in_doubt.get(team, 0),
            "open_cases": open_cases.get(team, 0),
            "writes_paused": pauses.of_team(tx, team) is not None,
        }
        for team in teams
    }


def read(tx: Tx) -> dict[str, float]:
    def count(source: FromClause, condition: ColumnElement[bool]) -> int:
        return int(tx.execute(select(func.count()).select_from(source).where(condition)).scalar_one())

    def age(moment: float | None) -> float:
        return 0.0 if moment is None else max(0.0, tx.now - moment)

    waiting, oldest = tx.rows(_WAITING)[0].values()  # ids are in order of time
    opened_at = tx.execute(select(requests.c.created_at).where(requests.c.id == oldest)).scalar() if oldest else None
    return {
        "waiting_requests": waiting,
        "oldest_waiting_request_age_seconds": age(opened_at),
        "undelivered_cards": count(_TROUBLED, _STILL_WANTED),
        "unknown_outcomes": count(cases, _IN_DOUBT),
        "open_cases": count(cases, cases.c.state == "open"),
        "queue_lag_seconds": age(tx.execute(select(func.min(work.c.due_at))).scalar()),
        "writes_paused": send.is_paused(tx),
    }
