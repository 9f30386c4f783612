"""Sends, answers and changes the app's messages, inside Feishu's rates. Cards and reports are counted together."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from nodgate_bot.platforms.feishu.client import FeishuClient, Json, RateLimited, segment
from nodgate_bot.platforms.pacing import Pace
from nodgate_engine.errors import TryLater
from nodgate_engine.values import dump_json, sha256

PER_TARGET = ((5, 1.0),)
"""For the messages to one person or chat."""
PER_ENDPOINT = ((50, 1.0), (1000, 60.0))
SENDS = "feishu sends"
"""The window that every new message counts in."""
UUID_LASTS = 55 * 60.0
"""Safely inside the hour for which Feishu knows a `uuid`."""
_UUID_LENGTH = 40


def uuid_of(*parts: object) -> str:
    """Made of what is stored before anything is sent, so that every try has the same one, even after a crash."""
    return sha256(dump_json(parts))[:_UUID_LENGTH]


def window_of(target: str) -> str:
    return f"feishu:{target}"


def id_type_of(target: str) -> str:
    return "chat_id" if target.startswith("oc_") else "open_id"


class Messages:
    """Each method raises TryLater or Refused. Tries that share a `uuid` make one message, for an hour."""

    def __init__(self, api: FeishuClient, pace: Pace) -> None:
        self._api = api
        self._pace = pace

    async def send(self, target: str, kind: str, content: Json, uuid: str) -> str:
        """Send to an `ou_` or `oc_` id. Returns the message's id."""
        await self._pace(window_of(target), PER_TARGET)
        await self._pace(SENDS, PER_ENDPOINT)
        body = {"receive_id": target, "msg_type": kind, "content": dump_json(content), "uuid": uuid}
        with _others_in_line("address"):
            return _id_in(await self._api.call("POST", "im/v1/messages", body, receive_id_type=id_type_of(target)))

    async def reply(self, target: str, message_id: str, kind: str, content: Json, uuid: str, **options: Any) -> str:
        """Answer a message that was sent to `target`. Returns the new message's id."""
        await self._pace(window_of(target), PER_TARGET)
        await self._pace("feishu replies", PER_ENDPOINT)
        body = {"msg_type": kind, "content": dump_json(content), "uuid": uuid, **options}
        return _id_in(await self._api.call("POST", f"im/v1/messages/{segment(message_id)}/reply", body))

    async def patch(self, message_id: str, card: Json) -> None:
        """One job at a time changes a card, which keeps it inside its own rate."""
        await self._pace("feishu edits", PER_ENDPOINT)
        with _others_in_line("edits"):
            await self._api.call("PATCH", f"im/v1/messages/{segment(message_id)}", {"content": dump_json(card)})


@contextmanager
def _others_in_line(line: Literal["address", "edits"]) -> Iterator[None]:
    """An endpoint's limit stops every card, so they wait in a line that takes their callers in turn."""
    try:
        yield
    except RateLimited as limited:
        raise RateLimited(str(limited), limited.after, line) from None


def _id_in(sent: Json) -> str:
    message_id = sent.get("message_id")
    if not isinstance(message_id, str) or not message_id:
        raise TryLater("Feishu's answer to a message holds no `message_id`")
    return message_id
