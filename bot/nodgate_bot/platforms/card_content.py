"""What there is to read on a card, with each text once.

A gate's message usually shows the report that its actions send, and several actions may send the same one. What is
sent is always kept whole, and what repeats it is dropped. Two texts count as one only if they are equal.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from nodgate_bot import markdown
from nodgate_bot.markdown import Block, Document
from nodgate_bot.platforms.text import visible
from nodgate_engine.cards import Question

SHORTEST_REPEAT = 40
"""A shorter value reads better in its place than a pointer to it does."""
SPELT_OUT = "‹U+"
"""A text that shows this may hold a hidden character, or these very marks."""

_MOST_SEARCHES = 20


class Sent(NamedTuple):
    """The message that an action sends."""

    document: Document
    literal: str = ""
    """Its exact text, if that is sent as it is and not drawn from the document."""
    values: tuple[str, ...] = ()
    """The values that a report was made of."""


class Content:
    """The gate's message is `before` and `after` the `texts` that are sent, less what they or the arguments show."""

    def __init__(self, question: Question, sent: Sequence[Sent | None], arguments: Iterable[str]) -> None:
        messages = [each for each in sent if each]
        shared = _shared_part(messages)
        numbers: dict[tuple[Document, str], int] = {}
        self.texts_of: list[list[int]] = []
        """For each action, the positions in `texts` of what it sends, in order."""
        for each in sent:
            pieces = _pieces(each, shared) if each else []
            self.texts_of.append([numbers.setdefault(piece, len(numbers)) for piece in pieces])
        self.texts = [document for document, _ in numbers]

        message = markdown.of_question(question)
        values = [each.text for each in question.passages if each.origin != "author"][:_MOST_SEARCHES]
        literals = [visible(each.literal) for each in messages if each.literal]
        fields = list(arguments)
        if _is_shown_by(message, messages[:_MOST_SEARCHES], literals + fields):
            message = Document()
        for value in values:
            is_whole_message = markdown.parse(value) == message
            if (is_whole_message or len(value) >= SHORTEST_REPEAT) and _is_among(visible(value), fields):
                message = Document.of(*_around(message, markdown.parse(value)) or [message])

        in_literals = [markdown.parse(value) for value in values if _is_among(visible(value), literals)]
        repeats = [*(each.document for each in messages[:_MOST_SEARCHES]), shared, *in_literals]
        self.before, self.after = _without(message, repeats)


def _pieces(sent: Sent, shared: Document) -> list[tuple[Document, str]]:
    """Each with what tells it from a text that only looks the same: one that spells out a hidden character."""
    if SPELT_OUT in visible(sent.literal):
        return [(sent.document, sent.literal)]
    around = _around(sent.document, shared)
    pieces = [around[0], shared, around[1]] if around else [sent.document]
    return [(piece, "") for piece in pieces if piece]


def _shared_part(messages: Sequence[Sent]) -> Document:
    """The longest value that is in several different messages, as a report is under two greetings. It may be empty."""
    different = list({each.document: each for each in messages}.values())
    counts = Counter(value for each in different for value in set(each.values) if len(value) >= SHORTEST_REPEAT)
    longest = max(sorted(value for value, count in counts.items() if count > 1), key=len, default="")
    return markdown.parse(longest)


def _is_shown_by(message: Document, messages: Sequence[Sent], literals: Sequence[str]) -> bool:
    return any(_around(each.document, message) for each in messages) or _is_among(markdown.plain(message), literals)


def _is_among(text: str, literals: Iterable[str]) -> bool:
    """Only as whole lines: `pay them` is not shown by `do not pay them`."""
    lines = _as_lines(text)
    return bool(text.strip()) and any(lines in _as_lines(literal) for literal in literals)


def _as_lines(text: str) -> str:
    return "\n" + text.replace("\r\n", "\n").strip() + "\n"


def _without(message: Document, repeats: Iterable[Document]) -> tuple[Document, Document]:
    """What comes before the first repeat that is found, and what comes after it."""
    before = message
    after = Document()
    for repeat in dict.fromkeys(repeats):
        if around := _around(before, repeat):
            before = around[0]
            after = Document.of(around[1], after)
        if around := _around(after, repeat):
            after = Document.of(*around)
    return before, after


def _around(whole: Document, part: Document) -> tuple[Document, Document] | None:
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
