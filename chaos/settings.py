"""The gateways' configuration and workflows: three teams, their keys, and connectors that point at the simulators."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from chaos.jobs import AUTO_BUDGET, AUTO_COUNT, BUDGET, TEAMS, UNNAMED, Job
from chaos.world import ASK, PLATFORMS, READERS, SLACK_IDS, World

_WORKFLOWS = Path(__file__).with_name("workflows")


def secret_of(key: str) -> str:
    return f"the-crash-campaign-key-of-{key}"


def staff_key(team: str) -> str:
    """Ann's key in this team, which has every scope."""
    return f"ann-in-{team}"


def workflows() -> dict[str, str]:
    sources = {path.stem: path.read_text() for path in _WORKFLOWS.glob("*.yaml")}
    report = sources.pop("report")
    return sources | {f"report-{name}": report.replace("PLATFORM", name) for name in PLATFORMS}


def write_workflows(folder: Path) -> None:
    folder.mkdir()
    for name, source in workflows().items():
        (folder / f"{name}.yaml").write_text(source)


def write_config(path: Path, world: World, jobs: Sequence[Job], database: str, port: int) -> None:
    wecom_keys = ("corp_id", "agent_id", "secret", "token", "encoding_aes_key", "api_url")
    config = {
        "server": {"port": port, "public_url": "https://gate.example"},
        "database": database,
        "signing_keys": ["the-crash-campaign-signing-key"],
        "slack": {name: getattr(world.slack, name) for name in ("bot_token", "signing_secret", "api_url")},
        "wecom": {name: getattr(world.wecom, name) for name in wecom_keys} | {"language": "en"},
        "people": {name: {"slack": account, "wecom": name} for name, account in SLACK_IDS.items()},
        "teams": {
            "finance": _team("finance", jobs, workflow="payment", connector="bank"),
            "press": _team("press", jobs, workflow="bulletin", connector=READERS),
        },
        "policies": _policies(),
        "cases": {"notify": ["slack:C0CASES"]},
        "api_keys": _keys(jobs),
        "limits": {"cards_per_minute_per_key": 10_000_000},  # `child.py` lowers it for one team
        "connectors": _connectors(world),
    }
    path.write_text(json.dumps(config))


def _team(name: str, jobs: Sequence[Job], *, workflow: str, connector: str) -> dict[str, Any]:
    keys = [staff_key(name), *sorted({job.caller for job in jobs if job.team == name})]
    return {"workflows": [workflow], "policies": [name], "connectors": [connector], "api_keys": keys}


def _policies() -> dict[str, Any]:
    in_slack = {team: {"approvers": list(SLACK_IDS), "notify": [f"slack:{ASK[team]}"]} for team in TEAMS}
    budgets = {
        "amount": "${{ inputs.cents }}",
        "budget": {"amount": BUDGET, "per": "1d"},
        "mode": "auto",
        "auto_budget": {"amount": AUTO_BUDGET, "count": AUTO_COUNT, "per": "1d"},
    }
    return {
        "default": in_slack[UNNAMED],
        "slack": in_slack[UNNAMED],
        "wecom": {"approvers": ["ann"], "notify": ["wecom:approvers"]},
        "finance": in_slack["finance"] | budgets,
        "press": in_slack["press"],
    }


def _keys(jobs: Sequence[Job]) -> dict[str, Any]:
    callers = {job.caller: {"scopes": ["run", "read"]} for job in jobs}
    ann = {"person": "ann", "scopes": ["run", "read", "read-all", "decide", "operate"]}
    keys: dict[str, dict[str, Any]] = {**callers, **{staff_key(team): ann for team in TEAMS}}
    return {name: {"key": secret_of(name), **rights} for name, rights in keys.items()}


def _connectors(world: World) -> dict[str, Any]:
    shop = {"url": world.shop.base_url}
    groups = {f"report-{name}": name for name in PLATFORMS} | {READERS: READERS}
    return {
        **{name: {"type": "wecom-webhook", "url": world.wecom.webhook_url(group)} for name, group in groups.items()},
        "inventory": shop | {"idempotent": True},
        "payments": shop,
        "shipping": shop,
        "bank": {"url": world.bank.base_url},
    }
