"""A file outside the database that says how far the database has got, so that an older copy of it can be told."""

import asyncio
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import structlog
from sqlalchemy import select

from nodgate_engine.store.tables import audit_head, switches
from nodgate_engine.store.transaction import Tx

_log = structlog.get_logger()

ERA = "era"
"""The switch that is the marker's counterpart in the database."""
_POSITION = select(select(switches.c.value).where(switches.c.name == ERA).scalar_subquery().label("era"), audit_head)
_FILE_SIZE = 256
_SYNC_AFTER = 1.0


class Era(NamedTuple):
    """A database's life from its creation, or from a restore, until the next restore."""

    began: int
    """In microseconds. It is 0 for a database that was in use before it had an era."""
    id: str

    @classmethod
    def parse(cls, text: str) -> "Era":
        began, _, name = text.partition("/")
        return cls(int(began), name)

    def __str__(self) -> str:
        return f"{self.began}/{self.id}"


class Position(NamedTuple):
    era: Era
    seq: int
    hash: str
    """Of the last audit entry."""


class Marker:
    """It moves only after a commit, so no crash can leave it ahead of the database."""

    def __init__(self, folder: Path, name: str) -> None:
        self.path = folder / f".nodgate-{name}.marker"
        self.check: Callable[[Tx], object] | None = None
        """Must pass on a connection before that writes. Until it is set, the marker does not move."""
        self._writable = True
        self._sync_due = False

    def read(self) -> Position | None:
        return _read(self.path)

    def read_others(self) -> list[Position]:
        """The markers in the same folder. One may be this database's, from when it had another name or address."""
        paths = (path for path in self.path.parent.glob(".nodgate-*.marker") if path != self.path)
        return list(filter(None, map(_read, paths)))

    def follow(self, tx: Tx) -> None:
        """Call between a commit and anything that it lets happen outside."""
        if self.check is None:
            return
        (row,) = tx.rows(_POSITION)
        if row["era"] is None:
            return
        now, before = Position(Era.parse(row["era"]), row["seq"], row["hash"]), self.read()
        # Replicas may share the file. One that loses this race leaves an earlier position, which raises no alarm.
        if before is None or (before.era, before.seq) < (now.era, now.seq):
            self._write(now)

    def _write(self, position: Position) -> None:
        line = f"{position.era} {position.seq} {position.hash}".encode()
        try:
            if not self.path.exists():
                self.path.parent.mkdir(parents=True, exist_ok=True)
            with os.fdopen(os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o600), "wb", buffering=0) as file:
                file.write((b"%s %d" % (line, zlib.crc32(line))).ljust(_FILE_SIZE))
        except OSError as error:
            if self._writable:
                problem = f"cannot write {self.path} ({error.strerror}); set `marker_folder` to a folder that lasts"
                _log.error("marker.not_written", problem=problem)
            self._writable = False
        else:
            self._writable = True
            self._sync_soon()

    def _sync_soon(self) -> None:
        if not self._sync_due:
            self._sync_due, loop = True, asyncio.get_running_loop()
            loop.call_later(_SYNC_AFTER, loop.run_in_executor, None, self._sync)

    def _sync(self) -> None:
        self._sync_due = False
        with suppress(OSError), self.path.open("r+b") as file:
            os.fsync(file.fileno())


def _read(path: Path) -> Position | None:
    """None if it is missing, or torn by a power cut."""
    with suppress(OSError, ValueError):
        line, _, checksum = path.read_bytes().rstrip().rpartition(b" ")
        if zlib.crc32(line) == int(checksum):
            era, seq, digest = line.decode().split()
            return Position(Era.parse(era), int(seq), digest)
    return None
