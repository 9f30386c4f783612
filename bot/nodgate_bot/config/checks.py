"""Faults between the sections of a configuration, and advice on settings that will surprise someone."""

import re
from collections.abc import Iterator
from difflib import get_close_matches

from nodgate_bot.config.settings import ApiKey, Config
from nodgate_bot.setting_types import SLACK_ID, WECOM_ID
from nodgate_engine.approvals.approvers import is_short_of_people
from nodgate_engine.approvals.policy import STAFF, Policy, Route
from nodgate_engine.expressions import ExpressionError, evaluate_strict
from nodgate_engine.people import is_group, platform_of
from nodgate_engine.workflow.document import Location, suggestion

Problem = tuple[Location, str]

_APPROVER = re.compile(rf"slack(-group)?:{SLACK_ID}|wecom:{WECOM_ID}|wecom-(tag|department):[0-9]{{1,10}}")
_APPROVER_FORMS = "a person, role:NAME, slack:ID, slack-group:ID, wecom:USERID, wecom-tag:ID or wecom-department:ID"
_PLACE = re.compile(rf"slack:{SLACK_ID}|wecom:{WECOM_ID}|wecom-chat:(?!approvers$)[A-Za-z0-9_-]{{1,128}}|connector:.+")
_PLACE_FORMS = "slack:CHANNEL_ID, slack:approvers, wecom:approvers, wecom:USERID, wecom-chat:CHATID or connector:NAME"
_DATABASE_HOST = r"([\w.%-]*|\[[0-9A-Fa-f:.]+\])(:\d{1,5})?"
_DATABASE = re.compile(
    r"sqlite:///(?!:memory:)[^\x00]+"
    rf"|postgres(ql)?://([^@/?#\[\]]*@)?{_DATABASE_HOST}(,{_DATABASE_HOST})*(/[^@?#]*)?(\?\w+=[^&]*(&\w+=[^&]*)*)?"
)
_DATABASE_FORMS = "sqlite:///nodgate.db or postgresql://user:password@host/nodgate, with the password percent-encoded"


def problems(config: Config) -> Iterator[Problem]:
    yield from _accounts(config)
    yield from _keys(config)
    yield from _outside(config)
    yield from sign_in_problems(config)
    for name, policy in config.policies.items():
        yield from _policy(config, ("policies", name), policy)
    for name, connector in config.connectors.items():
        yield from _policies_exist(config, ("connectors", name, "requires_policy"), connector.requires_policy)
    for index, address in enumerate(config.cases.notify or ()):
        if (
            problem := "name a channel or an account"
            if address.endswith(":approvers")
            else _place_problem(config, address)
        ):
            yield ("cases", "notify", index), problem
    for index, rule in enumerate(config.routing):
        yield from _policies_exist(config, ("routing", index), (rule.policy, *rule.instead_of))
    for index, host in enumerate(config.allowed_hosts):
        if "/" in host:
            yield ("allowed_hosts", index), "write a host name, with a port if need be, such as api.example.com"
    if not _DATABASE.fullmatch(config.database.get_secret_value()):
        yield ("database",), f"write {_DATABASE_FORMS}"


def _accounts(config: Config) -> Iterator[Problem]:
    owners: dict[str, str] = {}
    for name, person in config.people.items():
        for account in person.accounts:
            if (owner := owners.setdefault(account.casefold(), name)) != name:
                yield ("people", name), f"`{account}` already belongs to `{owner}`; an account is one person's"


def _keys(config: Config) -> Iterator[Problem]:
    owners: dict[str, str] = {}
    for name, key in config.api_keys.items():
        for secret in key.key:
            if (owner := owners.setdefault(secret.get_secret_value(), name)) != name:
                yield ("api_keys", name, "key"), f"`{name}` has the same key as `{owner}`; give each its own"
        yield from _policies_exist(config, ("api_keys", name, "policies"), key.policies)
        if key.person is not None and key.person not in config.people:
            hint = (
                suggestion(key.person, config.people)
                or "; add them under `people`, or remove this key if they have left"
            )
            yield ("api_keys", name, "person"), f"there is no person `{key.person}`{hint}"


def _outside(config: Config) -> Iterator[Problem]:
    for name, receiver in config.receivers.items():
        yield from _policies_exist(config, ("receivers", name, "policies"), receiver.policies or ())
    named = [("policies", name, each) for name, policy in config.policies.items() for each in policy.systems]
    named += [("people", name, each) for name, person in config.people.items() for each in person.systems]
    for section, name, system in named:
        if system not in config.systems:
            hint = suggestion(system, config.systems) or "; add it under `systems`"
            yield (section, name, "systems"), f"there is no system `{system}`{hint}"
    for name, person in config.people.items():
        for system, account in person.systems.items():
            if (owner := config.rules.person_behind(system, account)) != name:
                yield ("people", name, "systems", system), f"`{owner}` has this id too; an account is one person's"
    owners: dict[object, str] = {}
    for name, keys in config.systems.items():
        for key in (*keys.secret, *keys.public_key):
            if (owner := owners.setdefault(key, name)) != name:
                yield ("systems", name), f"`{name}` has the same key as `{owner}`; give each its own"


def _policies_exist(config: Config, at: Location, names: tuple[str, ...]) -> Iterator[Problem]:
    for name in names:
        if name not in config.policies:
            yield (
                at,
                f"there is no policy `{name}`" + (suggestion(name, config.policies) or "; add it under `policies`"),
            )


def _policy(config: Config, at: Location, policy: Policy) -> Iterator[Problem]:
    found = [
        ((*at, *suffix), problem)
        for suffix, entry in approvers_in(policy)
        if (problem := approver_problem(config, entry))
    ]
    yield from found
    for index, address in enumerate(policy.notify or ()):
        if problem := _place_problem(config, address):
            yield (*at, "notify", index), problem
    if not found and is_short_of_people(config.rules, policy):
        yield at, "this policy can never be met, as each vote needs a different person; add approvers or lower `quorum`"


def approvers_in(policy: Policy) -> Iterator[tuple[Location, str]]:
    lists: dict[Location, tuple[str, ...]] = {("approvers",): policy.approvers, ("escalate", "to"): policy.escalation}
    lists |= {("stages", index, "approvers"): stage.approvers for index, stage in enumerate(policy.stages)}
    return (((*at, index), entry) for at, entries in lists.items() for index, entry in enumerate(entries))


def approver_problem(config: Config, entry: str) -> str | None:
    if ":" not in entry:
        hint = (
            suggestion(entry, config.people)
            or f"; take them out if they have left, add them under `people`, or write {_APPROVER_FORMS}"
        )
        return None if entry in config.people else f"there is no person `{entry}`{hint}"
    if entry.startswith("role:"):
        held = any(entry.removeprefix("role:") in person.roles for person in config.people.values())
        return None if held else f"nobody has the role in `{entry}`; add it to someone's `roles` under `people`"
    if not _APPROVER.fullmatch(entry):
        return f"`{entry}` is not an approver; write {_APPROVER_FORMS}"
    return _platform_problem(config, entry) if is_group(entry) else None


def _place_problem(config: Config, address: str) -> str | None:
    if not _PLACE.fullmatch(address):
        return f"`{address}` is not a place to notify; write {_PLACE_FORMS}"
    if address.startswith("wecom-chat:") and not (config.wecom and config.wecom.robot):
        return f"`{address}` needs `wecom.robot`, as only the robot can post in a group; add it, or remove this"
    if platform_of(address) != "connector":
        return _platform_problem(config, address)
    name = address.partition(":")[2]
    return None if name in config.connectors else f"there is no connector `{name}`; add it under `connectors`"


def _platform_problem(config: Config, address: str) -> str | None:
    platform = platform_of(address)
    return (
        None if platform in config.platforms else f"`{address}` needs a `{platform}` section; add one, or remove this"
    )


def sign_in_problems(config: Config) -> Iterator[tuple[Location, str]]:
    providers, owners = config.console.oidc, dict[object, str]()
    for name, provider in providers.items():
        if provider.is_slack and not config.slack:
            yield ("console", "oidc", name), "Sign in with Slack needs a `slack` section; add one, or remove this"
    for name, person in config.people.items():
        for source, identity in person.oidc.items():
            at = ("people", name, "oidc", source)
            if source not in providers:
                hint = suggestion(source, providers) or "; add it under `console.oidc`"
                yield at, f"there is no provider `{source}`{hint}"
            elif providers[source].is_slack:
                yield at, "Sign in with Slack goes by the person's `slack` account; remove this"
            elif (owner := owners.setdefault((source, identity.key), name)) != name:
                yield at, f"this identity already belongs to `{owner}`; an identity is one person's"


def advice(config: Config) -> Iterator[tuple[Location, str]]:
    for name, key in config.api_keys.items():
        yield from ((("api_keys", name, "scopes"), each) for each in _about_key(config, name, key))
    named = {entry for policy in config.policies.values() for entry in (*policy.everyone, *policy.escalation)}
    for name, person in config.people.items():
        for role in person.roles:
            if role not in STAFF and f"role:{role}" not in named and get_close_matches(role, STAFF, cutoff=0.8):
                yield ("people", name, "roles"), f"the role `{role}` gives nothing{suggestion(role, STAFF)}"
    for name, policy in config.policies.items():
        yield from ((("policies", name), each) for each in _about_policy(config, policy))
    for index, rule in enumerate(config.routing):
        yield from ((("routing", index, "when"), each) for each in _about_rule(rule))


def _about_rule(rule: Route) -> Iterator[str]:
    try:  # on a request that it cannot have been written for
        evaluate_strict(rule.when, {"action": {"name": "", "arguments": {}}, "workflow": {"id": "", "name": ""}})
    except ExpressionError as error:
        yield (
            f"this rule refuses every workflow and action in which {str(error).partition(';')[0]}; first test"
            " `workflow.id` or `action.name` or, if the value is optional, `PATH: *` or `PATH != nil`"
        )


def _about_key(config: Config, name: str, key: ApiKey) -> Iterator[str]:
    scopes = set(key.scopes)
    if "read" in scopes and key.person is None and not scopes & {"run", "read-all"}:
        yield f"`read` covers a key's own runs and its person's, and `{name}` has neither; write `read-all` to see all"
    reports_on = config.rules.key_rights[name].connectors
    if "report" in scopes and config.connectors.keys().isdisjoint(reports_on):
        yield f"`{name}` can report on no write; list under its `connectors` those whose outcomes it reports"


def _about_policy(config: Config, policy: Policy) -> Iterator[str]:
    rules, entries = config.rules, (*policy.everyone, *policy.escalation)
    unlisted = {platform_of(entry) for entry in entries if _may_be_unlisted(config, entry)}
    several_votes = sum(stage.quorum for stage in policy.all_stages) > 1
    if several_votes and len(unlisted) > 1:
        yield "unlisted approvers on two platforms cannot be told apart, so only one counts; list them under `people`"
    others = set() if policy.self_approval else {key.person for key in config.api_keys.values() if key.person}
    if several_votes:
        others |= {rules.identify(entry).key for entry in entries}
        others |= {name for name, each in rules.people.items() if any(f"role:{role}" in entries for role in each.roles)}
    for platform in sorted(unlisted):
        if lacking := sorted(
            name for name in others & config.people.keys() if not getattr(config.people[name], platform)
        ):
            yield (
                f"an unlisted `{platform}` approver cannot be told apart from {', '.join(lacking)}, and is refused once"
                f" they have asked or voted; add their `{platform}` accounts, or list the approvers under `people`"
            )


def _may_be_unlisted(config: Config, entry: str) -> bool:
    return is_group(entry) or (platform_of(entry) in config.platforms and not config.rules.identify(entry).listed)
