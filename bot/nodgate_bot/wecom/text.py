"""Makes untrusted text inert. WeCom has no escapes, so a live character becomes its full-width twin."""

import re
from urllib.parse import quote

# A `<` at the end could join whatever follows it.
_OPENS_A_TAG = re.compile(r"<(?=@|/?a\b|/?font\b|/?\Z)", re.IGNORECASE)
_MARKDOWN = re.compile(r"[*`\[\]]|^[ \t]*[#>]+", re.MULTILINE)
# A robot's Markdown may also have HTML, entities, escapes, italics and tables, each of which can hide characters.
_RICH_MARKDOWN = re.compile(r"[*`\[\]#<>~|\\]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_FULL_WIDTH = str.maketrans("*`[]#<>~|\\&_", "＊｀［］＃＜＞～｜＼＆＿")


def inert(text: str) -> str:
    return _OPENS_A_TAG.sub("＜", text)


def inert_markdown(text: str) -> str:
    return _MARKDOWN.sub(lambda match: match[0].translate(_FULL_WIDTH), inert(text))


def inert_rich_markdown(text: str) -> str:
    return _RICH_MARKDOWN.sub(lambda match: match[0].translate(_FULL_WIDTH), text)


def markdown_link(label: str, url: str) -> str:
    return f"[{label}]({quote(url, safe='%/:?&=@[]')})"
