"""The documents of a card: the gate's message, and the report that an action sends."""

from collections.abc import Sequence
from dataclasses import replace

from nodgate_bot.markdown.parser import around_documents, of_pieces, parse
from nodgate_bot.markdown.tree import Block, Document, Heading, Paragraph, Span, text_of
from nodgate_bot.platforms.text import visible
from nodgate_engine import passages
from nodgate_engine.cards import Action, Question
from nodgate_engine.passages import Passage
from nodgate_engine.slots import unmistakable
from nodgate_engine.values import dump_json

_FIELDS_OF_A_REPORT = ("text", "content")


def of_question(question: Question) -> Document:
    """The message below its title. That of a request from an earlier release is plain text."""
    if not question.passages:
        return Document.of(Paragraph.of(question.evidence)) if question.evidence.strip() else Document()
    return _without_title(of_pieces(question.passages), question.title)


def of_action(action: Action) -> Document | None:
    """The report as it will be sent, or None if the action sends none."""
    if not any(passage.origin == "native" for passage in action.passages):
        return of_pieces(action.passages) if action.passages else None
    stretches = around_documents(action.passages)
    if not any(isinstance(each, Document) for each in stretches):
        return None
    return Document.of(*(each if isinstance(each, Document) else _as_written(each) for each in stretches))


def draws(message: Sequence[Passage], value: str) -> bool:
    """Whether the message has this value as a document, and not only in a sentence or a fence."""
    has_it = any(each.origin == "value" and each.text == value for each in message)
    return has_it and around(of_pieces(message), parse(value)) is not None


def around(whole: Document, part: Document) -> tuple[Document, Document] | None:
    """The blocks on either side of `part`. None unless `whole` has all of its blocks in a row."""
    if not part or len(part.blocks) > len(whole.blocks):
        return None
    # Each distinct block becomes one character, so that the search is linear.
    codes: dict[Block, str] = {}
    wanted = "".join(codes.setdefault(block, chr(len(codes) + 1)) for block in part.blocks)
    start = "".join(codes.get(block, "\0") for block in whole.blocks).find(wanted)
    if start < 0:
        return None
    return Document(whole.blocks[:start]), Document(whole.blocks[start + len(wanted) :])


def beside_report(action: Action) -> str:
    """The action's text with `…` for its report: the channel and other arguments. Empty if it has nothing else."""
    report = unmistakable(passages.text_of(action.passages))
    if not report:
        return action.text
    if action.text == report:
        return ""
    if action.text.endswith(f": {report}"):
        return f"{action.text.removesuffix(report)}…"
    # Another field, such as the recipient, may have the same words.
    for start in (f'"{name}":{space}' for name in _FIELDS_OF_A_REPORT for space in (" ", "")):
        if start + dump_json(report) in action.text:
            return action.text.replace(start + dump_json(report), f'{start}"…"', 1)
    return action.text


def _as_written(stretch: Sequence[Passage]) -> Document:
    text = unmistakable(passages.text_of(stretch)).strip()
    return Document.of(Paragraph.of(text)) if text else Document()


def _without_title(document: Document, title: str) -> Document:
    """A first line that says more than the title, as a link does, is kept."""
    first = document.blocks[0] if document else None
    if not isinstance(first, Paragraph | Heading):
        return document
    line, _, _ = text_of(first.spans).lstrip().partition("\n")
    if line.strip() != visible(title):
        return document
    to_drop = text_of(first.spans).index(line) + len(line) + 1
    below: list[Span] = []
    for span in first.spans:
        if to_drop > 0 and (span.url or span.struck):
            return document
        below.append(replace(span, text=span.text[to_drop:]) if to_drop > 0 else span)
        to_drop -= len(span.text)
    remainder = [Paragraph.of(*below)] if text_of(below).strip() else []
    return Document.of(*remainder, *document.blocks[1:])
