"""Filters over text."""

import base64
import hashlib
import hmac
import re
from collections.abc import Callable, Mapping
from urllib.parse import quote, quote_plus, unquote_plus

from liquid.builtin.filters import string as liquid_text

from ..limits import check_size
from ..values import to_integer, to_text

_HTML_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&#34;", "'": "&#39;"}
_HTML_TABLE = str.maketrans(_HTML_ESCAPES)
_HTML_UNESCAPES = {entity: character for character, entity in _HTML_ESCAPES.items()}
_HTML_ENTITY = re.compile("|".join(_HTML_UNESCAPES))
_HTML_SPANS = (("<script", "</script>"), ("<style", "</style>"), ("<!--", "-->"), ("<", ">"))
_LINE_END = re.compile(r"\r?\n")
_SPACE = re.compile(r"\s+")


def _unary(change: Callable[[str], object]) -> Callable[..., object]:
    return lambda value: change(to_text(value))


def _binary(change: Callable[[str, str], object]) -> Callable[..., object]:
    return lambda value, other: change(to_text(value), to_text(other))


def _stripping(strip: Callable[[str, str | None], str]) -> Callable[..., object]:
    return lambda value, characters=None: strip(to_text(value), to_text(characters) or None)


def _replace(value: object, old: object, new: object = "") -> str:
    text, target, replacement = to_text(value), to_text(old), to_text(new)
    # Checked beforehand, as the result can be the square of the input's size.
    check_size(text.count(target) * len(replacement))
    return text.replace(target, replacement) if target else replacement.join(text)


def _replace_first(value: object, old: object, new: object = "") -> str:
    return to_text(value).replace(to_text(old), to_text(new), 1)


def _replace_last(value: object, old: object, new: object = "") -> str:
    text, target = to_text(value), to_text(old)
    start = text.rfind(target)
    return text if start < 0 else text[:start] + to_text(new) + text[start + len(target) :]


def _split(text: str, separator: str) -> list[str]:
    check_size(text.count(separator))
    parts = text.split(separator) if separator else list(text)
    while parts and not parts[-1]:
        parts.pop()
    return parts


def _truncate(value: object, length: object = 50, ending: object = "...") -> str:
    text, most, mark = to_text(value), to_integer(length), to_text(ending)
    return text if len(text) <= most else text[: max(0, most - len(mark))] + mark


def _truncate_words(value: object, count: object = 15, ending: object = "...") -> str:
    most = max(1, to_integer(count))
    words = _SPACE.split(to_text(value))
    return " ".join(words[:most]) + (to_text(ending) if len(words) >= most else "")


def _escape_once(text: str) -> str:
    return _HTML_ENTITY.sub(lambda match: _HTML_UNESCAPES[match[0]], text).translate(_HTML_TABLE)


def _base64_decode(text: str) -> str:
    # The padding is optional, and the URL-safe alphabet is taken too.
    return base64.urlsafe_b64decode(text + "==").decode(errors="replace")


def _strip_html(text: str) -> str:
    kept: list[str] = []
    position = 0
    unclosed: set[str] = set()  # Searching again for an end that is not there would be quadratic.
    while (start := text.find("<", position)) >= 0 and ">" not in unclosed:
        kept.append(text[position:start])
        position = start
        for opening, closing in _HTML_SPANS:
            if closing not in unclosed and text.startswith(opening, start):
                if (end := text.find(closing, start)) >= 0:
                    position = end + len(closing)
                    break
                unclosed.add(closing)
    return "".join(kept) + text[position:]


FILTERS: Mapping[str, Callable[..., object]] = {
    "append": _binary(lambda text, suffix: text + suffix),
    "base64_decode": _unary(_base64_decode),
    "base64_encode": _unary(liquid_text.base64_encode),
    "capitalize": _unary(liquid_text.capitalize),
    "cgi_escape": _unary(quote_plus),
    "downcase": _unary(liquid_text.downcase),
    "escape": _unary(lambda text: text.translate(_HTML_TABLE)),
    "escape_once": _unary(_escape_once),
    "hmac_sha256": _binary(lambda text, key: hmac.digest(key.encode(), text.encode(), "sha256").hex()),
    "lstrip": _stripping(str.lstrip),
    "newline_to_br": _unary(lambda text: _LINE_END.sub("<br />\n", text)),
    "normalize_whitespace": _unary(lambda text: _SPACE.sub(" ", text)),
    "number_of_words": _unary(lambda text: len(text.split())),
    "prepend": _binary(lambda text, prefix: prefix + text),
    "remove": _binary(liquid_text.remove),
    "remove_first": _binary(liquid_text.remove_first),
    "remove_last": _binary(_replace_last),
    "replace": _replace,
    "replace_first": _replace_first,
    "replace_last": _replace_last,
    "rstrip": _stripping(str.rstrip),
    "sha256": _unary(lambda text: hashlib.sha256(text.encode()).hexdigest()),
    "slugify": _unary(lambda text: "-".join(re.findall(r"[^\W_]+", text.lower()))),
    "split": _binary(_split),
    "strip": _stripping(str.strip),
    "strip_html": _unary(_strip_html),
    "strip_newlines": _unary(lambda text: _LINE_END.sub("", text)),
    "truncate": _truncate,
    "truncatewords": _truncate_words,
    "upcase": _unary(liquid_text.upcase),
    "uri_escape": _unary(lambda text: quote(text, safe="!#$&'()*+,/:;=?@[]")),
    "url_decode": _unary(lambda text: unquote_plus(text, errors="strict")),
    "url_encode": _unary(lambda text: quote_plus(text, safe="!'()*")),
    "xml_escape": _unary(lambda text: text.translate(_HTML_TABLE)),
}
