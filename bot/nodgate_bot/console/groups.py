"""A batch in groups of one kind, with the requests that need a closer look first."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from nodgate_bot.console.columns import Sum
from nodgate_bot.console.comparison import Fact, compare
from nodgate_bot.console.page_text import PageText
from nodgate_bot.platforms.card_parts import one_line
from nodgate_engine.calls import BY_CALLER
from nodgate_engine.cards import Card


class Member(NamedTuple):
    position: int
    """In the batch."""
    facts: list[Fact]
    """Those that its group does not share."""
    is_irreversible: bool

    @property
    def stands_out(self) -> bool:
        return any(fact.mark for fact in self.facts)


class Group(NamedTuple):
    title: str
    common: list[Fact]
    sums: list[Sum]
    members: list[Member]


def grouped(texts: Sequence[PageText]) -> list[Group]:
    """The largest group comes first."""
    kinds = defaultdict(list)
    for position, text in enumerate(texts):
        kinds[_kind_of(text.card)].append(position)
    return [_group(texts, positions) for positions in sorted(kinds.values(), key=len, reverse=True)]


def routine(groups: Sequence[Group]) -> set[int]:
    """The positions of those that may be ticked unasked: of the main kind, like the rest, and not irreversible."""
    if not groups or any(len(other.members) == len(groups[0].members) for other in groups[1:]):
        return set()
    return {each.position for each in groups[0].members if not (each.stands_out or each.is_irreversible)}


def _kind_of(card: Card) -> Hashable:
    steps = {(each.step, each.method, each.where if each.method == BY_CALLER else "") for each in card.actions}
    return card.question.workflow, frozenset(steps)


def _group(texts: Sequence[PageText], positions: Sequence[int]) -> Group:
    its = [texts[position] for position in positions]
    comparison = compare(its)
    members = [
        Member(position, facts, any(action.undo == "irreversible" for action in text.card.actions))
        for position, text, facts in zip(positions, its, comparison.own, strict=True)
    ]
    members.sort(key=lambda member: not member.stands_out)
    title = its[0].title if len({text.title for text in its}) == 1 else one_line(its[0].card.question.workflow)
    return Group(title, comparison.common, comparison.sums, members)
