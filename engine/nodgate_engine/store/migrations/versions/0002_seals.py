"""Seals, the accounts that have left, and an index for a key's own runs.

The rows that are already there are sealed at start-up, as that takes the signing key.
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    # No database of that schema had an era. One that was put back to it must not pass the marker.
    op.execute("DELETE FROM switches WHERE name = 'era'")
    for table in ("requests", "operations", "delegations", "sessions", "outbox"):
        op.add_column(table, sa.Column("seal", sa.Text(), nullable=True))
    op.add_column("delegations", sa.Column("through_chat", sa.Boolean(), nullable=True))
    op.create_table(
        "accounts",
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("has_left", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("address"),
    )
    op.create_index("runs_by_caller", "runs", ["started_by", "id"], unique=False)
