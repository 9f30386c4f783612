"""The secret arguments of a direct approval, of which only a keyed fingerprint is ever stored or shown."""

import hmac
import json
import re
from collections.abc import Callable, Collection, Iterator
from typing import Any
from urllib.parse import quote, quote_plus

from nodgate_engine.errors import Invalid
from nodgate_engine.keys import SigningKey
from nodgate_engine.values import fingerprint

MOST_VALUES = 100
# Shorter values turn up in other text by chance.
_SHORTEST_IN_PROSE = 4
_SHORTEST_IN_DATA = 8
# Not inside a word, a decimal number or an IP address. An escape, such as `%20` or `\n`, is no part of a word.
_WORD_START = r"(?:(?<![0-9A-Za-z])(?<![0-9]\.)|(?<=%[0-9A-F]{2})|(?<=\\[nrt]))"
_WORD_END = r"(?![0-9A-Za-z]|\.[0-9])"
_NO_STATUS = r"(?!(?<=^\[)[0-9]{3}\] )"  # as in `[422] Unprocessable Entity`, where a mask would give the value away
SCHEMA = {
    "if": {"type": "string", "pattern": r"^\[secret [0-9a-f]{32}\]$"},
    # Unlike other keywords, `const` does not repeat the value that it refuses.
    "else": {"const": "its fingerprint (to change a secret, cancel and ask again)"},
}
"""Of a secret argument as it is stored, so that an amendment cannot put a plain value in its place."""


def masked(key: SigningKey, caller: str, arguments: dict[str, Any], secret: Collection[str]) -> dict[str, Any]:
    def mask(name: str) -> str:
        # Bound to the caller, or any other key could test guesses by asking with them.
        digest = hmac.digest(key.for_secrets, fingerprint([caller, name, arguments[name]]).encode(), "sha256")
        return f"[secret {digest[:16].hex()}]"

    return {name: mask(name) if name in secret else value for name, value in arguments.items()}


def scrubbed(prose: str, arguments: dict[str, Any], secret: Collection[str]) -> str:
    return scrubber(arguments, secret)(prose)


def scrubber(arguments: dict[str, Any], secret: Collection[str]) -> Callable[[str], str]:
    """`scrubbed`, for many texts."""
    spellings = _spellings(arguments, secret, _SHORTEST_IN_PROSE)

    def scrub(prose: str) -> str:
        for value in spellings:
            prose = prose.replace(value, "[secret]")
        return prose

    return scrub


def short_scrubber(values: list[Any]) -> Callable[[str], str]:
    """For the values that are too short for `scrubber`. Each is masked only where it is a whole word or field."""
    short = [text for text in _texts(values) if text.strip() and len(text) < _SHORTEST_IN_PROSE]
    if not short:
        return lambda prose: prose
    spellings = "|".join(map(re.escape, _spellings({"all": short}, ["all"], 1)))
    whole = re.compile(f"{_WORD_START}{_NO_STATUS}(?:{spellings}){_WORD_END}")
    return lambda prose: whole.sub("[secret]", prose)


def require_kept_apart(action: str, arguments: dict[str, Any], secret: Collection[str]) -> None:
    hidden = telltale_texts(arguments, secret)
    names = "\0".join([action, *arguments])
    if any(value in names for value in hidden):
        raise Invalid("the action's name, or an argument's, holds a secret argument's value; take it out")
    others = arguments.keys() - set(secret) if hidden else ()
    shown = {name: "\0".join(_texts(arguments[name], keys=True)) for name in others}
    everything = "\0".join(shown.values())
    found = next((value for value in hidden if value in everything), None)
    if found:
        name = next((name for name, text in shown.items() if found in text), min(shown))
        raise Invalid(f"the argument `{name}` holds a secret argument's value; mark it secret too")


def count_values(arguments: dict[str, Any], secret: Collection[str]) -> int:
    return sum(1 for _ in _texts([arguments[name] for name in secret]))


def telltale_texts(arguments: dict[str, Any], secret: Collection[str]) -> list[str]:
    """The texts that would give a secret away if they stood in data."""
    return _spellings(arguments, secret, _SHORTEST_IN_DATA)


def _spellings(arguments: dict[str, Any], secret: Collection[str], shortest: int) -> list[str]:
    """Longest first, each secret value as it is and as JSON, Python or an address would hold it."""
    found = set()
    for text in _texts([arguments[name] for name in secret]):
        if len(text) >= shortest:
            quoted = (repr(text), json.dumps(text), json.dumps(text, ensure_ascii=False))
            found |= {text, quote(text), quote(text, safe=""), quote_plus(text), *(each[1:-1] for each in quoted)}
    return sorted(found, key=lambda each: (-len(each), each))


def _texts(value: Any, *, keys: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        if keys:
            yield from value
        yield from _texts(list(value.values()), keys=keys)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, keys=keys)
    elif isinstance(value, str | int) and not isinstance(value, bool):
        yield str(value)
