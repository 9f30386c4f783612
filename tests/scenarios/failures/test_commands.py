"""The operator queue: what a case shows, and what each command does."""

import asyncio
import json

import pytest

from tests.scenarios.console.kit import signed_in
from tests.scenarios.failures.kit import (
    FULFILLED,
    SAGA,
    UNWOUND,
    fulfil,
    give,
    obeyed,
    open_cases,
    open_shop,
    outcome_of,
    rested,
    the_case,
    undo,
)
from tests.support.flows import GATE, flow, post, written

REFUND_RETRY = "      retry: {max-attempts: 2, delay: 200ms}\n"
REFUND_LOOKUP = """      reconcile:
        with: {path: "/refunds/by-key/{{ operation.idempotency_key }}"}
        succeeded-when: "response.data.state: settled"
"""
CORRECTABLE = flow(
    GATE,
    post("first", extra=undo("first")),
    post("act", "{to: '{{ inputs.to }}'}", "on-failure: {correctable: [to]}"),
    top="inputs: [{name: to, type: string, default: nowhere}, {name: cents, type: number, default: 1}]",
)


async def failed_refund(rig, shop, source=SAGA, kind="error"):
    await open_shop(rig, shop, source)
    shop.faults.add("ship", "error", code="no_route")
    shop.faults.add("refund", kind, code="card_closed")
    await fulfil(rig, shop)
    return await the_case(rig)


async def unknown_charge(rig, shop, kind="lose-reply"):
    await open_shop(rig, shop)
    shop.faults.add("charge", kind)
    shop.faults.add("lookup", "http", 4)
    await fulfil(rig, shop)
    return await the_case(rig)


async def held_write(rig):
    rig.other.answer("/act", 400, 200)
    await rig.start(CORRECTABLE)
    await rig.answer(await rig.run(), "ann")
    return await the_case(rig)


@pytest.mark.parametrize("command", ["retry", "compensate"])
async def test_a_failed_refund_shows_its_evidence_and_can_be_sent_again(lite, shop, command):
    case = await failed_refund(lite, shop)
    assert (case["errorClass"], case["stepId"]) == ("compensation-failed", "charge")
    assert "card_closed" in case["evidence"]["response"]
    assert {each["stepId"]: each["status"] for each in case["compensations"]} == {
        "reserve": "registered",
        "charge": "failed",
    }
    assert "waiting for an operator" in (await lite.slack_card()).visible_text

    assert ((await obeyed(lite, case, command))["outcome"], shop.history("A1")) == ("compensated", UNWOUND)
    assert await open_cases(lite) == []


async def test_resolve_takes_evidence_and_the_run_goes_on_from_it(rig, shop):
    case = await failed_refund(rig, shop)
    assert (await give(rig, case, "resolve", outcome="succeeded", evidence=" ")).status == 400

    execution = await obeyed(rig, case, "resolve", outcome="succeeded", evidence="bank line 12", reason="By wire")
    assert (execution["outcome"], shop.history("A1")) == ("compensated", ["reserve", "charge", "release"])
    (entry,) = await rig.audit("case.command")
    assert all(word in json.dumps(entry) for word in ("bob", "resolve", "bank line 12", "By wire"))


async def test_skip_takes_an_admin_and_a_reason_and_is_not_called_compensated(lite, shop):
    case = await failed_refund(lite, shop)
    assert (await give(lite, case, "skip", reason="Small sum")).status == 403
    assert (await give(lite, case, "skip", "ann")).status == 400

    execution = await obeyed(lite, case, "skip", "ann", reason="Small sum")
    assert (execution["outcome"], execution["notUndone"], shop.history("A1")[-1]) == ("failed", ["charge"], "release")


async def test_terminate_sends_nothing_more_and_lists_what_stands(rig, shop):
    execution = await obeyed(rig, await failed_refund(rig, shop), "terminate")

    assert (execution["outcome"], execution["notUndone"]) == ("failed", ["reserve", "charge"])
    assert (shop.history("A1"), await open_cases(rig)) == (["reserve", "charge"], [])
    assert "operator" not in (await rig.slack_card()).visible_text


async def test_migrate_takes_up_a_mended_compensation(rig, shop):
    await open_shop(rig, shop, SAGA.replace("/refunds", "/wrong"))
    shop.faults.add("ship", "error", code="no_route")
    await fulfil(rig, shop)
    case = await the_case(rig)
    assert (await give(rig, case, "migrate")).status == 409
    await rig.start(SAGA.replace("name: ship", "name: send").replace("steps.ship", "steps.send"))
    assert (await give(rig, case, "migrate")).status == 409
    await rig.start(SAGA)
    await obeyed(rig, case, "migrate")

    assert ((await obeyed(rig, case, "retry"))["outcome"], shop.history("A1")) == ("compensated", UNWOUND)


async def test_migrate_gives_a_write_the_compensation_that_it_lacked_in_its_rightful_turn(lite):
    lite.other.answer("/act", 400)
    later = post("b", extra=undo("b")), post("act", extra="on-failure: {hold: true}")
    await lite.start(flow(GATE, post("a"), *later))
    await lite.answer(await lite.run())
    case = await the_case(lite)
    await lite.start(flow(GATE, post("a", extra=undo("a")), *later))
    await obeyed(lite, case, "migrate")

    execution = await obeyed(lite, case, "compensate")
    assert (execution["notUndone"], written(lite)[3:]) == ([], ["/undo-b", "/undo-a"])


async def test_an_unknown_refund_is_not_repeated_on_a_guess_but_can_be_given_a_lookup(lite, shop):
    case = await failed_refund(lite, shop, kind="lose-reply")
    assert [(await give(lite, case, name)).status for name in ("retry", "compensate", "reconcile")] == [400, 400, 409]
    await lite.start(SAGA.replace(REFUND_RETRY, REFUND_RETRY + REFUND_LOOKUP))
    await obeyed(lite, case, "migrate")

    assert ((await obeyed(lite, case, "reconcile"))["outcome"], shop.history("A1")) == ("compensated", UNWOUND)


@pytest.mark.parametrize("kind", ["lose-reply", "drop"])
async def test_an_unknown_charge_may_be_reconciled_but_not_guessed_at(lite, shop, kind):
    case = await unknown_charge(lite, shop, kind)
    assert [(await give(lite, case, name)).status for name in ("retry", "compensate", "correct")] == [400, 409, 409]

    assert ((await obeyed(lite, case, "reconcile"))["outcome"], shop.history("A1")) == ("succeeded", FULFILLED)


async def test_a_resolved_charge_is_refunded_by_the_id_that_the_operator_gave(lite, shop):
    case = await unknown_charge(lite, shop)
    shop.faults.add("ship", "error", code="no_route")
    found = {"outcome": "succeeded", "evidence": "statement"}
    assert (await give(lite, case, "resolve", result={"other": 1}, **found)).status == 400

    execution = await obeyed(lite, case, "resolve", result={"id": shop.entries("charge")[0].id}, **found)
    assert (execution["outcome"], shop.history("A1")) == ("compensated", UNWOUND)


async def resolve_by_command(rig, case, result):
    found = ("succeeded", "--evidence", "statement", "--result", result)
    code, _, err = await rig.cli("cases", "resolve", case["id"], *found, "--key", rig.key("bob"))
    return code == 0, err


async def resolve_in_console(rig, case, result):
    bob, path = await signed_in(rig, "bob"), f"/cases/{case['id']}"
    assert 'name="result"' in (await bob.get(path)).text
    found = {"outcome": "succeeded", "evidence": "statement", "result": result}
    answer = await bob.post(f"{path}/command", command="resolve", version=case["version"], **found)
    return answer.status == 303, answer.words


@pytest.mark.parametrize("resolve", [resolve_by_command, resolve_in_console])
async def test_an_operator_can_type_that_id_as_json(lite, shop, resolve):
    case = await unknown_charge(lite, shop)
    shop.faults.add("ship", "error", code="no_route")
    taken, said = await resolve(lite, case, "{id: 1}")
    assert (taken, "JSON" in said, await open_cases(lite)) == (False, True, [case])

    taken, said = await resolve(lite, case, json.dumps({"id": shop.entries("charge")[0].id}))
    assert taken, said
    assert ((await rested(lite, case["executionId"]))["outcome"], shop.history("A1")) == ("compensated", UNWOUND)


async def test_a_command_needs_the_role_and_the_present_version_and_acts_once(rig, shop):
    case = await failed_refund(rig, shop)
    assert [(await give(rig, case, "retry", who)).status for who in ("agent", "cat")] == [403, 403]
    assert (await give(rig, case, "retry", version=case["version"] + 1)).status == 409
    shop.faults.add("refund", "error", None, code="card_closed")
    once = {"Idempotency-Key": "k1"}
    assert [each.status for each in await asyncio.gather(*(give(rig, case, "retry", headers=once) for _ in "ab"))] == [
        200,
        200,
    ]
    assert (await the_case(rig))["status"] == "open"

    assert [(await give(rig, case, name, headers=once)).status for name in ("retry", "terminate")] == [200, 409]
    assert (await give(rig, case, "terminate", version=case["version"])).status == 409
    await the_case(rig)
    assert (len(shop.calls_to("refund")), len(await rig.audit("case.command"))) == (2, 1)


async def test_a_correction_is_limited_to_marked_inputs_and_needs_a_new_approval(rig):
    case = await held_write(rig)
    assert (await give(rig, case, "correct", inputs={"cents": 9})).status == 400
    assert (await give(rig, case, "correct", inputs={"to": rig.slack.bot_token})).status == 400
    execution = await obeyed(rig, case, "correct", inputs={"to": "Oslo"})
    assert (execution["status"], written(rig)) == ("waiting_for_input", ["/first", "/act"])

    assert (await rig.answer(execution["id"], "ann"))["outcome"] == "succeeded"
    refused, corrected = rig.other.writes[1:]
    assert corrected.json == {"to": "Oslo"}
    assert corrected.headers["Idempotency-Key"] != refused.headers["Idempotency-Key"]


@pytest.mark.parametrize(
    ("command", "outcome", "last"), [("retry", "succeeded", "/act"), ("compensate", "compensated", "/undo-first")]
)
async def test_a_held_step_is_retried_or_given_up(lite, command, outcome, last):
    execution = await obeyed(lite, await held_write(lite), command)

    assert (execution["outcome"], written(lite)[2:], await open_cases(lite)) == (outcome, [last], [])
    assert (execution["stepExecutions"][-1]["error"] is None) == (command == "retry")


async def test_a_step_changed_by_migrating_is_approved_again_before_it_is_sent(lite):
    case = await held_write(lite)
    await lite.start(CORRECTABLE.replace("path: /act", "path: /mended"))
    await obeyed(lite, case, "migrate")
    execution = await obeyed(lite, case, "retry")
    assert (execution["status"], written(lite)[2:]) == ("waiting_for_input", [])

    assert ((await lite.answer(execution["id"], "ann"))["outcome"], written(lite)[2:]) == ("succeeded", ["/mended"])


async def test_the_command_line_lists_shows_and_resolves_a_case(lite):
    lite.other.answer("/act", 400)
    await outcome_of(lite, flow(post("act", extra="on-failure: {hold: true}")))
    case = await the_case(lite)
    assert [each["id"] for each in json.loads((await lite.cli("cases", "list", "--json"))[1])] == [case["id"]]
    assert "[400]" in (await lite.cli("cases", "show", case["id"]))[1]

    code, out, err = await lite.cli(
        "cases", "resolve", case["id"], "succeeded", "--evidence", "T-1", "--key", lite.key("bob")
    )
    assert (code, "closed" in out) == (0, True), err
    assert (await rested(lite, case["executionId"]))["outcome"] == "succeeded"
