"""Which team a run belongs to, and moving stored runs when the configuration changes that."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, and_, bindparam, case, exists, literal, select, update

from nodgate_engine.approvals import lifecycle
from nodgate_engine.approvals.policy import MODE_CHANGE, Rules
from nodgate_engine.runs.records import DIRECT
from nodgate_engine.runs.spending import DOCTOR
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import decisions, requests, runs
from nodgate_engine.teams import UNNAMED

_BATCH = 2000

# A direct approval goes with its key, a mode change or a trial with its policy, and any other run with its workflow.
_KIND = case(
    (runs.c.triggered_by == DIRECT, literal("key")),
    ((runs.c.triggered_by == MODE_CHANGE) | (runs.c.started_by == DOCTOR), literal("policy")),
    else_=literal("workflow"),
)
_FIRST_POLICY = select(requests.c.policy).where(requests.c.run_id == runs.c.id, requests.c.version == 1)
_NAME = case(
    (runs.c.triggered_by == DIRECT, runs.c.started_by),
    (_KIND == "policy", _FIRST_POLICY.scalar_subquery()),
    else_=runs.c.workflow_id,
)
_LIVE = runs.c.finished_at.is_(None)
_ANY_IN_A_TEAM = select(exists().where(runs.c.team > UNNAMED))
_ANY_DECISION_IN_A_TEAM = select(exists().where(decisions.c.team > UNNAMED))
_MISFILED = (
    select(decisions.c.decided_at.label("at"), decisions.c.request_id.label("request"), runs.c.team.label("target"))
    .join_from(decisions, runs, runs.c.id == decisions.c.run_id)
    .where(runs.c.team != decisions.c.team)
)
_REFILE = (
    update(decisions)
    .where(decisions.c.decided_at == bindparam("at"), decisions.c.request_id == bindparam("request"))
    .values(team=bindparam("target"))
)


class Move(NamedTuple):
    """The runs of one workflow, key or policy that are stored under the wrong team."""

    kind: str
    name: str
    source: str
    target: str
    is_live: bool


def move_live(tx: Tx, rules: Rules, workflows: Collection[str]) -> None:
    """Call in the transaction that puts the rules in force, so that no run takes a step with its old team's rights."""
    for move in pending(tx, rules, workflows, _LIVE):
        tx.execute(update(runs).where(_runs_of(move)).values(team=move.target))
    if rules.teams.named:
        _review_requests(tx, rules)


def pending(tx: Tx, rules: Rules, workflows: Collection[str], *among: ColumnElement[bool]) -> list[Move]:
    if not rules.teams.named and not tx.execute(_ANY_IN_A_TEAM).scalar():
        return []
    groups = select(_KIND.label("kind"), _NAME.label("name"), runs.c.team, _LIVE.label("live")).where(*among).distinct()
    moves = []
    for row in tx.rows(groups):
        found = Move(row["kind"], row["name"] or "", row["team"], row["team"], bool(row["live"]))
        moves.append(found._replace(target=_target(rules, workflows, found)))
    return [move for move in moves if move.target != move.source]


def move_some(tx: Tx, rules: Rules, move: Move, after: str) -> str | None:
    """Move a batch of the runs past this id, so that taps need not wait for all. Returns where to go on, if at all."""
    batch = select(runs.c.id).where(_runs_of(move), runs.c.id > after).order_by(runs.c.id).limit(_BATCH)
    ids = tx.execute(batch).scalars().all()
    tx.execute(update(runs).where(runs.c.id.in_(ids)).values(team=move.target))
    if move.is_live:  # started under the old rules, just as these came into force
        _review_requests(tx, rules)
    return ids[-1] if len(ids) == _BATCH else None


def misfiled_decisions(tx: Tx, rules: Rules) -> list[Sequence[dict[str, Any]]]:
    """In batches, the rows of `decisions` whose copy of their run's team is out of date."""
    if not rules.teams.named and not tx.execute(_ANY_DECISION_IN_A_TEAM).scalar():
        return []
    rows = tx.rows(_MISFILED)
    return [rows[first : first + _BATCH] for first in range(0, len(rows), _BATCH)]


def refile_decisions(tx: Tx, batch: Sequence[dict[str, Any]]) -> None:
    tx.execute_many(_REFILE, list(batch))


def _target(rules: Rules, workflows: Collection[str], move: Move) -> str:
    kind, name, team, _, is_live = move
    teams = rules.teams
    listed_by, is_there = {
        "key": (teams.of_key(name), name in rules.key_rights),
        "policy": (teams.of_policy(name), name in rules.policies),
        "workflow": (teams.of_workflow(name), name in workflows),
    }[kind]
    if listed_by != UNNAMED:
        return listed_by
    # To remove a workflow, or one team of several, must not open its history to everyone who is in no team.
    is_team_removed = bool(teams.named) and team not in teams.names
    return UNNAMED if is_there and (is_live or not is_team_removed) else team


def _runs_of(move: Move) -> ColumnElement[bool]:
    name = {"key": runs.c.started_by, "workflow": runs.c.workflow_id, "policy": _NAME}[move.kind]
    state = _LIVE if move.is_live else ~_LIVE
    return and_(runs.c.team == move.source, name == move.name, _KIND.in_([move.kind]), state)


def _review_requests(tx: Tx, rules: Rules) -> None:
    """Have each open request whose policy is now another team's asked again at once."""
    listed = {name: rules.teams.of_policy(name) for name in rules.policies}
    team_of_policy = case(listed, value=requests.c.policy, else_=UNNAMED)
    lifecycle.run_timers_now(tx, exists().where(runs.c.id == requests.c.run_id, runs.c.team != team_of_policy))
