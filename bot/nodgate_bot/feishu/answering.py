"""Carries one person's decision to the gateway, signed."""

import secrets
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import Any
from urllib.parse import quote

import aiohttp
from http_message_signatures import HTTPMessageSigner, MappingKeyResolver, algorithms
from yarl import URL

from nodgate_bot.feishu.settings import GatewaySettings
from nodgate_engine.errors import Unavailable
from nodgate_engine.ports import Clock
from nodgate_engine.values import dump_json


class Answerer:
    def __init__(self, settings: GatewaySettings, session: aiohttp.ClientSession, clock: Clock) -> None:
        self._settings, self._session, self._clock = settings, session, clock
        keys = {settings.system: settings.secret.get_secret_value().encode()}
        self._signer = HTTPMessageSigner(
            signature_algorithm=algorithms.HMAC_SHA256,
            key_resolver=MappingKeyResolver(public_keys={}, private_keys=keys),
        )

    async def send(self, request_id: str, answer: dict[str, Any]) -> dict[str, Any]:
        """The gateway's verdict. Raises Unavailable if another try could get a different one."""
        url = f"{str(URL(self._settings.url)).rstrip('/')}/api/requests/{quote(request_id, safe='')}/answer"
        body = dump_json(answer).encode()
        message = SimpleNamespace(method="POST", url=url, headers={"Content-Type": "application/json"})
        self._signer.sign(
            message,
            key_id=self._settings.system,
            created=datetime.fromtimestamp(self._clock(), UTC),
            nonce=secrets.token_urlsafe(24),
            body=body,
        )
        try:
            async with self._session.post(url, data=body, headers=message.headers, allow_redirects=False) as reply:
                verdict: dict[str, Any] = await reply.json()
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise Unavailable(f"the gateway gave no usable answer ({type(error).__name__})") from None
        if reply.status not in (200, 400, 403, 409):
            raise Unavailable(f"the gateway answered {reply.status}: {verdict.get('message')}")
        return verdict
