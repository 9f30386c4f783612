"""Reads a request's amount at its gate, and works it out for `nodgate policy explain`."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from nodgate_engine.approvals.amount_settings import MOST_DIGITS, Budget, is_too_long, plain, written
from nodgate_engine.approvals.approvers import Approvers
from nodgate_engine.approvals.policy import Policy, Rules
from nodgate_engine.errors import StepError
from nodgate_engine.expressions import ExpressionError, render
from nodgate_engine.expressions.conditions import strict_problem
from nodgate_engine.expressions.values import kind_of
from nodgate_engine.messages import message

BAD_AMOUNT = "AmountError"
"""The type of the error of a gate whose amount cannot be read."""


def read(policy_name: str, expression: str, context: Mapping[str, Any]) -> str | None:
    """The amount as it is stored. None if it depends on a value that is not known yet, or cannot be relied on.

    Raises StepError for anything but a number from zero up. A filter may not turn a missing value into one.
    """
    try:
        problem = strict_problem(expression, context)
        if problem == "":
            return None
        value: Any = None if problem else render(expression, context)
    except ExpressionError as error:
        raise refusal(policy_name, expression, str(error)) from None
    if problem := problem or _problem_with(value):
        raise refusal(policy_name, expression, problem)
    return plain(_as_decimal(value))


def refusal(policy_name: str, expression: str, problem: str) -> StepError:
    text = message(
        "the policy `{policy}` takes its amount from `{expression}`, and {problem}",
        policy=policy_name,
        expression=expression.removeprefix("${{").removesuffix("}}").strip(),
        problem=problem,
    )
    return StepError(BAD_AMOUNT, text)


def _problem_with(value: Any) -> str | None:
    """It never quotes the value, which may be a secret."""
    if value is None:
        return message("that is missing; give it as a number, such as 12900")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return message("that is {kind}; give it as a number, such as 12900", kind=kind_of(value))
    if value < 0:
        return message("that is negative; give a number from 0 up")
    if is_too_long(_as_decimal(value)):
        return message("that has more than {most} digits on one side of the point", most=MOST_DIGITS)
    return None


def _as_decimal(number: float) -> Decimal:
    """A fraction is taken as it was written, so 0.1 is one tenth and not the double nearest to that."""
    return Decimal(number) if isinstance(number, int) else Decimal(repr(number))


# Explaining a gate


class Explained(NamedTuple):
    amount: Decimal | None
    details: dict[str, Any]


def explain(rules: Rules, policy_name: str, context: Mapping[str, Any]) -> Explained:
    """What the gate would read, as far as that is known before any step has run."""
    policy = rules.policies[policy_name]
    value = None
    problem = None
    try:
        value = read(policy_name, policy.amount, context) if policy.amount else None
    except StepError as error:
        problem = str(error)
    amount = None if value is None else Decimal(value)
    details = {
        "amount_from": policy.amount,
        "amount": value,
        "amount_text": None if amount is None else written(amount, policy.amount_format),
        "amount_problem": problem,
        "budget": _described(policy, policy.budget, amount),
        "auto_budget": _described(policy, policy.auto_budget, amount),
    }
    return Explained(amount, details)


def is_never_automatic(policy: Policy, amount: Decimal) -> bool:
    return policy.auto_budget is not None and _is_above(policy.auto_budget, amount)


def above_their_limits(approvers: Approvers) -> list[dict[str, str]]:
    """The approvers whose yes would not count, each with their limit."""
    policy = approvers.policy
    asked = approvers.recipients(policy.all_approvers) if policy.approval_limits else []
    limits = ((each.person.name, approvers.limit_of(each.person)) for each in asked)
    return [
        {"name": name, "limit": written(limit, policy.amount_format)}
        for name, limit in limits
        if limit is not None and approvers.amount > limit
    ]


def _described(policy: Policy, budget: Budget | None, amount: Decimal | None) -> dict[str, Any] | None:
    if budget is None:
        return None
    return {
        "amount": None if budget.amount is None else written(budget.amount, policy.amount_format),
        "count": budget.count,
        "per": budget.period,
        "is_exceeded": amount is not None and _is_above(budget, amount),
    }


def _is_above(budget: Budget, amount: Decimal) -> bool:
    return budget.amount is not None and amount > budget.amount
