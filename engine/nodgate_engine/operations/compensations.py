"""Compensations: registered with the success that they offset, and run in order if the run fails."""

from collections.abc import Sequence
from typing import Any

from nodgate_engine.errors import StepError
from nodgate_engine.expressions import ExpressionError, lookup, template_reads
from nodgate_engine.operations import addresses
from nodgate_engine.operations.plans import Handler, Plan, Undoing
from nodgate_engine.operations.records import Operation
from nodgate_engine.ports import Connectors

SETTLED = ("succeeded", "skipped", "cancelled")


def id_for(original: Operation) -> str:
    return f"{original.id}_undo"


def plan_for(connectors: Connectors, original: Operation, handler: Handler, rank: int) -> Plan:
    """A handler that cannot be rendered is registered all the same, and becomes a case if it is ever needed."""
    plan, result = original.plan, original.outcome.response
    facts = plan.facts | {"steps": plan.facts.get("steps", {}) | {original.step: {"output": result}}}
    context = facts | {"operation": {"id": id_for(original), "idempotency_key": id_for(original)}}
    try:
        _require_result(original.step, handler, context)
        addresses.require_whole(handler.params, context)
        call, problem = connectors.prepare(handler.connector, "http", handler.params, context), ""
    except (StepError, ExpressionError) as error:
        nothing = {"where": f"the compensation of `{original.step}`", "method": "", "text": "", "bodies": (None,)}
        call, problem = plan.call.model_copy(update=nothing), f"the compensation could not be prepared: {error}"
    undoing = Undoing(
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


def _require_result(step: str, handler: Handler, context: dict[str, Any]) -> None:
    # A refund that names no charge might be taken to mean any.
    for path in template_reads(handler.params):
        if path[:3] == ("steps", step, "output") and lookup(context, path) in (None, ""):
            raise StepError("ValidationError", f"`{'.'.join(map(str, path))}` is not in the step's result")


def ready(compensations: Sequence[tuple[Operation, Undoing]]) -> list[Operation]:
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
