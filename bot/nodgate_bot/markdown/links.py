"""Which links are kept, and how each shows where it leads."""

import re
from dataclasses import replace
from unicodedata import normalize
from urllib.parse import quote

from nodgate_bot.markdown.tree import Span, Spans, text_of

_LONGEST_URL = 2000
_LONGEST_LABEL = 200
_LONGEST_HOST = 253
_URL = re.compile(r"(https?)://([^/?#:@\[\]]+|\[[0-9a-f:.]+\])(:[0-9]{1,5})?([/?#].*)?", re.IGNORECASE | re.DOTALL)
_ASCII_HOST = re.compile(r"[a-z0-9_.-]+|\[[0-9a-f:.]+\]")
_LIKE_AN_ADDRESS = re.compile(r"\w[.。][a-z]{2}|\w\.[^\W\d]{2}|://|(?:\d\.\d{1,3}){2}|\d\.\d{1,3}\.\d", re.IGNORECASE)
# Without brackets, stars and quotation marks, which could end a link in a chat's Markdown.
_KEPT_IN_A_URL = "/?#&=%:@!$+,;"


def link(label: Spans, target: str, style: Span, *, followable: bool = True) -> list[Span]:
    """`label (host)` as one link. If the label could mislead, it is text and the whole address follows it."""
    words = text_of(label).strip()
    url, host = _address(target) if followable else ("", "")
    address = replace(style, text=url or target, url=url)
    if not words or words == address.text:
        return [address]
    if not target:
        return list(label)
    if url and not any(span.url for span in label):
        look = label[0] if len(label) == 1 else style
        if words.lower() == host or words == url.partition("://")[2]:
            return [replace(look, text=words, url=url)]
        if len(words) <= _LONGEST_LABEL and "\n" not in words and not _LIKE_AN_ADDRESS.search(normalize("NFKC", words)):
            return [replace(look, text=f"{words} ({host})", url=url)]
        if words == target and host in words.lower():
            return [address]
    return [*label, replace(style, text=" ("), address, replace(style, text=")")]


def _address(target: str) -> tuple[str, str]:
    """The URL and its host, both in ASCII. Empty unless it is a web address with no user in it."""
    match = _URL.fullmatch(target) if len(target) <= _LONGEST_URL else None
    if match is None or len(match[2]) > _LONGEST_HOST:
        return "", ""
    try:
        host = match[2].encode("idna").decode().lower()
        rest = quote(match[4] or "", safe=_KEPT_IN_A_URL)
    except UnicodeError:
        return "", ""
    url = f"{match[1].lower()}://{host}{match[3] or ''}{rest}"
    return (url, host) if _ASCII_HOST.fullmatch(host) and len(url) <= _LONGEST_URL else ("", "")
