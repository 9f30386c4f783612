"""Signed-in browsers, and how long a session holds."""

from nodgate_bot.assembly import Assembly
from nodgate_bot.config import Config
from nodgate_bot.console.visit import Visitor
from nodgate_engine.access import GATEWAY
from nodgate_engine.lookups import platform_of
from nodgate_engine.sessions import Session, SessionCheck
from nodgate_engine.values import fingerprint, sha256


def check_for(config: Config) -> SessionCheck:
    """A session holds until its time is up, or until anything changes that its sign-in rested on."""

    def holds(session: Session, now: float) -> bool:
        in_time = now < min(session.expires_at, session.created_at + config.console.session)
        return in_time and session.credentials == credentials(config, session.person, session.method, session.account)

    return holds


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
    rules = parts.config.rules
    session = await parts.engine.sign_in.find_session(GATEWAY, check_for(parts.config), sha256(cookie))
    return Visitor(rules.identify(session.person), session.actor(rules)) if session else None
