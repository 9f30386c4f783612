"""`nodgate rollback`: the admin's word that earlier files are meant to be in force."""

from typing import TYPE_CHECKING

from nodgate_bot.cli import offline
from nodgate_bot.cli.options import DEFAULT_CONFIG, ConfigFile

if TYPE_CHECKING:
    from nodgate_bot.assembly import Assembly


def rollback(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Make these files the newest rules for all replicas. Those with other files stop deciding. This is audited."""
    print(offline.with_engine(config, _roll_back))


async def _roll_back(parts: "Assembly") -> str:
    from nodgate_bot.reloading import digests
    from nodgate_engine.store import Tx, rule_order

    store, actor = parts.engine.store, offline.local_actor()
    sections = digests.sections(parts.config, parts.engine.setup.workflows)

    def record(tx: Tx) -> str:
        if not tx.on_postgres:
            return "A gateway on SQLite always follows its own files, so there is nothing to do."
        if not (changed := rule_order.roll_back(tx, sections, actor)):
            return "These files already have the newest rules."
        replicas = rule_order.running(tx, rule_order.load(tx), store.owner)
        behind = [each.name for each in replicas if each.sections != sections]
        lines = [
            f"These files have the newest rules, with a change to: {', '.join(changed)}.",
            f"{len(replicas) - len(behind)} of {len(replicas)} running replica(s) have them.",
        ]
        if behind:
            lines.append(f"These neither decide nor send until they get them too: {', '.join(behind)}.")
        return "\n".join(lines)

    return await store.write(record)
