"""The running bridge. Each side's news is written down and acknowledged at once, and acted on afterwards."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import structlog
from aiohttp import web
from standardwebhooks import Webhook, WebhookVerificationError

from nodgate_bot.feishu import callbacks, showing
from nodgate_bot.feishu.answering import Answerer
from nodgate_bot.feishu.following import Follower
from nodgate_bot.feishu.ledger import Ledger
from nodgate_bot.feishu.open_api import OpenApi
from nodgate_bot.feishu.settings import Settings
from nodgate_bot.outbound import new_session
from nodgate_engine.errors import Conflict
from nodgate_engine.ports import Clock

_log = structlog.get_logger()

_MAX_BODY_BYTES = 16 * 2**20


@dataclass
class Bridge:
    settings: Settings
    ledger: Ledger
    follower: Follower
    following: asyncio.Task[None]
    """Ends only if the state file fails."""
    url: str = ""

    async def from_gateway(self, request: web.Request) -> web.Response:
        event = self._verified(await request.read(), dict(request.headers))
        if event is None:
            return web.Response(status=401, text="not signed with `gateway.events_secret` in the last five minutes")
        if event["type"].startswith("request."):
            self._note(event["type"], event["data"])
            self.follower.wake.set()
        return web.Response(status=204)

    async def from_feishu(self, request: web.Request) -> web.Response:
        message = callbacks.verified(self.settings.feishu, request.headers, await request.read())
        if message is None:
            return web.Response(status=401, text="check `feishu.encrypt_key` and `feishu.verification_token`")
        if message.get("type") == "url_verification":
            return web.json_response({"challenge": message.get("challenge")})
        # Its status is not believed: the instance is read again, so a replayed event changes nothing.
        if isinstance(code := message.get("event", {}).get("instance_code"), str):
            self.ledger.moved(code)
            self.follower.wake.set()
        return web.json_response({})

    def _verified(self, body: bytes, headers: dict[str, str]) -> Any:
        for secret in self.settings.gateway.events_secret:
            with suppress(WebhookVerificationError, ValueError):
                return Webhook(secret.get_secret_value()).verify(body, headers)
        return None

    def _note(self, kind: str, request: dict[str, Any]) -> None:
        if request["status"] != "pending":
            self.ledger.ended(request["requestId"])
        elif kind == "request.opened" and self.settings.gateway.system in request["systems"]:
            text = showing.text_of(request)
            if problem := showing.obstacle(request, text):
                _log.warning("bridge.not_shown", request=request["requestId"], problem=problem)
            else:
                expires_at = datetime.fromisoformat(request["expiresAt"]).timestamp()
                self.ledger.opened(request["requestId"], request["fingerprint"], text, expires_at)


@asynccontextmanager
async def bridging(settings: Settings, clock: Clock = time.time) -> AsyncIterator[Bridge]:
    async with AsyncExitStack() as stack:
        session = await stack.enter_async_context(new_session())
        ledger = Ledger(settings.state, clock)
        stack.callback(ledger.close)
        feishu = OpenApi(settings.feishu, session, clock)
        await feishu.subscribe()
        follower = Follower(ledger, feishu, Answerer(settings.gateway, session, clock), settings.feishu.widget, clock)
        bridge = Bridge(settings, ledger, follower, asyncio.create_task(follower.run()))
        stack.push_async_callback(asyncio.wait, [bridge.following])
        stack.callback(bridge.following.cancel)
        app = web.Application(client_max_size=_MAX_BODY_BYTES)
        app.add_routes([web.post("/nodgate", bridge.from_gateway), web.post("/feishu", bridge.from_feishu)])
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=5, auto_decompress=False)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        host, port = settings.server.host, settings.server.port
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise Conflict(f"cannot listen on {host}:{port}: {error.strerror}; change `server.port`") from None
        bridge.url = f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}"
        yield bridge
