"""Files, drafts of notes, and what the inbox and each person's history look up."""

import sqlalchemy as sa
from alembic import op
from pydantic_core import from_json

revision = "0004"
down_revision = "0003"

_ROWS_AT_A_TIME = 500


def upgrade() -> None:
    _create_files()
    op.create_table(
        "note_drafts",
        sa.Column("account", sa.Text(), primary_key=True),
        sa.Column("chat", sa.Text(), primary_key=True),
        sa.Column("draft", sa.Text(), nullable=False),
        sa.Column("began_at", sa.Double(), nullable=False),
    )
    pending = sa.text("state = 'pending'")
    op.drop_index("pending_requests_by_policy", "requests")
    op.create_index(
        "pending_requests_by_urgency",
        "requests",
        ["policy", "expires_at", "id"],
        sqlite_where=pending,
        postgresql_where=pending,
    )
    op.create_index("votes_by_voter", "votes", ["who", "at"])
    op.create_index("votes_by_seat", "votes", ["seat", "at"])
    _add_requesters(_create_participants())


def _create_files() -> None:
    op.create_table(
        "files",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("sha256", sa.Text()),
        sa.Column("media_type", sa.Text()),
        sa.Column("expires_at", sa.Double()),
        sa.CheckConstraint("state IN ('arriving', 'stored', 'removing')", name="files_state_check"),
    )
    unused = sa.text("expires_at IS NOT NULL")
    op.create_index(
        "unused_files_by_owner", "files", ["owner", "expires_at"], sqlite_where=unused, postgresql_where=unused
    )
    op.create_table(
        "file_chunks",
        sa.Column("file_id", sa.Text(), sa.ForeignKey("files.id", name="file_chunks_file_id_fkey"), primary_key=True),
        sa.Column("position", sa.Integer(), primary_key=True),
        sa.Column("content", sa.LargeBinary(), nullable=False),
    )
    run = sa.ForeignKey("runs.id", name="run_files_run_id_fkey", deferrable=True, initially="DEFERRED")
    op.create_table(
        "run_files",
        sa.Column("run_id", sa.Text(), run, primary_key=True),
        sa.Column("file_id", sa.Text(), sa.ForeignKey("files.id", name="run_files_file_id_fkey"), primary_key=True),
    )
    op.create_index("run_files_by_file", "run_files", ["file_id"])


def _create_participants() -> sa.Table:
    request = sa.ForeignKey("requests.id", name="participants_request_id_fkey")
    participants = op.create_table(
        "participants",
        sa.Column("request_id", sa.Text(), request, primary_key=True),
        sa.Column("person", sa.Text(), primary_key=True),
        sa.Column("part", sa.Text(), primary_key=True),
        sa.Column("at", sa.Double(), nullable=False),
        sa.CheckConstraint("part IN ('requester', 'reviewer')", name="participants_part_check"),
    )
    op.create_index("participants_by_person", "participants", ["person", "part", "at"])
    return participants


def _add_requesters(participants: sa.Table) -> None:
    database = op.get_bind()
    page = sa.text("SELECT id, ballot, created_at FROM requests WHERE id > :after ORDER BY id LIMIT :most")
    after = ""
    while requests := database.execute(page, {"after": after, "most": _ROWS_AT_A_TIME}).all():
        rows = [
            {"request_id": request.id, "person": person, "part": "requester", "at": request.created_at}
            for request in requests
            for person in _requesters(request.ballot)
        ]
        if rows:
            database.execute(participants.insert(), rows)
        after = requests[-1].id


def _requesters(ballot: str) -> set[str]:
    """A row that cannot be read is left out of the history, and does not stop the upgrade."""
    try:
        return {name for name in from_json(ballot)["requesters"] if isinstance(name, str) and "\0" not in name}
    except (ValueError, KeyError, TypeError):
        return set()
