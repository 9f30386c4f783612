"""A card's buttons, and what a tap on one asks for.

    TOKEN               vote
    note::TOKEN         begin a note
    changes::TOKEN      begin a request for changes
    send:DRAFT:TOKEN    vote, or request changes, with that note
    back:DRAFT:TOKEN    request changes with a note that was typed for a vote
    drop:DRAFT          back out of that note
    details             send the technical details
    refresh             draw the card as it now stands

The last two decide nothing, and name their card by its `task_id`, which begins with the id of its delivery.
"""

import re
from typing import Any, Literal, NamedTuple, cast, get_args

from nodgate_bot.platforms.text import clip

LONGEST_LABEL = 10
PRIMARY = 1
PLAIN = 2
RED = 3
GREY = 4

Verb = Literal["vote", "note", "changes", "send", "back", "drop", "details", "refresh"]
_TASK_ID = re.compile(r"([0-9A-Za-z_-]{1,128})(?:@[0-9a-f]+)?")
_OF_EARLIER_RELEASES = {"closed": "refresh"}


class Key(NamedTuple):
    verb: Verb
    draft_id: str = ""
    token: str = ""

    @classmethod
    def read(cls, key: object) -> "Key":
        """Anything else is taken as a vote's token, for the engine to refuse."""
        text = key if isinstance(key, str) else ""
        verb, _, rest = _OF_EARLIER_RELEASES.get(text, text).partition(":")
        if verb not in get_args(Verb):
            return cls("vote", token=text)
        draft_id, _, token = rest.partition(":")
        return cls(cast(Verb, verb), draft_id, token)

    @property
    def sends_a_draft(self) -> bool:
        return self.verb in ("send", "back")

    def __str__(self) -> str:
        return self.token if self.verb == "vote" else ":".join(self).rstrip(":")


def button(label: str, style: int, key: Key) -> dict[str, Any]:
    return {"text": clip(label, LONGEST_LABEL), "style": style, "key": str(key)}


def task_of_note(delivery_id: str, draft_id: str) -> str:
    return f"{delivery_id}@{draft_id}"


def delivery_of(task_id: str) -> str:
    """Empty for an id that is none of ours, which a database might not even take."""
    match = _TASK_ID.fullmatch(task_id)
    return match[1] if match else ""
