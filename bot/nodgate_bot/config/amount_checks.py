"""Faults in a policy's approval limits and budgets, and advice on those that will surprise someone."""

from collections.abc import Iterator

from nodgate_engine.approvals.amount_settings import Budget
from nodgate_engine.approvals.policy import Policy, Rules, role_in
from nodgate_engine.people import is_group
from nodgate_engine.workflow.document import Location, suggestion

_ADD_AMOUNT = 'this needs the policy\'s `amount`; add one, such as amount: "${{ inputs.cents }}"'


def problems(rules: Rules) -> Iterator[tuple[Location, str]]:
    for name, policy in rules.policies.items():
        found = (*_without_amount(policy), *_unknown_entries(rules, policy), *_never_automatic(policy))
        yield from ((("policies", name, *at), problem) for at, problem in found)


def advice(rules: Rules) -> Iterator[tuple[Location, str]]:
    for name, policy in rules.policies.items():
        found = (*_about_limits(rules, policy), *_about_budgets(policy))
        yield from ((("policies", name, *at), each) for at, each in found)


def _without_amount(policy: Policy) -> Iterator[tuple[Location, str]]:
    """A budget that only counts requests needs none."""
    if policy.amount:
        return
    if policy.approval_limits:
        yield ("approval_limits",), _ADD_AMOUNT
    if policy.amount_format:
        yield ("amount_format",), _ADD_AMOUNT
    for key, budget in (("budget", policy.budget), ("auto_budget", policy.auto_budget)):
        if budget and budget.amount is not None:
            yield (key, "amount"), _ADD_AMOUNT


def _unknown_entries(rules: Rules, policy: Policy) -> Iterator[tuple[Location, str]]:
    """A misspelt name would leave someone without a limit."""
    for entry in policy.approval_limits:
        at = ("approval_limits", entry)
        if role_in(entry) is not None:
            if not rules.people_named_by(entry, policy.team):
                yield at, f"nobody has the role in `{entry}`; give it to someone, or remove this limit"
        elif ":" in entry:
            yield at, f"`{entry}` cannot have a limit; write a name under `people`, or role:NAME"
        elif entry not in rules.people:
            hint = suggestion(entry, rules.people) or "; add them under `people`, or remove this limit"
            yield at, f"there is no person `{entry}`{hint}"


def _never_automatic(policy: Policy) -> Iterator[tuple[Location, str]]:
    """`mode: manual` that is written out is allowed: it is the brake, and an admin may switch the mode later."""
    if policy.auto_budget is None:
        return
    at = ("auto_budget",)
    if "mode" not in policy.model_fields_set:
        yield at, "this policy never approves by itself, so this never applies; add `mode: auto`, or remove this"
    elif policy.mode == "sampled" and policy.sample == 1:
        yield at, "`sample: 1` sends every request to people, so this never applies; lower `sample`, or remove this"
    elif policy.auto_budget.count == 0:
        yield (*at, "count"), "no request could be approved within this; raise it, or write `mode: manual` instead"


def _about_limits(rules: Rules, policy: Policy) -> Iterator[tuple[Location, str]]:
    limits = policy.approval_limits
    for role, of_role in limits.items():
        holders = rules.people_named_by(role, policy.team) if role_in(role) is not None else []
        for person in holders:
            if limits.get(person.key, of_role) > of_role:
                yield (
                    ("approval_limits", person.key),
                    f"the lowest limit wins, so `{role}` holds `{person.key}` to {of_role:f}; take that role from them",
                )
    entries = policy.all_approvers
    unlisted = [
        each for each in entries if role_in(each) is None and (is_group(each) or not rules.identify(each).listed)
    ]
    if limits and unlisted:
        yield (
            ("approval_limits",),
            f"whoever approves through `{unlisted[0]}` has no limit unless that account is under `people`; list them",
        )


def _about_budgets(policy: Policy) -> Iterator[tuple[Location, str]]:
    automatic = policy.auto_budget
    if automatic and policy.mode == "manual":
        yield ("auto_budget",), "with `mode: manual`, this applies only while an admin has switched the mode"
    if automatic and policy.budget and _is_never_reached(automatic, policy.budget):
        yield ("auto_budget",), "`budget` refuses a request before this sends it to people; make this the smaller"


def _is_never_reached(automatic: Budget, whole: Budget) -> bool:
    pairs = ((automatic.amount, whole.amount), (automatic.count, whole.count))
    is_looser = all(own is None or (other is not None and own >= other) for own, other in pairs)
    return is_looser and automatic.per <= whole.per
