"""A simulator of Feishu's approvals: one app, one approval definition, and its events."""

import hashlib
import json
import os
import time
from base64 import b64encode
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from aiohttp import web
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from yarl import URL

from nodgate_bot.sandbox.server import Answer, Json, Platform, Reply, Server, json_object

_TOKEN_LIFE = 7200
_EVENT_DEADLINE = 3.0
_CHALLENGE_DEADLINE = 1.0

INVALID = 1390001
NO_DEFINITION = 1390002
NO_INSTANCE = 1390003
NO_USER = 1390004
SUBSCRIBED = 1390007
UUID_TAKEN = 60012


@dataclass
class Instance:
    """One approval in Feishu."""

    code: str
    uuid: str
    submitter: str
    text: str
    status: str = "PENDING"
    reverted: bool = False
    timeline: list[Json] = field(default_factory=list)


class FeishuSimulator(Server):
    """The API on a socket, and what people can do in Feishu."""

    app_id = "cli_simulated0001"
    app_secret = "simulated-feishu-app-secret"  # noqa: S105
    encrypt_key = "simulated-feishu-encrypt-key"
    verification_token = "simulated-feishu-verification-token"  # noqa: S105

    def __init__(self, now: Callable[[], float] = time.time) -> None:
        super().__init__(now, rate_limits=False)
        self.approvals = Approvals(self)
        self.tokens: dict[str, float] = {}
        self.event_url = ""

    @property
    def api_url(self) -> str:
        return f"{self.base_url}/open-apis/"

    async def verify_url(self) -> bool:
        """What Feishu does when an admin saves the address. It is encrypted, and not signed."""
        challenge = self.new_id("challenge")
        body = self._encrypt({"type": "url_verification", "challenge": challenge, "token": self.verification_token})
        reply = await self._call_app("POST", URL(self.event_url), _CHALLENGE_DEADLINE, body, {})
        return reply.ok and reply.json == {"challenge": challenge}

    def act(self, instance: Instance, move: str, user: str = "", comment: str = "", *, last: bool = True) -> None:
        """Add PASS, REJECT, AUTO_PASS or ROLLBACK to the timeline. No event is sent until `announce`."""
        if instance.status != "PENDING" or (user and user not in self.approvals.users):
            raise ValueError("Feishu offers this only to its own users, on a pending instance")
        instance.timeline.append({"type": move, "user_id": user, "comment": comment})
        if last:
            instance.status = {"PASS": "APPROVED", "AUTO_PASS": "APPROVED", "REJECT": "REJECTED"}[move]

    async def announce(self, instance: Instance, status: str | None = None) -> Reply | None:
        """Send `approval_instance`, if the app has subscribed."""
        if not self.approvals.subscribed:
            return None
        return await self._call_app("POST", URL(self.event_url), _EVENT_DEADLINE, *self.event(instance, status))

    def event(self, instance: Instance, status: str | None = None) -> tuple[bytes, dict[str, str]]:
        event = {
            "type": "approval_instance",
            "app_id": self.app_id,
            "approval_code": self.approvals.code,
            "instance_code": instance.code,
            "status": status or instance.status,
            "uuid": instance.uuid,
        }
        envelope = {"type": "event_callback", "uuid": self.new_id("event"), "token": self.verification_token}
        body = self._encrypt(envelope | {"ts": str(self.now()), "event": event})
        timestamp = str(int(self.now()))
        nonce = self.new_id("")
        return body, {
            "Content-Type": "application/json",
            "X-Lark-Request-Timestamp": timestamp,
            "X-Lark-Request-Nonce": nonce,
            "X-Lark-Signature": hashlib.sha256(f"{timestamp}{nonce}{self.encrypt_key}".encode() + body).hexdigest(),
        }

    def _encrypt(self, message: Json) -> bytes:
        plain = json.dumps(message).encode()
        iv = os.urandom(16)
        short = 16 - len(plain) % 16
        cipher = Cipher(algorithms.AES(hashlib.sha256(self.encrypt_key.encode()).digest()), modes.CBC(iv)).encryptor()
        sealed = iv + cipher.update(plain + bytes([short]) * short) + cipher.finalize()
        return json.dumps({"encrypt": b64encode(sealed).decode()}).encode()

    def _routes(self) -> list[web.RouteDef]:
        base = "/open-apis/approval/v4"
        approvals = self.approvals
        return [
            web.post("/open-apis/auth/v3/tenant_access_token/internal", self._handler("token", self._grant)),
            web.post(f"{base}/approvals/{{approval_code}}/subscribe", self._handler("subscribe", approvals.subscribe)),
            web.post(f"{base}/instances", self._handler("create", approvals.create)),
            web.post(f"{base}/instances/cancel", self._handler("cancel", approvals.cancel)),
            web.get(f"{base}/instances/{{instance_code}}", self._handler("get", approvals.get)),
        ]

    def _grant(self, arguments: Json) -> Json:
        if (arguments.get("app_id"), arguments.get("app_secret")) != (self.app_id, self.app_secret):
            raise Refused(10014, "app secret invalid")
        token = self.new_id("t-")
        self.tokens[token] = self.now() + _TOKEN_LIFE
        return {"tenant_access_token": token, "expire": _TOKEN_LIFE}

    def _handler(self, name: str, do: Callable[[Json], Json]) -> Callable[[web.Request], Awaitable[web.Response]]:
        async def handle(request: web.Request) -> web.Response:
            body = json_object(await request.read() or b"{}")
            arguments = (body or {}) | dict(request.query) | dict(request.match_info)
            token = request.headers.get("Authorization", "").removeprefix("Bearer ")

            def process() -> Answer:
                try:
                    if name != "token" and self.tokens.get(token, 0) <= self.now():
                        raise Refused(99991663, "invalid access token")
                    if body is None or (body and request.content_type != "application/json"):
                        raise Refused(INVALID, "the body must be JSON")
                    result = do(arguments)
                except Refused as refusal:
                    return Answer({"code": refusal.code, "msg": str(refusal)}, 400)
                return Answer({"code": 0, "msg": "success"} | (result if name == "token" else {"data": result}))

            return await self._serve(
                request, name, arguments, process, lambda code: Answer({"code": int(code), "msg": "injected"}, 400)
            )

        return handle


class Approvals:
    """Feishu's rules for instances. The definition has one paragraph widget, whose custom id is `action`."""

    code = "7A1B0C2D-0000-4000-8000-00000000F00D"

    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self.users: set[str] = set()
        self.instances: list[Instance] = []
        self.subscribed = False

    def subscribe(self, arguments: Json) -> Json:
        self._require_definition(arguments)
        if self.subscribed:
            raise Refused(SUBSCRIBED, "subscription existed")
        self.subscribed = True
        return {}

    def create(self, arguments: Json) -> Json:
        self._require_definition(arguments)
        if arguments.get("user_id") not in self.users:
            raise Refused(NO_USER, "user not found")
        text = _text_in(arguments.get("form"))
        uuid = arguments.get("uuid", self._platform.new_id("uuid"))
        if not (isinstance(uuid, str) and 1 <= len(uuid) <= 64):
            raise Refused(INVALID, "uuid is invalid")
        if any(each.uuid.lower() == uuid.lower() for each in self.instances):
            raise Refused(UUID_TAKEN, "uuid conflict")
        instance = Instance(self._platform.new_id("INSTANCE-"), uuid, arguments["user_id"], text)
        instance.timeline.append({"type": "START", "user_id": instance.submitter})
        self.instances.append(instance)
        return {"instance_code": instance.code}

    def get(self, arguments: Json) -> Json:
        instance = self._find(arguments)
        widget = {"id": "widget1", "custom_id": "action", "type": "textarea", "value": instance.text}
        return {
            "approval_code": self.code,
            "instance_code": instance.code,
            "uuid": instance.uuid,
            "user_id": instance.submitter,
            "status": instance.status,
            "reverted": instance.reverted,
            "form": json.dumps([widget]),
            "timeline": list(instance.timeline),
        }

    def cancel(self, arguments: Json) -> Json:
        self._require_definition(arguments)
        instance = self._find(arguments)
        # Without `user_id_type`, the id is read as an open id.
        if (arguments.get("user_id_type"), arguments.get("user_id")) != ("user_id", instance.submitter):
            raise Refused(NO_USER, "user not found")
        if instance.status != "PENDING":
            raise Refused(INVALID, "the instance has ended")
        instance.status = "CANCELED"
        instance.timeline.append({"type": "CANCEL", "user_id": instance.submitter})
        return {}

    def _find(self, arguments: Json) -> Instance:
        wanted = str(arguments.get("instance_code"))
        for instance in self.instances:
            if wanted == instance.code or wanted.lower() == instance.uuid.lower():
                return instance
        raise Refused(NO_INSTANCE, "instance code not found")

    def _require_definition(self, arguments: Json) -> None:
        if arguments.get("approval_code") != self.code:
            raise Refused(NO_DEFINITION, "approval code not found")


class Refused(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


def _text_in(form: object) -> str:
    match json.loads(form) if isinstance(form, str) and form.startswith("[") else None:
        case [{"id": "widget1" | "action", "type": "textarea", "value": str(text)}] if text:
            return text
    raise Refused(INVALID, "form must be a JSON string that fills the definition's widgets")
