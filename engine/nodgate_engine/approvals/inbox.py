"""The open requests that one person may answer, most urgent first.

Whether a request waits for someone depends on its ballot, which SQL cannot judge. So the ballots of the open requests
are read, each different ballot is judged once, and only one page of whole requests is loaded.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, exists, func, or_, select, text, tuple_

from nodgate_engine.approvals import card_amounts, delegations, deliveries, lifecycle, requests, suspensions
from nodgate_engine.approvals.approvers import Approvers, accounts_are_active
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import Ballot, Request
from nodgate_engine.cards import Card
from nodgate_engine.directory import Lookups
from nodgate_engine.errors import Invalid
from nodgate_engine.messages import message
from nodgate_engine.people import Actor, Owner
from nodgate_engine.periods import ALL_TIME, Period
from nodgate_engine.store import Tx, long_texts, tables
from nodgate_engine.values import dump_json

MOST_COUNTED = 10_000
"""For each policy. Paging goes on past it."""
_MOST_WORDS = 8

_REQUEST = tables.requests.c
_RUN = tables.runs.c
_OPEN = (
    select(
        _REQUEST.id,
        _REQUEST.expires_at,
        _REQUEST.ballot,
        _RUN.workflow_id,
        _RUN.started_by,
        select(func.count()).where(tables.votes.c.request_id == _REQUEST.id).scalar_subquery().label("vote_count"),
    )
    .join_from(tables.requests, tables.runs, _RUN.id == _REQUEST.run_id)
    .where(text("requests.state = 'pending'"))  # spelt as its index is
    .order_by(_REQUEST.expires_at, _REQUEST.id)
)


@dataclass(frozen=True)
class InboxFilter:
    words: str = ""
    """Each must occur in the request's text or in what it would send."""
    workflow: str = ""
    caller: str = ""
    within: float | None = None
    """Only those that expire within so many seconds."""
    flood: str = ""
    """Only those that this flood's card stands for."""
    asked: Period = ALL_TIME


@dataclass(frozen=True)
class Inbox:
    """One page."""

    cards: list[Card]
    """Most urgent first, without tokens."""
    more: bool = False
    last: str = ""
    """The `after` of the next page."""
    total: int = 0
    """On all pages."""
    is_total_exact: bool = True
    """False if there were too many to count, so that `total` is the least that there are."""
    before: int = 0
    """How many are on earlier pages."""
    workflows: frozenset[str] = frozenset()
    """Those that have a request waiting, whatever the filter. So with `callers`."""
    callers: frozenset[str] = frozenset()


class _Place(NamedTuple):
    """Where a request stands in the order of urgency."""

    expires_at: float
    id: str


class _Entry(NamedTuple):
    place: _Place
    workflow: str
    caller: str


class _Scan(NamedTuple):
    entries: list[_Entry]
    stopped_at: _Place | None
    """Set if requests after this place were not looked at."""


def page(tx: Tx, rules: Rules, lookups: Lookups, actor: Actor, wanted: InboxFilter, after: str, size: int) -> Inbox:
    """The requests that come after the one with the id `after`, which need not be open any more."""
    if suspensions.bars(tx, rules, actor) or not accounts_are_active(rules, actor, lookups):
        return Inbox([])
    reader = _Reader(tx, rules, lookups, actor)
    start = reader.place_of(after) if after else None
    conditions = list(_conditions(wanted, tx.now))
    everything = reader.scan([])
    matching = reader.scan(conditions) if conditions else everything

    ahead = matching
    if start and matching.stopped_at:
        ahead = reader.scan([*conditions, tuple_(_REQUEST.expires_at, _REQUEST.id) > tuple(start)])
    ids = [each.place.id for each in ahead.entries if start is None or each.place > start]
    last = ahead.stopped_at.id if ahead.stopped_at else ""
    if len(ids) > size:
        last = ids[size - 1]

    found = requests.load_many(tx, ids[:size])
    # One whose policy has just changed is about to be asked again.
    shown = [found[each] for each in ids[:size] if not lifecycle.policy_changed(rules, found[each])]
    return Inbox(
        cards=[_card_for(tx, rules, actor, request) for request in shown],
        more=bool(last),
        last=last,
        total=len(matching.entries),
        is_total_exact=matching.stopped_at is None,
        before=sum(each.place <= start for each in matching.entries) if start else 0,
        workflows=frozenset(each.workflow for each in everything.entries),
        callers=frozenset(each.caller for each in everything.entries),
    )


def most_urgent(tx: Tx, rules: Rules, lookups: Lookups, actor: Actor, wanted: InboxFilter, most: int) -> list[str]:
    """The ids at the top of the inbox."""
    if suspensions.bars(tx, rules, actor) or not accounts_are_active(rules, actor, lookups):
        return []
    found = _Reader(tx, rules, lookups, actor).scan(list(_conditions(wanted, tx.now)))
    return [each.place.id for each in found.entries[:most]]


def send_card(tx: Tx, rules: Rules, lookups: Lookups, actor: Actor, request: Request) -> bool:
    """Send an actor in chat the card of a request in their inbox. False if it is not in there."""
    if request.state != "pending" or request.expires_at <= tx.now or lifecycle.policy_changed(rules, request):
        return False
    if suspensions.bars(tx, rules, actor) or not accounts_are_active(rules, actor, lookups):
        return False
    if not _Reader(tx, rules, lookups, actor).awaits(request.policy, request.ballot, request.question.requester):
        return False
    deliveries.add(tx, request, "ask", [], [actor.principal])
    return True


def _card_for(tx: Tx, rules: Rules, actor: Actor, request: Request) -> Card:
    card = deliveries.draw(rules, (), request, None, tx.now)
    return card_amounts.for_reader(rules, request, card, rules.identify(actor.principal))


class _Reader:
    """Finds what waits for one person."""

    def __init__(self, tx: Tx, rules: Rules, lookups: Lookups, actor: Actor) -> None:
        self._tx = tx
        self._rules = rules
        self._lookups = lookups
        self._person = rules.identify(actor.principal)
        self._key_team = rules.teams.of_key(actor.credential) if actor.kind == "api" else None
        self._delegations = cache(lambda policy_name: delegations.active(tx, policy_name))

    def scan(self, conditions: Sequence[ColumnElement[bool]]) -> _Scan:
        query = _OPEN.where(_REQUEST.expires_at > self._tx.now, *conditions)
        # A query for each policy, as its index is in order only within one.
        scans = [self._scan_policy(name, query) for name in self._rules.policies if self._may_concern(name)]
        stopped_at = min((each.stopped_at for each in scans if each.stopped_at), default=None)
        entries = sorted(entry for each in scans for entry in each.entries)
        return _Scan([each for each in entries if stopped_at is None or each.place <= stopped_at], stopped_at)

    def awaits(self, policy_name: str, ballot: Ballot, caller: str) -> bool:
        policy = self._rules.policies[policy_name]
        if ballot.changes_requested or ballot.stage >= len(policy.all_stages):
            return False
        approvers = Approvers(self._rules, policy, ballot, self._lookups, lambda: self._delegations(policy_name))
        if self._is_own(caller) and approvers.is_barred_as_requester(self._person):
            return False  # they asked themselves, so this is no news to them
        return not approvers.has_voted(self._person) and any(approvers.entitlements(self._person))

    def place_of(self, request_id: str) -> _Place:
        """Between teams, one that could never have been in their inbox does not exist."""
        rules = self._rules
        query = select(_REQUEST.id, _REQUEST.expires_at, _REQUEST.policy).where(_REQUEST.id == request_id)
        row = self._tx.row(query)
        policy = row["policy"] if row else ""
        if row is None or (rules.teams.named and not (policy in rules.policies and self._may_concern(policy))):
            raise Invalid(message("`after` names no request; leave it out to begin at the first page"))
        return _place(row)

    def _scan_policy(self, name: str, query: Select[*tuple[Any, ...]]) -> _Scan:
        if self._rules.teams.named:  # or else it has just moved, and is about to be asked again
            query = query.where(_RUN.team == self._rules.teams.of_policy(name))
        rows = self._tx.rows(query.where(_REQUEST.policy == name).limit(MOST_COUNTED + 1))
        is_cut = len(rows) > MOST_COUNTED
        rows = rows[:MOST_COUNTED]
        votes = requests.vote_rows(self._tx, [row["id"] for row in rows if row["vote_count"]])
        judged: dict[Hashable, bool] = {}
        entries = []
        for row in rows:
            ballot = row["ballot"]
            caller = row["started_by"]
            its_votes = votes.get(row["id"], ())
            key = (caller, _deciding_facts(ballot, its_votes))
            if key not in judged:
                judged[key] = self.awaits(name, Ballot.model_validate(ballot | {"votes": its_votes}), caller)
            if judged[key]:
                entries.append(_Entry(_place(row), row["workflow_id"], caller))
        return _Scan(entries, _place(rows[-1]) if is_cut else None)

    def _may_concern(self, policy_name: str) -> bool:
        policy = self._rules.policies[policy_name]
        if self._key_team not in (None, policy.team):
            return False
        approvers = Approvers.before_any_request(self._rules, policy, self._lookups)
        if approvers.basis(self._person, [*policy.escalation, *policy.stage_approvers]):
            return True
        return any(each.delegate == self._person.key for each in self._delegations(policy_name))

    def _is_own(self, caller: str) -> bool:
        owner = Owner.parse(caller)
        if owner.kind == "console":
            return self._rules.identify(owner.name).key == self._person.key
        key = self._rules.key_rights.get(caller)
        return key is not None and key.person == self._person.key


def _deciding_facts(ballot: dict[str, Any], votes: Sequence[dict[str, Any]]) -> Hashable:
    """All that `_Reader.awaits` reads of a stored ballot."""
    return (
        tuple(ballot["requesters"]),
        ballot.get("stage"),
        ballot.get("escalated"),
        bool(ballot.get("changes_requested")),
        tuple((vote["who"], vote["seat"], vote["actor"]["principal"]) for vote in votes),
    )


def _conditions(wanted: InboxFilter, now: float) -> Iterator[ColumnElement[bool]]:
    yield from wanted.asked.conditions(_REQUEST.created_at)
    if wanted.workflow:
        yield _RUN.workflow_id == wanted.workflow
    if wanted.caller:
        yield _RUN.started_by == wanted.caller
    if wanted.flood:
        yield _REQUEST.id.in_(select(tables.flood_items.c.item).where(tables.flood_items.c.flood_id == wanted.flood))
    if wanted.within is not None:
        yield _REQUEST.expires_at <= now + wanted.within
    words = wanted.words.split()
    if len(words) > _MOST_WORDS:
        raise Invalid(message("search for at most {most} words", most=_MOST_WORDS))
    action = tables.actions.c
    for word in words:
        in_action = exists().where(action.request_id == _REQUEST.id, _holds(action.action, word))
        yield or_(_holds(_REQUEST.question, word), in_action)


def _holds(column: ColumnElement[Any], word: str) -> ColumnElement[bool]:
    spelt = dump_json(word)[1:-1]
    return long_texts.passes(column, _REQUEST.run_id, lambda json: json.icontains(spelt, autoescape=True))


def _place(row: dict[str, Any]) -> _Place:
    return _Place(row["expires_at"], row["id"])
