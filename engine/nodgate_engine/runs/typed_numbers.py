"""Keeps a number that someone types into a form from getting past the limits and budgets of a gate.

The amount is frozen before anyone answers, so it cannot stand for a write that takes a number from the answer.
"""

from collections.abc import Collection, Iterator
from typing import Any

from nodgate_engine.approvals import amounts
from nodgate_engine.approvals.policy import Policy
from nodgate_engine.expressions import Path, template_reads
from nodgate_engine.messages import message
from nodgate_engine.runs.amendments import derived_from
from nodgate_engine.runs.context import overlaps
from nodgate_engine.workflow.definition import Definition
from nodgate_engine.workflow.steps import Remote, WaitForInput

_NO_NUMBERS = {"string", "boolean", "null"}


def require_none_sent(policy_name: str, policy: Policy, definition: Definition, covered: Collection[str]) -> None:
    """Raises StepError if, among a gate and the steps that it covers, there is such a form and such a write."""
    if policy.amount is None or not _limits_amounts(policy):
        return
    steps = [definition.by_name[name] for name in covered]
    writes = [step for step in steps if isinstance(step, Remote) and step.is_write]
    for form in (step for step in steps if isinstance(step, WaitForInput)):
        for field, paths in _numbers_of(form):
            derived = derived_from(definition, paths)
            if write := next((each for each in writes if overlaps(template_reads(each.request), derived)), None):
                problem = message(
                    "step `{step}` sends `{field}` from the form `{form}`, which is answered after that is read; put"
                    " the form before the gate, under a policy with no `amount`, and take the amount from its answer",
                    step=write.name,
                    field=field,
                    form=form.name,
                )
                raise amounts.refusal(policy_name, policy.amount, problem)


def _limits_amounts(policy: Policy) -> bool:
    budgets = (policy.budget, policy.auto_budget)
    return bool(policy.approval_limits) or any(each and each.amount is not None for each in budgets)


def _numbers_of(form: WaitForInput) -> Iterator[tuple[str, list[Path]]]:
    """The fields that could hold a number, each with the paths at which later steps read it."""
    output = ("steps", form.name, "output")
    fields = form.with_.form.get("properties")
    if not fields:  # any object is taken
        yield "response", [output]
        return
    for name, field in fields.items():
        if _may_hold_a_number(field):
            yield name, [(*output, name), (*output, "response", name)]


def _may_hold_a_number(field: Any) -> bool:
    if not isinstance(field, dict):
        return True
    if "enum" in field:
        return not all(each is None or isinstance(each, str | bool) for each in field["enum"])
    if field.get("type") == "array":
        return _may_hold_a_number(field.get("items"))
    kinds = field.get("type", "number")
    return not set(kinds if isinstance(kinds, list) else [kinds]) <= _NO_NUMBERS
