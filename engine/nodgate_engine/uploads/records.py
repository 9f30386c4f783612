"""The rows of a file: it arrives, waits to be used, belongs to runs, and is removed.

A file that no run uses has an expiry time and a job, and counts against the quota of whoever uploaded it.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import bindparam, case, delete, func, insert, select, text, update

from nodgate_engine.errors import Invalid, OverLimit
from nodgate_engine.files import MEGABYTE, File
from nodgate_engine.jobs import queue
from nodgate_engine.jobs.queue import Job
from nodgate_engine.messages import message
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import file_chunks, files, run_files
from nodgate_engine.store.transaction import one_of

REMOVE_JOB = "file"
CHUNK = 256 * 1024
LONGEST_PAUSE = 120.0
"""How long an upload may take over one chunk."""

_ABANDONED_AFTER = LONGEST_PAUSE + 60
_SMALLEST_CHARGE = 100 * 1024  # so that the quota limits the number of files too
_CHUNKS_REMOVED_AT_ONCE = 8
_BETWEEN_REMOVALS = 0.01


@dataclass(frozen=True)
class UploadLimits:
    unused_bytes: int = 500 * MEGABYTE
    """For each caller."""
    unused_for: float = 3600.0


_THIS = files.c.id == bindparam("_id")
_UNEXPIRED = files.c.expires_at > bindparam("_now")
_ADD = insert(files)
_LOCK = select(files).where(_THIS).with_for_update()
_UPDATE = update(files).where(_THIS)
_UPDATE_ARRIVING = _UPDATE.where(files.c.state == "arriving", _UNEXPIRED)
_DELETE = delete(files).where(_THIS)
_CHARGE = case((files.c.size < _SMALLEST_CHARGE, _SMALLEST_CHARGE), else_=files.c.size)
_CHARGED = select(func.coalesce(func.sum(_CHARGE), 0).label("bytes")).where(
    files.c.owner == bindparam("owner"), _UNEXPIRED, files.c.id != bindparam("_id")
)
_USABLE = {
    on_postgres: select(files)
    .where(one_of(files.c.id, "ids", on_postgres), files.c.owner == bindparam("owner"), files.c.state == "stored")
    .where(files.c.expires_at.is_(None) | _UNEXPIRED)
    .order_by(files.c.id)
    for on_postgres in (False, True)
}
_LOCK_USABLE = {on_postgres: query.with_for_update() for on_postgres, query in _USABLE.items()}
_LOCK_TWIN = (
    select(files)
    .where(*(files.c[name] == bindparam(name) for name in ("owner", "name", "sha256")))
    .where(files.c.state == "stored", _UNEXPIRED)
    .limit(1)
    .with_for_update()
)

_OF_FILE = file_chunks.c.file_id == bindparam("_id")
_ADD_CHUNK = insert(file_chunks)
_CHUNK = select(file_chunks.c.content).where(_OF_FILE, file_chunks.c.position == bindparam("position"))
_FIRST_CHUNKS = select(file_chunks.c.position).where(_OF_FILE).limit(_CHUNKS_REMOVED_AT_ONCE)
_DELETE_CHUNKS = delete(file_chunks).where(_OF_FILE, file_chunks.c.position.in_(_FIRST_CHUNKS))

_LINK = text("INSERT INTO run_files (run_id, file_id) VALUES (:run_id, :file_id) ON CONFLICT DO NOTHING")
_OF_RUN = select(run_files.c.file_id).where(run_files.c.run_id == bindparam("run_id")).order_by(run_files.c.file_id)
_UNLINK = delete(run_files).where(run_files.c.run_id == bindparam("run_id"), run_files.c.file_id == bindparam("_id"))
_ANY_RUN = select(run_files.c.run_id).where(run_files.c.file_id == bindparam("_id")).limit(1)


# Arriving


def begin(tx: Tx, limits: UploadLimits, owner: str, file_id: str, name: str, size: int) -> None:
    """Make room for a file of this size. If the upload then dies with its process, the file's job removes it."""
    _require_room(tx, limits, owner, file_id, size)
    expires_at = tx.now + _ABANDONED_AFTER
    tx.execute(_ADD, id=file_id, owner=owner, state="arriving", name=name, size=size, expires_at=expires_at)
    queue.enqueue(tx, REMOVE_JOB, file_id, at=expires_at)


def grow(tx: Tx, limits: UploadLimits, owner: str, file_id: str, size: int) -> None:
    """Make more room, for a file whose size was not known when it began."""
    _require_room(tx, limits, owner, file_id, size)
    _update_arriving(tx, file_id, size=size)


def add_chunk(tx: Tx, file_id: str, position: int, content: bytes) -> None:
    _update_arriving(tx, file_id, expires_at=tx.now + _ABANDONED_AFTER)
    tx.execute(_ADD_CHUNK, file_id=file_id, position=position, content=content)


def finish(tx: Tx, limits: UploadLimits, owner: str, file: File) -> File:
    """A caller that resumes uploads its files again. So that this cannot fill its quota, it gets its unused twin."""
    expires_at = tx.now + limits.unused_for
    if twin := tx.row(_LOCK_TWIN, owner=owner, name=file.name, sha256=file.sha256, _now=tx.now):
        tx.execute(_UPDATE, _id=twin["id"], expires_at=expires_at)
        discard(tx, file.id)
        return File.model_validate(twin)
    facts = file.model_dump(include={"size", "sha256", "media_type"})
    _update_arriving(tx, file.id, state="stored", expires_at=expires_at, **facts)
    queue.enqueue(tx, REMOVE_JOB, file.id, at=expires_at)
    return file


def discard(tx: Tx, file_id: str) -> None:
    """Give its room back now, and leave the chunks to its job. No run may be using it."""
    if tx.changes(_UPDATE, _id=file_id, state="removing", expires_at=0.0):
        queue.enqueue(tx, REMOVE_JOB, file_id)


def discard_if_unused(tx: Tx, file_id: str) -> None:
    row = tx.row(_LOCK, _id=file_id)
    if row and row["expires_at"] is not None:
        discard(tx, file_id)


def _require_room(tx: Tx, limits: UploadLimits, owner: str, file_id: str, size: int) -> None:
    tx.lock_name(f"uploads {owner}")
    others = tx.rows(_CHARGED, owner=owner, _id=file_id, _now=tx.now)[0]["bytes"]
    if others + max(size, _SMALLEST_CHARGE) > limits.unused_bytes:
        raise OverLimit(
            message(
                "your uploads that no request uses would pass the limit of {limit} MB;"
                " use them, wait for them to expire, or raise `limits.unused_upload_mb_per_key`",
                limit=f"{limits.unused_bytes // MEGABYTE:,}",
            )
        )


def _update_arriving(tx: Tx, file_id: str, **values: Any) -> None:
    if not tx.changes(_UPDATE_ARRIVING, _id=file_id, _now=tx.now, **values):
        raise stalled()


def stalled() -> Invalid:
    return Invalid(message("the upload stopped for too long; send the file again"))


# In use


def owned_by(tx: Tx, owner: str, file_ids: Collection[str], *, lock: bool) -> dict[str, File]:
    """By id, those of these files that this caller has uploaded and can still use."""
    query = (_LOCK_USABLE if lock else _USABLE)[tx.on_postgres]
    ids = tx.listed([each for each in file_ids if each.isprintable()])
    return {row["id"]: File.model_validate(row) for row in tx.rows(query, ids=ids, owner=owner, _now=tx.now)}


def keep_for(tx: Tx, run_id: str, used: Sequence[File]) -> None:
    """Keep these for as long as the run's payloads. Each must be locked, or be kept for an unfinished run already."""
    for file in used:
        tx.execute(_UPDATE, _id=file.id, expires_at=None)
    tx.execute_many(_LINK, [{"run_id": run_id, "file_id": file.id} for file in used])


def chunk(tx: Tx, file_id: str, position: int) -> bytes:
    """Empty past the file's end."""
    row = tx.row(_CHUNK, _id=file_id, position=position)
    content = row["content"] if row else b""
    return content if isinstance(content, bytes) else b""  # SQLite lets a column be given any type


# Removing


def release(tx: Tx, run_id: str) -> None:
    """The run's payloads are being removed. Its files go too, except those that another run uses."""
    for row in tx.rows(_OF_RUN, run_id=run_id):
        file_id = row["file_id"]
        tx.row(_LOCK, _id=file_id)  # or a run that is starting could take it up after the look below
        tx.execute(_UNLINK, run_id=run_id, _id=file_id)
        if not tx.row(_ANY_RUN, _id=file_id):
            discard(tx, file_id)


def remove_if_expired(tx: Tx, job: Job) -> None:
    """The job. A large file takes several turns, so that no transaction is long."""
    file_id = job.subject
    row = tx.row(_LOCK, _id=file_id)
    if row is None or row["expires_at"] is None:
        queue.finish(tx, job)
    elif row["expires_at"] > tx.now:
        queue.release(tx, job, row["expires_at"], attempts=0)
    elif tx.changes(_DELETE_CHUNKS, _id=file_id) == _CHUNKS_REMOVED_AT_ONCE:
        tx.execute(_UPDATE, _id=file_id, state="removing")  # a transaction that began earlier may think it unexpired
        queue.release(tx, job, tx.now + _BETWEEN_REMOVALS, attempts=0)
    else:
        tx.execute(_DELETE, _id=file_id)
        queue.finish(tx, job)
