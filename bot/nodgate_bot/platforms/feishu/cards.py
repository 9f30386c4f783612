"""Lays a request's card out: the decision, its body and its files, then the form with its buttons.

A card has 24,000 bytes and 200 elements. The body's share of them does not depend on votes or tokens, so no redraw of
an open card moves its cut. The votes get what the body leaves, and the details get the rest.
"""

from collections.abc import Sequence
from typing import Literal

from nodgate_bot.platforms.cached import cached_property
from nodgate_bot.platforms.card_parts import one_line
from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.feishu import elements
from nodgate_bot.platforms.feishu.buttons import Verb, choice_of, submit_button
from nodgate_bot.platforms.feishu.card_body import Body
from nodgate_bot.platforms.feishu.details import details_panel
from nodgate_bot.platforms.feishu.elements import Colour, clipped, console_link, lines, small, strong, text_size
from nodgate_bot.platforms.feishu.forms import Control, answer_form, changes_note, edit_form
from nodgate_bot.platforms.feishu.markdown import WHOLE_CARD, Budget, Element, plain
from nodgate_engine.cards import Card
from nodgate_engine.files import File

Controls = Literal["buttons", "delayed", "unshown"]
"""`delayed`: the buttons will come once the rest has followed. `unshown`: it never will, so nothing approves."""

MOST_IMAGES = 3

# In bytes. Around the body are the buttons, the remarks, and the least that the votes and the details get.
_AROUND_THE_BODY = 8500
_ELEMENTS_AROUND_THE_BODY = 50
_ROOM_FOR_AN_AMOUNT = 1200
_ROOM_FOR_DETAILS = 1200
_SUBTITLE_ON_A_PHONE = 48
_LONGEST_STATUS = 5000
_LONGEST_LINE = 200
_LONGEST_REMARK = 600
_MOST_FILES_LISTED = 6
_LONGEST_IMAGE_KEY = "k" * 100
_LABELS = {"respond": "submit", "edit": "edit.save"}
_TROUBLES = ("failed", "unknown", "held", "compensated", "stopped")


class Layout:
    def __init__(self, text: CardText, *, is_private: bool) -> None:
        """`is_private`: only one approver reads it."""
        self._text = text
        self._card = text.card
        self._say = text.say
        self._is_private = is_private
        self._form = answer_form(text.card.question, text.say)

    def card(self, controls: Controls = "buttons", images: Sequence[tuple[File, str]] = ()) -> Element:
        """Each of `images` comes with its key."""
        text = self._text
        top = self._top()
        content = [] if self._card.state == "superseded" else self._content(controls, images)
        last = self._controls(controls)
        room = WHOLE_CARD.less([*top, *content, *last, *self._foot(controls)])
        status, is_status_whole = self._status(room.size - _ROOM_FOR_DETAILS)
        if not is_status_whole and self._binds_to_first_answer and controls == "buttons":
            return self.card("unshown", images)
        shown = [*top, *content, *status, *last] if text.is_open else [*top, *status, *content, *last]
        foot = self._foot(controls)
        shown += self._edit(controls, WHOLE_CARD.less([*shown, *foot]))
        shown += details_panel(text, WHOLE_CARD.less([*shown, *foot]))
        return elements.card(text.title, self._subtitle, colour_of(self._card), [*shown, *foot])

    @cached_property
    def body(self) -> Body:
        images = [(file, _LONGEST_IMAGE_KEY) for file in self._card.question.files if file.is_image]
        room = WHOLE_CARD.less([*self._files(images), *_drawn(self._form.controls)])
        size = room.size - _AROUND_THE_BODY - (_ROOM_FOR_AN_AMOUNT if self._card.amount else 0)
        return Body(self._text, Budget(size, room.elements - _ELEMENTS_AROUND_THE_BODY, room.tables))

    @cached_property
    def replies(self) -> list[Element] | None:
        """The cards that follow it with what it has shortened. None if they would be too many."""
        bodies = self.body.replies()
        if bodies is None:
            return None
        continued = self._say("cut.continued")
        return [
            elements.card(self._text.title, f"{continued} ({at}/{len(bodies)})", "grey", body)
            for at, body in enumerate(bodies, 1)
        ]

    # What there is to read

    @cached_property
    def _subtitle(self) -> str:
        """Why it has come or how it ended and, if one line holds that too, who asked."""
        text = self._text
        with_origin = f"{text.label} · {text.origin}"
        return with_origin if text_size(with_origin) <= _SUBTITLE_ON_A_PHONE and not text.editors else text.label

    def _top(self) -> list[Element]:
        text = self._text
        about = [clipped(each, _LONGEST_LINE) for each in (text.origin, text.editors) if each]
        top = [] if self._subtitle != text.label else [small(" · ".join(about))]
        if text.amount.line:
            top.append(strong(clipped(text.amount.line, _LONGEST_LINE)))
        if text.amount.notes:
            top.append(small(clipped("\n".join(text.amount.notes), _LONGEST_REMARK)))
        return top

    def _content(self, controls: Controls, images: Sequence[tuple[File, str]]) -> list[Element]:
        text = self._text
        remarks = list(text.notes)
        if text.is_open and self._card.question.is_approval and not self._card.actions:
            remarks.append(self._say("actions.none"))
        if text.is_open and controls == "buttons":
            files = [file for file in self._card.question.files if file.size]
            remarks += [self._say("feishu.rest-below")] if self.body.is_cut else []
            remarks += [self._say("feishu.files-below")] if len(files) > len(images) else []
        elif not text.is_open and self.body.is_cut:
            remarks.append(self._say("details.more"))
        return [*self.body.elements, *self._files(images), *([small(" ".join(remarks))] if remarks else [])]

    def _files(self, images: Sequence[tuple[File, str]]) -> list[Element]:
        files = self._text.files
        listed = [f"📎 {_both_ends(file)}" for file in files[:_MOST_FILES_LISTED]]
        if len(files) > _MOST_FILES_LISTED:
            listed.append(self._say("actions.more", count=len(files) - _MOST_FILES_LISTED))
        return [*(elements.image(key, one_line(file.name)) for file, key in images[:MOST_IMAGES]), *lines(listed)]

    def _status(self, room: int) -> tuple[list[Element], bool]:
        """With whether it is whole. Each line has its share, so that a long note cannot crowd out another vote."""
        text = self._text
        is_in_header = text.is_open or text_size(text.state) <= _SUBTITLE_ON_A_PHONE
        state = [] if is_in_header else [strong(text.state)]
        facts = text.status if text.is_open else text.status[1:]
        room = min(Budget(room, 0, 0).less([*state, plain("")]).size, _LONGEST_STATUS)
        if text_size("\n".join(facts)) <= room:
            return [*state, *lines(facts)], True
        shares = [clipped(line, max(40, room // len(facts) - 3)) for line in facts]
        return [*state, plain(clipped("\n".join(shares), room))], False

    @property
    def _binds_to_first_answer(self) -> bool:
        """A later approver agrees to the values in the first one's line, and so must see all of that."""
        votes = self._card.votes
        has_fields = any(not each.field.is_note for each in (*self._form.controls, *self._form.left_out))
        return self._text.is_open and bool(votes) and (has_fields or bool(votes[0].terms))

    # What there is to do

    def _may_approve(self, controls: Controls) -> bool:
        card = self._card
        is_on_offer = controls == "buttons" and self._text.is_open and bool(card.tokens) and not card.is_over_limit
        return is_on_offer and (self._form.can_be_completed or bool(card.votes))

    def _controls(self, controls: Controls) -> list[Element]:
        notice = self._notice(controls) if self._text.is_open else ""
        form = [] if controls == "delayed" else self._answer(may_approve=self._may_approve(controls))
        return [*lines([notice]), *form]

    def _notice(self, controls: Controls) -> str:
        """Why it cannot be approved here, or what only the console asks."""
        if not self._card.tokens:
            return self._text.announcement()
        if controls != "buttons":
            return self._say("feishu.delayed" if controls == "delayed" else "cut.unshown")
        if self._card.is_over_limit:
            return self._text.amount.over_limit
        if self._card.votes or not self._form.left_out:
            return ""
        names = clipped(", ".join(each.label for each in self._form.left_out), _LONGEST_LINE)
        phrase = "feishu.optional-elsewhere" if self._may_approve(controls) else "feishu.elsewhere"
        return self._say(phrase, names=names)

    def _answer(self, *, may_approve: bool) -> list[Element]:
        question = self._card.question
        offered: dict[Verb, bool] = {
            "approve": may_approve,
            "respond": may_approve and not question.is_approval,
            "reject": True,
            "changes": question.revisable and self._text.is_open,
        }
        verbs = [verb for verb, is_offered in offered.items() if is_offered and choice_of(verb) in self._card.tokens]
        if not verbs:
            return []
        # After a vote its values stand, so there is nothing left to fill in.
        asked = self._form.controls if may_approve and not self._card.votes else self._form.notes
        if "changes" in verbs and not self._form.notes:
            asked = [*asked, changes_note(self._form, self._say)]
        buttons = [self._button(verb) for verb in verbs]
        return [{"tag": "form", "name": "answer", "elements": [*_drawn(asked), elements.side_by_side(buttons)]}]

    def _edit(self, controls: Controls, room: Budget) -> list[Element]:
        """Its boxes hold the run's inputs, which are not for those who are only notified."""
        card = self._card
        if card.edit == "none" or not self._may_approve(controls):
            return []
        title = self._say("edit")
        if self._is_private and not (form := edit_form(card.question, self._say)).left_out:
            save = self._button("edit")
            panel = elements.folded(title, [small(self._say(f"edit.{card.edit}")), *_drawn(form.controls), save])
            drawn = [{"tag": "form", "name": "edit", "elements": [panel]}]
            if room.holds(drawn):
                return drawn
        pointer = [small(self._say("feishu.edit-elsewhere"))]
        return pointer if room.holds(pointer) else []

    def _button(self, verb: Verb) -> Element:
        label = self._say(_LABELS[verb]) if verb in _LABELS else self._text.button(verb)
        agrees = verb in ("approve", "respond") and self._binds_to_first_answer
        return submit_button(verb, label, self._card.tokens[choice_of(verb)], agrees=agrees)

    def _foot(self, controls: Controls) -> list[Element]:
        is_only_way = self._text.is_open and controls != "delayed" and not self._may_approve(controls)
        link = console_link(self._say("open"), self._card.link, prominent=is_only_way)
        return [*link, small(self._text.deadline)] if self._card.state == "pending" else link


def colour_of(card: Card) -> Colour:
    if card.state == "pending":
        return "blue" if card.changes_requested else "orange"
    if card.state == "approved":
        return "red" if card.progress and card.progress.result in _TROUBLES else "green"
    return "red" if card.state == "rejected" else "grey"


def _drawn(controls: Sequence[Control]) -> list[Element]:
    return [element for control in controls for element in control.elements()]


def _both_ends(line: str) -> str:
    """A file's type and size are at the end of its line."""
    return line if text_size(line) <= _LONGEST_LINE else clipped(line[:-15], _LONGEST_LINE - 60) + line[-15:]
