"""Why people are asked again: a line for a reason or a short value, and excerpts for a text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from nodgate_bot import markdown
from nodgate_bot.markdown import Document, Paragraph, Quote
from nodgate_bot.platforms import table_rows
from nodgate_bot.platforms.card_parts import one_line
from nodgate_bot.platforms.text import utf8_length, visible
from nodgate_bot.word_changes import Excerpt, Span, compare, marked
from nodgate_bot.words import Words
from nodgate_engine.cards import Card, Change
from nodgate_engine.files import File
from nodgate_engine.slots import unmistakable

_MOST_EXCERPTS = 8
_MOST_SPANS = 25
_LONGEST_SPAN = 120
_SHORT_VALUE_BYTES = 36
_SHORT_VALUE = re.compile(r"(\S+( \S+)?)?")


class Revision(NamedTuple):
    """What changed in one text. The new text is on the card in full, so this only points at places in it."""

    name: str
    excerpts: list[Excerpt]
    """Each is one line."""
    more: str
    """Says how many changes have no excerpt, if any have none."""

    @property
    def lines(self) -> list[str]:
        """For where there are no styles."""
        lines = [marked(excerpt) for excerpt in self.excerpts]
        return [*lines, self.more] if self.more else lines

    def documents(self, *, is_named: bool) -> Iterator[Document]:
        """Each excerpt as a quotation, with what was removed struck out and what was added in bold."""
        name = [Paragraph.of(markdown.Span(self.name, bold=True))] if is_named else []
        for excerpt in self.excerpts:
            spans = []
            for at, span in enumerate(excerpt):
                if at and span.kind == "added" and excerpt[at - 1].kind == "removed":
                    spans.append(markdown.Span(" → "))
                spans.append(markdown.Span(span.text, struck=span.kind == "removed", bold=span.kind == "added"))
            yield Document.of(Quote((*name, Paragraph.of(*spans))))
            name = []
        if self.more:
            yield Document.of(Paragraph.of(markdown.Span(self.more, italic=True)))


def is_revision(change: Change, card: Card) -> bool:
    if change.kind != "value" or change.is_secret or _new_file(change, card):
        return False
    values = (change.before, change.after)
    return not all(utf8_length(value) <= _SHORT_VALUE_BYTES and _SHORT_VALUE.fullmatch(value) for value in values)


def line(change: Change, card: Card, words: Words) -> str:
    """For a change that is no revision."""
    if file := _new_file(change, card):
        return _shown(words("change.file", input=name(change), name=file.name))
    if change.is_secret and change.kind == "value":
        return _shown(words("change.secret", name=name(change)))
    before = change.before or words("empty-value")
    after = change.after or words("empty-value")
    return _shown(words(f"change.{change.kind}", name=name(change), before=before, after=after))


def excerpts(change: Change, card: Card) -> tuple[Excerpt, ...]:
    """All of them, whole, and with hidden characters as they are."""
    return _as_read(change, card) or compare(change.before, change.after, table_rows.as_written(change.after))


def revision(change: Change, card: Card, words: Words) -> Revision:
    changed = excerpts(change, card)
    # Changes that follow each other closely make one excerpt, which could be as long as the text.
    pieces = [each[at : at + _MOST_SPANS] for each in changed for at in range(0, len(each), _MOST_SPANS)]
    pieces = [piece for piece in pieces if any(span.kind != "kept" for span in piece)]
    left_out = len(pieces) - _MOST_EXCERPTS
    shown = [tuple(map(_on_one_line, _in_its_paragraph(piece))) for piece in pieces[:_MOST_EXCERPTS]]
    return Revision(_shown(name(change)), shown, words("changes.more", count=left_out) if left_out > 0 else "")


def _as_read(change: Change, card: Card) -> tuple[Excerpt, ...]:
    """The changes to a report's words, without its Markdown. Empty if some action could send the marks themselves."""
    actions = (*card.actions, *card.on_decline)
    if any(action.text and not action.passages for action in actions):
        return ()
    messages = {card.question.passages, *(action.passages for action in actions)}
    with_it = [message for message in messages if any(each.text == change.after for each in message)]
    if not with_it or not all(markdown.draws(message, change.after) for message in with_it):
        return ()
    document = markdown.parse(change.after)
    after = markdown.plain(document)
    return compare(markdown.plain(markdown.parse(change.before)), after, table_rows.as_read(document, after))


def _in_its_paragraph(excerpt: Excerpt) -> Excerpt:
    """Words of the paragraphs on either side would only confuse."""
    spans = list(excerpt)
    if spans[0].kind == "kept":
        spans[0] = Span("kept", spans[0].text.rpartition("\n\n")[2])
    if spans[-1].kind == "kept":
        spans[-1] = Span("kept", spans[-1].text.partition("\n\n")[0])
    return tuple(span for span in spans if span.text)


def _on_one_line(span: Span) -> Span:
    text = span.text
    if len(text) > _LONGEST_SPAN:
        text = f"{text[: _LONGEST_SPAN // 2]} … {text[-_LONGEST_SPAN // 2 :]}"
    text = visible(unmistakable(text))
    if span.kind == "kept":
        return span._replace(text=re.sub(r"\s+", " ", text))
    if not text.strip():
        text = text.replace(" ", "␣").replace("\t", "⇥")
    return span._replace(text=re.sub(r"(\r?\n)+", " ↵ ", text))


def _new_file(change: Change, card: Card) -> File | None:
    """The engine writes a file as its name and the start of its digest."""
    return next((file for file in card.question.files if change.after == f"{file.name} ({file.sha256[:8]})"), None)


def name(change: Change) -> str:
    return change.title or change.name.removeprefix("steps.").replace(".output.data.", ".")


def _shown(text: str) -> str:
    return one_line(unmistakable(text))
