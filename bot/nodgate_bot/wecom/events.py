"""What the gateway does with a verified WeCom event: a tap on a card, or a message to the app."""

import re
from collections import deque
from typing import Any
from xml.etree.ElementTree import Element

from nodgate_bot.background import Background
from nodgate_bot.chat.card_text import CardText, answer_to
from nodgate_bot.chat.splitting import clip, utf8_length
from nodgate_bot.chat.wording import Words
from nodgate_bot.wecom.cards import TEXT_BYTES, WeComCard
from nodgate_bot.wecom.channel import WeComChannel
from nodgate_bot.wecom.text import inert
from nodgate_engine.approvals.requests import Actor
from nodgate_engine.cards import Card
from nodgate_engine.engine import Engine
from nodgate_engine.errors import Unavailable

_LIST_COMMAND = re.compile(r"/?(?:approvals|待办|待辦|审批)\s*([0-9]{1,2})?", re.IGNORECASE)
_USERID = re.compile(r"[^|\s\x00-\x1f]{1,128}")
# These leave the buttons alive, since the same person may well succeed with another tap.
_TRY_AGAIN = ("stale", "invalid-answer", "directory-down")
_MOST_LISTED = 10
_MOST_REMEMBERED = 1000


class Events:
    def __init__(self, engine: Engine, channel: WeComChannel, words: Words, background: Background) -> None:
        self._engine = engine
        self._channel = channel
        self._words = words
        self._background = background
        self._recent: deque[tuple[str | None, ...]] = deque(maxlen=_MOST_REMEMBERED)

    async def answer(self, event: Element) -> dict[str, Any] | None:
        """The passive reply, if there is one. Whatever the event decided is durable by then."""
        kind, userid = (event.findtext("MsgType"), event.findtext("Event")), event.findtext("FromUserName") or ""
        if not _USERID.fullmatch(userid) or userid == "@all":
            return None
        actor = Actor(principal=f"wecom:{userid}", via="wecom", credential="encrypted WeCom callback")
        if kind == ("event", "template_card_event"):
            return await self._tapped(actor, event)
        if kind[0] == "text" and self._is_new(event):
            self._background.run(self._commanded(actor, (event.findtext("Content") or "").strip()))
        return None

    async def _tapped(self, actor: Actor, event: Element) -> dict[str, Any] | None:
        token = event.findtext("EventKey")
        # One SDK reports the tag misspelt.
        option = event.findtext(".//OptionId") or event.findtext(".//OpitonId")
        answer: dict[str, Any] = {}
        if option and (card := await self._engine.card_for(token)):
            answer = self._layout(card).answer(option)
        ruling = await self._engine.tap(actor, token, answer)
        if ruling.code == "bad-token":  # a reply would disable buttons that may be sound
            if self._is_new(event):
                self._background.run(self._channel.say(actor.principal, answer_to(ruling, self._words)))
            return None
        if ruling.card and ruling.code in _TRY_AGAIN:
            layout = self._layout(ruling.card)
            notice = layout.advice(ruling.problems) if ruling.problems else self._words(f"retry.{ruling.code}")
            return {"MsgType": "update_template_card", "TemplateCard": layout.template(notice, option)}
        if ruling.card and ruling.code in ("decided", "closed"):
            return {"MsgType": "update_template_card", "TemplateCard": self._layout(_lasting(ruling.card)).template()}
        return {"MsgType": "update_button", "Button": {"ReplaceName": answer_to(ruling, self._words)}}

    def _layout(self, card: Card) -> WeComCard:
        return WeComCard(CardText(card, self._words))

    def _is_new(self, event: Element) -> bool:
        """False for WeCom's retry of an event that is answered by a message, which must not be sent twice."""
        key = tuple(event.findtext(tag) for tag in ("FromUserName", "CreateTime", "MsgId", "TaskId", "EventKey"))
        if key in self._recent:
            return False
        self._recent.append(key)
        return True

    async def _commanded(self, actor: Actor, command: str) -> None:
        try:
            reply = await self._obey(actor, command)
        except Unavailable:
            reply = self._words("inbox.unavailable")
        if reply:
            await self._channel.say(actor.principal, clip(inert(reply), TEXT_BYTES, utf8_length))

    async def _obey(self, actor: Actor, command: str) -> str | None:
        """What to say back, unless a card is the answer."""
        words, wanted = self._words, _LIST_COMMAND.fullmatch(command)
        if not wanted:
            return words("inbox.help")
        waiting = await self._engine.waiting_for(actor)
        cards = waiting.cards[:_MOST_LISTED]
        if wanted[1] and 0 < int(wanted[1]) <= len(cards):
            sent = await self._engine.send_card(actor, cards[int(wanted[1]) - 1].request_id)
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


def _lasting(card: Card) -> Card:
    """A closed card in words that stay true, as this reply may land after the card's last edit."""
    if card.state == "pending":  # past its time, though the timer has not fired yet
        return card.model_copy(update={"state": "expired"})
    return card if card.settled else card.model_copy(update={"progress": None})
