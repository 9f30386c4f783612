"""Limits of keys that load, and will refuse a caller who probably expects to get through."""

from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase

from nodgate_bot.config.checks import Problem
from nodgate_bot.config.settings import Config
from nodgate_engine.approvals.policy import KeyRights
from nodgate_engine.workflow.document import suggestion

_NOTICE = 14 * 86400


def expires_soon(key: KeyRights, now: float) -> bool:
    return not key.has_expired(now) and key.has_expired(now + _NOTICE)


def advice_on_keys(config: Config, now: float) -> Iterator[Problem]:
    for name, key in config.rules.key_rights.items():
        at = ("api_keys", name)
        end = f"the end of {key.expires} ({key.timezone})"
        if key.has_expired(now):
            yield (*at, "expires"), f"`{name}` expired at {end}, and is refused; set a later day, or remove the key"
        elif expires_soon(key, now):
            yield (*at, "expires"), f"`{name}` expires at {end}, and its unfinished runs are withdrawn then"
        for setting in ("actions", "default_policy", "max_open"):
            if getattr(key, setting) and "run" not in key.scopes:
                yield (*at, setting), f"`{setting}` has no effect, as `{name}` lacks the scope `run`"


def advice_on_workflows_of_keys(config: Config, workflow_ids: Collection[str]) -> Iterator[Problem]:
    teams = config.rules.teams
    for name, key in config.rules.key_rights.items():
        own = [each for each in workflow_ids if teams.has_workflow(teams.of_key(name), each)]
        has_policy = any(policy.team == teams.of_key(name) for policy in config.rules.policies.values())
        if "run" in key.scopes and not (teams.of_key(name) or own or has_policy):
            fix = "list it under a team's `api_keys`"
            yield ("api_keys", name), f"`{name}` is in no team, and every workflow and policy is in one; {fix}"
        for pattern in key.workflows or ():
            if not any(fnmatchcase(each, pattern) for each in own):
                hint = suggestion(pattern, own) or "; a workflow's id is its file's name without `.yaml`"
                yield ("api_keys", name, "workflows"), f"`{pattern}` matches no workflow of this key's team{hint}"
