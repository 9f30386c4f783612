"""The XML of callbacks and passive replies."""

import re
from collections.abc import Mapping
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import fromstring

_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_ODD_TAGS = {"keyname": "KeyName", "id": "Id"}


def parse(raw: bytes) -> Element:
    try:
        return fromstring(raw, forbid_dtd=True)
    except (ParseError, LookupError) as error:
        raise ValueError("not XML") from error


def document(fields: Mapping[str, Any]) -> bytes:
    """Keys may be written as the JSON API has them: `main_title` becomes `MainTitle`."""
    return _element("xml", fields).encode()


def _element(tag: str, value: Any) -> str:
    if isinstance(value, list):
        return "".join(_element(tag, item) for item in value)
    if isinstance(value, Mapping):
        content = "".join(_element(_tag(key), item) for key, item in value.items())
    elif isinstance(value, str):
        content = "<![CDATA[" + _FORBIDDEN.sub("", value).replace("]]>", "]]]]><![CDATA[>") + "]]>"
    else:
        content = str(int(value))
    return f"<{tag}>{content}</{tag}>"


def _tag(key: str) -> str:
    return _ODD_TAGS.get(key) or "".join(word[:1].upper() + word[1:] for word in key.split("_"))
