"""The part of a card that may not fit: what changed, what it does, and what there is to read.

A section that is shortened on the card follows it in full, in replies. Whatever a requester wrote is on a grey ground.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from nodgate_bot.markdown import Document, Span
from nodgate_bot.markdown.tree import text_of
from nodgate_bot.platforms.action_groups import grouped, headlines, names_of
from nodgate_bot.platforms.action_text import ActionText
from nodgate_bot.platforms.arguments import Argument
from nodgate_bot.platforms.card_parts import Abridged, abridged
from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.feishu import markdown
from nodgate_bot.platforms.feishu.elements import LONGEST_TITLE, clipped, framed, lines, small, text_size
from nodgate_bot.platforms.feishu.markdown import WHOLE_CARD, Budget, Element, plain
from nodgate_bot.platforms.text import Measure, split

MOST_REPLIES = 8

# In bytes.
_PIECE = 2400
_LONGEST_HEADING = 300
_SMALLEST_ROOM = 1000

_CODE_LINES = 30
_CODE_CHARACTERS = 1500
_LAST_WORD = re.compile(r"(?<= )\S{1,40}\Z")
_BAR = "│ "
_FRAME = framed([{"tag": "hr"}])


class _Item(NamedTuple):
    """Something that is on a card whole or not at all."""

    elements: list[Element]
    is_gap: bool = False
    """It stands for something that is left out."""
    begins_reply: bool = False


class _Section(NamedTuple):
    heading: str
    items: Callable[[Budget | None], Iterable[_Item]]
    """For the room that the card has, or whole."""
    leaves: int = 0
    """Bytes for the sections after it."""


class Body:
    def __init__(self, text: CardText, room: Budget) -> None:
        self.elements: list[Element] = []
        self._more = [small(text.say("feishu.shortened"))]
        self._shortened = [each for each in _sections(text, room.size) if not self._add(each, room)]

    @property
    def is_cut(self) -> bool:
        return bool(self._shortened)

    def replies(self) -> list[list[Element]] | None:
        """The elements of each. None if they would be too many."""
        replies = list(islice(_in_replies(self._shortened), MOST_REPLIES + 1))
        return replies if len(replies) <= MOST_REPLIES else None

    def _add(self, section: _Section, whole_room: Budget) -> bool:
        """False unless all of it is now on the card."""
        heading = _heading(section)
        room = whole_room.less([*self.elements, *heading, *self._more])
        if not room.holds([]):
            return False
        room = Budget(room.size - section.leaves, room.elements, room.tables)
        self.elements += heading
        is_whole = True
        for item in section.items(room):
            if not room.holds(item.elements):
                is_whole = False
                break
            room = room.less(item.elements)
            self.elements += item.elements
            is_whole &= not item.is_gap
        if not is_whole:  # so that a list of actions never seems to be all of them
            self.elements += self._more
        return is_whole


def _sections(text: CardText, size: int) -> Iterator[_Section]:
    for_reading = size // 4 if text.passages else 0
    if text_size(text.title) > LONGEST_TITLE:
        yield _Section("", lambda _: _pieces(text.title, plain), size * 3 // 4)
    if text.changes or text.revisions:
        yield _Section(text.changes_heading, lambda _: _changes(text), size * 3 // 5)
    if text.actions:
        yield _Section(text.actions_heading, partial(_actions, text, text.actions, 1), for_reading)
    if text.on_decline:
        declined = partial(_actions, text, text.on_decline, len(text.actions) + 1)
        yield _Section(text.say("decline.instead"), declined, for_reading)
    for passage in text.passages:
        yield _Section(passage.heading, partial(_passage, passage.document))


def _in_replies(sections: Iterable[_Section]) -> Iterator[list[Element]]:
    reply: list[Element] = []
    room = WHOLE_CARD
    for section in sections:
        heading = _heading(section)
        above = heading
        for item in section.items(None):
            if reply and (item.begins_reply or not room.holds([*above, *item.elements])):
                yield reply
                reply = []
                room = WHOLE_CARD
                above = heading
            reply += [*above, *item.elements]
            room = room.less([*above, *item.elements])
            above = []
    if reply:
        yield reply


def _heading(section: _Section) -> list[Element]:
    return [small(clipped(section.heading, _LONGEST_HEADING))] if section.heading else []


def _pieces(text: str, draw: Callable[[str], Element]) -> Iterator[_Item]:
    return (_Item([draw(piece)]) for piece in _between_words(text, text_size) if piece.strip())


def _between_words(text: str, measure: Measure) -> list[str]:
    """In pieces. Half of a number would read as another number."""
    pieces = split(text, _PIECE, measure)
    for at in range(len(pieces) - 1):
        if word := _LAST_WORD.search(pieces[at]):
            pieces[at : at + 2] = [pieces[at][: word.start()], word[0] + pieces[at + 1]]
    return pieces


def _changes(text: CardText) -> Iterator[_Item]:
    for line in text.changes:
        yield from _pieces(line, plain)
    for revision in text.revisions:
        for excerpt in revision.documents(is_named=len(text.card.question.changes) > 1):
            yield from map(_Item, markdown.parts(excerpt, Budget(_PIECE, 20, 0), numbered=False))


def _actions(text: CardText, actions: Sequence[ActionText], first: int, room: Budget | None) -> Iterator[_Item]:
    is_numbered = text.points_back
    for group in grouped(actions):
        names = names_of(group, first, is_numbered=is_numbered)
        first += len(group)
        said = headlines(group[0].lead, [[Span(f"• {name}")] for name in names], [each.facts for each in group])
        yield from _pieces(text_of(said.spans), plain)
        yield from _arguments(group[0], text, is_whole=room is None)


def _arguments(action: ActionText, text: CardText, *, is_whole: bool) -> Iterator[_Item]:
    """No line is ever split between two frames without a bar before it, or its end could pass for another field."""
    yield from (_Item(framed(item.elements)) for item in _pieces(action.long_summary, plain))
    fields: list[str] = []
    for argument in action.arguments:
        line = "" if argument.is_block else argument.lines[0]
        is_code = argument.is_block or text_size(line) > _PIECE
        if fields and (is_code or text_size("\n".join([*fields, line])) > _PIECE):
            yield _Item(framed(lines(fields)))
            fields = []
        if not is_code:
            fields.append(line)
        elif is_whole:
            yield from _code(argument, Abridged(argument.value))
        else:
            yield from _code(argument, abridged(argument.value, _CODE_LINES, _CODE_CHARACTERS, text.say))
    if fields:
        yield _Item(framed(lines(fields)))


def _code(argument: Argument, cut: Abridged) -> Iterator[_Item]:
    def barred(code: str, label: list[str]) -> Iterator[_Item]:
        for piece in _between_words(code, lambda each: text_size(each.replace("\n", f"\n{_BAR}"))) or [""]:
            yield _Item(framed(lines([*label, *(_BAR + line for line in piece.splitlines())])))
            label = []

    yield from barred(cut.head, [f"{argument.label}:"])
    if cut.gap:
        yield _Item([small(cut.gap)], is_gap=True)
        yield from barred(cut.tail, [])


def _passage(document: Document, room: Budget | None) -> Iterator[_Item]:
    """On the card, as much of its beginning as fits."""
    if not document:
        return
    if room is None:
        inside = _inside_frames(WHOLE_CARD.less([small("·" * _LONGEST_HEADING)]))
        pieces = markdown.parts(document, inside, numbered=False, most=MOST_REPLIES + 1)
        yield from (_Item(framed(piece), begins_reply=at > 0) for at, piece in enumerate(pieces))
        return
    inside = _inside_frames(room)
    has_room = inside.size >= _SMALLEST_ROOM and inside.elements > 1
    pieces = markdown.parts(document, inside, numbered=False, most=2) if has_room else [[], []]
    yield from (_Item(framed(piece), is_gap=len(pieces) > 1) for piece in pieces[:1])


def _inside_frames(room: Budget) -> Budget:
    """Each table ends a frame."""
    return room.less(_FRAME * (room.tables + 1))
