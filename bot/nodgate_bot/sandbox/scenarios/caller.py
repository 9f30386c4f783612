"""What the caller in a scenario does: start the run, amend or withdraw it, and carry a direct action out."""

import secrets
from collections.abc import AsyncIterator
from typing import Any

from nodgate_bot.sandbox.gateway import Sandbox
from nodgate_bot.sandbox.scenarios.files import Place
from nodgate_bot.sandbox.scenarios.format import Story
from nodgate_engine.access import GATEWAY
from nodgate_engine.errors import Conflict
from nodgate_engine.files import LARGEST_FILE
from nodgate_engine.records import NewApproval, Request, RequestRef
from nodgate_engine.workflow import file_inputs
from nodgate_engine.workflow.document import BadFile, suggestion

_DAY = 86400.0
_HOUR = 3600.0


class Caller:
    """Each method raises the gateway's own refusal, or BadFile if the fault is the scenario's."""

    def __init__(self, box: Sandbox, story: Story, name: str | None) -> None:
        self._engine = box.engine
        self._story = story
        self._principal = box.caller(name, story.run, story.action)
        self._is_person = self._principal.actor.kind == "console"
        workflow = self._engine.config.workflows.get(story.run or "")
        self._definition = workflow.definition if workflow else None
        self._schema = self._definition.input_schema if self._definition else {}

    async def start(self, place: Place) -> str:
        """Returns the run's id."""
        story = self._story
        if self._is_person and (story.action or story.on_behalf_of):
            key = "action" if story.action else "on_behalf_of"
            raise BadFile([(place / "caller").fault(f"only a key can be the `caller` with `{key}`; name one")])
        if story.run is None:
            return await self._ask(place)
        inputs = await self._as_sent(story.inputs, place / "inputs")
        if self._is_person:
            return await self._engine.starts.start(self._principal, story.run, inputs, secrets.token_hex(8))
        return await self._engine.runs.start(self._principal, story.run, inputs, on_behalf_of=story.on_behalf_of)

    async def amend(self, run_id: str, request: Request | None, changes: dict[str, Any], place: Place) -> None:
        inputs = await self._as_sent(changes, place)
        if self._is_person:
            ref = RequestRef(run_id, request.id if request else None)
            await self._engine.starts.revise(self._principal, ref, inputs)
        else:
            await self._engine.runs.amend(self._principal, run_id, inputs)

    async def cancel(self, run_id: str) -> None:
        if (await self._engine.sandbox.snapshot(GATEWAY, run_id)).runs[0].run.finished_at is not None:
            raise Conflict("the run has already ended")
        if self._is_person:
            await self._engine.starts.withdraw(self._principal, run_id)
        else:
            await self._engine.runs.cancel(self._principal, run_id)

    async def carry_out(self, request: Request) -> dict[str, Any]:
        """Claim an approved direct action, and report that it went well. Returns its arguments."""
        direct = self._engine.direct
        action = (await direct.get(self._principal, request.id)).action
        await direct.claim(self._principal, request.id, action)
        await direct.report(self._principal, request.id, "succeeded", None, "")
        return dict(action["arguments"])

    async def _ask(self, place: Place) -> str:
        story = self._story
        question = NewApproval(
            title=str(story.action),
            message="",
            name=str(story.action),
            arguments=story.arguments,
            secret=(),
            editable=story.editable,
            files=[await self._upload(path, place / "files") for path in story.files],
            revisable=story.revisable,
            policy=story.policy,
            timeout=story.timeout or _DAY,
            report_within=_HOUR,
            idempotency_key=None,
        )
        request_id = await self._engine.direct.ask(self._principal, question, story.on_behalf_of)
        return (await self._engine.direct.get(self._principal, request_id)).run.id

    async def _as_sent(self, inputs: dict[str, Any], place: Place) -> dict[str, Any]:
        """With an upload's id in place of each file's path."""
        self._refuse_unknown(inputs, place)
        paths = {str(each) for each in file_inputs.entries(self._schema, inputs)}
        ids = {path: await self._upload(path, place) for path in sorted(paths)}
        return file_inputs.replaced(self._schema, inputs, lambda _, path: ids[str(path)])

    def _refuse_unknown(self, inputs: dict[str, Any], place: Place) -> None:
        """The gateway takes inputs that are not declared. One that nothing reads either is a slip."""
        if self._definition is None or self._schema.get("additionalProperties"):
            return
        reads = [path for step in self._definition.by_name.values() for path in step.reads if path[0] == "inputs"]
        if ("inputs",) in reads:
            return
        declared = [*self._schema.get("properties", {}), *(str(path[1]) for path in reads)]
        for name in inputs:
            if name not in declared:
                hint = suggestion(name, declared) or "; declare it in the workflow, or remove it"
                raise BadFile([(place / name).fault(f"`{self._story.run}` has no input `{name[:100]}`{hint}")])

    async def _upload(self, written: str, place: Place) -> str:
        path = place.folder / written
        try:
            with path.open("rb") as file:
                content = file.read(LARGEST_FILE + 1)
        except (OSError, ValueError):
            problem = f"cannot read the file `{written}`; give its path from the folder of this scenario"
            raise BadFile([place.fault(problem)]) from None

        async def chunks() -> AsyncIterator[bytes]:
            yield content

        return (await self._engine.files.upload(self._principal, path.name, chunks(), len(content))).id
