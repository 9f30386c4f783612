"""One card in one place: posts it once, and redraws it when it should look different.

It keeps these in the memo:

    message_id      where the card is
    look            a digest of what it shows, or None while that is not known
    refused         the look that Feishu last refused, and why. The card then shows only a link
    maybe_posted    when a try to post it may first have worked
    not_posted      the last try surely did not
    deleted         how many of its messages have been recalled
"""

import structlog

from nodgate_bot.platforms.card_parts import look_of
from nodgate_bot.platforms.feishu.client import BAD_CONTENT, CARD_GONE, STILL_SENDING, Busy, Refused, Unreachable
from nodgate_bot.platforms.feishu.markdown import Element
from nodgate_bot.platforms.feishu.messages import UUID_LASTS, Messages, uuid_of
from nodgate_engine.errors import CardTooOld, TryLater, Undeliverable
from nodgate_engine.people import Address
from nodgate_engine.ports import LIFE, CardPlace, Clock

_log = structlog.get_logger()

_TOO_OLD = 230031
_LIFE = 14 * 24 * 3600 - 3600
"""Less an hour, as the answer to a repeated post is about a card that may be that old."""


class CardDeleted(Undeliverable):
    """Someone has recalled the message."""


class PostedCard:
    def __init__(self, messages: Messages, place: CardPlace, clock: Clock) -> None:
        self._messages = messages
        self._place = place
        self._memo = place.memo
        self._clock = clock
        self._target = Address.of(place.address).id

    @property
    def is_up(self) -> bool:
        return "message_id" in self._memo

    @property
    def can_be_found(self) -> bool:
        """An earlier try may have posted it. Another would then post nothing, and say where it is."""
        return self._may_be_up and not self._may_be_doubled

    @property
    def refusal(self) -> str:
        """Why it shows only a link, if it does."""
        return str(self._memo.get("refused", ["", ""])[1])

    def shows(self, card: Element) -> bool:
        return self.is_up and self._memo.get("look") == look_of(card)

    async def put(self, card: Element, only_a_link: Element) -> None:
        """Show the first or, if Feishu will not take its content, the second.

        Raises TryLater, CardDeleted, CardTooOld or Refused.
        """
        memo = self._memo
        look = look_of(card)
        if "refused" in memo and memo["refused"][0] == look and not self.shows(only_a_link):
            await self._put(only_a_link, "link")  # whose last try was cut short
            return
        try:
            await self._put(card, "whole")
            memo.pop("refused", None)
        except Refused as refusal:
            if refusal.code not in BAD_CONTENT:
                raise
            memo["refused"] = [look, str(refusal)]
            await self._put(only_a_link, "link")

    async def reply(self, kind: str, content: Element, *identity: object) -> str:
        """Returns the reply's id. Tries with one identity make one message."""
        message_id = self._memo["message_id"]
        try:
            return await self._messages.reply(self._target, message_id, kind, content, uuid_of(message_id, *identity))
        except Refused as refusal:
            raise _if_gone(refusal) from None

    def forget(self) -> None:
        """For a card that was deleted. The next is a new message, and all that followed the old one follows it too."""
        deleted = self._memo.get("deleted", 0) + 1
        for key in [key for key in self._memo if not key.startswith(LIFE)]:
            del self._memo[key]
        self._memo["deleted"] = deleted

    async def _put(self, card: Element, variant: str) -> None:
        if not self.is_up:
            await self._post(card, variant)
        if not self.shows(card):
            await self._patch(card)

    async def _post(self, card: Element, variant: str) -> None:
        memo = self._memo
        place = self._place
        is_a_repeat = place.retried or "maybe_posted" in memo
        await place.share.spend("posts")
        uuid = uuid_of(place.id, place.edition, memo.get("deleted", 0), variant)
        try:
            message_id = await self._messages.send(self._target, "interactive", card, uuid)
        except TryLater as failure:
            is_being_sent = isinstance(failure, Busy) and failure.code == STILL_SENDING
            if is_being_sent or (failure.after is None and not isinstance(failure, Unreachable)):
                memo.setdefault("maybe_posted", self._clock())
            else:
                memo["not_posted"] = True
            raise
        if self._may_be_doubled:  # better than none, and a tap on either counts once
            _log.warning("feishu.card_may_be_doubled", to=place.address)
        memo.pop("maybe_posted", None)
        memo.pop("not_posted", None)
        # What an earlier try has posted may have looked different.
        memo.update(message_id=message_id, look=None if is_a_repeat else look_of(card))
        place.lasts_until(self._clock() + _LIFE)

    async def _patch(self, card: Element) -> None:
        memo = self._memo
        try:
            await self._messages.patch(memo["message_id"], card)
        except TryLater as failure:
            if failure.after is None:  # it may have worked
                memo["look"] = None
            raise
        except Refused as refusal:
            raise _if_gone(refusal) from None
        memo["look"] = look_of(card)

    @property
    def _may_be_up(self) -> bool:
        """A crash leaves no note of its try."""
        return "maybe_posted" in self._memo or (self._place.retried and "not_posted" not in self._memo)

    @property
    def _may_be_doubled(self) -> bool:
        """A try that left no note was no earlier than the delivery."""
        first_try = self._memo.get("maybe_posted", self._place.created_at)
        return self._may_be_up and self._clock() - first_try > UUID_LASTS


def _if_gone(refusal: Refused) -> Undeliverable:
    if refusal.code == _TOO_OLD:
        return CardTooOld(str(refusal))
    return CardDeleted(str(refusal)) if refusal.code in CARD_GONE else refusal
