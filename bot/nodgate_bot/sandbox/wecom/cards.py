"""Template cards: what WeCom accepts, and what a tap on one reports.

A hard limit raises. A recommended length only adds a warning.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from nodgate_bot.sandbox.server import Json
from nodgate_bot.sandbox.wecom.company import INTERACTIVE_CARDS, Message, WeComError, buttons_of

BAD_PARAMETER = 40058
_EVERY_CARD = {"card_type", "task_id", "source", "main_title"}
_DETAILED = {"sub_title_text", "quote_area", "horizontal_content_list", "card_action", "action_menu"}
_FIELDS = {
    "button_interaction": _DETAILED | {"button_list", "button_selection", "replace_text"},
    "text_notice": _DETAILED | {"emphasis_content", "jump_list"},
    "news_notice": _DETAILED | {"jump_list", "card_image", "image_text_area", "vertical_content_list"},
    "vote_interaction": {"checkbox", "submit_button", "replace_text"},
    "multiple_interaction": {"select_list", "submit_button", "replace_text"},
}

Selected = str | Mapping[str, str | Sequence[str]] | None


def checked_card(card: object, warnings: list[str]) -> Json:
    """Return the card as a client shows it: without the fields that its type does not have."""
    if not isinstance(card, dict) or str(card.get("card_type")) not in _FIELDS:
        raise WeComError(42031, "invalid card_type")
    known = _EVERY_CARD | _FIELDS[card["card_type"]]
    warnings.extend(f"{card['card_type']} does not show {name}" for name in card if name not in known)
    shown = {name: value for name, value in card.items() if name in known}
    _Checker(warnings).card(shown)
    return shown


def checked_robot_card(card: object, warnings: list[str]) -> Json:
    """The robot's cards have less room, and lack a few parts of the app's."""
    shown = checked_card(card, warnings)
    if shown.pop("replace_text", None) is not None:
        warnings.append("a robot's card does not show replace_text")
    rows = shown.get("horizontal_content_list", ())
    if any(button.get("type") for button in shown.get("button_list", ())) or any(row.get("type") == 2 for row in rows):
        raise WeComError(BAD_PARAMETER, "a robot's card has no URL buttons or attachments")
    checker = _Checker(warnings)
    checker.text(_part(shown, "main_title"), "title", 26)
    checker.text(_part(shown, "main_title"), "desc", 30)
    checker.text(shown, "sub_title_text", 112)
    for row in rows:
        checker.text(row, "value", 26)
    for question in (*shown.get("select_list", ()), _part(shown, "button_selection")):
        for option in question.get("option_list", ()):
            checker.text(option, "text", 10)
    return shown


def calls_back(card: Json) -> bool:
    """Whether a tap on the card reaches the app."""
    return card.get("card_type") in INTERACTIVE_CARDS or "action_menu" in card


def check_task_id(card: Json, taken: set[str]) -> None:
    task_id = card.get("task_id")
    if task_id is None and not calls_back(card):
        return
    if not isinstance(task_id, str) or not re.fullmatch(r"[0-9A-Za-z_@-]{1,128}", task_id) or task_id in taken:
        raise WeComError(42014, "taskid has existed or empty or exceed max len")


def card_on_screen(message: Message, stale: bool) -> Json:
    """The current card or, for a screen that has not refreshed, the last one that had buttons."""
    versions = [message.card, *reversed(message.edits)] if stale else []
    return next((card for card in versions if buttons_of(card)), message.card)


def button_key(card: Json, index: int) -> str:
    """The key that a tap on this button reports."""
    buttons = buttons_of(card)
    if not -len(buttons) <= index < len(buttons):
        raise LookupError(f"No button {index} on {card}")
    if buttons[index].get("type") == 1:
        raise LookupError(f"Button {index} opens {buttons[index]['url']} and does not call back")
    return str(buttons[index]["key"])


def selected_items(card: Json, selected: Selected) -> list[Json]:
    """Answers by question key, or one option id for the only question. Ids are not checked."""
    questions = [*card.get("select_list", ()), *filter(None, map(card.get, ("button_selection", "checkbox")))]
    answers = {question["question_key"]: _preselected(question, "checkbox" in card) for question in questions}
    if isinstance(selected, str):
        if len(answers) != 1:
            raise LookupError(f"The card has {len(answers)} questions; answer by question key")
        selected = dict.fromkeys(answers, selected)
    for key, ids in (selected or {}).items():
        answers[key] = [ids] if isinstance(ids, str) else list(ids)
    return [{"QuestionKey": key, "OptionIds": {"OptionId": ids}} for key, ids in answers.items()]


class _Checker:
    def __init__(self, warnings: list[str]) -> None:
        self.warnings = warnings

    def text(self, parent: Json, name: str, advised: int, required: int | None = None) -> None:
        """Check a text; `required` is the errcode for its absence."""
        value = _string(parent, name, required) if required else parent.get(name, "")
        if not isinstance(value, str):
            raise WeComError(BAD_PARAMETER, f"{name} is invalid. Warning: wrong json format.")
        if len(value) > advised:
            self.warnings.append(f"{name} of {len(value)} characters may be clipped at {advised}: {value[:40]}")

    def card(self, card: Json) -> None:
        kind = card["card_type"]
        self.heading(card)
        self.details(card)
        if "card_action" in card or kind not in INTERACTIVE_CARDS:
            _link(_part(card, "card_action"), range(0 if kind in INTERACTIVE_CARDS else 1, 3), 42045)
        if "action_menu" in card:
            actions = _rows(_part(card, "action_menu"), "action_list", 1, 3)
            _keys(actions, "key", 42051)
            for action in actions:
                _string(action, "text", BAD_PARAMETER)
        if kind == "button_interaction":
            self.buttons(card)
        elif kind in INTERACTIVE_CARDS:
            self.questions(card)
        elif kind == "news_notice" and not (_part(card, "card_image") or _part(card, "image_text_area")):
            raise WeComError(BAD_PARAMETER, "missing card_image")

    def heading(self, card: Json) -> None:
        kind = card["card_type"]
        title = _part(card, "main_title")
        optional = kind == "text_notice" and card.get("sub_title_text")
        self.text(title, "title", 16 if kind == "vote_interaction" else 36, None if optional else BAD_PARAMETER)
        self.text(title, "desc", 160 if kind in ("vote_interaction", "multiple_interaction") else 44)
        self.text(card, "sub_title_text", 160)
        self.text(_part(card, "source"), "desc", 20)
        _choice(_part(card, "source"), "desc_color", range(4))
        self.text(_part(card, "emphasis_content"), "title", 14)
        self.text(_part(card, "emphasis_content"), "desc", 22)

    def details(self, card: Json) -> None:
        _link(_part(card, "quote_area"))
        for row in _rows(card, "horizontal_content_list", 0, 6, 42035):
            self.text(row, "keyname", 5, 42027)
            self.text(row, "value", 30)
            match _choice(row, "type", range(4)):
                case 1:
                    _url(row)
                case 2:
                    _string(row, "media_id", 42029)
                case 3:
                    _string(row, "userid", 42050)
        for row in _rows(card, "jump_list", 0, 3, 42042):
            self.text(row, "title", 18, 42033)
            _link(row)

    def buttons(self, card: Json) -> None:
        buttons = _rows(card, "button_list", 1, 6)
        for button in buttons:
            self.text(button, "text", 10, 42038)
            _link(button, range(2))
        _keys([button for button in buttons if not button.get("type")], "key", 42039)
        if "button_selection" in card:
            self.question(_part(card, "button_selection"), 10, 16)

    def questions(self, card: Json) -> None:
        if card["card_type"] == "vote_interaction":
            checkbox = _part(card, "checkbox")
            self.question(checkbox, 20, 17)
            _choice(checkbox, "mode", range(2))
            if not all(isinstance(option.get("is_checked"), bool) for option in checkbox["option_list"]):
                raise WeComError(BAD_PARAMETER, "missing is_checked")
        else:
            questions = _rows(card, "select_list", 1, 3, 42047)
            for question in questions:
                self.question(question, 10, 16)
            _keys(questions, "question_key", 42047)
        self.text(_part(card, "submit_button"), "text", 10, 42049)
        _keys([_part(card, "submit_button")], "key", 42046)

    def question(self, question: Json, most_options: int, advised: int) -> None:
        _keys([question], "question_key", 42043)
        options = _rows(question, "option_list", 1, most_options, 42037)
        _keys(options, "id", 42040, 128)
        for option in options:
            self.text(option, "text", advised, 42041)


def _part(parent: Json, name: str) -> Json:
    part = parent.get(name, {})
    if not isinstance(part, dict):
        raise WeComError(BAD_PARAMETER, f"{name} is invalid. Warning: wrong json format.")
    return part


def _rows(parent: Json, name: str, least: int, most: int, code: int = BAD_PARAMETER) -> list[Json]:
    rows = parent.get(name, [])
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise WeComError(code, f"{name} is invalid. Warning: wrong json format.")
    if not least <= len(rows) <= most:
        raise WeComError(code, f"{name} must have {least} to {most} items")
    return rows


def _string(parent: Json, name: str, code: int) -> str:
    value = parent.get(name)
    if not isinstance(value, str) or not value:
        raise WeComError(code, f"missing {name}")
    return value


def _keys(rows: list[Json], name: str, code: int, max_bytes: int = 1024) -> None:
    keys = [_string(row, name, code) for row in rows]
    if any(len(key.encode()) > max_bytes for key in keys):
        raise WeComError(code, f"{name} exceed max length {max_bytes}")
    if len(set(keys)) < len(keys):
        raise WeComError(code, f"duplicate {name}")


def _choice(parent: Json, name: str, allowed: range, code: int = BAD_PARAMETER) -> Any:
    value = parent.get(name, 0)
    if type(value) is not int or value not in allowed:
        raise WeComError(code, f"invalid {name}")
    return value


def _url(parent: Json) -> None:
    url = _string(parent, "url", 42028)
    if len(url.encode()) > 1024:
        raise WeComError(40039, "invalid url size")
    if not re.match(r"https?://", url):
        raise WeComError(45034, "url must have a protocol")


def _link(parent: Json, kinds: range = range(3), code: int = BAD_PARAMETER) -> None:
    kind = _choice(parent, "type", kinds, code)
    if kind == 1:
        _url(parent)
    elif kind == 2:
        _string(parent, "appid", 42030)


def _preselected(question: Json, is_checkbox: bool) -> list[str]:
    if is_checkbox:
        return [option["id"] for option in question["option_list"] if option["is_checked"]]
    ids = [option["id"] for option in question["option_list"]]
    return [question["selected_id"] if question.get("selected_id") in ids else ids[0]]
