"""Filling in a modal as Slack's client does. What the client would not submit raises ValueError."""

from collections.abc import Mapping
from typing import Any

from ..wire import Json
from .block_kit import TEXT_INPUTS
from .model import View
from .text import length

_SELECTED = {
    "static_select": "option",
    "external_select": "option",
    "radio_buttons": "option",
    "checkboxes": "options",
    "multi_static_select": "options",
    "datepicker": "date",
    "timepicker": "time",
    "datetimepicker": "date_time",
    **{f"{kind}s_select": kind for kind in ("user", "channel", "conversation")},
    **{f"multi_{kind}s_select": f"{kind}s" for kind in ("user", "channel", "conversation")},
}


def state_values(view: View, entered: Mapping[str, Any]) -> Json:
    """Build `state.values`. Options are given by value; untouched inputs keep their initial value."""
    inputs = view.inputs
    if unknown := entered.keys() - inputs.keys():
        raise ValueError(f"No input {sorted(unknown)} in the modal; it has {list(inputs)}")
    values = {}
    for block_id, block in inputs.items():
        element = block["element"]
        noun = _SELECTED.get(element["type"], "value")
        value = _entry(element, noun, entered[block_id]) if block_id in entered else element.get(f"initial_{noun}")
        if value in (None, "", []):
            if not block.get("optional"):
                raise ValueError(f"Slack would not submit: {block_id!r} is required")
            value = [] if noun.endswith("s") else None
        key = "value" if noun == "value" else f"selected_{noun}"
        values[block_id] = {element["action_id"]: {"type": element["type"], key: value}}
    return values


def option(element: Json, value: object) -> Json:
    if element["type"] == "external_select":
        return {"text": {"type": "plain_text", "text": value}, "value": value}
    options: dict[object, Json] = {each["value"]: each for each in element["options"]}
    if value not in options:
        raise ValueError(f"No option {value!r} among {list(options)}")
    return options[value]


def _entry(element: Json, noun: str, value: Any) -> Any:
    if value in (None, ""):
        return None
    if element["type"] in TEXT_INPUTS:
        return _typed(element, str(value))
    if noun == "options":
        return [option(element, each) for each in ([value] if isinstance(value, str) else value)]
    return option(element, value) if noun == "option" else value


def _typed(element: Json, text: str) -> str:
    if not element.get("min_length", 0) <= length(text) <= element.get("max_length", 3000):
        raise ValueError(f"Slack would not submit {length(text)} characters in {element['action_id']!r}")
    if element["type"] == "number_input":
        number = float(text) if element["is_decimal_allowed"] else int(text)
        if not float(element.get("min_value", "-inf")) <= number <= float(element.get("max_value", "inf")):
            raise ValueError(f"Slack would not submit {text} in {element['action_id']!r}: out of range")
    return text
