"""An answer never voids itself, and an earlier gate does not undo a later one."""

import json

import jwt
import pytest

from tests.scenarios.workflows.kit import HOUR, SHORT_LIVED, assign, each, pause, step
from tests.support.flows import GATE, flow, post, written
from tests.support.paths import DATA

BLANK_FIELD, REVISION_LOOP = ((DATA / f"{name}.yaml").read_text() for name in ("blank-field", "revision-loop"))
FORM = step("ask", "waitForInput", "with: {schema: {properties: {amount: {type: number}, v: {}}, required: [amount]}}")
WHOLE, FIELD = "steps.ask.output.response", "steps.ask.output.response.v"
DRAFT = "inputs: [{name: draft, type: string, default: old}]"
SEND_DRAFT = post("act", '{draft: "{{ inputs.draft }}"}')
CALL = step("call", "workflow.execute", 'with: {workflow-id: child, inputs: {draft: "{{ inputs.draft }}"}}')


def http(connector="other", **params):
    return step("act", "http", f"connector-id: {connector}", f"with: {json.dumps({'method': 'POST'} | params)}")


def typed(path):
    return "${{ " + path + " }}"


def text(path):
    return "a {{ " + path + " }} z"


def wecom(kind, **content):
    return http("group", body={"msgtype": kind, kind: content})


async def amend(rig, run, **inputs):
    await rig.settle()
    answer = await rig.call("POST", f"/api/workflows/executions/{run}/amend", {"inputs": inputs})
    assert answer.status == 200, answer.body


@pytest.mark.parametrize("answer", [{"amount": 20}, {"po": "7", "amount": 20}, {"amount": 20, "notes": "asap"}])
async def test_a_form_is_sent_once_as_it_was_answered(rig, answer):
    await rig.start(BLANK_FIELD, connectors={"payments": {"url": rig.other.url}})
    execution = await rig.answer(await rig.run(), **answer)

    assert (execution["outcome"], len(execution["requests"])) == ("succeeded", 1)
    assert [write.json for write in rig.other.writes] == [answer]


BLOCKS = json.dumps({"blocks": [{"type": "section", "text": {"type": "mrkdwn", "text": text(FIELD)}}]})
USES = {
    "whole output": [http(body=typed("steps.ask.output"))],
    "nested": [http(body={"form": typed(WHOLE), "fixed": 1})],
    "printed": [http(body={"form": text(f"{WHOLE} | json")})],
    "counted": [http(body={"n": typed(f"{WHOLE} | entries | size")})],
    "listed": [http(body={"all": f"{{% for pair in {WHOLE} %}}{{{{ pair[0] }}}};{{% endfor %}}"})],
    "kept": [assign("keep", json.dumps({"form": typed(WHOLE)})), http(body=typed("variables.form"))],
    "looped": [each(http(body={"n": typed("foreach.item")}), items=json.dumps(typed(f"{WHOLE} | entries")))],
    "passed on": [step("call", "workflow.execute", f'with: {{workflow-id: child, inputs: "{typed(WHOLE)}"}}')],
    "body": [http(body=typed(FIELD))],
    "text body": [http(body="{{ " + FIELD + " }}")],
    "json as text": [http(body='{"v": {{ ' + FIELD + " | json | default: 0 }}}")],
    "form encoded": [http(body="v={{ " + FIELD + " }}", headers={"Content-Type": "application/x-www-form-urlencoded"})],
    "field": [http(body={"v": typed(FIELD), "w": text(FIELD), "l": [typed(FIELD)]})],
    "query": [http(path="/a", query={"v": typed(FIELD), "w": text(FIELD)})],
    "header": [http(headers={"X-V": typed(f"{FIELD} | json"), "X-W": text(f"{FIELD} | json")})],
    "slack": [step("act", "slack2.sendMessage", f'with: {{channel: C0OPS, text: "{text(FIELD)}"}}')],
    "slack, whole": [step("act", "slack2.sendMessage", f'with: {{channel: C0OPS, text: "{text(WHOLE)}"}}')],
    "slack blocks": [step("act", "slack_api.postBlockkit", f"with: {{channels: [C0OPS], text: '{BLOCKS}'}}")],
    "wecom": [wecom("text", content=text(FIELD))],
    "wecom mention": [wecom("text", content="a", mentioned_list=[text(FIELD)])],
    "wecom markdown": [wecom("markdown", content=text(FIELD))],
}


@pytest.mark.parametrize("use", USES)
async def test_wherever_an_answer_goes_and_whatever_it_holds_it_is_asked_for_once(lite, use):
    lite.write_workflows(child=flow(post("act", '"${{ inputs }}"')))
    await lite.start(flow(FORM, *USES[use]), connectors={"other": {"unapproved_writes": None}})
    values = ["", 'two\n"lines" <@U0ANN> ⟦x⟧' + "x" * 2100, 7, None, [1, "a"], {"b": {"c": 1}}]

    for answer in ({"amount": 1}, *({"v": value, "amount": 1} for value in values)):
        execution = await lite.answer(await lite.run(), **answer)
        assert (execution["outcome"], len(execution["requests"])) == ("succeeded", 1), (answer, execution["error"])


async def test_a_revision_is_sent_once_its_own_gate_has_approved_it(rig):
    rig.slack.add_channel("C0ALL", "all")
    await rig.start(REVISION_LOOP)
    run = await rig.run(draft="First try")
    await rig.answer(run, verdict="changes")
    await amend(rig, run, draft="Second try")
    execution = await rig.answer(run)

    assert (execution["outcome"], len(execution["requests"])) == ("succeeded", 3)
    assert [message.text for message in rig.slack.messages("C0ALL")] == ["Second try"]


@pytest.mark.parametrize("write", [SEND_DRAFT, CALL])
@pytest.mark.parametrize("amended", [False, True])
async def test_a_proof_names_an_earlier_form_only_if_it_showed_the_write(lite, write, amended):
    lite.write_workflows(child=flow(SEND_DRAFT))
    await lite.start(flow(FORM, GATE, write, top=DRAFT))
    run = await lite.run()
    await lite.answer(run, amount=1)
    if amended:
        await amend(lite, run, draft="new")
    execution = await lite.answer(run, "ann")

    (sent,) = lite.other.writes
    proof = jwt.decode(sent.headers["Nodgate-Proof"], options={"verify_signature": False})
    assert (execution["outcome"], sent.json["draft"]) == ("succeeded", "new" if amended else "old")
    assert len(proof["approvals"]) == (1 if amended else 2)


@pytest.mark.parametrize("write", [SEND_DRAFT, CALL])
async def test_a_form_that_has_grown_old_does_not_undo_a_fresh_approval(lite, write):
    lite.write_workflows(child=flow(SEND_DRAFT))
    await lite.start(flow(FORM, GATE, write, top=DRAFT), **SHORT_LIVED)
    run = await lite.run()
    await lite.answer(run, amount=1)
    await lite.pass_time(2 * HOUR)

    assert (await lite.answer(run))["outcome"] == "succeeded"


async def test_an_earlier_approval_is_asked_again_after_an_amendment_and_the_later_one_stands(rig):
    at = "{{ steps.first.output.respondedAt }} {{ steps.review.output.respondedAt }}"
    times = json.dumps({"draft": "{{ inputs.draft }}", "at": at})
    await rig.start(flow(step("first", "waitForApproval"), GATE, post("act", times), top=DRAFT))
    run = await rig.run()
    await rig.answer(run, "ann")
    await amend(rig, run, draft="new")

    assert (len((await rig.answer(run))["requests"]), written(rig)) == (4, [])
    assert (await rig.answer(run, "ann"))["outcome"] == "succeeded"
    assert [write.json["draft"] for write in rig.other.writes] == ["new"]


async def test_an_answer_that_is_given_again_is_not_held_to_what_was_worked_out_from_the_last(rig):
    cents = assign("cents", '{cents: "${{ steps.ask.output.amount | times: 100 }}", fixed: kept}')
    body = assign("body", '{body: {cents: "${{ variables.cents }}", fixed: "{{ variables.fixed }}"}}')
    await rig.start(flow(FORM, cents, body, pause("2h"), post("act", '"${{ variables.body }}"')), **SHORT_LIVED)
    run = await rig.run()
    await rig.answer(run, amount=20)
    await rig.pass_time(2 * HOUR)
    execution = await rig.answer(run, amount=30)

    shown = execution["requests"][-1]["actions"][0]["text"]
    assert (execution["outcome"], len(execution["requests"])) == ("succeeded", 2)
    assert ("2000" in shown, '"kept"' in shown) == (False, True)
    assert [write.json for write in rig.other.writes] == [{"cents": 3000, "fixed": "kept"}]


async def test_the_same_answer_given_again_does_not_fail_a_run_that_has_used_its_time(lite):
    look = step("look", "http", "connector-id: other", 'with: {query: {at: "{{ steps.review.output.respondedAt }}"}}')
    await lite.start(flow(GATE, look, pause("2h"), post("act")), **SHORT_LIVED)
    run = await lite.run()
    await lite.answer(run)
    await lite.pass_time(2 * HOUR)

    assert (await lite.answer(run))["outcome"] == "succeeded"
