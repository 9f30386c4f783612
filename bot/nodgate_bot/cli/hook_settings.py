"""The options of `nodgate hook`, and a way to read the usual ones without typer.

The hook runs at each of an agent's tool calls, and typer takes longer to load than all of its work.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

LONGEST_WAIT = 86400
STATE_VARIABLE = "NODGATE_HOOK_STATE"

_NUMBERS = ("wait", "report_within", "patience")
_LISTS = ("editable", "secret", "output", "on_behalf_of")
_VARIABLES = {"state": STATE_VARIABLE, "url": "NODGATE_URL", "key": "NODGATE_KEY"}


class Settings(NamedTuple):
    wait: int = 50
    editable: Sequence[str] = ()
    secret: Sequence[str] = ()
    output: Sequence[str] = ()
    policy: str | None = None
    on_behalf_of: Sequence[str] = ()
    report_within: int = 3600
    state: Path = Path("~/.local/state/nodgate/hook")
    patience: int = 30
    url: str | None = None
    key: str | None = None


DEFAULTS = Settings()
_FLAGS = {f"--{name.replace('_', '-')}": name for name in Settings._fields}


def read(arguments: Sequence[str]) -> Settings | None:
    """None for `--help`, a mistake or anything unusual. Typer then reads the arguments, and says what is wrong."""
    given: dict[str, Any] = {name: os.environ[each] for name, each in _VARIABLES.items() if os.environ.get(each)}
    words = iter(arguments)
    for word in words:
        flag, equals, attached = word.partition("=")
        name = _FLAGS.get(flag)
        value = attached if equals else next(words, "")
        if name is None or not value or value.startswith("-"):
            return None
        if name in _LISTS:
            given[name] = (*given.get(name, ()), value)
        elif name not in _NUMBERS:
            given[name] = value
        elif _is_usual_number(value):
            given[name] = int(value)
        else:
            return None
    given["state"] = Path(given.get("state", DEFAULTS.state))
    return Settings(**given)


def _is_usual_number(text: str) -> bool:
    """One that each of the options takes."""
    is_short = len(text) <= len(str(LONGEST_WAIT))
    return is_short and text.isascii() and text.isdigit() and 1 <= int(text) <= LONGEST_WAIT
