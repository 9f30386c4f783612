"""What `nodgate exec` tells approvers: a short reason, and perhaps a plan from a file."""

import re
from pathlib import Path
from typing import NamedTuple

import typer

from nodgate._attachments import LARGEST_FILE, File
from nodgate_bot import verbatim

_MARKDOWN_ENDINGS = (".md", ".markdown")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_LONGEST_SHOWN = 60_000
"""The API takes 100,000 characters, which leaves room for a reason."""


class Message(NamedTuple):
    markdown: str
    files: list[File]
    """The whole text, if it is too long to be shown whole."""


def compose(reason: str, path: Path | None) -> Message:
    """Only a Markdown file is formatted. Anything else of several lines may be a program's output."""
    reason = verbatim.block(reason) if "\n" in reason.strip() else reason
    if path is None:
        return Message(reason, [])
    from nodgate_bot.cli import typed_inputs  # late, as it is slow to import

    text = _COLOUR.sub("", typed_inputs.text_in(path, LARGEST_FILE)).rstrip().lstrip("\n")
    if not text.strip():
        raise typer.BadParameter("it is empty; check that the plan has been written", param_hint="--message-file")

    if len(text) > _LONGEST_SHOWN:
        return _head_and_tail(reason, text, path.name if path.suffix else f"{path.name}.txt")
    shown = text if path.suffix.lower() in _MARKDOWN_ENDINGS else verbatim.block(text)
    return Message(f"{reason}\n\n{shown}".lstrip("\n"), [])


def _head_and_tail(reason: str, text: str, name: str) -> Message:
    """A plan's summary is at its end. The warning comes first, as a card folds away the place of the cut."""
    half = _LONGEST_SHOWN // 2
    head = text[:half].rpartition("\n")[0] or text[:half]
    tail = text[-half:].partition("\n")[2] or text[-half:]
    middle = text[len(head) : len(text) - len(tail)]
    lines = middle.count("\n") - 1
    is_whole_lines = middle[0] == middle[-1] == "\n" and lines > 1
    amount = f"{lines:,} lines" if is_whole_lines else f"{len(middle):,} characters"
    warning = (
        f"**⚠ {amount} in the middle are not shown.** Read the attached {verbatim.inline(name)} before you decide."
    )
    shown = verbatim.block(f"{head}\n[… {amount} are left out here; the attached {name} has them all …]\n{tail}")
    return Message("\n\n".join(filter(None, [warning, reason, shown])), [(name, text.encode())])
