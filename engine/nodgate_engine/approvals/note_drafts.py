"""A note that someone is writing in a chat whose cards take no typing. A draft decides nothing: only a tap does.

A person has at most one draft in each chat. It begins with a tap, takes their next message, and then waits for the
tap that sends it.
"""

import hashlib
from typing import Any

from sqlalchemy import bindparam, delete, select, text

from nodgate_engine.store import Tx
from nodgate_engine.store.tables import note_drafts
from nodgate_engine.values import Record, dump_json

TIME_TO_TYPE = 300.0
_KEPT = 3600.0


class NoteDraft(Record):
    delivery_id: str
    """The card on which it was begun."""
    field: str | None
    """The field of the answer that it fills. None for a request for changes."""
    answer: dict[str, Any]
    """What had been chosen on the card."""
    began_at: float
    text: str = ""
    sent: bool = False
    """It is kept after that, so that a second tap is answered like the first."""

    @property
    def request_id(self) -> str:
        return self.delivery_id.partition("-")[0]

    @property
    def id(self) -> str:
        """A button names this, so that it sends the words which it stood under and no others."""
        named = dump_json([self.delivery_id, self.field, self.began_at, self.text])
        return hashlib.sha256(named.encode()).hexdigest()[:16]


_THEIRS = (note_drafts.c.account == bindparam("account"), note_drafts.c.chat == bindparam("chat"))
_IS_OLD = note_drafts.c.began_at < bindparam("before")
_FIND = select(note_drafts.c.draft).where(*_THEIRS, ~_IS_OLD)
_LOCK = _FIND.with_for_update()
_REMOVE = delete(note_drafts).where(*_THEIRS)
_SWEEP = delete(note_drafts).where(_IS_OLD)
_SAVE = text(
    "INSERT INTO note_drafts (account, chat, draft, began_at) VALUES (:account, :chat, :draft, :began_at)"
    " ON CONFLICT (account, chat) DO UPDATE SET draft = excluded.draft, began_at = excluded.began_at"
)


def find(tx: Tx, account: str, chat: str, *, lock: bool = False) -> NoteDraft | None:
    row = tx.row(_LOCK if lock else _FIND, account=account, chat=chat, before=tx.now - _KEPT)
    return NoteDraft.model_validate(row["draft"]) if row else None


def save(tx: Tx, account: str, chat: str, draft: NoteDraft) -> None:
    tx.changes(_SAVE, account=account, chat=chat, draft=dump_json(draft.model_dump()), began_at=draft.began_at)


def remove(tx: Tx, account: str, chat: str) -> None:
    tx.execute(_REMOVE, account=account, chat=chat)


def forget_old(tx: Tx) -> None:
    tx.execute(_SWEEP, before=tx.now - _KEPT)
