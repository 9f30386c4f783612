"""Posts cards to Feishu and redraws them.

The answer to a tap is only a toast. A card changes here alone, from what is stored, and one job at a time.
`posted_card.py`, `card_replies.py` and `buttons.py` each keep notes in a delivery's memo. This file adds:

    unshown         Feishu would not take a part of it, so it cannot be approved here
    redraw_at       when the answer to the tap that changed it will have arrived
"""

from functools import partial

from nodgate_bot.platforms.card_parts import drawn_aside, is_worth_posting
from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.feishu import notices
from nodgate_bot.platforms.feishu.buttons import with_kept_tokens
from nodgate_bot.platforms.feishu.card_replies import CardReplies
from nodgate_bot.platforms.feishu.cards import Controls, Layout
from nodgate_bot.platforms.feishu.client import BAD_CONTENT, FeishuClient, Refused
from nodgate_bot.platforms.feishu.messages import Messages, uuid_of
from nodgate_bot.platforms.feishu.posted_card import CardDeleted, PostedCard
from nodgate_bot.platforms.flood_text import FloodText
from nodgate_bot.words import Words
from nodgate_engine.access import GATEWAY
from nodgate_engine.cards import Alert, Card
from nodgate_engine.engine import Engine
from nodgate_engine.errors import CardTooOld, NotYet, Undeliverable
from nodgate_engine.flood_cards import FloodCard
from nodgate_engine.people import Address, is_group
from nodgate_engine.ports import CardPlace, Share

_HEAD_START_OF_ANSWER = 0.4
"""In seconds. Feishu refuses or rolls back a change that comes before the answer to a tap."""


class FeishuChannel:
    def __init__(self, api: FeishuClient, words: Words, engine: Engine) -> None:
        self._api = api
        self._words = words
        self._engine = engine
        self._clock = engine.clock

    async def show(self, card: Card, place: CardPlace) -> bool:
        posted = self._posted(place)
        if not posted.is_up and not posted.can_be_found and not is_worth_posting(card, place):
            return False
        try:
            await self._show(card, posted, place)
        except CardDeleted:
            if card.state != "pending":  # nobody needs it any more
                return True
            posted.forget()
            await self._show(card, posted, place)
        return True

    async def show_flood(self, card: FloodCard, place: CardPlace) -> bool:
        text = FloodText(card, self._words)
        posted = self._posted(place)
        put = partial(posted.put, notices.flood(text), notices.link_to_flood(text))
        try:
            await put()
        except CardDeleted:
            if card.counts.waiting:
                posted.forget()
                await put()
        return True

    async def retire(self, card: Card | FloodCard, old: CardPlace) -> None:
        if message_id := old.memo.get("message_id"):
            await Messages(self._api, old.share.pace).patch(message_id, notices.replaced(card, self._words))

    async def tell(self, alert: Alert, address: str, share: Share) -> None:
        await share.spend("posts")
        send = partial(Messages(self._api, share.pace).send, Address.of(address).id, "interactive")
        identity = (alert.case_id, alert.case_version, address)
        try:
            await send(notices.alert(alert, self._words), uuid_of(*identity))
        except Refused as refusal:
            if refusal.code not in BAD_CONTENT:
                raise
            await send(notices.link_to_case(alert, self._words), uuid_of(*identity, "link"))

    def _posted(self, place: CardPlace) -> PostedCard:
        if is_group(place.address):
            raise Undeliverable("this department is too large for a card to each member; name a chat in `notify`")
        return PostedCard(Messages(self._api, place.share.pace), place, self._clock)

    async def _show(self, card: Card, posted: PostedCard, place: CardPlace) -> None:
        memo = place.memo
        tokens_before = memo.get("tokens")
        card = with_kept_tokens(card, memo, self._engine.config.rules.token_ttl)
        if posted.is_up and tokens_before:
            self._let_answer_go_first(card, place, has_new_tokens=memo["tokens"] != tokens_before)

        text = CardText(card, self._words)
        layout = Layout(text, is_private=place.is_personal)
        rest = await drawn_aside(card, lambda: layout.replies) if text.is_open else []
        replies = CardReplies(self._api, text, rest, posted, place)

        async def put(controls: Controls) -> None:
            drawn = await drawn_aside(card, partial(layout.card, controls, replies.images))
            await posted.put(drawn, notices.link_to_request(text))
            if posted.refusal and text.is_open:
                raise Undeliverable(posted.refusal)  # so that an admin sees why, and can have it tried again

        # Nobody is invited to approve what they cannot yet see in full, and a reply can only follow its card.
        if not replies.is_complete:
            await put("unshown" if memo.get("unshown") else "delayed")
            try:
                await replies.fill(partial(self._engine.files.chunks, GATEWAY))
            except (CardDeleted, CardTooOld):
                raise
            except Undeliverable:
                memo["unshown"] = True
                await put("unshown")
                raise
        memo.pop("unshown", None)
        await put("buttons")

    def _let_answer_go_first(self, card: Card, place: CardPlace, *, has_new_tokens: bool) -> None:
        """Raises NotYet if the news may come of a tap that is still being answered, on any replica."""
        memo = place.memo
        now = self._clock()
        is_untimed_tap = has_new_tokens or card.revised or (card.state == "pending" and card.changes_requested)
        if is_untimed_tap:
            memo.setdefault("redraw_at", now + _HEAD_START_OF_ANSWER)
        after_vote = card.last_vote_at.get("feishu", 0) + _HEAD_START_OF_ANSWER
        wait = max(memo.get("redraw_at", 0), after_vote) - now
        if 0 < wait <= 2 * _HEAD_START_OF_ANSWER:  # any longer, and it is a clock that is wrong
            raise NotYet(wait)
        memo.pop("redraw_at", None)
