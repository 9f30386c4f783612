"""What a starter can take out of their run, and how much of it is theirs to see."""

from tests.scenarios.console.kit import signed_in
from tests.scenarios.inbox.kit import (
    TAXI,
    below_console,
    expense,
    links,
    open_request,
    post_with_files,
    section,
    started_by,
    values,
    with_expenses,
)
from tests.scenarios.revisions.kit import request_changes
from tests.support.files import PNG
from tests.support.flows import GATE, flow, post

WITH_A_TIP = expense().replace("    receipt: {", "    tip: {type: number}\n    receipt: {")


async def revised(rig, browser, run, fields):
    await request_changes(rig, run)
    (request,) = values(await browser.get(f"/started/{run}/revise"), "request")
    return await post_with_files(browser, f"/started/{run}/revise", fields | {"request": request}, [])


async def test_a_revision_can_remove_an_optional_number_and_file(rig):
    cat = await signed_in(await with_expenses(rig, WITH_A_TIP), "cat")
    first = TAXI | {"f.tip": "5", "form": "x" * 22}
    started = below_console(await post_with_files(cat, "/start/expense", first, [("file-0", "wrong.png", PNG)]))
    run = started.removeprefix("/started/")

    assert below_console(await revised(rig, cat, run, TAXI | {"f.tip": "", "f.filed": ""})) == started

    request = await open_request(rig, run)
    assert sorted((each["name"], each["after"]) for each in request["changes"]) == [("receipt", ""), ("tip", "")]
    inputs = section(await cat.get(started), "inputs")
    assert (request["files"], "Tip" in inputs, "by console:cat" in inputs) == ([], False, True)
    assert (await rig.answer(run))["outcome"] == "succeeded"


async def test_a_revision_cannot_remove_a_required_input(lite):
    cat = await signed_in(await with_expenses(lite), "cat")
    run = await started_by(cat)

    page = await revised(lite, cat, run, TAXI | {"f.euros": ""})

    assert (page.status, len((await lite.execution(run))["requests"])) == (400, 1)


async def test_what_a_workflow_gives_to_its_child_is_not_shown_to_its_starter(lite):
    lite.write_workflows(child=flow(GATE, post("act"), top="inputs: [{name: salary, type: string}]"))
    lite.other.answer("/boss", {"salary": "987654"})
    parent = flow(
        "- {name: load, type: http, connector-id: other, with: {path: /boss}}",
        "- {name: call, type: workflow.execute,"
        ' with: {workflow-id: child, inputs: {salary: "{{ steps.load.output.data.salary }}"}}}',
    )
    cat = await signed_in(await with_expenses(lite, parent), "cat")
    await started_by(cat, {})
    await lite.settle()
    (child,) = (await lite.call("GET", "/api/requests", key="bob")).body["results"]

    history = await cat.get("/history/asked")
    followed = await cat.get(f"/started/{child['executionId']}")

    assert ("987654" in history.text, "987654" in followed.text) == (False, False)
    assert (followed.status, f"/started/{child['executionId']}" in links(history)) == (200, True)
