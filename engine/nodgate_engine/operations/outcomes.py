"""What a reply means for an operation: done, refused, worth another try, or not known.

Each `apply_` function updates the operation's tries, evidence and outcome, and returns its next state.
"""

import random
from typing import Any, NamedTuple

from nodgate_engine import long_work
from nodgate_engine.calls import Reply, Verdict
from nodgate_engine.expressions import ExpressionError, evaluate
from nodgate_engine.operations.plan import Backoff, Plan
from nodgate_engine.operations.records import Operation, Outcome, Report, State
from nodgate_engine.ports import Connectors

SLOWEST_WRITE = 60.0
"""How long, on top of its step's timeout, a write may take to land after the gateway has stopped waiting for it."""
_LONGEST_RETRY_AFTER = 3600.0
_NO_UPSTREAM = (502, 504)
_NO_REPLY: dict[str, Any] = {"status": None, "statusText": "", "headers": {}, "data": None}


class Next(NamedTuple):
    """The state that an operation goes to, and how long to wait before its next try or lookup."""

    state: State
    wait: float = 0.0


def apply_reply(operation: Operation, reply: Reply, now: float, *, idempotent: bool) -> Next:
    """Take in the reply to a send."""
    verdict, problem = classify_reply(operation, reply)
    evidence = operation.evidence
    evidence.problem = problem
    evidence.lookup = None
    if verdict == "succeeded" or (verdict == "accepted" and not operation.plan.is_write):
        evidence.reply = reply.response if operation.tries.has_case else None
        return apply_success(operation, reply)
    if verdict == "accepted":
        evidence.reply = None
        operation.receipt = reply.response
        operation.outcome = Outcome()
        operation.tries.in_doubt = True
        return Next("accepted")
    evidence.reply = reply.response

    plan = operation.plan
    tries = operation.tries
    error = error_of(operation, reply, problem)
    operation.outcome = Outcome(error=error)
    tries.failures += 1
    if verdict == "unknown" and plan.is_write:
        tries.in_doubt = True
        tries.lands_by = now + plan.timeout + SLOWEST_WRITE
    safe_to_repeat = not tries.in_doubt or idempotent or plan.on_unknown == "resend"
    outage = verdict != "refused" and _is_outage(reply, repeatable=idempotent or not plan.is_write)
    if verdict != "refused" and safe_to_repeat and may_retry(operation, error, outage=outage):
        return Next("pending", wait_before_retry(plan.backoff, tries.failures, reply.retry_after))
    tries.gave_up = outage and tries.patient
    # A later refusal says nothing of an earlier try whose answer was lost.
    return Next(mark_unknown(operation) if tries.in_doubt else "failed")


def apply_success(operation: Operation, reply: Reply) -> Next:
    """The part that was being sent has arrived. Most operations have only one."""
    tries = operation.tries
    tries.part += 1
    tries.failures = 0
    tries.in_doubt = False
    tries.retry_until = None
    operation.outcome = Outcome(response=reply.response)
    return Next("succeeded" if tries.part >= len(operation.plan.call.bodies) else "pending")


def apply_report(operation: Operation, report: Report) -> State:
    """Take someone's word. The step's output has a status only if a real reply had one."""
    operation.tries.in_doubt = False
    operation.tries.gave_up = False
    operation.evidence.report = report
    if report.outcome == "failed":
        operation.outcome = Outcome.of_problem(report.reason)
    else:
        given = {} if report.result is None else {"data": report.result}
        operation.outcome = Outcome(response=known_result(operation) | given)
    return report.outcome


def mark_unknown(operation: Operation) -> State:
    """Where a write goes when it may have been applied, and cannot be sent again."""
    operation.tries.looks = 0
    return "reconciling" if operation.plan.lookup else "unknown"


def classify_reply(operation: Operation, reply: Reply) -> tuple[Verdict, str]:
    """The connector's verdict and problem, unless the step's `succeeded-when` or `refused-when` overrules them."""
    plan = operation.plan
    if reply.response is None:
        return reply.verdict, reply.problem
    try:
        if holds(plan.succeeded_when, operation, response=reply.response):
            return "succeeded", ""
        if holds(plan.refused_when, operation, response=reply.response):
            return "refused", f"[{reply.status}] the answer matches `refused-when`"
    except ExpressionError as error:
        return "unknown", f"the answer could not be judged: {error}"
    if plan.succeeded_when and reply.verdict == "succeeded":
        return "unknown", f"[{reply.status}] the answer does not match `succeeded-when`"
    return reply.verdict, reply.problem


def known_result(operation: Operation) -> dict[str, Any]:
    """What is known of the step's output, should the write turn out to have been applied."""
    reply = operation.evidence.reply
    if reply and reply["status"] < 300:
        return reply
    return operation.receipt or _NO_REPLY


def error_of(operation: Operation, reply: Reply, problem: str) -> dict[str, Any]:
    """The error that the step would fail with."""
    part = operation.plan.part
    if operation.tries.part:
        problem += f" ({operation.tries.part} of {len(operation.plan.call.bodies)} parts were sent)"
    elif part and part.count > 1:
        problem += f" (at part {part.index + 1} of {part.count})"
    error: dict[str, Any] = {
        "type": "TimeoutError" if reply.timed_out else "ConnectorExecutionError",
        "message": problem,
    }
    if reply.response:
        error["details"] = reply.response
    return error


def is_idempotent(connectors: Connectors, plan: Plan) -> bool:
    """Whether the configuration says that the receiver applies a repeated idempotency key only once."""
    if plan.child or plan.by_caller:
        return False
    terms = connectors.terms(plan.call)
    return terms is not None and terms.idempotent


def is_applied_once(connectors: Connectors, plan: Plan, now: float) -> bool:
    """Whether a repeat that left now would change nothing: the receiver is idempotent, or still knows the key."""
    key_lasts = plan.call.key_lasts
    knows_the_key = bool(key_lasts) and plan.part is not None and now < plan.part.sent_since + key_lasts
    return knows_the_key or is_idempotent(connectors, plan)


def has_outlived_its_key(connectors: Connectors, operation: Operation, now: float) -> bool:
    """Whether it was put up for another try on the strength of a key that its receiver may have forgotten since."""
    plan = operation.plan
    rests_on_its_key = operation.tries.in_doubt and bool(plan.call.key_lasts) and plan.on_unknown != "resend"
    return rests_on_its_key and not is_applied_once(connectors, plan, now)


def is_safe_to_resend(connectors: Connectors, plan: Plan) -> bool:
    """Whether a write that may have been applied can be sent again, by its connector's word or its author's."""
    return plan.on_unknown == "resend" or is_idempotent(connectors, plan)


def may_retry(operation: Operation, error: dict[str, Any], *, outage: bool) -> bool:
    """Whether the step's `retry` allows another try. With none of its own, an outage is waited out."""
    backoff = operation.plan.backoff
    tries = operation.tries
    has_tries_left = tries.failures <= backoff.retries or (outage and tries.keeps_trying)
    return has_tries_left and retry_condition_holds(backoff, operation, error)


def retry_condition_holds(backoff: Backoff, operation: Operation, error: dict[str, Any]) -> bool:
    try:
        return backoff.condition is None or holds(backoff.condition, operation, error=error)
    except ExpressionError:
        return False


def wait_before_retry(backoff: Backoff, failures: int, retry_after: float | None = None) -> float:
    wait = min(backoff.longest, backoff.delay * backoff.multiplier ** (failures - 1))
    if backoff.jitter:
        wait *= random.uniform(0.5, 1)  # noqa: S311 - only spreads load
    return max(wait, min(retry_after or 0.0, _LONGEST_RETRY_AFTER))


def holds(condition: str | bool | None, operation: Operation, **names: Any) -> bool:
    """Test one of the plan's conditions. One that was not written does not hold."""
    if not condition:
        return False
    context = context_of(operation) | names
    return long_work.result(lambda: ("condition", condition, context), lambda: evaluate(condition, context))


def context_of(operation: Operation) -> dict[str, Any]:
    """What the plan's conditions and lookup can see."""
    part = operation.tries.part  # each part of a long message is sent under a key of its own
    key = f"{operation.id}.{part}" if part else operation.id
    own = {"id": operation.id, "idempotency_key": key, "receipt": operation.receipt}
    return operation.plan.facts | {"operation": own}


def _is_outage(reply: Reply, *, repeatable: bool) -> bool:
    """The receiver is down or busy, and trying for longer can do no harm."""
    unreached = reply.response is None or reply.status in _NO_UPSTREAM
    return reply.verdict == "not-applied" or (reply.verdict == "unknown" and unreached and repeatable)
