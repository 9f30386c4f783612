"""What a reply means for an operation: done, refused, worth another try, or not known."""

import random
from typing import Any, NamedTuple

from nodgate_engine.calls import Reply, Verdict
from nodgate_engine.expressions import ExpressionError, evaluate
from nodgate_engine.operations.plan import Backoff, Plan
from nodgate_engine.operations.records import Operation, Outcome, Report, State
from nodgate_engine.ports import Connectors

SLOWEST_WRITE = 60.0
"""How long, on top of its step's timeout, a write may take to land after the gateway has stopped waiting for it."""
_BETWEEN_ROUNDS_OF_LOOKS = 15.0
_LONGEST_RETRY_AFTER = 3600.0
_NO_UPSTREAM = (502, 504)
_NO_REPLY: dict[str, Any] = {"status": None, "statusText": "", "headers": {}, "data": None}


class Next(NamedTuple):
    state: State
    wait: float = 0.0


def apply_reply(operation: Operation, reply: Reply, now: float, *, idempotent: bool) -> Next:
    """Update the operation's tries and outcome from a reply, and say where it goes next."""
    plan, tries, evidence = operation.plan, operation.tries, operation.evidence
    verdict, problem = classify_reply(operation, reply)
    evidence.reply, evidence.problem, evidence.lookup = reply.response, problem, None
    if verdict == "succeeded" or (verdict == "accepted" and not plan.is_write):
        evidence.reply = reply.response if tries.has_case else None
        return _part_done(operation, reply)
    if verdict == "accepted":
        operation.receipt, operation.outcome, tries.in_doubt = reply.response, Outcome(), True
        evidence.reply = None
        return Next("accepted")

    error = _error(operation, reply, problem)
    operation.outcome = Outcome(error=error)
    tries.failures += 1
    if verdict == "unknown" and plan.is_write:
        tries.in_doubt, tries.lands_by = True, now + plan.timeout + SLOWEST_WRITE
    safe_to_repeat = not tries.in_doubt or idempotent or plan.on_unknown == "resend"
    outage = verdict != "refused" and _is_outage(reply, repeatable=idempotent or not plan.is_write)
    if verdict != "refused" and safe_to_repeat and _may_resend(operation, error, outage=outage):
        return Next("pending", wait_before_retry(plan.backoff, tries.failures, reply.retry_after))
    tries.gave_up = outage and tries.patient
    # A later refusal says nothing of an earlier try whose answer was lost.
    return Next(mark_unknown(operation) if tries.in_doubt else "failed")


def is_idempotent(connectors: Connectors, plan: Plan) -> bool:
    """Whether the configuration says that the receiver applies a repeated idempotency key only once."""
    if plan.child or plan.by_caller:
        return False
    terms = connectors.terms(plan.call)
    return terms is not None and terms.idempotent


def is_safe_to_resend(connectors: Connectors, plan: Plan) -> bool:
    """Whether a write that may have been applied can be sent again, by its connector's word or its author's."""
    return plan.on_unknown == "resend" or is_idempotent(connectors, plan)


def _part_done(operation: Operation, reply: Reply) -> Next:
    tries = operation.tries
    tries.part, tries.failures, tries.in_doubt, tries.retry_until = tries.part + 1, 0, False, None
    operation.outcome = Outcome(response=reply.response)
    return Next("succeeded" if tries.part >= len(operation.plan.call.bodies) else "pending")


def mark_unknown(operation: Operation) -> State:
    """Where a write goes when it may have been applied, and cannot be sent again."""
    operation.tries.looks = 0
    return "reconciling" if operation.plan.lookup else "unknown"


def apply_report(operation: Operation, report: Report) -> State:
    """Take someone's word. The step's output has a status only if a real reply had one."""
    evidence = operation.evidence
    operation.tries.in_doubt, operation.tries.gave_up, evidence.report = False, False, report
    if report.outcome == "failed":
        operation.outcome = Outcome(error={"type": "ConnectorExecutionError", "message": report.reason})
    else:
        given = {} if report.result is None else {"data": report.result}
        operation.outcome = Outcome(response=known_result(operation) | given)
    return report.outcome


def known_result(operation: Operation) -> dict[str, Any]:
    """What is known of the step's output, should the write turn out to have been applied."""
    reply = operation.evidence.reply
    return (reply if reply and reply["status"] < 300 else None) or operation.receipt or _NO_REPLY


def apply_lookup(operation: Operation, reply: Reply, asked_at: float) -> Next:
    """The same for an answer to `reconcile`. The operation's own state means "look again"."""
    lookup, tries = operation.plan.lookup, operation.tries
    tries.looks += 1
    operation.evidence.lookup = reply.response
    finding, problem = _finding(operation, reply)
    if finding == "succeeded":
        return _part_done(operation, reply)
    error = _error(operation, reply, problem)
    patient = lookup and (finding == "absent" or _condition_allows(lookup.backoff, operation, error))
    if finding != "failed" and lookup and patient and tries.looks <= lookup.backoff.retries:
        return Next(operation.state, wait_before_retry(lookup.backoff, tries.looks, reply.retry_after))
    absent = finding == "absent" and not operation.receipt  # a receipt outweighs it
    if absent and tries.lands_by and asked_at < tries.lands_by:  # a slow write may still land
        tries.looks = 0
        return Next(operation.state, min(tries.lands_by - asked_at, _BETWEEN_ROUNDS_OF_LOOKS))
    may_resend = absent and _may_resend(operation, operation.outcome.error or error, outage=True)
    operation.outcome = Outcome(error=error)
    if finding == "failed" or absent:
        tries.in_doubt, tries.gave_up = False, absent and tries.patient and not may_resend
        return Next("pending" if may_resend else "failed")
    # The lookup's answer settled nothing, and in `details` it would pass for the write's own.
    operation.outcome = Outcome(error={"type": error["type"], "message": error["message"]})
    return Next("unknown")


def _finding(operation: Operation, reply: Reply) -> tuple[str, str]:
    lookup = operation.plan.lookup
    if lookup is None or reply.response is None or reply.verdict in ("not-applied", "unknown"):
        return "nothing", f"the outcome is unknown, and the lookup failed: {reply.problem}"
    tests = {"succeeded": lookup.succeeded_when, "failed": lookup.failed_when, "absent": lookup.absent_when}
    try:
        finding = next((name for name, test in tests.items() if holds(test, operation, response=reply.response)), None)
    except ExpressionError as error:
        return "nothing", f"the outcome is unknown, and the lookup's answer could not be judged: {error}"
    if finding is None:
        return "nothing", f"the outcome is unknown: the lookup's answer [{reply.response['status']}] settles nothing"
    return finding, f"the lookup found it {finding}"


def context_of(operation: Operation) -> dict[str, Any]:
    """What the plan's conditions and lookup can see."""
    part = operation.tries.part  # each part of a long message is sent under a key of its own
    key = f"{operation.id}.{part}" if part else operation.id
    own = {"id": operation.id, "idempotency_key": key, "receipt": operation.receipt}
    return operation.plan.facts | {"operation": own}


def wait_before_retry(backoff: Backoff, failures: int, retry_after: float | None = None) -> float:
    wait = min(backoff.longest, backoff.delay * backoff.multiplier ** (failures - 1))
    if backoff.jitter:
        wait *= random.uniform(0.5, 1)  # noqa: S311 - only spreads load
    return max(wait, min(retry_after or 0.0, _LONGEST_RETRY_AFTER))


def holds(condition: str | bool | None, operation: Operation, **names: Any) -> bool:
    return bool(condition) and evaluate(condition or False, context_of(operation) | names)


def classify_reply(operation: Operation, reply: Reply) -> tuple[Verdict, str]:
    plan = operation.plan
    if reply.response is None:
        return reply.verdict, reply.problem
    try:
        if holds(plan.succeeded_when, operation, response=reply.response):
            return "succeeded", ""
        if holds(plan.refused_when, operation, response=reply.response):
            return "refused", f"[{reply.response['status']}] the answer matches `refused-when`"
    except ExpressionError as error:
        return "unknown", f"the answer could not be judged: {error}"
    if plan.succeeded_when and reply.verdict == "succeeded":
        return "unknown", f"[{reply.response['status']}] the answer does not match `succeeded-when`"
    return reply.verdict, reply.problem


def _is_outage(reply: Reply, *, repeatable: bool) -> bool:
    """The receiver is down or busy, and trying for longer can do no harm."""
    unreached = reply.response is None or reply.response["status"] in _NO_UPSTREAM
    return reply.verdict == "not-applied" or (reply.verdict == "unknown" and unreached and repeatable)


def _may_resend(operation: Operation, error: dict[str, Any], *, outage: bool) -> bool:
    backoff, tries = operation.plan.backoff, operation.tries
    in_bounds = tries.failures <= backoff.retries or (outage and tries.keeps_trying)
    return in_bounds and _condition_allows(backoff, operation, error)


def _condition_allows(backoff: Backoff, operation: Operation, error: dict[str, Any]) -> bool:
    try:
        return backoff.condition is None or holds(backoff.condition, operation, error=error)
    except ExpressionError:
        return False


def _error(operation: Operation, reply: Reply, problem: str) -> dict[str, Any]:
    if operation.tries.part:
        problem += f" ({operation.tries.part} of {len(operation.plan.call.bodies)} parts were sent)"
    error = {"type": "TimeoutError" if reply.timed_out else "ConnectorExecutionError", "message": problem}
    return error | ({"details": reply.response} if reply.response else {})
