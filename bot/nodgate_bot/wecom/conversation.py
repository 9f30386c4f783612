"""What the app and the robot alike say to a member who writes to them."""

import re

from nodgate_bot.chat.card_text import CardText
from nodgate_bot.chat.splitting import clip, utf8_length
from nodgate_bot.chat.wording import Words
from nodgate_engine.approvals.requests import Actor
from nodgate_engine.engine import Engine
from nodgate_engine.errors import Unavailable

_LIST_COMMAND = re.compile(r"/?(?:approvals|待办|待辦|审批)\s*([0-9]{1,2})?", re.IGNORECASE)
_USERID = re.compile(r"[^|\s\x00-\x1f]{1,128}")
_MOST_LISTED = 10


def member(userid: str, credential: str) -> Actor | None:
    """None unless the id names one person."""
    if not _USERID.fullmatch(userid) or userid == "@all":
        return None
    return Actor(principal=f"wecom:{userid}", via="wecom", credential=credential)


class Conversation:
    def __init__(self, engine: Engine, words: Words) -> None:
        self._engine, self._words = engine, words

    async def reply(self, actor: Actor, command: str) -> str | None:
        """What to say back, unless a card is the answer."""
        try:
            return await self._obey(actor, command.strip())
        except Unavailable:
            return self._words("inbox.unavailable")

    async def _obey(self, actor: Actor, command: str) -> str | None:
        words, wanted = self._words, _LIST_COMMAND.fullmatch(command)
        if not wanted:
            return words("inbox.help")
        waiting = await self._engine.requests.inbox(self._engine.principal(actor))
        cards = waiting.cards[:_MOST_LISTED]
        if wanted[1] and 0 < int(wanted[1]) <= len(cards):
            sent = await self._engine.requests.send_card(
                self._engine.principal(actor), cards[int(wanted[1]) - 1].request_id
            )
            return None if sent else words("inbox.gone")
        if not cards:
            return words("inbox.empty")
        lines = [
            f"{number}. {clip(CardText(card, words).title, 108, utf8_length)}"
            f" · {words('expires')} {words.time(card.expires_at)}"
            for number, card in enumerate(cards, 1)
        ]
        more = [words("inbox.more")] if waiting.more or waiting.cards[_MOST_LISTED:] else []
        return "\n".join([words("inbox.title"), *lines, *more, words("inbox.hint")])
