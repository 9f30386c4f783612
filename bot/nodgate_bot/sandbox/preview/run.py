"""Starts a run in the sandbox, lets it go until someone is asked, and gathers what came of it."""

import math
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from nodgate._attachments import Attachment
from nodgate_bot.api import shapes
from nodgate_bot.cli import typed_inputs
from nodgate_bot.cli.offline import local_admin
from nodgate_bot.config import Config
from nodgate_bot.config.leftovers import copy_with
from nodgate_bot.platforms.address_words import AddressWords
from nodgate_bot.platforms.registry import PLATFORMS
from nodgate_bot.sandbox.clock import Clock
from nodgate_bot.sandbox.gateway import Sandbox, sandboxed
from nodgate_bot.sandbox.platforms import Drawing
from nodgate_bot.sandbox.replies import Received, ScriptedReply
from nodgate_bot.sandbox.server import ChatFiles, Json
from nodgate_bot.words import ENGLISH, Words
from nodgate_engine.access import GATEWAY, Principal
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.errors import Invalid
from nodgate_engine.records import NewApproval
from nodgate_engine.workflow import file_inputs
from nodgate_engine.workflow.document import BadFile

FILES_AT = "file"
_MOST_PAUSES = 200
"""Waits and retries that are skipped before the first request. A loop that polls may never end."""


@dataclass(frozen=True, kw_only=True)
class Trial:
    """What is to be previewed."""

    name: str
    """A workflow's id, or the action's name."""
    pairs: Sequence[str] = ()
    inputs: Json
    action: NewApproval | None = None
    """Set for a direct approval. Its `files` are still to be uploaded from `attachments`."""
    attachments: Sequence[Attachment] = ()
    caller: str | None = None
    on_behalf_of: Sequence[str] = ()
    replies: Sequence[ScriptedReply] = ()
    groups: Mapping[str, Sequence[str]]


class Chat(NamedTuple):
    """What has been posted in one place."""

    platform: str
    address: str
    place: str
    """The address in words."""
    texts: list[str]
    drawing: Drawing


@dataclass(frozen=True)
class Preview:
    name: str
    caller: Principal
    rules: Rules
    runs: list[Json]
    """As the API gives them. The run itself comes first, and then those that it started."""
    gates: list[Json]
    """As `policy explain` gives them. One that has been reached names its `request`."""
    calls: list[Received]
    unused_replies: list[ScriptedReply]
    made_up_groups: list[str]
    chats: list[Chat]
    files: ChatFiles

    @property
    def requests(self) -> dict[str, Json]:
        return {request["id"]: request for run in self.runs for request in run["requests"]}

    @property
    def unscripted_reads(self) -> list[Received]:
        return list(
            {(each.connector, each.call): each for each in self.calls if each.is_read and not each.scripted}.values()
        )

    @property
    def has_failed(self) -> bool:
        """It neither asks anyone nor succeeds."""
        is_asking = any(request["status"] == "pending" for request in self.requests.values())
        run = self.runs[0]
        awaits_its_claim = run["triggeredBy"] == "approval" and run["finishedAt"] is None
        return not (is_asking or awaits_its_claim or run["outcome"] == "succeeded")


async def preview(config: Config, trial: Trial) -> Preview:
    clock = Clock()
    # A sampled policy asks people only now and then. That is the case worth seeing, and it must not be left to chance.
    policies = {name: copy_with(policy, sample=1.0) for name, policy in config.policies.items()}
    async with sandboxed(copy_with(config, policies=policies), clock, groups=trial.groups, real_links=True) as box:
        box.stand_in.script(trial.replies)
        if trial.action:
            caller = box.caller(trial.caller, action=trial.name)
            run_id = await _ask(box, caller, trial, trial.action)
            await clock.settle(box.engine)
        else:
            caller = box.caller(trial.caller, trial.name)
            run_id = await _start(box, caller, trial)
            await _until_someone_is_asked(box, clock, run_id)
        return await _gather(box, trial, caller, run_id)


async def _start(box: Sandbox, caller: Principal, trial: Trial) -> str:
    engine = box.engine
    workflow = await engine.runs.workflow(local_admin(), trial.name)
    if workflow.definition is None:
        raise BadFile(workflow.errors)
    _require_may_start(box, caller, trial.name)
    schema = workflow.definition.input_schema or {}
    inputs = trial.inputs | typed_inputs.typed(trial.pairs, schema)
    attached: list[Attachment] = []
    file_inputs.replaced(
        schema, inputs, lambda _, each: attached.append(each) if isinstance(each, Attachment) else None
    )
    ids = {each: await _upload(box, caller, each) for each in dict.fromkeys(attached)}
    inputs = typed_inputs.uploaded(inputs, schema, ids.__getitem__)
    if caller.actor.kind != "console":
        return await engine.runs.start(caller, trial.name, inputs, on_behalf_of=trial.on_behalf_of)
    if trial.on_behalf_of:
        raise Invalid(
            "a person starts a workflow for themselves; leave out `--on-behalf-of`, or name a key as `--caller`"
        )
    if trial.name not in [offer.id for offer in await engine.starts.offered(caller)]:
        raise Invalid(f"`{trial.caller}` may not start `{trial.name}`; add them under `starters`, or name a key")
    return await engine.starts.start(caller, trial.name, inputs, "preview")


def _require_may_start(box: Sandbox, caller: Principal, workflow: str) -> None:
    """The gateway would say that there is no such workflow, which is no help to whoever wrote both files."""
    key = caller.key
    teams = box.config.rules.teams
    if key and teams.of_key(key.name) != teams.of_workflow(workflow):
        raise Invalid(f"the key `{key.name}` and `{workflow}` are in different teams; name another `--caller`")
    if key and not key.may_start(workflow):
        raise Invalid(f"the key `{key.name}` may not start `{workflow}`; add it to the key's `workflows`")


async def _ask(box: Sandbox, caller: Principal, trial: Trial, action: NewApproval) -> str:
    if caller.key is None:
        raise Invalid(f"only an API key can ask for `{trial.name}`; name one with the scope `run` as `--caller`")
    files = [await _upload(box, caller, each) for each in trial.attachments]
    request_id = await box.engine.direct.ask(caller, replace(action, files=files), trial.on_behalf_of)
    return (await box.engine.direct.get(caller, request_id)).run.id


async def _upload(box: Sandbox, caller: Principal, attachment: Attachment) -> str:
    async def content() -> AsyncIterator[bytes]:
        with attachment.open() as file:
            yield file.read()

    return (await box.engine.files.upload(caller, attachment.name, content())).id


async def _until_someone_is_asked(box: Sandbox, clock: Clock, run_id: str) -> None:
    for _ in range(_MOST_PAUSES):
        next_due = await clock.settle(box.engine)
        snapshot = await box.engine.sandbox.snapshot(GATEWAY, run_id)
        has_ended = snapshot.runs[0].run.finished_at is not None
        if snapshot.open_requests or snapshot.held or has_ended or next_due is None:
            return
        await clock.step(box.engine, math.inf)


async def _gather(box: Sandbox, trial: Trial, caller: Principal, run_id: str) -> Preview:
    engine = box.engine
    rules = engine.config.rules
    details = (await engine.sandbox.snapshot(GATEWAY, run_id)).runs
    public_url = box.config.public_url
    runs = [shapes.execution(each, public_url, rules, with_input=False, with_output=False) for each in details]
    gates: list[dict[str, Any]] = []
    for each in details:
        gates += await engine.runs.explain_run(local_admin(), each.run.id)
    words = AddressWords(rules, Words(ENGLISH, None))
    files = ChatFiles(FILES_AT)
    chats = [
        Chat(
            str(PLATFORMS[name].label),
            each.address,
            words.place(each.address),
            [platform.text_of(message) for message in each.messages],
            platform.drawing(each, files),
        )
        for name, platform in box.platforms.items()
        for each in platform.conversations()
    ]
    policies = [rules.policies[gate["policy"]] for gate in gates if "policy" in gate]
    used = {entry for policy in policies for entry in policy.all_approvers}
    return Preview(
        name=trial.name,
        caller=caller,
        rules=rules,
        runs=[run.model_dump(mode="json") for run in runs],
        gates=gates,
        calls=[each for each in box.stand_in.received if each.is_read or each.is_write],
        unused_replies=box.stand_in.unused(),
        made_up_groups=[group for group in box.made_up_groups if group in used],
        chats=chats,
        files=files,
    )
