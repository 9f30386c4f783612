"""Slack's modals: the form that answers a request, and the one that edits it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.chat_fields import Typed, picker_for, read_all, without_null
from nodgate_bot.platforms.form_problems import problem_text
from nodgate_bot.platforms.forms import (
    ABSENT,
    Field,
    Picker,
    Shape,
    answer_fields,
    editable_fields,
)
from nodgate_bot.platforms.slack.blocks import LONGEST_TEXT, Block, context, header, length, plain, section
from nodgate_bot.platforms.slack.cards import Layout
from nodgate_bot.platforms.text import clip, visible
from nodgate_bot.words import Words
from nodgate_engine.cards import Card
from nodgate_engine.records import LONGEST_NOTE
from nodgate_engine.values import sha256
from nodgate_engine.workflow import schemas

# Change this whenever a field's input changes, as a modal can stay open through an upgrade. See `is_drawn_as_we_read`.
_ACTION_ID = "field"
_MOST_INPUTS = 45
_MOST_OPTIONS = 100
_LONGEST_BLOCK_ID = 200
_LONGEST_OPTION_KEY = 150
_LONGEST_LABEL = 2000
_LONGEST_TITLE = 24
_LONGEST_NOTICE = 1400
_SEND_BACK = "changes"
"""The third choice beside approving and rejecting."""
_SUBMIT_LABELS = {"respond": "submit", "edit": "edit.save", "changes": "changes.send"}


def answer_modal(card: Card, words: Words, *, approve: bool | None = None, may_approve: bool = True) -> "Modal":
    """The card, and its fields. `approve` preselects the decision, for someone who has already tapped it."""
    text = CardText(card, words)
    fields = answer_fields(card.question)
    if card.votes and card.votes[0].terms:  # a default would dispute them, and a blank agrees
        fields = [field if field.is_note else _left_blank(field) for field in fields]
    required_first = sorted(fields, key=lambda field: not field.required)
    kept = {field.name for field in required_first[:_MOST_INPUTS]}
    fields = [field for field in fields if field.name in kept]
    if card.question.is_approval:
        may_send_back = card.question.revisable and any(field.is_note for field in fields)
        may_approve = may_approve and text.is_open and not card.is_over_limit
        decision = _decision(text, approve, may_approve=may_approve, may_send_back=may_send_back)
        # What an approval requires depends on the decision, so Slack's client is not asked to insist.
        fields = [decision, *(replace(field, required=False) for field in fields)]
    inputs = [input_for(field, words) for field in fields]
    layout = Layout(text, in_view=True)
    above = layout.blocks("none")
    if layout.card.tokens != card.tokens:
        above.append(section(words("first-vote.too-long", person=card.votes[0].by)))
    return Modal("respond", words("form.title"), above, inputs, layout.card, words)


def edit_modal(card: Card, words: Words) -> "Modal":
    """The editable inputs. One that is too long for Slack is left as it is, and the modal says so."""
    editable = [input_for(field, words) for field in editable_fields(card.question)]
    inputs = [each for each in editable if not each.too_long][:_MOST_INPUTS]
    notice = words("edit.anyone-approves" if card.edit == "anyone-approves" else "edit.others-approve")
    above = [header(CardText(card, words).title), section(notice)]
    left_out = sorted(each.field.name for each in editable if each not in inputs)
    if left_out:
        above.append(context(words("form.too-long", names=", ".join(left_out))))
    return Modal("edit", words("edit.title"), above, inputs, card, words)


def changes_modal(card: Card, words: Words) -> "Modal":
    """The note with which a request goes back to its caller."""
    text = CardText(card, words)
    schema = {"type": "string", "title": words("changes.note"), "maxLength": LONGEST_NOTE}
    note = input_for(Field("note", Shape.of(schema, schema), required=True, original=ABSENT), words)
    above = [header(text.title), context(words("changes.notice"))]
    return Modal("changes", text.button("changes"), above, [note], card, words)


@dataclass(frozen=True)
class Modal:
    """A request's form. It is read back by our own record of the request, never by the blocks that Slack returns."""

    callback_id: Literal["respond", "edit", "changes"]
    title: str
    above_inputs: list[Block]
    inputs: list["Input"]
    card: Card
    words: Words

    def view(self, notice: str = "") -> Block:
        blocks = [section(clip(notice, _LONGEST_NOTICE))] if notice else []
        blocks += self.above_inputs
        blocks += [each.block() for each in self.inputs]
        return modal_view(self.title, blocks, self.words) | {
            "callback_id": self.callback_id,
            "private_metadata": self.card.tokens["respond"],
            "submit": plain(self.words(_SUBMIT_LABELS[self.callback_id]), _LONGEST_TITLE),
        }

    def read(self, state: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
        """The values that were given. If any cannot be read, also every problem that the engine would find."""
        values, unreadable = read_inputs(self.inputs, state, self.words)
        return values, self._problems_with(values) | unreadable if unreadable else {}

    def note_to_send_back(self, state: Mapping[str, Any]) -> tuple[str, str] | None:
        """The note's field and its text, if they chose to send the request back. The rest is then not judged."""
        values, _ = read_inputs(self.inputs, state, self.words)
        is_a_decision = self.callback_id == "respond" and self.card.question.is_approval
        is_chosen = self.callback_id == "changes" or (is_a_decision and values.get("approved") == _SEND_BACK)
        notes = [each.field.name for each in self.inputs if each.field.is_note]
        if not is_chosen or not notes:
            return None
        name = next(filter(values.get, notes), notes[0])
        return name, values.get(name, "")

    def errors(self, problems: Mapping[str, str]) -> dict[str, str]:
        return input_errors(self.inputs, problems, self.words)

    def _problems_with(self, values: dict[str, Any]) -> dict[str, str]:
        question = self.card.question
        form = question.form if self.callback_id == "respond" else {"properties": question.editable}
        # A no needs nothing filled in, and a later approver's blanks take the first one's values.
        if values.get("approved") is False or self.card.votes:
            form = {key: value for key, value in form.items() if key != "required"}
        problems = schemas.problems(form, schemas.defaults(form) | values)
        return {name: problem for name, problem in problems.items() if name != schemas.WHOLE}


def read_inputs(
    inputs: Sequence["Input"], state: Mapping[str, Any], words: Words
) -> tuple[dict[str, Any], dict[str, str]]:
    """The values that were given, and the problems, both by field."""
    entries = ((each, state.get(each.block_id, {}).get(_ACTION_ID)) for each in inputs)
    return read_all({each.field.name: partial(each.read, entry) for each, entry in entries if entry}, words)


def input_errors(inputs: Sequence["Input"], problems: Mapping[str, str], words: Words) -> dict[str, str]:
    """The problems by block id. One that belongs to no input goes beside the first; without inputs, none can."""
    if not inputs:
        return {}
    block_ids = {each.field.name: each.block_id for each in inputs}
    errors: dict[str, list[str]] = {}
    for name, problem in problems.items():
        text = problem_text(problem, words).plain
        if name and name not in block_ids:
            text = f"{name}: {text}"
        errors.setdefault(block_ids.get(name, inputs[0].block_id), []).append(text)
    return {block_id: " ".join(texts) for block_id, texts in errors.items()}


def is_drawn_as_we_read(state: Mapping[str, Any]) -> bool:
    """False for a modal that another release drew, whose inputs may mean something else."""
    return all(_ACTION_ID in entry for entry in state.values())


def notice_view(text: str, words: Words) -> Block:
    """What replaces a form that can do no more."""
    return modal_view(words("form.title"), [section(text)], words)


def modal_view(title: str, blocks: list[Block], words: Words) -> Block:
    return {
        "type": "modal",
        "title": plain(title, _LONGEST_TITLE),
        "close": plain(words("close"), _LONGEST_TITLE),
        "blocks": blocks,
    }


def _left_blank(field: Field) -> Field:
    schema = {key: value for key, value in field.shape.schema.items() if key != "default"}
    return replace(field, shape=replace(field.shape, schema=schema), required=False, original=ABSENT)


def _decision(text: CardText, approve: bool | None, *, may_approve: bool, may_send_back: bool) -> Field:
    """Never starts with the schema's own default: a decision is not made by leaving a form alone."""
    declared = text.card.question.form["properties"]["approved"]
    yes = {"const": True, "title": text.button("approve")}
    no = {"const": False, "title": text.button("reject")}
    choices: list[dict[str, Any]] = [yes, no] if may_approve else [no]
    if may_send_back:
        choices.append({"const": _SEND_BACK, "title": text.button("changes")})
    schema = {"title": declared.get("title") or text.say("decision"), "oneOf": choices}
    return Field("approved", Shape.of(schema, schema), required=True, original=ABSENT if approve is None else approve)


def input_for(field: Field, words: Words) -> "Input":
    field = without_null(field)
    picker = picker_for(field, words, _MOST_OPTIONS, _fits_option_key)
    return _Menu(field, picker, words) if picker else _Box(field, words)


def _fits_option_key(key: str) -> bool:
    return 0 < length(key) <= _LONGEST_OPTION_KEY


class Input:
    """One field as an input block."""

    too_long = False
    """Its value is more than an input can show."""

    def __init__(self, field: Field, words: Words) -> None:
        self.field = field
        self.block_id = field.name if 0 < length(field.name) <= _LONGEST_BLOCK_ID else sha256(field.name)
        self._words = words
        self._hint = field.description
        self._empty_is_a_value = False

    def block(self) -> Block:
        element = self._element()
        prefilled = any(key.startswith("initial_") for key in element)
        block = {
            "type": "input",
            "block_id": self.block_id,
            "label": plain(visible(self.field.label(self._words)), _LONGEST_LABEL),
            # Left empty, a prefilled field would silently take its default again.
            "optional": not self.field.required and (self._empty_is_a_value or not prefilled),
            "element": {"action_id": _ACTION_ID, **element},
        }
        if self._hint:
            block["hint"] = plain(visible(self._hint), _LONGEST_LABEL)
        return block

    def read(self, entry: Mapping[str, Any]) -> Any:
        """The value in its entry of a view's state, which may be ABSENT. Raises UnreadableError."""
        raise NotImplementedError

    def _element(self) -> Block:
        raise NotImplementedError


class _Box(Input):
    """Text, a date, a number or JSON."""

    def __init__(self, field: Field, words: Words) -> None:
        super().__init__(field, words)
        self._typed = Typed(field, words, LONGEST_TEXT, length)
        self._box = self._typed.box
        self.too_long = self._typed.too_long
        self._hint = self._box.hint
        self._empty_is_a_value = self._box.kind == "string" and not self._typed.is_date

    def read(self, entry: Mapping[str, Any]) -> Any:
        return self._box.read(entry.get("selected_date" if self._typed.is_date else "value") or "")

    def _element(self) -> Block:
        is_date = self._typed.is_date
        # A number is typed as text, since a `number_input` takes neither "1,250" nor full-width digits.
        text_input = {"type": "plain_text_input", "multiline": self._typed.is_multiline}
        element: Block = {"type": "datepicker"} if is_date else text_input
        if self._box.shown:
            element["initial_date" if is_date else "initial_value"] = self._box.shown
        return element


class _Menu(Input):
    """Radio buttons for yes or no, and otherwise a menu."""

    def __init__(self, field: Field, picker: Picker, words: Words) -> None:
        super().__init__(field, words)
        self._picker = picker
        self._empty_is_a_value = self._picker.many

    def read(self, entry: Mapping[str, Any]) -> Any:
        picked = entry.get("selected_options") or [entry.get("selected_option")]
        return self._picker.read([option["value"] for option in picked if option])

    def _element(self) -> Block:
        options = {key: {"text": plain(visible(label), 75), "value": key} for key, label in self._picker.labels.items()}
        initial = [options[key] for key in self._picker.preselected or ()]
        element: Block = {"type": "static_select", "options": list(options.values())}
        if self._picker.many:
            element["type"] = "multi_static_select"
        elif all(
            isinstance(choice.value, bool) or self._sends_back(choice.value) for choice in self.field.shape.choices
        ):
            element["type"] = "radio_buttons"
        if initial:
            element |= {"initial_options": initial} if self._picker.many else {"initial_option": initial[0]}
        return element

    def _sends_back(self, value: object) -> bool:
        return (self.field.name, value) == ("approved", _SEND_BACK)
