"""What operators do: read, take and settle cases. Another system reports a write's outcome here too."""

from collections.abc import Sequence
from typing import Any, Literal

from nodgate_engine.access import Principal, Resource, authorize
from nodgate_engine.approvals import ownership
from nodgate_engine.cases import commands, options, queries, takers
from nodgate_engine.cases.commands import Command
from nodgate_engine.cases.options import CaseWithCommands, WholeCase
from nodgate_engine.cases.queries import ListedCase
from nodgate_engine.operations import cases
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.cases import Case
from nodgate_engine.operations.progress import Outline
from nodgate_engine.operations.records import Operation
from nodgate_engine.periods import ALL_TIME, Period
from nodgate_engine.runs import operation_jobs, records
from nodgate_engine.runs.records import Run
from nodgate_engine.services.core import Service
from nodgate_engine.store import Tx

__all__ = ["CaseWithCommands", "Cases", "ListedCase", "Outline", "WholeCase"]


class Cases(Service):
    async def page(
        self,
        principal: Principal,
        states: Sequence[str],
        *,
        number: int,
        size: int,
        run_id: str | None = None,
        opened: Period = ALL_TIME,
    ) -> tuple[list[WholeCase], int]:
        """One page of the cases that they may read, oldest first, and how many match."""
        authorize(principal, "case.read")
        ids = queries.matching(principal, states, run_id, opened)

        def read(tx: Tx) -> tuple[list[WholeCase], int]:
            found = queries.page_of(tx, ids, (number - 1) * size, size)
            return self._whole(tx, principal, found), queries.count(tx, ids)

        return await self._store.read(read)

    async def listing(self, principal: Principal, *, closed: bool, skip: int, most: int) -> list[ListedCase]:
        """Quicker than `page`. Those that wait come oldest first, and those that are closed newest first."""
        authorize(principal, "case.read")
        ids = queries.matching(principal, ["closed"] if closed else ["open", "working"])

        def read(tx: Tx) -> list[ListedCase]:
            found = queries.page_of(tx, ids, skip, most, newest_first=closed)
            return [queries.listed(tx, self._core.rules, *each) for each in found]

        return await self._store.read(read)

    async def count_open(self, principal: Principal, most: int) -> int:
        """How many of the cases that they may read need a person. It stops counting at `most`."""
        authorize(principal, "case.read")
        ids = queries.matching(principal, ["open"]).limit(most)
        return await self._store.read(lambda tx: queries.count(tx, ids))

    async def get(self, principal: Principal, case_id: str) -> WholeCase:
        authorize(principal, "case.read")
        return await self._store.read(lambda tx: self._one(tx, principal, case_id))

    async def with_commands(self, principal: Principal, case_id: str) -> CaseWithCommands:
        """Quicker than `get`, for a case in a long loop."""
        authorize(principal, "case.read")
        config = self._core.config
        return await self._store.read(
            lambda tx: options.of_case(tx, config, principal, *_readable(tx, principal, case_id))
        )

    async def input_schema(self, principal: Principal, case_id: str) -> dict[str, Any]:
        """The JSON Schema of the inputs of the case's run, for the form of `correct`."""
        authorize(principal, "case.read")

        def read(tx: Tx) -> dict[str, Any]:
            _, run = _readable(tx, principal, case_id)
            return records.definition_of(tx, run, self._core.config.workflows).input_schema

        return await self._store.read(read)

    async def command(self, principal: Principal, case_id: str, command: Command) -> WholeCase:
        """Carry out an operator's command, and return the case as it is afterwards."""
        authorize(principal, "case.command")

        def carry_out(tx: Tx) -> WholeCase:
            commands.run_command(tx, self._core.config, case_id, principal.actor, command)
            return self._one(tx, principal, case_id)

        return await self._store.write(carry_out)

    async def take(self, principal: Principal, case_id: str, taken_from: str | None = None) -> None:
        """Make it theirs, so that nobody else's command is carried out. To take it over, name whoever has it."""
        authorize(principal, "case.command")

        def take(tx: Tx) -> None:
            case, run = queries.lock_case(tx, principal, case_id, "case.command")
            takers.take(tx, self._core.rules, case, run.team, principal, taken_from)

        await self._store.write(take)

    async def give_back(self, principal: Principal, case_id: str) -> None:
        authorize(principal, "case.command")

        def give_back(tx: Tx) -> None:
            case, run = queries.lock_case(tx, principal, case_id, "case.command")
            takers.give_back(tx, self._core.rules, case, run.team, principal)

        await self._store.write(give_back)

    async def report_outcome(
        self, principal: Principal, operation_id: str, outcome: Literal["succeeded", "failed"], result: Any, reason: str
    ) -> Operation:
        """Record how a write ended that was only accepted, or whose answer was lost."""
        authorize(principal, "outcome.report")

        def record(tx: Tx) -> Operation:
            write = operations.load(tx, operation_id)
            resource = Resource(
                f"operation {operation_id}",
                team=ownership.team_of(tx, write.run_id),
                connector=write.plan.call.connector,
            )
            authorize(principal, "outcome.report", resource)
            config = self._core.config
            return operation_jobs.record_report(tx, config, operation_id, outcome, result, reason, principal.actor)

        return await self._store.write(record)

    def _one(self, tx: Tx, principal: Principal, case_id: str) -> WholeCase:
        return self._whole(tx, principal, [_readable(tx, principal, case_id)])[0]

    def _whole(self, tx: Tx, principal: Principal, found: list[tuple[Case, Run]]) -> list[WholeCase]:
        """A run's operations are read once, however many cases it has."""
        config = self._core.config
        runs = {run.id: run for _, run in found}
        outlines = {run.id: options.outlines(tx, config, run) for run in runs.values()}
        return [WholeCase(options.of_case(tx, config, principal, case, run), outlines[run.id]) for case, run in found]


def _readable(tx: Tx, principal: Principal, case_id: str) -> tuple[Case, Run]:
    case = cases.load(tx, case_id)
    run = records.load(tx, case.run_id)
    queries.require_allowed(principal, case_id, run, "case.read")
    return case, run
