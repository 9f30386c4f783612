"""Posts cards to Slack and redraws them.

A delivery's memo holds:

    channel, ts         where the card is
    look                a digest of what it shows, or None while that is not known
    maybe_posted        the last try to post it may have worked
    thread_parts        how many parts of the full text are in its thread
    maybe_in_thread     the last try to post a part may have worked
    in_full             all of the text has arrived
"""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from nodgate_bot.platforms.card_text import CardText, alert_lines
from nodgate_bot.platforms.slack import cards
from nodgate_bot.platforms.slack.cards import LONGEST_TEXT, NO_LINKS, Block
from nodgate_bot.platforms.slack.client import Refused, SlackClient
from nodgate_bot.platforms.text import split
from nodgate_bot.words import Words
from nodgate_engine.cards import Alert, Card
from nodgate_engine.errors import TryLater
from nodgate_engine.people import Address
from nodgate_engine.ports import CardPlace
from nodgate_engine.values import dump_json, sha256

_CARD_EVENT_TYPE = "nodgate_card"
_PART_EVENT_TYPE = "nodgate_full_text"
_LONGEST_PART = 2 * LONGEST_TEXT
_MOST_PARTS = 8
_CLOCK_SKEW = 300
_MOST_PAGES = 5


class SlackChannel:
    def __init__(self, api: SlackClient, words: Words) -> None:
        self._api = api
        self._words = words

    async def show(self, card: Card, place: CardPlace) -> bool:
        memo = place.memo
        if "ts" not in memo and memo.get("maybe_posted", place.retried):
            memo.update(await self._find_lost_post(place))
        if "ts" not in memo and not _is_worth_posting(card):
            return False

        text = CardText(card, self._words)
        drawing = cards.draw(text)
        look = _look(text)
        lacks_full_text = drawing.cut and not memo.get("in_full")
        if lacks_full_text and card.tokens:
            # Nobody is invited to decide what they cannot yet read in full, and a thread can only follow its card.
            await self._put(text, cards.draw(text, controls="delayed").blocks, f"delayed {look}", place)
        else:
            await self._put(text, drawing.blocks, look, place)
        if lacks_full_text:
            await self._add_full_text(text, memo)
            memo["in_full"] = True
            await self._put(text, drawing.blocks, look, place)
        return True

    async def tell(self, alert: Alert, address: str) -> None:
        title, *details = alert_lines(alert, self._words)
        blocks = [cards.header(title), cards.section("\n".join(details))]
        blocks += cards.console_link(self._words("open"), alert.link, prominent=True)
        await self._post(Address.of(address).id, text=self._words("alert.notification"), blocks=blocks)

    async def _put(self, text: CardText, blocks: list[Block], look: str, place: CardPlace) -> None:
        """Post the card, or redraw it unless it already looks like this."""
        memo = place.memo
        content = {"text": cards.notification(text), "blocks": blocks}
        if "ts" not in memo:
            metadata = {"event_type": _CARD_EVENT_TYPE, "event_payload": {"delivery_id": place.id}}
            try:
                posted = await self._post(Address.of(place.address).id, metadata=metadata, **content)
            except TryLater as failure:
                # A 429 posts nothing, and searching after each would use up the history's own limit in a burst.
                memo["maybe_posted"] = failure.after is None
                raise
            memo.update(channel=posted["channel"], ts=posted["ts"])
        elif memo.get("look") != look:
            memo["look"] = None  # unknown, should the reply be lost
            await self._api.call("chat.update", channel=memo["channel"], ts=memo["ts"], parse="none", **content)
        memo["look"] = look

    async def _post(self, channel: str, **content: Any) -> dict[str, Any]:
        return await self._api.call("chat.postMessage", channel=channel, **NO_LINKS, **content)

    async def _add_full_text(self, text: CardText, memo: dict[str, Any]) -> None:
        """Put all of a card's text in its thread: in messages, or in a file if they would be many."""
        parts = [
            (heading, part)
            for heading, body in text.in_full()
            for part in split(body, _LONGEST_PART, cards.json_length)
        ]
        if len(parts) > _MOST_PARTS and await self._attach(text.as_document(), memo):
            return
        posted = memo.get("thread_parts", 0)
        if memo.get("maybe_in_thread"):
            posted = max(posted, await self._count_parts_in_thread(memo))
            memo["thread_parts"] = posted
        for number, (heading, part) in enumerate(parts[posted:], posted + 1):
            blocks = [cards.heading(heading), *cards.sections(part)]
            metadata = {"event_type": _PART_EVENT_TYPE, "event_payload": {"part": number}}
            try:
                await self._post(memo["channel"], thread_ts=memo["ts"], text=heading, blocks=blocks, metadata=metadata)
            except TryLater as failure:
                memo["maybe_in_thread"] = failure.after is None
                raise
            memo["thread_parts"] = number

    async def _attach(self, text: str, memo: dict[str, Any]) -> bool:
        """False if Slack refuses, as uploads can be switched off in a workspace."""
        try:
            await self._api.call(
                "files.upload_v2", content=text, filename="request.txt", channel=memo["channel"], thread_ts=memo["ts"]
            )
        except Refused:
            return False
        return True

    async def _find_lost_post(self, place: CardPlace) -> dict[str, str]:
        """A post whose reply was lost is found by its metadata. Failing that, a second card is harmless."""
        channel = Address.of(place.address).id
        oldest = f"{place.created_at - _CLOCK_SKEW:.6f}"
        with suppress(Refused):
            if channel.startswith(("U", "W")):  # a person, whose direct messages have an id of their own
                channel = (await self._api.call("conversations.open", users=channel))["channel"]["id"]
            async for ts, payload in self._own_messages("conversations.history", channel=channel, oldest=oldest):
                if payload.get("delivery_id") == place.id:
                    return {"channel": channel, "ts": ts}
        return {}

    async def _count_parts_in_thread(self, memo: dict[str, Any]) -> int:
        with suppress(Refused):
            thread = self._own_messages("conversations.replies", channel=memo["channel"], ts=memo["ts"])
            return max([int(payload.get("part", 0)) async for _, payload in thread], default=0)
        return 0

    async def _own_messages(self, method: str, **where: str) -> AsyncIterator[tuple[str, dict[str, Any]]]:
        """The timestamp and the metadata's payload of each message that this bot posted there."""
        home = await self._api.installation()
        cursor = None
        for _ in range(_MOST_PAGES):
            page = await self._api.call(method, include_all_metadata=True, limit=200, cursor=cursor, **where)
            for message in page["messages"]:
                if message.get("bot_id") == home.bot_id:
                    yield message["ts"], (message.get("metadata") or {}).get("event_payload") or {}
            cursor = (page.get("response_metadata") or {}).get("next_cursor")
            if not cursor:
                break


def _is_worth_posting(card: Card) -> bool:
    """Not a card that has been replaced, nor a nudge about a request that is over."""
    if card.state == "pending":
        return True
    return card.state != "superseded" and card.purpose not in ("reminder", "escalation")


def _look(text: CardText) -> str:
    """Changes when the card needs redrawing. Fresh tokens alone are no reason."""
    return sha256(dump_json([text.status, text.card.progress, bool(text.card.tokens)]))[:16]
