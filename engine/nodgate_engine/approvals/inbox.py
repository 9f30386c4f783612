"""What is waiting for one person."""

from typing import NamedTuple

from sqlalchemy import select

from nodgate_engine.approvals import delegations, deliveries, lifecycle, requests
from nodgate_engine.approvals.electorate import Electorate, Seat, in_good_standing
from nodgate_engine.approvals.policy import Rules, Someone
from nodgate_engine.approvals.requests import Actor, Ballot, Request
from nodgate_engine.cards import Card
from nodgate_engine.errors import NotFound
from nodgate_engine.lookups import Lookups
from nodgate_engine.store import Tx, tables

_MOST_LISTED = 20
_MOST_LOOKED_AT = 500


class Inbox(NamedTuple):
    cards: list[Card]
    """Oldest first, without tokens."""
    more: bool
    last: str = ""
    """Where the next page starts."""


def waiting_for(tx: Tx, rules: Rules, lookups: Lookups, actor: Actor, after: str = "") -> Inbox:
    if not in_good_standing(actor, lookups):
        return Inbox([], more=False)
    person, table = rules.identify(actor.principal), tables.requests
    policies = [name for name in rules.policies if _may_concern(tx, rules, lookups, person, name)]
    pending = select(table).where(table.c.state == "pending", table.c.policy.in_(policies), table.c.id > after)
    rows = tx.rows(pending.order_by(table.c.id).limit(_MOST_LOOKED_AT))
    mine = [each for each in map(Request.model_validate, rows) if _awaits(tx, rules, lookups, person, each)]
    cards = [deliveries.draw(rules, (), request, None, tx.now) for request in mine[:_MOST_LISTED]]
    if len(mine) > _MOST_LISTED:
        return Inbox(cards, more=True, last=cards[-1].request_id)
    return Inbox(cards, more=len(rows) == _MOST_LOOKED_AT, last=rows[-1]["id"] if rows else "")


def send_card(tx: Tx, rules: Rules, lookups: Lookups, actor: Actor, request_id: str) -> bool:
    try:
        request = requests.load(tx, request_id)
    except NotFound:
        return False
    person = rules.identify(actor.principal)
    if lookups.standing(actor.principal).status != "active" or not _awaits(tx, rules, lookups, person, request):
        return False
    deliveries.add(tx, request, "ask", [], [actor.principal])
    return True


def _may_concern(tx: Tx, rules: Rules, lookups: Lookups, person: Someone, name: str) -> bool:
    policy = rules.policies[name]
    entries = [*policy.escalation, *(entry for stage in policy.ladder for entry in stage.approvers)]
    voters = Electorate(rules, policy, Ballot(requesters=[], stage_began_at=0), lookups)
    return bool(voters.basis(person, entries)) or any(
        each.delegate == person.key for each in delegations.active(tx, name)
    )


def _awaits(tx: Tx, rules: Rules, lookups: Lookups, person: Someone, request: Request) -> bool:
    if request.state != "pending" or request.expires_at <= tx.now or lifecycle.policy_changed(rules, request):
        return False
    return isinstance(lifecycle.electorate(tx, rules, request, lookups).seat_for(person), Seat)
