"""Limits on signing in, counted in the database so that replicas and restarts share them."""

from ipaddress import ip_network

from sqlalchemy import delete, select, update

from nodgate_engine.calls import RateLimit
from nodgate_engine.store import Tx, windows
from nodgate_engine.store.tables import windows as table
from nodgate_engine.values import sha256

_PREFIX = "sign-in:"
_NAME_FROM_ADDRESS: list[RateLimit] = [(5, 60), (30, 900)]
_ADDRESS: list[RateLimit] = [(30, 60)]
# More than one address can use up, and over in a minute, so that a stranger cannot lock someone out for long.
_NAME: list[RateLimit] = [(15, 60)]
_TRIPS: list[RateLimit] = [(300, 60)]

Counters = dict[str, list[RateLimit]]


class TooMany(Exception):
    def __init__(self, wait: float) -> None:
        super().__init__(wait)
        self.wait = wait


def of_password(name: str, address: str, *, familiar: bool) -> Counters:
    """An address where the person is signed in already is not held up by guesses from elsewhere."""
    network = _network(address)
    counters = {f"address {network}": _ADDRESS, f"both {network} {name}": _NAME_FROM_ADDRESS}
    return counters if familiar else counters | {f"name {name}": _NAME}


def of_trip(address: str) -> Counters:
    return {f"trip {_network(address)}": _TRIPS}


def count(tx: Tx, counters: Counters) -> None:
    """Before the work, so that tries made all at once count too. TooMany undoes the transaction."""
    tx.execute(delete(table).where(table.c.name.startswith(_PREFIX), ~table.c.name.startswith(_today(tx))))
    for key, limits in counters.items():
        if wait := windows.reserve(tx, _today(tx) + sha256(key), limits):
            raise TooMany(wait)


def refund(tx: Tx, counters: Counters) -> None:
    for key in counters:
        its_row = table.c.name == _today(tx) + sha256(key)
        if row := tx.row(select(table.c.times).where(its_row).with_for_update()):
            tx.execute(update(table).where(its_row).values(times=row["times"][:-1]))


def _today(tx: Tx) -> str:
    # Strangers choose the names, so each day's rows are dropped the next.
    return f"{_PREFIX}{int(tx.now // 86400)}:"


def _network(address: str) -> str:
    """One IPv6 subscriber has a whole /64."""
    return str(ip_network((address, 64), strict=False)) if ":" in address and "." not in address else address
