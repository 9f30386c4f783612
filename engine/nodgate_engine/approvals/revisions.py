"""Requests for changes, and what a new version of a request takes over from the one that it replaces.

A request on which changes were requested stays `pending`, so that a no, a cancellation or its deadline still ends it.
It can never be approved: only the version that its caller makes by amending the run can.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from nodgate_engine.approvals import change_log, deliveries, lifecycle, participants, redaction, requests
from nodgate_engine.approvals.approvers import Entitlement
from nodgate_engine.approvals.decide import VoteCheck, VoteResult
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import ChangeRequest, Request
from nodgate_engine.cards import Change, ChangesRequested, Question
from nodgate_engine.errors import Invalid
from nodgate_engine.messages import message
from nodgate_engine.people import Owner, Person
from nodgate_engine.store import Tx

LONGEST_NOTE = 3000
_MOST_CHANGED = 4 * 1024 * 1024
"""Characters in the changes that one version lists."""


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
    change_log.add(tx, request, request.ballot.changes_requested, entitlement.basis)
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


def handover(tx: Tx, rules: Rules, replaced: Request) -> Handover:
    """The new version's changes are from the last one that a reviewer is known to have read.

    Otherwise a caller could hide a change by making a harmless one straight after it.
    """
    ballot = replaced.ballot
    question = replaced.question
    if not replaced.altered and not requests.has_sealed_ballot(tx, replaced):  # someone else has closed it
        return Handover([Change(kind="altered")], unanswered=change_log.unanswered(tx, rules, replaced.run_id))
    if ballot.changes_requested and ballot.edited:
        return Handover(ballot.changes, answered=deliveries.shown_change_request(rules, ballot.changes_requested))
    if ballot.changes_requested:
        return Handover(ballot.changes, unanswered=ballot.changes_requested)
    if ballot.votes or replaced.altered:  # nothing that an altered one says is repeated under a new seal
        return Handover(ballot.changes)
    if ballot.edited:
        return Handover(_joined(_edits_in(question.changes), ballot.changes), answered=question.in_answer_to)
    unread = [change for edit in _edits_in(question.changes) for change in edit.as_listed]
    repeated = set(unread)
    return Handover([*unread, *(each for each in ballot.changes if each not in repeated)], question.in_answer_to)


def check_revision(question: Question) -> None:
    """Refuse a new version that only takes back all that was changed since the note, or lists too much."""
    if sum(len(each.name) + len(each.before) + len(each.after) for each in question.changes) > _MOST_CHANGED:
        raise Invalid(message("too much has changed that nobody has answered; cancel the run and start a new one"))
    if question.in_answer_to and all(edit.is_reverted for edit in _edits_in(question.changes)):
        raise Invalid(message("this is the version that was sent back; change it, or cancel the run"))


class _Edit(NamedTuple):
    change: Change
    is_reverted: bool = False
    """It takes back an unread change. It is still shown, as someone may have read that without answering."""

    @property
    def as_listed(self) -> list[Change]:
        return [self.change, Change(kind="reverted", name=self.change.name)] if self.is_reverted else [self.change]

    def followed_by(self, second: Change) -> "_Edit":
        last_read = self.change.after if self.is_reverted else self.change.before
        if second.after == last_read:
            return _Edit(second, is_reverted=True)
        return _Edit(second.model_copy(update={"before": last_read}))


def _edits_in(changes: Sequence[Change]) -> Iterator[_Edit]:
    for change, following in pairwise([*changes, None]):
        if change and change.kind == "value":
            yield _Edit(change, is_reverted=following is not None and following.kind == "reverted")


def _joined(unread: Iterator[_Edit], latest: Sequence[Change]) -> list[Change]:
    """Two changes of one value become one. A name is not enough: a direct approval may have an argument `message`."""
    by_outcome = defaultdict(list)
    for edit in unread:
        by_outcome[edit.change.name, edit.change.after].append(edit)
    newer = []
    for change in latest:
        earlier = by_outcome.get((change.name, change.before))
        newer.append(earlier.pop().followed_by(change) if earlier else _Edit(change))
    older = [edit for edits in by_outcome.values() for edit in edits]
    return [change for edit in (*older, *newer) for change in edit.as_listed]
