"""A slot is a position that the gateway stores. No text can be one."""

import base64
import json
import sqlite3
from contextlib import closing, contextmanager
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodgate_engine import slots
from nodgate_engine.approvals import actions, requests
from nodgate_engine.approvals.requests import Intent
from nodgate_engine.cards import Action
from nodgate_engine.runs import preview
from nodgate_engine.values import dump_json, fingerprint
from tests.scenarios.console.kit import signed_in
from tests.scenarios.direct.kit import ask
from tests.scenarios.workflows.kit import step
from tests.support.flows import GATE, flow, post
from tests.upgrades.scene import RELEASED

FAKE, SPELT = "⟦approver⟧", "‹U+27E6›approver‹U+27E7›"
BY = "{{ steps.review.output.respondedBy }}"
SECOND_GATE = GATE.replace("review", "second")
MEMO = "inputs: [{name: memo, type: string}]"


def write(**params):
    return step("act", "http", "connector-id: other", f"with: {json.dumps({'method': 'POST'} | params)}")


@contextmanager
def as_the_first_release():
    """Which stored how slots are drawn, and not where they are."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(preview, "Action", lambda **fields: Action(**fields | {"slots": None}))
        yield


async def amended_after_the_first_approval(rig, run):
    await rig.answer(run)
    amended = await rig.call("POST", f"/api/workflows/executions/{run}/amend", {"inputs": {"memo": "ZXZl"}})
    assert amended.status == 200
    return await rig.answer(run)


@pytest.mark.parametrize(
    "params",
    [
        {"body": {"to": "{{ inputs.memo }}", "by": BY}},
        {"body": "Pay {{ inputs.memo }}"},
        {"headers": {"X-To": "{{ inputs.memo }}"}},
    ],
)
async def test_a_callers_look_alike_accepts_no_other_value(rig, params):
    await rig.start(flow(GATE, SECOND_GATE, write(**params), top=MEMO))

    execution = await amended_after_the_first_approval(rig, await rig.run(memo=FAKE))

    assert rig.other.writes == []
    assert (execution["requests"][-1]["stepId"], execution["status"]) == ("review", "waiting_for_input")


async def test_a_look_alike_in_a_childs_write_accepts_no_other_value(rig):
    rig.write_workflows(child=flow(post("act", '{to: "{{ inputs.memo }}", by: "{{ inputs.by }}"}')))
    given = json.dumps({"workflow-id": "child", "inputs": {"memo": "{{ inputs.memo }}", "by": BY}})
    await rig.start(flow(GATE, step("call", "workflow.execute", f"with: {given}")))
    execution = await rig.answer(await rig.run(memo=FAKE))
    request = await rig.engine.store.read(lambda tx: requests.load(tx, execution["requests"][0]["id"]))

    def differs(**body):
        call = rig.engine.config.connectors.prepare(
            "other", "http", {"method": "POST", "path": "/act", "body": body}, {}
        )
        return any(actions.differences(request, "call > act", call, call.target))

    assert json.loads(rig.other.writes[0].body) == {"to": FAKE, "by": "bob"}
    assert (differs(to=FAKE, by="ann"), differs(to="eve", by="ann")) == (False, True)


@pytest.mark.parametrize("real", [False, True])
async def test_an_approver_can_tell_a_slot_from_a_look_alike_everywhere(lite, real):
    gate = GATE.replace("Go ahead?", '"Pay {{ inputs.memo }}?"')
    await lite.start(flow(gate, write(body={"to": "{{ inputs.memo }}", "by": BY if real else "me"})))
    (request,) = (await lite.settled(await lite.run(memo=FAKE)))["requests"]
    page = await (await signed_in(lite, "ann")).get(f"/requests/{request['id']}")
    slack, wecom = await lite.slack_card(), "".join(each.visible_text for each in lite.wecom.inbox("LiNa")[:1])

    for shown in (slack.visible_text, wecom, request["actions"][0]["text"]):
        assert (SPELT in shown, shown.count(FAKE)) == (True, real)
    assert (SPELT in page.text, page.text.count(FAKE)) == (True, 2 * real)  # as a field, and in the details
    assert ("filled in later" in slack.visible_text, "filled in later" in page.text) == (real, real)


async def test_a_direct_approval_has_no_slots(lite):
    await lite.start()
    await ask(lite, {"name": "pay", "arguments": {"to": FAKE}})
    shown = (await lite.slack_card()).visible_text
    assert (SPELT in shown, "filled in later" in shown) == (True, False)


@pytest.mark.parametrize(
    "params",
    [
        {"path": "/a/{{ steps.review.output.respondedBy | append: '/../?' }}/b", "query": {"by": BY}},
        {"query": {"answer": "${{ steps.review.output }}"}, "headers": {"X-By": "${{ steps.review.output }}"}},
        {"body": "${{ steps.review.output.respondedBy | split: 'o' }}"},
        {"body": '{"by": "a\\n{{ steps.review.output.respondedBy }}", "n": {{ steps.review.output.channel | size }}}'},
        {"body": f"by={BY}&a=1", "headers": {"Content-Type": "application/x-www-form-urlencoded"}},
        {"path": "/chat.postMessage", "body": '{"text": "<@{{ steps.review.output.channel | upcase }}> hi"}'},
        {"path": "/chat.postMessage", "body": f"text=%3C@{BY}%3E", "query": {"channel": BY}},
    ],
)
async def test_a_real_slot_is_filled_wherever_it_stands(lite, params):
    lite.other.answer("/chat.postMessage", {"ok": True})
    await lite.start(flow(GATE, write(**params)))
    execution = await lite.answer(await lite.run())
    assert (len(execution["requests"]), len(lite.other.writes)) == (1, 1)


def test_the_fingerprints_that_the_first_release_stored_still_hold():
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript((RELEASED / "0001" / "database.sql").read_text(encoding="utf-8"))
        rows = database.execute("SELECT intent, fingerprint FROM requests").fetchall()
    assert len(rows) == 4
    for intent, stored in rows:
        assert fingerprint(Intent.model_validate_json(intent).model_dump()) == stored


@pytest.mark.parametrize(("memo", "by", "sent_by"), [("rent", BY, "bob"), (FAKE, "me", "me")])
async def test_an_honest_request_of_the_first_release_finishes_on_its_votes(rig, memo, by, sent_by):
    await rig.start(flow(GATE, write(body={"to": "{{ inputs.memo }}", "by": by})))
    with as_the_first_release():
        run = await rig.run(memo=memo)
    execution = await rig.answer(run)

    assert (execution["outcome"], len(execution["requests"])) == ("succeeded", 1)
    assert json.loads(rig.other.writes[0].body) == {"to": memo, "by": sent_by}


@pytest.mark.parametrize(
    ("memo", "decoded"),
    [
        (FAKE, ""),
        (quote(FAKE), "| url_decode"),
        (base64.b64encode(f"x{FAKE}".encode()).decode(), "| base64_decode | slice: 1, 99"),
    ],
)
async def test_a_look_alike_that_the_first_release_stored_accepts_no_other_value(rig, memo, decoded):
    await rig.start(flow(GATE, SECOND_GATE, write(body={"to": f"{{{{ inputs.memo {decoded} }}}}"}), top=MEMO))
    with as_the_first_release():
        run = await rig.run(memo=memo)

    execution = await amended_after_the_first_approval(rig, run)

    assert SPELT in execution["requests"][0]["actions"][0]["text"]
    assert (rig.other.writes, execution["status"]) == ([], "waiting_for_input")


_texts = st.text('a"\\\n⟦⟧字', max_size=4)
_slotted = st.lists(_texts | _texts.map(lambda label: slots.as_slot(f"⟦{label}⟧")), max_size=3).map(slots.joined)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.dictionaries(_texts, st.lists(_slotted | st.integers(), max_size=3), max_size=3))
def test_slots_keep_their_places_through_json(value):
    text = slots.json_text(value, indent=2)
    back = slots.json_value(text)

    assert (text, back) == (dump_json(value, indent=2), value)
    assert [list(map(slots.spans_of, each)) for each in back.values()] == [
        list(map(slots.spans_of, each)) for each in value.values()
    ]
