"""What admins are told, above every page, while the files and the rules in force differ."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from nodgate_bot.assembly import Assembly
from nodgate_bot.reload import report
from nodgate_bot.words import Words
from nodgate_engine.access import GATEWAY
from nodgate_engine.store.rule_history import RuleHistory, differing_sections

_MOST_LINES = 10


class Banner(NamedTuple):
    tone: Literal["bad", "warn"]
    title: str
    lines: list[str]


async def about_the_files(parts: Assembly, say: Words) -> list[Banner]:
    """A fault's place and not its message, which may quote a secret."""
    order = await parts.engine.replica.peers(GATEWAY)
    waiting = [say("files.restart-for", names=", ".join(parts.awaiting_restart))] if parts.awaiting_restart else []
    banners = (
        Banner("bad", say("files.refused"), list(_refusals(parts, order, say))),
        Banner("bad", say("files.behind"), _behind(parts, order, say)),
        Banner("warn", say("files.disabled"), _leftovers(parts, say)),
        Banner("warn", say("files.restart"), waiting),
    )
    return [each for each in banners if each.lines]


def _refusals(parts: Assembly, order: RuleHistory, say: Words) -> Iterator[str]:
    own = report.refused(parts)
    elsewhere = [each for each in order.replicas if each.refused and set(each.refused) != set(own)]
    if parts.reload_failed:
        yield say("files.failed")
    if own:
        yield say("files.faults", places=", ".join(own))
    for each in elsewhere:
        yield say("files.faults-elsewhere", name=each.name, places=", ".join(each.refused[:_MOST_LINES]))
    if own or elsewhere:
        yield say("files.remedy")


def _behind(parts: Assembly, order: RuleHistory, say: Words) -> list[str]:
    missed = [(each.name, differing_sections(each.sections, order.sections)) for each in order.replicas]
    missed.append((parts.name, list(parts.behind)))
    lines = [say("files.behind-in", name=name, names=", ".join(sections)) for name, sections in missed if sections]
    return [*lines, say("files.catch-up")] if lines else []


def _leftovers(parts: Assembly, say: Words) -> list[str]:
    lines = [say(f"files.{each.effect}", entry=each.entry, name=each.name) for each in parts.leftovers]
    more = len(lines) - _MOST_LINES
    return [*lines[:_MOST_LINES], say("files.more", count=more)] if more > 0 else lines
