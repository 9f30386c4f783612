"""Checks an approval again just before a write that it covers."""

from nodgate_engine.approvals import chat_state, lifecycle
from nodgate_engine.approvals.electorate import account_to_link, in_good_standing
from nodgate_engine.approvals.modes import mode_of
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import Request, Vote
from nodgate_engine.cards import Change
from nodgate_engine.lookups import Lookups
from nodgate_engine.store import Tx


def lapses(tx: Tx, rules: Rules, request: Request, lookups: Lookups) -> list[Change]:
    """What has weakened the approval itself since it was given."""
    if request.altered:
        return [Change(kind="altered")]
    if request.state != "approved" or lifecycle.policy_changed(rules, request):
        return [Change(kind="policy", name=request.policy)]
    valid_for = rules.policies[request.policy].valid_for
    if valid_for is not None and tx.now > (request.closed_at or 0) + valid_for:
        return [Change(kind="age")]
    votes = request.ballot.votes
    fallen = [vote for vote in votes if not _stands(tx, rules, request, vote, lookups)]
    people = [rules.identify(vote.actor.principal) for vote in votes]
    twice = [
        vote
        for index, (vote, person) in enumerate(zip(votes, people, strict=True))
        if any(person.key == earlier.key or account_to_link(person, earlier) for earlier in people[:index])
    ]
    return [Change(kind="voter", name=vote.name) for vote in fallen or twice]


def _stands(tx: Tx, rules: Rules, request: Request, vote: Vote, lookups: Lookups) -> bool:
    actor, policy = vote.actor, rules.policies[request.policy]
    if actor.via == "policy":
        # Its basis is the condition that it met, if there was one.
        return mode_of(tx, request.policy, policy) != "manual" and policy.auto_when in (None, vote.basis)
    if not in_good_standing(rules, actor, lookups) or chat_state.voids(tx, rules, vote, request.policy):
        return False
    if actor.via == "api" and rules.person_deciding_with(actor.credential) != actor.principal:
        return False
    if (said := actor.asserted) and rules.person_behind(said.system, said.account) != actor.principal:
        return False
    voters = lifecycle.electorate(tx, rules, request, lookups)
    person = rules.identify(actor.principal)
    entries = policy.ladder[vote.stage].approvers + ((vote.basis,) if vote.basis in policy.escalation else ())
    if voters.is_requester(person) or voters.is_requester(rules.identify(vote.seat)):
        return False
    if vote.seat == vote.who:
        return voters.basis(person, entries) is not None
    return voters.lent_seat(person, rules.identify(vote.seat), entries) is not None
