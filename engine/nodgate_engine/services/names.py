"""Learning what the platforms call things. `Rules.name_of` then gives a person's name without waiting."""

from collections.abc import Iterable

from nodgate_engine.access import Principal, authorize
from nodgate_engine.people import Address
from nodgate_engine.services.core import Service
from nodgate_engine.store.postgres import PostgresStore


class DirectoryNames(Service):
    async def catch_up(self, principal: Principal) -> None:
        """Read the stored names. It is cheap enough to call before each page."""
        authorize(principal, "gateway.run")
        await self._core.directory.names.catch_up(has_peers=isinstance(self._store, PostgresStore))

    async def look_up(self, principal: Principal, addresses: Iterable[str]) -> None:
        """Ask for the names of accounts, groups and channels, for a second at most. Listed people are skipped."""
        authorize(principal, "gateway.run")
        rules = self._core.rules
        wanted = (each for each in addresses if Address.parse(each) and not rules.identify(each).listed)
        await self._core.directory.names.look_up(wanted)
