"""The properties that each part of a 2.0 card may have. Feishu publishes no schema: this is our reading of its pages.

A rule is a type, a pattern, a range, a set of tags, a list that holds the rule for each item, or an object's own rules.
A name that ends in `!` is required. Parts that no gateway needs, such as charts, are left out and so refused.
"""

import re
from typing import Any

Rules = dict[str, Any]


def _one_of(words: str) -> re.Pattern[str]:
    return re.compile(words.replace(" ", "|"))


_HUES = "blue wathet turquoise green yellow orange red carmine violet purple indigo"
_COLOR = _one_of(rf"default white bg-white ({_HUES} lime sunflower grey)(-\d+)?")
_SPACING = _one_of(r"small medium large extra_large \d\d?px")
_EDGES = re.compile(r"(0|-?\d\d?px)( (0|-?\d\d?px)){0,3}")
_ACROSS = _one_of("left center right")
_DOWN = _one_of("top center bottom")
_TEXT_SIZE = _one_of("normal normal_v2 notation heading heading-[0-4] (x{1,4}-)?large medium (x-)?small")
_NAME = re.compile(r".+", re.DOTALL)
_URL = re.compile(r"(https?|lark)://\S+")
DATE = r"\d{4}-\d\d-\d\d"
TIME = r"\d\d:\d\d"

_PLAIN = {"plain_text"}
_TEXT = {"plain_text", "lark_md"}
_ICON = {"standard_icon", "custom_icon"}
CONTROLS = {
    "input",
    "select_static",
    "multi_select_static",
    "select_person",
    "multi_select_person",
    "date_picker",
    "picker_time",
    "picker_datetime",
    "checker",
}
_NESTED = CONTROLS | {"div", "markdown", "hr", "img", "person", "button", "column_set", "collapsible_panel"}
_TOP_LEVEL = _NESTED | {"form", "table"}

_ELEMENT: Rules = {"element_id": re.compile(r"[A-Za-z]\w{0,19}", re.ASCII), "margin": _EDGES}
_LAYOUT: Rules = {
    "direction": _one_of("vertical horizontal"),
    "padding": _EDGES,
    "horizontal_spacing": _SPACING,
    "vertical_spacing": _SPACING,
    "horizontal_align": _ACROSS,
    "vertical_align": _DOWN,
}
_WORDS: Rules = _ELEMENT | {"content!": str, "text_size": _TEXT_SIZE, "text_align": _ACROSS}
_INTERACTIVE: Rules = _ELEMENT | {
    "name": _NAME,
    "width": _one_of(r"default fill [1-9]\d\d+px"),
    "disabled": bool,
    "disabled_tips": _PLAIN,
    "confirm": {"title!": _PLAIN, "text": _PLAIN},
    "behaviors": [dict],
}
_FIELD: Rules = _INTERACTIVE | {"required": bool, "placeholder": _PLAIN}
_CHOICE: Rules = _FIELD | {"type": _one_of("default text"), "options!": [{"text!": _PLAIN, "value!": _NAME}]}
_PEOPLE: Rules = _FIELD | {"type": _one_of("default text"), "options": [{"value!": _NAME}]}

BEHAVIORS: dict[str, Rules] = {
    "callback": {"type": str, "value!": dict},
    "open_url": {"type": str, "default_url!": _URL, "pc_url": _URL, "ios_url": _URL, "android_url": _URL},
}

BY_TAG: dict[str, Rules] = {
    "plain_text": _WORDS | {"text_color": _COLOR, "lines": range(1, 1000), "i18n_content": dict},
    "lark_md": _WORDS | {"lines": range(1, 1000)},
    "markdown": _WORDS | {"icon": _ICON},
    "standard_icon": {"token!": _NAME, "color": _COLOR, "size": re.compile(r"\d+px \d+px")},
    "custom_icon": {"img_key!": str},
    "text_tag": {"text!": _PLAIN, "color": _one_of(f"neutral lime {_HUES}")},
    "hr": _ELEMENT,
    "div": _ELEMENT
    | {
        "text": _TEXT,
        "icon": _ICON,
        "width": _one_of(r"fill auto \d+px"),
        "fields": [{"is_short": bool, "text!": _TEXT}],
    },
    "person": _ELEMENT | {"user_id!": str, "size": str, "show_avatar": bool, "show_name": bool},
    "img": _ELEMENT
    | {
        "img_key!": str,
        "alt!": _PLAIN,
        "title": _PLAIN,
        "scale_type": _one_of("crop_center crop_top fit_horizontal"),
        "size": re.compile(r"stretch|large|medium|small|tiny|\d+px \d+px"),
        "corner_radius": re.compile(r"\d+(px|%)"),
        "transparent": bool,
        "preview": bool,
    },
    "table": _ELEMENT
    | {
        "columns!": [
            {
                "name!": _NAME,
                "display_name": str,
                "data_type": _one_of("text lark_md markdown number"),
                "width": _one_of(r"auto \d+px \d+%"),
                "horizontal_align": _ACROSS,
                "vertical_align": _DOWN,
            }
        ],
        "rows!": list,
        "page_size": range(1, 11),
        "row_height": _one_of(r"low middle high auto \d+px"),
        "row_max_height": re.compile(r"\d{2,3}px"),
        "freeze_first_column": bool,
        "header_style": {
            "text_align": _ACROSS,
            "text_size": _TEXT_SIZE,
            "background_style": _one_of("grey none"),
            "text_color": _COLOR,
            "bold": bool,
            "lines": range(1, 1000),
        },
    },
    "form": _ELEMENT | _LAYOUT | {"name!": _NAME, "elements!": [_NESTED]},
    "column_set": _ELEMENT
    | {
        "columns!": [{"column"}],
        "flex_mode": _one_of("none stretch flow bisect trisect"),
        "horizontal_spacing": _SPACING,
        "horizontal_align": _ACROSS,
        "background_style": _COLOR,
    },
    "column": _ELEMENT
    | _LAYOUT
    | {
        "elements": [_NESTED],
        "width": _one_of(r"auto weighted \d+px"),
        "weight": range(1, 6),
        "background_style": _COLOR,
    },
    "collapsible_panel": _ELEMENT
    | _LAYOUT
    | {
        "header!": {
            "title": {"plain_text", "markdown"},
            "background_color": _COLOR,
            "width": _one_of("fill auto auto_when_fold"),
            "vertical_align": _DOWN,
            "padding": _EDGES,
            "icon": _ICON,
            "icon_position": _one_of("left right follow_text"),
            "icon_expanded_angle": range(-180, 181, 90),
        },
        "elements": [_NESTED],
        "expanded": bool,
        "background_color": _COLOR,
        "border": {"color": _COLOR, "corner_radius": re.compile(r"\d+px")},
    },
    "button": _INTERACTIVE
    | {
        "text": _PLAIN,
        "type": _one_of("default text laser (primary|danger)(_text|_filled)?"),
        "size": _one_of("tiny small medium large"),
        "icon": _ICON,
        "hover_tips": _PLAIN,
        "form_action_type": _one_of("submit reset"),
    },
    "input": _FIELD
    | {
        "label": _PLAIN,
        "label_position": _one_of("top left"),
        "default_value": str,
        "input_type": _one_of("text multiline_text password"),
        "max_length": range(1, 1001),
        "rows": range(1, 1000),
        "max_rows": range(1, 1000),
        "auto_resize": bool,
        "show_icon": bool,
    },
    "select_static": _CHOICE | {"initial_option": str},
    "multi_select_static": _CHOICE | {"selected_values": [str]},
    "select_person": _PEOPLE | {"initial_option": str},
    "multi_select_person": _PEOPLE | {"selected_values": [str]},
    "date_picker": _FIELD | {"initial_date": re.compile(DATE)},
    "picker_time": _FIELD | {"initial_time": re.compile(TIME)},
    "picker_datetime": _FIELD | {"initial_datetime": re.compile(f"{DATE} {TIME}")},
    "checker": _INTERACTIVE | {"checked": bool, "text": _TEXT, "padding": _EDGES},
}

CARD: Rules = {
    "schema!": re.compile(r"2\.0"),
    "config": {
        "update_multi": bool,
        "enable_forward": bool,
        "enable_forward_interaction": bool,
        "width_mode": _one_of("default compact fill"),
        "summary": {"content": str, "i18n_content": dict},
    },
    "card_link": {"url!": _URL, "pc_url": _URL, "ios_url": _URL, "android_url": _URL},
    "header": {
        "title!": _TEXT,
        "subtitle": _TEXT,
        "template": _one_of(f"default grey {_HUES}"),
        "text_tag_list": [{"text_tag"}],
        "icon": _ICON,
        "padding": _EDGES,
    },
    "body": _LAYOUT | {"elements!": [_TOP_LEVEL]},
}
