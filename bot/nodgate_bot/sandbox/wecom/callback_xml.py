"""Writing events and reading passive replies."""

import re
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import fromstring

from ..wire import Json
from .crypto import Envelope

_REPEATED = {"HorizontalContentList", "ButtonList", "JumpList", "OptionList", "SelectList", "ActionList"}
_NUMBERS = {"Type", "Style", "DescColor", "Mode"}
_FLAGS = {"Disable", "IsChecked"}
_IRREGULAR = {"KeyName": "keyname", "UserId": "userid", "AppId": "appid", "CheckBox": "checkbox"}


def write(fields: Json) -> str:
    """Strings go in CDATA, numbers bare, and a list repeats its element."""
    return _element("xml", fields)


def read(document: str) -> Json:
    """Parse XML into the API's JSON form: `<KeyName>` becomes "keyname". Raises ValueError."""
    try:
        root = fromstring(document, forbid_dtd=True)
    except ParseError as error:
        raise ValueError(f"malformed XML: {error}") from None
    if root.tag != "xml":
        raise ValueError("the root element is not <xml>")
    return _children(root)


def read_envelope(document: str) -> Envelope:
    fields = read(document)
    try:
        return Envelope(*(str(fields[name]) for name in ("encrypt", "msg_signature", "time_stamp", "nonce")))
    except KeyError as missing:
        raise ValueError(f"the envelope lacks {missing}") from None


def _element(tag: str, value: Any) -> str:
    if isinstance(value, list):
        return "".join(_element(tag, item) for item in value)
    if isinstance(value, dict):
        value = "".join(_element(name, child) for name, child in value.items())
    elif isinstance(value, str):
        value = "<![CDATA[" + value.replace("]]>", "]]]]><![CDATA[>") + "]]>"
    return f"<{tag}>{value}</{tag}>"


def _children(parent: Element) -> Json:
    fields: Json = {}
    for child in parent:
        name = _IRREGULAR.get(child.tag) or re.sub(r"(?<!^)(?=[A-Z])", "_", child.tag).lower()
        if not re.fullmatch(r"(?:[A-Z][a-z]+)+", child.tag):
            raise ValueError(f"unknown element <{child.tag}>")
        if child.tag in _REPEATED:
            fields.setdefault(name, []).append(_children(child))
        else:
            fields[name] = _value(child)
    return fields


def _value(element: Element) -> object:
    text = element.text or ""
    if len(element):
        return _children(element)
    if element.tag in _NUMBERS:
        return int(text)
    return text in ("1", "true") if element.tag in _FLAGS else text
