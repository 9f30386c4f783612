"""The gateway's side of the bridge: a request as text for Feishu, and a signed answer on the way back."""

import secrets
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import Any
from urllib.parse import quote

import aiohttp
from http_message_signatures import HTTPMessageSigner, MappingKeyResolver, algorithms
from yarl import URL

from nodgate._network import cause_of
from nodgate_bot.config.settings import SharedSecret, SystemName, WebhookSecrets
from nodgate_bot.platforms.text import visible
from nodgate_bot.setting_types import WebAddress
from nodgate_engine.errors import Unavailable
from nodgate_engine.ports import Clock
from nodgate_engine.values import Setting, dump_json

MOST_CHARACTERS = 10_000
# One text is read by every approver, whatever their language, so its labels are in both.
_UNDO = {"compensated": "可补偿 Can be compensated", "irreversible": "不可撤销 Cannot be undone"}


class GatewaySettings(Setting):
    url: WebAddress
    system: SystemName = "feishu"
    secret: SharedSecret
    events_secret: WebhookSecrets


class GatewayClient:
    def __init__(self, settings: GatewaySettings, session: aiohttp.ClientSession, clock: Clock) -> None:
        self._settings = settings
        self._session = session
        self._clock = clock
        keys = {settings.system: settings.secret.get_secret_value().encode()}
        self._signer = HTTPMessageSigner(
            signature_algorithm=algorithms.HMAC_SHA256,
            key_resolver=MappingKeyResolver(public_keys={}, private_keys=keys),
        )

    async def send(self, request_id: str, answer: dict[str, Any]) -> dict[str, Any]:
        """Send a signed answer, and return the gateway's reply. Raises Unavailable if it is worth trying again."""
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
                result: dict[str, Any] = await reply.json()
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise Unavailable(f"the gateway gave no usable answer ({cause_of(error)})") from None
        if reply.status not in (200, 400, 403, 409):
            raise Unavailable(f"the gateway answered {reply.status}: {result.get('message')}")
        return result


def request_text(request: dict[str, Any]) -> str:
    """The text of the Feishu instance for a `request.opened` event."""
    parts = {
        "请求 Request": f"{request['title']}\n{request['message']}".strip(),
        "批准后执行 If approved": "\n\n".join(map(_action_text, request["actions"])) or "无 Nothing is sent",
        "拒绝后执行 If rejected": "\n\n".join(map(_action_text, request["onDecline"])),
        "来源 From": f"{request['workflow']} · {request['requester']}\n{request['url']}",
        "截止 Expires": request["expiresAt"],
    }
    # A draft cannot hold its own fingerprint, so cannot forge a heading.
    mark = request["fingerprint"][:12]
    text = "\n\n".join(f"【{heading} · {mark}】\n{body}" for heading, body in parts.items() if body)
    return visible(text.replace("\r\n", "\n"))


def reason_not_to_show(request: dict[str, Any], text: str) -> str | None:
    """Why nobody could rightly decide this request in Feishu, or None if they can."""
    if len(text) > MOST_CHARACTERS:
        return f"it is over {MOST_CHARACTERS:,} characters, and is never shown in part"
    if request.get("files"):
        return "it has files, which Feishu would not show"
    fields = request["form"].get("properties", {})
    for name in request["form"].get("required", ()):
        if name != "approved" and not (isinstance(fields.get(name), dict) and "default" in fields[name]):
            return f"its form requires `{name}`, which Feishu does not ask for"
    return None


def _action_text(action: dict[str, Any]) -> str:
    lines = [
        action["summary"],
        f"{action['method']} {action['where']}",
        *(f"{name}: {value}" for name, value in action["headers"].items()),
        action["mentions"] and f"提及 Mentions: {', '.join(action['mentions'])}",
        action["cost"] and f"成本 Cost: {action['cost']}",
        action["conditional"] and "视条件执行 Depends on a condition",
        action["repeated"] and "可能多次执行 May be repeated",
        _UNDO.get(action["undo"]),
        action["text"],
    ]
    return "\n".join(filter(None, lines))
