"""What callers do with runs: start, read, amend and cancel them."""

from collections.abc import Mapping, Sequence
from typing import Any

from nodgate_engine.access import Principal, Resource, authorize
from nodgate_engine.directory import Lookups
from nodgate_engine.runs import queries, start
from nodgate_engine.runs.queries import RunDetail
from nodgate_engine.runs.start import StartRun
from nodgate_engine.services.core import Service
from nodgate_engine.store import Tx
from nodgate_engine.workflow.catalog import Workflow

_EVERY_RUN = Resource("list of all runs")


class Runs(Service):
    async def workflows(self, principal: Principal) -> Mapping[str, Workflow]:
        """The workflows in force, by id, with those that did not load."""
        authorize(principal, "workflow.read")
        return self._core.config.workflows

    async def start(
        self,
        principal: Principal,
        workflow_id: str,
        inputs: dict[str, Any],
        *,
        on_behalf_of: Sequence[str] = (),
        metadata: dict[str, Any] | None = None,
        idempotency_key: str | None = None,
    ) -> str:
        """Start a run and return its id. With a key that was used before, return that run's."""
        authorize(principal, "run.start")
        core = self._core
        requesters = await core.requesters(principal, on_behalf_of)
        order = StartRun(workflow_id, inputs, principal.caller, requesters, metadata or {}, idempotency_key)
        return await core.start(lambda tx: start.start_run(tx, core.config, order, core.quota))

    async def get(self, principal: Principal, run_id: str) -> RunDetail:
        """A run with its steps, requests and operations."""
        authorize(principal, "run.read")

        def read(tx: Tx, lookups: Lookups) -> RunDetail:
            found = queries.run_detail(tx, run_id)
            queries.require_readable(tx, self._core.config, lookups, principal, found.run, f"execution {run_id}")
            return found

        return await self._core.directory.read(read)

    async def get_with_history(
        self, principal: Principal, run_id: str, most: int
    ) -> tuple[RunDetail, list[dict[str, Any]]]:
        """As `get`, with the run's audit entries from the same snapshot. For those who may read every run."""
        authorize(principal, "run.read", _EVERY_RUN)
        return await self._store.read(
            lambda tx: (queries.run_detail(tx, run_id), queries.latest_audit_entries(tx, run_id, most))
        )

    async def page(
        self,
        principal: Principal,
        *,
        workflow_id: str | None,
        statuses: Sequence[str],
        callers: Sequence[str],
        number: int,
        size: int,
    ) -> tuple[list[dict[str, Any]], int]:
        """One page of the runs that they may read, newest first, and how many match."""
        authorize(principal, "run.read")

        def read(tx: Tx, lookups: Lookups) -> tuple[list[dict[str, Any]], int]:
            visible = queries.listed_for(tx, self._core.config, lookups, principal)
            return queries.list_runs(tx, visible, workflow_id, statuses, callers, number, size)

        return await self._core.directory.read(read)

    async def search(
        self, principal: Principal, words: str, state: str, *, skip: int, most: int
    ) -> list[dict[str, Any]]:
        """Search all runs. For those who may read every run."""
        authorize(principal, "run.read", _EVERY_RUN)
        return await self._store.read(lambda tx: queries.search_runs(tx, words, state, skip, most))

    async def amend(
        self, principal: Principal, run_id: str, inputs: dict[str, Any], on_behalf_of: Sequence[str] = ()
    ) -> None:
        """Change inputs while a request is open. A new request takes its place, and earlier votes are void."""
        authorize(principal, "run.amend")
        editors = await self._core.requesters(principal, on_behalf_of)
        await self._core.command(lambda commands: commands.amend(run_id, principal.actor, inputs, editors))

    async def cancel(self, principal: Principal, run_id: str) -> None:
        authorize(principal, "run.cancel")
        await self._core.command(lambda commands: commands.cancel(run_id, principal.actor))

    async def explain(
        self, principal: Principal, workflow_id: str, inputs: dict[str, Any], on_behalf_of: Sequence[str]
    ) -> list[dict[str, Any]]:
        """For each gate, who would be asked and why. Nothing is started."""
        authorize(principal, "gateway.manage")
        core = self._core
        order = StartRun(workflow_id, inputs, "explain", await core.requesters(principal, on_behalf_of))
        return await core.directory.read(lambda tx, lookups: queries.explain_gates(tx, core.config, lookups, order))
