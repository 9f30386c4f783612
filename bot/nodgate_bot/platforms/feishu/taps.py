"""What is done with a tap that `inbound.py` has verified.

Whatever a tap decides is committed before it is answered. The answer is a toast, which that person alone sees, and
never a card: that would replace everyone's, and two answers could land in either order.
"""

import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from nodgate_bot.platforms.feishu.buttons import ButtonName, choice_of
from nodgate_bot.platforms.feishu.forms import Entered, Form, answer_form, changes_note, edit_form
from nodgate_bot.platforms.feishu.settings import OPEN_ID
from nodgate_bot.platforms.taps import TapReply, token_for
from nodgate_bot.platforms.text import clip, visible
from nodgate_bot.words import Words
from nodgate_engine.access import GATEWAY, Principal
from nodgate_engine.engine import Engine
from nodgate_engine.errors import Conflict, Invalid, Unavailable
from nodgate_engine.people import Actor, Address
from nodgate_engine.records import VoteResult, parse

Answer = dict[str, Any]

_LONGEST_TOAST = 300


class Tap(NamedTuple):
    open_id: str
    message_id: str
    name: str
    """The button's."""
    value: object
    entered: Entered

    @classmethod
    def of(cls, event: object) -> "Tap":
        """From an envelope's `event`. Raises ValueError if that is no tap."""
        match event:
            case {"operator": {"open_id": str(open_id)}, "action": dict(action), **rest}:
                context = rest.get("context")
                message_id = context.get("open_message_id") if isinstance(context, dict) else None
                entered = action.get("form_value") or {}
                if re.fullmatch(OPEN_ID, open_id) and isinstance(entered, dict):
                    return cls(open_id, str(message_id or ""), str(action.get("name")), action.get("value"), entered)
        raise ValueError("not a tap by someone with an open_id")


class Taps:
    def __init__(self, engine: Engine, words: Words, credential: str) -> None:
        self._engine = engine
        self._words = words
        self._credential = credential

    async def answer(self, tap: Tap) -> Answer:
        principal = self._engine.principal(Actor.from_chat(Address("feishu", "", tap.open_id), self._credential))
        try:
            return await _Attempt(self._engine, self._words, principal, tap).answer()
        except Unavailable:
            return _toast("warning", self._words("feishu.try-again"))

    async def answer_outsider(self) -> Answer:
        """For someone of another organisation, who can tap in an external group."""
        await self._engine.sign_in.note_stranger(GATEWAY, "feishu", "outsider")
        return _toast("error", TapReply.to_outsider(self._words).text)


class _Attempt:
    """One tap by a colleague."""

    def __init__(self, engine: Engine, words: Words, principal: Principal, tap: Tap) -> None:
        self._requests = engine.requests
        self._words = words
        self._principal = principal
        self._tap = tap

    async def answer(self) -> Answer:
        name = ButtonName.read(self._tap.name)
        value = self._tap.value
        if name is None:
            return await self._refuse_token()
        if value in (None, "", {}):
            token: object = name.token_in(await self._memo_of_tapped(name.delivery_id))
            if token is None:  # the card is newer than our notes of it, or is not the one that we keep up to date
                return _toast("warning", self._words("feishu.unknown-button"))
        else:
            token = token_for(choice_of(name.verb), value.get("t") if isinstance(value, dict) else None)
        card = await self._requests.card_for(self._principal, token)
        if card is None:
            return await self._refuse_token()
        form = (edit_form if name.verb == "edit" else answer_form)(card.question, self._words)
        try:
            result = await self._submit(name, token, form)
        except (Conflict, Invalid) as refusal:  # of an edit
            return _toast("error", self._words.translate(refusal).plain)
        return await self._told(result, token, form)

    async def _submit(self, name: ButtonName, token: object, form: Form) -> VoteResult:
        requests = self._requests
        verb = name.verb
        entered = self._tap.entered
        if verb == "reject":
            return await self._reject(token, form)
        if verb == "changes":
            return await self._send_back(token, form)
        values, problems = form.read(entered, only_filled=name.agrees)
        if problems:
            return await self._unreadable(token, problems)
        if verb == "edit":
            return await requests.edit_from_card(self._principal, token, values)
        return await requests.tap(self._principal, token, values, wants_decided_card=False)

    async def _reject(self, token: object, form: Form) -> VoteResult:
        """A slip in a field does not stand in the way of a no. A refused note does, or it would be lost."""
        values, _ = form.read(self._tap.entered, only_filled=True)
        result = await self._requests.tap(self._principal, token, values, wants_decided_card=False)
        notes = {each.field.name: values[each.field.name] for each in form.notes if each.field.name in values}
        if result.problems and notes != values:
            return await self._requests.tap(self._principal, token, notes, wants_decided_card=False)
        return result

    async def _send_back(self, token: object, form: Form) -> VoteResult:
        boxes = form.notes or [changes_note(form, self._words)]
        typed = (self._tap.entered.get(each.name) for each in boxes)
        note = next((each for each in typed if isinstance(each, str) and each.strip()), "")
        result = await self._requests.request_changes_from_card(self._principal, token, note)
        if "note" in result.problems:
            problem = result.problems["note"] if note else self._words("feishu.note.missing")
            return VoteResult(result.code, result.card, {boxes[0].field.name if note else "": problem})
        return result

    async def _unreadable(self, token: object, problems: Mapping[str, str]) -> VoteResult:
        """Nothing has checked the token yet, so the form's labels are only for someone who has its card."""
        parsed = parse(token)
        if parsed and await self._memo_of_tapped(parsed.delivery_id):
            return VoteResult("invalid-answer", problems=problems)
        return VoteResult("bad-token")

    async def _memo_of_tapped(self, delivery_id: str) -> Mapping[str, Any]:
        """Empty unless the tap was on that very delivery's message."""
        posted = await self._requests.posted_card(self._principal, delivery_id)
        memos = (posted.memo, posted.replaced_memo) if posted else ()
        return next((memo for memo in memos if memo.get("message_id") == self._tap.message_id), {})

    async def _refuse_token(self) -> Answer:
        """By way of the engine, which audits it."""
        return _toast("error", TapReply(await self._requests.tap(self._principal, None), self._words).text)

    async def _told(self, result: VoteResult, token: object, form: Form) -> Answer:
        reply = TapReply(result, self._words)
        if reply.step == "confirm" and (parsed := parse(token)):
            await self._requests.redraw_card(self._principal, parsed.delivery_id)
            return _toast("warning", self._words("feishu.stale"))
        if reply.problems and not reply.missed_first_vote:
            return _toast("error", self._words("feishu.not-decided", problems=form.describe(reply.problems)))
        if reply.step == "done":
            return _toast("success", reply.text)
        return _toast("info" if reply.is_final else "warning" if reply.is_temporary else "error", reply.text)


def _toast(kind: Literal["info", "success", "warning", "error"], text: str) -> Answer:
    return {"toast": {"type": kind, "content": clip(visible(text), _LONGEST_TOAST)}}
