"""A case says what was heard and from whom, and no command makes an unknown outcome look known."""

import json

import pytest

from tests.scenarios.console.kit import signed_in
from tests.scenarios.failures.kit import UNWOUND, give, obeyed, open_cases, rested, the_case, undo
from tests.scenarios.failures.test_commands import unknown_charge
from tests.support.flows import GATE, flow, post, written
from tests.support.rig import output_of

APPLIED = {"outcome": "succeeded", "evidence": "statement"}


async def read(rig, case):
    return (await rig.call("GET", f"/api/cases/{case['id']}", key="bob")).body


async def page(rig, path):
    return await (await signed_in(rig, "bob")).get(path)


def charge_id(shop):
    return shop.entries("charge")[0].id


async def doubtful(rig, reply=500, extra=""):
    rig.other.answer("/act", reply)
    await rig.start(flow(GATE, post("hold", extra=undo("hold")), post("act", extra=extra), post("next")))
    await rig.answer(await rig.run())
    return await the_case(rig)


async def test_a_lookup_s_answer_is_not_shown_as_the_write_s_and_no_reply_is_made_up(rig, shop):
    case = await unknown_charge(rig, shop)
    evidence, words = case["evidence"], (await page(rig, f"/cases/{case['id']}")).words
    assert (evidence["response"], json.loads(evidence["lookup"])["status"]) == (None, 500)
    assert "broke before a whole answer came" in evidence["problem"]
    assert words.index("No reply") < words.index("What the lookup answered")

    execution = await obeyed(rig, case, "resolve", result={"id": charge_id(shop)}, **APPLIED)
    evidence = (await read(rig, case))["evidence"]
    assert (evidence["response"], json.loads(evidence["report"])["by"]) == (None, "bob")
    assert (output_of(execution, "charge")["status"], output_of(execution, "charge")["data"]) == (
        None,
        {"id": charge_id(shop)},
    )


async def test_nor_does_a_stopped_step_show_it_as_its_own(lite, shop):
    case = await unknown_charge(lite, shop)
    execution = await obeyed(lite, case, "terminate")
    assert execution["stepExecutions"][-1]["error"].keys() == {"type", "message"}

    await obeyed(lite, case, "resolve", **APPLIED)
    assert "Charge the customer's card Still in effect" in " ".join(
        (await page(lite, f"/runs/{execution['id']}")).words.split()
    )


async def test_the_command_line_keeps_them_apart_too_and_takes_the_field_that_is_needed(lite, shop):
    case = await unknown_charge(lite, shop)
    shop.faults.add("ship", "error", code="no_route")
    shown = (await lite.cli("cases", "show", case["id"]))[1]
    (reply,) = (line for line in shown.splitlines() if "its own reply" in line)
    assert ("{" in reply, "lookup's answer" in shown, "data.id" in shown) == (False, True, True)

    resolve = ("cases", "resolve", case["id"], "succeeded", "--evidence", "statement", "--key", lite.key("bob"))
    assert (await lite.cli(*resolve, "--result-later"))[0] == 0
    supply = ("cases", "supply", (await the_case(lite))["id"], "--key", lite.key("bob"))
    assert "NAME=TEXT" in (await lite.cli(*supply, "--field", "data.id"))[2]
    assert (await lite.cli(*supply, "--field", f"data.id={charge_id(shop)}"))[0] == 0
    assert ((await rested(lite, case["executionId"]))["outcome"], shop.history("A1")) == ("compensated", UNWOUND)


async def test_an_empty_result_is_refused_by_naming_what_the_refund_needs(rig, shop):
    case = await unknown_charge(rig, shop)
    answer = await give(rig, case, "resolve", **APPLIED)

    assert (case["needs"], answer.status, "`data.id`" in str(answer.body)) == (["data.id"], 400, True)
    assert await open_cases(rig) == [case]


async def test_the_console_asks_for_that_field(lite, shop):
    case = await unknown_charge(lite, shop)
    shop.faults.add("ship", "error", code="no_route")
    bob, path = await signed_in(lite, "bob"), f"/cases/{case['id']}"
    assert 'name="reply:data.id"' in (await bob.get(path)).text
    form = {"command": "resolve", "version": case["version"]} | APPLIED

    assert (await bob.post(f"{path}/command", **form, **{"reply:data.id": ""})).status == 400
    assert (await bob.post(f"{path}/command", **form, **{"reply:data.id": charge_id(shop)})).status == 303
    assert ((await rested(lite, case["executionId"]))["outcome"], shop.history("A1")) == ("compensated", UNWOUND)


async def test_the_field_can_be_added_once_the_refund_waits_for_it(rig, shop):
    first = await unknown_charge(rig, shop)
    shop.faults.add("ship", "error", code="no_route")
    await obeyed(rig, first, "resolve", resultLater=True, **APPLIED)
    case = await the_case(rig)
    assert (case["errorClass"], case["needs"]) == ("compensation-failed", ["data.id"])
    assert (await give(rig, case, "supply", result={"other": 1})).status == 400

    execution = await obeyed(rig, case, "supply", result={"id": charge_id(shop)})
    assert (execution["outcome"], shop.history("A1"), await open_cases(rig)) == ("compensated", UNWOUND, [])


async def test_or_beforehand_on_the_closed_case_but_a_value_that_is_known_cannot_be_replaced(lite):
    path = "/undo/{{ steps.act.output.headers.ref }}/{{ steps.act.output.data.ids[0] }}"
    refund = f"compensate: {{with: {{method: POST, path: '{path}'}}}}"
    lite.other.answer("/act", 500)
    await lite.start(flow(GATE, post("act", extra=refund), GATE.replace("review", "second")))
    await lite.answer(await lite.run())
    case = await the_case(lite)
    await obeyed(lite, case, "resolve", fields={"headers.ref": "r1"}, resultLater=True, **APPLIED)
    assert (await read(lite, case))["commands"] == ["supply"]
    assert (await give(lite, case, "supply", fields={"headers.ref": "r2", "data.ids.0": 7})).status == 400
    await obeyed(lite, case, "supply", fields={"data.ids.0": 7})

    assert (await read(lite, case))["commands"] == []
    await lite.answer(case["executionId"], approved=False)
    assert written(lite) == ["/act", "/undo/r1/7"]


@pytest.mark.parametrize(("found", "standing"), [("succeeded", ["hold", "act"]), ("failed", ["hold"])])
async def test_stopping_the_run_keeps_the_case_and_warns_of_the_unknown_write(rig, found, standing):
    case = await doubtful(rig)
    execution = await obeyed(rig, case, "terminate")
    assert (execution["outcome"], execution["notUndone"], execution["unknown"]) == ("cancelled", ["hold"], ["act"])
    assert "this is not known yet act" in (await page(rig, f"/runs/{execution['id']}")).words
    assert "outcome unknown" in (await rig.slack_card()).visible_text
    assert ((await the_case(rig))["commands"], len(await rig.audit("case.opened"))) == (["resolve", "skip"], 1)

    execution = await obeyed(rig, case, "resolve", outcome=found, evidence="statement")
    assert (execution["notUndone"], execution["unknown"], await open_cases(rig)) == (standing, [], [])
    assert written(rig) == ["/hold", "/act"]


async def test_a_write_that_a_stop_leaves_unconfirmed_gets_a_case_of_its_own(lite):
    lite.other.answer("/a", 400)
    lite.other.answer("/b", 202)
    held, accepted = post("a", extra="on-failure: {hold: true}")[2:], post("b")[2:]
    branches = f"[{{name: one, steps: [{held}]}}, {{name: two, steps: [{accepted}]}}]"
    await lite.start(flow(f"- {{name: both, type: parallel, branches: {branches}}}"))
    await lite.run()

    execution = await obeyed(lite, await the_case(lite), "terminate")

    case = await the_case(lite)
    assert (execution["unknown"], case["stepId"], case["errorClass"]) == (["b"], "b", "unconfirmed")


async def test_a_compensation_found_applied_after_a_stop_comes_off_the_list(lite):
    lite.other.answer("/undo-hold", 500)
    case = await doubtful(lite, 400)
    assert (await obeyed(lite, case, "terminate"))["notUndone"] == ["hold"]
    assert (await give(lite, case, "retry", reason="Not in the ledger")).status == 409

    assert (await obeyed(lite, case, "resolve", **APPLIED))["notUndone"] == []


@pytest.mark.parametrize(
    ("reply", "unknown", "on_the_card"),
    [(500, ["act"], "outcome unknown"), (400, [], "failed")],
    ids=["unknown", "held"],
)
async def test_a_skipped_write_is_a_success_on_no_screen(rig, reply, unknown, on_the_card):
    case = await doubtful(rig, reply, "on-failure: {hold: true}")
    execution = await obeyed(rig, case, "skip", "ann", reason="Small sum")

    assert (execution["status"], execution["outcome"], execution["unknown"]) == ("completed", "failed", unknown)
    assert (written(rig), "skipped `act`" in execution["error"]["message"]) == (["/hold", "/act", "/next"], True)
    assert on_the_card in (await rig.slack_card()).visible_text
    assert "Succeeded" not in (await page(rig, f"/runs/{execution['id']}")).words


async def test_a_skip_in_a_child_lets_its_parent_go_on_and_is_no_success_there_either(lite):
    lite.other.answer("/act", 500)
    lite.write_workflows(child=flow(post("act")))
    await lite.start(flow(GATE, "- {name: call, type: workflow.execute, with: {workflow-id: child}}", post("next")))
    run = await lite.run()
    await lite.answer(run)
    await obeyed(lite, await the_case(lite), "skip", "ann", reason="Small sum")

    execution = await lite.execution(run)
    assert (execution["outcome"], execution["unknown"], written(lite)) == ("failed", ["call > act"], ["/act", "/next"])
