"""Several requests side by side: what they have in common, once, and the rest for each.

Every fact of a card is in one of the two, so a batch hides nothing that an approval covers.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import reduce
from typing import Literal, NamedTuple

from nodgate_bot.console import columns
from nodgate_bot.console.columns import Mark, Sum
from nodgate_bot.console.page_text import PageText
from nodgate_bot.markdown import Document
from nodgate_bot.platforms.action_text import ActionText
from nodgate_bot.platforms.arguments import Argument
from nodgate_bot.platforms.card_parts import one_line
from nodgate_bot.word_changes import Excerpt
from nodgate_engine.approvals.amount_settings import EXACT, AmountFormat, written
from nodgate_engine.files import File

Kind = Literal["line", "block", "document", "file", "change"]


@dataclass(frozen=True)
class Fact:
    kind: Kind
    label: str
    value: str | Document | File | Excerpt
    part: str = ""
    """Which action it belongs to, where there are several."""
    is_technical: bool = False
    is_of_action: bool = False
    is_header: bool = False
    is_argument: bool = False
    """Its label is the requester's word, and is drawn so that it cannot pass for one of ours."""
    number: Decimal | None = None
    """Set for the request's amount."""
    mark: Mark = ""
    """How it stands out from the same fact of the other requests."""

    @property
    def content(self) -> Hashable:
        """Equal for facts that say the same. Two uploads of one file have different ids."""
        value = self.value
        return self.kind, (value.name, value.sha256) if isinstance(value, File) else value


class Comparison(NamedTuple):
    common: list[Fact]
    own: list[list[Fact]]
    """For each request, in the order given."""
    sums: list[Sum]


_Facts = dict[Hashable, Fact]
"""Those of one request, by their place."""


def compare(texts: Sequence[PageText]) -> Comparison:
    """Of one request, every fact is its own."""
    facts = [_by_place(list(_facts_of(text))) for text in texts]
    if len(facts) == 1:
        return Comparison([], [list(facts[0].values())], [])
    common = {
        place: fact
        for place, fact in facts[0].items()
        if all(place in other and other[place].content == fact.content for other in facts)
    }
    own = [{place: fact for place, fact in each.items() if place not in common} for each in facts]
    marked = _marked(_with_telling_details(own), texts[0].say("empty-value"))
    return Comparison(list(common.values()), marked, [*_sums_of_amounts(texts), *_sums(facts)])


def of_decline(text: PageText) -> list[Fact]:
    """All that a no would send."""
    passages = [Fact("document", each.heading, each.document) for each in text.passages]
    return [*_of_decline(text), *passages]


def _marked(own: Sequence[_Facts], nothing: str) -> list[list[Fact]]:
    """With each value marked that stands out. To lack what the others have stands out too."""
    rows = [dict(facts) for facts in own]
    plain = {place: fact for facts in own for place, fact in facts.items() if not fact.is_technical}
    for place, sample in plain.items():
        column = [facts.get(place) for facts in own]
        marks = columns.marks([fact and fact.content for fact in column], list(map(_number, column)))
        for row, fact, mark in zip(rows, column, marks, strict=True):
            if mark:
                shown = fact or replace(sample, kind="line", value=nothing)
                row[place] = replace(shown, mark=mark, is_technical=False)
    return [list(row.values()) for row in rows]


def _sums(facts: Sequence[_Facts]) -> list[Sum]:
    """Only of a field that is a number in every request, or the total would be less than what is approved."""
    units = [
        " ".join(str(each.value) for each in its.values() if each.is_argument and columns.is_unit(each.label))
        for its in facts
    ]
    found = []
    for place, fact in facts[0].items():
        numbers = [number for its in facts if (number := _number(its.get(place))) is not None]
        if fact.is_argument and len(numbers) == len(facts):
            found += columns.sums(f"{fact.part} {fact.label}".strip(), numbers, units)
    return found


def _sums_of_amounts(texts: Sequence[PageText]) -> list[Sum]:
    """One for each way of writing them, and none unless every request has an amount."""
    by_format = defaultdict(list)
    for shown in (text.amount.shown for text in texts):
        if not shown.exact:
            return []
        by_format[AmountFormat(**shown.format) if shown.format else None].append(Decimal(shown.exact))
    found = []
    for form, amounts in by_format.items():
        total, least, most = (written(each, form) for each in (reduce(EXACT.add, amounts), min(amounts), max(amounts)))
        found.append(Sum(texts[0].say("amount.label"), "", total, least, most, is_argument=False))
    return found


def _number(fact: Fact | None) -> Decimal | None:
    if fact is None:
        return None
    return columns.number(fact.label, str(fact.value)) if fact.is_argument else fact.number


def _with_telling_details(own: Sequence[_Facts]) -> list[_Facts]:
    """A detail that differs is no longer technical if no plain fact gives it away.

    None ever does for a header. The others mostly repeat plain facts, so they count where those are all the same.
    """
    looks = [frozenset((place, fact.content) for place, fact in each.items() if not fact.is_technical) for each in own]
    alike = defaultdict(list)
    for look, facts in zip(looks, own, strict=True):
        alike[look].append(facts)

    def shown(place: Hashable, fact: Fact, twins: Sequence[_Facts]) -> Fact:
        tells_apart = fact.is_of_action and any(place not in each or each[place] != fact for each in twins)
        return replace(fact, is_technical=False) if fact.is_header or tells_apart else fact

    twins_of = (alike[look] for look in looks)
    return [
        {place: shown(place, fact, twins) for place, fact in facts.items()}
        for facts, twins in zip(own, twins_of, strict=True)
    ]


def _by_place(facts: Sequence[Fact]) -> _Facts:
    """A label can come twice, and then its turn tells the two apart."""
    turns: Counter[Hashable] = Counter()
    found: _Facts = {}
    for fact in facts:
        name = (fact.part, fact.label, fact.is_technical, fact.is_argument)
        turns[name] += 1
        found[name, turns[name]] = fact
    return found


def _facts_of(text: PageText) -> Iterator[Fact]:
    say = text.say
    yield Fact("line", say("batch.request"), text.title)
    if text.amount.value:
        yield Fact("line", say("amount.label"), text.amount.value, number=Decimal(text.amount.shown.exact))
    yield Fact("line", say("batch.origin"), " · ".join(filter(None, [text.origin, text.editors])))
    for line in text.changes:
        yield Fact("line", text.changes_heading, line)
    for revision in text.revisions:
        label = f"{text.changes_heading}: {revision.name}"
        yield from (Fact("change", label, excerpt) for excerpt in revision.excerpts)
        if revision.more:
            yield Fact("line", label, revision.more)
    for line in text.status:
        yield Fact("line", say("status" if line in text.paused else "request.votes"), line)

    is_only_action = len(text.actions) == 1 and not text.on_decline
    for number, action in enumerate(text.actions, 1):
        yield from _of_action(text, action, "" if is_only_action else say("batch.action", number=number))
    if not text.actions:
        yield Fact("line", say("batch.does"), say("actions.none"))
    yield from _of_decline(text)

    for passage in text.passages:
        yield Fact("document", passage.heading, passage.document)
    yield from (_of_argument(each, say("entered.part")) for each in text.entered)
    for file in text.card.question.files:
        yield Fact("file", say("batch.file"), file)
    for line in text.notes:
        yield Fact("line", say("batch.hint"), line)
    for detail in text.details:
        yield _of_argument(detail, "", is_technical=True)


def _of_decline(text: PageText) -> Iterator[Fact]:
    for number, action in enumerate(text.on_decline, 1):
        yield from _of_action(text, action, text.say("batch.on-decline", number=number))


def _of_action(text: PageText, action: ActionText, part: str) -> Iterator[Fact]:
    say = text.say
    yield Fact("line", say("batch.does"), action.headline, part)
    if action.summary:
        yield Fact("line", say("batch.summary"), action.summary, part)
    yield from (_of_argument(each, part) for each in action.arguments)
    yield Fact("line", say("batch.terms"), " · ".join(action.facts), part)
    headers = {say("details.header", name=one_line(name)) for name in action.action.headers}
    for each in action.details:
        yield replace(_of_argument(each, part, is_technical=True), is_of_action=True, is_header=each.label in headers)


def _of_argument(argument: Argument, part: str, *, is_technical: bool = False) -> Fact:
    kind: Kind = "block" if argument.is_block else "line"
    return Fact(kind, argument.label, argument.value, part, is_technical, is_argument=not is_technical)
