"""The keys and the people, as those who run a team see them."""

from nodgate_engine.access import Principal, authorize, may, teams_for
from nodgate_engine.approvals.suspensions import Effects, SubjectKind
from nodgate_engine.errors import NotFound
from nodgate_engine.messages import message
from nodgate_engine.roster import Entry, Listing, Roster, RosterFilter
from nodgate_engine.runs import suspend
from nodgate_engine.runs.suspend import Subject
from nodgate_engine.services.core import Service
from nodgate_engine.services.suspensions import key_resource
from nodgate_engine.store import Tx


class Rosters(Service):
    async def page(
        self, principal: Principal, kind: SubjectKind, wanted: RosterFilter, *, skip: int, most: int
    ) -> Listing:
        """Their teams' keys, or the people who have a part in their teams. The suspended come first."""
        authorize(principal, "team.read")
        return await self._store.read(lambda tx: self._roster(tx, principal).page(kind, wanted, skip, most))

    async def one(self, principal: Principal, kind: SubjectKind, name: str) -> tuple[Entry, Effects | None]:
        """With what a suspension would end now, for someone who may suspend them."""
        authorize(principal, "team.read")
        if kind == "key":
            may_suspend = may(principal, "team.manage", key_resource(principal, name))
        else:
            may_suspend = may(principal, "gateway.manage")

        def read(tx: Tx) -> tuple[Entry, Effects | None]:
            found = self._roster(tx, principal).one(kind, name)
            if found is None:
                raise NotFound(message("there is no such key or person"))
            return found, suspend.effects(tx, self._core.rules, Subject(kind, name)) if may_suspend else None

        return await self._store.read(read)

    def _roster(self, tx: Tx, principal: Principal) -> Roster:
        core = self._core
        return Roster(tx, core.config, teams_for(principal, "team.read"), core.last_use.read(tx))
