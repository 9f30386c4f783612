"""A person's own lists: what waits for them, what they have decided, and what they have asked for."""

from nodgate_engine.access import Principal, authorize
from nodgate_engine.approvals import inbox
from nodgate_engine.approvals.inbox import Inbox, InboxFilter
from nodgate_engine.runs import history
from nodgate_engine.runs.history import Asked, Decided
from nodgate_engine.services.core import Service

_UNFILTERED = InboxFilter()


class Inboxes(Service):
    async def page(
        self, principal: Principal, wanted: InboxFilter = _UNFILTERED, *, after: str = "", size: int = 20
    ) -> Inbox:
        """The open requests that they may answer, most urgent first."""
        authorize(principal, "request.decide")
        rules = self._core.rules
        return await self._core.directory.read(
            lambda tx, lookups: inbox.page(tx, rules, lookups, principal.actor, wanted, after, size)
        )

    async def most_urgent(self, principal: Principal, most: int, wanted: InboxFilter = _UNFILTERED) -> list[str]:
        """The ids at the top of their inbox."""
        authorize(principal, "request.decide")
        rules = self._core.rules
        return await self._core.directory.read(
            lambda tx, lookups: inbox.most_urgent(tx, rules, lookups, principal.actor, wanted, most)
        )

    async def decided(self, principal: Principal, *, skip: int, most: int) -> list[Decided]:
        """Their votes and requests for changes, and those made in their place, newest first."""
        authorize(principal, "account.use")
        rules = self._core.rules
        person = rules.identify(principal.actor.principal)
        return await self._store.read(lambda tx: history.decided(tx, rules, person, skip, most))

    async def asked(self, principal: Principal, *, skip: int, most: int) -> list[Asked]:
        """The runs of which they are a requester, newest first."""
        authorize(principal, "account.use")
        rules = self._core.rules
        person = rules.identify(principal.actor.principal)
        return await self._store.read(lambda tx: history.asked(tx, rules, person, skip, most))

    async def to_revise(self, principal: Principal) -> list[Asked]:
        """The runs that they started and that a reviewer has sent back."""
        authorize(principal, "account.use")
        rules = self._core.rules
        person = rules.identify(principal.actor.principal)
        return await self._store.read(lambda tx: history.to_revise(tx, rules, person))
