"""Feishu's side of the bridge: the calls that it makes, and the callbacks that it verifies.

The signature, encryption, subscription and statuses follow Feishu's documentation. The rest is assumed, here and in
the simulator alike:

- A paragraph widget takes 10,000 characters, can be filled by its custom id, and returns them unchanged.
- An instance's timeline has PASS and REJECT entries, with `user_id` and `comment`.
- Subscribing twice gives code 1390007, an unknown uuid 1390003 and a bad token 99991663.
- The check of the callback address comes encrypted and unsigned.
- The submitter may withdraw a pending instance.
"""

import hashlib
import hmac
import json
from base64 import b64decode
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import aiohttp
from cryptography.hazmat.primitives import padding
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from pydantic import BaseModel, Field

from nodgate._network import cause_of
from nodgate_bot.setting_types import Secret, WebAddress
from nodgate_engine.errors import Unavailable
from nodgate_engine.ports import Clock
from nodgate_engine.values import Setting, parse_json

_UUID_TAKEN = 60012
_NO_SUCH_INSTANCE = 1390003
_ALREADY_SUBSCRIBED = 1390007
_BAD_TOKEN = (99991661, 99991663)


class FeishuSettings(Setting):
    app_id: str = Field(min_length=1)
    app_secret: Secret
    encrypt_key: Secret
    verification_token: Secret
    approval_code: str = Field(min_length=1)
    submitter: str = Field(min_length=1)
    widget: str = Field(default="action", min_length=1)
    api_url: WebAddress = "https://open.feishu.cn/open-apis/"


class TimelineEntry(BaseModel):
    """One thing that happened to an instance, such as PASS, REJECT or ROLLBACK."""

    type: str
    user_id: str = ""
    comment: str = ""


class Instance(BaseModel):
    """Feishu's record of one approval, which stands for one of the gateway's requests."""

    instance_code: str
    status: str
    form: str
    reverted: bool = False
    timeline: list[TimelineEntry] = []

    def value_of(self, widget: str) -> object:
        widgets = json.loads(self.form)
        return next((each.get("value") for each in widgets if widget in (each.get("id"), each.get("custom_id"))), None)

    @property
    def deciders(self) -> list[TimelineEntry]:
        """The people whose own acts gave the final status. A step that passed by itself is nobody's vote."""
        wanted = "PASS" if self.status == "APPROVED" else "REJECT"
        sent_back = [index for index, entry in enumerate(self.timeline) if entry.type.startswith("ROLLBACK")]
        last_round = self.timeline[max(sent_back, default=0) :]
        return [entry for entry in last_round if entry.type == wanted and entry.user_id]


class FeishuClient:
    """Each method raises Unavailable if Feishu cannot be reached, or refuses."""

    def __init__(self, settings: FeishuSettings, session: aiohttp.ClientSession, clock: Clock) -> None:
        self._settings = settings
        self._session = session
        self._clock = clock
        self._token = ""
        self._renew_at = 0.0

    async def subscribe(self) -> None:
        path = f"approvals/{quote(self._settings.approval_code, safe='')}/subscribe"
        await self._call("POST", path, {}, harmless=_ALREADY_SUBSCRIBED)

    async def create(self, uuid: str, text: str) -> str | None:
        """Create an instance and return its code, or None if this `uuid` has made one before."""
        settings = self._settings
        body = {
            "approval_code": settings.approval_code,
            "user_id": settings.submitter,
            "form": json.dumps([{"id": settings.widget, "type": "textarea", "value": text}], ensure_ascii=False),
            "uuid": uuid,
            "allow_resubmit": False,
            "allow_submit_again": False,
        }
        data = await self._call("POST", "instances", body, harmless=_UUID_TAKEN)
        return None if data is None else str(data["instance_code"])

    async def read(self, code_or_uuid: str) -> Instance | None:
        data = await self._call("GET", f"instances/{quote(code_or_uuid, safe='')}", None, harmless=_NO_SUCH_INSTANCE)
        return None if data is None else Instance.model_validate(data)

    async def withdraw(self, code: str) -> None:
        settings = self._settings
        body = {"approval_code": settings.approval_code, "instance_code": code, "user_id": settings.submitter}
        await self._call("POST", "instances/cancel?user_id_type=user_id", body)

    async def _call(self, method: str, path: str, body: Any, harmless: int | None = None) -> dict[str, Any] | None:
        """Call an approval method. Returns its data, or None if it answers with the error code `harmless`."""
        if self._clock() >= self._renew_at:
            app = {"app_id": self._settings.app_id, "app_secret": self._settings.app_secret.get_secret_value()}
            granted = await self._send("POST", "auth/v3/tenant_access_token/internal", app, {})
            self._token = granted["tenant_access_token"]
            self._renew_at = self._clock() + granted["expire"] - 60
        headers = {"Authorization": f"Bearer {self._token}"}
        answer = await self._send(method, f"approval/v4/{path}", body, headers, harmless)
        return None if answer["code"] else dict(answer.get("data") or {})

    async def _send(
        self, method: str, path: str, body: Any, headers: dict[str, str], harmless: int | None = None
    ) -> dict[str, Any]:
        url = f"{self._settings.api_url.rstrip('/')}/{path}"
        try:
            async with self._session.request(method, url, json=body, headers=headers, allow_redirects=False) as reply:
                answer: dict[str, Any] = await reply.json()
            code = answer["code"]
        except (aiohttp.ClientError, TimeoutError, ValueError, LookupError, TypeError) as error:
            raise Unavailable(f"Feishu gave no usable answer ({cause_of(error)})") from None
        if code in _BAD_TOKEN:
            self._renew_at = 0.0
        if code not in (0, harmless):
            said = str(answer.get("msg"))
            if self._token:
                said = said.replace(self._token, "[redacted]")
            raise Unavailable(f"Feishu refused {path} with code {code}: {said[:200]!r}")
        return answer


def verify_callback(settings: FeishuSettings, headers: Mapping[str, str], body: bytes) -> dict[str, Any] | None:
    """Decrypt a callback and check who sent it.

    Every kind of failure gives None, so that a stranger learns nothing from the padding.
    """
    key = settings.encrypt_key.get_secret_value()
    try:
        message = parse_json(_decrypt(key, b64decode(parse_json(body)["encrypt"])))
        if message.get("type") == "url_verification":  # the one call that comes unsigned
            given = message["token"]
            expected = settings.verification_token.get_secret_value()
        else:
            signed = headers["X-Lark-Request-Timestamp"] + headers["X-Lark-Request-Nonce"] + key
            given = headers["X-Lark-Signature"]
            expected = hashlib.sha256(signed.encode() + body).hexdigest()
        return message if hmac.compare_digest(given.encode(), expected.encode()) else None
    except (ValueError, LookupError, TypeError, AttributeError):
        return None


def _decrypt(key: str, sealed: bytes) -> bytes:
    decryptor = Cipher(algorithms.AES(hashlib.sha256(key.encode()).digest()), modes.CBC(sealed[:16])).decryptor()
    unpadder = padding.PKCS7(128).unpadder()
    return unpadder.update(decryptor.update(sealed[16:]) + decryptor.finalize()) + unpadder.finalize()
