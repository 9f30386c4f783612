"""Signed-in browsers. The table holds only a cookie's digest, so a copy of it signs nobody in."""

from dataclasses import asdict, dataclass

from sqlalchemy import Executable, delete, insert, select

from nodgate_bot.assembly import Assembly
from nodgate_bot.config import Config
from nodgate_bot.console.visit import Visitor
from nodgate_engine.approvals.electorate import in_good_standing
from nodgate_engine.approvals.requests import Actor
from nodgate_engine.errors import Unavailable
from nodgate_engine.lookups import platform_of
from nodgate_engine.store import Tx, seals
from nodgate_engine.store.tables import sessions
from nodgate_engine.values import fingerprint, sha256

_MOST_EACH = 50


@dataclass(frozen=True)
class Session:
    digest: str
    person: str
    method: str
    """`password`, `wecom` or `oidc:NAME`."""
    account: str | None
    credentials: str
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
        times = [
            None if each is None else float(each) for each in (self.authenticated_at, self.created_at, self.expires_at)
        ]
        return seals.digest("session", self.digest, self.person, self.method, self.account, self.credentials, times)

    def actor(self, config: Config) -> Actor:
        person = config.rules.identify(self.person)
        return Actor(
            principal=self.account if self.account and not person.listed else self.person,
            via="console",
            credential=self.method,
            signed_in_at=self.authenticated_at,
            signed_in_with=self.account,
        )

    def holds(self, config: Config, now: float) -> bool:
        in_time = now < min(self.expires_at, self.created_at + config.console.session)
        return in_time and self.credentials == credentials(config, self.person, self.method, self.account)


def credentials(config: Config, person: str, method: str, account: str | None) -> str:
    """A digest of all that a sign-in rested on. When it changes, the session is over."""
    listed = config.people.get(person)
    provider = config.console.oidc.get(method.removeprefix("oidc:")) if method.startswith("oidc:") else None
    facts = {
        "password": listed and listed.password_hash and listed.password_hash.get_secret_value(),
        "accounts": listed and sorted(listed.accounts),
        "identities": listed and {name: identity.model_dump() for name, identity in listed.oidc.items()},
        "provider": provider and [provider.issuer, provider.client_id, provider.is_slack],
        "owner": account and [config.rules.identify(account).key, platform_of(account) in config.platforms],
        "company": method == "wecom" and config.console.wecom_login.enabled and config.wecom and config.wecom.corp_id,
    }
    return fingerprint(facts)


async def visitor_of(parts: Assembly, cookie: str) -> Visitor | None:
    config, store = parts.config, parts.engine.store
    found = await store.read(lambda tx: _sealed(tx, select(sessions).where(sessions.c.digest == sha256(cookie))))
    if not found:
        return None
    (session,) = found
    try:
        if session.holds(config, store.clock()) and await is_active(parts, session.actor(config)):
            return Visitor(config.rules.identify(session.person), session.actor(config))
    except Unavailable:
        return None  # kept, so that it works again once the directory does
    await store.write(lambda tx: _remove(tx, session.digest))
    return None


async def is_active(parts: Assembly, actor: Actor) -> bool:
    return await parts.engine.inquirer.read(lambda tx, lookups: in_good_standing(parts.config.rules, actor, lookups))


def begin(tx: Tx, config: Config, session: Session, instead_of: str) -> None:
    tx.execute(delete(sessions).where(sessions.c.expires_at <= tx.now))
    _remove(tx, instead_of)
    for oldest in live(tx, config, session.person)[_MOST_EACH - 1 :]:
        _remove(tx, oldest.digest)
    tx.execute(insert(sessions), **asdict(session) | {"seal": seals.make(tx, session.sealed_facts)})
    tx.audit("console.signed_in", None, actor=session.actor(config), address=session.address)


def live(tx: Tx, config: Config, person: str | None = None) -> list[Session]:
    """Newest first."""
    query = select(sessions).order_by(sessions.c.created_at.desc())
    found = _sealed(tx, query if person is None else query.where(sessions.c.person == person))
    return [session for session in found if session.holds(config, tx.now)]


def end(tx: Tx, digest: str, person: str, actor: Actor) -> None:
    if tx.changes(delete(sessions).where(sessions.c.digest == digest, sessions.c.person == person)):
        tx.audit("console.signed_out", None, actor=actor, person=person, sessions=1)


def end_all(tx: Tx, person: str, actor: Actor) -> None:
    if count := tx.changes(delete(sessions).where(sessions.c.person == person)):
        tx.audit("console.signed_out", None, actor=actor, person=person, sessions=count)


def sweep(tx: Tx, config: Config) -> None:
    """For each new configuration, so that going back to an old one brings no session back."""
    for row in tx.rows(select(sessions)):
        if not Session(**row).holds(config, tx.now):
            _remove(tx, row["digest"])


def _sealed(tx: Tx, query: Executable) -> list[Session]:
    """A row that the gateway did not write signs nobody in."""
    found = (Session(**row) for row in tx.rows(query))
    return [session for session in found if seals.covers(tx, session.seal, session.sealed_facts)]


def _remove(tx: Tx, digest: str) -> None:
    tx.execute(delete(sessions).where(sessions.c.digest == digest))
