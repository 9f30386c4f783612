"""Signing in through OpenID Connect, which covers Sign in with Slack."""

import hashlib
import re
from base64 import urlsafe_b64encode

from aiohttp import web
from yarl import URL

from nodgate_bot.config.console import Provider
from nodgate_bot.config.fields import SLACK_ID
from nodgate_bot.console.signin import trips
from nodgate_bot.console.signin.door import Refused
from nodgate_bot.console.signin.provider import SKEW, Claims, discover
from nodgate_bot.console.signin.trips import Trip
from nodgate_bot.console.visit import Visit
from nodgate_engine.errors import NotFound


async def start(visit: Visit) -> web.Response:
    settings = _settings(visit)

    async def destination(trip: Trip) -> str:
        provider = await discover(settings, visit.parts.session)
        challenge = urlsafe_b64encode(hashlib.sha256(trip.secret("verifier").encode()).digest())
        query = {
            "response_type": "code",
            "client_id": settings.client_id,
            "redirect_uri": trip.redirect_uri,
            "scope": "openid email",
            "state": trip.state,
            "nonce": trip.secret("nonce"),
            "code_challenge": challenge.decode().rstrip("="),
            "code_challenge_method": "S256",
        }
        afresh = {"prompt": "login", "max_age": "0"} if trip.again else {}
        return str(URL(provider.metadata["authorization_endpoint"]).update_query(query | afresh))

    return await trips.leave(visit, f"oidc:{visit.id}", destination)


async def finish(visit: Visit) -> web.Response:
    settings = _settings(visit)

    async def identify(trip: Trip, code: str) -> tuple[str, float | None]:
        provider = await discover(settings, visit.parts.session)
        tokens = await provider.redeem(code, trip.redirect_uri, trip.secret("verifier"))
        claims = await provider.verify(tokens["id_token"], trip.secret("nonce"), visit.now)
        # Slack's `auth_time` is not known to mean more than that it issued a token.
        authenticated_at = None if settings.is_slack else _auth_time(claims, visit.now)
        if trip.again and (authenticated_at or 0) < trip.began_at - SKEW:
            raise Refused("not-fresh", "the ID token's `auth_time` is missing, or from before we asked")
        if settings.is_slack:
            return await _slack_account(visit, claims), authenticated_at
        person = _person(visit, claims)
        if not person and "email_verified" not in claims:
            person = _person(visit, await provider.profile(tokens.get("access_token"), claims["sub"]))
        if not person:
            raise Refused("unmapped", f"nobody has the subject {claims['sub']!r:.300}, or its verified email address")
        return person, authenticated_at

    return await trips.arrive(visit, f"oidc:{visit.id}", identify)


def _settings(visit: Visit) -> Provider:
    if visit.id not in visit.config.console.oidc:
        raise NotFound("there is no such provider")
    return visit.config.console.oidc[visit.id]


def _auth_time(claims: Claims, now: float) -> float | None:
    given = claims.get("auth_time")
    return min(given, now) if isinstance(given, int | float) and 0 < given < now + SKEW else None


def _person(visit: Visit, claims: Claims) -> str | None:
    linked = {name: each.oidc[visit.id] for name, each in visit.config.people.items() if visit.id in each.oidc}
    by_subject = [
        name for name, identity in linked.items() if identity.subject and identity.subject == claims.get("sub")
    ]
    email = claims.get("email") if claims.get("email_verified") in (True, "true") else None
    by_email = [name for name, identity in linked.items() if isinstance(email, str) and identity.has_email(email)]
    found = by_subject or by_email
    return found[0] if len(found) == 1 else None


async def _slack_account(visit: Visit, claims: Claims) -> str:
    user, team = claims.get("https://slack.com/user_id"), claims.get("https://slack.com/team_id")
    if not isinstance(user, str) or not re.fullmatch(SLACK_ID, user) or not visit.parts.slack:
        raise Refused("unverified", "the ID token names no Slack account")
    home = await visit.parts.slack.api.installation()
    # An Enterprise Grid has many workspaces; the directory then says who is a colleague.
    if team != home.team_id and not home.enterprise_id:
        raise Refused("not-a-member", f"slack:{user} signed in to the workspace {team!r:.50}")
    return f"slack:{user}"
