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
    from nodgate_bot.reload import files

    replica = parts.engine.replica
    if not replica.may_have_peers:
        return "A gateway on SQLite always follows its own files, so there is nothing to do."
    done = await replica.roll_back(offline.local_admin(), files.sections(parts.config, parts.engine.config.workflows))
    if not done.sections:
        return "These files already have the newest rules."
    lines = [
        f"These files have the newest rules, with a change to: {', '.join(done.sections)}.",
        f"{done.running - len(done.behind)} of {done.running} running replica(s) have them.",
    ]
    if done.behind:
        lines.append(f"These neither decide nor send until they get them too: {', '.join(done.behind)}.")
    return "\n".join(lines)
