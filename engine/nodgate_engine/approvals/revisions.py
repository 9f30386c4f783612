"""Requests for changes, and what a new version of a request takes over from the one that it replaces.

A request on which changes were requested stays `pending`, so that a no, a cancellation or its deadline still ends it.
It can never be approved: only the version that its caller makes by amending the run can.
"""

from collections.abc import Sequence
from typing import NamedTuple

from nodgate_engine.approvals import deliveries, lifecycle, participants, redaction, requests
from nodgate_engine.approvals.approvers import Entitlement
from nodgate_engine.approvals.decide import VoteCheck, VoteResult
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import ChangeRequest, Request
from nodgate_engine.cards import Change, ChangesRequested
from nodgate_engine.messages import message
from nodgate_engine.people import Owner, Person

LONGEST_NOTE = 3000


def request_changes(check: VoteCheck, note: str) -> VoteResult:
    """Send the request back to its caller, if this actor could vote on it."""
    request = check.request
    person = check.rules.identify(check.attempt.actor.principal)
    note = note.strip()

    freshness = check.check_token()
    if freshness == "forged":
        return VoteResult("bad-token")
    earlier = request.ballot.changes_requested
    if earlier and (earlier.who, earlier.note) == (person.key, note):
        return check.result("changes-requested", repeated=True)

    # It withholds less than a no does, so it takes the right to say no.
    entitlement = check.check_may_vote(person, approving=False)
    if not isinstance(entitlement, Entitlement):
        return check.refusal(entitlement)
    if not request.question.revisable:
        return check.result("not-revisable")
    if earlier:
        return check.result("being-revised")
    if freshness == "stale":
        return check.result("stale")
    if problems := _problems_with(check.rules, note):
        return check.result("invalid-answer", problems=problems)

    _record(check, person, entitlement, note)
    return check.result("changes-requested")


def _problems_with(rules: Rules, note: str) -> dict[str, str]:
    if not note:
        return {"note": message("say what should change")}
    if len(note) > LONGEST_NOTE:
        return {"note": message("write at most {most} characters", most=LONGEST_NOTE)}
    return redaction.problems(rules, {"note": note})


def _record(check: VoteCheck, person: Person, entitlement: Entitlement, note: str) -> None:
    tx = check.tx
    request = check.request
    actor = check.attempt.actor
    seat = entitlement.holder.key
    request.ballot.changes_requested = ChangeRequest(
        actor=actor, who=person.key, name=person.name, seat=seat, note=note, at=tx.now
    )
    requests.save_if_unchanged(tx, request, "pending")
    participants.add(tx, request.id, "reviewer", [person.key, seat])
    tx.audit(
        "request.changes_requested",
        request.run_id,
        **requests.audit_details(request),
        actor=actor,
        person=person.name,
        entitled_as=entitlement.basis,
        on_behalf_of=None if seat == person.key else seat,
        stage=request.ballot.stage,
        reason=note,
    )
    deliveries.redraw(tx, request.id)
    if Owner.parse(request.question.requester).kind == "console":  # no program is listening for the event
        lifecycle.tell_requesters(tx, check.rules, request)


# What the next version takes over


class Handover(NamedTuple):
    changes: Sequence[Change]
    """Why people are asked again."""
    answered: ChangesRequested | None = None
    """The note for which the new version was made."""
    unanswered: ChangeRequest | None = None
    """A request for changes outlives a version that was replaced for another reason, such as a new policy."""


def handover(rules: Rules, replaced: Request) -> Handover:
    """The new version's changes are from the last one that a reviewer is known to have read.

    Otherwise a caller could hide a change by making a harmless one straight after it.
    """
    ballot = replaced.ballot
    question = replaced.question
    if replaced.altered:  # nothing that it says is repeated under a new seal
        return Handover(ballot.changes)
    if ballot.changes_requested and ballot.edited:
        return Handover(ballot.changes, answered=deliveries.shown_change_request(rules, ballot.changes_requested))
    if ballot.changes_requested:
        return Handover(ballot.changes, unanswered=ballot.changes_requested)
    if ballot.votes:
        return Handover(ballot.changes)
    unread = {change.name: change for change in question.changes if change.kind == "value"}
    latest = [_joined(unread.pop(each.name, None), each) if each.kind == "value" else each for each in ballot.changes]
    return Handover([*unread.values(), *latest], answered=question.in_answer_to)


def _joined(first: Change | None, second: Change) -> Change:
    """Two changes of one value as one. If the second takes the first back, it is shown as it is."""
    if first is None or first.before == second.after:
        return second
    return second.model_copy(update={"before": first.before})
