"""Compensations: registered with the success that they offset, and run in order if the run fails."""

from collections.abc import Sequence
from typing import Any

from nodgate_engine.errors import StepError
from nodgate_engine.expressions import ExpressionError, Path, lookup, template_reads
from nodgate_engine.operations import plan as operation_plan
from nodgate_engine.operations.plan import Backoff, Compensation, CompensationTemplate, Ordering, Plan
from nodgate_engine.operations.records import Operation
from nodgate_engine.ports import Connectors

SETTLED = ("succeeded", "skipped", "cancelled")


def id_for(original: Operation) -> str:
    return f"{original.id}_undo"


def plan_for(connectors: Connectors, original: Operation, handler: CompensationTemplate, rank: int) -> Plan:
    """A handler that cannot be rendered is registered all the same, and becomes a case if it is ever needed."""
    plan, result = original.plan, original.outcome.response
    facts = plan.facts | {"steps": plan.facts.get("steps", {}) | {original.step: {"output": result}}}
    context = facts | {"operation": {"id": id_for(original), "idempotency_key": id_for(original)}}
    try:
        # A refund that names no charge might be taken to mean any.
        if lacking := missing_fields(original, result):
            raise StepError(
                "ValidationError", f"`steps.{original.step}.output.{min(lacking)}` is not in the step's result"
            )
        operation_plan.require_complete_url(handler.params, context)
        call, problem = connectors.prepare(handler.connector, "http", handler.params, context), ""
    except (StepError, ExpressionError) as error:
        nothing = {"where": f"the compensation of `{original.step}`", "method": "", "text": "", "bodies": (None,)}
        call, problem = plan.call.model_copy(update=nothing), f"the compensation could not be prepared: {error}"
    undoing = Compensation(
        operation=original.id,
        result=result,
        ordering=handler.ordering,
        notify=handler.notify,
        rank=rank,
        only_a_notice=plan.irreversible,
        problem=problem,
    )
    return Plan(
        call=call,
        is_write=True,
        definition_hash=plan.definition_hash,
        timeout=handler.timeout,
        backoff=handler.backoff,
        facts=facts if handler.lookup or handler.backoff.condition else {},
        approvals=plan.approvals,
        lookup=handler.lookup,
        undoes=undoing,
    )


def plan_for_child(original: Operation, rank: int) -> Plan:
    """Has the run that a step started send its own compensations."""
    plan, ordering = original.plan, Ordering(priority=0, after=(), independent=False)
    result = {"executionId": (original.receipt or {})["executionId"]}
    return Plan(
        call=plan.call.model_copy(update={"method": "UNDO", "text": ""}),
        is_write=True,
        definition_hash=plan.definition_hash,
        timeout=plan.timeout,
        backoff=Backoff(),
        approvals=plan.approvals,
        child=plan.child,
        undoes=Compensation(
            operation=original.id, result=result, ordering=ordering, notify=(), rank=rank, only_a_notice=False
        ),
    )


def missing_fields(original: Operation, result: dict[str, Any] | None) -> dict[str, Path]:
    """What a write's compensation reads from its output and this result lacks, by names such as `data.id`."""
    handler, own = original.plan.handler, ("steps", original.step, "output")
    paths = [path[3:] for path in template_reads(handler.params) if path[:3] == own] if handler else []
    lacking = {".".join(map(str, path)): path for path in paths if path and lookup(result, path) in (None, "")}
    return dict(sorted(lacking.items()))


def standing(everything: Sequence[Operation]) -> list[Operation]:
    """Of a run's operations, the confirmed writes that no compensation has taken back."""
    undoings = [each.plan.undoes for each in everything if each.state == "succeeded"]
    undone = {undoing.operation for undoing in undoings if undoing and not undoing.only_a_notice}
    left = [each for each in everything if each.plan.is_write and not each.plan.undoes and each.id not in undone]
    return [each for each in left if each.state == "succeeded" or each.tries.part]


def ready(compensations: Sequence[tuple[Operation, Compensation]]) -> list[Operation]:
    """Those to start now: dependencies first, then by priority, then the latest first."""
    unsettled = [pair for pair in compensations if pair[0].state not in SETTLED]
    blocking = any(each.state != "registered" and not undoing.ordering.independent for each, undoing in unsettled)
    steps_left = {each.step for each, _ in unsettled}
    waiting = [pair for pair in unsettled if pair[0].state == "registered"]
    chosen = []
    for each, undoing in sorted(waiting, key=lambda pair: (-pair[1].ordering.priority, -pair[1].rank)):
        independent = undoing.ordering.independent
        if not steps_left.intersection(undoing.ordering.after) and (independent or not blocking):
            chosen.append(each)
            blocking |= not independent
    return chosen
