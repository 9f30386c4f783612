"""Takes the removals of access out of a file that is refused. What it grants waits until the file is sound.

Half of the grants could allow what neither the old file nor the new one does. Half of the removals cannot.
"""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import partial
from typing import Any

from pydantic import BaseModel, SecretStr, ValidationError

from nodgate_bot.config import Config, checks, leftovers
from nodgate_bot.config.leftovers import Model, copy_with
from nodgate_bot.config.settings import (
    LOGIN_SETTINGS,
    ApiKey,
    ConnectorSettings,
    ConsoleSettings,
    ExternalResume,
    PersonSettings,
    ReceiverSettings,
    SystemSettings,
)
from nodgate_bot.platforms.registry import PLATFORMS
from nodgate_bot.reload import stricter_limits
from nodgate_bot.reload.fragments import Fragments, Unreadable, maps_in
from nodgate_engine.approvals.policy import Escalate, Mode, Policy, Stage, is_short_of_people
from nodgate_engine.records import MODES, stricter_mode
from nodgate_engine.teams import DEFAULT, Team

_SECTIONS = ("people", "policies", "api_keys", "connectors", "receivers", "systems")
_NOBODY = ("",)
"""For a list in which nothing at all would mean no limit."""

Rule = Callable[[Any, Any], Any]
"""From a setting's value in force and its value in the file, the value that allows no more than either."""


def apply(config: Config, file: Fragments) -> Config:
    """The configuration in force, less whatever access the refused file takes away."""
    data = file.data
    if "policies" not in data and not any(isinstance(each, Unreadable) for each in data.values()):
        return config  # a fragment, or some other file
    written = {"external_resume": data["hitlExternalResume"]} | data if "hitlExternalResume" in data else data
    if file.cut_in is not None:
        written = dict.fromkeys(Config.model_fields, Unreadable()) | written
    sections = {name: _section(name, getattr(config, name), file) for name in _SECTIONS}
    narrowed = copy_with(_narrowed(config, written), **sections)
    policies = {name: _policy(narrowed, name, data) for name in narrowed.policies}
    connectors = {name: _connector(narrowed, name, data) for name in narrowed.connectors}
    narrowed = _with_teams(copy_with(narrowed, policies=policies, connectors=connectors), file)
    return copy_with(narrowed, policies=stricter_limits.kept_by_name(policies, config.rules, narrowed.rules))


def _section(section: str, entries: Mapping[str, Model], file: Fragments) -> dict[str, Model]:
    """The entries of a section that the file still has, each narrowed."""
    written = file.data.get(section) or {}
    if not isinstance(written, dict) or (file.cut_in is not None and section not in file.data):
        return dict(entries)
    names = list(entries)
    # A file that was cut short has lost the entries after its last one.
    last = max((index for index, name in enumerate(names) if name in written), default=-1)
    cut_off = names[last + 1 :] if file.cut_in == section else []
    return {
        name: _narrowed(entry, written.get(name))
        for name, entry in entries.items()
        if name in written or name in cut_off or _is_misplaced(name, entry, section, file.data)
    }


def _with_teams(config: Config, file: Fragments) -> Config:
    """Take away the roles that the file's teams have lost, and stop the keys and receivers that have left one.

    Nothing changes teams until the file is sound: to drop it from its own would hand it to the unnamed team.
    """
    still_there = _section("teams", config.teams, file)
    written = _entries(file.data, "teams")
    teams = {}
    leaving: dict[str, set[str]] = {"api_keys": set(), "receivers": set()}
    for name, team in config.teams.items():
        entry = written.get(name) if name in still_there else _renamed(team, written)
        teams[name] = _narrowed(team, entry)
        for section, names in leaving.items():
            listed = _setting(team, entry, section) if isinstance(entry, dict) else Unreadable()
            if not isinstance(listed, Unreadable):
                names.update(_taken_out(getattr(team, section), listed, getattr(config, section)))
    keys = {name: each for name, each in config.api_keys.items() if name in leaving["api_keys"]}
    receivers = {name: each for name, each in config.receivers.items() if name in leaving["receivers"]}
    return copy_with(
        config,
        teams=teams,
        api_keys=config.api_keys | {name: copy_with(each, key=()) for name, each in keys.items()},
        receivers=config.receivers | {name: copy_with(each, events=()) for name, each in receivers.items()},
    )


def _renamed(team: Team, written: dict[str, Any]) -> dict[str, Any]:
    """The file's entry for a team that is gone by name. Empty if none has its policies."""
    entries = (each for each in written.values() if isinstance(each, dict))
    return next((each for each in entries if _common(team.policies, each.get("policies"))), {})


def _taken_out(old: tuple[str, ...], new: Any, known: Collection[str]) -> set[str]:
    """One that is only misspelt has not been."""
    written = [each for each in _listed(new) if isinstance(each, str)]
    meant = (match for each in written if each not in known for match in get_close_matches(each, old, n=1))
    return set(old).difference(written, meant)


def _is_misplaced(name: str, entry: BaseModel, section: str, data: dict[str, Any]) -> bool:
    """Whether a missing entry stands elsewhere in the file. A slip in indentation must not cost a key its requests."""
    if name in data.keys() - Config.model_fields.keys():
        return True
    found = (each.get(name) for each in maps_in(data))
    if any(isinstance(each, dict) and each and each.keys() <= type(entry).model_fields.keys() for each in found):
        return True
    near = {key: value for key, value in data.items() if key == section or key not in _SECTIONS}
    values = (value for each in maps_in(near) for value in each.values())
    return any(isinstance(value, Unreadable) and value.mentions(name) for value in values)


def _narrowed(model: Model, written: Any) -> Model:
    """The model with each setting in `_RULES` at the stricter of its value in force and its value in the file."""
    if not isinstance(written, dict):
        return model
    changes = {
        name: rule(getattr(model, name), value)
        for name, rule in _RULES.get(type(model), {}).items()
        if not isinstance(value := _setting(model, written, name), Unreadable)
    }
    if isinstance(model, ApiKey) and any(_differs(model, written, name) for name in ("person", "default_policy")):
        changes["key"] = ()  # neither value allows less than the other, so it stops working, and keeps its requests
    if isinstance(model, Policy):
        changes |= stricter_limits.of_policy(model, partial(_setting, model, written))
    return copy_with(model, **changes)


def _differs(model: BaseModel, written: dict[str, Any], name: str) -> bool:
    return _setting(model, written, name) not in (getattr(model, name), Unreadable())


def _setting(model: BaseModel, written: dict[str, Any], name: str) -> Any:
    """The file's value for a setting: its default if it is left out, and Unreadable if it may be misspelt."""
    fields = type(model).model_fields
    value = written.get(name)
    if value is not None:
        return Unreadable() if any(isinstance(each, Unreadable) for each in _listed(value)) else value
    misspelt = get_close_matches(name, written.keys() - fields.keys(), cutoff=0.75)
    if misspelt or name not in fields or fields[name].is_required():
        return Unreadable()
    return _plain(fields[name].default)


def _policy(config: Config, name: str, data: dict[str, Any]) -> Policy:
    """The policy without the approvers that the file has removed."""
    policy = config.policies[name]
    team = config.rules.teams.of_policy(name)
    written = _entries(data, "policies").get(name)
    if not isinstance(written, dict):
        return policy
    stages = _listed(written.get("stages") or written)
    if not all(isinstance(each, dict) and "approvers" in each for each in stages):
        return policy
    if len(stages) != len(policy.all_stages):
        everyone = [entry for each in stages for entry in _listed(each["approvers"])]
        stages = [{"approvers": everyone}] * len(policy.all_stages)
    all_stages = (
        _narrowed(old, _as_meant(config, old, new, data)) for old, new in zip(policy.all_stages, stages, strict=True)
    )
    policy = leftovers.with_stages(policy, tuple(all_stages))
    if is_short_of_people(config.rules, policy.in_team(team)):
        return _replacement(config, name, written) or policy
    return policy


def _as_meant(config: Config, stage: Stage, written: dict[str, Any], data: dict[str, Any]) -> dict[str, Any]:
    """The stage as written, with each misspelt approver put right, since they have not been removed."""
    entries = _listed(written["approvers"])
    people = _entries(data, "people")
    roles = [f"role:{role}" for each in maps_in(people) for role in _listed(each.get("roles"))]
    team_roles = (each["roles"] for each in maps_in(_entries(data, "teams")) if isinstance(each.get("roles"), dict))
    roles += [f"role:{role}" for each in team_roles for role in each]
    new = [each for each in entries if isinstance(each, str) and each not in people and each not in roles]
    unknown = [each for each in new if checks.approver_problem(config, each, team=None)]
    meant = [match for each in unknown for match in get_close_matches(each, stage.approvers, n=1)]
    return written | {"approvers": [*entries, *meant]}


def _replacement(config: Config, name: str, written: dict[str, Any]) -> Policy | None:
    """The file's own policy, if sound. Where one approver replaces another, removing alone fails every request."""
    with suppress(ValidationError):
        policy = Policy.model_validate(written)
        problems = checks.problems(copy_with(config, policies={**config.policies, name: policy}))
        return None if any(at[:2] == ("policies", name) for at, _ in problems) else policy
    return None


def _connector(config: Config, name: str, data: dict[str, Any]) -> ConnectorSettings:
    """Narrow `requires_policy`. A misspelt policy would fail every approved write, so it changes nothing."""
    connector = config.connectors[name]
    written = _entries(data, "connectors").get(name)
    old = connector.requires_policy
    new = _listed(written.get("requires_policy") if isinstance(written, dict) else None)
    known = [*config.policies, *_entries(data, "policies"), *([DEFAULT] if name in _in_teams(config) else [])]
    if not new or not all(each in known for each in new):
        return connector
    return copy_with(connector, requires_policy=(_common(old, new) or _NOBODY) if old else tuple(new))


def _in_teams(config: Config) -> set[str]:
    return {name for team in config.teams.values() for name in team.connectors}


def _entries(data: dict[str, Any], section: str) -> dict[str, Any]:
    found = data.get(section)
    return found if isinstance(found, dict) else {}


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_none=True)
    return value.get_secret_value() if isinstance(value, SecretStr) else value


def _common(old: tuple[Any, ...], new: Any) -> tuple[Any, ...]:
    return tuple(each for each in old if _plain(each) in _listed(new))


def _signers(old: tuple[str, ...], new: Any) -> tuple[str, ...]:
    """The signers that remain. With none left no signature would be asked for, so their successors stand in."""
    if not old or not new:
        return old
    with suppress(ValidationError):
        successors = {"workflow_signers": new, "policies": {"any": {"approvers": ["any"]}}}
        return _common(old, new) or Config.model_validate(successors).workflow_signers
    return _common(old, new) or old


def _lists_by_name(old: dict[str, tuple[str, ...]], new: Any) -> dict[str, tuple[str, ...]]:
    written = new or {}
    if not isinstance(written, dict):
        return old
    return {
        pattern: entries if _is_lost(written[pattern]) else _common(entries, written[pattern])
        for pattern, entries in old.items()
        if pattern in written
    }


def _addresses(old: tuple[str, ...] | None, new: Any) -> tuple[str, ...] | None:
    return old if old is None else _common(old, new)


def _if_same(old: Any, new: Any) -> Any:
    return old if _plain(old) == new else None


def _same_entries(old: dict[str, Any], new: Any) -> dict[str, Any]:
    written = new or {}
    if not isinstance(written, dict):
        return old
    return {
        name: each for name, each in old.items() if _plain(each) == written.get(name) or _is_lost(written.get(name))
    }


def _is_lost(value: Any) -> bool:
    return any(isinstance(each, Unreadable) for each in (value.values() if isinstance(value, dict) else [value]))


def _named_entries(old: dict[str, Any], new: Any) -> dict[str, Any]:
    written = new or {}
    if not isinstance(written, dict):
        return old
    return {name: each for name, each in old.items() if name in written}


def _unless_off(old: bool, new: Any) -> bool:
    return old and new is not False


def _higher(old: int, new: Any) -> int:
    return max(old, new) if isinstance(new, int) else old


def _stricter_mode(old: Mode, new: Any) -> Any:
    return stricter_mode(old, new) if new in MODES else old


def _escalation(old: Escalate | None, new: Any) -> Escalate | None:
    narrowed = _narrowed(old, new) if old and new else None
    return narrowed if narrowed and narrowed.to else None


_RULES: dict[type[BaseModel], dict[str, Rule]] = {
    Config: {
        "allowed_hosts": _common,
        "starters": _lists_by_name,
        "workflow_signers": _signers,
        "external_resume": _narrowed,
        "console": _narrowed,
    },
    ExternalResume: {"enabled": _unless_off},
    ConsoleSettings: {
        "oidc": _named_entries,
        "chat_sign_in_decides": _unless_off,
        **dict.fromkeys(LOGIN_SETTINGS, _narrowed),
    },
    **{model: {"enabled": _unless_off} for model in LOGIN_SETTINGS.values()},
    PersonSettings: {
        **dict.fromkeys((*PLATFORMS, "roles"), _common),
        **dict.fromkeys(("oidc", "systems"), _same_entries),
        "password_hash": _if_same,
    },
    ApiKey: {
        **dict.fromkeys(("key", "scopes", "policies"), _common),
        "connectors": lambda old, new: old and (_common(old, new) or _NOBODY),
        **dict.fromkeys(("workflows", "actions"), stricter_limits.patterns),
        "max_open": stricter_limits.count,
        "expires": stricter_limits.day,
    },
    Policy: {
        **dict.fromkeys(("self_approval", "external_resume"), _unless_off),
        "systems": _common,
        "escalate": _escalation,
        "mode": _stricter_mode,
    },
    Team: {"roles": _lists_by_name, "notify": _addresses},
    Stage: {"approvers": _common, "quorum": _higher},
    Escalate: {"to": _common},
    ConnectorSettings: {"unapproved_writes": _unless_off},
    ReceiverSettings: {"events": _common},
    SystemSettings: dict.fromkeys(("secret", "public_key"), _common),
}
