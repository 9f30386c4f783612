"""The running bridge: it keeps a Feishu instance in step with each of the gateway's requests.

An event from either side is written to the Ledger and acknowledged at once. The Follower acts on it afterwards.
Every step can be repeated, so a crash anywhere is harmless.
"""

import asyncio
import sqlite3
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import structlog
from aiohttp import web
from pydantic import Field
from standardwebhooks import Webhook, WebhookVerificationError

from nodgate_bot.config.loading import read_document
from nodgate_bot.outbound import new_session
from nodgate_bot.platforms.feishu.bridge import gateway
from nodgate_bot.platforms.feishu.bridge.api import Approvals, ApprovalSettings, Instance
from nodgate_bot.platforms.feishu.bridge.gateway import GatewayClient, GatewaySettings
from nodgate_bot.platforms.feishu.callbacks import is_url_check, open_callback
from nodgate_bot.platforms.feishu.client import FeishuClient
from nodgate_bot.setting_types import Host
from nodgate_engine.errors import Conflict, Unavailable
from nodgate_engine.expressions.rendering import MASK
from nodgate_engine.ports import Clock
from nodgate_engine.records import backoff
from nodgate_engine.values import Setting

_log = structlog.get_logger()

_MAX_BODY_BYTES = 16 * 2**20

_CHECK_EVERY = 600.0
"""An event only brings the next check forward, so one that is lost costs this much time and no more."""
_GIVE_UP_AFTER = 86400.0
"""Counted from the end of the request."""
_LONGEST_NOTE = 2000
_UNDECIDED_ENDS = ("CANCELED", "DELETED", "REVERTED")

# Longer than the gateway goes on retrying, so that a late `request.opened` still finds its request ended.
_KEEP_FOR = 7 * 86400.0
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS requests (
        id TEXT PRIMARY KEY,
        fingerprint TEXT NOT NULL DEFAULT '',
        text TEXT NOT NULL DEFAULT '',
        ends_at REAL NOT NULL,
        instance TEXT UNIQUE,
        failures INTEGER NOT NULL DEFAULT 0,
        due_at REAL -- NULL once nothing is left to do
    );
    CREATE INDEX IF NOT EXISTS requests_by_due_time ON requests (due_at, ends_at);
"""


class ServerSettings(Setting):
    host: Host = "127.0.0.1"
    port: int = Field(default=8090, ge=0, le=65535)


class Settings(Setting):
    """The bridge's own configuration file."""

    server: ServerSettings = ServerSettings()
    state: Path = Path("feishu-bridge.db")
    gateway: GatewaySettings
    feishu: ApprovalSettings

    def redact(self, line: str) -> str:
        gateway = self.gateway
        feishu = self.feishu
        ours = (gateway.secret, *gateway.events_secret)
        for secret in (*ours, feishu.app_secret, feishu.encrypt_key, feishu.verification_token):
            line = line.replace(secret.get_secret_value(), MASK)
        return line


def load_settings(path: Path) -> Settings:
    settings = read_document(path).parse(Settings)
    return settings.model_copy(update={"state": path.resolve().parent / settings.state})


@asynccontextmanager
async def run_bridge(settings: Settings, clock: Clock = time.time) -> AsyncIterator["Bridge"]:
    """Serve the bridge until the block ends."""
    async with AsyncExitStack() as stack:
        session = await stack.enter_async_context(new_session())
        ledger = Ledger(settings.state, clock)
        stack.callback(ledger.close)
        feishu = Approvals(settings.feishu, FeishuClient(settings.feishu, session, clock))
        await feishu.subscribe()
        gateway_client = GatewayClient(settings.gateway, session, clock)
        follower = Follower(ledger, feishu, gateway_client, settings.feishu.widget, clock)
        bridge = Bridge(settings, ledger, follower, asyncio.create_task(follower.run()))
        stack.push_async_callback(asyncio.wait, [bridge.following])
        stack.callback(bridge.following.cancel)
        app = web.Application(client_max_size=_MAX_BODY_BYTES)
        app.add_routes([web.post("/nodgate", bridge.from_gateway), web.post("/feishu", bridge.from_feishu)])
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=5, auto_decompress=False)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        host = settings.server.host
        port = settings.server.port
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise Conflict(f"cannot listen on {host}:{port}: {error.strerror}; change `server.port`") from None
        url_host = f"[{host}]" if ":" in host else host
        bridge.url = f"http://{url_host}:{runner.addresses[0][1]}"
        yield bridge


class TrackedRequest(NamedTuple):
    id: str
    fingerprint: str
    text: str
    ends_at: float
    instance: str | None
    failures: int


class Ledger:
    """What the bridge must remember across a restart: each request, its instance, and when to check it again.

    Each method commits before it returns.
    """

    def __init__(self, path: Path, clock: Clock) -> None:
        self._clock = clock
        try:
            path.touch(mode=0o600)
            self._db = sqlite3.connect(path, isolation_level=None)
            self._db.executescript(_SCHEMA)
        except (OSError, sqlite3.Error) as error:
            raise Unavailable(f"cannot use {path} ({error}); check `state`") from None

    def close(self) -> None:
        self._db.close()

    def add(self, request_id: str, fingerprint: str, text: str, expires_at: float) -> None:
        self._db.execute(
            "INSERT OR IGNORE INTO requests (id, fingerprint, text, ends_at, due_at) VALUES (?, ?, ?, ?, ?)",
            (request_id, fingerprint, text, expires_at, self._clock()),
        )

    def mark_ended(self, request_id: str) -> None:
        """Record that a request has ended, even an unknown one, as events come in any order."""
        self._db.execute(
            "INSERT INTO requests (id, ends_at) VALUES (:id, :now)"
            " ON CONFLICT (id) DO UPDATE SET ends_at = :now, due_at = min(due_at, :now)",
            {"id": request_id, "now": self._clock()},
        )

    def check_soon(self, instance: str) -> None:
        self._db.execute("UPDATE requests SET due_at = min(due_at, ?) WHERE instance = ?", (self._clock(), instance))

    def take_due(self, again_in: float) -> TrackedRequest | None:
        """Take a request that is due. Its next check is set now, so that an event during this one brings it forward."""
        now = self._clock()
        row = self._db.execute(
            "SELECT id, fingerprint, text, ends_at, instance, failures FROM requests"
            " WHERE due_at <= ? ORDER BY due_at LIMIT 1",
            (now,),
        ).fetchone()
        if row is None:
            return None
        self._db.execute("UPDATE requests SET due_at = ?, failures = 0 WHERE id = ?", (now + again_in, row[0]))
        return TrackedRequest(*row)

    def set_instance(self, request_id: str, instance: str) -> None:
        self._db.execute("UPDATE requests SET instance = ? WHERE id = ?", (instance, request_id))

    def retry_later(self, request: TrackedRequest, again_in: float) -> None:
        self._db.execute(
            "UPDATE requests SET due_at = min(due_at, ?), failures = ? WHERE id = ?",
            (self._clock() + again_in, request.failures + 1, request.id),
        )

    def finish(self, request_id: str) -> None:
        self._db.execute("UPDATE requests SET due_at = NULL, text = '' WHERE id = ?", (request_id,))
        self._db.execute("DELETE FROM requests WHERE due_at IS NULL AND ends_at < ?", (self._clock() - _KEEP_FOR,))


class Follower:
    """Checks each request that is due: creates or withdraws its instance, and sends the votes back."""

    def __init__(self, ledger: Ledger, feishu: Approvals, gateway: GatewayClient, widget: str, clock: Clock) -> None:
        self._ledger = ledger
        self._feishu = feishu
        self._gateway = gateway
        self._widget = widget
        self._clock = clock
        self.wake = asyncio.Event()

    async def run(self) -> None:
        while True:
            self.wake.clear()
            while request := self._ledger.take_due(_CHECK_EVERY):
                await self._check(request)
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self.wake.wait()

    async def _check(self, request: TrackedRequest) -> None:
        try:
            finished = await self._synchronise(request)
        except Exception as error:  # noqa: BLE001 - logged and tried again; one request must not stop the rest
            finished = self._clock() > request.ends_at + _GIVE_UP_AFTER
            traceback = None if isinstance(error, Unavailable) else error
            _log.error("bridge.failed", request=request.id, problem=str(error), given_up=finished, exc_info=traceback)
            self._ledger.retry_later(request, backoff(request.failures + 1))
        if finished:
            self._ledger.finish(request.id)

    async def _synchronise(self, request: TrackedRequest) -> bool:
        """Bring the instance and the request into step. Returns whether nothing is left to do."""
        ended = self._clock() >= request.ends_at
        key = str(uuid.uuid5(uuid.NAMESPACE_URL, f"nodgate:{request.id}"))
        code = request.instance
        if not code and not ended:
            code = await self._feishu.create(key, request.text)
        instance = await self._feishu.read(code or key)
        if instance is None:
            if ended:
                return True
            raise Unavailable("Feishu does not show the instance that it made")
        self._ledger.set_instance(request.id, instance.instance_code)
        if ended:
            if instance.status == "PENDING":
                await self._feishu.withdraw(instance.instance_code)
            return True
        if instance.reverted or instance.status in _UNDECIDED_ENDS:
            _log.warning("bridge.undecided", request=request.id, problem="its instance ended without a decision")
            return True
        if instance.status in ("APPROVED", "REJECTED"):
            await self._send_votes(request, instance)
            return True
        return False

    async def _send_votes(self, request: TrackedRequest, instance: Instance) -> None:
        approved = instance.status == "APPROVED"
        if approved and instance.value_of(self._widget) != request.text:
            _log.error("bridge.undecided", request=request.id, problem="its text was changed in Feishu")
            return
        for decider in instance.deciders:
            answer = {
                "fingerprint": request.fingerprint,
                "actor": decider.user_id,
                "approved": approved,
                "externalId": instance.instance_code,
            }
            result = await self._gateway.send(request.id, answer | {"note": decider.comment[:_LONGEST_NOTE]})
            if result.get("reason") == "invalid-answer":  # a comment that the form refuses must not cost the vote
                result = await self._gateway.send(request.id, answer)
            if result.get("status", "pending") != "pending" or result.get("reason") == "closed":
                return
            if "status" not in result:
                _log.warning("bridge.refused", request=request.id, actor=decider.user_id, problem=result.get("message"))
        _log.warning("bridge.undecided", request=request.id, problem="Feishu's votes did not meet the policy")


@dataclass
class Bridge:
    """The routes that take the gateway's events and Feishu's callbacks."""

    settings: Settings
    ledger: Ledger
    follower: Follower
    following: asyncio.Task[None]
    """Ends only if the state file fails."""
    url: str = ""

    async def from_gateway(self, request: web.Request) -> web.Response:
        event = self._verify_event(await request.read(), dict(request.headers))
        if event is None:
            return web.Response(status=401, text="not signed with `gateway.events_secret` in the last five minutes")
        if event["type"].startswith("request."):
            self._record_event(event["type"], event["data"])
            self.follower.wake.set()
        return web.Response(status=204)

    async def from_feishu(self, request: web.Request) -> web.Response:
        key = self.settings.feishu.encrypt_key.get_secret_value()
        token = self.settings.feishu.verification_token.get_secret_value()
        message = open_callback(key, token, request.headers, await request.read())
        if message is None:
            return web.Response(status=401, text="check `feishu.encrypt_key` and `feishu.verification_token`")
        if is_url_check(message):
            return web.json_response({"challenge": message.get("challenge")})
        # Its status is not believed: the instance is read again, so a replayed event changes nothing.
        code = message.get("event", {}).get("instance_code")
        if isinstance(code, str):
            self.ledger.check_soon(code)
            self.follower.wake.set()
        return web.json_response({})

    def _verify_event(self, body: bytes, headers: dict[str, str]) -> Any:
        for secret in self.settings.gateway.events_secret:
            with suppress(WebhookVerificationError, ValueError):
                return Webhook(secret.get_secret_value()).verify(body, headers)
        return None

    def _record_event(self, kind: str, request: dict[str, Any]) -> None:
        if request["status"] != "pending" or kind == "request.changes_requested":
            self.ledger.mark_ended(request["requestId"])
        elif kind == "request.opened" and self.settings.gateway.system in request["systems"]:
            text = gateway.request_text(request)
            problem = gateway.reason_not_to_show(request, text)
            if problem:
                _log.warning("bridge.not_shown", request=request["requestId"], problem=problem)
            else:
                expires_at = datetime.fromisoformat(request["expiresAt"]).timestamp()
                self.ledger.add(request["requestId"], request["fingerprint"], text, expires_at)
