"""Outside chat too, nobody agrees to a value of the first approver's that they were not shown."""

import json
import re

from tests.scenarios.chat.kit import gate, policy
from tests.scenarios.console.kit import signed_in
from tests.scenarios.console.test_deciding import opened
from tests.scenarios.integrations.kit import send, signed
from tests.scenarios.integrations.test_signed_answers import waiting
from tests.scenarios.testing.test_command import nodgate_test
from tests.support.rig import output_of

FORM = gate({"count": {"type": "integer", "title": "Boxes"}, "notes": {"type": "string"}})


async def after_the_first_vote(rig, source=FORM):
    await rig.start(source, **policy(quorum=2))
    run = await rig.run()
    await rig.answer(run, "ann", approved=True, count=4000)
    return run


async def response(rig, run):
    return output_of(await rig.settled(run), "review")["response"]


async def test_an_api_call_must_repeat_the_values(lite):
    run = await after_the_first_vote(lite)

    refused = await lite.resume(run, "bob", approved=True)
    assert (refused.status, "ann has already approved this as 4000" in refused.body["message"]) == (400, True)

    await lite.answer(run, "bob", approved=True, count=4000)
    assert (await response(lite, run))["count"] == 4000


async def test_an_api_call_need_not_repeat_a_default(lite):
    run = await after_the_first_vote(lite, gate({"count": {"type": "integer", "default": 4000}}))
    await lite.answer(run, "bob", approved=True)
    assert (await response(lite, run))["count"] == 4000


async def test_an_outside_system_must_repeat_the_values(lite):
    request = await waiting(lite, FORM, **policy(quorum=2))
    assert await send(lite, *signed(lite, request, actor="E-ann", fields={"count": 4000})) == (200, "pending")

    assert await send(lite, *signed(lite, request)) == (400, "invalid-answer")
    assert await send(lite, *signed(lite, request, fields={"count": 4000})) == (200, "approved")


async def test_a_batch_does_not_agree_to_a_value_that_the_form_has_no_field_for(lite):
    run = await after_the_first_vote(lite, gate())
    (request,) = (await lite.settled(run))["requests"]
    decision = {"requestId": request["id"], "fingerprint": request["fingerprint"], "approved": True}

    reply = await lite.call("POST", "/api/requests/decide", {"decisions": [decision]}, key="bob")

    assert "ann has already approved this as 4000" in str(reply.body)
    assert (await lite.settled(run))["status"] == "waiting_for_input"


async def test_a_page_from_before_the_first_vote_comes_back_with_its_values_and_their_own_note(lite):
    run = await after_the_first_vote(lite)
    path, shown = await opened(lite, run)
    bob = await signed_in(lite, "bob")

    page = await bob.post(f"{path}/decide", shown | {"f.count": "", "f.notes": "Counted twice"}, choice="approve")

    assert (page.status, "answer again: Boxes = 4000" in page.words) == (409, True)
    assert 'value="4000"' in page.text
    assert "Counted twice" in page.text
    mark = re.search(r'name="mark" value="(\w+)"', page.text)[1]
    assert (await bob.post(f"{path}/decide", shown, mark=mark, choice="approve")).status == 303
    assert (await response(lite, run))["count"] == 4000


def test_someone_in_a_scenario_has_read_the_request_as_it_stands(tmp_path):
    config = {
        "people": {"ann": {}, "bob": {}},
        "policies": {"default": {"approvers": ["ann", "bob"], "quorum": 2}},
        "connectors": {"other": {"type": "http", "url": "http://127.0.0.1:9"}},
    }
    answers = [{"by": "ann", "approved": True, "values": {"count": 4000}}, {"by": "bob", "approved": True}]
    scenario = {"name": "both", "run": "flow", "answers": answers, "expect": {"outcome": "succeeded"}}
    (tmp_path / "workflows").mkdir()
    for name, text in [("nodgate.yml", json.dumps(config)), ("workflows/flow.yaml", FORM)]:
        (tmp_path / name).write_text(text, encoding="utf-8")
    (tmp_path / "both.yaml").write_text(json.dumps([scenario]), encoding="utf-8")

    assert "1 passed, 0 failed" in nodgate_test(tmp_path / "both.yaml", config=tmp_path / "nodgate.yml").output
