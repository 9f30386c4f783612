"""Makes untrusted text inert. WeCom has no escapes, so a live character becomes its full-width twin."""

import re

# A `<` at the end could join whatever follows it.
_OPENS_A_TAG = re.compile(r"<(?=@|/?a\b|/?font\b|/?\Z)", re.IGNORECASE)
_MARKDOWN = re.compile(r"[*`\[\]]|^[ \t]*[#>]+", re.MULTILINE)
_FULL_WIDTH = str.maketrans("*`[]#>", "＊｀［］＃＞")


def inert(text: str) -> str:
    return _OPENS_A_TAG.sub("＜", text)


def inert_markdown(text: str) -> str:
    return _MARKDOWN.sub(lambda match: match[0].translate(_FULL_WIDTH), inert(text))
