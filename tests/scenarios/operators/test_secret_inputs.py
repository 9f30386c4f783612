"""A `writeOnly` value is on nothing that a team's staff read or download, wherever its workflow has put it."""

import re

import pytest

from tests.scenarios.console.test_search import found
from tests.scenarios.decisions.kit import audited, evidence, listed, sheet
from tests.scenarios.failures.kit import the_case
from tests.scenarios.operators.kit import page
from tests.support.flows import flow, post

SECRET_PIN = "inputs: {properties: {pin: {type: string, writeOnly: true}}}"
ASK = '- {name: review, type: waitForApproval, with: {message: "Set {{ inputs.pin }}", editable: [pin]}}'
SEND = post("send", '{pin: "{{ inputs.pin }}"}')


async def leaks(auditor, secret):
    """The places that give it away."""
    paths = ["/runs", "/admin/decisions", "/admin/decisions.csv"]
    paths += [f"/runs/{run}" for run in await found(auditor)]
    paths += [f"/requests/{request}/evidence" for request in await listed(auditor)]
    pages = {path: await auditor.get(path) for path in paths}
    assert {page.status for page in pages.values()} == {200}
    return [path for path, page in pages.items() if secret in page.text] + await found(auditor, q=secret)


async def test_one_in_a_title_or_a_note(rig):
    cat = await audited(rig, flow(ASK, SEND, top=SECRET_PIN), policies={"default": {"amount": None}})
    await rig.answer(await rig.run(pin="hunter2"), approved=True, notes="hunter2 is fine")
    assert await leaks(cat, "hunter2") == []


async def test_one_that_an_amendment_has_replaced(lite):
    cat = await audited(lite, flow(ASK, SEND, top=SECRET_PIN), policies={"default": {"amount": None}})
    run = await lite.run(pin="hunter2")
    await lite.settle()
    await lite.call("POST", f"/api/workflows/executions/{run}/amend", {"inputs": {"pin": "another"}})
    await lite.answer(run, approved=True, notes="better than hunter2")
    assert await leaks(cat, "hunter2") == []


async def test_one_that_is_handed_to_a_child(lite):
    call = '- {name: call, type: workflow.execute, with: {workflow-id: child, inputs: {pin: "{{ inputs.pin }}"}}}'
    lite.write_workflows(child=flow(ASK, SEND, top="inputs: {properties: {pin: {type: string}}}"))
    cat = await audited(lite, flow(call, top=SECRET_PIN), policies={"default": {"amount": None}})
    await lite.run(pin="hunter2")
    await lite.settle()
    child, _ = await found(cat)
    await lite.answer(child)
    assert await leaks(cat, "hunter2") == []


async def test_one_that_is_entered_in_a_form(lite):
    schema = "{properties: {pin: {type: string, writeOnly: true}}}"
    form = f"- {{name: form, type: waitForInput, with: {{message: Which, schema: {schema}}}}}"
    send = post("send", '{pin: "{{ steps.form.output.response.pin }}"}')
    gate = "- {name: review, type: waitForApproval, with: {message: Send it}}"
    cat = await audited(lite, flow(form, gate, send), policies={"default": {"amount": None}})
    run = await lite.run()
    await lite.answer(run, pin="hunter2")
    await lite.answer(run)
    assert lite.other.writes[0].body == b'{"pin":"hunter2"}'
    assert await leaks(cat, "hunter2") == []


async def test_a_short_one_that_can_be_edited(lite):
    source = flow(ASK.replace("{{ inputs.pin }}", "it"), post("send"), top=SECRET_PIN)
    cat = await audited(lite, source, policies={"default": {"amount": None}})
    await lite.answer(await lite.run(pin="7~3"))
    assert "7~3" not in await evidence(cat, *await listed(cat))


@pytest.mark.parametrize("code", ["7~3", 737])
async def test_a_short_one_that_is_sent(lite, code):
    ask = ASK.replace(", editable: [pin]", "")
    send = """- name: send
  type: http
  connector-id: other
  with: {method: POST, path: "/cards/{{ inputs.pin }}", body: {pin: "${{ inputs.pin }}", order: 17370}}
  on-failure: {hold: true}"""
    source = flow(ask, send, top=SECRET_PIN.replace("type: string, ", ""))
    lite.other.answer(f"/cards/{code}", 422)
    cat = await audited(lite, source, people={"cat": {"roles": ["admin"]}}, policies={"default": {"amount": None}})
    run = await lite.run(pin=code)
    await lite.answer(run)
    case = await the_case(lite)

    shown = [(await cat.get(path)).words for path in (f"/runs/{run}", f"/cases/{case['id']}")]
    shown += [str(await sheet(cat)), await evidence(cat, *await listed(cat)), str(case)]
    assert [re.findall(rf".{{20}}[ /'\":]{code}[ ,'\"\\]", each) for each in shown] == [[]] * 5
    assert all("17370" in each for each in shown)


async def test_a_short_one_that_equals_a_status_code_leaves_that_readable(lite):
    lite.other.answer("/act", 422)
    await lite.start(flow(post("act", extra="on-failure: {hold: true}"), top=SECRET_PIN))
    await lite.run(pin="422")
    case = await the_case(lite)
    assert case["operation"]["problem"].startswith("[422] ")
    assert "refused it (code 422)" in (await page(lite, f"/cases/{case['id']}")).words
