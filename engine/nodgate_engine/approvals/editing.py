"""Whether to offer someone the Edit button."""

from contextlib import suppress

from nodgate_engine.approvals.approvers import Approvers
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import Ballot, Request
from nodgate_engine.cards import EditOffer
from nodgate_engine.directory import Lookups
from nodgate_engine.errors import Unavailable
from nodgate_engine.people import Person


def offer(rules: Rules, request: Request, editor: Person | None, lookups: Lookups | None = None) -> EditOffer:
    """An editor counts as a requester of the new version, so enough others must be left to approve that.

    With no `editor`, as on a card in a channel, it is enough that one approver could edit. A group that cannot be
    listed is taken to be large enough.
    """
    policy = rules.policies.get(request.policy)
    if policy is None or request.state != "pending" or not request.question.editable:
        return "none"
    if policy.self_approval:
        return "anyone-approves"
    if policy.uses_groups and lookups is None:
        return "others-approve"

    def approvers(*editors: Person) -> Approvers:
        requesters = [*request.ballot.requesters, *(each.key for each in editors)]
        return Approvers(rules, policy, Ballot(requesters=requesters, stage_began_at=0), lookups)

    with suppress(Unavailable):
        editors = [editor] if editor else [each.person for each in approvers().candidates(policy.stage_approvers)]
        if not any(approvers(each).can_be_met() for each in editors):
            return "none"
    return "others-approve"
