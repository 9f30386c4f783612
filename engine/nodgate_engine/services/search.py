"""The search of runs, for a team's staff."""

from nodgate_engine.access import Principal, authorize, teams_for
from nodgate_engine.search import queries
from nodgate_engine.search.queries import FoundRuns, RunSearch
from nodgate_engine.services.core import Service


class Search(Service):
    async def runs(self, principal: Principal, search: RunSearch, *, skip: int, most: int) -> FoundRuns:
        authorize(principal, "run.read")
        teams = teams_for(principal, "run.read")
        return await self._store.read(lambda tx: queries.find(tx, self._core.rules, teams, search, skip, most))
