"""Teams, amounts, and what the pages of operators and auditors look up."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    _add_teams()
    _add_search()

    _add_amounts()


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


def _add_amounts() -> None:
    op.add_column("requests", sa.Column("amount", sa.Text()))
    op.add_column("requests", sa.Column("amount_order", sa.Double()))
