"""Signing in to the console: sessions, OAuth attempts, and limits on guessing.

The tables hold only the digest of a browser's cookie, so a copy of them signs nobody in.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from ipaddress import ip_network
from typing import NamedTuple

from sqlalchemy import Executable, delete, insert, select, update

from nodgate_engine.approvals import suspensions
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.calls import RateLimit
from nodgate_engine.jobs import rate_limits
from nodgate_engine.people import Actor
from nodgate_engine.store import Tx, seals, tables
from nodgate_engine.store.tables import sessions, sign_in_trips
from nodgate_engine.values import sha256

_MOST_SESSIONS_EACH = 50
_OAUTH_LIFETIME = 600

_COUNTER_PREFIX = "sign-in:"
_TRIES_AT_A_NAME_FROM_AN_ADDRESS: list[RateLimit] = [(5, 60), (30, 900)]
_TRIES_FROM_AN_ADDRESS: list[RateLimit] = [(30, 60)]
# More than one address can use up, and over in a minute, so that a stranger cannot lock someone out for long.
_TRIES_AT_A_NAME: list[RateLimit] = [(15, 60)]
_OAUTH_STARTS_FROM_AN_ADDRESS: list[RateLimit] = [(300, 60)]


@dataclass(frozen=True)
class Session:
    digest: str
    person: str
    method: str
    """`password`, a platform's name, or `oidc:NAME`."""
    account: str | None
    credentials: str
    """A digest of all that the sign-in rested on."""
    authenticated_at: float | None
    """None if whoever vouched for them cannot say when they last proved who they are."""
    address: str
    browser: str
    created_at: float
    expires_at: float
    seal: str | None = None

    @property
    def sealed_facts(self) -> str:
        # A provider gives whole seconds, which the database hands back as a float.
        moments = (self.authenticated_at, self.created_at, self.expires_at)
        times = [None if each is None else float(each) for each in moments]
        return seals.digest("session", self.digest, self.person, self.method, self.account, self.credentials, times)

    def actor(self, rules: Rules) -> Actor:
        who = self.person if rules.identify(self.person).listed else self.account or self.person
        return Actor.from_console(who, self.method, signed_in_at=self.authenticated_at, chat_account=self.account)


SessionCheck = Callable[[Session, float], bool]
"""Whether a session still holds at this time, under the configuration in force."""

Counters = dict[str, list[RateLimit]]
"""The limits that one try at signing in counts towards, by name."""


class OAuthState(NamedTuple):
    """What is remembered of a browser while it is away at a provider."""

    way_back: str
    again: bool
    began_at: float


class TooManyTries(Exception):
    def __init__(self, wait: float) -> None:
        super().__init__(wait)
        self.wait = wait


class SuspendedPerson(Exception):
    pass


def find(tx: Tx, digest: str) -> Session | None:
    return next(iter(_sealed(tx, select(sessions).where(sessions.c.digest == digest))), None)


def live(tx: Tx, holds: SessionCheck, person: str | None = None) -> list[Session]:
    """One person's sessions, or everyone's, newest first."""
    query = select(sessions).order_by(sessions.c.created_at.desc())
    if person is not None:
        query = query.where(sessions.c.person == person)
    return [session for session in _sealed(tx, query) if holds(session, tx.now)]


def begin(tx: Tx, rules: Rules, holds: SessionCheck, session: Session, instead_of: str) -> None:
    """Store a session in place of the browser's last one. The person's oldest go if they have too many."""
    suspensions.hold_off(tx)
    if suspensions.bars(tx, rules, session.actor(rules)):
        raise SuspendedPerson
    tx.execute(delete(sessions).where(sessions.c.expires_at <= tx.now))
    remove(tx, instead_of)
    for oldest in live(tx, holds, session.person)[_MOST_SESSIONS_EACH - 1 :]:
        remove(tx, oldest.digest)
    tx.execute(insert(sessions), **asdict(session) | {"seal": seals.make(tx, session.sealed_facts)})
    tx.audit("console.signed_in", None, actor=session.actor(rules), address=session.address)


def end(tx: Tx, person: str, actor: Actor, digest: str | None = None) -> None:
    """Sign a person out of one session, or of all."""
    ending = delete(sessions).where(sessions.c.person == person)
    if digest is not None:
        ending = ending.where(sessions.c.digest == digest)
    if count := tx.changes(ending):
        tx.audit("console.signed_out", None, actor=actor, person=person, sessions=count)


def remove(tx: Tx, digest: str) -> None:
    tx.execute(delete(sessions).where(sessions.c.digest == digest))


def sweep(tx: Tx, holds: SessionCheck) -> None:
    """Remove what a new configuration has ended, so that going back to the old one brings no session back."""
    for row in tx.rows(select(sessions)):
        if not holds(Session(**row), tx.now):
            remove(tx, row["digest"])


def begin_oauth(tx: Tx, digest: str, address: str, way_back: str, *, again: bool) -> None:
    _count(tx, {f"trip {_network(address)}": _OAUTH_STARTS_FROM_AN_ADDRESS})
    tx.execute(delete(sign_in_trips).where(sign_in_trips.c.began_at < tx.now - _OAUTH_LIFETIME))
    tx.execute(insert(sign_in_trips), digest=digest, way_back=way_back, again=again, began_at=tx.now)


def end_oauth(tx: Tx, digest: str) -> OAuthState | None:
    """An attempt is good once. None if it has been used, is too old, or never began."""
    row = tx.row(
        delete(sign_in_trips)
        .where(sign_in_trips.c.digest == digest, sign_in_trips.c.began_at >= tx.now - _OAUTH_LIFETIME)
        .returning(sign_in_trips.c.way_back, sign_in_trips.c.again, sign_in_trips.c.began_at)
    )
    return OAuthState(**row) if row else None


def count_password_try(tx: Tx, holds: SessionCheck, name: str, person: str | None, address: str) -> Counters:
    """Count a try before its password is checked, so that tries made all at once count too.

    An address where the person is signed in already is not held up by guesses from elsewhere.
    """
    network = _network(address)
    counters = {
        f"address {network}": _TRIES_FROM_AN_ADDRESS,
        f"both {network} {name}": _TRIES_AT_A_NAME_FROM_AN_ADDRESS,
    }
    if not any(session.address == address for session in live(tx, holds, person or "")):
        counters[f"name {name}"] = _TRIES_AT_A_NAME
    _count(tx, counters)
    return counters


def refund(tx: Tx, counters: Counters) -> None:
    """Take a try off its counters, as its password was right."""
    table = tables.windows
    for key in counters:
        its_row = table.c.name == _today(tx) + sha256(key)
        if row := tx.row(select(table.c.times).where(its_row).with_for_update()):
            tx.execute(update(table).where(its_row).values(times=row["times"][:-1]))


def _sealed(tx: Tx, query: Executable) -> list[Session]:
    """A row that the gateway did not write signs nobody in."""
    found = (Session(**row) for row in tx.rows(query))
    return [session for session in found if seals.covers(tx, session.seal, session.sealed_facts)]


def _count(tx: Tx, counters: Counters) -> None:
    """Counted in the database, so that replicas and restarts share the limits. Raising undoes the transaction."""
    name = tables.windows.c.name
    tx.execute(delete(tables.windows).where(name.startswith(_COUNTER_PREFIX), ~name.startswith(_today(tx))))
    for key, limits in counters.items():
        if wait := rate_limits.reserve(tx, _today(tx) + sha256(key), limits):
            raise TooManyTries(wait)


def _today(tx: Tx) -> str:
    # Strangers choose the names, so each day's rows are dropped the next.
    return f"{_COUNTER_PREFIX}{int(tx.now // 86400)}:"


def _network(address: str) -> str:
    """One IPv6 subscriber has a whole /64."""
    return str(ip_network((address, 64), strict=False)) if ":" in address and "." not in address else address
