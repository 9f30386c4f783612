"""How an upload becomes a part of a run, and that nothing else can."""

import pytest

from nodgate_engine.store import tables
from tests.scenarios.direct.kit import ask
from tests.scenarios.failures.kit import give, the_case
from tests.scenarios.files.kit import (
    INPUTS,
    QUIET,
    WITH_FILES,
    asked_with,
    digest,
    download,
    files_shown,
    start,
    upload,
    uploaded,
)
from tests.support.files import CSV, PNG
from tests.support.flows import GATE, flow, post

ONCE = {"Idempotency-Key": "once"}


def calling_child(chart):
    call = f"- {{name: child, type: workflow.execute, with: {{workflow-id: child, inputs: {{chart: {chart}}}}}}}"
    return flow(call, top=INPUTS)


async def amend(rig, run, key="agent", **inputs):
    return await rig.call("POST", f"/api/workflows/executions/{run}/amend", {"inputs": inputs}, key=key)


async def test_a_step_reads_a_files_name_size_and_digest(lite):
    await lite.start(flow(GATE, post("act", "'${{ inputs.chart }}'"), top=INPUTS), **QUIET)
    run, _, file = await asked_with(lite)

    await lite.answer(run)

    facts = {"id": file, "name": "chart.png", "size": len(PNG), "sha256": digest(PNG), "media_type": "image/png"}
    assert [each.json for each in lite.other.writes] == [facts]


async def test_a_request_shows_each_file_of_its_run_once(rig):
    await rig.start(WITH_FILES, **QUIET)
    chart, table = await uploaded(rig), await uploaded(rig, CSV, "table.csv")

    request = (await rig.settled(await rig.run(chart=chart, more=[table, chart, table])))["requestId"]

    assert [file["id"] for file in await files_shown(rig, request)] == [chart, table]


async def test_a_caller_can_attach_only_its_own_uploads(rig):
    await rig.start(WITH_FILES, **QUIET)
    run, _, _ = await asked_with(rig)
    anns = await uploaded(rig, CSV, key="ann")

    for file in (anns, "file_0", "\0"):
        answers = [
            await start(rig, {"chart": file}),
            await start(rig, {"more": [file]}),
            await amend(rig, run, chart=file),
        ]
        assert all("you have no upload with the id" in each.body["message"] for each in answers)
    assert "you have no upload with the id" in (await ask(rig, files=[anns])).body["message"]


async def test_a_caller_cannot_make_up_a_file(lite):
    await lite.start(WITH_FILES, **QUIET)
    run, request, _ = await asked_with(lite)
    (real,) = await files_shown(lite, request)
    forged = real | {"sha256": digest(CSV)}

    for inputs in ({"chart": forged}, {"more": [forged]}, {"chart": [forged]}, {"more": [[real]]}, {"chart": None}):
        for answer in (await start(lite, inputs), await amend(lite, run, **inputs)):
            assert (answer.status, "is a file: give the id" in answer.body["message"]) == (400, True), inputs
    assert (await start(lite, {"chart": real})).status == 400


async def test_a_callers_metadata_puts_no_file_on_a_request(lite):
    await lite.start(WITH_FILES, **QUIET)
    _, request, _ = await asked_with(lite)

    started = await start(lite, {}, key="ann", metadata={"files": await files_shown(lite, request)})

    run = started.body["workflowExecutionId"]
    assert await files_shown(lite, (await lite.settled(run))["requestId"]) == []


async def test_one_file_is_not_taken_for_a_list_nor_a_list_for_one(lite):
    await lite.start(WITH_FILES, **QUIET)
    file = await uploaded(lite)

    assert [(await start(lite, inputs)).status for inputs in ({"chart": [file]}, {"more": file})] == [400, 400]


async def test_a_run_has_at_most_twenty_files(lite):
    await lite.start(WITH_FILES, **QUIET)
    file = await uploaded(lite)
    run = await lite.run(more=[file] * 20)
    await lite.settle()

    for answer in (await start(lite, {"more": [file] * 21}), await amend(lite, run, chart=file)):
        assert "at most 20 files" in answer.body["message"]


async def test_another_file_makes_a_new_request_and_the_old_one_keeps_its_own(rig):
    await rig.start(WITH_FILES, **QUIET)
    run, first, old = await asked_with(rig)
    new = await uploaded(rig, PNG + b"v2")

    assert (await amend(rig, run, chart=new)).status == 200

    await rig.pass_time(3601)
    second = (await rig.settled(run))["requestId"]
    assert [file["id"] for file in await files_shown(rig, second)] == [new]
    assert [(await download(rig, *each)).body for each in ((first, old), (second, new))] == [PNG, PNG + b"v2"]
    assert (await rig.resume(run, extra={"requestId": first})).status == 409


async def test_the_same_file_again_is_no_amendment(lite):
    await lite.start(WITH_FILES, **QUIET)
    run, request, file = await asked_with(lite)
    (as_read,) = await files_shown(lite, request)

    for chart in (file, as_read, await uploaded(lite)):
        assert "nothing was changed" in (await amend(lite, run, chart=chart)).body["message"]


async def test_an_approver_edits_the_text_and_the_file_stays(lite):
    gate = GATE.replace("with: {", "with: {editable: [memo], ")
    await lite.start(flow(gate, post("act"), top=INPUTS), **QUIET)
    run, _, file = await asked_with(lite)

    assert (await amend(lite, run, "ann", chart=await uploaded(lite, CSV, key="ann"))).status == 403
    assert (await amend(lite, run, "ann", memo="Shorter")).status == 200

    assert [each["id"] for each in await files_shown(lite, (await lite.settled(run))["requestId"])] == [file]


async def test_a_child_run_shows_the_file_that_its_parent_gave_it(rig):
    rig.write_workflows(child=WITH_FILES)
    await rig.start(calling_child("'${{ inputs.chart }}'"), **QUIET)
    file = await uploaded(rig)
    await rig.run(chart=file)
    await rig.settle()

    (opened,) = await rig.audit("request.opened")

    assert (await download(rig, opened["request"], file, "bob")).body == PNG


@pytest.mark.parametrize("chart", ["'{{ inputs.memo }}'", "'${{ inputs.other }}'"], ids=["an id", "a map"])
async def test_a_child_run_takes_no_file_that_its_parent_lacks(lite, chart):
    lite.write_workflows(child=WITH_FILES)
    await lite.start(calling_child(chart), **QUIET)
    file = (await upload(lite)).body

    execution = await lite.finished(await lite.run(memo=file["id"], other=file | {"media_type": "image/png"}))

    assert "`chart` is a file" in execution["error"]["message"]


async def test_a_new_definition_does_not_turn_a_callers_map_into_a_file(lite):
    lite.other.answer("/act", 500)
    await lite.start(flow(GATE, post("act"), top="inputs: [{name: chart, type: object}]"), **QUIET)
    await lite.answer(await lite.run(chart=(await upload(lite, key="ann")).body))
    await lite.start(flow(GATE, post("act"), top=INPUTS))

    answer = await give(lite, await the_case(lite), "migrate")

    assert (answer.status, "is a file in only one" in answer.body["message"]) == (409, True)


async def test_a_retried_start_that_uploads_again_is_the_same_run(rig):
    await rig.start(WITH_FILES, **QUIET)

    async def attempt(*file):
        return await start(rig, {"more": [await uploaded(rig, *file)]}, headers=ONCE)

    first = await attempt(PNG)

    assert (await attempt(PNG)).body == first.body
    assert [(await attempt(*other)).status for other in ((CSV,), (PNG, "other.png"))] == [409, 409]


async def test_a_retried_approval_that_uploads_again_is_the_same_request(rig):
    await rig.start(**QUIET)
    first = await ask(rig, files=[await uploaded(rig)], headers=ONCE)

    assert (await ask(rig, files=[await uploaded(rig)], headers=ONCE)).body == first.body
    assert [(await ask(rig, files=other, headers=ONCE)).status for other in ([await uploaded(rig, CSV)], [])] == [
        409
    ] * 2


async def test_a_file_that_holds_a_secret_argument_is_not_shown_to_approvers(lite):
    await lite.start(**QUIET)
    action = {"name": "rotate", "arguments": {"token": "the-callers-own-token"}, "secret": ["token"]}

    refused = await ask(lite, action, files=[await uploaded(lite, b"token = the-callers-own-token", "plan.txt")])

    assert (refused.status, "`plan.txt` holds a secret argument" in refused.body["message"]) == (400, True)
    assert (await ask(lite, action, files=[await uploaded(lite)])).status == 201


@pytest.mark.parametrize(
    ("content", "name"), [(b"the-callers-own-token", "a.txt"), (b"a", "the-callers-own-token.txt")]
)
async def test_a_secret_argument_in_a_file_or_its_name_is_neither_repeated_nor_kept(lite, content, name):
    await lite.start(**QUIET)
    action = {"name": "rotate", "arguments": {"token": "the-callers-own-token"}, "secret": ["token"]}

    refused = await ask(lite, action, files=[await uploaded(lite, content, name)])
    await lite.settle()

    assert (refused.status, "own-token" in refused.body["message"]) == (400, False)
    assert await lite.rows(tables.files.select()) == []


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (flow(GATE.replace("with: {", "with: {editable: [more], "), top=INPUTS), "only the run's caller can replace"),
        (flow(GATE, top="inputs: [{name: chart, type: file, default: file_1}]"), "cannot have a `default`"),
        (flow(GATE, top="inputs: {properties: {a: {properties: {b: {type: file}}}}}"), "only an input"),
        (flow(GATE, top="outputs: [{name: chart, type: file}]"), "only an input"),
        (flow(GATE, top="inputs: {properties: {a: {type: string, format: file}}}"), "cannot be checked"),
    ],
    ids=["editable", "default", "nested", "output", "format"],
)
async def test_a_file_where_none_can_be_keeps_the_workflow_from_loading(lite, source, words):
    await lite.start(source)

    assert words in (await start(lite, {})).body["message"]
