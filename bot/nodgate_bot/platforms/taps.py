"""What a tap leads to, and the words for it. This is the only place in chat that reads a vote's result code.

A platform passes the engine's result to `TapReply`, and draws the reply's `step` with whatever it has:

    done        The answer is recorded. Show `card` as it stands.
    open-form   More is needed than a tap: open the form, with `problems` if there are any.
                If `missed_first_vote`, say `text` and show `card`, whose buttons agree to that vote.
    confirm     The button was too old. Show `card`, which has fresh ones.
    refused     Nothing was decided. Say `text`, to that person alone.
"""

from collections.abc import Mapping

from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.first_values import first_values
from nodgate_bot.words import Sentence, Words
from nodgate_engine.cards import Card, Choice
from nodgate_engine.records import DecisionResult, NextStep, VoteResult, parse
from nodgate_engine.workflow.schemas import describe

_TEMPORARY = ("directory-down", "behind")
# A requester can still reject, as can someone over their limit. An account can be linked, and a bad token says nothing
# of the card's real buttons.
_WORTH_ANOTHER_TAP = (*_TEMPORARY, "stale", "invalid-answer", "requester", "over-limit", "unlinked", "bad-token")
# Prefixes of the phrases that say a result in at most 44 characters, and in at most 30.
_SHORT_PHRASES = ("notice", "short-notice")


class TapReply:
    """What to show someone who has tapped a button or sent a form."""

    def __init__(self, result: VoteResult, words: Words) -> None:
        self.step: NextStep = result.next_step
        self.card = result.card
        """The request as it stands. None if they may not see it."""
        self.problems = result.problems
        """What is wrong with their answer, by field."""
        self.missed_first_vote = result.missed_first_vote
        """They answered from something that did not show the first approver's values."""
        self.reason: str = result.code
        """For logs only."""
        self._result = result
        self._words = words

    @classmethod
    def to_outsider(cls, words: Words) -> "TapReply":
        """For someone whom the platform itself reports as from another organisation."""
        return cls(VoteResult("ineligible"), words)

    @classmethod
    def to_bad_form(cls, card: Card, problems: Mapping[str, str], words: Words) -> "TapReply":
        """For a form that could not be read, or an edit that could not be made."""
        return cls(VoteResult("invalid-answer", card, dict(problems)), words)

    @property
    def text(self) -> str:
        """The whole reply, as plain text."""
        if self.missed_first_vote and self.card:
            values = first_values(self.card, self._words)
            return self._words("first-vote.missed", person=self.card.votes[0].by, values=values).plain
        return reply_text(self._result, self._words).plain

    def notice(self, room: int, *, pickable: str | None = None) -> str:
        """The reply for a line of `room` characters on the card itself.

        Such a line cannot list problems, so it says how to mend them: on the card if the only field at fault is
        `pickable`, and otherwise in the console.
        """
        subject: str = self._result.code
        if self.missed_first_vote:
            subject = "first-vote"
        elif self.problems:
            subject = "choose" if self.problems.keys() == {pickable} else "elsewhere"
        keys = [f"{prefix}.{subject}" for prefix in _SHORT_PHRASES]
        wordings = [self._words(key).plain for key in keys if key in self._words]
        return next((wording for wording in wordings if len(wording) <= room), self.text)

    @property
    def is_on_every_card(self) -> bool:
        """This tap ended the request or sent it back, so each of its cards is about to be redrawn to say so."""
        return self._result.code in ("decided", "changes-requested") and not self._result.repeated

    @property
    def is_final(self) -> bool:
        """The request is over, by this tap or before it."""
        return self._result.code in ("decided", "closed")

    @property
    def is_temporary(self) -> bool:
        """The very same tap may work in a moment, so whatever was typed should be kept."""
        return self._result.code in _TEMPORARY

    @property
    def keeps_buttons(self) -> bool:
        """The same person may well succeed with another tap."""
        return self._result.code in _WORTH_ANOTHER_TAP

    @property
    def needs_message(self) -> bool:
        """A notice cannot say it, as it is too long or there is no card to put one on."""
        return self._result.code == "unlinked" or (self.keeps_buttons and self.card is None)


def reply_text(result: VoteResult, words: Words) -> Sentence:
    """What someone is told who has tried to answer a request, in chat, in the console or through the API."""
    status = " · ".join(CardText(result.card, words).status) if result.card else ""
    return words(
        f"vote-result.{result.code}", status=status, account=result.account, problems=describe(result.problems)
    )


def decision_text(result: DecisionResult, words: Words) -> Sentence:
    """`reply_text`, for one result of a batch."""
    if result.recorded:
        return words(f"vote-result.{result.code}")
    if result.vote and result.code != "changed":
        return reply_text(result.vote, words)
    return words(f"batch.result.{result.code}")


def token_for(choice: Choice, value: object) -> object:
    """`value` if it is a token for this choice, and otherwise None, so that Reject can never carry an approval."""
    token = parse(value)
    return value if token and token.choice == choice else None
