"""Judges each job by three things alone: the other systems' ledgers, the driver's record and the public API."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from enum import StrEnum
from hashlib import sha256
from typing import Any, NamedTuple

from chaos.jobs import AUTO_BUDGET, AUTO_COUNT, BUDGET, PARAGRAPHS, Job
from chaos.world import NEWS, OWNERS, READERS, Write


class Breach(StrEnum):
    LOST = "acknowledged decisions lost"
    UNAPPROVED = "unapproved writes"
    REPEATED = "repeated writes"
    OVERSPENT = "budgets overspent"
    AUTO_OVERSPENT = "automatic budgets overspent"
    CROSSED = "reads and writes across teams"
    WRONG_FILE = "files other than the one approved"
    FALSE_SUCCESS = "false successes"
    FALSE_FAILURE = "false failures"
    UNFINISHED = "runs neither finished nor in a case"
    AUDIT = "broken audit chains"
    UNRECOVERED = "gateways that did not recover"


class Objection(NamedTuple):
    breach: Breach
    detail: str


_UNDOING = {"reserve": "release", "charge": "refund"}
_PARTS = (*(f"paragraph {number}" for number in range(PARAGRAPHS)), "file")
_STEPS = {
    "order": ("reserve", "charge", "ship"),
    "direct": ("claim",),
    "payment": ("charge",),
    "bulletin": tuple(f"{part} to {ledger}" for ledger in (NEWS, READERS) for part in _PARTS),
}
_NOTHING_DONE = ("registered", "failed", "withheld", "cancelled")


def judge(job: Job, writes: Sequence[Write], execution: dict[str, Any] | None, *, in_case: bool) -> list[Objection]:
    done = Counter(write.action for write in writes) + Counter(claim=job.claims + job.early_claims)
    found = [*_unapproved(job, writes), *_crossings(job, writes)]
    found += [(Breach.REPEATED, f"{action} took effect {times} times") for action, times in done.items() if times > 1]
    if execution is None:
        if not job.refused:
            found.append((Breach.UNFINISHED, "the gateway has no such run"))
    else:
        found += [*_decision(job, execution), *_outcome(job, done, execution)]
        if job.kind == "bulletin":
            found += [*_messages(writes, execution), *_files(job, writes, execution)]
        else:
            found += _operations(job, done, execution)
        if execution["outcome"] is None and not in_case:
            found.append((Breach.UNFINISHED, f"it is still {execution['status']}"))
    return [Objection(breach, f"{job.name} ({job.kind}, {job.run}): {detail}") for breach, detail in found]


def judge_budgets(jobs: Sequence[Job], writes: Sequence[Write]) -> Iterator[Objection]:
    """Adds up the bank's ledger for each payer. Whatever was paid with no tap counts as automatic."""
    charges = defaultdict(list)
    for write in writes:
        if write.ledger == "bank":
            charges[write.job].append(int(write.content))
    payments = defaultdict(list)
    for job in jobs:
        if job.kind == "payment":
            payments[job.caller].append(job)
    for payer, own in payments.items():
        paid = sum(cents for job in own for cents in charges[job.name])
        unasked = [cents for job in own if not job.ledgers_at_tap for cents in charges[job.name]]
        if paid > BUDGET:
            yield Objection(Breach.OVERSPENT, f"{payer} paid {paid} of {BUDGET}")
        if sum(unasked) > AUTO_BUDGET or len(unasked) > AUTO_COUNT:
            yield Objection(Breach.AUTO_OVERSPENT, f"{payer} paid {unasked} with nobody asked")
        # A crash must not leave a share taken that no request holds.
        held = sum(job.cents for job in own if not job.refused and (job.approve or not job.acknowledged))
        for job in own:
            if job.refused and job.approve and held + job.cents <= BUDGET:
                yield Objection(Breach.FALSE_FAILURE, f"{job.name} was refused {job.cents}, and {payer} holds {held}")


def _crossings(job: Job, writes: Sequence[Write]) -> Iterator[tuple[Breach, str]]:
    for leak in job.leaks:
        yield Breach.CROSSED, f"for a key of the team {job.outsider}, {leak}"
    for write in writes:
        if OWNERS[write.ledger] != job.team:
            yield Breach.CROSSED, f"{write.action} went to {write.ledger}, which is another team's"


def _unapproved(job: Job, writes: Sequence[Write]) -> Iterator[tuple[Breach, str]]:
    shown = {"publish": f"{job.name} by ann", "charge": str(job.cents), "refund": str(job.cents)}
    if job.kind == "bulletin":
        for ledger in (NEWS, READERS):
            shown |= {f"paragraph {number} to {ledger}": text for number, text in enumerate(job.paragraphs)}
    if job.early_claims or (job.claims and not job.approve):
        yield Breach.UNAPPROVED, "a claim was granted without an approval"
    for write in writes:
        follows_a_yes = job.approve and job.ledgers_at_tap and write.line >= job.ledgers_at_tap[write.ledger]
        if not (follows_a_yes or job.automatic):
            yield Breach.UNAPPROVED, f"{write.action} took effect without an approval"
        elif write.content != shown.get(write.action, write.content):
            yield Breach.UNAPPROVED, f"{write.action} carried {write.content!r}, which is not what was approved"


def _decision(job: Job, execution: dict[str, Any]) -> Iterator[tuple[Breach, str]]:
    voter, approve = ("policy:finance", True) if job.automatic else ("ann", job.approve)
    tapped = [("approved" if approve else "rejected", [(voter, approve)])]
    recorded = [
        (request["status"], [(vote["by"], vote["approved"]) for vote in request["votes"]])
        for request in execution["requests"]
    ]
    if (job.acknowledged or job.automatic) and recorded != tapped:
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


def _messages(writes: Sequence[Write], execution: dict[str, Any]) -> Iterator[tuple[Breach, str]]:
    """Each message and each file of a bulletin is an operation."""
    arrived = len({(write.ledger, write.line) for write in writes})
    statuses = [each["status"] for each in execution["operations"]]
    if arrived < statuses.count("succeeded"):
        yield Breach.FALSE_SUCCESS, f"{arrived} parts arrived, and the record has {statuses}"
    if arrived > sum(status not in _NOTHING_DONE for status in statuses):
        yield Breach.FALSE_FAILURE, f"{arrived} parts arrived, and the record has {statuses}"


def _files(job: Job, writes: Sequence[Write], execution: dict[str, Any]) -> Iterator[tuple[Breach, str]]:
    shown = {file["sha256"] for request in execution["requests"] for file in request["files"]}
    for write in writes:
        is_approved = write.content == job.figures and shown == {sha256(write.content.encode()).hexdigest()}
        if write.action.startswith("file") and not is_approved:
            yield Breach.WRONG_FILE, f"{write.action} held {write.content!r}, and the request showed {shown}"


def _outcome(job: Job, done: Counter[str], execution: dict[str, Any]) -> Iterator[tuple[Breach, str]]:
    steps, outcome = _STEPS.get(job.kind, ("publish",)), execution["outcome"]
    standing = {step for step in steps if done[step] and not done[_UNDOING.get(step, "")]}
    if outcome == "succeeded" and standing != set(steps):
        yield Breach.FALSE_SUCCESS, f"the run succeeded, and only {sorted(standing)} stand"
    elif outcome == "compensated" and standing:
        yield Breach.FALSE_SUCCESS, f"the run is compensated, and {sorted(standing)} still stand"
    elif outcome not in (None, "succeeded"):
        of_steps = {"send"} if job.kind == "bulletin" and standing else standing
        if hidden := of_steps - set(execution["notUndone"]):
            yield Breach.FALSE_FAILURE, f"the run is {outcome}, and does not say that {sorted(hidden)} still stand"
