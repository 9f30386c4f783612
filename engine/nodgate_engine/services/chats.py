"""For a chat platform that has no forms: a note typed as a message, and a card looked at again.

`chat` is the platform's name for the conversation. Nothing here decides a request.
"""

from dataclasses import dataclass, replace
from typing import Any

from nodgate_engine.access import Principal, authorize
from nodgate_engine.approvals import (
    deliveries,
    external_resume,
    note_drafts,
    paused_cards,
    real_values,
    redaction,
    requests,
    tokens,
)
from nodgate_engine.approvals.decide import VoteAttempt, VoteResult
from nodgate_engine.approvals.note_drafts import TIME_TO_TYPE, NoteDraft
from nodgate_engine.cards import Card, Question
from nodgate_engine.errors import NotFound
from nodgate_engine.people import platform_of
from nodgate_engine.runs.commands import RunCommands
from nodgate_engine.services.core import Service
from nodgate_engine.store import Tx
from nodgate_engine.workflow import schemas

_DOUBLE_TAP = 10.0


@dataclass(frozen=True)
class TypedNote:
    """What came of a message from someone who had asked to write a note."""

    draft: NoteDraft
    result: VoteResult | None
    """`entitled`, with the card, if the note is kept. None if it came too late."""


class Chats(Service):
    async def card(self, principal: Principal, delivery_id: str, *, group: str | None = None) -> Card | None:
        """A card as it stands now. None unless it was sent to them or, for a tap in a `group`, to that group."""
        authorize(principal, "request.decide")
        config = self._core.config
        person = config.rules.identify(principal.actor.principal)

        def read(tx: Tx) -> Card | None:
            delivery = deliveries.load(tx, delivery_id)
            if delivery is None or platform_of(delivery.address) != principal.actor.via:
                return None
            if group and delivery.address != group:
                return None
            if delivery.personal and delivery.address.casefold() not in person.spellings:
                return None
            rules = external_resume.in_force(tx, config.rules)
            request = requests.load(tx, delivery.request_id)
            card = deliveries.draw(rules, config.keys, request, delivery, tx.now, real_values.load(tx, request))
            return paused_cards.mark(tx, request, card)

        return await self._store.read(read)

    async def begin_note(
        self, principal: Principal, chat: str, token: object, field: str | None, answer: dict[str, Any]
    ) -> VoteResult:
        """Take their next message in this chat as a note, if the result is `entitled`. It needs a `respond` token."""
        authorize(principal, "request.decide")
        account = _account(principal)
        parsed = tokens.parse(token)
        if parsed is None or parsed.choice != "respond":  # any other would be taken as a vote
            return VoteResult("bad-token")

        def begin(commands: RunCommands) -> VoteResult:
            tx = commands.tx
            result = commands.tap(VoteAttempt(principal.actor, parsed))
            if result.code != "entitled":
                return result
            draft = NoteDraft(delivery_id=parsed.delivery_id, field=field, answer=answer, began_at=tx.now)
            earlier = note_drafts.find(tx, account, chat, lock=True)
            note_drafts.save(tx, account, chat, draft)
            return replace(result, repeated=earlier is not None and _is_double_tap(earlier, draft))

        await self._store.write(note_drafts.forget_old)  # apart, as it would lock other people's rows
        return await self._core.guard.result_for_chat(self._core.command(begin), token)

    async def write_note(self, principal: Principal, chat: str, text: str) -> TypedNote | None:
        """Keep a message as their note. None if no note was awaited from them here."""
        authorize(principal, "request.decide")
        account = _account(principal)
        awaited = await self.note(principal, chat)
        if awaited is None or awaited.text:
            return None

        def write(commands: RunCommands) -> TypedNote | None:
            tx = commands.tx
            is_in_time = tx.now - awaited.began_at <= TIME_TO_TYPE
            result = self._check_again(commands, principal, awaited) if is_in_time else None
            if note_drafts.find(tx, account, chat, lock=True) != awaited:  # another message or tap came first
                return None
            if result and result.code == "directory-down":
                return TypedNote(awaited, result)
            if result is None or result.card is None or result.code != "entitled":
                note_drafts.remove(tx, account, chat)
                return TypedNote(awaited, result)
            if problems := self._problems(result.card.question, awaited.field, text):
                return TypedNote(awaited, VoteResult("invalid-answer", result.card, problems))
            draft = awaited.model_copy(update={"text": text})
            note_drafts.save(tx, account, chat, draft)
            return TypedNote(draft, result)

        return await self._core.command(write)

    async def note(self, principal: Principal, chat: str) -> NoteDraft | None:
        """Their draft in this chat."""
        authorize(principal, "request.decide")
        return await self._store.read(lambda tx: note_drafts.find(tx, _account(principal), chat))

    async def mark_note_sent(self, principal: Principal, chat: str, draft: NoteDraft) -> None:
        authorize(principal, "request.decide")
        account = _account(principal)

        def mark(tx: Tx) -> None:
            if note_drafts.find(tx, account, chat, lock=True) == draft:
                note_drafts.save(tx, account, chat, draft.model_copy(update={"sent": True}))

        await self._store.write(mark)

    async def drop_note(self, principal: Principal, chat: str) -> bool:
        """False if they have no draft here that is still unsent."""
        authorize(principal, "request.decide")
        account = _account(principal)

        def drop(tx: Tx) -> bool:
            draft = note_drafts.find(tx, account, chat, lock=True)
            if draft is None or draft.sent:
                return False
            note_drafts.remove(tx, account, chat)
            return True

        return await self._store.write(drop)

    def _check_again(self, commands: RunCommands, principal: Principal, draft: NoteDraft) -> VoteResult:
        """Whether they could still answer, asked as the tap that began the draft asked it."""
        tx = commands.tx
        try:
            request = requests.load(tx, draft.request_id)
        except NotFound:
            return VoteResult("closed")
        token = tokens.mint(commands.config.keys, request, draft.delivery_id, "respond", tx.now)
        return commands.tap(VoteAttempt(principal.actor, tokens.parse(token)))

    def _problems(self, question: Question, field: str | None, text: str) -> dict[str, str]:
        """A secret must not be stored, and a note that the form refuses should be mended while it is being typed."""
        if found := redaction.problems(self._core.rules, {field or "note": text}):
            return found
        if field is None:
            return {}
        found = schemas.problems(question.form, {field: text})
        return {field: found[field]} if field in found else {}


def _account(principal: Principal) -> str:
    return principal.actor.principal.casefold()


def _is_double_tap(earlier: NoteDraft, draft: NoteDraft) -> bool:
    is_same = (earlier.delivery_id, earlier.field, earlier.text) == (draft.delivery_id, draft.field, "")
    return is_same and draft.began_at - earlier.began_at < _DOUBLE_TAP
