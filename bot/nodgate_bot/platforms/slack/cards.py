"""Lays a card out in Block Kit: the decision, then its body and its files, then the buttons.

`card_body.py` draws the body, and says what is left over for the thread. `details.py` has what is one tap away.
"""

from collections.abc import Sequence
from itertools import islice
from typing import Literal

from nodgate_bot.markdown import Document, Paragraph, Span
from nodgate_bot.platforms.cached import cached_property
from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.excerpts import excerpts
from nodgate_bot.platforms.first_values import as_shown
from nodgate_bot.platforms.slack import markdown
from nodgate_bot.platforms.slack.blocks import (
    LONGEST_HEADER,
    LONGEST_TEXT,
    Block,
    button,
    console_link,
    context,
    header,
    json_length,
    length,
    notification_text,
    section,
)
from nodgate_bot.platforms.slack.card_body import Body, Fitted, in_messages
from nodgate_bot.platforms.text import clip
from nodgate_bot.words import Words
from nodgate_engine.cards import Card
from nodgate_engine.files import File
from nodgate_engine.records import Inbox

Controls = Literal["buttons", "delayed", "unshown", "none"]
"""`delayed`: the buttons will come once the rest is in the thread. `unshown`: it never will be, so nothing approves."""

# The buttons with their tokens, the notes, and the least that the votes get.
_ROOM_AROUND_THE_BODY = 3500
_ROOM_FOR_AN_AMOUNT = 1300
_LONGEST_AMOUNT_NOTES = 700
_ITEMS_TRIED_FIRST = 1500
_MOST_IMAGES = 3
_ROOM_FOR_AN_IMAGE = 190
_MOST_FILES_LISTED = 6
_LONGEST_FILE_LINE = 90
_MOST_LISTED = 15
_STYLES = {"approve": "primary", "reject": "danger"}


class Layout:
    def __init__(self, text: CardText, delivery_id: str = "", *, in_view: bool = False) -> None:
        self._text = text
        self._card = text.card
        self._say = text.say
        self._delivery_id = delivery_id
        self._in_view = in_view

    def blocks(self, controls: Controls = "buttons", images: Sequence[tuple[File, str]] = ()) -> list[Block]:
        """Each of `images` comes with Slack's id of it."""
        top = self._top()
        below = [*self._content(controls, images), *self._notes()]
        last = self._controls(controls)
        status, said = self._status(markdown.LARGEST_MESSAGE - markdown.size([*top, *below, *last]))
        if not self._text.is_open:
            return [*top, *status, *below, *last]
        self._card = as_shown(self._text.card, self._say, said)
        return [*top, *below, *status, *(last if self._card is self._text.card else self._controls(controls))]

    @property
    def card(self) -> Card:
        """With the tokens that go with the blocks last drawn."""
        return self._card

    @property
    def is_cut(self) -> bool:
        """Something was left out, which must go in the card's thread."""
        return not self._is_replaced and bool(self._body.leftovers)

    @cached_property
    def remainder(self) -> list[list[Block]]:
        """The messages of its thread."""
        return list(in_messages(self._body.leftovers))

    def needs_more_than(self, messages: int) -> bool:
        drawings = (in_messages(self._body.leftovers, most) for most in (_ITEMS_TRIED_FIRST, None))
        return any(list(islice(drawing, messages, messages + 1)) for drawing in drawings)

    @property
    def _is_replaced(self) -> bool:
        """The newer card has the content, so this one keeps only what became of it."""
        return self._card.state == "superseded"

    @cached_property
    def _body(self) -> Fitted:
        images = min(_MOST_IMAGES, sum(file.is_image for file in self._card.question.files))
        fixed = markdown.size([self._title, *self._files()]) + images * _ROOM_FOR_AN_IMAGE
        fixed += _ROOM_FOR_AN_AMOUNT if self._card.amount else 0
        room = markdown.LARGEST_MESSAGE - _ROOM_AROUND_THE_BODY - fixed
        return Body(self._text, room, tables=not self._in_view).handed_over()

    @cached_property
    def _title(self) -> Block:
        title = self._text.title
        return header(title) if length(title) <= LONGEST_HEADER else section(clip(title, 1500, json_length))

    def _top(self) -> list[Block]:
        text = self._text
        about = [
            text.label if text.is_open else "",
            clip(text.origin, 80, json_length),
            clip(text.editors, 120, json_length),
        ]
        return [self._title, context(" · ".join(filter(None, about))), *self._amount()]

    def _amount(self) -> list[Block]:
        if self._card.amount is None:
            return []
        amount = self._text.amount
        line = markdown.blocks(Document.of(Paragraph.of(Span(amount.line, bold=True)))) if amount.line else []
        notes = clip("\n".join(amount.notes), _LONGEST_AMOUNT_NOTES, json_length)
        return [*line, context(notes)] if notes else line

    def _status(self, room: int) -> tuple[list[Block], str]:
        """With its text. Each line has its share of the room, so that a long note cannot crowd out another vote."""
        text = self._text
        state = [] if text.is_open else markdown.blocks(Document.of(Paragraph.of(Span(text.state, bold=True))))
        lines = text.status if text.is_open else text.status[1:]
        room = min(room - markdown.size(state) - 120, LONGEST_TEXT)
        if json_length("\n".join(lines)) > room:
            lines = [clip(line, max(40, room // len(lines) - 2), json_length) for line in lines]
        said = clip("\n".join(lines), room, json_length) if lines else ""
        return [*state, section(said)] if lines else state, said

    def _content(self, controls: Controls, images: Sequence[tuple[File, str]]) -> list[Block]:
        if self._is_replaced:
            return []
        has_arrived = controls in ("buttons", "none")
        rest = [context(self._say("cut.thread"))] if self.is_cut and has_arrived else []
        pictures = [
            {
                "type": "image",
                "slack_file": {"id": slack_id},
                "alt_text": clip(file.name, _LONGEST_FILE_LINE, json_length),
            }
            for file, slack_id in images[:_MOST_IMAGES]
        ]
        where = [context(self._say("cut.files"))] if self._text.files and self._text.is_open and has_arrived else []
        return [*self._body.blocks, *rest, *pictures, *self._files(), *where]

    def _files(self) -> list[Block]:
        files = self._text.files
        lines = [f"📎 {_both_ends(file)}" for file in files[:_MOST_FILES_LISTED]]
        if len(files) > _MOST_FILES_LISTED:
            lines.append(self._say("actions.more", count=len(files) - _MOST_FILES_LISTED))
        return [section("\n".join(lines))] if lines else []

    def _notes(self) -> list[Block]:
        notes = self._text.notes
        if not self._card.actions and self._card.question.is_approval and self._text.is_open:
            notes = [*notes, self._say("actions.none")]
        return [context(" ".join(notes))] if notes else []

    def _controls(self, controls: Controls) -> list[Block]:
        if controls == "none":
            return []
        text = self._text
        decides_here = controls != "unshown" and bool(self._card.tokens)
        blocks = []
        if text.is_open and not self._card.tokens:
            blocks.append(section(text.announcement()))
        elif text.is_open and controls != "buttons":
            blocks.append(section(self._say(f"cut.{controls}")))
        elif text.is_open and self._card.is_over_limit:
            blocks.append(section(text.amount.over_limit))
        may_approve = controls == "buttons" and text.is_open and not self._card.is_over_limit
        if controls != "delayed" and (buttons := self._buttons(may_approve=may_approve)):
            blocks.append({"type": "actions", "block_id": "decide", "elements": buttons})
        links = console_link(self._say("open"), self._card.link, prominent=text.is_open and not decides_here)
        more = [element for block in links for element in block["elements"]]
        if self._delivery_id:
            more.append(button("details", text.button("details"), self._delivery_id))
        if more:
            blocks.append({"type": "actions", "block_id": "console", "elements": more})
        return [*blocks, context(text.deadline)] if self._card.state == "pending" else blocks

    def _buttons(self, *, may_approve: bool) -> list[Block]:
        """A form can approve too, so a card that may not has none."""
        question = self._card.question
        tokens = self._card.tokens
        answers = tokens.get("respond")
        has_form = bool(question.fields) or not question.is_approval
        offered = {
            "approve": may_approve and tokens.get("approve"),
            "reject": tokens.get("reject"),
            "changes": question.revisable and self._text.is_open and answers,
            "respond": may_approve and has_form and answers,
            "edit": may_approve and self._card.edit != "none" and answers,
        }
        return [
            button(name, self._text.button(name), token, _STYLES.get(name)) for name, token in offered.items() if token
        ]


def notification(text: CardText) -> str:
    """What a lock screen or a screen reader gets of a card."""
    return notification_text(clip(f"{text.label}: {text.title}", 1000, length))


def inbox(waiting: Inbox, words: Words, console_url: str, notice: str = "") -> list[Block]:
    """The list of what waits for someone, each request with a button that sends them its card."""
    blocks = [header(words("inbox.title"))]
    if notice:
        blocks.append(section(notice))
    listed = waiting.cards[:_MOST_LISTED]
    if waiting.total > 1:
        total = words("inbox.total" if waiting.is_total_exact else "inbox.total.at-least", count=waiting.total)
        blocks.append(context(f"{total} · {words('inbox.order')}"))
    for card, excerpt in zip(listed, excerpts(listed, words), strict=True):
        text = CardText(card, words)
        lines = (
            clip(text.title, 100, json_length),
            clip(text.amount.line, 50, json_length),
            clip(excerpt, 90, json_length),
            clip(text.origin, 50, json_length),
        )
        summary = "\n".join(filter(None, lines)) + f" · {text.deadline}"
        blocks.append(section(summary) | {"accessory": button("show", words("inbox.show"), card.request_id)})
    if not waiting.cards:
        blocks.append(section(words("inbox.empty")))
    if waiting.more or len(waiting.cards) > _MOST_LISTED:
        blocks.append(context(words("inbox.more")))
    return blocks + console_link(words("open"), console_url)


def _both_ends(line: str) -> str:
    """A file's type and size are at the end of its line."""
    if json_length(line) <= _LONGEST_FILE_LINE:
        return line
    return clip(line[:-15], _LONGEST_FILE_LINE - 30, json_length) + line[-15:]
