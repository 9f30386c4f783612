"""What a member is told who writes to the app or the robot: what waits for them, and what they may start."""

import re

from nodgate_bot.platforms.card_parts import one_line
from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.excerpts import excerpts
from nodgate_bot.platforms.text import clip, utf8_length
from nodgate_bot.platforms.wecom.medium import Medium, Message, Text
from nodgate_bot.words import Words
from nodgate_engine.access import Principal
from nodgate_engine.engine import Engine
from nodgate_engine.errors import Unavailable

_LIST = re.compile(r"/?(?:approvals|待办|待辦|审批)\s*([0-9]{1,2})?", re.IGNORECASE)
_START = re.compile(r"/?(?:start|发起|發起)", re.IGNORECASE)
_MOST_LISTED = 10
_MOST_OFFERED_UNASKED = 3
_MOST_OFFERED = 30
_LONGEST_TITLE_BYTES = 108
_LONGEST_EXCERPT = 60


def is_command(text: str) -> bool:
    return bool(_LIST.fullmatch(text) or _START.fullmatch(text))


class Commands:
    def __init__(self, engine: Engine, principal: Principal, words: Words, medium: Medium) -> None:
        self._engine = engine
        self._principal = principal
        self._words = words
        self._medium = medium

    async def answer(self, text: str) -> list[Message]:
        """Empty if a card is the answer."""
        try:
            return self._packed(await self._lines(text))
        except Unavailable:
            return self._packed([self._words("inbox.unavailable")])

    async def _lines(self, text: str) -> list[str]:
        if _START.fullmatch(text):
            offers = await self._offers(_MOST_OFFERED, "details.more")
            return offers or [self._words("start.none")]
        command = _LIST.fullmatch(text)
        # There are too many ways to type a yes to list them, so every other message is told.
        lines: list[str] = [self._words("wecom.only-buttons"), self._words("inbox.help")]
        if command:
            lines = await self._list_or_send(int(command[1] or 0))
        offers = await self._offers(_MOST_OFFERED_UNASKED, "wecom.start.more") if lines else []
        return [*lines, "", *offers] if offers else lines

    async def _list_or_send(self, wanted: int) -> list[str]:
        """Send the card that has this number in their list. Any other number gets the list."""
        words = self._words
        waiting = await self._engine.inbox.page(self._principal, size=_MOST_LISTED)
        cards = waiting.cards
        if 0 < wanted <= len(cards):
            sent = await self._engine.requests.send_card(self._principal, cards[wanted - 1].request_id)
            return [] if sent else [words("inbox.gone")]
        if not cards:
            return [words("inbox.empty")]
        lines: list[str] = [words("inbox.title")]
        for number, (card, excerpt) in enumerate(zip(cards, excerpts(cards, words), strict=True), 1):
            text = CardText(card, words)
            title = clip(one_line(text.title), _LONGEST_TITLE_BYTES, utf8_length)
            facts = filter(None, [title, one_line(excerpt, _LONGEST_EXCERPT), text.deadline])
            lines.append(self._medium.inert(f"{number}. {' · '.join(facts)}"))
        return [*lines, "", *([words("inbox.more")] if waiting.more else []), words("inbox.hint")]

    async def _offers(self, most: int, phrase_for_more: str) -> list[str]:
        offers = await self._engine.starts.offered(self._principal)
        if not offers:
            return []
        medium = self._medium
        links = [medium.link(medium.inert(one_line(offer.name, 60)), offer.link) for offer in offers[:most]]
        more = [self._words(phrase_for_more)] if len(offers) > most else []
        return [self._words("start.title"), *links, *more]

    def _packed(self, lines: list[str]) -> list[Message]:
        """In as few messages as hold them, with no line cut."""
        contents: list[str] = []
        for line in lines:
            if contents and utf8_length(f"{contents[-1]}\n{line}") <= self._medium.text_bytes:
                contents[-1] += f"\n{line}"
            elif line:
                contents.append(line)
        return [Text(content) for content in contents]
