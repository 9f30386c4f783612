"""Where a write is sent."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path

import structlog

from nodgate_engine.calls import Reply
from nodgate_engine.errors import NotFound
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import Operation, Tries
from nodgate_engine.ports import Clock
from nodgate_engine.runs import replies
from nodgate_engine.runs.config import EngineConfig
from nodgate_engine.store import Store, Tx
from nodgate_engine.values import Record

_DEADLINE: ContextVar[tuple[Clock, float] | None] = ContextVar("deadline", default=None)

_log = structlog.get_logger()


@contextmanager
def leaving_by(clock: Clock, at: float) -> Iterator[None]:
    token = _DEADLINE.set((clock, at))
    try:
        yield
    finally:
        _DEADLINE.reset(token)


def deadline_has_passed() -> bool:
    if (deadline := _DEADLINE.get()) is None:
        return False
    clock, at = deadline
    return clock() >= at


class _Held(Record):
    operation: str
    tries: Tries
    reply: Reply


class HeldReplies:
    def __init__(self, marker: Path | None = None) -> None:
        """The files go beside the database's marker, and share its name. Without one, nothing is kept."""
        self._marker = marker

    def keep(self, sent: Operation, reply: Reply) -> Path | None:
        if self._marker is None or not sent.plan.is_write:
            return None
        path = self._marker.with_suffix(f".{sent.id}.{sent.tries.sent}.reply")
        try:
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb", buffering=0) as file:
                file.write(_Held(operation=sent.id, tries=sent.tries, reply=reply).model_dump_json().encode())
                os.fsync(file.fileno())
        except OSError as error:
            _log.error("operation.reply_not_kept", operation=sent.id, problem=f"cannot write {path}: {error.strerror}")
            return None
        return path

    async def record(self, store: Store, in_force: Callable[[], EngineConfig]) -> None:
        """Recording one twice changes nothing, so replicas may share the folder."""
        for path in sorted(self._marker.parent.glob(f"{self._marker.stem}.*.reply")) if self._marker else ():
            try:
                held = _Held.model_validate_json(path.read_bytes())
            except (OSError, ValueError):  # torn by a power cut, or another replica is at it
                continue
            with suppress(NotFound):
                await store.write(partial(_record, in_force(), held))
            discard(path)


def discard(path: Path | None) -> None:
    if path:
        with suppress(OSError):
            path.unlink()


def _record(setup: EngineConfig, held: _Held, tx: Tx) -> None:
    operation = operations.load(tx, held.operation)
    # A failure says nothing of the tries that a restored copy has forgotten.
    if held.reply.verdict == "succeeded" or not operation.tries.doubted_by_restore:
        replies.record_late(setup, operation.model_copy(update={"tries": held.tries}), held.reply, tx)
