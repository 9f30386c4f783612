"""A browser's trip to a provider and back: tied to that browser, and good once."""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

import structlog
from aiohttp import web

from nodgate_bot.console import protection
from nodgate_bot.console.auth import login
from nodgate_bot.console.auth.login import SignInRefused
from nodgate_bot.console.visit import Visit
from nodgate_engine.access import GATEWAY
from nodgate_engine.errors import TryLater, Unavailable, Undeliverable
from nodgate_engine.sessions import TooManyTries
from nodgate_engine.values import sha256

_log = structlog.get_logger()

_LONGEST_CODE = 4096
_LONGEST_WAY_BACK = 500
_FAILURES = (SignInRefused, TryLater, Unavailable, Undeliverable)


@dataclass(frozen=True)
class OAuthAttempt:
    visit: Visit
    method: str
    state: str
    way_back: str = ""
    again: bool = False
    began_at: float = 0.0

    @property
    def redirect_uri(self) -> str:
        return f"{self.visit.config.public_url}/console/sign-in/{self.method.replace(':', '/')}/back"

    def secret(self, purpose: str) -> str:
        """Only the holder of this browser's cookie can work it out, so none is stored."""
        return sha256(f"{purpose} {self.method} {self.state} {self.visit.cookie}")


async def redirect_to_provider(
    visit: Visit, method: str, destination: Callable[[OAuthAttempt], Awaitable[str]]
) -> web.Response:
    query = visit.request.query
    way_back = protection.safe_return_path(query.get("next", ""))[:_LONGEST_WAY_BACK]
    # WeCom allows only letters and digits in a state.
    trip = OAuthAttempt(visit, method, secrets.token_hex(16), way_back, bool(query.get("again")))
    try:
        await visit.engine.sign_in.begin_trip(
            GATEWAY, trip.secret("row"), visit.client_address, way_back, again=trip.again
        )
        return web.Response(status=303, headers={"Location": await destination(trip)})
    except TooManyTries:
        return await _turn_back(trip, SignInRefused("too-many"))
    except _FAILURES as failure:
        return await _turn_back(trip, failure)


async def handle_callback(
    visit: Visit, method: str, identify: Callable[[OAuthAttempt, str], Awaitable[tuple[str, float | None]]]
) -> web.Response:
    """`identify` trades the code for who it is, and when they last authenticated if that is known."""
    query = visit.request.query
    trip = OAuthAttempt(visit, method, query.get("state", ""))
    remembered = await visit.engine.sign_in.end_trip(GATEWAY, trip.secret("row"))
    if remembered is None:
        return await _turn_back(trip, SignInRefused("stale"))
    trip = replace(trip, **remembered._asdict())
    code = query.get("code", "")
    if not 0 < len(code) <= _LONGEST_CODE:
        return await _turn_back(trip, SignInRefused("declined", query.get("error", "no code")[:100]))
    try:
        who, authenticated_at = await identify(trip, code)
        return await login.start_session(visit, who, method, trip.way_back, authenticated_at)
    except _FAILURES as failure:
        return await _turn_back(trip, failure)


async def _turn_back(trip: OAuthAttempt, failure: Exception) -> web.Response:
    """By a redirect, so that reloading the page does not offer the code again."""
    refusal = failure if isinstance(failure, SignInRefused) else SignInRefused("unreachable", str(failure))
    if await login.note_failure(trip.visit, trip.method, refusal.reason):
        _log.warning("sign_in.refused", method=trip.method, reason=refusal.reason, problem=refusal.detail)
    return trip.visit.redirect("/sign-in", failed=refusal.reason, next=trip.way_back, again=1 if trip.again else None)
