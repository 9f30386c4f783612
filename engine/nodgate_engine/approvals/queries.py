"""Questions about requests: one person's inbox, one request's page, and how people have decided."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from heapq import merge
from itertools import islice
from statistics import median
from typing import Any, NamedTuple

from sqlalchemy import Row, bindparam, func, select, text

from nodgate_engine.approvals import delegations, deliveries, lifecycle, requests
from nodgate_engine.approvals.approvers import Approvers, Entitlement, accounts_are_active
from nodgate_engine.approvals.decide import VoteAttempt, VoteCheck, VoteCode
from nodgate_engine.approvals.modes import mode_of
from nodgate_engine.approvals.policy import Mode, Rules
from nodgate_engine.approvals.requests import Ballot, Request
from nodgate_engine.cards import Card
from nodgate_engine.directory import Lookups
from nodgate_engine.errors import NotFound
from nodgate_engine.messages import message
from nodgate_engine.people import Actor, Person
from nodgate_engine.store import Tx, tables
from nodgate_engine.store.tables import requests as tables_requests
from nodgate_engine.store.tables import votes

_MOST_LISTED = 20
_MOST_LOOKED_AT = 500
_TABLE = tables.requests
_PENDING = (
    select(_TABLE.c.id)
    .where(text("state = 'pending'"), _TABLE.c.policy == bindparam("policy"), _TABLE.c.id > bindparam("after"))
    .order_by(_TABLE.c.id)
)

MOST_COUNTED = 50_000
_PAGE = 250
_OWN_VOTES = votes.c.request_id == tables_requests.c.id
_COLUMNS = (
    tables_requests.c.id,
    tables_requests.c.policy,
    tables_requests.c.state,
    tables_requests.c.ballot,
    tables_requests.c.created_at,
    select(func.max(votes.c.at)).where(_OWN_VOTES).scalar_subquery().label("last_vote_at"),
    select(votes.c.actor).where(_OWN_VOTES, votes.c.position == 0).scalar_subquery().label("first_voter"),
)


class Inbox(NamedTuple):
    cards: list[Card]
    """Oldest first, without tokens."""
    more: bool
    last: str = ""
    """Where the next page starts."""


def waiting_for(tx: Tx, rules: Rules, lookups: Lookups, actor: Actor, after: str = "") -> Inbox:
    if not accounts_are_active(rules, actor, lookups):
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
        page = ids[start : start + _MOST_LISTED + 1]
        found = requests.load_many(tx, page)
        yield from (found[each] for each in page)


def send_card(tx: Tx, rules: Rules, lookups: Lookups, actor: Actor, request: Request) -> bool:
    person = rules.identify(actor.principal)
    if not accounts_are_active(rules, actor, lookups) or not _awaits(tx, rules, lookups, person, request):
        return False
    deliveries.add(tx, request, "ask", [], [actor.principal])
    return True


def _may_concern(tx: Tx, rules: Rules, lookups: Lookups, person: Person, name: str) -> bool:
    policy = rules.policies[name]
    entries = [*policy.escalation, *policy.everyone]
    voters = Approvers(rules, policy, Ballot(requesters=[], stage_began_at=0), lookups)
    return bool(voters.basis(person, entries)) or any(
        each.delegate == person.key for each in delegations.active(tx, name)
    )


def _awaits(tx: Tx, rules: Rules, lookups: Lookups, person: Person, request: Request) -> bool:
    if request.state != "pending" or request.expires_at <= tx.now or lifecycle.policy_changed(rules, request):
        return False
    voters = lifecycle.approvers_of(tx, rules, request, lookups)
    key = rules.key_rights.get(request.question.requester)
    if key and key.person == person.key and voters.is_requester(person):
        return False  # their own key asked, so this is no news to them
    return not voters.has_voted(person) and any(voters.seats(person))


class RequestView(NamedTuple):
    request: Request
    card: Card
    bar: VoteCode | None
    """Why they cannot approve it now."""
    may_reject: bool
    account_to_link: str
    delegated_by: str | None
    earlier: Request | None
    """The version that this one replaced."""
    later: Request | None


def view_request(
    tx: Tx, rules: Rules, lookups: Lookups, actor: Actor, request_id: str, *, sees_all: bool
) -> RequestView:
    request, person = requests.load(tx, request_id), rules.identify(actor.principal)
    if not sees_all and not is_involved(tx, rules, lookups, person, request):
        raise NotFound(message("there is no request {request}", request=request_id))
    hearing = VoteCheck(tx, rules, (), lookups, request, VoteAttempt(actor))
    seat = hearing.check_may_vote(person)
    to_reject = seat if isinstance(seat, Entitlement) else hearing.check_may_vote(person, approving=False)
    versions = [each for each in requests.of_run(tx, request.run_id) if each.intent.step == request.intent.step]
    earlier = [each for each in versions if each.version < request.version and request.question.changes][-1:]
    later = [each for each in versions if each.version > request.version][:1]
    return RequestView(
        request,
        deliveries.draw(rules, (), request, None, tx.now),
        bar=None if isinstance(seat, Entitlement) else seat,
        may_reject=request.question.is_approval and isinstance(to_reject, Entitlement),
        account_to_link=hearing.rule("unlinked").account if seat == "unlinked" else "",
        delegated_by=seat.holder.name if isinstance(seat, Entitlement) and seat.holder.key != person.key else None,
        earlier=earlier[0] if earlier else None,
        later=later[0] if later and later[0].question.changes else None,
    )


def is_involved(tx: Tx, rules: Rules, lookups: Lookups, person: Person, request: Request) -> bool:
    ballot, policy = request.ballot, rules.policies.get(request.policy)
    took_part = [*ballot.requesters, *(name for vote in ballot.votes for name in (vote.who, vote.seat))]
    if any(rules.identify(name).key == person.key for name in took_part):
        return True
    if policy is None:
        return False
    entries = [*policy.everyone, *(policy.escalation if ballot.escalated else ())]
    lent = delegations.active(tx, request.policy) if request.state == "pending" else []
    seats = [person, *(rules.identify(each.grantor) for each in lent if each.delegate == person.key)]
    return any(Approvers(rules, policy, ballot, lookups).basis(each, entries) for each in seats)


def policies_of(rules: Rules, lookups: Lookups, person: Person) -> list[str]:
    """Those in some stage of which the person is an approver."""
    blank = Ballot(requesters=[], stage_began_at=0)
    return [
        name
        for name, policy in rules.policies.items()
        if Approvers(rules, policy, blank, lookups).basis(person, policy.everyone)
    ]


@dataclass
class Tally:
    policy: str = ""
    mode: Mode = "manual"
    asked: int = 0
    approved: int = 0
    rejected: int = 0
    edited: int = 0
    expired: int = 0
    automatic: int = 0
    pending: int = 0
    waits: list[float] = field(default_factory=list)

    @property
    def approval_rate(self) -> float | None:
        """Of the requests that people answered, the share that they approved as it stood."""
        answered = self.approved + self.rejected + self.edited
        return self.approved / answered if answered else None

    @property
    def median_wait(self) -> float | None:
        return median(self.waits) if self.waits else None


def tallies(tx: Tx, rules: Rules, since: float) -> list[Tally]:
    found = {name: Tally(name, mode_of(tx, name, policy)) for name, policy in rules.policies.items()}
    for row in tx.execute(
        select(*_COLUMNS).where(tables_requests.c.created_at >= since, tables_requests.c.policy.in_(found))
    ):
        _count(found[row.policy], row)
    return list(found.values())


@dataclass
class Trend:
    whole: Tally
    spans: list[Tally]


@dataclass
class History:
    overall: Tally
    trends: dict[str, Trend]
    cut_at: float | None = None
    """Set if requests before this time were left out, as there were too many."""


def decision_history(tx: Tx, rules: Rules, starts: Sequence[float]) -> History:
    """Each policy's requests, by the span in which they were opened. The last span runs until now."""
    modes = {name: mode_of(tx, name, policy) for name, policy in rules.policies.items()}
    found = History(Tally(), {name: Trend(Tally(name, modes[name]), [Tally() for _ in starts]) for name in modes})
    # Ids begin with the time, so the primary key leads to the newest without a scan.
    page = newest = select(*_COLUMNS).order_by(tables_requests.c.id.desc()).limit(_PAGE)
    for _ in range(MOST_COUNTED // _PAGE):
        rows = tx.execute(page).all()
        recent = [row for row in rows if row.created_at >= starts[0]]
        if not recent:
            return found
        for row in recent:
            if trend := found.trends.get(row.policy):
                span = bisect_right(starts, row.created_at) - 1
                for tally in (found.overall, trend.whole, trend.spans[span]):
                    _count(tally, row)
        page = newest.where(tables_requests.c.id < rows[-1].id)
    found.cut_at = max((row.created_at for row in tx.execute(page) if row.created_at >= starts[0]), default=None)
    return found


def _count(tally: Tally, row: Row[Any]) -> None:
    """Takes a row rather than a `Request`, since a page reads tens of thousands."""
    tally.asked += 1
    if row.first_voter and row.first_voter["via"] == "policy":
        tally.automatic += 1
    elif row.state in ("approved", "rejected"):
        tally.approved += row.state == "approved"
        tally.rejected += row.state == "rejected"
        if row.last_vote_at is not None:
            tally.waits.append(row.last_vote_at - row.created_at)
    else:
        tally.edited += row.ballot["edited"]
        tally.expired += row.state == "expired"
        tally.pending += row.state == "pending"
