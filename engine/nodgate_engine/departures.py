"""Remembers which accounts have left, so that the last known status stands while a directory is down."""

from functools import partial

from sqlalchemy import bindparam, select, text

from nodgate_engine.ports import Standing
from nodgate_engine.store import Store, Tx
from nodgate_engine.store.tables import accounts

_HAS_LEFT = select(accounts.c.has_left).where(accounts.c.address == bindparam("address"))
_PUT = text(
    "INSERT INTO accounts (address, has_left) VALUES (:address, :has_left)"
    " ON CONFLICT (address) DO UPDATE SET has_left = excluded.has_left"
)


class Departures:
    """Kept in the database, for other replicas and for after a restart."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def last_known(self, account: str) -> bool:
        return bool(await self._store.read(partial(_stored, account)))

    async def note(self, account: str, standing: Standing) -> bool:
        """Whether the account has left, now that its platform has said this of it."""
        before = await self._store.read(partial(_stored, account))
        if standing.status == "unknown" and before is None:
            return False  # a misspelt id; one that was known and is not any more has been deleted
        has_left = standing.status in ("deactivated", "unknown")
        if has_left != before:
            await self._store.write(partial(_record, account, has_left))
        return has_left


def _stored(account: str, tx: Tx) -> bool | None:
    row = tx.row(_HAS_LEFT, address=account.casefold())
    return bool(row["has_left"]) if row else None


def _record(account: str, has_left: bool, tx: Tx) -> None:
    if has_left != bool(_stored(account, tx)):
        tx.audit("account.deactivated" if has_left else "account.reactivated", None, account=account)
    tx.execute(_PUT, address=account.casefold(), has_left=has_left)
