"""Suspends a key or a person, ends what rested on them, and lifts the suspension again."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import ColumnElement, Text, exists, func, or_, select, type_coerce

from nodgate_engine import sessions
from nodgate_engine.approvals import delegations, external_resume, lifecycle, suspensions
from nodgate_engine.approvals.approvers import Approvers
from nodgate_engine.approvals.delegations import Delegation
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.suspensions import Effects, SubjectKind, Suspension
from nodgate_engine.errors import Forbidden
from nodgate_engine.messages import message
from nodgate_engine.people import Actor, Owner, Person
from nodgate_engine.runs import withdrawals
from nodgate_engine.runs.records import DIRECT
from nodgate_engine.store import Tx, tables
from nodgate_engine.store.tables import operations, requests, runs, votes
from nodgate_engine.values import dump_json

_CLAIMED = (runs.c.triggered_by == DIRECT) & exists().where(
    operations.c.run_id == runs.c.id, operations.c.state != "pending", operations.c.state != "withheld"
)


class Subject(NamedTuple):
    """A key or a person."""

    kind: SubjectKind
    name: str

    @property
    def caller(self) -> str:
        return str(Owner("key" if self.kind == "key" else "console", self.name))

    def person(self, rules: Rules) -> Person | None:
        return rules.identify(self.name) if self.kind == "person" else None

    def keys(self, rules: Rules) -> list[str]:
        """The key itself, or those of the person."""
        if self.kind == "key":
            return [self.name]
        return [key.name for key in rules.key_rights.values() if key.person == self.name]

    def callers(self, rules: Rules) -> list[str]:
        """The names under which their runs are recorded."""
        return list(dict.fromkeys([self.caller, *self.keys(rules)]))

    def in_force(self, rules: Rules, records: Iterable[Suspension]) -> list[Suspension]:
        """What suspends them now. A person may have more than one, if accounts have been linked since."""
        person = self.person(rules)
        names = set(
            suspensions.names_of(person) if person else [self.name, *suspensions.key_called(rules, self.name).marks]
        )
        return [each for each in records if each.kind == self.kind and each.is_in_force and names & set(each.names)]


class SuspendOutcome(NamedTuple):
    suspension: Suspension
    is_new: bool
    """False if they were suspended already, and nothing was done."""


def suspend(
    tx: Tx, rules: Rules, subject: Subject, actor: Actor, reason: str, *, by_team_admin: bool
) -> SuspendOutcome:
    """The gateway's admin takes over a team's admin's suspension, which the latter can then no longer lift."""
    records = _lock_for(tx, rules, actor)
    earlier = next(iter(subject.in_force(rules, records)), None)
    if earlier and (by_team_admin or not earlier.by_team_admin):
        return SuspendOutcome(earlier, is_new=False)
    person = subject.person(rules)
    made = Suspension(
        kind=subject.kind,
        name=subject.name,
        accounts=person.accounts if person else suspensions.key_called(rules, subject.name).marks,
        by=actor.principal,
        via=actor.via,
        by_team_admin=by_team_admin,
        reason=rules.redact(reason),
        at=max([tx.now, *(each.changed_at for each in records)]),  # a command's clock may lag a gateway's
        effects=earlier.effects if earlier else effects(tx, rules, subject),
    )
    suspensions.save(tx, suspensions.latest(records, [made]))
    _audit(tx, rules, subject, "suspended", actor=actor, reason=reason, **made.effects.model_dump())
    _end_everything(tx, rules, subject, actor)
    return SuspendOutcome(made, is_new=True)


def lift(tx: Tx, rules: Rules, subject: Subject, actor: Actor, reason: str, *, by_team_admin: bool) -> bool:
    """False if they were not suspended."""
    records = _lock_for(tx, rules, actor)
    # A person may act in any team, and a key only in its own.
    teams = [rules.teams.of_key(subject.name)] if subject.kind == "key" else list(external_resume.teams_off(tx))
    if external_resume.distrusts(tx, rules, actor, teams=teams):
        raise Forbidden(
            message(
                "a sign-in through a chat account cannot lift a suspension while external resume is off;"
                " sign in another way"
            )
        )
    standing = subject.in_force(rules, records)
    if by_team_admin and not all(each.by_team_admin for each in standing):
        raise Forbidden(message("the gateway's admin suspended this key, so only they can lift that"))
    if standing:
        lifted = [each.model_copy(update={"lifted_at": max(tx.now, each.at)}) for each in standing]
        suspensions.save(tx, suspensions.latest(records, lifted))
        _audit(tx, rules, subject, "reinstated", actor=actor, reason=reason)
    return bool(standing)


def put_back(tx: Tx, rules: Rules, known: Iterable[Suspension]) -> None:
    """For a restored copy: suspend again whoever was suspended after it was made. This lifts nothing."""
    records = suspensions.lock(tx)
    own = {(each.kind, each.name): each for each in records}
    missed = []
    for each in known:
        stored = own.get((each.kind, each.name))
        if stored is None or (not stored.is_in_force and each.changed_at > stored.changed_at):
            missed.append(each)
    if missed:
        suspensions.save(tx, suspensions.latest(records, missed))
    for each in missed:
        subject = Subject(each.kind, each.name)
        actor = Actor(principal=each.by, via=each.via, credential="a suspension from before the restore")
        if each.is_in_force:
            _audit(tx, rules, subject, "suspended", actor=actor, reason=each.reason)
        _end_everything(tx, rules, subject, actor)


def effects(tx: Tx, rules: Rules, subject: Subject) -> Effects:
    """What suspending them now would end."""
    live = select(func.count()).where(runs.c.finished_at.is_(None), runs.c.started_by.in_(subject.callers(rules)))
    claimed = tx.execute(live.where(_CLAIMED)).scalar_one()
    voted = select(func.count()).where(requests.c.state == "pending", _has_vote_of(rules, subject))
    is_person = subject.kind == "person"
    signed_in = (tables.sessions.c.person == subject.name) & (tables.sessions.c.expires_at > tx.now)
    person = subject.person(rules)
    asked_under = _policies_that_may_name(rules, person) if person else []
    awaited = select(func.count()).where(
        requests.c.state == "pending",
        requests.c.policy.in_(asked_under),
        ~_has_vote_of(rules, subject),
        exists().where(runs.c.id == requests.c.run_id, runs.c.started_by.not_in(subject.callers(rules))),
    )
    suspended = suspensions.current(tx)

    def is_out(each: Person) -> bool:
        return each.key == subject.name or suspended.person(each)

    return Effects(
        runs=tx.execute(live).scalar_one() - claimed,
        claimed=claimed,
        votes=tx.execute(voted).scalar_one(),
        sessions=tx.execute(select(func.count()).where(signed_in)).scalar_one() if is_person else 0,
        delegations=len(_delegations_of(tx, subject)),
        keys=tuple(subject.keys(rules)) if is_person else (),
        awaited=tx.execute(awaited).scalar_one() if asked_under else 0,
        policies=tuple(name for name in asked_under if suspensions.leaves_short(rules, rules.policies[name], is_out)),
    )


def _lock_for(tx: Tx, rules: Rules, actor: Actor) -> list[Suspension]:
    """Of two admins who suspend each other at once, one is left."""
    records = suspensions.lock(tx)
    if suspensions.bars(tx, rules, actor):
        raise Forbidden(message("you are suspended; ask an admin"))
    return records


def _end_everything(tx: Tx, rules: Rules, subject: Subject, actor: Actor) -> None:
    """Runs and requests are left to jobs, so that this transaction stays short."""
    withdrawals.queue_for(tx, runs.c.started_by.in_(subject.callers(rules)))
    affected = _has_vote_of(rules, subject)
    if person := subject.person(rules):
        sessions.end(tx, person.key, actor)
        for each in _delegations_of(tx, subject):
            delegations.end(tx, dict(each), actor=actor)
        affected |= requests.c.policy.in_(_policies_that_may_name(rules, person))
    lifecycle.run_timers_now(tx, affected)


def _has_vote_of(rules: Rules, subject: Subject) -> ColumnElement[bool]:
    its_votes = exists().where(votes.c.request_id == requests.c.id)
    if person := subject.person(rules):
        names = suspensions.names_of(person)
        return its_votes.where(or_(votes.c.who.in_(names), votes.c.seat.in_(names)))
    return its_votes.where(_cast_with(subject.name))


def _cast_with(key: str) -> ColumnElement[bool]:
    """The actor is stored as JSON text, with its fields in this order."""
    return type_coerce(votes.c.actor, Text).contains(f'"via":"api","credential":{dump_json(key)}', autoescape=True)


def _delegations_of(tx: Tx, subject: Subject) -> list[Delegation]:
    if subject.kind == "key":
        return []
    return [each for each in delegations.active(tx) if subject.name in (each.grantor, each.delegate)]


def _policies_that_may_name(rules: Rules, person: Person) -> list[str]:
    """A group may hold anyone, and its directory cannot be asked from here."""
    return [
        name
        for name, policy in rules.policies.items()
        if policy.uses_groups or Approvers.before_any_request(rules, policy, None).basis(person, policy.all_approvers)
    ]


def _audit(tx: Tx, rules: Rules, subject: Subject, what: str, **details: object) -> None:
    if subject.kind == "key":
        tx.audit(f"key.{what}", None, team=rules.teams.of_key(subject.name), key=subject.name, **details)
    else:
        tx.audit(f"person.{what}", None, team=None, person=subject.name, **details)
