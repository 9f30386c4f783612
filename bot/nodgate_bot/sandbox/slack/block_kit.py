"""Block Kit: which blocks Slack accepts. Errors are worded and located as Slack's are."""

import copy
import json
from collections.abc import Container, Iterator
from typing import Any

from nodgate_bot.sandbox.server import Json
from nodgate_bot.sandbox.slack.text import text_length, visible_texts
from nodgate_bot.sandbox.slack.wire import SlackError, invalid

TEXT_INPUTS = {"plain_text_input", "email_text_input", "url_text_input", "number_input"}
OPTION_LIMITS = {
    "static_select": 100,
    "multi_static_select": 100,
    "checkboxes": 10,
    "radio_buttons": 10,
    "overflow": 5,
}
PICKERS = {"datepicker", "timepicker", "datetimepicker", "external_select"} | {
    f"{multi}{kind}_select" for multi in ("", "multi_") for kind in ("users", "channels", "conversations")
}
INPUT_ELEMENTS = TEXT_INPUTS | PICKERS | (OPTION_LIMITS.keys() - {"overflow"})
ACTION_ELEMENTS = PICKERS | OPTION_LIMITS.keys() | {"button"}

BLOCK_KEYS = {
    "section": "text fields accessory expand",
    "header": "text",
    "context": "elements",
    "actions": "elements",
    "input": "label element hint optional dispatch_action",
    "divider": "",
    "image": "image_url slack_file alt_text title",
    "markdown": "text",
    "rich_text": "elements",
    "table": "rows column_settings",
}
NOT_IN_VIEWS = ("markdown", "table")
RICH_TEXT_KEYS = {
    "rich_text_section": "",
    "rich_text_list": "style indent offset border",
    "rich_text_quote": "border",
    "rich_text_preformatted": "border language",
}
# The field that each leaf must have, then the others that it may.
LEAF_KEYS = {
    "text": "text style",
    "link": "url text style unsafe",
    "emoji": "name unicode",
    "user": "user_id style",
    "channel": "channel_id style",
    "usergroup": "usergroup_id style",
    "broadcast": "range",
}

# Slack documents no cap on a whole message; these are the sizes at which it was seen to refuse.
REFUSED_JSON_LENGTH = 13_200
REFUSED_TEXT_LENGTH = 11_341
SAFE_JSON_LENGTH = 10_000


def message_blocks(blocks: object, warnings: list[str]) -> list[Json]:
    """Return a message's blocks as stored, or raise Slack's error."""
    if not isinstance(blocks, list):
        raise SlackError("invalid_blocks_format")
    checker = _Checker()
    checker.blocks({"blocks": blocks}, "", 50)
    if checker.problems:
        raise invalid("invalid_blocks", checker.problems)
    if sum(block["type"] == "table" for block in blocks) > 1:
        raise invalid("invalid_blocks", ["only_one_table_allowed"])
    size = text_length(_serialized(blocks))
    if size > REFUSED_JSON_LENGTH or sum(map(text_length, visible_texts(blocks))) >= REFUSED_TEXT_LENGTH:
        raise SlackError("msg_blocks_too_long")
    if size > SAFE_JSON_LENGTH:
        warnings.append(f"blocks of {size} characters are close to Slack's undocumented cap")
    return _with_ids(blocks)


def view_body(view: object, kind: str) -> Json:
    """Return a modal or Home view as stored, or raise Slack's error."""
    if not isinstance(view, dict) or view.get("type") != kind:
        raise invalid("invalid_arguments", [f"must be a {kind} view [json-pointer:/view]"])
    checker = _Checker()
    checker.view(view)
    if checker.problems:
        raise invalid("invalid_arguments", checker.problems)
    if len(_serialized(view).encode(errors="replace")) > 250_000:
        raise SlackError("view_too_large")
    return {"callback_id": "", "private_metadata": "", **view, "blocks": _with_ids(view["blocks"])}


def elements(block: Json) -> list[Json]:
    """The parts of a block that a person can operate."""
    if block["type"] == "actions":
        return list(block["elements"])
    return [block[key] for key in ("accessory", "element") if key in block and block[key]["type"] != "image"]


class _Checker:
    """Each check takes the parent object, its JSON pointer, and the key to look at."""

    def __init__(self) -> None:
        self.problems: list[str] = []

    def fail(self, problem: str, at: str) -> None:
        self.problems.append(f"{problem} [json-pointer:{at}]")

    def has(self, parent: Json, at: str, key: str, kind: type, *, required: bool = True) -> bool:
        if key not in parent:
            if required:
                self.fail(f"missing required field: {key}", at)
            return False
        if not isinstance(parent[key], kind):
            self.fail(f"must be of type {kind.__name__}", f"{at}/{key}")
            return False
        return True

    def only(self, parent: Json, at: str, keys: str) -> None:
        for key in sorted(parent.keys() - {"type", *keys.split()}):
            self.fail(f"invalid additional property: {key}", at)

    def one_of(self, parent: Json, at: str, key: str, allowed: Container[object]) -> None:
        if parent.get(key) not in allowed:
            self.fail("must be a valid enum value", f"{at}/{key}")

    def string(
        self, parent: Json, at: str, key: str, limit: int, *, required: bool = True, empty: bool = False
    ) -> None:
        if not self.has(parent, at, key, str, required=required):
            return
        if not parent[key] and not empty:
            self.fail("must be more than 0 characters", f"{at}/{key}")
        if text_length(parent[key]) > limit:
            self.fail(f"must be less than {limit + 1} characters", f"{at}/{key}")

    def items(self, parent: Json, at: str, key: str, limit: int, least: int = 1) -> Iterator[tuple[Json, str]]:
        if not self.has(parent, at, key, list):
            return
        if len(parent[key]) > limit:
            self.fail(f"no more than {limit} items allowed", f"{at}/{key}")
        if len(parent[key]) < least:
            self.fail(f"must provide at least {least} items", f"{at}/{key}")
        for index, item in enumerate(parent[key]):
            if isinstance(item, dict):
                yield item, f"{at}/{key}/{index}"
            else:
                self.fail("must provide an object", f"{at}/{key}/{index}")

    def distinct(self, items: list[tuple[Json, str]], key: str) -> None:
        seen: list[Any] = []
        for item, at in items:
            if key in item and item[key] in seen:
                self.fail(f'`{key}` "{item[key]}" already exists', f"{at}/{key}")
            seen.append(item.get(key))

    def text(self, parent: Json, at: str, key: str, limit: int, *, required: bool = True, mrkdwn: bool = False) -> None:
        if self.has(parent, at, key, dict, required=required):
            self.text_object(parent[key], f"{at}/{key}", limit, mrkdwn=mrkdwn)

    def text_object(self, text: Json, at: str, limit: int, *, mrkdwn: bool = True) -> None:
        if text.get("type") == "plain_text":
            self.only(text, at, "text emoji")
        elif text.get("type") == "mrkdwn" and mrkdwn:
            self.only(text, at, "text verbatim")
        else:
            self.fail("must be a valid enum value", f"{at}/type")
        self.string(text, at, "text", limit)

    def view(self, view: Json) -> None:
        blocks = self.blocks(view, "/view", 100)
        self.string(view, "/view", "callback_id", 255, required=False, empty=True)
        self.string(view, "/view", "private_metadata", 3000, required=False, empty=True)
        keys = "blocks callback_id private_metadata external_id"
        if view["type"] == "modal":
            keys += " title submit close notify_on_close clear_on_close submit_disabled"
            has_input = any(block.get("type") == "input" for block in blocks)
            self.text(view, "/view", "title", 24)
            self.text(view, "/view", "submit", 24, required=has_input)
            self.text(view, "/view", "close", 24, required=False)
        self.only(view, "/view", keys)

    def blocks(self, parent: Json, at: str, limit: int) -> list[Json]:
        blocks = list(self.items(parent, at, "blocks", limit, least=0))
        self.distinct(blocks, "block_id")
        for block, pointer in blocks:
            kind = str(block.get("type"))
            if kind not in BLOCK_KEYS or (kind in NOT_IN_VIEWS and at == "/view"):
                self.fail(f"unsupported type: {kind}", f"{pointer}/type")
                continue
            self.only(block, pointer, f"block_id {BLOCK_KEYS[kind]}")
            self.string(block, pointer, "block_id", 255, required=False)
            self.block(block, pointer)
        return [block for block, _ in blocks]

    def block(self, block: Json, at: str) -> None:
        match block["type"]:
            case "section":
                self.section(block, at)
            case "header":
                self.text(block, at, "text", 150)
            case "context":
                self.context(block, at)
            case "actions":
                controls = list(self.items(block, at, "elements", 25))
                self.distinct(controls, "action_id")
                for element, pointer in controls:
                    self.element(element, pointer, ACTION_ELEMENTS)
            case "input":
                self.text(block, at, "label", 2000)
                self.text(block, at, "hint", 2000, required=False)
                self.has(block, at, "optional", bool, required=False)
                if self.has(block, at, "element", dict):
                    self.element(block["element"], f"{at}/element", INPUT_ELEMENTS)
            case "image":
                self.image(block, at)
            case "markdown":
                self.string(block, at, "text", 12_000)
            case "rich_text":
                self.rich_text(block, at)
            case "table":
                self.table(block, at)

    def rich_text(self, block: Json, at: str) -> None:
        for part, pointer in self.items(block, at, "elements", REFUSED_JSON_LENGTH):
            self.rich_text_part(part, pointer, RICH_TEXT_KEYS)

    def rich_text_part(self, part: Json, at: str, allowed: Container[str]) -> None:
        kind = str(part.get("type"))
        if kind not in allowed:
            self.fail(f"unsupported type: {kind}", f"{at}/type")
            return
        self.only(part, at, f"elements {RICH_TEXT_KEYS[kind]}")
        if kind == "rich_text_list":
            self.one_of(part, at, "style", ("bullet", "ordered"))
            self.one_of({"indent": 0} | part, at, "indent", range(9))
        for child, pointer in self.items(part, at, "elements", REFUSED_JSON_LENGTH):
            if kind == "rich_text_list":
                self.rich_text_part(child, pointer, ["rich_text_section"])
            else:
                self.leaf(child, pointer)

    def leaf(self, leaf: Json, at: str) -> None:
        keys = LEAF_KEYS.get(str(leaf.get("type")))
        if keys is None:
            self.fail(f"unsupported type: {leaf.get('type')}", f"{at}/type")
            return
        self.only(leaf, at, keys)
        needed = keys.split()[0]
        self.string(leaf, at, needed, REFUSED_JSON_LENGTH if needed == "text" else 3000)
        if leaf["type"] == "link":
            self.string(leaf, at, "text", REFUSED_JSON_LENGTH, required=False)
        if self.has(leaf, at, "style", dict, required=False):
            self.only(leaf["style"], f"{at}/style", "bold italic strike code")

    def table(self, block: Json, at: str) -> None:
        if self.has(block, at, "rows", list):
            if not 1 <= len(block["rows"]) <= 100:
                self.fail("must provide between 1 and 100 items", f"{at}/rows")
            for index, row in enumerate(block["rows"]):
                for cell, pointer in self.items({str(index): row}, f"{at}/rows", str(index), 20):
                    self.cell(cell, pointer)
        if "column_settings" in block:
            for column, pointer in self.items(block, at, "column_settings", 20, least=0):
                self.only(column, pointer, "align is_wrapped")
                self.one_of({"align": "left"} | column, pointer, "align", ("left", "center", "right"))

    def cell(self, cell: Json, at: str) -> None:
        self.one_of(cell, at, "type", ("raw_text", "rich_text"))
        if cell.get("type") == "rich_text":
            self.only(cell, at, "elements")
            self.rich_text(cell, at)
        else:
            self.only(cell, at, "text")
            self.string(cell, at, "text", REFUSED_JSON_LENGTH)

    def section(self, block: Json, at: str) -> None:
        self.text(block, at, "text", 3000, required="fields" not in block, mrkdwn=True)
        self.has(block, at, "expand", bool, required=False)
        if "fields" in block:
            for text, pointer in self.items(block, at, "fields", 10):
                self.text_object(text, pointer, 2000)
        if self.has(block, at, "accessory", dict, required=False):
            self.element(block["accessory"], f"{at}/accessory", ACTION_ELEMENTS | {"image"})

    def context(self, block: Json, at: str) -> None:
        for element, pointer in self.items(block, at, "elements", 10):
            if element.get("type") == "image":
                self.image(element, pointer)
            else:
                self.text_object(element, pointer, 3000)

    def image(self, image: Json, at: str) -> None:
        self.string(image, at, "alt_text", 2000)
        self.string(image, at, "image_url", 3000, required="slack_file" not in image)
        self.has(image, at, "slack_file", dict, required=False)

    def element(self, element: Json, at: str, allowed: set[str]) -> None:
        kind = str(element.get("type"))
        self.string(element, at, "action_id", 255, required=False)
        self.text(element, at, "placeholder", 150, required=False)
        if self.has(element, at, "confirm", dict, required=False):
            for key, limit in (("title", 100), ("text", 300), ("confirm", 30), ("deny", 30)):
                self.text(element["confirm"], f"{at}/confirm", key, limit, mrkdwn=key == "text")
        if kind not in allowed:
            self.fail(f"unsupported element: {kind}", f"{at}/type")
        elif kind == "button":
            self.button(element, at)
        elif kind == "image":
            self.image(element, at)
        elif kind in OPTION_LIMITS:
            self.options(element, at)
        elif kind in TEXT_INPUTS:
            self.text_input(element, at)

    def button(self, button: Json, at: str) -> None:
        self.only(button, at, "text action_id value url style confirm accessibility_label")
        self.text(button, at, "text", 75)
        self.string(button, at, "value", 2000, required=False)
        self.string(button, at, "url", 3000, required=False)
        if button.get("style", "primary") not in ("primary", "danger"):
            self.fail("must be a valid enum value", f"{at}/style")

    def options(self, element: Json, at: str) -> None:
        options = list(self.items(element, at, "options", OPTION_LIMITS[element["type"]]))
        self.distinct(options, "value")
        for option, pointer in options:
            self.text(option, pointer, "text", 75, mrkdwn=element["type"] in ("checkboxes", "radio_buttons"))
            self.string(option, pointer, "value", 150)
        initial = [(element["initial_option"], f"{at}/initial_option")] if "initial_option" in element else []
        if "initial_options" in element:
            initial += self.items(element, at, "initial_options", len(options))
        for chosen, pointer in initial:
            if not any(chosen == option for option, _ in options):
                self.fail("must exactly match one of the options", pointer)

    def text_input(self, element: Json, at: str) -> None:
        self.string(element, at, "initial_value", 3000, required=False, empty=True)
        for key in ("min_length", "max_length"):
            if self.has(element, at, key, int, required=False) and not 0 <= element[key] <= 3000:
                self.fail("must be between 0 and 3000", f"{at}/{key}")
        if element["type"] == "number_input":
            self.has(element, at, "is_decimal_allowed", bool)
            for key in ("min_value", "max_value"):
                self.has(element, at, key, str, required=False)


def _serialized(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _with_ids(blocks: list[Json]) -> list[Json]:
    blocks = copy.deepcopy(blocks)
    for row, block in enumerate(blocks):
        block.setdefault("block_id", f"auto{row}")
        for column, element in enumerate(elements(block)):
            element.setdefault("action_id", f"auto{row}.{column}")
    return blocks
