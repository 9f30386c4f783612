"""Suspending a key or a person, and lifting that. Each returns only once every replica goes by it."""

from nodgate_engine.access import Principal, Resource, authorize, may
from nodgate_engine.approvals import suspensions
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.suspensions import SubjectKind
from nodgate_engine.errors import Conflict, Invalid, NotFound
from nodgate_engine.messages import message
from nodgate_engine.people import Address
from nodgate_engine.runs import suspend
from nodgate_engine.runs.suspend import Subject, SuspendOutcome
from nodgate_engine.services.core import Service
from nodgate_engine.store import Tx
from nodgate_engine.workflow.document import suggestion

_LONGEST_REASON = 500


class Suspensions(Service):
    async def suspend(self, principal: Principal, kind: SubjectKind, name: str, reason: str) -> SuspendOutcome:
        """A person is named as under `people`, or by a chat account."""
        _authorize(principal, kind, name, reason)
        by_team_admin = not may(principal, "gateway.manage")

        def write(tx: Tx) -> SuspendOutcome:
            rules = self._core.rules
            subject = _subject(rules, kind, name)
            _require_known(rules, principal, subject)
            if kind == "person" and principal.person and principal.person.key == subject.name:
                raise Conflict(message("you cannot suspend yourself; ask another admin, or run `nodgate suspend`"))
            return suspend.suspend(tx, rules, subject, principal.actor, reason, by_team_admin=by_team_admin)

        outcome = await self._store.write(write)
        await self._core.suspended.await_every_replica()
        return outcome

    async def lift(self, principal: Principal, kind: SubjectKind, name: str, reason: str) -> bool:
        """False if they were not suspended. They need not be in the configuration any more."""
        _authorize(principal, kind, name, reason)
        by_team_admin = not may(principal, "gateway.manage")

        def write(tx: Tx) -> bool:
            rules = self._core.rules
            subject = _subject(rules, kind, name)
            if not subject.in_force(rules, suspensions.load(tx)):
                _require_known(rules, principal, subject)
            return suspend.lift(tx, rules, subject, principal.actor, reason, by_team_admin=by_team_admin)

        was_suspended = await self._store.write(write)
        await self._core.suspended.await_every_replica()
        return was_suspended


def key_resource(principal: Principal, name: str) -> Resource:
    missing = message("there is no key `{key}`{hint}", key=name, hint="")
    return Resource(f"key {name}", team=principal.teams.of_key(name), missing=missing)


def _authorize(principal: Principal, kind: SubjectKind, name: str, reason: str) -> None:
    if kind == "person":
        authorize(principal, "gateway.manage")
    else:
        authorize(principal, "team.read", key_resource(principal, name))
        authorize(principal, "team.manage", key_resource(principal, name))
    if len(reason) > _LONGEST_REASON or not _is_text(reason + name):
        raise Invalid(message("give a reason of at most {most} characters of text", most=_LONGEST_REASON))


def _is_text(typed: str) -> bool:
    """A terminal in another encoding hands over bytes that cannot be stored."""
    return typed.encode(errors="replace").decode() == typed


def _subject(rules: Rules, kind: SubjectKind, name: str) -> Subject:
    return Subject(kind, rules.identify(name).key if kind == "person" else name)


def _require_known(rules: Rules, principal: Principal, subject: Subject) -> None:
    name = subject.name
    if subject.kind == "key":
        if name not in rules.key_rights:
            visible = [each for each in rules.key_rights if may(principal, "team.read", key_resource(principal, each))]
            raise NotFound(message("there is no key `{key}`{hint}", key=name, hint=suggestion(name, visible)))
        return
    account = Address.parse(name)
    is_account = account and account.platform in rules.platforms and account.id and not account.kind
    if name not in rules.people and not is_account:
        raise NotFound(message("there is no person `{person}`{hint}", person=name, hint=suggestion(name, rules.people)))
