"""What admins are told, above every page, while the files and the rules in force differ."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from nodgate_bot.assembly import Assembly
from nodgate_bot.reload import report
from nodgate_bot.words import Phrases, Words
from nodgate_engine.access import GATEWAY
from nodgate_engine.store.rule_history import RuleHistory, differing_sections

_MOST_LINES = 10

PHRASES: Phrases = {
    "files.refused": ("An edit is not in force", "有修改未生效"),
    "files.faults": ("There is a fault at {places}.", "以下位置有错误：{places}。"),
    "files.faults-elsewhere": ("Replica {name} has a fault at {places}.", "副本 {name} 的以下位置有错误：{places}。"),
    "files.failed": ("The last reload failed. The gateway’s log says why.", "上次重新加载失败，原因见网关日志。"),
    "files.remedy": (
        "Run “nodgate check --config” to see how to fix it. Access that the edit removes is gone already,"
        " unless the fault hides that part of the file.",
        "请运行“nodgate check --config”查看修复方法。此次修改所撤销的权限已经失效，除非错误导致该部分无法读取。",
    ),
    "files.disabled": ("The configuration still relies on something removed", "配置仍依赖已删除的内容"),
    "files.key-disabled": (
        "{entry} is disabled, as {name} has been removed. Remove the key, or give it to someone else.",
        "{name} 已被删除，{entry} 已停用。请删除此密钥，或将其交给其他人。",
    ),
    "files.ignored": (
        "{entry} names {name}, which has been removed and counts for nothing. Take it out.",
        "{entry} 引用了已删除的 {name}，该项不再起作用。请将其移除。",
    ),
    "files.cannot-be-met": (
        "{entry} has too few approvers left, so it withholds every request. Add approvers.",
        "{entry} 剩余的审批人不足，所有请求都不会执行。请添加审批人。",
    ),
    "files.more": ("And {count} more, which the gateway’s log lists.", "另有 {count} 项，见网关日志。"),
    "files.restart": ("An edit waits for a restart", "有修改需重启后生效"),
    "files.restart-for": ("Restart the gateway to apply the change to {names}.", "请重启网关，使 {names} 的修改生效。"),
    "files.behind": ("A replica has older rules, and neither decides nor sends", "有副本的规则已过时，不再审批或发送"),
    "files.behind-in": ("Replica {name} is behind in {names}.", "副本 {name} 的 {names} 已过时。"),
    "files.catch-up": (
        "Give it the newest files. If its own are a deliberate roll-back, run “nodgate rollback” on them.",
        "请为其更新文件。如果是有意回滚，请对其文件运行“nodgate rollback”。",
    ),
}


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
