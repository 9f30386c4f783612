"""The client and `nodgate exec` give an English title where their user gave none. That one is translated."""

import re

from nodgate_bot.platforms.text import visible
from nodgate_bot.words import Words

_OF_EXEC = re.compile(r"Run (?P<name>\S+) on (?P<host>\S+)\?")
_DIRECT = "action:"


def of_action(title: str, name: str | None, say: Words) -> str:
    """`name` is that of a direct approval's action, and None for any other request."""
    title = visible(title)
    if name and title == f"Run {name}?":
        return str(say("title.run", name=name))
    match = _OF_EXEC.fullmatch(title) if name == "exec" else None
    return str(say("title.exec", **match.groupdict())) if match else title


def of_run(title: str, workflow_id: str, say: Words) -> str:
    return of_action(title, workflow_id.removeprefix(_DIRECT) if workflow_id.startswith(_DIRECT) else None, say)
