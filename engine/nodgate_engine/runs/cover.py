"""Whether a connector takes a write, given the gates that were answered before it."""

from collections.abc import Iterable, Sequence

from nodgate_engine.approvals import requests
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import Request
from nodgate_engine.calls import MAY_ONLY_READ, ONLY_READ, SLACK_APP, Call, Terms
from nodgate_engine.errors import StepError
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import Operation
from nodgate_engine.runs import lineage, records
from nodgate_engine.runs.records import Run
from nodgate_engine.runs.setup import Setup
from nodgate_engine.store import Tx
from nodgate_engine.workflow import notices
from nodgate_engine.workflow.definition import Definition
from nodgate_engine.workflow.steps import Child, Gate, Remote


def require(tx: Tx, setup: Setup, operation: Operation, terms: Terms, answered: Sequence[Request]) -> None:
    """`answered` has the requests above the operation, in its own run and in those that called it."""
    plan, call = operation.plan, operation.plan.call
    # A workflow's own word that a POST only reads must not open a guarded connector.
    if terms.requires_policy and (plan.is_write or call.method not in ONLY_READ):
        _require_policy(call.connector, terms, operation.step, _policies(answered))
    writes = (plan.is_write or call.method not in MAY_ONLY_READ) and not plan.child
    # A message that has begun is finished.
    if not writes or answered or terms.unapproved_writes or operation.tries.part:
        return
    run = records.load(tx, operation.run_id)
    original = operations.load(tx, plan.undoes.operation) if plan.undoes else operation
    if not lineage.is_chosen_by_a_no(tx, setup.rules, run, original) and not _is_plain_notice(
        tx, setup, run, operation
    ):
        problem = f"no gate covers the write `{operation.step}`, so it was not sent"
        raise StepError("PolicyError", f"{problem}; put a gate before it, or {_allowance(call.connector)}")


def require_usable(tx: Tx, setup: Setup, run: Run, definition: Definition, request: Request) -> None:
    """Nobody is asked for a write that its connector is sure to refuse. Routing settles a gate's policy only now."""
    for action in (action for action in request.intent.actions if action.connector and not action.conditional):
        call = Call(path="", lane="", **action.model_dump(include={"connector", "target", "method", "where"}))
        if (terms := setup.connectors.terms(call)) and terms.requires_policy:
            above = [requests.load(tx, each) for each in lineage.answered_above(run)]
            possible = _policies([request, *above]) | _policies_to_come(setup, definition, request)
            _require_policy(action.connector, terms, action.step, possible)


def _policies(answered: Iterable[Request]) -> set[str]:
    return {request.policy for request in answered if request.question.is_approval}


def _policies_to_come(setup: Setup, definition: Definition, request: Request) -> set[str]:
    later = [definition.by_name[name] for name in request.intent.covered_steps if name != request.intent.step]
    if any(isinstance(step, Child) for step in later):
        return set(setup.rules.policies)  # a child's own gate may have any
    return {name for step in later if isinstance(step, Gate) for name in _may_use(setup.rules, step)}


def _may_use(rules: Rules, gate: Gate) -> list[str]:
    own = gate.with_.policy or "default"
    return [own, *(rule.policy for rule in rules.routing if own in rule.instead_of)] if gate.is_approval else []


def _require_policy(connector: str | None, terms: Terms, step: str, given: set[str]) -> None:
    if given.isdisjoint(terms.requires_policy):
        needed = " or ".join(f"`{name}`" for name in terms.requires_policy)
        message = f"connector `{connector}` takes writes only after an approval under the policy {needed}"
        raise StepError("PolicyError", f"{message}; put such a gate before step `{step}`")


def _is_plain_notice(tx: Tx, setup: Setup, run: Run, operation: Operation) -> bool:
    if operation.plan.call.connector != SLACK_APP or operation.plan.definition_hash != run.definition_hash:
        return False
    definition = records.definition_of(tx, run, setup.workflows)
    step = definition.by_name[operation.step]
    return isinstance(step, Remote) and notices.callers_value(definition, step) is None


def _allowance(connector: str | None) -> str:
    if connector is None:
        return "send it through a connector that has `unapproved_writes: true`"
    if connector == SLACK_APP:
        return "leave the caller's values out of it, or have the admin set `slack.unapproved_writes: true`"
    return f"have the admin set `connectors.{connector}.unapproved_writes: true`"
