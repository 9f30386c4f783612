"""A request as one signed-in person may see it."""

from typing import NamedTuple

from nodgate_engine.approvals import delegations, deliveries, requests
from nodgate_engine.approvals.deciding import Attempt, Code, Hearing
from nodgate_engine.approvals.electorate import Electorate, Seat
from nodgate_engine.approvals.policy import Rules, Someone
from nodgate_engine.approvals.requests import Actor, Ballot, Request
from nodgate_engine.cards import Card
from nodgate_engine.errors import NotFound
from nodgate_engine.lookups import Lookups
from nodgate_engine.store import Tx


class View(NamedTuple):
    request: Request
    card: Card
    bar: Code | None
    """Why they cannot approve it now."""
    may_reject: bool
    account_to_link: str
    lent_by: str | None
    earlier: Request | None
    """The version that this one replaced."""
    later: Request | None


def view(tx: Tx, rules: Rules, lookups: Lookups, actor: Actor, request_id: str, *, sees_all: bool) -> View:
    request, person = requests.load(tx, request_id), rules.identify(actor.principal)
    if not sees_all and not is_involved(tx, rules, lookups, person, request):
        raise NotFound(f"there is no request {request_id}")
    hearing = Hearing(tx, rules, (), lookups, request, Attempt(actor))
    seat = hearing.find_seat(person)
    to_reject = seat if isinstance(seat, Seat) else hearing.find_seat(person, approving=False)
    versions = [each for each in requests.of_run(tx, request.run_id) if each.intent.step == request.intent.step]
    earlier = [each for each in versions if each.version < request.version and request.question.changes][-1:]
    later = [each for each in versions if each.version > request.version][:1]
    return View(
        request,
        deliveries.draw(rules, (), request, None, tx.now),
        bar=None if isinstance(seat, Seat) else seat,
        may_reject=request.question.is_approval and isinstance(to_reject, Seat),
        account_to_link=hearing.rule("unlinked").account if seat == "unlinked" else "",
        lent_by=seat.holder.name if isinstance(seat, Seat) and seat.holder.key != person.key else None,
        earlier=earlier[0] if earlier else None,
        later=later[0] if later and later[0].question.changes else None,
    )


def is_involved(tx: Tx, rules: Rules, lookups: Lookups, person: Someone, request: Request) -> bool:
    ballot, policy = request.ballot, rules.policies.get(request.policy)
    took_part = [*ballot.requesters, *(name for vote in ballot.votes for name in (vote.who, vote.seat))]
    if any(rules.identify(name).key == person.key for name in took_part):
        return True
    if policy is None:
        return False
    entries = [*policy.everyone, *(policy.escalation if ballot.escalated else ())]
    lent = delegations.active(tx, request.policy) if request.state == "pending" else []
    seats = [person, *(rules.identify(each.grantor) for each in lent if each.delegate == person.key)]
    return any(Electorate(rules, policy, ballot, lookups).basis(each, entries) for each in seats)


def policies_of(rules: Rules, lookups: Lookups, person: Someone) -> list[str]:
    """Those in some stage of which the person is an approver."""
    blank = Ballot(requesters=[], stage_began_at=0)
    return [
        name
        for name, policy in rules.policies.items()
        if Electorate(rules, policy, blank, lookups).basis(person, policy.everyone)
    ]
