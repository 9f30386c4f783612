"""What the app and the robot alike do with a member's tap or message.

A card takes no typing, so a note has three steps: a tap asks for it, the member's next message in that chat is kept
as a draft, and a tap under the draft sends it. A message never decides anything.
"""

import asyncio
import re
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from nodgate_bot.platforms.card_parts import drawn_aside, one_line
from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.first_values import first_values
from nodgate_bot.platforms.taps import TapReply
from nodgate_bot.platforms.text import clip, utf8_length
from nodgate_bot.platforms.wecom import buttons, commands
from nodgate_bot.platforms.wecom.buttons import Key
from nodgate_bot.platforms.wecom.cards import WeComCard, lasting
from nodgate_bot.platforms.wecom.choices import Selection
from nodgate_bot.platforms.wecom.medium import Medium, Message, Template, Text
from nodgate_bot.words import Words
from nodgate_engine.access import Principal
from nodgate_engine.cards import Card
from nodgate_engine.engine import Engine
from nodgate_engine.errors import Behind, TryLater
from nodgate_engine.people import Actor, Address
from nodgate_engine.records import TIME_TO_TYPE, NoteDraft, VoteResult, parse

_CANCEL = re.compile(r"/?(?:cancel|取消)[.。!！]?", re.IGNORECASE)
_DETAILS_ONCE_IN = ((1, 10.0),)
# Of the five seconds in which a tap must be answered.
_WAIT_FOR_OUTCOME = 1.5
_LOOK_EVERY = 0.1


@dataclass(frozen=True)
class Tap:
    key: Key
    task_id: str
    selection: Selection | None


@dataclass(frozen=True)
class Response:
    template: dict[str, Any] | None = None
    """What the tapped card becomes."""
    is_news: bool = False
    """It is for everyone who sees that card, and not only for whoever tapped."""
    last_word: str = ""
    """Set if this person can do no more on the card, so that its buttons may give way to these words."""
    if_not_redrawn: str = ""
    messages: Sequence[Message] = ()
    refusal: str = ""
    """For logs only."""


class Conversation:
    """With one member, in one chat."""

    def __init__(
        self,
        engine: Engine,
        words: Words,
        medium: Medium,
        actor: Actor,
        *,
        group: Address | None = None,
        began: float = 0,
    ) -> None:
        """`began` is when WeCom's event arrived, by `time.monotonic`, if that was not just now."""
        self._engine = engine
        self._words = words
        self._medium = medium
        self._principal: Principal = engine.principal(actor)
        self._group = str(group) if group else None
        self._chat = self._group or ("app" if medium.uploads else "robot")
        self._began = began or time.monotonic()

    async def tap(self, tap: Tap) -> Response:
        """Whatever it decided is durable when this returns."""
        match tap.key.verb:
            case "vote" | "send" | "back":
                return await self._vote(tap)
            case "note" | "changes":
                return await self._begin_note(tap)
            case "drop":
                return await self._drop_note(tap)
            case "details" | "refresh":
                return await self._look(tap)

    async def take_note(self, text: str) -> list[Message] | None:
        """Keep a message as a draft, or back out of one. None if the message has nothing to do with a note."""
        chats = self._engine.chats
        if _CANCEL.fullmatch(text):
            dropped = await chats.drop_note(self._principal, self._chat)
            return [self.said(self._words("wecom.note.dropped"))] if dropped else None
        if not text or commands.is_command(text):
            return None
        try:
            typed = await chats.write_note(self._principal, self._chat, text)
        except Behind:
            return [self.said(self._words("wecom.note.again", problem=self._words("vote-result.behind")))]
        if typed is None:
            return None
        if typed.result is None:
            return [self.said(self._words("wecom.note.late"))]
        reply = TapReply(typed.result, self._words)
        if reply.problems or reply.is_temporary:
            problem = " ".join(self._words.translate(each).plain for each in reply.problems.values()) or reply.text
            return [self.said(self._words("wecom.note.again", problem=problem))]
        if not typed.draft.text or reply.card is None:
            return [self.said(self._words("wecom.note.not-kept", why=reply.text))]
        task_id = buttons.task_of_note(typed.draft.delivery_id, typed.draft.id)
        return [Template(self._layout(reply.card).note_template(typed.draft) | {"task_id": task_id})]

    async def answer_command(self, text: str) -> list[Message]:
        return await commands.Commands(self._engine, self._principal, self._words, self._medium).answer(text)

    def said(self, text: str) -> Text:
        """In a group, it begins with whom it is for."""
        if self._group:
            text = f"{Address.of(self._principal.actor.principal).id}: {text}"
        return Text(clip(self._medium.inert(text), self._medium.text_bytes, utf8_length))

    async def _vote(self, tap: Tap) -> Response:
        requests = self._engine.requests
        token = tap.key.token
        draft = await self._draft_for(tap.key)
        if tap.key.sends_a_draft and draft is None:
            return await self._without_draft(tap)
        answer = await self._answer(tap)
        if draft is None:
            result = await requests.tap(self._principal, token, answer)
        elif draft.field and tap.key.verb != "back":
            result = await requests.tap(self._principal, token, answer | {draft.field: draft.text})
        else:
            result = await requests.request_changes_from_card(self._principal, token, draft.text)
        if draft and result.accepted:
            await self._engine.chats.mark_note_sent(self._principal, self._chat, draft)
        return await self._after_vote(tap, result, answer, draft if tap.key.sends_a_draft else None)

    async def _draft_for(self, key: Key) -> NoteDraft | None:
        """The note that goes with this tap. One that was typed for a vote also goes with the request's own card."""
        token = parse(key.token)
        draft = await self._engine.chats.note(self._principal, self._chat) if token else None
        if token is None or draft is None or not draft.text or draft.request_id != token.request_id:
            return None
        is_meant = draft.id == key.draft_id if key.sends_a_draft else draft.field is not None
        return draft if is_meant else None

    async def _after_vote(
        self, tap: Tap, result: VoteResult, answer: dict[str, Any], draft: NoteDraft | None = None
    ) -> Response:
        """`draft` is the note whose own card was tapped."""
        reply = TapReply(result, self._words)
        card = reply.card
        refusal = reply.reason if reply.step == "refused" else ""
        messages = [self.said(reply.text)] if reply.needs_message else []
        last_word = "" if reply.keeps_buttons else reply.text
        if card is None:
            return Response(None, False, last_word, reply.text, messages, refusal)
        if card.state != "pending" or reply.is_final or card.changes_requested:
            if not self._medium.greys_buttons or draft:  # no edit will bring this card the outcome
                card = await self._with_outcome(card, tap)
            shown = lasting(card) if card.state != "pending" or reply.is_final else card
            return Response((await self._prepared(shown)).template(), True, "", reply.text, messages, refusal)
        layout = await self._prepared(card)
        if reply.step == "done" and self._group:
            return Response(layout.template(answer=answer), True, "", reply.text)
        if reply.missed_first_vote:
            return self._ask_to_agree(tap, reply, layout, draft)
        notice = self._notice(reply, layout)
        if draft and card.tokens and reply.step != "done":
            template = layout.note_template(draft, notice, answer)
        else:
            template = layout.template(notice, answer)
        return Response(template, False, last_word, reply.text, messages, refusal)

    def _ask_to_agree(self, tap: Tap, reply: TapReply, layout: WeComCard, draft: NoteDraft | None) -> Response:
        """Say the first approver's values. If the tapped card has no room for them, one that agrees follows."""
        card = layout.text.card
        draw = partial(layout.note_template, draft) if draft else layout.template
        told = self.said(reply.text)
        if self._medium.inert(first_values(card, self._words)) not in told.content:
            too_long = self._words("first-vote.too-long", person=card.votes[0].by)
            return Response(draw(self._words("short-notice.elsewhere"), {}), messages=[self.said(too_long)])
        notice = self._notice(reply, layout)
        redrawn = draw(notice, {})
        agreeing = draw(notice, {}, reply.text)
        if redrawn == agreeing:
            return Response(redrawn, messages=[told])
        task_id = buttons.task_of_note(buttons.delivery_of(tap.task_id), secrets.token_hex(6))
        return Response(redrawn, messages=[told, Template(agreeing | {"task_id": task_id})])

    def _notice(self, reply: TapReply, layout: WeComCard) -> str:
        form = layout.form
        if form.note and reply.problems.keys() == {form.note.name}:
            return self._words("wecom.note.needed")
        return reply.notice(self._medium.subtitle, pickable=form.drop_down.name if form.drop_down else None)

    async def _with_outcome(self, card: Card, tap: Tap) -> Card:
        """Most actions are over in a moment, and the answer to the tap is this card's last chance to say so."""
        while card.progress and card.progress.result == "running":
            if time.monotonic() - self._began > _WAIT_FOR_OUTCOME:
                break
            await asyncio.sleep(_LOOK_EVERY)
            newer = await self._card_of(tap)
            if newer is None:
                break
            card = newer
        return card

    async def _begin_note(self, tap: Tap) -> Response:
        token = tap.key.token
        asked = await self._engine.requests.card_for(self._principal, token)
        note = self._layout(asked).form.note if asked else None
        is_offered = bool(note) if tap.key.verb == "note" else bool(asked and asked.question.revisable)
        if not is_offered:
            return await self._after_vote(tap, VoteResult("bad-token"), {})
        answer = await self._answer(tap)
        field = note.name if note and tap.key.verb == "note" else None
        result = await self._engine.chats.begin_note(self._principal, self._chat, token, field, answer)
        if result.code != "entitled" or result.card is None:
            return await self._after_vote(tap, result, answer)
        layout = await self._prepared(result.card)
        how = self._words("wecom.note.how.group" if self._group else "wecom.note.how", count=int(TIME_TO_TYPE // 60))
        prompt = self._words(f"wecom.{tap.key.verb}.prompt", title=one_line(layout.text.title), how=how)
        return Response(layout.template(answer=answer), messages=[] if result.repeated else [self.said(prompt)])

    async def _drop_note(self, tap: Tap) -> Response:
        chats = self._engine.chats
        draft = await chats.note(self._principal, self._chat)
        card = await self._card_of(tap)
        is_theirs = draft is not None and draft.id == tap.key.draft_id
        if card is None or not is_theirs or not await chats.drop_note(self._principal, self._chat):
            return await self._without_draft(tap)
        return Response(
            self._layout(card).dropped_note_template(tap.key.draft_id), True, "", self._words("wecom.note.dropped")
        )

    async def _without_draft(self, tap: Tap) -> Response:
        """The note under which they tapped is someone else's, or has been dropped or replaced."""
        card = await self._card_of(tap)
        if card and (card.state != "pending" or card.changes_requested):
            return await self._as_it_stands(card)
        return Response(messages=[self.said(self._words("wecom.note.gone"))])

    async def _look(self, tap: Tap) -> Response:
        card = await self._card_of(tap)
        if card is None:
            return await self._after_vote(tap, VoteResult("wrong-card"), {})
        if tap.key.verb == "refresh" and card.tokens and not card.changes_requested:
            # Chat may decide again. Buttons must not appear under a finger that may be about to tap twice.
            return Response(messages=[self.said(self._words("inbox.help"))])
        if tap.key.verb == "refresh":
            return await self._as_it_stands(card)
        layout = await self._prepared(card if card.state == "pending" else lasting(card))
        template = layout.template(answer=await self._answer(tap, card))
        try:  # a double tap, or a whole group's, must not use up the chat's messages
            await self._engine.pace(f"details {buttons.delivery_of(tap.task_id)} {self._reader}", _DETAILS_ONCE_IN)
        except TryLater:
            return Response(template)
        return Response(template, messages=await drawn_aside(card, lambda: layout.content.details))

    async def _as_it_stands(self, card: Card) -> Response:
        layout = await self._prepared(card if card.state == "pending" else lasting(card))
        return Response(layout.template(), True, if_not_redrawn=layout.text.label)

    @property
    def _reader(self) -> str:
        return self._group or self._principal.actor.principal.casefold()

    async def _card_of(self, tap: Tap) -> Card | None:
        return await self._engine.chats.card(self._principal, buttons.delivery_of(tap.task_id), group=self._group)

    async def _answer(self, tap: Tap, card: Card | None = None) -> dict[str, Any]:
        """What the drop-down gave."""
        if tap.selection is None:
            return {}
        card = card or await self._engine.requests.card_for(self._principal, tap.key.token)
        return self._layout(card).form.answer(tap.selection) if card else {}

    async def _prepared(self, card: Card) -> WeComCard:
        return await self._layout(card).prepared()

    def _layout(self, card: Card) -> WeComCard:
        text = CardText(card, self._words, is_redrawn=False)
        return WeComCard(text, self._medium, in_group=self._group is not None)
