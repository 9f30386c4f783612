"""Says what is wrong with the files, in the log and in `/readyz`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import structlog

from nodgate_bot.assembly import Assembly
from nodgate_engine.workflow.document import Fault

_log = structlog.get_logger()

_SHORTEST_GOOD_KEY = 16
_MOST_PROBLEMS = 20


def to_log(parts: Assembly) -> None:
    config, workflows = parts.config, parts.engine.setup.workflows
    for fault in parts.config_faults:
        _log.error("config.not_reloaded", problem=str(fault))
    if parts.awaiting_restart:
        sections = ", ".join(f"`{name}`" for name in parts.awaiting_restart)
        _log.warning("config.restart_needed", problem=f"restart the gateway to apply the change to {sections}")
    if not workflows:
        _log.warning("workflows.none", problem=f"there is no .yaml file in {config.workflows}; check `workflows`")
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
    faulty = [workflow for workflow in parts.engine.setup.workflows.values() if workflow.errors]
    disabled = sum(workflow.definition is None for workflow in faulty)
    counts = {"disabled": disabled, "not reloaded": len(faulty) - disabled}
    states: dict[str, Any] = {"workflows": ", ".join(f"{n} {what}" for what, n in counts.items() if n) or "ok"}
    if parts.config_faults:
        states["config"] = "not reloaded"
    elif parts.awaiting_restart:
        states["config"] = f"restart needed for {', '.join(parts.awaiting_restart)}"
    if faults := places([*parts.config_faults, *(fault for each in faulty for fault in each.errors)]):
        states["problems"] = faults[:_MOST_PROBLEMS]
    return states


def places(faults: Iterable[Fault]) -> list[str]:
    """Without the messages, which quote names and values from the files."""
    return list(dict.fromkeys(f"{Path(fault.file).name}:{fault.line}" for fault in faults))
