"""Posts cards to Slack and redraws them.

A delivery's memo holds these, beside what `thread.py` keeps there:

    channel, ts         where the card is
    look                a digest of what it shows, or None while that is not known
    maybe_posted        the last try to post it may have worked
    unshown             Slack would not take a part of it, so it cannot be approved here
"""

from contextlib import suppress
from functools import partial
from typing import Any

from nodgate_bot.platforms.card_parts import drawn_aside, is_worth_posting, look_of
from nodgate_bot.platforms.card_text import CardText, alert_lines
from nodgate_bot.platforms.flood_text import FloodText
from nodgate_bot.platforms.slack import cards
from nodgate_bot.platforms.slack.blocks import (
    NO_LINKS,
    Block,
    console_link,
    context,
    header,
    notification_text,
    section,
)
from nodgate_bot.platforms.slack.cards import Controls, Layout
from nodgate_bot.platforms.slack.client import Refused, SlackClient
from nodgate_bot.platforms.slack.messages import first_taken, own_messages
from nodgate_bot.platforms.slack.thread import Thread
from nodgate_bot.platforms.uploads import ReadFile
from nodgate_bot.words import Words
from nodgate_engine.cards import Alert, Card
from nodgate_engine.errors import TryLater, Undeliverable
from nodgate_engine.files import File
from nodgate_engine.flood_cards import FloodCard
from nodgate_engine.people import Address
from nodgate_engine.ports import CardPlace, Share

_CARD_EVENT_TYPE = "nodgate_card"
_CLOCK_SKEW = 300


class SlackChannel:
    def __init__(self, api: SlackClient, words: Words, read_file: ReadFile) -> None:
        self._api = api
        self._words = words
        self._read_file = read_file

    async def show(self, card: Card, place: CardPlace) -> bool:
        memo = place.memo
        await self._recover(place)
        if "ts" not in memo and not is_worth_posting(card, place):
            return False

        text = CardText(card, self._words)
        layout = Layout(text, place.id)
        await drawn_aside(card, lambda: layout.is_cut)  # which draws its body, once
        thread = Thread(self._api, text, layout, memo, place.share)

        async def put(controls: Controls) -> None:
            await self._put(text, layout, controls, thread.files.images, place)

        # Nobody is invited to approve what they cannot yet see in full, and a thread can only follow its card.
        had_all = thread.is_complete
        if had_all or not text.is_open:
            await put("buttons")
        elif not memo.get("unshown"):
            await put("delayed")
        try:
            await thread.fill(self._read_file)
        except Undeliverable:
            if text.is_open and not thread.is_complete:
                memo["unshown"] = True
                await put("unshown")
            raise  # so that an admin sees why, and can have it tried again
        memo.pop("unshown", None)
        if not had_all:
            await put("buttons")
        return True

    async def show_flood(self, card: FloodCard, place: CardPlace) -> bool:
        text = FloodText(card, self._words)
        blocks = [header(text.title), section("\n".join(text.lines))]
        if text.is_for_approvers:
            blocks.append(context(self._words("flood.slack.in-chat")))
        blocks += console_link(text.link_label, card.link, prominent=card.counts.waiting > 0)
        look = look_of(blocks)
        await self._recover(place)
        if place.memo.get("look") != look:
            await self._send(blocks, notification_text(text.title), look, place)
        return True

    async def tell(self, alert: Alert, address: str, share: Share) -> None:
        await share.spend("posts")
        title, *details = alert_lines(alert, self._words)
        blocks = [header(title), section("\n".join(details))]
        blocks += console_link(self._words("open"), alert.link, prominent=True)
        await self._post(Address.of(address).id, text=self._words("alert.notification"), blocks=blocks)

    async def _put(
        self, text: CardText, layout: Layout, controls: Controls, images: list[tuple[File, str]], place: CardPlace
    ) -> None:
        """Post the card, or redraw it unless it already looks like this."""
        memo = place.memo
        look = _look(text, controls)
        if "ts" in memo and memo.get("look") == look:
            return
        await self._send(layout.blocks(controls, images), cards.notification(text), look, place)

    async def _send(self, blocks: list[Block], notification: str, look: str, place: CardPlace) -> None:
        """Post these, or put them in place of what was posted."""
        memo = place.memo
        await place.share.spend("edits" if "ts" in memo else "posts")
        if "ts" in memo:
            memo["look"] = None  # unknown, should the reply be lost
            where = {"channel": memo["channel"], "ts": memo["ts"]}
            await first_taken(partial(self._api.call, "chat.update", **where, parse="none", text=notification), blocks)
        else:
            metadata = {"event_type": _CARD_EVENT_TYPE, "event_payload": {"delivery_id": place.id}}
            post = partial(self._post, Address.of(place.address).id, metadata=metadata, text=notification)
            try:
                posted = await first_taken(post, blocks)
            except TryLater as failure:
                # A 429 posts nothing, and searching after each would use up the history's own limit in a burst.
                memo["maybe_posted"] = failure.after is None
                raise
            memo.update(channel=posted["channel"], ts=posted["ts"])
        memo["look"] = look

    async def _post(self, channel: str, **content: Any) -> dict[str, Any]:
        return await self._api.call("chat.postMessage", channel=channel, **NO_LINKS, **content)

    async def _recover(self, place: CardPlace) -> None:
        if "ts" not in place.memo and (place.retried or place.memo.get("maybe_posted")):
            place.memo.update(await self._find_lost_post(place))

    async def _find_lost_post(self, place: CardPlace) -> dict[str, str]:
        """A post whose reply was lost is found by its metadata. Failing that, a second card is harmless."""
        channel = Address.of(place.address).id
        oldest = f"{place.created_at - _CLOCK_SKEW:.6f}"
        with suppress(Refused):
            if channel.startswith(("U", "W")):  # a person, whose direct messages have an id of their own
                channel = (await self._api.call("conversations.open", users=channel))["channel"]["id"]
            async for ts, payload in own_messages(self._api, "conversations.history", channel=channel, oldest=oldest):
                if payload.get("delivery_id") == place.id:
                    return {"channel": channel, "ts": ts}
        return {}


def _look(text: CardText, controls: Controls) -> str:
    """Changes when the card needs redrawing. Fresh tokens alone are no reason."""
    card = text.card
    values = [(action.where, action.text) for action in card.actions if card.progress]  # which fill its slots
    return look_of([text.status, card.progress, values, [*card.tokens], card.edit, controls])
