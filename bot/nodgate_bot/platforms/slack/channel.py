"""Posts cards to Slack and redraws them."""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from nodgate_bot.platforms.card_text import CardText, alert_lines
from nodgate_bot.platforms.slack import cards
from nodgate_bot.platforms.slack.cards import NO_LINKS, Block, json_length
from nodgate_bot.platforms.slack.client import Refused, SlackClient
from nodgate_bot.platforms.text import split
from nodgate_bot.words import Words
from nodgate_engine.cards import Alert, Card
from nodgate_engine.errors import TryLater
from nodgate_engine.ports import CardPlace
from nodgate_engine.values import dump_json, sha256

_EVENT_TYPE = "nodgate_card"
_PART_EVENT_TYPE = "nodgate_full_text"
_THREAD_MESSAGE = 2 * cards.LONGEST_TEXT
_MOST_THREAD_MESSAGES = 8
_CLOCK_SKEW = 300
_MOST_PAGES = 5


class SlackChannel:
    def __init__(self, api: SlackClient, words: Words) -> None:
        self._api = api
        self._words = words

    async def show(self, card: Card, copy: CardPlace) -> bool:
        memo, text = copy.memo, CardText(card, self._words)
        drawing = cards.draw(text)
        if "ts" not in memo and memo.get("maybe_posted", copy.retried):
            memo.update(await self._find_lost_post(copy))
        # Nobody is invited to decide what they cannot yet read in full, and a thread can only follow its card.
        unreadable = drawing.cut and not memo.get("in_full")
        first, look = drawing.blocks, _look(text)
        if unreadable and card.tokens:
            first, look = cards.draw(text, controls="delayed").blocks, f"delayed {look}"
        if "ts" not in memo:
            if card.state == "superseded" or (card.state != "pending" and card.purpose in ("reminder", "escalation")):
                return False
            await self._post_card(text, first, copy, look)
        await self._redraw(text, first, memo, look)
        if unreadable:
            await self._add_full_text(text, memo)
            memo["in_full"] = True
            await self._redraw(text, drawing.blocks, memo, _look(text))
        return True

    async def tell(self, alert: Alert, address: str) -> None:
        title, *details = alert_lines(alert, self._words)
        shown = [cards.header(title), cards.section("\n".join(details))]
        shown += cards.console_link(self._words("open"), alert.link, prominent=True)
        await self._post(address.partition(":")[2], text=self._words("alert.notification"), blocks=shown)

    async def _post_card(self, text: CardText, drawn: list[Block], copy: CardPlace, look: str) -> None:
        metadata = {"event_type": _EVENT_TYPE, "event_payload": {"delivery_id": copy.id}}
        try:
            posted = await self._post(_place(copy), text=cards.notification(text), blocks=drawn, metadata=metadata)
        except TryLater as failure:
            # A 429 posts nothing, and searching after each would use up the history's own limit in a burst.
            copy.memo["maybe_posted"] = failure.after is None
            raise
        copy.memo.update(channel=posted["channel"], ts=posted["ts"], look=look)

    async def _redraw(self, text: CardText, drawn: list[Block], memo: dict[str, Any], look: str) -> None:
        if memo.get("look") != look:
            where = {"channel": memo["channel"], "ts": memo["ts"]}
            memo["look"] = None  # unknown, should the reply be lost
            await self._api.call("chat.update", **where, parse="none", text=cards.notification(text), blocks=drawn)
            memo["look"] = look

    async def _post(self, channel: str, **content: Any) -> dict[str, Any]:
        return await self._api.call("chat.postMessage", channel=channel, **NO_LINKS, **content)

    async def _add_full_text(self, text: CardText, memo: dict[str, Any]) -> None:
        parts = text.in_full()
        messages = [(heading, part) for heading, body in parts for part in split(body, _THREAD_MESSAGE, json_length)]
        if len(messages) > _MOST_THREAD_MESSAGES:
            try:
                return await self._attach(text.as_document(), memo)
            except Refused:
                pass  # uploads can be switched off in a workspace, and the text must be readable all the same
        if memo.get("maybe_in_thread"):
            memo["thread_parts"] = max(memo.get("thread_parts", 0), await self._parts_in_thread(memo))
        for number, (heading, part) in list(enumerate(messages, 1))[memo.get("thread_parts", 0) :]:
            shown = [cards.heading(heading), *cards.sections(part)]
            metadata = {"event_type": _PART_EVENT_TYPE, "event_payload": {"part": number}}
            try:
                await self._post(memo["channel"], thread_ts=memo["ts"], text=heading, blocks=shown, metadata=metadata)
            except TryLater as failure:
                memo["maybe_in_thread"] = failure.after is None
                raise
            memo["thread_parts"] = number
        return None

    async def _attach(self, text: str, memo: dict[str, Any]) -> None:
        where = {"channel": memo["channel"], "thread_ts": memo["ts"]}
        await self._api.call("files.upload_v2", content=text, filename="request.txt", **where)

    async def _find_lost_post(self, copy: CardPlace) -> dict[str, str]:
        """A post whose reply was lost is found by its metadata. Failing that, a second card is harmless."""
        channel, oldest = _place(copy), f"{copy.created_at - _CLOCK_SKEW:.6f}"
        with suppress(Refused):
            if channel.startswith(("U", "W")):
                channel = (await self._api.call("conversations.open", users=channel))["channel"]["id"]
            async for ts, payload in self._own_messages("conversations.history", channel=channel, oldest=oldest):
                if payload.get("delivery_id") == copy.id:
                    return {"channel": channel, "ts": ts}
        return {}

    async def _parts_in_thread(self, memo: dict[str, Any]) -> int:
        with suppress(Refused):
            thread = self._own_messages("conversations.replies", channel=memo["channel"], ts=memo["ts"])
            return max([int(payload.get("part", 0)) async for _, payload in thread], default=0)
        return 0

    async def _own_messages(self, method: str, **where: str) -> AsyncIterator[tuple[str, dict[str, Any]]]:
        me, cursor = await self._api.installation(), None
        for _ in range(_MOST_PAGES):
            page = await self._api.call(method, include_all_metadata=True, limit=200, cursor=cursor, **where)
            for message in page["messages"]:
                if message.get("bot_id") == me.bot_id:
                    yield message["ts"], (message.get("metadata") or {}).get("event_payload") or {}
            if not (cursor := (page.get("response_metadata") or {}).get("next_cursor")):
                break


def _place(copy: CardPlace) -> str:
    return copy.address.partition(":")[2]


def _look(text: CardText) -> str:
    """Changes when the card needs redrawing. Fresh tokens alone are no reason."""
    return sha256(dump_json([text.status, text.card.progress, bool(text.card.tokens)]))[:16]
