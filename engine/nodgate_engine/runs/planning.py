"""Turns an http step into the plan of an operation."""

from typing import Any

from nodgate_engine.expressions import condition_reads, lookup, parse_path
from nodgate_engine.operations.records import Backoff, Plan, Watch
from nodgate_engine.ports import Connectors
from nodgate_engine.runs.context import excerpt
from nodgate_engine.runs.records import Grant
from nodgate_engine.runs.scope import Place
from nodgate_engine.runs.walker import Walker
from nodgate_engine.workflow.steps import Http, Retry

DEFAULT_TIMEOUT = 30.0


def plan(walker: Walker, connectors: Connectors, step: Http, place: Place) -> Plan:
    context = walker.context(place)
    backoff = backoff_of(walker.handling(step, place).retry)
    conditions = (step.effect.succeeded_when, step.effect.refused_when, backoff.condition)
    approvals = [grant for grant in walker.checkpoint.grants if grant.verdict == "approved" and step.is_write]
    return Plan(
        call=connectors.prepare(step.connector_id, step.type, step.with_.request, context),
        is_write=step.is_write,
        timeout=step.timeout or step.with_.timeout or DEFAULT_TIMEOUT,
        backoff=backoff,
        succeeded_when=step.effect.succeeded_when,
        refused_when=step.effect.refused_when,
        on_unknown=step.effect.on_unknown,
        facts=excerpt(context, (path for text in conditions if text for path in condition_reads(text))),
        approvals=tuple(grant.request_id for grant in approvals if grant.request_id),
        watches=tuple(watch for grant in approvals for watch in _watches(walker, grant, context)),
    )


def backoff_of(retry: Retry | None) -> Backoff:
    if retry is None:
        return Backoff()
    exponential = retry.strategy == "exponential"
    delay = retry.delay if retry.delay is not None else float(exponential)
    return Backoff(
        retries=retry.max_attempts,
        delay=delay,
        multiplier=retry.multiplier if exponential else 1,
        longest=retry.max_delay or max(delay, 3600),
        jitter=retry.jitter,
        condition=retry.condition,
    )


def _watches(walker: Walker, grant: Grant, context: dict[str, Any]) -> list[Watch]:
    by_step: dict[str, dict[str, Any]] = {}
    for text in walker.definition.gate(grant.step).with_.watch:
        path = parse_path(text)
        by_step.setdefault(str(path[1]), {})[text] = lookup(context, path)
    reads = walker.checkpoint.reads
    return [
        Watch(request_id=grant.request_id or "", step=name, call=reads[name], values=values)
        for name, values in by_step.items()
        if name in reads  # a read that was skipped showed nothing, so nothing can differ
    ]
