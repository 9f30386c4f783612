"""A pause in words, for the banner above every page and for the pages of what it holds up."""

from nodgate_bot.words import Words
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.records import Pause


def what(pause: Pause, say: Words) -> str:
    if pause.team is None:
        return say("pause.gateway")
    return say("pause.team", team=pause.team) if pause.team else say("pause.unnamed")


def why(pause: Pause, rules: Rules, say: Words) -> list[str]:
    """A line that says who paused, when and why. A pause from an earlier release has none."""
    if pause.at is None:
        return []
    key = "pause.by-because" if pause.reason else "pause.by"
    return [say(key, by=rules.name_of(pause.by), time=say.time(pause.at), reason=pause.reason)]
