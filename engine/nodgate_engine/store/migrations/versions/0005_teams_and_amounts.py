"""Teams, amounts, and what the pages of operators and auditors look up."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    _add_directory_names()

    _add_floods()
    _add_lines()

    _add_teams()

    _add_takers_of_cases()
    _add_search()

    _add_amounts()

    _add_decisions()


def _add_directory_names() -> None:
    op.create_table(
        "directory_names",
        sa.Column("address", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("changed_at", sa.Double(), nullable=False),
    )


def _add_floods() -> None:
    op.create_table(
        "floods",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("caller", sa.Text(), nullable=False),
        sa.Column("team", sa.Text(), nullable=False),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("began_at", sa.Double(), nullable=False),
        sa.Column("grew_at", sa.Double(), nullable=False),
        sa.Column("card", sa.Text(), nullable=False),
    )
    op.create_index("floods_by_source", "floods", ["address", "caller", "team", "purpose", "began_at"])
    flood = sa.ForeignKey("floods.id", name="flood_items_flood_id_fkey")
    op.create_table(
        "flood_items",
        sa.Column("flood_id", sa.Text(), flood, primary_key=True),
        sa.Column("item", sa.Text(), primary_key=True),
    )
    op.create_index("flood_items_by_item", "flood_items", ["item"])


def _add_lines() -> None:
    op.create_table(
        "lines",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("opens_at", sa.Double(), nullable=False),
        sa.Column("gap", sa.Double(), nullable=False),
        sa.Column("served", sa.Text(), nullable=False),
    )
    op.create_table(
        "line_entries",
        sa.Column("kind", sa.Text(), primary_key=True),
        sa.Column("subject", sa.Text(), primary_key=True),
        sa.Column("line", sa.Text(), nullable=False),
        sa.Column("caller", sa.Text(), nullable=False),
        sa.Column("rank", sa.Integer(), nullable=False),
        sa.Column("deadline", sa.Double(), nullable=False),
        sa.Column("has_turn", sa.Boolean(), nullable=False),
    )
    op.create_index("line_entries_in_order", "line_entries", ["line", "has_turn", "caller", "rank", "deadline"])


def _add_teams() -> None:
    op.add_column("runs", sa.Column("team", sa.Text(), nullable=False, server_default=""))
    op.create_index("runs_by_team", "runs", ["team", "id"])


def _add_search() -> None:
    run = sa.ForeignKey("runs.id", name="search_entries_run_id_fkey", deferrable=True, initially="DEFERRED")
    op.create_table(
        "search_entries",
        sa.Column("run_id", sa.Text(), run, primary_key=True),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("requesters", sa.Text(), nullable=False),
        sa.Column("voters", sa.Text(), nullable=False),
        sa.Column("words", sa.Text(), nullable=False),
        sqlite_with_rowid=False,
    )
    # A job fills it in, as only a run's definition says which of its inputs are secret.
    op.execute(
        "INSERT INTO work (kind, subject, lane, due_at, attempts)"
        " SELECT 'search', '', 'search', 0, 0 WHERE EXISTS (SELECT 1 FROM runs)"
    )


def _add_takers_of_cases() -> None:
    op.add_column("cases", sa.Column("taken_by", sa.Text()))
    op.add_column("cases", sa.Column("settlement", sa.Text()))


def _add_amounts() -> None:
    op.add_column("requests", sa.Column("amount", sa.Text()))
    op.add_column("requests", sa.Column("amount_order", sa.Double()))
    request = sa.ForeignKey("requests.id", name="budget_shares_request_id_fkey")
    op.create_table(
        "budget_shares",
        sa.Column("request_id", sa.Text(), request, primary_key=True),
        sa.Column("kind", sa.Text(), primary_key=True),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("policy", "caller", "step_run", "amount")),
        sa.Column("counts_from", sa.Double(), nullable=False),
        sa.Column("is_spent", sa.Boolean(), nullable=False),
        sa.Column("is_in_total", sa.Boolean(), nullable=False),
        sa.CheckConstraint("kind IN ('budget', 'auto_budget')", name="budget_shares_kind_check"),
    )
    by_time = ["policy", "caller", "kind", "is_in_total", "counts_from"]
    op.create_index("budget_shares_by_time", "budget_shares", by_time)
    op.create_index("budget_shares_by_step_run", "budget_shares", ["step_run"])
    op.create_table(
        "budget_totals",
        *(sa.Column(name, sa.Text(), primary_key=True) for name in ("policy", "caller", "kind")),
        sa.Column("amount", sa.Text(), nullable=False),
        sa.Column("shares", sa.Integer(), nullable=False),
    )


def _add_decisions() -> None:
    request = sa.ForeignKey("requests.id", name="decisions_request_id_fkey")
    op.create_table(
        "decisions",
        sa.Column("decided_at", sa.Double(), primary_key=True),
        sa.Column("request_id", sa.Text(), request, primary_key=True),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("team", sa.Text(), nullable=False),
        sa.Column("workflow_id", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("amount", sa.Text()),
        sa.Column("amount_order", sa.Double()),
        sa.Column("people", sa.Text(), nullable=False),
    )
    joined = "string_agg" if op.get_bind().dialect.name == "postgresql" else "group_concat"
    fill = f"""
        INSERT INTO decisions (decided_at, request_id, run_id, team, workflow_id, outcome, people)
        SELECT closed_at, requests.id, run_id, runs.team, workflow_id,
            CASE
                WHEN state = 'approved' AND EXISTS (
                    SELECT 1 FROM votes WHERE request_id = requests.id AND actor LIKE :automatic
                ) THEN 'automatic'
                WHEN state = 'superseded' AND EXISTS (
                    SELECT 1 FROM votes WHERE request_id = requests.id AND approved AND at = closed_at
                ) THEN 'lapsed'
                ELSE state
            END,
            lower(
                coalesce((
                    SELECT {joined}(
                        {_line("'approver'", "who")}
                        || CASE WHEN seat = who THEN '' ELSE {_line("'delegator'", "seat")} END,
                        ''
                    ) FROM votes WHERE request_id = requests.id AND actor NOT LIKE :automatic
                ), '')
                || coalesce((
                    SELECT {joined}({_line("part", "person")}, '') FROM participants WHERE request_id = requests.id
                ), '')
                || {_line("'requester'", "'key:' || started_by")}
            )
        FROM requests JOIN runs ON runs.id = run_id
        WHERE state <> 'pending' AND closed_at IS NOT NULL
        ORDER BY closed_at
    """  # noqa: S608 - made of the constants above
    op.get_bind().execute(sa.text(fill), {"automatic": '%"via":"policy"%'})


def _line(part: str, name: str) -> str:
    return f"{part} || '\t' || replace({name}, '\t', ' ') || '\n'"
