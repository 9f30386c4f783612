"""Faults between the sections of a configuration, and advice on settings that will surprise someone."""

import re
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from fnmatch import fnmatchcase

from yarl import URL

from nodgate_bot.config import amount_checks, team_checks
from nodgate_bot.config.settings import ApiKey, Config, Provider
from nodgate_bot.platforms.registry import PLATFORMS
from nodgate_bot.setting_types import LOOPBACK
from nodgate_engine.approvals.policy import STAFF, Policy, Route, is_short_of_people
from nodgate_engine.errors import Invalid
from nodgate_engine.expressions import ExpressionError, evaluate_strict
from nodgate_engine.people import Address, is_group, platform_of
from nodgate_engine.postgres_url import read_postgres_url
from nodgate_engine.workflow.document import Location, suggestion

Problem = tuple[Location, str]

_APPROVERS = [form for spec in PLATFORMS.values() for form in spec.approvers]
_PLACES = [form for spec in PLATFORMS.values() for form in spec.places]
_DATABASE_HOST = r"([\w.%-]*|\[[0-9A-Fa-f:.]+\])(:\d{1,5})?"
_DATABASE = re.compile(
    r"sqlite:///(?!:memory:)[^\x00]+"
    rf"|postgres(ql)?://([^@/?#\[\]]*@)?{_DATABASE_HOST}(,{_DATABASE_HOST})*(/[^@?#]*)?(\?\w+=[^&]*(&\w+=[^&]*)*)?"
)
_DATABASE_FORMS = "sqlite:///nodgate.db or postgresql://user:password@host/nodgate, with the password percent-encoded"


# Faults


def problems(config: Config) -> Iterator[Problem]:
    """What is wrong with a file whose sections are each valid by themselves."""
    yield from _accounts(config)
    yield from _keys(config)
    yield from _receivers_and_systems(config)
    yield from _sign_in(config)
    yield from team_checks.problems(config)
    yield from amount_checks.problems(config.rules)
    for name, policy in config.rules.policies.items():
        yield from _policy(config, ("policies", name), policy)
    for at, entry in starters_in(config):
        if problem := approver_problem(config, entry, team=None):
            yield at, problem
    for at, names in policies_named(config).items():
        yield from _policies_exist(config, at, names)
    for at, _, addresses in team_checks.places_to_notify(config):
        for index, address in enumerate(addresses):
            if at[0] != "policies" and address.endswith(":approvers"):  # a case has none
                yield (*at, index), "name a channel or an account"
            elif problem := _place_problem(config, address):
                yield (*at, index), problem
    for index, host in enumerate(config.allowed_hosts):
        if "/" in host:
            yield ("allowed_hosts", index), "write a host name, with a port if need be, such as api.example.com"
    yield from _database(config.database.get_secret_value())


def _database(url: str) -> Iterator[Problem]:
    if not _DATABASE.fullmatch(url):
        yield ("database",), f"write {_DATABASE_FORMS}"
    elif not url.startswith("sqlite:"):
        try:
            read_postgres_url(url)
        except Invalid as error:
            yield ("database",), str(error)


def _accounts(config: Config) -> Iterator[Problem]:
    owners: dict[str, str] = {}
    for name, person in config.people.items():
        for account in person.accounts:
            owner = owners.setdefault(account.casefold(), name)
            if owner != name:
                yield ("people", name), f"`{account}` already belongs to `{owner}`; an account is one person's"


def _keys(config: Config) -> Iterator[Problem]:
    owners: dict[str, str] = {}
    for name, key in config.api_keys.items():
        for secret in key.key:
            owner = owners.setdefault(secret.get_secret_value(), name)
            if owner != name:
                yield ("api_keys", name, "key"), f"`{name}` has the same key as `{owner}`; give each its own"
        if key.person is not None and key.person not in config.people:
            hint = (
                suggestion(key.person, config.people)
                or "; add them under `people`, or remove this key if they have left"
            )
            yield ("api_keys", name, "person"), f"there is no person `{key.person}`{hint}"


def _receivers_and_systems(config: Config) -> Iterator[Problem]:
    named = [("policies", name, each) for name, policy in config.policies.items() for each in policy.systems]
    named += [("people", name, each) for name, person in config.people.items() for each in person.systems]
    for section, name, system in named:
        if system not in config.systems:
            hint = suggestion(system, config.systems) or "; add it under `systems`"
            yield (section, name, "systems"), f"there is no system `{system}`{hint}"
    for name, person in config.people.items():
        for system, account in person.systems.items():
            owner = config.rules.person_behind(system, account)
            if owner != name:
                yield ("people", name, "systems", system), f"`{owner}` has this id too; an account is one person's"
    owners: dict[object, str] = {}
    for name, keys in config.systems.items():
        for key in (*keys.secret, *keys.public_key):
            owner = owners.setdefault(key, name)
            if owner != name:
                yield ("systems", name), f"`{name}` has the same key as `{owner}`; give each its own"


def policies_named(config: Config) -> dict[Location, tuple[str, ...]]:
    """Each place outside `teams` that names policies, with what `default` means there."""
    teams = config.rules.teams
    found: dict[Location, tuple[str, ...]] = {}
    for name, key in config.api_keys.items():
        pinned = [key.default_policy] if key.default_policy else []
        found["api_keys", name, "policies"] = teams.policies_meant(teams.of_key(name), key.policies)
        found["api_keys", name, "default_policy"] = teams.policies_meant(teams.of_key(name), pinned)
    for name, connector in config.connectors.items():
        required = connector.requires_policy
        found["connectors", name, "requires_policy"] = teams.policies_meant(teams.of_connector(name), required)
    for name, receiver in config.receivers.items():
        found["receivers", name, "policies"] = teams.policies_meant(teams.of_receiver(name), receiver.policies or ())
    for index, rule in enumerate(config.routing):
        found["routing", index] = teams.policies_meant(teams.of_policy(rule.anchor), (rule.policy, *rule.instead_of))
    return found


def _policies_exist(config: Config, at: Location, names: tuple[str, ...]) -> Iterator[Problem]:
    for name in names:
        if name not in config.policies:
            hint = suggestion(name, config.policies) or "; add it under `policies`"
            yield at, f"there is no policy `{name}`{hint}"


def _policy(config: Config, at: Location, policy: Policy) -> Iterator[Problem]:
    all_approvers_exist = True
    for suffix, entry in approvers_in(policy):
        if problem := approver_problem(config, entry, policy.team):
            all_approvers_exist = False
            yield (*at, *suffix), problem
    if all_approvers_exist and is_short_of_people(config.rules, policy):
        yield at, "this policy can never be met, as each vote needs a different person; add approvers or lower `quorum`"


def approvers_in(policy: Policy) -> Iterator[tuple[Location, str]]:
    """Each entry that names approvers, with where it stands in the policy."""
    lists: dict[Location, tuple[str, ...]] = {("approvers",): policy.approvers, ("escalate", "to"): policy.escalation}
    lists |= {("stages", index, "approvers"): stage.approvers for index, stage in enumerate(policy.stages)}
    return (((*at, index), entry) for at, entries in lists.items() for index, entry in enumerate(entries))


def starters_in(config: Config) -> Iterator[tuple[Location, str]]:
    """Each entry under `starters`, with where it stands."""
    for pattern, entries in config.starters.items():
        yield from ((("starters", pattern, index), entry) for index, entry in enumerate(entries))


def approver_problem(config: Config, entry: str, team: str | None) -> str | None:
    """With no `team`, a role may be held in any."""
    if ":" not in entry:
        if entry in config.people:
            return None
        fix = f"; take them out if they have left, add them under `people`, or write {_approver_forms()}"
        return f"there is no person `{entry}`{suggestion(entry, config.people) or fix}"
    if entry.startswith("role:"):
        rules = config.rules
        if any(rules.people_named_by(entry, each) for each in (rules.teams.names if team is None else [team])):
            return None
        where = f"`teams.{team}.roles`" if team else "someone's `roles` under `people`"
        return f"nobody has the role in `{entry}`; add it to {where}"
    address = Address.of(entry)
    if not any(form.fits(address) for form in _APPROVERS):
        return f"`{entry}` is not an approver; write {_approver_forms()}"
    return _missing_section(config, address) if address.is_group else None


def _place_problem(config: Config, entry: str) -> str | None:
    place = Address.parse(entry)
    if place and place.id and (place.platform, place.kind) == ("connector", ""):
        if place.id in config.connectors:
            return None
        return f"there is no connector `{place.id}`; add it under `connectors`"
    if not place or not any(form.fits(place) for form in _PLACES):
        forms = _either([*(form.example for form in _PLACES), "connector:NAME"])
        return f"`{entry}` is not a place to notify; write {forms}"
    settings = config.platforms.get(place.platform)
    return PLATFORMS[place.platform].place_problem(settings, place) or _missing_section(config, place)


def _missing_section(config: Config, address: Address) -> str | None:
    if address.platform in config.platforms:
        return None
    return f"`{address}` needs a `{address.platform}` section; add one, or remove this"


def _approver_forms() -> str:
    return _either(["a person", "role:NAME", *(form.example for form in _APPROVERS)])


def _either(choices: list[str]) -> str:
    return f"{', '.join(choices[:-1])} or {choices[-1]}"


def _sign_in(config: Config) -> Iterator[Problem]:
    providers = config.console.oidc
    for name, provider in providers.items():
        if provider.platform and provider.platform not in config.platforms:
            label = PLATFORMS[provider.platform].label
            problem = f"Sign in with {label} needs a `{provider.platform}` section; add one, or remove this"
            yield ("console", "oidc", name), problem
    owners: dict[object, str] = {}
    for name, person in config.people.items():
        for source, identity in person.oidc.items():
            at = ("people", name, "oidc", source)
            if source not in providers:
                hint = suggestion(source, providers) or "; add it under `console.oidc`"
                yield at, f"there is no provider `{source}`{hint}"
            elif platform := providers[source].platform:
                label = PLATFORMS[platform].label
                yield at, f"Sign in with {label} goes by the person's `{platform}` account; remove this"
            elif identity.oid and not _may_send_oid(providers[source]):
                yield at, f"`{source}` is not Entra ID, so its users might set their own `oid`; give `subject` instead"
            else:
                owner = owners.setdefault((source, identity.key), name)
                if owner != name:
                    yield at, f"this identity already belongs to `{owner}`; an identity is one person's"


def _may_send_oid(provider: Provider) -> bool:
    """Only Entra ID does. Elsewhere the claim is whatever someone mapped to that name."""
    host = URL(provider.issuer).host or ""
    is_stand_in = host in LOOPBACK or host.endswith(".invalid")  # a mock, or the value of a variable that is not set
    return provider.is_entra or is_stand_in


# Advice


def advice(config: Config) -> Iterator[Problem]:
    """Settings that load, and will refuse someone who probably expects to get through. `nodgate check` names them."""
    yield from amount_checks.advice(config.rules)
    for name, key in config.api_keys.items():
        yield from ((("api_keys", name, "scopes"), each) for each in _about_key(config, name, key))
    named = {entry for policy in config.policies.values() for entry in policy.all_approvers}
    for name, person in config.people.items():
        for role in person.roles:
            if role not in STAFF and f"role:{role}" not in named and get_close_matches(role, STAFF, cutoff=0.8):
                yield ("people", name, "roles"), f"the role `{role}` gives nothing{suggestion(role, STAFF)}"
    for name, policy in config.rules.policies.items():
        yield from ((("policies", name), each) for each in _about_policy(config, policy))
    yield from team_checks.advice(config)
    for index, rule in enumerate(config.routing):
        yield from ((("routing", index, "when"), each) for each in _about_rule(rule))


def advice_on_starters(config: Config, workflow_ids: Collection[str]) -> Iterator[Problem]:
    yield from team_checks.advice_on_workflows(config, workflow_ids)
    for pattern in config.starters:
        if not any(fnmatchcase(each, pattern) for each in workflow_ids):
            hint = suggestion(pattern, workflow_ids) or "; a workflow's id is its file's name without `.yaml`"
            yield ("starters", pattern), f"`{pattern}` matches no workflow{hint}"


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
        yield (
            f"`read` covers a key's own runs and its person's, and `{name}` has neither;"
            " write `read-all` to see all, or `scopes: []` for a key that only reads /metrics"
        )
    reports_on = config.rules.key_rights[name].connectors
    if "report" in scopes and config.connectors.keys().isdisjoint(reports_on):
        yield f"`{name}` can report on no write; list under its `connectors` those whose outcomes it reports"


def _about_policy(config: Config, policy: Policy) -> Iterator[str]:
    """An approver who is not under `people` may be anyone's second account, so some of their votes cannot count."""
    rules = config.rules
    entries = policy.all_approvers
    unlisted = {platform_of(entry) for entry in entries if _may_be_unlisted(config, entry)}
    several_votes = sum(stage.quorum for stage in policy.all_stages) > 1
    if several_votes and len(unlisted) > 1:
        yield "unlisted approvers on two platforms cannot be told apart, so only one counts; list them under `people`"
    # The people who may have asked, or voted already.
    others = set() if policy.self_approval else {key.person for key in config.api_keys.values() if key.person}
    if several_votes:
        others |= {person.key for entry in entries for person in rules.people_named_by(entry, policy.team)}
    for platform in sorted(unlisted):
        lacking = sorted(name for name in others & config.people.keys() if not config.people[name].ids_on(platform))
        if lacking:
            yield (
                f"an unlisted `{platform}` approver cannot be told apart from {', '.join(lacking)}, and is refused once"
                f" they have asked or voted; add their `{platform}` accounts, or list the approvers under `people`"
            )


def _may_be_unlisted(config: Config, entry: str) -> bool:
    return is_group(entry) or (platform_of(entry) in config.platforms and not config.rules.identify(entry).listed)
