"""OAuth's `state`: a sign-in that goes to a provider and comes back works once, and only in the same browser."""

import hashlib
import secrets
from base64 import urlsafe_b64encode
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
from nodgate_engine.records import TooManyTries
from nodgate_engine.values import sha256

_log = structlog.get_logger()

_LONGEST_CODE = 4096
_LONGEST_RETURN_PATH = 500
_FAILURES = (SignInRefused, TryLater, Unavailable, Undeliverable)


@dataclass(frozen=True)
class OAuthAttempt:
    """One sign-in, between leaving for the provider and coming back."""

    visit: Visit
    method: str
    state: str
    return_path: str = ""
    again: bool = False
    """Whether the provider must ask afresh who they are."""
    began_at: float = 0.0

    @property
    def redirect_uri(self) -> str:
        return f"{self.visit.config.public_url}/console/sign-in/{self.method.replace(':', '/')}/back"

    @property
    def verifier(self) -> str:
        """PKCE's `code_verifier`."""
        return self.secret("verifier")

    @property
    def pkce_query(self) -> dict[str, str]:
        challenge = urlsafe_b64encode(hashlib.sha256(self.verifier.encode()).digest())
        return {"code_challenge": challenge.decode().rstrip("="), "code_challenge_method": "S256"}

    def secret(self, purpose: str) -> str:
        """A nonce, verifier or the like. Only this browser's cookie yields it, so none needs to be stored."""
        return sha256(f"{purpose} {self.method} {self.state} {self.visit.cookie}")


async def redirect_to_provider(
    visit: Visit, method: str, destination: Callable[[OAuthAttempt], Awaitable[str]]
) -> web.Response:
    """Remember a new attempt, and send the browser to the address that `destination` makes for it."""
    query = visit.request.query
    return_path = protection.safe_return_path(query.get("next", ""))[:_LONGEST_RETURN_PATH]
    state = secrets.token_hex(16)  # some platforms allow only letters and digits
    attempt = OAuthAttempt(visit, method, state, return_path, bool(query.get("again")))
    try:
        await visit.engine.sign_in.begin_oauth(
            GATEWAY, attempt.secret("row"), visit.client_address, return_path, again=attempt.again
        )
        return web.Response(status=303, headers={"Location": await destination(attempt)})
    except TooManyTries:
        return await _back_to_sign_in(attempt, SignInRefused("too-many"))
    except _FAILURES as failure:
        return await _back_to_sign_in(attempt, failure)


async def handle_callback(
    visit: Visit, method: str, identify: Callable[[OAuthAttempt, str], Awaitable[tuple[str, float | None]]]
) -> web.Response:
    """Finish the attempt that the provider has sent the browser back from.

    `identify` trades the code for who it is, and for when they last authenticated if that is known.
    """
    query = visit.request.query
    attempt = OAuthAttempt(visit, method, query.get("state", ""))
    remembered = await visit.engine.sign_in.end_oauth(GATEWAY, attempt.secret("row"))
    if remembered is None:
        return await _back_to_sign_in(attempt, SignInRefused("stale"))
    attempt = replace(attempt, return_path=remembered.way_back, again=remembered.again, began_at=remembered.began_at)
    code = query.get("code", "")
    if not 0 < len(code) <= _LONGEST_CODE:
        return await _back_to_sign_in(attempt, SignInRefused("declined", query.get("error", "no code")[:100]))
    try:
        who, authenticated_at = await identify(attempt, code)
        return await login.start_session(visit, who, method, attempt.return_path, authenticated_at)
    except _FAILURES as failure:
        return await _back_to_sign_in(attempt, failure)


async def _back_to_sign_in(attempt: OAuthAttempt, failure: Exception) -> web.Response:
    """Note the failure, and show it by a redirect, so that reloading the page does not offer the code again."""
    refusal = failure if isinstance(failure, SignInRefused) else SignInRefused("unreachable", str(failure))
    if await login.note_failure(attempt.visit, attempt.method, refusal.reason):
        _log.warning("sign_in.refused", method=attempt.method, reason=refusal.reason, problem=refusal.detail)
    return attempt.visit.redirect(
        "/sign-in", failed=refusal.reason, next=attempt.return_path, again=1 if attempt.again else None
    )
