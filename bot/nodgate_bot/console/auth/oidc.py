"""Signing in through OpenID Connect: what the provider is asked for, and whom its answer names."""

from aiohttp import web
from yarl import URL

from nodgate_bot.config import Config
from nodgate_bot.config.settings import Identity, Provider
from nodgate_bot.console.auth import oauth_state
from nodgate_bot.console.auth.login import SignInRefused
from nodgate_bot.console.auth.oauth_state import OAuthAttempt
from nodgate_bot.console.auth.oidc_client import CLOCK_SKEW, Claims, discover
from nodgate_bot.console.visit import Visit
from nodgate_bot.platforms.registry import PLATFORMS
from nodgate_engine.errors import NotFound
from nodgate_engine.messages import message

_A_YEAR = 365 * 86400


async def start(visit: Visit) -> web.Response:
    """Send the browser to the provider that the path names."""
    settings = _settings(visit)

    async def destination(attempt: OAuthAttempt) -> str:
        provider = await discover(settings, visit.parts.session)
        return str(URL(provider.metadata["authorization_endpoint"]).update_query(_query(settings, attempt)))

    return await oauth_state.redirect_to_provider(visit, f"oidc:{visit.id}", destination)


async def finish(visit: Visit) -> web.Response:
    """Take the code that the browser brings back, and sign in the person or chat account behind it."""
    settings = _settings(visit)

    async def identify(attempt: OAuthAttempt, code: str) -> tuple[str, float | None]:
        provider = await discover(settings, visit.parts.session)
        tokens = await provider.redeem(code, attempt.redirect_uri, attempt.verifier)
        claims = await provider.verify(tokens["id_token"], attempt.secret("nonce"), visit.now)
        # From one that cannot ask again, `auth_time` is not known to mean more than that it issued a token.
        authenticated_at = _auth_time(claims, visit.now) if settings.can_ask_again else None
        if attempt.again and (authenticated_at or 0) < attempt.began_at - CLOCK_SKEW:
            raise SignInRefused("not-fresh", _why_not_fresh(settings, claims))
        if platform := settings.platform:
            account = await PLATFORMS[platform].oidc_account(visit.parts.platforms.get(platform), claims)
            return str(account), None
        linked = linked_people(visit.config, visit.id)
        found = _named_by_id(linked, claims) or _named_by_email(linked, claims)
        if not found and "email_verified" not in claims and any(each.email for each in linked.values()):
            found = _named_by_email(linked, await provider.profile(tokens.get("access_token"), claims["sub"]))
        if len(found) != 1:
            raise SignInRefused("unmapped", _why_unmapped(found, claims))
        return found[0], authenticated_at

    return await oauth_state.handle_callback(visit, f"oidc:{visit.id}", identify)


def linked_people(config: Config, provider: str) -> dict[str, Identity]:
    """Everyone who has an identity at this provider, by name."""
    return {name: each.oidc[provider] for name, each in config.people.items() if provider in each.oidc}


def _settings(visit: Visit) -> Provider:
    if visit.id not in visit.config.console.oidc:
        raise NotFound(message("there is no such provider"))
    return visit.config.console.oidc[visit.id]


def _query(settings: Provider, attempt: OAuthAttempt) -> dict[str, str]:
    config = attempt.visit.config
    query = {
        "response_type": "code",
        "client_id": settings.client_id,
        "redirect_uri": attempt.redirect_uri,
        "scope": "openid email",
        "state": attempt.state,
        "nonce": attempt.secret("nonce"),
    }
    if any(each.oid for each in linked_people(config, attempt.visit.id).values()):
        query["scope"] += " profile"  # without it, Entra ID leaves `oid` out
    if settings.uses_pkce:
        query |= attempt.pkce_query
    if attempt.again:
        query |= {"prompt": "login", "max_age": "0"}
    elif settings.can_ask_again and any(policy.signed_in_within for policy in config.policies.values()):
        # A provider need send `auth_time` only if it is given some `max_age`.
        # Without it, someone who had just typed their password would be asked for it again.
        query["max_age"] = str(_A_YEAR)
    return query


def _auth_time(claims: Claims, now: float) -> float | None:
    """When they last proved to the provider who they are, if it says."""
    given = claims.get("auth_time")
    return min(given, now) if isinstance(given, int | float) and 0 < given < now + CLOCK_SKEW else None


def _named_by_id(linked: dict[str, Identity], claims: Claims) -> list[str]:
    """Each entry is compared only with the claim that it names."""
    subject, oid = claims["sub"], claims.get("oid")
    return [
        name
        for name, identity in linked.items()
        if (identity.subject and identity.subject == subject) or (isinstance(oid, str) and identity.has_oid(oid))
    ]


def _named_by_email(linked: dict[str, Identity], claims: Claims) -> list[str]:
    email = claims.get("email") if claims.get("email_verified") in (True, "true") else None
    return [name for name, identity in linked.items() if isinstance(email, str) and identity.has_email(email)]


def _why_not_fresh(settings: Provider, claims: Claims) -> str:
    if not settings.can_ask_again:
        return "this provider cannot be made to ask again; use a password or another provider"
    if "auth_time" not in claims:
        return "the ID token has no `auth_time`; have the provider add that claim"
    return "the ID token's `auth_time` is not since we asked; check that the provider asks again, and both clocks"


def _why_unmapped(found: list[str], claims: Claims) -> str:
    if found:
        return f"one account is linked to both {' and '.join(found)}; correct the entry that is not theirs"
    oid = f", the oid {claims['oid']!r:.100}" if "oid" in claims else ""
    return f"nobody has the subject {claims['sub']!r:.300}{oid}, or its verified email address"
