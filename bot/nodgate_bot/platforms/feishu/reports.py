"""Reports to Feishu: as the app to a person or a chat, or through a group's custom bot. Each part is a card.

Neither is searched for a part whose answer was lost. The app sends it again under the same `uuid` instead.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

from nodgate_bot.markdown import Document
from nodgate_bot.platforms.feishu import markdown, messages, uploads
from nodgate_bot.platforms.feishu.client import BAD_CARD, STALE_TOKEN, FeishuClient
from nodgate_bot.platforms.feishu.escaping import inert
from nodgate_bot.platforms.feishu.markdown import Element
from nodgate_bot.platforms.feishu.webhook import BAD_BODY, FeishuApp, FeishuWebhook
from nodgate_bot.platforms.reports import Message, Recipient, Wire, field_of
from nodgate_bot.platforms.text import clip
from nodgate_engine.calls import Outgoing, Reply, ReportPart, Upload
from nodgate_engine.errors import Undeliverable
from nodgate_engine.expressions.rendering import MASK
from nodgate_engine.files import File
from nodgate_engine.ports import Chunks
from nodgate_engine.values import dump_json

_LONGEST_SUMMARY = 100


class _Feishu(Recipient):
    budget = markdown.WHOLE_CARD
    bad_card_codes: tuple[int, ...] = (BAD_CARD,)

    def messages(self, document: Document) -> list[ReportPart]:
        parts = []
        for elements in markdown.parts(document, self.budget):
            summary = inert(clip(" ".join(markdown.words(elements).split()), _LONGEST_SUMMARY))
            parts.append(ReportPart(message=_message(elements, summary), text=summary))
        return parts

    def mention(self, text: str, accounts: Sequence[str], *, everyone: bool) -> Message:
        pings = [f"<at id={each}></at>" for each in (["all", *accounts] if everyone else accounts)]
        return _message([{"tag": "markdown", "content": " ".join([*pings, markdown.escape(text)])}], text)

    async def send(self, wire: Wire, outgoing: Outgoing) -> Reply:
        message = outgoing.upload.content if outgoing.upload else outgoing.message
        reply = await self.post(wire, message, outgoing.key)
        if field_of(reply, "code") not in self.bad_card_codes or outgoing.upload:
            return reply
        elements = message["card"]["body"]["elements"]
        if any("<at " in each.get("content", "") for each in elements):  # as plain text, it would notify nobody
            fix = "check that the group lets the bot mention everyone, and each open_id under `people`"
            return reply.model_copy(update={"problem": f"{reply.problem}; {fix}"})
        simple = [markdown.plain(markdown.words(elements))]
        if simple == elements or not self.budget.holds(simple):
            return reply
        return await self.post(wire, _message(simple, message["card"]["config"]["summary"]["content"]), outgoing.key)

    @abstractmethod
    async def post(self, wire: Wire, message: Message, key: str) -> Reply: ...


class CustomBot(_Feishu):
    format = FeishuWebhook.name
    rate_limits = FeishuWebhook.rate_limits
    budget = replace(markdown.WHOLE_CARD, size=18_500)
    bad_card_codes = (BAD_CARD, BAD_BODY)
    why_no_files = "a Feishu custom bot has no upload; send it as the app, to `feishu:CHAT_ID`"

    async def post(self, wire: Wire, message: Message, key: str) -> Reply:
        return await wire.post("", message)


class Conversation(_Feishu):
    """A chat, or the direct messages with one person."""

    format = FeishuApp.name
    rate_limits = messages.PER_TARGET
    key_lasts = messages.UUID_LASTS

    def __init__(self, target: str) -> None:
        self._target = target
        self.rate_window = messages.window_of(target)
        if messages.id_type_of(target) == "open_id":
            self.kind = "person"
            self.why_no_mentions = "a direct message notifies its reader anyway; send it in a step with no `mention`"

    def file_problem(self, file: File) -> str | None:
        return uploads.problem_with(file)

    async def upload(self, wire: Wire, file: File, chunks: Chunks) -> Upload:
        return Upload(content=await uploads.message_for(_api(wire), file, chunks))

    async def post(self, wire: Wire, message: Message, key: str) -> Reply:
        body = {
            "receive_id": self._target,
            "msg_type": message["msg_type"],
            "content": dump_json(message["card"]) if "card" in message else message["content"],
            "uuid": messages.uuid_of(key),
        }
        api = _api(wire)
        token = await api.token()
        reply = await self._post_with(token, wire, body)
        if field_of(reply, "code") in STALE_TOKEN:
            reply = await self._post_with(await api.token(instead_of=token), wire, body)
        return reply

    async def _post_with(self, token: str, wire: Wire, body: Message) -> Reply:
        path = f"/im/v1/messages?receive_id_type={messages.id_type_of(self._target)}"
        reply = await wire.post(path, body, {"Authorization": f"Bearer {token}"})
        if reply.verdict == "succeeded":
            return reply
        # A refusal is stored, and can quote what Feishu was sent.
        return Reply.model_validate_json(reply.model_dump_json().replace(token, MASK))


def _message(elements: list[Element], summary: str) -> Message:
    """As a custom bot takes it. The summary is what a notification and the list of chats show."""
    card = {"schema": "2.0", "config": {"summary": {"content": summary}}, "body": {"elements": elements}}
    return {"msg_type": "interactive", "card": card}


def _api(wire: Wire) -> FeishuClient:
    from nodgate_bot.platforms.feishu.platform import Feishu  # slow to import, and checking a workflow needs none

    if not isinstance(wire.platform, Feishu):
        raise Undeliverable("the gateway was started without its `feishu` section; restart it")
    return wire.platform.api
