"""What is waiting for one person."""

from collections.abc import Iterator, Sequence
from heapq import merge
from itertools import islice
from typing import NamedTuple

from sqlalchemy import bindparam, select, text

from nodgate_engine.approvals import delegations, deliveries, lifecycle, requests
from nodgate_engine.approvals.electorate import Electorate, in_good_standing
from nodgate_engine.approvals.policy import Rules, Someone
from nodgate_engine.approvals.requests import Actor, Ballot, Request
from nodgate_engine.cards import Card
from nodgate_engine.lookups import Lookups
from nodgate_engine.store import Tx, tables

_MOST_LISTED = 20
_MOST_LOOKED_AT = 500
_TABLE = tables.requests
_PENDING = (
    select(_TABLE.c.id)
    .where(text("state = 'pending'"), _TABLE.c.policy == bindparam("policy"), _TABLE.c.id > bindparam("after"))
    .order_by(_TABLE.c.id)
)


class Inbox(NamedTuple):
    cards: list[Card]
    """Oldest first, without tokens."""
    more: bool
    last: str = ""
    """Where the next page starts."""


def waiting_for(tx: Tx, rules: Rules, lookups: Lookups, actor: Actor, after: str = "") -> Inbox:
    if not in_good_standing(rules, actor, lookups):
        return Inbox([], more=False)
    person = rules.identify(actor.principal)
    policies = [name for name in rules.policies if _may_concern(tx, rules, lookups, person, name)]
    pending = _PENDING.limit(_MOST_LOOKED_AT)
    # A query for each policy, as its index is in order only within one.
    oldest = merge(*(tx.execute(pending, policy=name, after=after).scalars().all() for name in policies))
    ids = list(islice(oldest, _MOST_LOOKED_AT))
    awaiting = (each for each in _loaded(tx, ids) if _awaits(tx, rules, lookups, person, each))
    mine = list(islice(awaiting, _MOST_LISTED + 1))
    cards = [deliveries.draw(rules, (), request, None, tx.now) for request in mine[:_MOST_LISTED]]
    if len(mine) > _MOST_LISTED:
        return Inbox(cards, more=True, last=cards[-1].request_id)
    return Inbox(cards, more=len(ids) == _MOST_LOOKED_AT, last=ids[-1] if ids else "")


def _loaded(tx: Tx, ids: Sequence[str]) -> Iterator[Request]:
    """A page at a time, as the first is usually enough."""
    for start in range(0, len(ids), _MOST_LISTED + 1):
        wanted = _TABLE.c.id.in_(ids[start : start + _MOST_LISTED + 1])
        yield from (requests.from_row(tx, row) for row in tx.rows(select(_TABLE).where(wanted).order_by(_TABLE.c.id)))


def send_card(tx: Tx, rules: Rules, lookups: Lookups, actor: Actor, request: Request) -> bool:
    person = rules.identify(actor.principal)
    if not in_good_standing(rules, actor, lookups) or not _awaits(tx, rules, lookups, person, request):
        return False
    deliveries.add(tx, request, "ask", [], [actor.principal])
    return True


def _may_concern(tx: Tx, rules: Rules, lookups: Lookups, person: Someone, name: str) -> bool:
    policy = rules.policies[name]
    entries = [*policy.escalation, *policy.everyone]
    voters = Electorate(rules, policy, Ballot(requesters=[], stage_began_at=0), lookups)
    return bool(voters.basis(person, entries)) or any(
        each.delegate == person.key for each in delegations.active(tx, name)
    )


def _awaits(tx: Tx, rules: Rules, lookups: Lookups, person: Someone, request: Request) -> bool:
    if request.state != "pending" or request.expires_at <= tx.now or lifecycle.policy_changed(rules, request):
        return False
    voters = lifecycle.electorate(tx, rules, request, lookups)
    key = rules.key_rights.get(request.question.requester)
    if key and key.person == person.key and voters.is_requester(person):
        return False  # their own key asked, so this is no news to them
    return not voters.has_voted(person) and any(voters.seats(person))
