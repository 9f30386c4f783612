"""Card JSON 2.0: which cards Feishu accepts."""

import re
from collections import Counter
from typing import Any

from nodgate_bot.sandbox.feishu import dialect, elements, shapes
from nodgate_bot.sandbox.feishu.tenant import FeishuError, Tenant
from nodgate_bot.sandbox.server import Json

MAX_ELEMENTS = 200
MAX_DEPTH = 5
MAX_TABLES = 5
MAX_PIPE_TABLES = 4
MAX_COLUMNS = 50
MAX_HEADER_TAGS = 3
MAX_LABEL_LENGTH = 100

BAD_JSON = 200621
OLD_TAG = 200861
OVER_LIMIT = 11310
UNKNOWN_PERSON = 100290
BAD_IMAGE = 200570
BAD_ROW = 200914
BAD_ROW_KEY = 200915
UNNAMED = 200530

_CONTAINERS = ("form", "column_set", "collapsible_panel")


def bad_card(sub_code: int, problem: str) -> FeishuError:
    return FeishuError(230099, f"Failed to create card content, ext=ErrCode: {sub_code}; ErrMsg: {problem}; ")


def locked() -> FeishuError:
    return bad_card(OVER_LIMIT, "card action is lock")


def checked(tenant: Tenant, card: Any) -> Json:
    """Return the card, or raise Feishu's error."""
    _check(card, shapes.CARD, "card", 0)
    if card.get("config", {}).get("update_multi") is False:
        raise bad_card(BAD_JSON, "update_multi can only be true in a 2.0 card")
    _check_counts(card)
    _check_forms(card)
    for element in elements.walk(card):
        _check_element(tenant, element)
    _check_markdown(tenant, dialect.read_card(card))
    return dict(card)


def _check(value: Any, rule: Any, at: str, depth: int) -> None:
    """Hold one value against its rule in `shapes`."""
    match rule:
        case set() if isinstance(value, dict):
            _check_tagged(value, rule, at, depth)
        case dict() if isinstance(value, dict):
            _check_object(value, rule, at, depth)
        case [item_rule] if isinstance(rule, list) and isinstance(value, list):
            for index, item in enumerate(value):
                _check(item, item_rule, f"{at}[{index}]", depth)
        case re.Pattern() if isinstance(value, str) and rule.fullmatch(value):
            pass
        case range() if type(value) is int and value in rule:
            pass
        case type() if isinstance(value, rule):
            pass
        case _:
            raise bad_card(BAD_JSON, f"invalid value at {at}")


def _check_tagged(element: Json, tags: set[str], at: str, depth: int) -> None:
    tag = str(element.get("tag"))
    if tag in ("action", "note"):
        raise bad_card(OLD_TAG, f"cards of schema V2 no longer support tag {tag}, at {at}")
    if tag not in tags:
        raise bad_card(BAD_JSON, f"tag {tag} is not allowed at {at}")
    depth += tag in _CONTAINERS
    if depth > MAX_DEPTH:
        raise bad_card(OVER_LIMIT, f"containers are nested too deeply at {at}")
    _check_object(element, shapes.BY_TAG[tag] | {"tag": str}, at, depth)
    for behavior in element.get("behaviors", ()):
        _check(behavior, shapes.BEHAVIORS.get(str(behavior.get("type"))), f"{at}.behaviors", depth)


def _check_object(given: Json, rules: shapes.Rules, at: str, depth: int) -> None:
    known = {name.removesuffix("!"): rule for name, rule in rules.items()}
    for name, value in given.items():
        if name not in known:
            raise bad_card(BAD_JSON, f"unknown property {name} at {at}")
        _check(value, known[name], f"{at}.{name}", depth)
    for name in known.keys() - rules.keys() - given.keys():
        raise bad_card(BAD_JSON, f"missing property {name} at {at}")


def _check_counts(card: Json) -> None:
    everything = list(elements.walk(card))
    if len(everything) > MAX_ELEMENTS:
        raise bad_card(OVER_LIMIT, "element exceeds the limit")
    if len(elements.tagged(card, "table")) > MAX_TABLES:
        raise bad_card(OVER_LIMIT, "card table number over limit")
    if len(elements.tagged(card, "text_tag")) > MAX_HEADER_TAGS:
        raise bad_card(OVER_LIMIT, "the header has too many tags")
    for key in ("name", "element_id"):
        _require_unique(key, [each[key] for each in everything if key in each])


def _require_unique(what: str, values: list[str]) -> None:
    for value, count in Counter(values).items():
        if count > 1:
            raise bad_card(BAD_JSON, f"duplicate {what}: {value}")


def _check_forms(card: Json) -> None:
    for part in card.get("body", {}).get("elements", ()):
        moves = [button.get("form_action_type") for button in elements.tagged(part, "button")]
        if part["tag"] != "form":
            if any(moves):
                raise bad_card(BAD_JSON, "form_action_type outside a form")
        elif "submit" not in moves:
            raise bad_card(BAD_JSON, f"form {part['name']} has no submit button")
        elif any("name" not in each for each in elements.tagged(part, "button", *shapes.CONTROLS)):
            raise bad_card(UNNAMED, f"a control in form {part['name']} has no name")


def _check_element(tenant: Tenant, element: Json) -> None:
    if "img_key" in element and element["img_key"] not in tenant.images:
        raise bad_card(BAD_IMAGE, "card contains invalid image keys")
    if "user_id" in element and element["user_id"] not in tenant.users:
        raise bad_card(UNKNOWN_PERSON, "there is an invalid user resource (at/person) in your card")
    label = element.get("text" if element["tag"] == "button" else "placeholder", {})
    if len(label.get("content", "")) > MAX_LABEL_LENGTH:
        raise bad_card(BAD_JSON, f"the label or placeholder of a {element['tag']} is too long")
    if len(element.get("default_value", "")) > element.get("max_length", 1000):
        raise bad_card(BAD_JSON, "default_value is longer than max_length")
    if element["tag"] == "date_picker" and not element.keys() & {"placeholder", "initial_date"}:
        raise bad_card(BAD_JSON, "a date_picker needs a placeholder or an initial_date")
    _require_unique("option", [option["value"] for option in element.get("options", ())])
    if element["tag"] == "table":
        _check_table(element)


def _check_markdown(tenant: Tenant, reading: dialect.Reading) -> None:
    known = {"all"} | {name for user in tenant.users.values() for name in (user.open_id, user.user_id, user.email)}
    if not known.issuperset(reading.pinged):
        raise bad_card(UNKNOWN_PERSON, "there is an invalid user resource (at/person) in your card")
    if any(key not in tenant.images for key in reading.images):
        raise bad_card(BAD_IMAGE, "card contains invalid image keys")
    if reading.most_tables > MAX_PIPE_TABLES:
        raise bad_card(OVER_LIMIT, "card table number over limit")


def _check_table(table: Json) -> None:
    names = [column["name"] for column in table["columns"]]
    if not 0 < len(names) <= MAX_COLUMNS:
        raise bad_card(OVER_LIMIT, f"a table has 1 to {MAX_COLUMNS} columns")
    _require_unique("column", names)
    for row in table["rows"]:
        if not isinstance(row, dict) or not all(isinstance(cell, str | int | float) for cell in row.values()):
            raise bad_card(BAD_ROW, "table rows is invalid")
        if row.keys() - set(names):
            raise bad_card(BAD_ROW_KEY, "a row has a key that is no column's name")
