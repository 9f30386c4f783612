"""A flood's card in words, for every platform, and when it is worth a new message where it cannot be redrawn."""

from typing import Any

from nodgate_bot.platforms.card_parts import one_line
from nodgate_bot.words import Words
from nodgate_engine.flood_cards import FloodCard, FloodCounts
from nodgate_engine.people import Owner

_LONGEST_NAME = 60
_ENDINGS = ("approved", "rejected", "expired", "withdrawn", "closed")
_GROWTH_WORTH_TELLING = 10


def caller_name(caller: str, name: str, say: Words) -> str:
    return say("requester.schedule") if Owner.parse(caller).kind == "schedule" else one_line(name, _LONGEST_NAME)


class FloodText:
    def __init__(self, card: FloodCard, say: Words) -> None:
        self.card = card
        self.say = say
        self.caller = caller_name(card.caller, card.caller_name, say)

    @property
    def title(self) -> str:
        return self.say("flood.title", caller=self.caller, news=self.news)

    @property
    def news(self) -> str:
        """The title without the caller."""
        counts = self.card.counts
        purpose = self.card.purpose
        if purpose == "result":
            return self.say("flood.result", count=counts.total)
        if counts.waiting:
            return self.say(f"flood.{purpose}", count=counts.waiting)
        return self.say("flood.alert.settled" if purpose == "alert" else "flood.settled", count=counts.total)

    @property
    def tally(self) -> list[str]:
        """How those that no longer wait have ended."""
        counts = self.card.counts
        shown = ("waiting", *_ENDINGS) if self.card.purpose == "result" else _ENDINGS
        parts = [self.say(f"flood.count.{name}", number=number) for name in shown if (number := getattr(counts, name))]
        troubled = self.say("flood.troubled", number=counts.troubled) if counts.troubled else ""
        return [line for line in (" · ".join(parts), troubled) if line]

    @property
    def lines(self) -> list[str]:
        """For a card that is kept up to date."""
        paused = [self.say("pause.holds-yours")] if self.card.paused else []
        return [*self.tally, *paused, self.say("flood.why")]

    @property
    def unchanging_lines(self) -> list[str]:
        """For one that is not."""
        paused = [self.say("paused.when-sent")] if self.card.paused else []
        return [*self.tally, *paused, self.say("flood.more-may-follow" if self.card.is_growing else "flood.why")]

    @property
    def is_for_approvers(self) -> bool:
        """Then it should say how to get their cards in chat, for those who cannot sign in to the console."""
        return self.card.counts.waiting > 0 and self.card.purpose not in ("result", "alert")

    @property
    def link_label(self) -> str:
        return self.say("flood.review" if self.is_for_approvers else "flood.see")

    # Where each piece of news takes a message of its own

    def was_told(self, memo: dict[str, Any]) -> bool:
        return "told" in memo

    def is_worth_a_message(self, memo: dict[str, Any]) -> bool:
        """Its beginning, a tenfold growth, its size once it pauses, its first failure, and that all are settled."""
        if not self.was_told(memo):
            return True
        card = self.card
        counts = card.counts
        told = FloodCounts.model_validate(memo["told"])
        if told.waiting and not counts.waiting:
            return not (card.is_growing and memo.get("was_settled"))
        if card.is_growing:
            is_waiting_again = counts.waiting > 0 and not told.waiting and card.purpose != "result"
            return is_waiting_again or (not card.is_new and counts.total >= _GROWTH_WORTH_TELLING * told.total)
        return counts.total > told.total or (counts.troubled > 0 and not told.troubled)

    def note_message(self, memo: dict[str, Any]) -> None:
        memo["told"] = self.card.counts.model_dump()
        if not self.card.counts.waiting:
            memo["was_settled"] = True
