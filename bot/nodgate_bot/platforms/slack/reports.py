"""Reports to Slack: as the app to a channel or a person, or through an incoming webhook."""

from collections.abc import Sequence
from typing import Any

from nodgate_bot.markdown import Document
from nodgate_bot.platforms.reports import Message, Recipient, Wire
from nodgate_bot.platforms.slack import markdown, uploads
from nodgate_bot.platforms.slack.blocks import NO_LINKS
from nodgate_bot.platforms.slack.client import SlackClient
from nodgate_bot.platforms.slack.webhook import SlackApp, SlackWebhook
from nodgate_bot.platforms.text import visible
from nodgate_engine.calls import Outgoing, Reply, ReportPart, Upload
from nodgate_engine.errors import Undeliverable
from nodgate_engine.files import File
from nodgate_engine.ports import Chunks

_EVENT_TYPE = "nodgate_report"
_CLOCK_SKEW = 300
_MOST_PAGES = 5


class _Slack(Recipient):
    most_messages = 6  # each table ends a message, however short

    def messages(self, document: Document) -> list[ReportPart]:
        parts = []
        for blocks in markdown.messages(document):
            notification = markdown.notification(blocks)
            parts.append(ReportPart(message={"text": notification, "blocks": blocks, **NO_LINKS}, text=notification))
        return parts

    def mention(self, text: str, accounts: Sequence[str], *, everyone: bool) -> Message:
        pings = ["<!channel>"] if everyone else []
        pings += [f"<@{account}>" for account in accounts]
        return {"text": " ".join([*pings, text])}


class IncomingWebhook(_Slack):
    format = SlackWebhook.name
    why_no_files = "a Slack incoming webhook has no upload; send it as the app, to `slack:CHANNEL_ID`"


class Conversation(_Slack):
    """A channel, or the direct messages with one person. Files go in the thread of the report's first message."""

    format = SlackApp.name
    can_be_found = True

    def __init__(self, slack_id: str) -> None:
        self._id = slack_id
        self.kind = "channel"
        if slack_id.startswith(("U", "W", "D")):
            self.kind = "person"
            self.why_no_mentions = "a direct message notifies its reader anyway; send it in a step with no `mention`"

    def file_problem(self, file: File) -> str | None:
        return uploads.problem_with(file)

    async def upload(self, wire: Wire, file: File, chunks: Chunks) -> Upload:
        api = _api(wire)
        channel = await self._channel(api)
        file_id = await uploads.upload(api, file, chunks)
        content = {"files": [{"id": file_id, "title": visible(file.name)}], "channel_id": channel}
        return Upload(content=content, reference=file_id)

    async def send(self, wire: Wire, outgoing: Outgoing) -> Reply:
        if outgoing.upload:
            thread = _thread_of(outgoing)
            in_thread = {"thread_ts": thread} if thread else {}
            return await wire.post("/files.completeUploadExternal", outgoing.upload.content | in_thread)
        metadata = {"event_type": _EVENT_TYPE, "event_payload": {"operation": outgoing.key}}
        return await wire.post("/chat.postMessage", outgoing.message | {"channel": self._id, "metadata": metadata})

    async def find(self, wire: Wire, outgoing: Outgoing, since: float) -> dict[str, Any]:
        """Slack does not promise to list a shared file, so not seeing one proves nothing."""
        api = _api(wire)
        bot_id = (await api.installation()).bot_id
        where = {"channel": await self._channel(api), "oldest": f"{since - _CLOCK_SKEW:.6f}"}
        method = "conversations.history"
        if outgoing.upload and (thread := _thread_of(outgoing)):
            method = "conversations.replies"
            where["ts"] = thread
        cursor = None
        for _ in range(_MOST_PAGES):
            page = await api.call(method, include_all_metadata=True, limit=200, cursor=cursor, **where)
            for message in page["messages"]:
                if _is_part(message, outgoing, bot_id):
                    return {"found": True, "ts": message["ts"]}
            cursor = (page.get("response_metadata") or {}).get("next_cursor")
            if not cursor:
                return {} if outgoing.upload else {"found": False}
        return {}

    async def _channel(self, api: SlackClient) -> str:
        """A person's direct messages have an id of their own."""
        if not self._id.startswith(("U", "W")):
            return self._id
        return str((await api.call("conversations.open", users=self._id))["channel"]["id"])


def _api(wire: Wire) -> SlackClient:
    from nodgate_bot.platforms.slack.platform import Slack  # slow to import, and checking a workflow needs none

    if not isinstance(wire.platform, Slack):
        raise Undeliverable("the gateway was started without its `slack` section; restart it")
    return wire.platform.api


def _thread_of(outgoing: Outgoing) -> str | None:
    """None if the report has no text, or an operator settled its first message without giving its `ts`."""
    ts = outgoing.first_reply.get("ts") if isinstance(outgoing.first_reply, dict) else None
    return ts if isinstance(ts, str) else None


def _is_part(message: dict[str, Any], outgoing: Outgoing, bot_id: str) -> bool:
    if outgoing.upload:
        return any(file.get("id") == outgoing.upload.reference for file in message.get("files") or ())
    payload = (message.get("metadata") or {}).get("event_payload") or {}
    return message.get("bot_id") == bot_id and payload.get("operation") == outgoing.key
