"""What can still be read of a configuration file that has a fault, even one in its YAML."""

import os
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nodgate_bot.config.loading import VARIABLE, Variables
from nodgate_engine.workflow.document import BadFile, Document, read_text

_KEY = re.compile(r"""([ \t]*)["']?([^\s#"'{\[-][^:"']*)["']?\s*:(?=\s|$)""")
_CLOSER = re.compile(r"([ \t]*)[}\]],?\s*")


@dataclass(frozen=True)
class Unreadable:
    """Stands for a value that says nothing either way."""

    text: str = ""

    def mentions(self, key: str) -> bool:
        return re.search(rf"(?<![\w.-]){re.escape(key)}(?![\w.-])", self.text) is not None


@dataclass(frozen=True)
class Fragments:
    data: dict[str, Any]
    cut_in: str | None = None
    """The last section, if the file may have been cut short there."""


def read(path: Path) -> Fragments:
    """Raises BadFile if there is no text to go by."""
    text = read_text(path)
    variables = Variables(path, os.environ)
    try:
        return Fragments(_filled_in(Document(text, str(path)).data, variables))
    except BadFile:
        data = _blocks(text.split("\n"), depth=2)
    name, last = next(reversed(data.items()), ("", None))
    ending = next(reversed(last.values()), None) if isinstance(last, dict) else last
    return Fragments(_filled_in(data, variables), name if isinstance(ending, Unreadable) else None)


def maps_in(value: Any) -> Iterator[dict[str, Any]]:
    """Every mapping in a value, at any depth."""
    if isinstance(value, dict):
        yield value
        yield from maps_in(list(value.values()))
    elif isinstance(value, list):
        for each in value:
            yield from maps_in(each)


def _blocks(lines: list[str], depth: int) -> dict[str, Any]:
    """Parse each least indented key by itself, with the lines under it, so that one fault spoils one block."""
    keys = {number: match for number, line in enumerate(lines) if (match := _KEY.match(line))}
    level = min((len(match[1]) for match in keys.values()), default=0)
    starts = [number for number, match in keys.items() if len(match[1]) == level]
    found: dict[str, Any] = {"": Unreadable("\n".join(lines[: starts[0] if starts else None]))}
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=False):
        # In JSON, the last block has its parent's closing bracket too.
        block = [line for line in lines[start:end] if not (it := _CLOSER.fullmatch(line)) or len(it[1]) >= level]
        name = keys[start][2].strip()
        value = _value(block, depth)
        found[name] = Unreadable("\n".join(lines)) if name in found else value
    return found


def _value(block: list[str], depth: int) -> Any:
    text = "\n".join(block)
    try:
        return next(iter(Document(textwrap.dedent(text).rstrip().removesuffix(","), "").data.values()))
    except BadFile:
        nothing_beside_the_key = block[0].partition(":")[2].partition("#")[0].strip() in ("", "{")
        return _blocks(block[1:], depth - 1) if depth > 1 and nothing_beside_the_key else Unreadable(text)


def _filled_in(value: Any, variables: Variables) -> Any:
    if isinstance(value, dict):
        return {key: _filled_in(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled_in(item, variables) for item in value]
    if not isinstance(value, str):
        return value
    if "${" in VARIABLE.sub("", value).replace("${{", ""):
        return Unreadable()
    try:
        return VARIABLE.sub(lambda match: variables.value_of(match[1]), value)
    except ValueError:
        return Unreadable()
