"""What is said above every page: that writes are paused and, to admins, that the files are not in force."""

from typing import Literal, NamedTuple

from nodgate_bot.assembly import Assembly
from nodgate_bot.console import pause_text
from nodgate_bot.reload import report
from nodgate_bot.words import Words
from nodgate_engine.access import GATEWAY, Principal
from nodgate_engine.records import RuleHistory, differing_sections

_MOST_LINES = 10


class Banner(NamedTuple):
    tone: Literal["bad", "warn"]
    title: str
    lines: list[str]


async def for_pauses(parts: Assembly, principal: Principal, say: Words) -> list[Banner]:
    rules = parts.engine.config.rules
    pauses = await parts.engine.admin.pauses_affecting(principal)
    return [Banner("warn", pause_text.what(each, say), pause_text.why(each, rules, say)) for each in pauses]


async def for_admins(parts: Assembly, say: Words) -> list[Banner]:
    history = await parts.engine.replica.peers(GATEWAY)
    banners = (
        Banner("bad", say("files.refused"), _refused_edits(parts, history, say)),
        Banner("bad", say("files.behind"), _replicas_behind(parts, history, say)),
        Banner("warn", say("files.disabled"), _leftovers(parts, say)),
        Banner("warn", say("files.restart"), _awaiting_restart(parts, say)),
    )
    return [banner for banner in banners if banner.lines]


def _refused_edits(parts: Assembly, history: RuleHistory, say: Words) -> list[str]:
    """Where each fault is, on this replica and on others. Its message is left out, as it may quote a secret."""
    own = report.refused(parts)
    elsewhere = [replica for replica in history.replicas if replica.refused and set(replica.refused) != set(own)]
    lines: list[str] = []
    if parts.reload_failed:
        lines.append(say("files.failed"))
    if own:
        lines.append(say("files.faults", places=", ".join(own)))
    for replica in elsewhere:
        lines.append(say("files.faults-elsewhere", name=replica.name, places=", ".join(replica.refused[:_MOST_LINES])))
    if own or elsewhere:
        lines.append(say("files.remedy"))
    return lines


def _replicas_behind(parts: Assembly, history: RuleHistory, say: Words) -> list[str]:
    missed = [(replica.name, differing_sections(replica.sections, history.sections)) for replica in history.replicas]
    missed.append((parts.name, list(parts.behind)))
    lines: list[str] = [
        say("files.behind-in", name=name, names=", ".join(sections)) for name, sections in missed if sections
    ]
    if lines:
        lines.append(say("files.catch-up"))
    return lines


def _leftovers(parts: Assembly, say: Words) -> list[str]:
    """The entries that still name something which has been removed."""
    shown = parts.leftovers[:_MOST_LINES]
    lines: list[str] = [say(f"files.{each.effect}", entry=each.entry, name=each.name) for each in shown]
    if len(parts.leftovers) > _MOST_LINES:
        lines.append(say("files.more", count=len(parts.leftovers) - _MOST_LINES))
    return lines


def _awaiting_restart(parts: Assembly, say: Words) -> list[str]:
    if not parts.awaiting_restart:
        return []
    return [say("files.restart-for", names=", ".join(parts.awaiting_restart))]
