"""What operators do: read and settle cases. Another system reports a write's outcome here too."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from nodgate_engine.access import Principal, Resource, authorize, may_all
from nodgate_engine.cases import commands, queries
from nodgate_engine.cases.commands import Command, CommandName
from nodgate_engine.cases.queries import CaseDetail
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import Operation
from nodgate_engine.runs import operation_jobs, records
from nodgate_engine.services.core import Service
from nodgate_engine.store import Tx


class CaseWithCommands(NamedTuple):
    """A case with its evidence, and what can be done about it."""

    file: CaseDetail
    commands: list[CommandName]
    needs: list[str]
    """What the write's compensation reads from its reply and does not have, such as `data.id`."""
    retry_needs_reason: bool
    """The write may have been applied, so `retry` rests on the operator's word that it was not."""


class Cases(Service):
    async def page(
        self, principal: Principal, states: Sequence[str], *, number: int, size: int, run_id: str | None = None
    ) -> tuple[list[CaseWithCommands], int]:
        """One page of the cases that they may read, oldest first, and how many match."""
        authorize(principal, "case.read")
        owner = None if may_all(principal, "case.read") else principal.caller
        files, total = await self._store.read(lambda tx: queries.list_cases(tx, states, run_id, number, size, owner))
        return [self._detail(file) for file in files], total

    async def get(self, principal: Principal, case_id: str) -> CaseWithCommands:
        authorize(principal, "case.read")
        return self._detail(await self._store.read(lambda tx: _readable(tx, principal, case_id)))

    async def input_schema(self, principal: Principal, case_id: str) -> dict[str, Any]:
        """The JSON Schema of the inputs of the case's run, for the form of `correct`."""
        authorize(principal, "case.read")

        def read(tx: Tx) -> dict[str, Any]:
            run = _readable(tx, principal, case_id).run
            return records.definition_of(tx, run, self._core.config.workflows).input_schema

        return await self._store.read(read)

    async def command(self, principal: Principal, case_id: str, command: Command) -> CaseWithCommands:
        """Carry out an operator's command, and return the case as it is afterwards."""
        authorize(principal, "case.command")

        def carry_out(tx: Tx) -> CaseDetail:
            commands.run_command(tx, self._core.config, case_id, principal.actor, command)
            return queries.case_detail(tx, case_id)

        return self._detail(await self._store.write(carry_out))

    async def report_outcome(
        self, principal: Principal, operation_id: str, outcome: Literal["succeeded", "failed"], result: Any, reason: str
    ) -> Operation:
        """Record how a write ended that was only accepted, or whose answer was lost."""
        authorize(principal, "outcome.report")
        write = await self._store.read(lambda tx: operations.load(tx, operation_id))
        resource = Resource(f"operation {operation_id}", connector=write.plan.call.connector)
        authorize(principal, "outcome.report", resource)
        return await self._store.write(
            lambda tx: operation_jobs.record_report(
                tx, self._core.config, operation_id, outcome, result, reason, principal.actor
            )
        )

    def _detail(self, file: CaseDetail) -> CaseWithCommands:
        config = self._core.config
        write = commands.write_of(file.operation, file.operations)
        return CaseWithCommands(
            file=file,
            commands=commands.available_commands(config, file),
            needs=list(commands.missing_fields(file.run, write, file.operations)),
            retry_needs_reason=commands.retry_may_duplicate(config, file.operation),
        )


def _readable(tx: Tx, principal: Principal, case_id: str) -> CaseDetail:
    file = queries.case_detail(tx, case_id)
    authorize(principal, "case.read", Resource(f"case {case_id}", owner=file.run.started_by))
    return file
