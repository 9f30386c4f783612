"""What the bridge must remember across a restart: each request, its instance, and when to look again."""

import sqlite3
from pathlib import Path
from typing import NamedTuple

from nodgate_engine.errors import Unavailable
from nodgate_engine.ports import Clock

# Longer than the gateway goes on retrying, so that a late `request.opened` still finds its request ended.
_KEPT = 7 * 86400.0
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS requests (
        id TEXT PRIMARY KEY,
        fingerprint TEXT NOT NULL DEFAULT '',
        text TEXT NOT NULL DEFAULT '',
        ends_at REAL NOT NULL,
        instance TEXT UNIQUE,
        failures INTEGER NOT NULL DEFAULT 0,
        due_at REAL -- NULL once nothing is left to do
    );
    CREATE INDEX IF NOT EXISTS requests_by_due_time ON requests (due_at, ends_at);
"""


class Tracked(NamedTuple):
    id: str
    fingerprint: str
    text: str
    ends_at: float
    instance: str | None
    failures: int


class Ledger:
    """Each method commits before it returns."""

    def __init__(self, path: Path, clock: Clock) -> None:
        self._clock = clock
        try:
            path.touch(mode=0o600)
            self._db = sqlite3.connect(path, isolation_level=None)
            self._db.executescript(_SCHEMA)
        except (OSError, sqlite3.Error) as error:
            raise Unavailable(f"cannot use {path} ({error}); check `state`") from None

    def close(self) -> None:
        self._db.close()

    def opened(self, request_id: str, fingerprint: str, text: str, expires_at: float) -> None:
        self._db.execute(
            "INSERT OR IGNORE INTO requests (id, fingerprint, text, ends_at, due_at) VALUES (?, ?, ?, ?, ?)",
            (request_id, fingerprint, text, expires_at, self._clock()),
        )

    def ended(self, request_id: str) -> None:
        """Noted even for an unknown request, as events come in any order."""
        self._db.execute(
            "INSERT INTO requests (id, ends_at) VALUES (:id, :now)"
            " ON CONFLICT (id) DO UPDATE SET ends_at = :now, due_at = min(due_at, :now)",
            {"id": request_id, "now": self._clock()},
        )

    def moved(self, instance: str) -> None:
        self._db.execute("UPDATE requests SET due_at = min(due_at, ?) WHERE instance = ?", (self._clock(), instance))

    def take(self, again_in: float) -> Tracked | None:
        """The next look is set now, so that news which comes during this one brings it forward again."""
        now = self._clock()
        row = self._db.execute(
            "SELECT id, fingerprint, text, ends_at, instance, failures FROM requests"
            " WHERE due_at <= ? ORDER BY due_at LIMIT 1",
            (now,),
        ).fetchone()
        if row is None:
            return None
        self._db.execute("UPDATE requests SET due_at = ?, failures = 0 WHERE id = ?", (now + again_in, row[0]))
        return Tracked(*row)

    def created(self, request_id: str, instance: str) -> None:
        self._db.execute("UPDATE requests SET instance = ? WHERE id = ?", (instance, request_id))

    def failed(self, request: Tracked, again_in: float) -> None:
        self._db.execute(
            "UPDATE requests SET due_at = min(due_at, ?), failures = ? WHERE id = ?",
            (self._clock() + again_in, request.failures + 1, request.id),
        )

    def finished(self, request_id: str) -> None:
        self._db.execute("UPDATE requests SET due_at = NULL, text = '' WHERE id = ?", (request_id,))
        self._db.execute("DELETE FROM requests WHERE due_at IS NULL AND ends_at < ?", (self._clock() - _KEPT,))
