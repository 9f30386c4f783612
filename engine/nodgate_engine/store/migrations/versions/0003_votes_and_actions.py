"""Votes and actions get tables of their own, and the database refuses orphans and unknown states.

Nothing is sealed here. Votes and actions are moved unchanged, so a request's seal holds after the move exactly if
it held before.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import sqlalchemy as sa
from alembic import op
from pydantic_core import from_json, to_json

from nodgate_engine.errors import Conflict

revision = "0003"
down_revision = "0002"

_STATES = {
    "requests": "state IN ('pending', 'approved', 'rejected', 'expired', 'superseded', 'cancelled')",
    "operations": (
        "state IN ('registered', 'pending', 'sending', 'accepted', 'reconciling', 'unknown', 'succeeded', 'failed',"
        " 'withheld', 'skipped', 'cancelled')"
    ),
}
# Parents come before their children, as SQLite makes a table anew to add a constraint.
_PARENTS = {
    "step_runs": ("run_id", "runs"),
    "requests": ("run_id", "runs"),
    "deliveries": ("request_id", "requests"),
    "operations": ("run_id", "runs"),
    "cases": ("run_id", "runs"),
}
_VOTE_TYPES: dict[str, Any] = {
    "who": str,
    "seat": str,
    "name": str,
    "basis": str,
    "stage": int,
    "approved": bool,
    "nonce": str | None,
    "at": int | float,
}
_ROWS_AT_A_TIME = 100

Row = dict[str, Any]


class _Split(NamedTuple):
    request: Row
    votes: list[Row]
    actions: list[Row]


def upgrade() -> None:
    _refuse_rows_that_break_the_rules()
    _add_constraints()
    votes = _create_votes()
    actions = _create_actions()
    _create_the_other_tables()
    _move_votes_and_actions(votes, actions)


def _refuse_rows_that_break_the_rules() -> None:
    """No release writes such a row, so somebody edited the database, and only they know what was meant."""
    rules = list(_STATES.items())
    for table, (column, parent) in _PARENTS.items():
        rules.append((table, f"EXISTS (SELECT 1 FROM {parent} WHERE {parent}.id = {table}.{column})"))  # noqa: S608
    for table, rule in rules:
        broken = f"FROM {table} WHERE NOT ({rule})"
        if count := op.get_bind().scalar(sa.text(f"SELECT count(*) {broken}")):
            raise Conflict(
                f"the database cannot be upgraded, and is unchanged: table `{table}` has rows that nodgate did not"
                f" leave so ({count}). Mend or delete those that this finds: SELECT * {broken}"
            )


def _add_constraints() -> None:
    for table, (column, parent) in _PARENTS.items():
        timing: Row = {"deferrable": True, "initially": "DEFERRED"} if parent == "runs" else {}
        with op.batch_alter_table(table) as batch:
            batch.create_foreign_key(f"{table}_{column}_fkey", parent, [column], ["id"], **timing)
            if table in _STATES:
                batch.create_check_constraint(f"{table}_state_check", _STATES[table])


def _request_id(table: str) -> sa.Column[str]:
    key = sa.ForeignKey("requests.id", name=f"{table}_request_id_fkey")
    return sa.Column("request_id", sa.Text(), key, primary_key=True)


def _create_votes() -> sa.Table:
    return op.create_table(
        "votes",
        _request_id("votes"),
        sa.Column("position", sa.Integer(), primary_key=True),
        sa.Column("who", sa.Text(), nullable=False),
        sa.Column("seat", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("basis", sa.Text(), nullable=False),
        sa.Column("stage", sa.Integer(), nullable=False),
        sa.Column("approved", sa.Boolean(), nullable=False),
        sa.Column("answer", sa.Text(), nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("nonce", sa.Text(), nullable=True),
        sa.Column("at", sa.Double(), nullable=False),
        sa.UniqueConstraint("request_id", "who", name="one_vote_by_each_person"),
        sa.UniqueConstraint("request_id", "seat", name="one_vote_for_each_person"),
    )


def _create_actions() -> sa.Table:
    actions = op.create_table(
        "actions",
        _request_id("actions"),
        sa.Column("sent_on", sa.Text(), primary_key=True),
        sa.Column("position", sa.Integer(), primary_key=True),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("lookup", sa.Text(), nullable=True),
        sa.Column("seal", sa.Text(), nullable=True),
        sa.CheckConstraint("sent_on IN ('approve', 'decline')", name="actions_sent_on_check"),
    )
    indexed = sa.text("lookup IS NOT NULL")
    op.create_index("actions_by_lookup", "actions", ["lookup"], sqlite_where=indexed, postgresql_where=indexed)
    return actions


def _create_the_other_tables() -> None:
    op.create_table(
        "excerpts",
        _request_id("excerpts"),
        sa.Column("excerpt", sa.Text(), nullable=False),
        sa.Column("seal", sa.Text(), nullable=False),
    )
    op.create_table(
        "request_progress",
        _request_id("request_progress"),
        sa.Column("operation_id", sa.Text(), primary_key=True),
        sa.Column("step", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
    )
    of_run = sa.ForeignKey("runs.id", name="run_values_run_id_fkey", deferrable=True, initially="DEFERRED")
    op.create_table(
        "run_values",
        sa.Column("run_id", sa.Text(), of_run, primary_key=True),
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("value", sa.Text(), nullable=False),
    )


def _move_votes_and_actions(votes: sa.Table, actions: sa.Table) -> None:
    connection = op.get_bind()
    rewrite = sa.text("UPDATE requests SET intent = :intent, ballot = :ballot, seal = :seal WHERE id = :id")
    for page in _pages_of_requests():
        splits = [_split(row) for row in page]
        connection.execute(rewrite, [split.request for split in splits])
        if vote_rows := [row for split in splits for row in split.votes]:
            connection.execute(sa.insert(votes), vote_rows)
        if action_rows := [row for split in splits for row in split.actions]:
            connection.execute(sa.insert(actions), action_rows)


def _pages_of_requests() -> Iterator[list[Row]]:
    page = sa.text("SELECT id, intent, ballot, seal FROM requests WHERE id > :after ORDER BY id LIMIT :most")
    after = ""
    while rows := op.get_bind().execute(page, {"after": after, "most": _ROWS_AT_A_TIME}).mappings().all():
        yield [dict(row) for row in rows]
        after = rows[-1]["id"]


def _split(request: Row) -> _Split:
    """A request's row without its votes and actions, and the rows for those."""
    try:
        intent = from_json(request["intent"])
        ballot = from_json(request["ballot"])
        votes = [_vote_row(request["id"], position, vote) for position, vote in enumerate(ballot.pop("votes", ()))]
        actions = [
            {"request_id": request["id"], "sent_on": sent_on, "position": position, "action": _json(action)}
            for sent_on, field in (("approve", "actions"), ("decline", "on_decline"))
            for position, action in enumerate(intent.pop(field))
        ]
        if any(len({vote[person] for vote in votes}) < len(votes) for person in ("who", "seat")):
            raise ValueError("one person has two votes")
    except (AttributeError, KeyError, TypeError, ValueError):
        # No release wrote this. It loses its seal and gets no votes, and does not keep the gateway from starting.
        return _Split(request | {"seal": None}, [], [])
    return _Split(request | {"intent": _json(intent), "ballot": _json(ballot)}, votes, actions)


def _vote_row(request_id: str, position: int, vote: Row) -> Row:
    if not all(isinstance(vote[name], kind) for name, kind in _VOTE_TYPES.items()):
        raise TypeError("a vote has a value of the wrong type")
    plain = {name: vote[name] for name in _VOTE_TYPES}
    as_json = {name: _json(vote[name]) for name in ("actor", "answer", "note")}
    return {"request_id": request_id, "position": position, **plain, **as_json}


def _json(value: Any) -> str:
    return to_json(value).decode()
