"""Says what is wrong with the files, in the log and in `/readyz`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import structlog

from nodgate_bot.assembly import Assembly
from nodgate_bot.config.stray_files import is_mistyped
from nodgate_engine.workflow.document import Fault

_log = structlog.get_logger()

_SHORTEST_GOOD_KEY = 16
_MOST_PROBLEMS = 20
_LEFTOVERS = {
    "key-disabled": "`{entry}` is disabled, as `{name}` is not under `people`; remove the key, or change its `person`",
    "ignored": "`{entry}` still names `{name}`, which has been removed and counts for nothing; take it out",
    "cannot-be-met": "`{entry}` has too few approvers left, so it withholds every request; add approvers",
}


def to_log(parts: Assembly) -> None:
    config = parts.config
    workflows = parts.engine.config.workflows
    for fault in parts.config_faults:
        _log.error("config.not_reloaded", problem=str(fault))
    for each in parts.leftovers:
        _log.error("config.entry_disabled", problem=_LEFTOVERS[each.effect].format(entry=each.entry, name=each.name))
    if parts.awaiting_restart:
        sections = ", ".join(f"`{name}`" for name in parts.awaiting_restart)
        _log.warning("config.restart_needed", problem=f"restart the gateway to apply the change to {sections}")
    if is_mistyped(config.workflows, config.folder):
        _log.warning("workflows.none", problem=f"there is no folder {config.workflows}; correct `workflows`")
    elif not workflows:
        _log.info("workflows.none", folder=str(config.workflows))
    for workflow in workflows.values():
        for fault in workflow.faults:
            if fault.warning:
                _log.warning("workflow.doubtful", workflow=workflow.id, problem=str(fault))
            else:
                event = "workflow.not_reloaded" if workflow.definition else "workflow.disabled"
                _log.error(event, workflow=workflow.id, problem=str(fault))
    secrets = (*config.signing_keys, *(key for each in config.api_keys.values() for key in each.key))
    if any(len(secret.get_secret_value()) < _SHORTEST_GOOD_KEY for secret in secrets):
        _log.warning("keys.short", problem="a key is short enough to guess; make one with `openssl rand -hex 32`")


def for_readiness(parts: Assembly) -> dict[str, Any]:
    faulty = [workflow for workflow in parts.engine.config.workflows.values() if workflow.errors]
    disabled = sum(workflow.definition is None for workflow in faulty)
    counts = {"disabled": disabled, "not reloaded": len(faulty) - disabled}
    states: dict[str, Any] = {"workflows": ", ".join(f"{n} {what}" for what, n in counts.items() if n) or "ok"}
    if parts.behind:
        states["rules"] = f"behind in {', '.join(parts.behind)}"
    if parts.config_faults or parts.reload_failed:
        states["config"] = "not reloaded"
    elif parts.leftovers:
        states["config"] = f"{len({each.entry for each in parts.leftovers})} disabled"
    elif parts.awaiting_restart:
        states["config"] = f"restart needed for {', '.join(parts.awaiting_restart)}"
    # Anyone may ask, and a workflow's file is named for what its team does.
    found = places(parts.config_faults)[:_MOST_PROBLEMS] if parts.config.teams else refused(parts)
    if found:
        states["problems"] = found
    return states


def for_metrics(parts: Assembly) -> dict[str, float]:
    return {
        "reload_refused": bool(faults(parts)) or parts.reload_failed,
        "restart_needed": bool(parts.awaiting_restart),
        "disabled_entries": len({each.entry for each in parts.leftovers}),
        "rules_behind": bool(parts.behind),
    }


def faults(parts: Assembly) -> list[Fault]:
    return [*parts.config_faults, *(fault for each in parts.engine.config.workflows.values() for fault in each.errors)]


def refused(parts: Assembly) -> list[str]:
    return places(faults(parts))[:_MOST_PROBLEMS]


def places(faults: Iterable[Fault]) -> list[str]:
    """Without the messages, which quote names and values from the files."""
    return list(dict.fromkeys(f"{Path(fault.file).name}:{fault.line}" for fault in faults))
