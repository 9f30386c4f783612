"""A run as its team's operators and auditors read it."""

from nodgate_engine.access import Principal, authorize
from nodgate_engine.overviews import summary
from nodgate_engine.overviews.summary import Overview, Wanted
from nodgate_engine.runs import records
from nodgate_engine.runs.visibility import as_resource
from nodgate_engine.services.core import Service
from nodgate_engine.store import Tx


class Overviews(Service):
    async def get(self, principal: Principal, run_id: str, wanted: Wanted) -> Overview:
        """For its team's staff, and the key that started it."""
        authorize(principal, "run.read")

        def read(tx: Tx) -> Overview:
            run = records.load(tx, run_id)
            authorize(principal, "run.read", as_resource(run))
            return summary.of_run(tx, self._core.config, run, wanted)

        return await self._store.read(read)
