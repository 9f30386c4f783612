"""Judges each job by three things alone: the other systems' ledgers, the driver's record and the public API."""

from collections import Counter
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from chaos.jobs import Job
from chaos.world import Write


class Breach(StrEnum):
    LOST = "acknowledged decisions lost"
    UNAPPROVED = "unapproved writes"
    REPEATED = "repeated writes"
    FALSE_SUCCESS = "false successes"
    FALSE_FAILURE = "false failures"
    UNFINISHED = "runs neither finished nor in a case"
    AUDIT = "broken audit chains"
    UNRECOVERED = "gateways that did not recover"


class Objection(NamedTuple):
    breach: Breach
    detail: str


_UNDOING = {"reserve": "release", "charge": "refund"}
_STEPS = {"order": ("reserve", "charge", "ship"), "direct": ("claim",)}
_NOTHING_DONE = ("registered", "failed", "withheld", "cancelled")


def judge(job: Job, writes: Sequence[Write], execution: dict[str, Any] | None, *, in_case: bool) -> list[Objection]:
    done = Counter(write.action for write in writes) + Counter(claim=job.claims + job.early_claims)
    found = [*_unapproved(job, writes)]
    found += [(Breach.REPEATED, f"{action} took effect {times} times") for action, times in done.items() if times > 1]
    if execution is None:
        found.append((Breach.UNFINISHED, "the gateway has no such run"))
    else:
        found += [*_decision(job, execution), *_operations(job, done, execution), *_outcome(job, done, execution)]
        if execution["outcome"] is None and not in_case:
            found.append((Breach.UNFINISHED, f"it is still {execution['status']}"))
    return [Objection(breach, f"{job.name} ({job.kind}, {job.run}): {detail}") for breach, detail in found]


def _unapproved(job: Job, writes: Sequence[Write]) -> Iterator[tuple[Breach, str]]:
    shown = {"publish": f"{job.name} by ann", "charge": str(job.cents), "refund": str(job.cents)}
    if job.early_claims or (job.claims and not job.approve):
        yield Breach.UNAPPROVED, "a claim was granted without an approval"
    for write in writes:
        if not job.approve or not job.ledgers_at_tap or write.line < job.ledgers_at_tap[write.ledger]:
            yield Breach.UNAPPROVED, f"{write.action} took effect without an approval"
        elif write.content != shown.get(write.action, write.content):
            yield Breach.UNAPPROVED, f"{write.action} carried {write.content!r}, which is not what was approved"


def _decision(job: Job, execution: dict[str, Any]) -> Iterator[tuple[Breach, str]]:
    tapped = [("approved" if job.approve else "rejected", [("ann", job.approve)])]
    recorded = [
        (request["status"], [(vote["by"], vote["approved"]) for vote in request["votes"]])
        for request in execution["requests"]
    ]
    if job.acknowledged and recorded != tapped:
        yield Breach.LOST, f"{tapped} was acknowledged, and the record has {recorded}"


def _operations(job: Job, done: Counter[str], execution: dict[str, Any]) -> Iterator[tuple[Breach, str]]:
    writes = [each for each in execution["operations"] if each["method"] != "GET"]
    told = [("claim" if job.kind == "direct" else each["stepId"], each["status"]) for each in writes]
    told += [(_UNDOING[each["stepId"]], each["status"]) for each in execution["compensations"]]
    for action, status in told:
        if status == "succeeded" and not done[action]:
            yield Breach.FALSE_SUCCESS, f"{action} is said to have succeeded, and never took effect"
    for action in done.keys() - {action for action, status in told if status not in _NOTHING_DONE}:
        yield Breach.FALSE_FAILURE, f"{action} took effect, and the record says that it did not"


def _outcome(job: Job, done: Counter[str], execution: dict[str, Any]) -> Iterator[tuple[Breach, str]]:
    steps, outcome = _STEPS.get(job.kind, ("publish",)), execution["outcome"]
    standing = {step for step in steps if done[step] and not done[_UNDOING.get(step, "")]}
    if outcome == "succeeded" and standing != set(steps):
        yield Breach.FALSE_SUCCESS, f"the run succeeded, and only {sorted(standing)} stand"
    elif outcome == "compensated" and standing:
        yield Breach.FALSE_SUCCESS, f"the run is compensated, and {sorted(standing)} still stand"
    elif outcome not in (None, "succeeded") and (hidden := standing - set(execution["notUndone"])):
        yield Breach.FALSE_FAILURE, f"the run is {outcome}, and does not say that {sorted(hidden)} still stand"
