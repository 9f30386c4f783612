"""What the gateway does with a verified WeCom event: a tap on a card, or a message to the app."""

import re
from typing import Any
from xml.etree.ElementTree import Element

from nodgate_bot.background import Background
from nodgate_bot.chat.card_text import CardText, answer_to
from nodgate_bot.chat.splitting import clip, utf8_length
from nodgate_bot.chat.wording import Words
from nodgate_bot.wecom.cards import TEXT_BYTES, WeComCard
from nodgate_bot.wecom.channel import WeComChannel
from nodgate_bot.wecom.text import inert
from nodgate_engine.approvals.deciding import Ruling
from nodgate_engine.approvals.requests import Actor
from nodgate_engine.engine import Engine
from nodgate_engine.errors import Unavailable

_LIST_COMMAND = re.compile(r"/?(?:approvals|待办|待辦|审批)\s*([0-9]{1,2})?", re.IGNORECASE)
_USERID = re.compile(r"[^|\s\x00-\x1f]{1,128}")
# These leave the buttons alive, since the same person may well succeed with another tap.
_TRY_AGAIN = ("stale", "invalid-answer", "directory-down")
_MOST_LISTED = 10


class Events:
    def __init__(self, engine: Engine, channel: WeComChannel, words: Words, background: Background) -> None:
        self._engine = engine
        self._channel = channel
        self._words = words
        self._background = background

    async def answer(self, event: Element) -> dict[str, Any] | None:
        """The passive reply, if there is one. Whatever the event decided is durable by then."""
        kind, userid = (event.findtext("MsgType"), event.findtext("Event")), event.findtext("FromUserName") or ""
        if not _USERID.fullmatch(userid) or userid == "@all":
            return None
        actor = Actor(principal=f"wecom:{userid}", via="wecom", credential="encrypted WeCom callback")
        if kind == ("event", "template_card_event"):
            return self._reply_to(actor, await self._rule(actor, event))
        if kind[0] == "text":
            self._background.run(self._list_waiting(actor, (event.findtext("Content") or "").strip()))
        return None

    async def _rule(self, actor: Actor, event: Element) -> Ruling:
        token = event.findtext("EventKey")
        # One SDK reports the tag misspelt.
        option = event.findtext(".//OptionId") or event.findtext(".//OpitonId")
        answer: dict[str, Any] = {}
        if option and (card := await self._engine.card_for(token)):
            answer = WeComCard(CardText(card, self._words)).answer(option)
        return await self._engine.tap(actor, token, answer)

    def _reply_to(self, actor: Actor, ruling: Ruling) -> dict[str, Any] | None:
        said = answer_to(ruling, self._words)
        if ruling.code == "bad-token":  # a reply would disable buttons that may be sound
            self._background.run(self._channel.say(actor.principal, said))
            return None
        card = ruling.card
        if card and (ruling.code in _TRY_AGAIN or ruling.code in ("decided", "closed")):
            notice = said if ruling.code in _TRY_AGAIN else ""
            if card.state == "pending" and not notice:  # past its time, though the timer has not fired yet
                card = card.model_copy(update={"state": "expired"})
            if ruling.code == "invalid-answer" and "required" in said:
                notice = f"{said} {self._words('form.elsewhere')}"
            drawn = WeComCard(CardText(card, self._words)).template(notice)
            return {"MsgType": "update_template_card", "TemplateCard": drawn}
        return {"MsgType": "update_button", "Button": {"ReplaceName": said}}

    async def _list_waiting(self, actor: Actor, command: str) -> None:
        words, wanted = self._words, _LIST_COMMAND.fullmatch(command)
        if not wanted:
            return await self._channel.say(actor.principal, words("inbox.help"))
        try:
            waiting = await self._engine.waiting_for(actor)
        except Unavailable:
            return await self._channel.say(actor.principal, words("inbox.unavailable"))
        cards = waiting.cards[:_MOST_LISTED]
        if wanted[1] and 0 < int(wanted[1]) <= len(cards):
            await self._engine.send_card(actor, cards[int(wanted[1]) - 1].request_id)
            return None
        lines = [
            f"{number}. {clip(CardText(card, words).title, 36)} · {words('expires')} {words.time(card.expires_at)}"
            for number, card in enumerate(cards, 1)
        ]
        more = [words("inbox.more")] if waiting.more or waiting.cards[_MOST_LISTED:] else []
        listing = (
            "\n".join([words("inbox.title"), *lines, *more, words("inbox.hint")]) if cards else words("inbox.empty")
        )
        return await self._channel.say(actor.principal, clip(inert(listing), TEXT_BYTES, utf8_length))
