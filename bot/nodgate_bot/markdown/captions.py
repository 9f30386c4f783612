"""An image that names a file, as in `![Orders](orders.png)`, reads as a caption that points at the attachment."""

import re
from dataclasses import replace
from pathlib import PurePosixPath
from urllib.parse import unquote

from nodgate_bot.markdown.tree import Span, Spans, text_of

_MARK = "📎 "
_IMAGE_FILE = re.compile(r"(?!//)[^:\\\n]{1,250}\.(?:png|jpe?g|gif|webp|svg)", re.IGNORECASE)


def is_a_file(target: str) -> bool:
    return bool(_IMAGE_FILE.fullmatch(target))


def caption(label: Spans, target: str, style: Span) -> list[Span]:
    """A label that only repeats the file's name is not said twice."""
    target = target.removeprefix("./")
    path = PurePosixPath(target)
    if text_of(label).strip() in ("", path.stem, path.name, target) and not any(span.url for span in label):
        return [replace(style, text=_MARK + target)]
    return [replace(style, text=_MARK), *label, replace(style, text=f" ({target})")]


def points_at(spans: Spans, name: str) -> bool:
    """Whether one of these lines ends in a caption for the file of this name."""
    endings = (_MARK + name, f"/{name}", f"({name})", f"/{name})")
    lines = (line for line in text_of(spans).splitlines() if _MARK in line)
    return any(line.endswith(endings) or unquote(line).endswith(endings) for line in lines)
