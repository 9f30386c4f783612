"""The last step of every way to sign in: letting someone in, or saying why not."""

from aiohttp import web

from nodgate_bot.console.signin import sessions
from nodgate_bot.console.visit import Visit
from nodgate_engine.access import GATEWAY
from nodgate_engine.approvals.requests import Actor
from nodgate_engine.sessions import Session
from nodgate_engine.values import sha256


class Refused(Exception):
    """`reason` names the phrase that the visitor reads. `detail` is for the log, and holds no secret."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason)
        self.reason, self.detail = reason, detail


async def admit(
    visit: Visit, who: str, method: str, way_back: str, authenticated_at: float | None = None
) -> web.Response:
    """`who` is a person's name, or a chat account that its platform has just vouched for."""
    config, now, earlier = visit.config, visit.now, sha256(visit.cookie)
    account = who if ":" in who else None
    actor = Actor(principal=who, via="console", credential=method, signed_in_with=account)
    if not await visit.engine.sign_in.is_active(GATEWAY, actor):
        raise Refused("not-a-member", who)
    person = config.rules.identify(who).key
    session = Session(
        digest=sha256(visit.renew_cookie()),
        person=person,
        method=method,
        account=account,
        credentials=sessions.credentials(config, person, method, account),
        authenticated_at=authenticated_at,
        address=visit.client_address,
        browser="".join(filter(str.isprintable, visit.request.headers.get("User-Agent", "")[:300])),
        created_at=now,
        expires_at=now + config.console.session,
    )
    await visit.engine.sign_in.begin_session(GATEWAY, sessions.check_for(config), session, instead_of=earlier)
    return visit.redirect(way_back)


async def note_failure(visit: Visit, method: str, reason: str, person: str | None = None) -> bool:
    """False if left out as a repeat. `person` must be a listed name: anything else typed could be a password."""
    source = f"console {method} sign-in{f' as {person}' if person else ''} from {visit.client_address}"
    return await visit.engine.sign_in.note_stranger(GATEWAY, source, reason)
