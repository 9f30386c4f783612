"""Actions that differ only in where they go, as when one report has two destinations, are told together."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from nodgate_bot.markdown import Paragraph, Span
from nodgate_bot.platforms.action_text import ActionText

_LARGEST_GROUP = 8


def grouped(actions: Sequence[ActionText]) -> Iterator[list[ActionText]]:
    """Only neighbours, so that the order is kept."""
    group: list[ActionText] = []
    for action in actions:
        if group and (len(group) == _LARGEST_GROUP or not _differ_only_in_place(group[0], action)):
            yield group
            group = []
        group.append(action)
    if group:
        yield group


def names_of(group: Sequence[ActionText], first: int, *, is_numbered: bool) -> list[str]:
    return [f"{number}. {each.headline}" if is_numbered else each.headline for number, each in enumerate(group, first)]


def headlines(lead: str, names: Sequence[list[Span]], facts: Sequence[list[str]]) -> Paragraph:
    """Facts that all the actions share are said once, and any other beside its action."""
    shared = [fact for fact in facts[0] if all(fact in each for each in facts)]
    spans = [Span(lead, bold=True), Span("\n")] if lead else []
    for name, own in zip(names, facts, strict=True):
        spans += [replace(span, bold=False) for span in name] if lead else name
        spans.append(Span("".join(f" · {fact}" for fact in own if fact not in shared) + "\n"))
    spans.append(Span("\n".join(shared)))
    if not shared:
        spans[-2] = Span(spans[-2].text.removesuffix("\n"))
    return Paragraph.of(*spans)


def _differ_only_in_place(one: ActionText, other: ActionText) -> bool:
    return not (one.arguments or other.arguments) and (one.summary, one.terms) == (other.summary, other.terms)
