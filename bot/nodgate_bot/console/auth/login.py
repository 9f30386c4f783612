"""The last step of every way to sign in, and how long the session then holds."""

from aiohttp import web

from nodgate_bot.assembly import Assembly
from nodgate_bot.config import Config
from nodgate_bot.console.visit import Visit, Visitor
from nodgate_engine.access import GATEWAY
from nodgate_engine.people import Actor, Address, platform_of
from nodgate_engine.records import Session, SessionCheck
from nodgate_engine.values import fingerprint, sha256


class SignInRefused(Exception):
    """The visitor reads the phrase `sign-in.failed.REASON`. `detail` is for the log, and holds no secret."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.detail = detail


async def start_session(
    visit: Visit, who: str, method: str, return_path: str, authenticated_at: float | None = None
) -> web.Response:
    """Sign this browser in, unless the account has been deactivated, and send it on to `return_path`.

    `who` is a person's name, or a chat account that its platform has just vouched for.
    """
    config = visit.config
    account = who if Address.parse(who) else None
    if not await visit.engine.sign_in.is_active(GATEWAY, Actor.from_console(who, method, chat_account=account)):
        raise SignInRefused("not-a-member", who)
    person = config.rules.identify(who).key
    earlier = sha256(visit.cookie)
    now = visit.now
    session = Session(
        digest=sha256(visit.renew_cookie()),
        person=person,
        method=method,
        account=account,
        credentials=credentials(config, person, method, account),
        authenticated_at=authenticated_at,
        address=visit.client_address,
        browser="".join(filter(str.isprintable, visit.request.headers.get("User-Agent", "")[:300])),
        created_at=now,
        expires_at=now + config.console.session,
    )
    if not await visit.engine.sign_in.begin_session(GATEWAY, session_check(config), session, instead_of=earlier):
        raise SignInRefused("suspended", who)
    return visit.redirect(return_path)


async def note_failure(visit: Visit, method: str, reason: str, person: str | None = None) -> bool:
    """Write a failed sign-in to the audit log. False if it was left out as a repeat.

    `person` must be a listed name: anything else that was typed could be a password.
    """
    as_person = f" as {person}" if person else ""
    source = f"console {method} sign-in{as_person} from {visit.client_address}"
    return await visit.engine.sign_in.note_stranger(GATEWAY, source, reason)


def session_check(config: Config) -> SessionCheck:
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
        "provider": provider and [provider.issuer, provider.client_id, provider.platform is not None],
        "owner": account and [config.rules.identify(account).key, platform_of(account) in config.platforms],
        "company": config.login_organisation(method),
    }
    return fingerprint(facts)


async def find_visitor(parts: Assembly, cookie: str) -> Visitor | None:
    """Who is signed in with this cookie, if the session still holds."""
    rules = parts.config.rules
    session = await parts.engine.sign_in.find_session(GATEWAY, session_check(parts.config), sha256(cookie))
    return Visitor(rules.identify(session.person), session.actor(rules)) if session else None
