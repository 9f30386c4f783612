"""Only secrets are masked, a masked value is never sent, and a secret that comes in is shown nowhere."""

import json

import pytest

from nodgate_bot.config import load_config
from nodgate_bot.config.redaction import Redactor
from tests.scenarios.console.kit import signed_in
from tests.scenarios.direct.kit import ask
from tests.scenarios.direct.test_secrets import everything
from tests.scenarios.failures.kit import give, open_cases
from tests.scenarios.workflows.kit import assign, each, read, step
from tests.support.flows import GATE, flow, post

SECRET = "Zq7-hunter2-9fK3x"
GUARDED = {"connectors": {"bank": {"url": "http://127.0.0.1:9", "headers": {"Authorization": f"Bearer {SECRET}"}}}}
UUID = "3f2a9c1d-7b4e-4a10-9d3c-5e8f1a2b6c7d"
NOTE = "steps.load.output.data.note"
EDITABLE = flow(
    GATE.replace("Go ahead?", '"Go?\\n{{ inputs.memo }}", editable: [memo]'),
    post("act", '{memo: "{{ inputs.memo }}"}'),
    top="inputs: [{name: memo, type: string}]",
)


def sending(template):
    return post("act", json.dumps({"note": template}))


def chat(rig):
    return str([(each.blocks, each.text) for each in rig.slack.messages("C0OPS")] + rig.wecom.inbox("LiNa"))


@pytest.mark.parametrize(
    ("path", "headers", "value", "is_secret"),
    [
        ("", {"X-Environment": "production"}, "production", False),
        ("", {"X-Cluster": "k8s-production-eu-west-1"}, "k8s-production-eu-west-1", False),
        ("", {"X-Tenant-Id": UUID}, UUID, False),
        ("", {"X-Auth-Email": "ops@corp.example"}, "ops@corp.example", False),
        ("", {"X-Project-Key": "MARKETING"}, "MARKETING", False),
        ("", {"X-Api-Key": "postgres"}, "postgres", False),
        ("", {"X-Pin": "12345678"}, "9912345678", False),
        ("?region=eu-central-1", {}, "eu-central-1", False),
        ("/customer-management/v2", {}, "customer-management", False),
        (f"/accounts/{UUID}", {}, UUID, False),
        ("", {}, "https://a.example/?access_token=YOUR_TOKEN", False),
        ("", {"X-Pin": "12345678"}, "12345678", True),
        ("", {"X-Api-Key": "correct-horse"}, "correct-horse", True),
        ("", {"X-Odd": UUID}, UUID, True),
        ("", {"X-Session-Id": UUID}, UUID, True),
        ("", {"Cookie": "theme=dark-blue; sid=9fK3xZq7hunter2a"}, "9fK3xZq7hunter2a", True),
        ("?apiKey=abcd-efgh", {}, "abcd-efgh", True),
        (f"/hooks/{UUID}", {}, UUID, True),
    ],
)
async def test_what_is_a_secret(lite, path, headers, value, is_secret):
    config = load_config(lite.write_config(connectors={"other": {"url": lite.other.url + path, "headers": headers}}))
    assert Redactor(config).within(f"see {value}.") == ("see [redacted]." if is_secret else f"see {value}.")


async def test_another_connectors_ordinary_header_rewrites_nothing(rig):
    rig.other.answer("/load", {"note": "start production on Monday"})
    unrelated = {"url": "http://127.0.0.1:9", "headers": {"X-Environment": "production"}}
    await rig.start(flow(read("load"), GATE, sending(f"{{{{ {NOTE} }}}}")), connectors={"crm": unrelated})

    assert (await rig.answer(await rig.run()))["outcome"] == "succeeded"
    assert json.loads(rig.other.writes[0].body) == {"note": "start production on Monday"}


USES = {
    "as it is": [sending(f"{{{{ {NOTE} }}}}")],
    "whole": [sending("${{ steps.load.output.data }}")],
    "filtered": [sending(f"{{{{ {NOTE} | base64_encode }}}}")],
    "kept": [assign("keep", json.dumps({"n": f"{{{{ {NOTE} | upcase }}}}"})), sending("{{ variables.n }}")],
    "in a loop": [each(sending("{{ foreach.item }}"), items=json.dumps(f"${{{{ {NOTE} | split: '~' }}}}"))],
    "in an address": [step("act", "http", "connector-id: other", f'with: {{path: "/act/{{{{ {NOTE} }}}}"}}')],
    "by a child": [
        step("call", "workflow.execute", f'with: {{workflow-id: child, inputs: {{n: "{{{{ {NOTE} }}}}"}}}}')
    ],
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("read_first", [True, False])
async def test_a_masked_value_is_never_sent(rig, use, read_first):
    rig.other.answer("/load", {"note": f"use {SECRET}", "redacted": False})
    rig.write_workflows(child=flow(GATE, sending("{{ inputs.n }}")))
    await rig.start(flow(*([read("load"), GATE] if read_first else [GATE, read("load")]), *USES[use]), **GUARDED)
    execution = await rig.settled(run := await rig.run())
    if execution["status"] == "waiting_for_input":
        execution = await rig.answer(run)

    assert (execution["outcome"], [each.path for each in rig.other.received]) == ("failed", ["/load"])
    assert "is masked, so nothing was sent" in execution["error"]["message"]


async def test_a_compensation_does_not_send_a_masked_value(rig):
    rig.other.answer("/hold", {"id": SECRET})
    rig.other.answer("/act", 422)
    undo = 'compensate: {with: {method: POST, path: /undo, body: {id: "{{ steps.hold.output.data.id }}"}}}'
    await rig.start(flow(GATE, post("hold", extra=undo), post("act")), **GUARDED)
    await rig.answer(await rig.run())

    assert ([each.path for each in rig.other.writes], len(await open_cases(rig))) == (["/hold", "/act"], 1)


async def test_the_rest_of_an_answer_with_a_secret_can_be_used(rig):
    rig.other.answer("/load", [{"id": "a", "key": SECRET}, {"id": "b", "key": SECRET}])
    ids = "{{ steps.load.output.data | map: 'id' | join: ',' }} {{ inputs.memo }}"
    await rig.start(flow(read("load"), GATE, sending(ids)), **GUARDED)

    assert (await rig.answer(await rig.run(memo="[redacted]")))["outcome"] == "succeeded"
    assert json.loads(rig.other.writes[0].body) == {"note": "a,b [redacted]"}


async def test_text_that_only_looks_like_a_mask_is_sent(rig):
    rig.other.answer("/load", {"note": "Witness [redacted]"})
    keep = assign("keep", json.dumps({"n": f"{{{{ {NOTE} | upcase }}}} {{{{ inputs.memo }}}}"}))
    await rig.start(flow(read("load"), keep, GATE, sending("{{ variables.n }}")), **GUARDED)

    assert (await rig.answer(await rig.run(memo="[redacted]")))["outcome"] == "succeeded"
    assert json.loads(rig.other.writes[0].body) == {"note": "WITNESS [REDACTED] [redacted]"}


async def test_a_secret_is_refused_wherever_it_would_come_in_and_is_stored_nowhere(rig):
    await rig.start(EDITABLE, **GUARDED)
    run, text = await rig.run(memo="rent"), f"curl -H 'Authorization: Bearer {SECRET}'"
    start, action = "/api/workflows/workflow/test/run", {"name": "shell", "arguments": {"command": "ls"}}

    refusals = [
        await rig.call("POST", start, {"inputs": {"memo": text}}),
        await rig.call("POST", start, {"inputs": {"memo": "a", SECRET: [{"b": 1}]}}),
        await rig.call("POST", f"/api/workflows/executions/{run}/amend", {"inputs": {"memo": text}}),
        await rig.resume(run, approved=True, notes=text),
        await ask(rig, action | {"arguments": {"command": {"argv": [text]}}}),
        await ask(rig, action | {"name": SECRET}),
        await ask(rig, action, message=text),
    ]
    marked = await ask(rig, {"name": "shell", "arguments": {"command": text}, "secret": ["command"]})

    assert [(each.status, "holds a secret" in str(each.body)) for each in refusals] == [(400, True)] * 7
    assert marked.status == 201
    assert SECRET not in f"{await everything(rig)} {chat(rig)} {[each.body for each in refusals]}"


async def test_a_value_that_becomes_a_secret_later_is_shown_nowhere_and_is_sent_as_it_was_approved(rig):
    await rig.start(EDITABLE, policies={"default": {"notify": ["slack:C0LATE"]}})
    run = await rig.run(memo=f"use {SECRET}")
    await rig.settle()
    rig.slack.add_channel("C0LATE", "late")
    await rig.start(**GUARDED)
    request, browser = (await rig.settled(run))["requestId"], await signed_in(rig, "ann")
    card = await rig.slack_card("C0LATE")
    pages = [(await browser.get(path)).text for path in (f"/requests/{request}", f"/runs/{run}")]

    assert ("use [redacted]" in card.visible_text, "edit" in card.buttons) == (True, False)
    assert (await browser.get(f"/requests/{request}/edit")).status == 303
    assert SECRET not in f"{card.blocks} {pages}"
    assert (await rig.answer(run))["outcome"] == "succeeded"
    assert json.loads(rig.other.writes[0].body) == {"memo": f"use {SECRET}"}


async def test_a_secret_that_a_template_decodes_reaches_no_card_event_or_audit_entry(rig):
    decoded = "{{ inputs.memo | remove: '~' }}"
    act = post("act", json.dumps({"memo": decoded}), f'effect: {{summary: "{decoded}"}}')
    receiver = {"url": f"{rig.other.url}/events", "secret": "whsec_" + "a1B2" * 8}
    await rig.start(flow(GATE, act), receivers={"siem": receiver}, **GUARDED)
    await rig.answer(await rig.run(memo=f"{SECRET[:4]}~{SECRET[4:]}"))

    events = [each.body.decode() for each in rig.other.received if each.path == "/events"]
    for shown in (chat(rig), str(events), str(await rig.audit())):
        assert (SECRET in shown, "[redacted]" in shown) == (False, True)


async def test_a_step_does_not_post_a_secret_to_chat(lite):
    body = {"msgtype": "text", "text": {"content": "{{ inputs.memo | remove: '~' }}"}}
    tell = step("tell", "http", "connector-id: group", f"with: {json.dumps({'method': 'POST', 'body': body})}")
    await lite.start(flow(GATE, tell), **GUARDED)

    execution = await lite.settled(await lite.run(memo=f"{SECRET[:4]}~{SECRET[4:]}"))

    assert (execution["outcome"], lite.wecom.group()) == ("failed", [])
    assert "would post a secret" in execution["error"]["message"]


async def test_what_an_operator_types_is_masked_in_the_audit_log(rig):
    rig.other.answer("/act", 500)
    await rig.start(flow(GATE, post("act")), **GUARDED)
    await rig.answer(await rig.run())
    (case,) = await open_cases(rig)

    await give(rig, case, "resolve", outcome="succeeded", evidence=f"curl with {SECRET}")

    assert "curl with [redacted]" in str(await rig.audit())
    assert SECRET not in str(await rig.audit())
