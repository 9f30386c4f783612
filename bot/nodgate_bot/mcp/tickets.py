"""Tickets: the idempotency key that identical calls share. MCP has no such key, and ours must outlive the process."""

import hmac
import os
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path

from nodgate_engine.errors import Invalid
from nodgate_engine.values import fingerprint

REPEAT_WINDOW = 60
LONGEST_KEPT = 30 * 24 * 3600

_TABLE = "CREATE TABLE IF NOT EXISTS tickets (call TEXT PRIMARY KEY, ticket TEXT NOT NULL, run TEXT, forget_at REAL)"


class Tickets:
    """Tickets are random, so losing the file costs a new request and never replays an old result."""

    def __init__(self, path: Path, secret: str, now: Callable[[], float] = time.time) -> None:
        self._secret = secret.encode()
        self._now = now
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(path, timeout=1)
            self._db.execute(_TABLE)
        except (OSError, sqlite3.Error) as error:
            raise Invalid(f"cannot keep state in {path}: {error}; name another file with --state") from None

    def close(self) -> None:
        self._db.close()

    def take(self, *call: object) -> str:
        """The ticket of this call. It is a new one unless an identical call is remembered."""
        # Keyed, as the arguments may be secret.
        digest = hmac.digest(self._secret, fingerprint(list(call)).encode(), "sha256").hex()
        now = self._now()
        with self._db as db:
            db.execute("DELETE FROM tickets WHERE forget_at <= ?", [now])
            fresh = [digest, os.urandom(16).hex(), now + LONGEST_KEPT]
            db.execute("INSERT OR IGNORE INTO tickets VALUES (?, ?, NULL, ?)", fresh)
            return str(db.execute("SELECT ticket FROM tickets WHERE call = ?", [digest]).fetchone()[0])

    def started(self, ticket: str, run: str) -> bool:
        """Note the run that this ticket started. False if it was noted before."""
        with self._db as db:
            return db.execute("UPDATE tickets SET run = ? WHERE ticket = ? AND run IS NULL", [run, ticket]).rowcount > 0

    def forget(self, ticket: str) -> None:
        """Forget a call that its caller withdrew, so that an identical one is new."""
        with self._db as db:
            db.execute("DELETE FROM tickets WHERE ticket = ?", [ticket])

    def collected(self, ticket_or_run: str) -> None:
        """Forget a call soon after its final answer. That may not arrive, so a prompt retry still gets the same."""
        with self._db as db:
            values = {"soon": self._now() + REPEAT_WINDOW, "id": ticket_or_run}
            db.execute("UPDATE tickets SET forget_at = min(forget_at, :soon) WHERE :id IN (ticket, run)", values)
