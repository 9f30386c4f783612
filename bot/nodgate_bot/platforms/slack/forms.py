"""Slack's modals: the form that answers a request, and the one that edits it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.slack import cards
from nodgate_bot.platforms.slack.cards import LONGEST_TEXT, Block, json_length, length, plain
from nodgate_bot.platforms.text import clip, restored, visible
from nodgate_bot.words import Words
from nodgate_engine.approvals.queries import Inbox
from nodgate_engine.cards import Card
from nodgate_engine.values import as_text, dump_json, is_date, parse_json, sha256

_ACTION_ID = "value"
_MOST_OPTIONS = 100
# Slack refuses the whole modal over an initial value that its input could not hold.
_INTEGER = r"-?[0-9]+"
_DECIMAL = r"-?[0-9]+(\.[0-9]+)?"

_MOST_FIELDS = 45
_MOST_LISTED = 15


@dataclass(frozen=True)
class Input:
    name: str
    schema: Mapping[str, Any]
    required: bool = False

    @property
    def block_id(self) -> str:
        return self.name if 0 < length(self.name) <= 200 else sha256(self.name)

    @property
    def kind(self) -> str:
        declared = self.schema.get("type")
        types = [each for each in (declared if isinstance(declared, list) else [declared]) if each != "null"]
        if 0 < len(self._choices) <= _MOST_OPTIONS:
            return "choice" if "enum" in self.schema else "choices"
        if types == ["string"]:
            return "date" if self.schema.get("format") == "date" else "text"
        return str(types[0]) if types in (["boolean"], ["number"], ["integer"]) else "json"

    @property
    def fits(self) -> bool:
        """Whether Slack can show its present value in an input."""
        return length(visible(self._initial_text)) <= LONGEST_TEXT

    def block(self, words: Words) -> Block:
        title = self.schema.get("title") or (words("notes") if self.name == "notes" else self.name)
        hints = [self.schema.get("description"), words("form.json") if self.kind == "json" else None]
        element = self._element(words)
        prefilled = any(key.startswith("initial_") for key in element)
        block = {
            "type": "input",
            "block_id": self.block_id,
            "label": plain(visible(str(title)), 2000),
            # Left empty, a field would take its default again, unless empty is itself a value.
            "optional": not self.required and (self.kind in ("text", "choices") or not prefilled),
            "element": {"action_id": _ACTION_ID, **element},
        }
        hint = " ".join(filter(None, hints))
        return block | ({"hint": plain(visible(hint), 2000)} if hint else {})

    def read(self, state: Mapping[str, Any]) -> Any:
        """None if nothing was given. Raises ValueError if JSON was wanted and this is not JSON."""
        entry = state.get(self.block_id, {}).get(_ACTION_ID) or {}
        options = self._options()
        if self.kind in ("choice", "boolean"):
            picked = (entry.get("selected_option") or {}).get("value")
            return options.get(picked, picked) if picked else None
        if self.kind == "choices":
            ticked = [options.get(each["value"], each["value"]) for each in entry.get("selected_options") or ()]
            return ticked if ticked or self.schema.get("default") else None
        typed = entry.get("selected_date" if self.kind == "date" else "value")
        typed = restored(typed, self._initial_text) if isinstance(typed, str) else typed
        if not typed and self.kind == "text" and self._initial_text and self.fits:
            return ""  # the person cleared it
        if typed in (None, "") or self.kind in ("text", "date"):
            return typed or None
        return _number(typed) if self.kind in ("number", "integer") else parse_json(typed)

    @property
    def _choices(self) -> list[Any]:
        items = self.schema.get("items")
        listed = items.get("enum", []) if self.schema.get("type") == "array" and isinstance(items, dict) else []
        return list(self.schema.get("enum", listed))

    @property
    def _initial_text(self) -> str:
        default = self.schema.get("default")
        if default is None:
            return ""
        return as_text(default) if self.kind in ("text", "date") else dump_json(default)

    def _options(self) -> dict[str, Any]:
        """The values by the key that Slack hands back, which is the value itself where that is possible."""
        values = [True, False] if self.kind == "boolean" else self._choices
        keys = [as_text(value) for value in values]
        usable = len(set(keys)) == len(keys) and all(0 < length(key) <= 150 for key in keys)
        return dict(zip(keys if usable else map(str, range(len(values))), values, strict=True))

    def _element(self, words: Words) -> Block:
        kind, initial = self.kind, visible(self._initial_text) if self.fits else ""
        if kind in ("choice", "choices", "boolean"):
            return self._picker(words)
        if kind == "date":
            return {"type": "datepicker"} | ({"initial_date": initial} if is_date(initial) else {})
        element: Block = {"type": "plain_text_input", "multiline": self.schema.get("maxLength", 1000) > 150}
        if kind in ("number", "integer"):
            element = {"type": "number_input", "is_decimal_allowed": kind == "number"}
            initial = initial if re.fullmatch(_DECIMAL if kind == "number" else _INTEGER, initial) else ""
        return element | ({"initial_value": initial} if initial else {})

    def _picker(self, words: Words) -> Block:
        labels = self.schema.get("labels") or {"true": words("yes"), "false": words("no")}
        default = self.schema.get("default")
        defaults = list(map(dump_json, default if self.kind == "choices" and isinstance(default, list) else [default]))
        options, initial = [], []
        for key, value in self._options().items():
            options.append(
                {"text": plain(labels[key] if self.kind == "boolean" else visible(as_text(value)), 75), "value": key}
            )
            initial += options[-1:] if dump_json(value) in defaults else []
        if self.kind == "choices":
            return {"type": "multi_static_select", "options": options} | (
                {"initial_options": initial} if initial else {}
            )
        element = {"type": "radio_buttons" if self.kind == "boolean" else "static_select", "options": options}
        return element | ({"initial_option": initial[0]} if initial else {})


def read_all(fields: list[Input], state: Mapping[str, Any], words: Words) -> tuple[dict[str, Any], dict[str, str]]:
    """The values that were given, and the problems by field."""
    values, problems = {}, {}
    for field in fields:
        try:
            if (value := field.read(state)) is not None:
                values[field.name] = value
        except ValueError:
            problems[field.name] = words("form.not-json")
    return values, problems


def beside_fields(fields: list[Input], problems: Mapping[str, str], words: Words) -> dict[str, str]:
    """The problems by block id. One that belongs to no field on the form goes beside the first."""
    places = {field.name: field.block_id for field in fields}
    errors: dict[str, str] = {}
    for name, problem in problems.items():
        said = words("form.required") if problem == "is required" else problem
        place = places.get(name, fields[0].block_id)
        errors[place] = f"{errors.get(place, '')} {said if name in places or not name else f'{name}: {said}'}".strip()
    return errors


def _number(typed: str) -> Any:
    for convert in (int, float):
        try:
            return parse_json(dump_json(convert(typed)))
        except ValueError:
            continue
    return typed  # the schema then says, beside the field, that it is not a number


def answer_fields(card: Card, words: Words, *, approve: bool | None = None) -> list[Input]:
    question, text = card.question, CardText(card, words)
    required = question.form.get("required", ())
    kept = sorted(question.fields, key=lambda name: name not in required)[:_MOST_FIELDS]
    # What an approval requires depends on the decision, so Slack's client is not asked to insist.
    fields = [
        Input(name, _schema(schema), name in required and not question.is_approval)
        for name, schema in question.fields.items()
        if name in kept
    ]
    if not question.is_approval:
        return fields
    decision = {
        "type": "boolean",
        "title": question.form["properties"]["approved"].get("title") or words("decision"),
        "labels": {"true": text.button("approve"), "false": text.button("reject")},
        "default": approve,  # never the schema's own: a decision is not made by leaving a form alone
    }
    return [Input("approved", decision, required=True), *fields]


def edit_fields(card: Card) -> list[Input]:
    fields = (Input(name, _schema(schema)) for name, schema in card.question.editable.items())
    return [field for field in fields if field.fits][:_MOST_FIELDS]


def answer_modal(card: Card, words: Words, *, notice: str = "", approve: bool | None = None) -> Block:
    shown = cards.draw(CardText(card, words), controls="none").blocks
    inputs = [field.block(words) for field in answer_fields(card, words, approve=approve)]
    return _form("respond", words("form.title"), card, [*_notice(notice), *shown, *inputs], words)


def edit_modal(card: Card, words: Words, *, notice: str = "") -> Block:
    fields = edit_fields(card)
    body = [cards.header(CardText(card, words).title), cards.context(words("edit.notice"))]
    if too_long := card.question.editable.keys() - {field.name for field in fields}:
        body.append(cards.context(words("form.too-long", names=", ".join(sorted(too_long)))))
    return _form(
        "edit", words("edit.title"), card, [*_notice(notice), *body, *(each.block(words) for each in fields)], words
    )


def notice_modal(text: str, words: Words) -> Block:
    return {
        "type": "modal",
        "title": cards.plain(words("form.title"), 24),
        "close": cards.plain(words("close"), 24),
        "blocks": _notice(text),
    }


def inbox(waiting: Inbox, words: Words, console_url: str, notice: str = "") -> list[Block]:
    rows = [cards.header(words("inbox.title")), *_notice(notice)]
    for card in waiting.cards[:_MOST_LISTED]:
        text = CardText(card, words)
        title, origin = clip(text.title, 150, json_length), clip(text.origin, 100, json_length)
        summary = f"{title}\n{origin} · {words('expires')} {words.time(card.expires_at)}"
        rows.append(cards.section(summary) | {"accessory": cards.button("show", words("inbox.show"), card.request_id)})
    if not waiting.cards:
        rows.append(cards.section(words("inbox.empty")))
    if waiting.more or waiting.cards[_MOST_LISTED:]:
        rows.append(cards.context(words("inbox.more")))
    return rows + cards.console_link(words("open"), console_url)


def _form(callback_id: str, title: str, card: Card, body: list[Block], words: Words) -> Block:
    return {
        "type": "modal",
        "callback_id": callback_id,
        "private_metadata": card.tokens["respond"],
        "title": cards.plain(title, 24),
        "submit": cards.plain(words("submit"), 24),
        "close": cards.plain(words("close"), 24),
        "blocks": body,
    }


def _notice(text: str) -> list[Block]:
    return [cards.section(text)] if text else []


def _schema(declared: Any) -> dict[str, Any]:
    return {key: value for key, value in declared.items() if key != "labels"} if isinstance(declared, dict) else {}
