"""A running gateway, as this machine and the outside see it."""

import json
import secrets
from collections.abc import AsyncIterator, Iterator
from typing import Any

import aiohttp
from slack_sdk.signature import SignatureVerifier
from yarl import URL

from nodgate_bot.config import Config
from nodgate_bot.config.loading import existing_secrets
from nodgate_bot.doctor.findings import UNREACHABLE, Checkup, Finding, fault, ok, warning
from nodgate_bot.platforms.slack.doctor import ENABLE_SOCKET_MODE
from nodgate_bot.platforms.spec import SOUND
from nodgate_bot.platforms.wecom.inbound import CallbackCipher
from nodgate_bot.setting_types import LOOPBACK
from nodgate_engine.audit.proofs import Signer
from nodgate_engine.keys import derive_keys

_TIMEOUT = aiohttp.ClientTimeout(total=8)
_PROXY = "check `server.public_url`, its DNS record and certificate, and that the proxy forwards to the gateway"
_RESTART = "read the gateway's log; it needs a restart after a credential changes"
_DOWN = {
    "socket": f"{ENABLE_SOCKET_MODE} and check `slack.app_token`; {_RESTART}",
    "robot": f"check `wecom.robot`, and stop any other program that connects as this robot; {_RESTART}",
    "config": "correct the file if it has a fault, and restart the gateway",
    "rules": "give it the newest files, or run `nodgate rollback` if its own are meant to be in force",
    "workflows": "correct the files that `nodgate check --config nodgate.yml` names",
}


async def readiness(session: aiohttp.ClientSession, address: str) -> dict[str, Any] | None:
    """None unless a gateway answers there."""
    states = await _json(session, f"{address}/readyz")
    return states if isinstance(states, dict) and "worker" in states else None


async def is_ours(session: aiohttp.ClientSession, config: Config, address: str) -> bool:
    """Told by the keys that it publishes."""
    published = await _json(session, f"{address}/.well-known/jwks.json")
    if not isinstance(published, dict) or not isinstance(published.get("keys"), list):
        return False
    return any(key in published["keys"] for key in Signer(derive_keys(existing_secrets(config))).jwks()["keys"])


def judge_states(states: dict[str, Any]) -> Iterator[Finding]:
    parts = [part for part in states if part not in ("status", "problems")]
    down = {part: states[part] for part in parts if states[part] not in SOUND}
    for part, state in down.items():
        fix = next((fix for word, fix in _DOWN.items() if word in part), _RESTART)
        yield fault("gateway", f"the running gateway reports `{part}` as {state}", fix)
    if not down:
        yield ok("gateway", f"it is running, and these are up: {', '.join(parts)}")


def takes_callbacks(config: Config) -> bool:
    return bool((config.slack and not config.slack.app_token) or (config.wecom and config.wecom.token))


def judge_address(config: Config) -> Iterator[Finding]:
    url, fix = URL(config.public_url), "set `server.public_url` to the gateway's https:// address"
    if url.host in LOOPBACK:
        if takes_callbacks(config):
            yield warning("address", f"callbacks need a public address, and {url} is not one", fix)
        elif config.platforms:
            yield warning("address", f"links on cards lead to {url}, which opens only on this machine", fix)
    elif url.scheme == "http":
        yield warning("address", "passwords and keys travel to the gateway unencrypted", fix)


async def check_from_outside(visit: Checkup) -> AsyncIterator[Finding]:
    config, address = visit.config, visit.config.public_url
    try:
        async with visit.session.get(f"{address}/healthz", timeout=_TIMEOUT, allow_redirects=False) as reply:
            problem = None if reply.status == 200 else f"answers HTTP {reply.status}"
    except UNREACHABLE as error:
        problem = f"does not answer ({type(error).__name__})"
    if not problem and not await is_ours(visit.session, config, address):
        problem = "is not this gateway, as it does not publish this configuration's keys"
    if problem:
        yield fault("address", f"{address} {problem}", _PROXY)
        return
    yield ok("address", f"{address} leads to this gateway")
    if config.slack and config.slack.signing_secret and not config.slack.app_token:
        yield await _slack_callback(visit, config.slack.signing_secret.get_secret_value())
    if (wecom := config.wecom) and wecom.token and wecom.encoding_aes_key:
        keys = (wecom.token.get_secret_value(), wecom.encoding_aes_key.get_secret_value())
        yield await _wecom_callback(visit, CallbackCipher(*keys, wecom.corp_id))


async def _slack_callback(visit: Checkup, secret: str) -> Finding:
    challenge, now = secrets.token_hex(8), str(int(visit.clock()))
    body = json.dumps({"type": "url_verification", "challenge": challenge})
    headers = {
        "Content-Type": "application/json",
        "X-Slack-Request-Timestamp": now,
        "X-Slack-Signature": SignatureVerifier(secret).generate_signature(timestamp=now, body=body),
    }
    return await _echoes(visit, "slack.callback", "POST", "/slack/events", challenge, data=body, headers=headers)


async def _wecom_callback(visit: Checkup, sealer: CallbackCipher) -> Finding:
    challenge, now, nonce = secrets.token_hex(8), str(int(visit.clock())), secrets.token_hex(8)
    sealed = sealer.seal(challenge.encode())
    query = {"msg_signature": sealer.signature(now, nonce, sealed), "timestamp": now, "nonce": nonce, "echostr": sealed}
    return await _echoes(visit, "wecom.callback", "GET", "/wecom/callback", challenge, params=query)


async def _echoes(visit: Checkup, check: str, verb: str, path: str, challenge: str, **request: Any) -> Finding:
    """Makes the platform's own check of the address, signed with our copy of the secret."""
    url = visit.config.public_url + path
    try:
        async with visit.session.request(verb, url, timeout=_TIMEOUT, allow_redirects=False, **request) as reply:
            if reply.status == 200 and challenge.encode() in await reply.read():
                return ok(check, f"{url} passes a signed check")
    except UNREACHABLE as error:
        return fault(check, f"{url} does not answer ({type(error).__name__})", _PROXY)
    fix = "restart the gateway if its secrets changed, and have the proxy leave the query, headers and body alone"
    return fault(check, f"{url} fails a signed check (HTTP {reply.status})", fix)


async def _json(session: aiohttp.ClientSession, url: str) -> Any:
    try:
        async with session.get(url, timeout=_TIMEOUT, allow_redirects=False) as reply:
            return await reply.json()
    except (*UNREACHABLE, ValueError):
        return None
