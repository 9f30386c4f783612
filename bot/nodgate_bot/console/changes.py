"""What changed since a request's last version, for its page. Unlike a card, the page has room for every change."""

from collections.abc import Sequence
from typing import NamedTuple

from nodgate_bot.platforms import change_text
from nodgate_bot.word_changes import Excerpt, Span, compare
from nodgate_bot.words import Words
from nodgate_engine.cards import Card
from nodgate_engine.records import Request, RequestView, readable

_CHANGES_OF_A_WRITE = ("action", "definition", "target")
_SPACING = str.maketrans({" ": "␣", "\t": "⇥", "\r": "␍", "\n": "↵\n"})


class Difference(NamedTuple):
    name: str
    excerpts: Sequence[Excerpt]


def differences(view: RequestView) -> list[Difference]:
    """Each text that changed. Where the writes changed for another reason, each step whose writes differ."""
    card = view.card
    changes = card.question.changes
    texts = [each for each in changes if change_text.is_revision(each, card)]
    found = [Difference(change_text.name(each), change_text.excerpts(each, card)) for each in texts]
    if view.earlier and any(each.kind in _CHANGES_OF_A_WRITE for each in changes):
        before = _writes_by_step(view.earlier)
        after = _writes_by_step(view.request)
        changed = [step for step in before | after if before.get(step) != after.get(step)]
        found += [Difference(step, compare(before.get(step, ""), after.get(step, ""))) for step in changed]
    return [Difference(name, [_tidied(excerpt) for excerpt in excerpts]) for name, excerpts in found]


def reasons(card: Card, say: Words) -> list[str]:
    """The changes that fit a line."""
    short = [each for each in card.question.changes if not change_text.is_revision(each, card)]
    return [change_text.line(each, card, say) for each in short]


def _tidied(excerpt: Excerpt) -> Excerpt:
    """With no more context than the nearest line that has words, and with a change of spacing made visible."""
    spans = []
    for position, (kind, text) in enumerate(excerpt):
        shown = text
        if kind != "kept":
            shown = text if text.strip() else text.translate(_SPACING)
        elif position == 0:
            shown = text[text.rstrip().rfind("\n") + 1 :]
        elif position == len(excerpt) - 1:
            first_word = len(text) - len(text.lstrip())
            shown = text[:first_word] + text[first_word:].partition("\n")[0]
        spans.append(Span(kind, shown))
    return tuple(spans)


def _writes_by_step(request: Request) -> dict[str, str]:
    texts: dict[str, list[str]] = {}
    for action in readable(request.intent, request.intent.actions):
        texts.setdefault(action.step, []).append(f"{action.method} {action.where}\n{action.text}")
    return {step: "\n\n".join(each) for step, each in texts.items()}
