"""Feishu's side of the bridge: the calls that it makes to the approval product.

The subscription and the statuses follow Feishu's documentation. The rest is assumed, here and in
the simulator alike:

- A paragraph widget takes 10,000 characters, can be filled by its custom id, and returns them unchanged.
- An instance's timeline has PASS and REJECT entries, with `user_id` and `comment`.
- Subscribing twice gives code 1390007, and an unknown uuid 1390003.
- The submitter may withdraw a pending instance.
"""

import json
from typing import Any

from pydantic import BaseModel, Field

from nodgate_bot.platforms.feishu.client import FeishuClient, Json, Refused, segment
from nodgate_bot.platforms.feishu.settings import AppSettings
from nodgate_bot.setting_types import Secret
from nodgate_engine.errors import TryLater, Unavailable

_UUID_TAKEN = 60012
_NO_SUCH_INSTANCE = 1390003
_ALREADY_SUBSCRIBED = 1390007


class ApprovalSettings(AppSettings):
    encrypt_key: Secret
    verification_token: Secret
    approval_code: str = Field(min_length=1)
    submitter: str = Field(min_length=1)
    widget: str = Field(default="action", min_length=1)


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


class Approvals:
    """Each method raises Unavailable if Feishu cannot be reached, or refuses."""

    def __init__(self, settings: ApprovalSettings, api: FeishuClient) -> None:
        self._settings = settings
        self._api = api

    async def subscribe(self) -> None:
        path = f"approvals/{segment(self._settings.approval_code)}/subscribe"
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
        data = await self._call("GET", f"instances/{segment(code_or_uuid)}", None, harmless=_NO_SUCH_INSTANCE)
        return None if data is None else Instance.model_validate(data)

    async def withdraw(self, code: str) -> None:
        settings = self._settings
        body = {"approval_code": settings.approval_code, "instance_code": code, "user_id": settings.submitter}
        await self._call("POST", "instances/cancel", body, user_id_type="user_id")

    async def _call(self, method: str, path: str, body: Any, harmless: int | None = None, **query: str) -> Json | None:
        """Call an approval method. Returns its data, or None if it answers with the error code `harmless`."""
        try:
            return await self._api.call(method, f"approval/v4/{path}", body, **query)
        except (TryLater, Refused) as error:
            if isinstance(error, Refused) and error.code == harmless:
                return None
            raise Unavailable(str(error)) from None
