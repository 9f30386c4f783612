"""Remembers which accounts have left, so that the last known status stands while a directory is down."""

from functools import partial

from nodgate_engine.ports import Standing
from nodgate_engine.store import Store, Tx, switches

_PRESENT, _LEFT = "present", "left"


class Departures:
    """Kept in the database, for other replicas and for after a restart."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def last_known(self, account: str) -> bool:
        return await self._stored(account) == _LEFT

    async def note(self, account: str, standing: Standing) -> bool:
        """Whether the account has left, now that its platform has said this of it."""
        before = await self._stored(account)
        if standing.status == "unknown" and before is None:
            return False  # a misspelt id; one that was known and is not any more has been deleted
        now = _LEFT if standing.status in ("deactivated", "unknown") else _PRESENT
        if now != before:
            await self._store.write(partial(_record, account, now))
        return now == _LEFT

    async def _stored(self, account: str) -> str | None:
        return await self._store.read(lambda tx: switches.get(tx, _name(account)))


def _record(account: str, now: str, tx: Tx) -> None:
    before = switches.get(tx, _name(account))
    switches.put(tx, _name(account), now)
    if now != (before or _PRESENT):
        tx.audit("account.deactivated" if now == _LEFT else "account.reactivated", None, account=account)


def _name(account: str) -> str:
    return f"account:{account.casefold()}"
