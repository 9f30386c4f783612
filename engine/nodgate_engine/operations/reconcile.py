"""Finds out what became of a write whose outcome is in doubt: by a lookup, a report or a reply that came late.

When two of these contradict each other, neither is believed, and the write goes to an operator.
"""

from typing import Literal

from nodgate_engine.calls import MAY_ONLY_READ, ONLY_READ, Call, ConnectorTerms, Reply, Upload, Verdict
from nodgate_engine.errors import StepError
from nodgate_engine.expressions import ExpressionError
from nodgate_engine.operations import outcomes, parts
from nodgate_engine.operations.outcomes import Next
from nodgate_engine.operations.plan import Lookup, require_complete_url
from nodgate_engine.operations.records import Operation, Outcome, Report, State
from nodgate_engine.ports import Connectors

_BETWEEN_ROUNDS_OF_LOOKS = 15.0
_UNSETTLED = ("sending", "pending", "reconciling", "unknown")

_Finding = Literal["succeeded", "failed", "absent", "nothing"]


async def look_up(connectors: Connectors, operation: Operation, lookup: Lookup) -> Reply:
    """Ask the other system about the write, with the call in the step's `reconcile` or a search for a report's part."""
    try:
        _require_same_target(connectors, operation.plan.call)
        if part := operation.plan.part:
            upload = Upload(reference=operation.tries.upload) if parts.file_of(operation) else None
            outgoing = parts.outgoing(operation, lookup.timeout, upload)
            return await connectors.reports.find(outgoing, part.sent_since)
        return await connectors.send(_lookup_call(connectors, operation, lookup), 0, None, lookup.timeout, None)
    except (StepError, ExpressionError) as error:
        return Reply(verdict="refused", problem=str(error))


def apply_lookup(operation: Operation, reply: Reply, asked_at: float) -> Next:
    """Take in the answer to a lookup. The operation's own state means "look again"."""
    tries = operation.tries
    tries.looks += 1
    operation.evidence.lookup = reply.response
    finding, problem = _finding(operation, reply)
    if finding == "succeeded":
        return outcomes.apply_success(operation, reply)
    error = outcomes.error_of(operation, reply, problem)

    lookup = operation.plan.lookup
    if lookup and finding != "failed" and tries.looks <= lookup.backoff.retries:
        worth_another = finding == "absent" or outcomes.retry_condition_holds(lookup.backoff, operation, error)
        if worth_another:
            return Next(operation.state, outcomes.wait_before_retry(lookup.backoff, tries.looks, reply.retry_after))

    never_arrived = finding == "absent" and not operation.receipt  # a receipt outweighs the lookup
    if never_arrived and tries.lands_by and asked_at < tries.lands_by:  # a slow write may still land
        tries.looks = 0
        return Next(operation.state, min(tries.lands_by - asked_at, _BETWEEN_ROUNDS_OF_LOOKS))
    if finding != "failed" and not never_arrived:
        # The lookup's answer settled nothing, and in `details` it would pass for the write's own.
        operation.outcome = Outcome.of_problem(error["message"], error["type"])
        return Next("unknown")

    resend = never_arrived and outcomes.may_retry(operation, operation.outcome.error or error, outage=True)
    operation.outcome = Outcome(error=error)
    tries.in_doubt = False
    tries.gave_up = never_arrived and tries.patient and not resend
    return Next("pending" if resend else "failed")


def apply_reply_and_report(
    connectors: Connectors, operation: Operation, reply: Reply, report: Report | None, now: float
) -> Next:
    """Take in the reply to a send, together with any report that came while it was awaited."""
    verdict, _ = outcomes.classify_reply(operation, reply)
    was_in_doubt = operation.tries.in_doubt
    idempotent = outcomes.is_applied_once(connectors, operation.plan, now)
    following = outcomes.apply_reply(operation, reply, now, idempotent=idempotent)
    if report is None:
        return following
    operation.evidence.report = report
    if _contradicts(verdict, report.outcome, was_in_doubt=was_in_doubt):
        return Next(_dispute(operation, reply, f"a report says that it {report.outcome}"))
    if verdict != "succeeded":
        return Next(outcomes.apply_report(operation, report))
    response = reply.response or {}
    operation.evidence.reply = response
    if not response.get("data"):
        operation.outcome = Outcome(response=response | {"data": report.result})
    elif isinstance(response["data"], dict) and isinstance(report.result, dict):
        operation.outcome = Outcome(response=response | {"data": report.result | response["data"]})
    return following


def is_news(connectors: Connectors, operation: Operation, sent: Operation, reply: Reply, now: float) -> bool:
    """Whether a late reply adds anything. `sent` is the operation as it was when that try left."""
    verdict, _ = outcomes.classify_reply(sent, reply)
    later_part_is_known = sent.plan.has_parts and operation.tries.part > sent.tries.part
    is_recorded = operation.tries.answered == sent.tries.sent or later_part_is_known
    if is_recorded or verdict == "unknown" or not sent.plan.is_write:
        return False
    if operation.tries.sent > sent.tries.sent:  # then all that matters is whether it may have been applied twice
        return verdict == "succeeded" and not outcomes.is_applied_once(connectors, operation.plan, now)
    return True


def apply_late_reply(
    connectors: Connectors, operation: Operation, sent: Operation, reply: Reply, report: Report | None, now: float
) -> State | None:
    """Take in a late reply that `is_news`. None if it is only kept as evidence, and the state stays."""
    tries = operation.tries
    if tries.sent > sent.tries.sent:
        return _dispute(operation, reply, "it has been sent again since, so it may have been applied twice")
    if operation.state in _UNSETTLED and not operation.evidence.disputed:
        tries.in_doubt = sent.tries.in_doubt
        tries.answered = tries.sent
        return apply_reply_and_report(connectors, operation, reply, report, now).state
    verdict, _ = outcomes.classify_reply(sent, reply)
    if operation.state != "unknown" and _contradicts(verdict, operation.state, was_in_doubt=sent.tries.in_doubt):
        tries.answered = tries.sent
        return _dispute(operation, reply, f"it had been recorded as {operation.state}")
    operation.evidence.reply = reply.response
    operation.evidence.problem = reply.problem
    return None


def _require_same_target(connectors: Connectors, write: Call) -> None:
    """Another system's "never heard of it" would be taken for proof that nothing was applied."""
    terms = connectors.terms(write)
    if terms is None or terms.target != write.target:
        raise StepError("ConnectorError", "the connector no longer points where the write went")


def _lookup_call(connectors: Connectors, operation: Operation, lookup: Lookup) -> Call:
    context = outcomes.context_of(operation)
    require_complete_url(lookup.params, context)
    call = connectors.prepare(lookup.connector, "http", lookup.params, context)
    terms = connectors.terms(call) or ConnectorTerms(target=call.target)
    is_unapproved_write = call.method not in MAY_ONLY_READ and not terms.unapproved_writes
    could_bypass_policy = call.method not in ONLY_READ and terms.requires_policy
    if is_unapproved_write or could_bypass_policy:
        raise StepError("PolicyError", f"a lookup through `{call.connector}` must be a GET")
    return call


def _finding(operation: Operation, reply: Reply) -> tuple[_Finding, str]:
    """Which of the lookup's conditions its answer meets, and the same in words."""
    lookup = operation.plan.lookup
    if lookup is None or reply.response is None or reply.verdict in ("not-applied", "unknown"):
        return "nothing", f"the outcome is unknown, and the lookup failed: {reply.problem}"
    conditions: dict[_Finding, str | None] = {
        "succeeded": lookup.succeeded_when,
        "failed": lookup.failed_when,
        "absent": lookup.absent_when,
    }
    try:
        for finding, condition in conditions.items():
            if outcomes.holds(condition, operation, response=reply.response):
                return finding, f"the lookup found it {finding}"
    except ExpressionError as error:
        return "nothing", f"the outcome is unknown, and the lookup's answer could not be judged: {error}"
    return "nothing", f"the outcome is unknown: the lookup's answer [{reply.status}] settles nothing"


def _contradicts(verdict: Verdict, believed: str, *, was_in_doubt: bool) -> bool:
    if believed == "succeeded":  # perhaps by an earlier try, of which this reply says nothing
        return verdict in ("refused", "not-applied") and not was_in_doubt
    return verdict == "succeeded"


def _dispute(operation: Operation, reply: Reply, other_account: str) -> State:
    evidence = operation.evidence
    evidence.reply = reply.response
    evidence.problem = reply.problem
    evidence.disputed = True
    operation.tries.in_doubt = True
    operation.tries.part = min(operation.tries.part, len(operation.plan.call.bodies) - 1)
    heard = f"it was answered [{reply.status}]" if reply.response else reply.problem
    operation.outcome = Outcome.of_problem(f"the accounts of this write disagree: {heard}, but {other_account}")
    return "unknown"
