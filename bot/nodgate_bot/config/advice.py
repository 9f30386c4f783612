"""Settings that load, and will refuse someone who probably expects to get through. `nodgate check` names them."""

from collections.abc import Iterator
from difflib import get_close_matches

from nodgate_bot.config.shape import ApiKey, Config
from nodgate_engine.approvals.policy import Policy, Route, is_group
from nodgate_engine.approvals.roles import STAFF
from nodgate_engine.expressions import ExpressionError, judge
from nodgate_engine.lookups import platform_of
from nodgate_engine.workflow.document import Location, suggestion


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
        judge(rule.when, {"action": {"name": "", "arguments": {}}, "workflow": {"id": "", "name": ""}})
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
    several_votes = sum(stage.quorum for stage in policy.ladder) > 1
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
