"""The documents of a card: the gate's message, and the report that an action sends."""

from collections.abc import Sequence
from dataclasses import replace

from nodgate_bot.markdown.parser import around_documents, of_pieces
from nodgate_bot.markdown.tree import Block, Document, Heading, Paragraph, Span, text_of
from nodgate_bot.platforms.text import visible
from nodgate_engine import passages
from nodgate_engine.cards import Action, Question
from nodgate_engine.passages import Passage
from nodgate_engine.slots import unmistakable
from nodgate_engine.values import dump_json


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


def carries(question: Question, report: Document) -> bool:
    """Whether the gate's message, with its title, shows all of this report, so that a card need not repeat it."""
    message = of_pieces(question.passages).blocks
    if not report:
        return False
    # Each distinct block becomes one character, so that the search is linear.
    codes: dict[Block, str] = {}
    shown = "".join(codes.setdefault(block, chr(len(codes) + 1)) for block in message)
    return "".join(codes.get(block, "\0") for block in report.blocks) in shown


def beside_report(action: Action) -> str:
    """The action's text with `…` for its report: the channel and other arguments. Empty if it has nothing else."""
    report = unmistakable(passages.text_of(action.passages))
    if not report:
        return action.text
    if action.text == report:
        return ""
    if action.text.endswith(f": {report}"):
        return f"{action.text.removesuffix(report)}…"
    return action.text.replace(dump_json(report), '"…"', 1)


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
