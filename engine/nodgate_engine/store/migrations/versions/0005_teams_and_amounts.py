"""Teams, amounts, and what the pages of operators and auditors look up."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    _add_teams()

    _add_amounts()


def _add_teams() -> None:
    op.add_column("runs", sa.Column("team", sa.Text(), nullable=False, server_default=""))
    op.create_index("runs_by_team", "runs", ["team", "id"])


def _add_amounts() -> None:
    op.add_column("requests", sa.Column("amount", sa.Text()))
    op.add_column("requests", sa.Column("amount_order", sa.Double()))
