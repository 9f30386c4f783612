"""The part of a Slack card that may not fit: what changed, what it does, and what there is to read.

Whatever a requester wrote is quoted, by a bar or by marks, so nothing in it can pass for the gateway's own words.
The body is cut by its content alone, never by the request's state, so that no redraw moves the cut.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, groupby, islice
from typing import NamedTuple

from nodgate_bot.markdown import Code, Document, Paragraph, Quote, Span
from nodgate_bot.platforms.action_groups import grouped, headlines, names_of
from nodgate_bot.platforms.action_text import ActionText
from nodgate_bot.platforms.card_parts import abridged
from nodgate_bot.platforms.card_text import CardText, Passage
from nodgate_bot.platforms.slack import markdown
from nodgate_bot.platforms.slack.blocks import Block, context, json_length
from nodgate_bot.platforms.slack.rich_text import A_CHANNEL, as_one_block, barred, compact, field, with_channels
from nodgate_bot.platforms.text import clip

_MOST_BLOCKS = 34
_SMALLEST_ROOM = 700
_PIECE = 1400
_LARGEST_CODE = 2400
_CODE_LINES = 16
_CODE_CHARACTERS = 1400
_ROOM_FOR_A_STATE = 260
_ROOM_FOR_A_HEADING = 260
_LONGEST_HEADING = 150
_LONGEST_NOTE = 500
_CHANNEL_ID = re.compile(r"[CG][A-Z0-9]+")


class Leftover:
    """Something that goes in the thread."""

    def __init__(self, heading: str, documents: Iterable[Document], drawn: Sequence[list[Block]] = ()) -> None:
        self.heading = heading
        self.drawn = drawn
        """Pieces that were drawn for the card, and did not fit. They come before the documents."""
        self._made: list[Document] = []
        self._unmade = iter(documents)

    def document(self, most: int | None = None) -> Document:
        """Its documents as one. Each is made only when it is wanted, as thousands of actions go in a file instead."""
        self._made += islice(self._unmade, None if most is None else max(0, most - len(self._made)))
        return Document.of(*self._made[:most])


class _Item(NamedTuple):
    """Something that is on the card whole or not at all."""

    document: Document
    """As it goes in the thread."""
    now: Document | None = None
    """As it is on the card, if that differs."""
    spare: int = 0
    """Set if it is measured by `document` and this much more, as `now` changes with the request's state."""
    between: Document = Document()
    """What `now` leaves out."""


class Fitted(NamedTuple):
    blocks: list[Block]
    leftovers: list[Leftover]


class Body:
    def __init__(self, text: CardText, room: int, *, tables: bool) -> None:
        self.blocks: list[Block] = []
        self.leftovers: list[Leftover] = []
        self._text = text
        self._room = room
        self._blocks_left = _MOST_BLOCKS
        self._takes_a_table = tables
        say = text.say

        # Each section leaves room for those after it.
        if text.card.question.changes or text.card.question.in_answer_to:
            self._add(text.changes_heading, self._changes(), leaving=room * 3 // 5)
        for_reading = room // 4 if text.passages else 0
        self._add(text.actions_heading, self._actions(text.actions, first=1), leaving=for_reading, is_changing=True)
        if text.on_decline:
            declined = self._actions(text.on_decline, first=len(text.actions) + 1)
            self._add(say("decline.instead"), declined, leaving=for_reading)
        for passage in text.passages:
            self._add_passage(passage)

    def handed_over(self) -> Fitted:
        """A leftover refers back to the body. Kept here too, a long card would stay in memory long after its use."""
        fitted = Fitted(self.blocks, self.leftovers)
        self.leftovers = []
        return fitted

    # Fitting

    def _add(self, heading: str, items: Iterable[_Item], *, leaving: int, is_changing: bool = False) -> None:
        """As many of the items as fit, under their heading."""
        in_thread = self._text.say("actions.past") if is_changing else heading
        to_add = [_heading(heading)]
        remaining = iter(items)
        for item in remaining:
            needs_heading = _ROOM_FOR_A_HEADING if to_add else 0
            if not self._take(item, to_add, self._room - leaving - needs_heading, in_thread):
                left = (each.document for each in chain([item], remaining))
                self.leftovers.append(Leftover(in_thread, left))
                self._say_there_is_more(to_add)
                return
            self._room -= needs_heading
            to_add = []

    def _take(self, item: _Item, above: list[Block], room: int, heading: str) -> bool:
        drawn, size = _drawn(item.now or item.document)
        if item.spare:
            size = _drawn(item.document)[1] + item.spare
        if size > room or self._blocks_left < len(above) + 1:
            return False
        self.blocks += [*above, drawn]
        self._blocks_left -= len(above) + 1
        self._room -= size
        if item.between:
            self.leftovers.append(Leftover(heading, [item.between]))
        return True

    def _say_there_is_more(self, heading: list[Block]) -> None:
        """Where the cut is, so that a list of actions never seems to be all of them."""
        more = [*heading, context(self._text.say("cut.more"))]
        self.blocks += more
        self._blocks_left -= len(more)
        self._room -= _ROOM_FOR_A_HEADING

    def _add_passage(self, passage: Passage) -> None:
        """After the first cut, all that is left goes in the thread, so that it is read in order."""
        if self._room < _SMALLEST_ROOM or self._blocks_left < 3:
            self.leftovers.append(Leftover(passage.heading, [barred(passage.document)]))
            return
        self.blocks.append(_heading(passage.heading))
        self._blocks_left -= 1
        self._room -= markdown.size(self.blocks[-1:])
        runs = [list(run) for _, run in groupby(passage.document.blocks, lambda block: isinstance(block, Code))]
        stretches = [each for run in runs for each in ([[code] for code in run] if isinstance(run[0], Code) else [run])]
        for at, stretch in enumerate(stretches):
            first = stretch[0]
            if isinstance(first, Code) and self._take(self._code(first.text), [], self._room, passage.heading):
                continue
            left = self._take_prose(Document.of(*stretch))
            if left:
                later = Document.of(*(block for each in stretches[at + 1 :] for block in each))
                self.leftovers.append(Leftover(passage.heading, [barred(later)], left))
                self._room = 0
                return

    def _take_prose(self, document: Document) -> list[list[Block]]:
        """Returns the pieces that did not fit."""
        has_used_the_table = any(block["type"] == "table" for block in self.blocks)
        room = max(self._room, _SMALLEST_ROOM)
        pieces = markdown.messages(barred(document), room=room, tables=self._takes_a_table, numbered=False)
        for at, piece in enumerate(map(compact, pieces)):
            has_table = any(block["type"] == "table" for block in piece)
            size = markdown.size(piece)
            if size > self._room or len(piece) > self._blocks_left or (has_table and has_used_the_table):
                return [compact(each) for each in pieces[at:]]
            self.blocks += piece
            self._blocks_left -= len(piece)
            self._room -= size
            has_used_the_table |= has_table
        return []

    # What there is to fit

    def _changes(self) -> Iterator[_Item]:
        for line in self._text.changes:
            whole = Document.of(Paragraph.of(line))
            short = clip(line, _LONGEST_NOTE, json_length)
            yield _Item(whole) if short == line else _Item(whole, Document.of(Paragraph.of(short)), between=whole)
        for revision in self._text.revisions:
            yield from map(_Item, revision.documents(is_named=len(self._text.card.question.changes) > 1))

    def _actions(self, actions: Sequence[ActionText], *, first: int) -> Iterator[_Item]:
        is_numbered = self._text.points_back
        for group in grouped(actions):
            names = names_of(group, first, is_numbered=is_numbered)
            first += len(group)
            lead = group[0].lead
            as_asked = headlines(lead, [[Span(name, bold=True)] for name in names], [each.terms for each in group])
            named = [self._with_channel(name, each) for name, each in zip(names, group, strict=True)]
            now = headlines(lead, named, [each.facts for each in group])
            yield _Item(Document.of(as_asked), Document.of(now), _ROOM_FOR_A_STATE * len(group))
            yield from self._arguments(group[0])

    def _with_channel(self, line: str, action: ActionText) -> list[Span]:
        """Slack shows a channel's name in place of its id, and notifies nobody."""
        to = action.action.destination
        if to is None or (to.platform, to.kind) != ("slack", "channel") or not _CHANNEL_ID.fullmatch(to.name):
            return [Span(line, bold=True)]
        before, _, after = self._text.say("action.posts", place=to.name).rpartition(to.name)
        number = line.removesuffix(action.headline)
        return [Span(number + before, bold=True), Span(to.name, url=A_CHANNEL), Span(after, bold=True)]

    def _arguments(self, action: ActionText) -> Iterator[_Item]:
        lines: list[Span] = [Span(action.long_summary), Span("\n")] if action.long_summary else []
        for argument in action.arguments:
            if lines and (argument.is_block or _fills_a_piece(lines)):
                yield _Item(barred(Document.of(Paragraph.of(*lines[:-1]))))
                lines = []
            if argument.is_block:
                yield self._code(argument.value, argument.label)
            else:
                lines += [*field(argument), Span("\n")]
        if lines:
            yield _Item(barred(Document.of(Paragraph.of(*lines[:-1]))))

    def _code(self, code: str, label: str = "") -> _Item:
        """Its head and its tail, with the lines between them for the thread."""
        name = [Paragraph.of(Span(label, bold=True))] if label else []
        whole = barred(Document.of(*name, Code(code.removesuffix("\n"))))
        characters = _CODE_CHARACTERS
        cut = abridged(code, _CODE_LINES, characters, self._text.say)
        while json_length(cut.head + cut.tail) > min(_LARGEST_CODE, max(self._room - _SMALLEST_ROOM, 200)):
            characters //= 2
            cut = abridged(code, _CODE_LINES, characters, self._text.say)
        if not cut.gap:
            return _Item(whole)
        gap = Paragraph.of(Span(cut.gap, italic=True))
        head, middle, tail = (Code(each.removesuffix("\n")) for each in (cut.head, cut.middle, cut.tail))
        now = Document.of(Quote((*name, head)), gap, Quote((tail,)))
        return _Item(whole, now, between=Document.of(gap, Quote((*name, middle))))


def in_messages(leftovers: Iterable[Leftover], most_items: int | None = None) -> Iterator[list[Block]]:
    """Each has its heading, and ends at a table. `most_items` is for the beginning of each leftover alone."""
    for leftover in leftovers:
        heading = _heading(leftover.heading)
        room = markdown.LARGEST_MESSAGE - markdown.size([heading])
        message: list[Block] = []
        pieces = markdown.messages(leftover.document(most_items), room=room, numbered=False)
        for piece in [*leftover.drawn, *map(compact, pieces)]:
            is_full = markdown.size(message + piece) > room or len(message + piece) > _MOST_BLOCKS
            if message and (is_full or message[-1]["type"] == "table"):
                yield [heading, *message]
                message = []
            message += piece
        if message:
            yield [heading, *message]


@lru_cache(maxsize=128)
def _drawn(document: Document) -> tuple[Block, int]:
    """With its size. Most items are the same on every card of a gate, so the block is shared: do not change it."""
    blocks = markdown.blocks(document)
    return with_channels(as_one_block(blocks)), markdown.size(blocks)


def _fills_a_piece(spans: Sequence[Span]) -> bool:
    return json_length("".join(span.text for span in spans)) + 60 * len(spans) > _PIECE


def _heading(text: str) -> Block:
    return context(clip(text, _LONGEST_HEADING, json_length))
