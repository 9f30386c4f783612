"""Signing in through OpenID Connect. Only an ID token that passes every check is believed."""

import hashlib
from base64 import b64encode, urlsafe_b64encode
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote_plus

import aiohttp
from aiohttp import web
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry
from yarl import URL

from nodgate._network import cause_of
from nodgate_bot.config.settings import Provider, is_confidential
from nodgate_bot.console.auth import oauth_state
from nodgate_bot.console.auth.login import SignInRefused
from nodgate_bot.console.auth.oauth_state import OAuthAttempt
from nodgate_bot.console.visit import Visit
from nodgate_bot.platforms.registry import PLATFORMS
from nodgate_engine.errors import NotFound
from nodgate_engine.messages import message
from nodgate_engine.values import parse_json

_CLOCK_SKEW = 60
# No `none`, and no HMAC, whose key could be one that the provider publishes.
_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)] + ["EdDSA", "Ed25519"]
_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri")
_MOST_BYTES = 2**20

Claims = dict[str, Any]


async def start(visit: Visit) -> web.Response:
    """Send the browser to the provider that the path names."""
    settings = _settings(visit)

    async def destination(attempt: OAuthAttempt) -> str:
        provider = await _discover(settings, visit.parts.session)
        challenge = urlsafe_b64encode(hashlib.sha256(attempt.secret("verifier").encode()).digest())
        query = {
            "response_type": "code",
            "client_id": settings.client_id,
            "redirect_uri": attempt.redirect_uri,
            "scope": "openid email",
            "state": attempt.state,
            "nonce": attempt.secret("nonce"),
            "code_challenge": challenge.decode().rstrip("="),
            "code_challenge_method": "S256",
        }
        afresh = {"prompt": "login", "max_age": "0"} if attempt.again else {}
        return str(URL(provider.metadata["authorization_endpoint"]).update_query(query | afresh))

    return await oauth_state.redirect_to_provider(visit, f"oidc:{visit.id}", destination)


async def finish(visit: Visit) -> web.Response:
    """Take the code that the browser brings back, and sign in the person or chat account behind it."""
    settings = _settings(visit)

    async def identify(attempt: OAuthAttempt, code: str) -> tuple[str, float | None]:
        provider = await _discover(settings, visit.parts.session)
        tokens = await provider.redeem(code, attempt.redirect_uri, attempt.secret("verifier"))
        claims = await provider.verify(tokens["id_token"], attempt.secret("nonce"), visit.now)
        platform = settings.platform
        # A chat platform's `auth_time` is not known to mean more than that it issued a token.
        authenticated_at = None if platform else _auth_time(claims, visit.now)
        if attempt.again and (authenticated_at or 0) < attempt.began_at - _CLOCK_SKEW:
            raise SignInRefused("not-fresh", "the ID token's `auth_time` is missing, or from before we asked")
        if platform:
            account = await PLATFORMS[platform].oidc_account(visit.parts.platforms.get(platform), claims)
            return str(account), None
        person = _person(visit, claims)
        if not person and "email_verified" not in claims:
            person = _person(visit, await provider.profile(tokens.get("access_token"), claims["sub"]))
        if not person:
            raise SignInRefused(
                "unmapped", f"nobody has the subject {claims['sub']!r:.300}, or its verified email address"
            )
        return person, authenticated_at

    return await oauth_state.handle_callback(visit, f"oidc:{visit.id}", identify)


def _settings(visit: Visit) -> Provider:
    if visit.id not in visit.config.console.oidc:
        raise NotFound(message("there is no such provider"))
    return visit.config.console.oidc[visit.id]


def _auth_time(claims: Claims, now: float) -> float | None:
    """When they last proved to the provider who they are, if it says."""
    given = claims.get("auth_time")
    return min(given, now) if isinstance(given, int | float) and 0 < given < now + _CLOCK_SKEW else None


def _person(visit: Visit, claims: Claims) -> str | None:
    """The one person whom the claims name: by subject, or else by a verified email address."""
    linked = {name: each.oidc[visit.id] for name, each in visit.config.people.items() if visit.id in each.oidc}
    by_subject = [
        name for name, identity in linked.items() if identity.subject and identity.subject == claims.get("sub")
    ]
    email = claims.get("email") if claims.get("email_verified") in (True, "true") else None
    by_email = [name for name, identity in linked.items() if isinstance(email, str) and identity.has_email(email)]
    found = by_subject or by_email
    return found[0] if len(found) == 1 else None


@dataclass(frozen=True)
class _ProviderClient:
    """Calls the endpoints that a provider's discovery document names."""

    settings: Provider
    session: aiohttp.ClientSession
    metadata: dict[str, Any]

    async def redeem(self, code: str, redirect_uri: str, verifier: str) -> dict[str, Any]:
        """Trade the code for tokens."""
        settings = self.settings
        headers = {}
        form = {"grant_type": "authorization_code", "code": code, "redirect_uri": redirect_uri}
        form["code_verifier"] = verifier
        secret = settings.client_secret.get_secret_value() if settings.client_secret else None
        methods = self.metadata.get("token_endpoint_auth_methods_supported") or ["client_secret_basic"]
        if secret and "client_secret_basic" in methods:
            pair = f"{quote_plus(settings.client_id)}:{quote_plus(secret)}"
            headers["Authorization"] = f"Basic {b64encode(pair.encode()).decode()}"
        else:
            form["client_id"] = settings.client_id
            if secret:
                form["client_secret"] = secret
        tokens = await _fetch(self.session, self.metadata["token_endpoint"], form, headers)
        if not isinstance(tokens.get("id_token"), str):
            raise SignInRefused("unverified", "the provider sent no ID token; allow this client the scope `openid`")
        return tokens

    async def verify(self, id_token: str, nonce: str, now: float) -> Claims:
        client_id = self.settings.client_id
        keys: Any = await _fetch(self.session, self.metadata["jwks_uri"])
        rules = jwt.JWTClaimsRegistry(
            now=int(now),
            leeway=_CLOCK_SKEW,
            iss={"essential": True, "value": self.metadata["issuer"]},
            aud={"essential": True, "value": client_id},
            nonce={"essential": True, "value": nonce},
            azp={"value": client_id},
            sub={"essential": True},
            exp={"essential": True},
            iat={"essential": True},
        )
        try:
            registry = JWSRegistry(algorithms=_ALGORITHMS, strict_check_header=False)
            claims = jwt.decode(id_token, KeySet.import_key_set(keys), registry=registry).claims
            rules.validate(claims)
        except (JoseError, ValueError, KeyError, TypeError) as error:
            raise SignInRefused("unverified", f"the ID token was refused: {str(error)[:200]}") from None
        if claims["aud"] not in (client_id, [client_id]) and "azp" not in claims:
            raise SignInRefused("unverified", "the ID token is for several clients, and has no `azp` that names ours")
        return claims

    async def profile(self, access_token: object, subject: str) -> Claims:
        """Some providers keep the email address out of the ID token."""
        address = self.metadata.get("userinfo_endpoint")
        if not _is_endpoint(address) or not isinstance(access_token, str):
            return {}
        profile = await _fetch(self.session, str(address), headers={"Authorization": f"Bearer {access_token}"})
        return profile if profile.get("sub") == subject else {}


async def _discover(settings: Provider, session: aiohttp.ClientSession) -> _ProviderClient:
    """Asked at each sign-in, as are the keys, so that nothing is stale after the provider rotates them."""
    issuer = settings.issuer.rstrip("/")
    metadata = await _fetch(session, f"{issuer}/.well-known/openid-configuration")
    if metadata.get("issuer") not in (issuer, f"{issuer}/"):
        raise SignInRefused(
            "unreachable", f"the provider calls itself {metadata.get('issuer')!r:.200}; use that as `issuer`"
        )
    for name in _ENDPOINTS:
        if not _is_endpoint(metadata.get(name)):
            raise SignInRefused("unreachable", f"the provider's `{name}` is not an https address")
    return _ProviderClient(settings, session, metadata)


def _is_endpoint(address: object) -> bool:
    try:
        return isinstance(address, str) and is_confidential(address)
    except ValueError:
        return False


async def _fetch(
    session: aiohttp.ClientSession, url: str, form: dict[str, str] | None = None, headers: dict[str, str] | None = None
) -> dict[str, Any]:
    body = bytearray()
    try:
        verb = "POST" if form else "GET"
        async with session.request(verb, url, data=form, headers=headers, allow_redirects=False) as reply:
            async for chunk in reply.content.iter_any():
                body += chunk
                if len(body) > _MOST_BYTES:
                    raise SignInRefused("unreachable", f"{url} sent over 1 MiB")
        answer = parse_json(bytes(body))
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        raise SignInRefused("unreachable", f"{url} gave no JSON ({cause_of(error)}); check `issuer`") from None
    if isinstance(answer, dict) and "error" in answer:
        raise SignInRefused(
            "unverified", f"{url} answered {answer['error']!r:.100}; if it lasts, check the client's secret"
        )
    if reply.status != 200 or not isinstance(answer, dict):
        raise SignInRefused("unreachable", f"{url} answered HTTP {reply.status} without what was asked for")
    return answer
