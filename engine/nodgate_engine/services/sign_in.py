"""Finding out who someone is. Until that is known the gateway asks in its own name; afterwards, they do."""

from collections.abc import Collection

from sqlalchemy import select

from nodgate_engine import sessions
from nodgate_engine.access import Principal, Resource, authorize, may
from nodgate_engine.approvals import external_resume
from nodgate_engine.approvals.approvers import accounts_are_active
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.audit import Throttle
from nodgate_engine.errors import Unavailable
from nodgate_engine.people import Actor
from nodgate_engine.runs import authority
from nodgate_engine.services.core import Core, Service
from nodgate_engine.sessions import Counters, OAuthState, Session, SessionCheck
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import runs
from nodgate_engine.teams import UNNAMED


class SignIn(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._strangers = Throttle(1)

    async def note_stranger(self, principal: Principal, source: str, reason: str) -> bool:
        """Audit traffic that failed authentication, once a minute for each source. False if this was left out."""
        authorize(principal, "gateway.run")
        left_out = self._strangers.admit(f"{source} {reason}", self._store.clock())
        if left_out is None:
            return False
        details = {"source": source, "reason": reason, "left_out": left_out}
        await self._store.write(lambda tx: tx.audit("caller.refused", None, **details))
        return True

    async def admit_key(self, principal: Principal, name: str) -> None:
        """Refuse a key that is suspended or has expired, and note the use of any other."""
        authorize(principal, "gateway.run")
        core = self._core
        suspended = await core.suspended.get()
        key = core.rules.key_rights.get(name)
        if key and (loss := authority.loss_of_key(core.rules, suspended, key, self._store.clock())):
            raise authority.refusal_for(loss, key)
        core.last_use.note("key", name)

    async def deactivated_accounts(self, principal: Principal, person: str) -> list[str]:
        """If a person has one, none of their credentials works."""
        authorize(principal, "gateway.run")
        return await self._core.directory.deactivated(self._core.rules.identify(person).accounts)

    async def is_active(self, principal: Principal, actor: Actor) -> bool:
        """Whether the directories still count this actor as one of the company."""
        authorize(principal, "gateway.run")
        return await self._core.directory.read(
            lambda tx, lookups: accounts_are_active(self._core.rules, actor, lookups)
        )

    async def count_password_try(self, principal: Principal, holds: SessionCheck, name: str, address: str) -> Counters:
        """Raises TooManyTries."""
        authorize(principal, "gateway.run")
        person = name if name in self._core.rules.people else None
        return await self._store.write(lambda tx: sessions.count_password_try(tx, holds, name, person, address))

    async def refund_password_try(self, principal: Principal, counters: Counters) -> None:
        authorize(principal, "gateway.run")
        await self._store.write(lambda tx: sessions.refund(tx, counters))

    async def begin_oauth(self, principal: Principal, digest: str, address: str, way_back: str, *, again: bool) -> None:
        """Remember a browser that leaves for a provider. Raises TooManyTries."""
        authorize(principal, "gateway.run")
        await self._store.write(lambda tx: sessions.begin_oauth(tx, digest, address, way_back, again=again))

    async def end_oauth(self, principal: Principal, digest: str) -> OAuthState | None:
        authorize(principal, "gateway.run")
        return await self._store.write(lambda tx: sessions.end_oauth(tx, digest))

    async def begin_session(self, principal: Principal, holds: SessionCheck, session: Session, instead_of: str) -> bool:
        """False if the person is suspended."""
        authorize(principal, "gateway.run")
        try:
            await self._store.write(lambda tx: sessions.begin(tx, self._core.rules, holds, session, instead_of))
        except sessions.SuspendedPerson:
            return False
        self._core.last_use.note("person", session.person)
        return True

    async def find_session(self, principal: Principal, holds: SessionCheck, digest: str) -> Session | None:
        """The session of the cookie with this digest. One that has ended, or whose person has left, is removed."""
        authorize(principal, "gateway.run")
        session = await self._store.read(lambda tx: sessions.find(tx, digest))
        if session is None:
            return None
        try:
            actor = session.actor(self._core.rules)
            if holds(session, self._store.clock()) and await self.is_active(principal, actor):
                self._core.last_use.note("person", session.person)
                return session
        except Unavailable:
            return None  # kept, so that it works again once the directory does
        await self._store.write(lambda tx: sessions.remove(tx, digest))
        return None

    async def is_distrusted(
        self, principal: Principal, *, run_id: str | None = None, teams: Collection[str] | None = None
    ) -> bool:
        """Whether they signed in through a chat account, while external resume is off.

        A team's own switch counts if they act on its run, or if it is among `teams`. With neither given, those are
        the teams that list them.
        """
        authorize(principal, "account.use")
        rules = self._core.rules
        if principal.actor.signed_in_with is None:
            return False

        def concerned(tx: Tx) -> Collection[str]:
            if teams is not None or not rules.teams.named:
                return teams or ()
            if run_id is None:
                return _teams_that_list(rules, principal)
            team = tx.execute(select(runs.c.team).where(runs.c.id == run_id)).scalar()
            is_staff = team is not None and may(principal, "team.read", Resource("team", team=team))
            return [str(team)] if is_staff else ()  # an outsider must not learn that the run exists

        return await self._store.read(
            lambda tx: external_resume.distrusts(tx, rules, principal.actor, teams=concerned(tx))
        )

    async def own_sessions(self, principal: Principal, holds: SessionCheck) -> list[Session]:
        authorize(principal, "account.use")
        return await self._store.read(lambda tx: sessions.live(tx, holds, _person_of(principal)))

    async def sign_out(self, principal: Principal, digest: str | None = None) -> None:
        """End one of their own sessions, or all of them."""
        authorize(principal, "account.use")
        await self._store.write(lambda tx: sessions.end(tx, _person_of(principal), principal.actor, digest))

    async def all_sessions(self, principal: Principal, holds: SessionCheck) -> list[Session]:
        authorize(principal, "gateway.manage")
        return await self._store.read(lambda tx: sessions.live(tx, holds))

    async def end_sessions_of(self, principal: Principal, person: str) -> None:
        authorize(principal, "gateway.manage")
        await self._store.write(lambda tx: sessions.end(tx, person, principal.actor))


def _person_of(principal: Principal) -> str:
    return principal.person.key if principal.person else ""


def _teams_that_list(rules: Rules, principal: Principal) -> list[str]:
    """A gateway's admin is not in every team, or one team's switch would lock them out of all the others."""
    person = rules.identify(principal.actor.principal)
    named = [
        name for name, team in rules.teams.named.items() if any(person.key in each for each in team.roles.values())
    ]
    return [*named, UNNAMED] if person.roles else named
