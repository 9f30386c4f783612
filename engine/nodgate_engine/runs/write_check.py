"""The check before a write is sent: is it still covered by what people approved?"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

from nodgate_engine.approvals import actions, excerpts, lifecycle, requests
from nodgate_engine.approvals.actions import slots_of
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import Request
from nodgate_engine.calls import MAY_ONLY_READ, ONLY_READ, SLACK_APP, Call, ConnectorTerms
from nodgate_engine.cards import Change
from nodgate_engine.directory import Lookups
from nodgate_engine.errors import StepError, Unavailable
from nodgate_engine.expressions import lookup, parse_path
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.plan import Plan, Watch
from nodgate_engine.operations.records import Operation, Outcome
from nodgate_engine.ports import Connectors
from nodgate_engine.runs import lineage, records
from nodgate_engine.runs.config import EngineConfig
from nodgate_engine.runs.records import Run
from nodgate_engine.store import Tx
from nodgate_engine.values import dump_json, fingerprint
from nodgate_engine.workflow.checks import cover
from nodgate_engine.workflow.definition import Definition
from nodgate_engine.workflow.steps import Child, Gate, Remote

_WATCH_TIMEOUT = 15.0
_SENT = ("where", "headers", "text")


class WriteCheck(NamedTuple):
    approvals: list[Request]
    objection: Outcome | None = None


def check_write(tx: Tx, setup: EngineConfig, lookups: Lookups, operation: Operation) -> WriteCheck:
    """Raises StepError if no approval could make this call right, and Unavailable if a fact cannot be had."""
    plan, call = operation.plan, operation.plan.call
    if operation.altered:
        raise StepError("ApprovalError", "this call was altered in the database, so it is not sent; start a new run")
    if (terms := _terms(setup, operation)) is None:
        raise StepError("ConnectorError", f"the configuration no longer allows a call to {call.where}")
    approvals = [_load_approval(tx, request_id, operation) for request_id in plan.approvals]
    if any(request.run_id != operation.run_id for request in approvals):
        raise StepError("ApprovalError", "this run was altered in the database: it holds another run's approval")
    above = [(launch, requests.load(tx, each)) for launch in lineage.launches(tx, plan) for each in launch.approvals]
    inherited = [request for _, request in above]
    # Tries are not sealed, so their word that a message has begun must not be a way round the checks below.
    if (part := operation.tries.part) and (
        not 0 < part < len(call.bodies) or any(each.altered for each in approvals + inherited)
    ):
        raise StepError("ApprovalError", "this call was altered in the database, so it is not sent; start a new run")
    require_gate(tx, setup, operation, terms, approvals + inherited)
    # Half a message is worse than a whole one, so a message that has begun is finished, if to the same place.
    # A compensation needs no fresh approval: it must not be blocked by the very change that made it needed.
    is_checked = not operation.tries.part and not plan.undoes
    binding = lineage.binding(approvals)
    # A proof names only those who stand behind this very write.
    outdated = {request.id for request in approvals + inherited if request.altered}
    for request in approvals if is_checked else ():
        changes = lifecycle.lapses(tx, setup.rules, request, lookups)
        changes += actions.differences(request, operation.step, call, terms.target)
        if not changes and request.id in plan.amended_since and _had_a_slot(request, operation.step):
            changes.append(Change(kind="action", name=operation.step))
        if request.intent.definition_hash != plan.definition_hash:
            changes.append(Change(kind="definition"))
        if changes and request.id not in binding:
            outdated.add(request.id)
            changes = []
        moved, fresh_reads = _watched(setup, lookups, request, plan)
        if changes := changes + moved:
            return WriteCheck(approvals, Outcome(voided=request.id, changes=tuple(changes), fresh_reads=fresh_reads))
    if call.target != terms.target:
        raise StepError("ConnectorError", f"the target of {call.where} has changed since the step was recorded")
    if is_checked and plan.launched_by:
        outdated.update(_check_child(tx, setup, lookups, operation, above))
    return WriteCheck([request for request in approvals + inherited if request.id not in outdated])


def _load_approval(tx: Tx, request_id: str, operation: Operation) -> Request:
    """As much of the request as the checks on this operation look at."""
    plan = operation.plan
    if plan.undoes:
        return excerpts.load(tx, request_id)
    if request_id in plan.amended_since:
        return requests.latest(tx, request_id)
    return excerpts.load_for_write(tx, request_id, operation.step, operation.id, plan.call)


def _had_a_slot(request: Request, step: str) -> bool:
    shown = [action for action in request.intent.actions if action.step == step]
    return any(slot.field in _SENT for each in slots_of(request.intent, shown) for slot in each)


def _check_child(
    tx: Tx, setup: EngineConfig, lookups: Lookups, operation: Operation, above: list[tuple[Plan, Request]]
) -> list[str]:
    """A child cannot ask its parent's approvers again, so a lapse fails the step. Gives the forms that are outdated."""
    run, step, call = records.load(tx, operation.run_id), operation.step, operation.plan.call
    lineage.check_shown(tx, run, step, call)
    binding, outdated = lineage.binding([request for _, request in above]), []
    for launch, request in above:
        lapsed = lifecycle.lapses(tx, setup.rules, request, lookups)
        if (lapsed and request.id in binding) or _watched(setup, lookups, request, launch)[0]:
            raise StepError("ApprovalError", "the calling workflow's approval has lapsed; start a new run")
        if lapsed or not lineage.has_shown(request, run, step, call):
            outdated.append(request.id)
    return outdated


def _watched(
    setup: EngineConfig, lookups: Lookups, request: Request, plan: Plan
) -> tuple[list[Change], dict[str, Any]]:
    """The watched values that differ from those approved, and the fresh answers that hold them."""
    changes, fresh_reads = [], {}
    for watch in (watch for watch in plan.watches if watch.request_id == request.id):
        response = lookups.afresh(("watch", dump_json(watch.call)), partial(_read_again, setup.connectors, watch))
        if moved := _moved(watch, request.intent.watched, response):
            changes += moved
            fresh_reads[watch.step] = response
    return changes, fresh_reads


def _terms(setup: EngineConfig, operation: Operation) -> ConnectorTerms | None:
    if operation.plan.by_caller:
        return ConnectorTerms(target=operation.plan.call.target)
    if operation.plan.child is None:
        return setup.connectors.terms(operation.plan.call)
    workflow = setup.workflows.get(operation.plan.child.workflow_id)
    return ConnectorTerms(target=workflow.hash) if workflow else None


async def _read_again(connectors: Connectors, watch: Watch) -> dict[str, Any]:
    if connectors.terms(watch.call) is None:
        raise Unavailable(f"the configuration no longer allows the watched read `{watch.step}`")
    reply = await connectors.send(watch.call, 0, None, _WATCH_TIMEOUT, None)
    if reply.response is None or reply.verdict in ("not-applied", "unknown"):
        raise Unavailable(f"the watched read `{watch.step}` failed: {reply.problem}")
    return reply.response


def _moved(watch: Watch, approved: dict[str, Any], response: dict[str, Any]) -> list[Change]:
    if response["status"] >= 300:
        message = f"[{response['status']}] the watched read `{watch.step}` is now refused, so nothing was sent"
        raise StepError("ApprovalError", message)
    present = {path: lookup(response, parse_path(path)[3:]) for path in watch.paths}
    return [
        Change(kind="value", name=path, before=dump_json(approved[path]), after=dump_json(value))
        for path, value in present.items()
        if fingerprint(approved[path]) != fingerprint(value)
    ]


def require_gate(
    tx: Tx, setup: EngineConfig, operation: Operation, terms: ConnectorTerms, answered: Sequence[Request]
) -> None:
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


def require_usable_policy(tx: Tx, setup: EngineConfig, run: Run, definition: Definition, request: Request) -> None:
    """Nobody is asked for a write that its connector is sure to refuse. Routing settles a gate's policy only now."""
    for action in (action for action in request.intent.actions if action.connector and not action.conditional):
        call = Call(path="", lane="", **action.model_dump(include={"connector", "target", "method", "where"}))
        if (terms := setup.connectors.terms(call)) and terms.requires_policy:
            above = [requests.load(tx, each) for each in lineage.answered_above(run)]
            possible = _policies([request, *above]) | _policies_to_come(setup, definition, request)
            _require_policy(action.connector, terms, action.step, possible)


def _policies(answered: Iterable[Request]) -> set[str]:
    return {request.policy for request in answered if request.question.is_approval}


def _policies_to_come(setup: EngineConfig, definition: Definition, request: Request) -> set[str]:
    later = [definition.by_name[name] for name in request.intent.covered_steps if name != request.intent.step]
    if any(isinstance(step, Child) for step in later):
        return set(setup.rules.policies)  # a child's own gate may have any
    return {name for step in later if isinstance(step, Gate) for name in _may_use(setup.rules, step)}


def _may_use(rules: Rules, gate: Gate) -> list[str]:
    own = gate.with_.policy or "default"
    return [own, *(rule.policy for rule in rules.routing if own in rule.instead_of)] if gate.is_approval else []


def _require_policy(connector: str | None, terms: ConnectorTerms, step: str, given: set[str]) -> None:
    if given.isdisjoint(terms.requires_policy):
        needed = " or ".join(f"`{name}`" for name in terms.requires_policy)
        message = f"connector `{connector}` takes writes only after an approval under the policy {needed}"
        raise StepError("PolicyError", f"{message}; put such a gate before step `{step}`")


def _is_plain_notice(tx: Tx, setup: EngineConfig, run: Run, operation: Operation) -> bool:
    if operation.plan.call.connector != SLACK_APP or operation.plan.definition_hash != run.definition_hash:
        return False
    definition = records.definition_of(tx, run, setup.workflows)
    step = definition.by_name[operation.step]
    return isinstance(step, Remote) and cover.callers_value(definition, step) is None


def _allowance(connector: str | None) -> str:
    if connector is None:
        return "send it through a connector that has `unapproved_writes: true`"
    if connector == SLACK_APP:
        return "leave the caller's values out of it, or have the admin set `slack.unapproved_writes: true`"
    return f"have the admin set `connectors.{connector}.unapproved_writes: true`"
