"""One person's past: what they decided, and what they asked for."""

from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Text, cast, exists, null, or_, select, type_coerce, union, union_all

from nodgate_engine.approvals import deliveries, paused_cards, real_values, requests
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import Request
from nodgate_engine.cards import Card
from nodgate_engine.people import Owner, Person
from nodgate_engine.runs import records
from nodgate_engine.runs.records import Run
from nodgate_engine.store import Tx, tables

Verdict = Literal["approved", "rejected", "answered", "changes-requested"]

_MOST_TO_REVISE = 20

_RUN = tables.runs.c
_REQUEST = tables.requests.c
_VOTE = tables.votes.c
_PART = tables.participants.c
# An automatic vote bears its policy's name, which a person may have too.
_BY_A_PERSON = type_coerce(_VOTE.actor, Text).not_like('%"via":"policy"%')


class Decided(NamedTuple):
    card: Card
    verdict: Verdict
    at: float
    note: str
    values: dict[str, Any]
    """What was entered in its form."""
    by: str
    """The delegate who did it in their place, if one did."""
    on_behalf_of: str
    """The person in whose place they did it, if anyone."""


class Asked(NamedTuple):
    run: Run
    card: Card | None
    """Its latest request. None if it has not come to a gate."""
    answers: dict[str, Any]
    """What the approvers entered in that request's form."""
    is_own: bool
    """They started it by hand. Otherwise a program asked for them, and only what the card shows is theirs to see."""

    @property
    def inputs(self) -> dict[str, Any]:
        """What they entered. A child run bears their name, but its inputs may be from what its parent has read."""
        return self.run.checkpoint.inputs if self.is_own and self.run.checkpoint.parent is None else {}


def decided(tx: Tx, rules: Rules, person: Person, skip: int, most: int) -> list[Decided]:
    keys = _keys_of(person)
    # Each part is cut short by itself, so that its index is read only as far as the page.
    parts = [
        select(table.request_id, table.at).where(condition).order_by(table.at.desc(), table.request_id.desc())
        for table, condition in (
            (_VOTE, _VOTE.who.in_(keys) & _BY_A_PERSON),
            (_VOTE, _VOTE.seat.in_(keys) & _BY_A_PERSON),
            (_PART, _PART.person.in_(keys) & (_PART.part == "reviewer")),
        )
    ]
    every = union(*(select(each.limit(skip + most).subquery()) for each in parts)).subquery()
    newest = select(every.c.request_id).order_by(every.c.at.desc(), every.c.request_id.desc())
    ids = tx.execute(newest.offset(skip).limit(most)).scalars().all()
    found = requests.load_many(tx, ids)
    decisions = (_decision_of(tx, rules, keys, found[each]) for each in dict.fromkeys(ids))
    return [each for each in decisions if each]


def asked(tx: Tx, rules: Rules, person: Person, skip: int, most: int) -> list[Asked]:
    later = tables.requests.alias("later").c
    is_latest = ~exists().where(later.run_id == _REQUEST.run_id, later.version > _REQUEST.version)
    with_request = (
        select(_REQUEST.run_id, _PART.request_id, _PART.at)
        .join_from(tables.participants, tables.requests)
        .where(_PART.person.in_(_keys_of(person)), _PART.part == "requester", is_latest)
        .order_by(_PART.at.desc(), _REQUEST.run_id.desc())
    )
    before_any_gate = (
        select(_RUN.id, cast(null(), Text).label("request_id"), _RUN.started_at)
        .where(_started_by(person), _RUN.triggered_by == "manual", ~exists().where(_REQUEST.run_id == _RUN.id))
        .order_by(_RUN.id.desc())
    )
    parts = (select(each.limit(skip + most).subquery()) for each in (with_request, before_any_gate))
    every = union_all(*parts).subquery()
    rows = tx.rows(select(every).order_by(every.c.at.desc(), every.c.run_id.desc()).offset(skip).limit(most))
    found = requests.load_many(tx, [row["request_id"] for row in rows if row["request_id"]])
    entries = []
    for row in rows:
        request = found.get(row["request_id"])
        if request is None or any(rules.identify(each).key == person.key for each in request.ballot.requesters):
            entries.append(_asked(tx, rules, person, records.load(tx, row["run_id"]), request))
    return entries


def to_revise(tx: Tx, rules: Rules, person: Person) -> list[Asked]:
    sent_back = (
        select(_REQUEST.id)
        .join_from(tables.runs, tables.requests)
        .where(_started_by(person), _RUN.finished_at.is_(None), _REQUEST.state == "pending")
        .where(type_coerce(_REQUEST.ballot, Text).like('%"changes_requested":{%'))
        .order_by(_REQUEST.expires_at)
        .limit(_MOST_TO_REVISE)
    )
    ids = tx.execute(sent_back).scalars().all()
    found = requests.load_many(tx, ids)
    confirmed = (found[each] for each in ids if found[each].ballot.changes_requested)
    return [_asked(tx, rules, person, records.load(tx, request.run_id), request) for request in confirmed]


def of_run(tx: Tx, rules: Rules, person: Person, run: Run) -> Asked:
    latest = select(_REQUEST.id).where(_REQUEST.run_id == run.id).order_by(_REQUEST.version.desc()).limit(1)
    request_id = tx.execute(latest).scalar()
    return _asked(tx, rules, person, run, requests.load(tx, request_id) if request_id else None)


def is_started_by(person: Person, run: Run) -> bool:
    return run.owner.kind == "console" and run.owner.name in _keys_of(person)


def _keys_of(person: Person) -> list[str]:
    """Their key, and those that their accounts had before they were listed under `people`."""
    return list(dict.fromkeys([person.key, *(account.casefold() for account in person.accounts)]))


def _started_by(person: Person) -> ColumnElement[bool]:
    return or_(*(_RUN.started_by == str(Owner("console", key)) for key in _keys_of(person)))


def _card(tx: Tx, rules: Rules, request: Request) -> Card:
    card = deliveries.draw(rules, (), request, None, tx.now, real_values.load(tx, request))
    return paused_cards.mark(tx, request, card)


def _asked(tx: Tx, rules: Rules, person: Person, run: Run, request: Request | None) -> Asked:
    is_own = is_started_by(person, run)
    if request is None:
        return Asked(run, None, {}, is_own)
    votes = request.ballot.votes
    answers = request.question.terms(votes[-1].answer) if votes else {}
    return Asked(run, _card(tx, rules, request), answers, is_own)


def _decision_of(tx: Tx, rules: Rules, keys: list[str], request: Request) -> Decided | None:
    """The last thing that they did about this request, as its ballot has it."""
    card = _card(tx, rules, request)

    def others(who: str, seat: str) -> tuple[str, str]:
        by, holder = ("" if key in keys else rules.name_of(key) for key in (who, seat))
        return by, holder

    sent_back = request.ballot.changes_requested
    if sent_back and (sent_back.who in keys or sent_back.seat in keys):
        return Decided(
            card, "changes-requested", sent_back.at, sent_back.note, {}, *others(sent_back.who, sent_back.seat)
        )
    for vote in request.ballot.votes:
        if vote.who in keys or vote.seat in keys:
            values = request.question.terms(vote.answer)
            note = "" if vote.note in values.values() else vote.note
            verdict: Verdict = "approved" if vote.approved else "rejected"
            verdict = verdict if request.question.is_approval else "answered"
            return Decided(card, verdict, vote.at, note, values, *others(vote.who, vote.seat))
    return None
