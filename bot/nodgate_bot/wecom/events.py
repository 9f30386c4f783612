"""What the gateway does with a verified WeCom event: a tap on a card, or a message to the app."""

from collections import deque
from typing import Any
from xml.etree.ElementTree import Element

from nodgate_bot.background import Background
from nodgate_bot.chat.card_text import CardText, answer_to
from nodgate_bot.chat.splitting import clip, utf8_length
from nodgate_bot.chat.wording import Words
from nodgate_bot.wecom.cards import WeComCard, lasting
from nodgate_bot.wecom.conversation import Conversation, member
from nodgate_bot.wecom.media import APP
from nodgate_bot.wecom.senders import AppSender
from nodgate_engine.approvals.requests import Actor
from nodgate_engine.cards import Card
from nodgate_engine.engine import Engine

# These leave the buttons alive, since the same person may well succeed with another tap.
_TRY_AGAIN = ("stale", "invalid-answer", "directory-down", "behind", "requester", "unlinked")
_MOST_REMEMBERED = 1000


class Events:
    def __init__(self, engine: Engine, app: AppSender, words: Words, background: Background) -> None:
        self._engine = engine
        self._app = app
        self._conversation = Conversation(engine, words)
        self._words = words
        self._background = background
        self._recent: deque[tuple[str | None, ...]] = deque(maxlen=_MOST_REMEMBERED)

    async def answer(self, event: Element) -> dict[str, Any] | None:
        """The passive reply, if there is one. Whatever the event decided is durable by then."""
        kind, userid = (event.findtext("MsgType"), event.findtext("Event")), event.findtext("FromUserName") or ""
        actor = member(userid, "encrypted WeCom callback")
        if actor is None:
            return None
        if kind == ("event", "template_card_event"):
            return await self._tapped(actor, event)
        if kind[0] == "text" and self._is_new(event):
            self._background.run(self._commanded(actor, event.findtext("Content") or ""))
        return None

    async def _tapped(self, actor: Actor, event: Element) -> dict[str, Any] | None:
        token = event.findtext("EventKey")
        # One SDK reports the tag misspelt.
        option = event.findtext(".//OptionId") or event.findtext(".//OpitonId")
        answer: dict[str, Any] = {}
        if option and (card := await self._engine.requests.card_for(self._engine.principal(actor), token)):
            answer = self._layout(card).answer(option)
        ruling = await self._engine.requests.tap(self._engine.principal(actor), token, answer)
        if ruling.code in ("bad-token", "unlinked") and self._is_new(event):  # too long for the card
            self._background.run(self._app.say(actor.principal, answer_to(ruling, self._words)))
        if ruling.code == "bad-token":  # a reply would disable buttons that may be sound
            return None
        if ruling.card and ruling.code in _TRY_AGAIN:
            layout = self._layout(ruling.card)
            notice = self._words(f"retry.{layout.remedy(ruling.problems) if ruling.problems else ruling.code}")
            return {"MsgType": "update_template_card", "TemplateCard": layout.template(notice, option)}
        if ruling.card and ruling.code in ("decided", "closed"):
            return {"MsgType": "update_template_card", "TemplateCard": self._layout(lasting(ruling.card)).template()}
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
        if reply := await self._conversation.reply(actor, command):
            await self._app.say(actor.principal, clip(APP.inert(reply), APP.text_bytes, utf8_length))
