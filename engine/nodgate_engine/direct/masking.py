"""Secret arguments, of which only a keyed fingerprint is ever stored or shown."""

import hmac
from collections.abc import Collection, Iterator
from typing import Any

from nodgate_engine.errors import Invalid
from nodgate_engine.keys import SigningKey
from nodgate_engine.values import fingerprint

# Shorter values turn up in other text by chance.
_SHORTEST_IN_PROSE, _SHORTEST_IN_DATA = 4, 8


def masked(key: SigningKey, caller: str, arguments: dict[str, Any], secret: Collection[str]) -> dict[str, Any]:
    def mask(name: str) -> str:
        # Bound to the caller, or any other key could test guesses by asking with them.
        digest = hmac.digest(key.for_secrets, fingerprint([caller, name, arguments[name]]).encode(), "sha256")
        return f"[secret {digest[:16].hex()}]"

    return {name: mask(name) if name in secret else value for name, value in arguments.items()}


def scrubbed(prose: str, arguments: dict[str, Any], secret: Collection[str]) -> str:
    for value in sorted(_texts([arguments[name] for name in secret]), key=len, reverse=True):
        prose = prose.replace(value, "[secret]") if len(value) >= _SHORTEST_IN_PROSE else prose
    return prose


def require_kept_apart(arguments: dict[str, Any], secret: Collection[str]) -> None:
    hidden = [value for value in _texts([arguments[name] for name in secret]) if len(value) >= _SHORTEST_IN_DATA]
    for name in arguments.keys() - set(secret) if hidden else ():
        shown = "\0".join(_texts(arguments[name]))
        if any(value in shown for value in hidden):
            raise Invalid(f"the argument `{name}` holds a secret argument's value; mark it secret too")


def count_texts(arguments: dict[str, Any], secret: Collection[str]) -> int:
    return sum(1 for _ in _texts([arguments[name] for name in secret]))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif isinstance(value, str | int) and not isinstance(value, bool):
        yield str(value)
