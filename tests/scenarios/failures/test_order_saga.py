"""The order saga, judged by the shop's own ledger."""

import pytest

from tests.scenarios.failures.kit import (
    FULFILLED,
    UNWOUND,
    approve,
    ask,
    cancel,
    crash,
    fulfil,
    open_cases,
    open_shop,
    rested,
)


async def test_a_refused_shipment_refunds_then_releases_and_announces_nothing(rig, shop):
    await open_shop(rig, shop)
    shop.faults.add("ship", "error", code="no_route")
    execution = await fulfil(rig, shop)

    assert (execution["status"], execution["outcome"], execution["notUndone"]) == ("failed", "compensated", [])
    assert (shop.history("A1"), rig.wecom.group()) == (UNWOUND, [])
    assert "stopped and undone" in (await rig.slack_card()).visible_text


async def test_a_charge_whose_reply_is_lost_is_reconciled_and_made_once(rig, shop):
    await open_shop(rig, shop)
    shop.faults.add("charge", "lose-reply")
    execution = await fulfil(rig, shop)

    assert (execution["outcome"], shop.history("A1"), len(rig.wecom.group())) == ("succeeded", FULFILLED, 1)


async def test_a_lost_reply_with_the_lookup_down_is_a_case_with_no_refund_or_second_charge(rig, shop):
    await open_shop(rig, shop)
    shop.faults.add("charge", "lose-reply")
    shop.faults.add("lookup", "http", None, status=503)
    execution = await fulfil(rig, shop)

    (case,) = await open_cases(rig)
    assert (execution["status"], execution["outcome"], case["errorClass"]) == ("waiting", None, "unknown")
    assert [[each["stepId"] for each in case[name]] for name in ("succeeded", "unknown")] == [["reserve"], ["charge"]]
    assert (shop.history("A1"), len(shop.calls_to("lookup"))) == (["reserve", "charge"], 4)


async def test_a_crash_during_the_refund_is_a_case_and_not_a_second_refund(rig, shop):
    await open_shop(rig, shop)
    shop.faults.add("ship", "error", code="no_route")
    held = shop.faults.add("refund", "hold")
    run = await ask(rig, shop)
    await approve(rig, run)
    await held.reached()
    await crash(rig)

    assert (await rested(rig, run))["outcome"] is None
    assert [case["errorClass"] for case in await open_cases(rig)] == ["compensation-unknown"]
    assert shop.history("A1") == UNWOUND[:3]


async def test_a_crash_during_an_idempotent_compensation_is_made_good(rig, shop):
    await open_shop(rig, shop)
    shop.faults.add("ship", "error", code="no_route")
    held = shop.faults.add("release", "hold")
    run = await ask(rig, shop)
    await approve(rig, run)
    await held.reached()
    await crash(rig)

    assert ((await rested(rig, run))["outcome"], shop.history("A1")) == ("compensated", UNWOUND)


async def test_cancelling_during_the_charge_waits_for_it_and_then_refunds(rig, shop):
    await open_shop(rig, shop)
    held = shop.faults.add("charge", "hold")
    run = await ask(rig, shop)
    await approve(rig, run)
    await held.reached()
    await cancel(rig, run)
    assert (await rig.execution(run))["compensations"][0]["status"] == "registered"
    held.release()

    execution = await rested(rig, run)
    assert (execution["status"], execution["outcome"], shop.history("A1")) == ("cancelled", "compensated", UNWOUND)


FAULTS = {
    "busy once": {"kind": "http", "status": 429, "retry_after": 2},
    "busy": {"kind": "http", "status": 503, "times": None},
    "refused": {"kind": "error", "code": 93000, "times": None},
    "500 before": {"kind": "http", "status": 500},
    "500 after": {"kind": "http", "status": 500, "applied": True},
    "dropped": {"kind": "drop"},
    "reply lost": {"kind": "lose-reply"},
    "202": {"kind": "http", "status": 202, "applied": True},
}
# In the order of FAULTS: succeeded, failed, compensated, or ? for a case.
ENDINGS = {
    "order": "sffsssss",
    "reserve": "s?fssss?",
    "charge": "sccsssss",
    "lookup": "s??ssss?",
    "ship": "s?c?????",
    "announce": "s?c?????",
    "cancel-shipment": "c???????",
    "refund": "c???????",
    "release": "c??cccc?",
}


def spoil(rig, shop, step, fault):
    if step == "lookup":
        shop.faults.add("charge", "lose-reply")
        fault = fault | ({"times": None} if fault.get("status") == 202 else {})
    if step in ("cancel-shipment", "refund", "release"):
        rig.wecom.faults.add("webhook/send", "error", code=93000)
    if step == "announce":
        rig.wecom.faults.add("webhook/send", **fault)
    else:
        shop.faults.add(step, **fault)


@pytest.mark.parametrize("step", ENDINGS)
async def test_no_fault_in_any_step_doubles_an_action_or_undoes_what_was_not_done(rig, shop, step):
    await open_shop(rig, shop, cases={"notify": []})
    endings = ""
    for number, (name, fault) in enumerate(FAULTS.items()):
        order = f"A{number}"
        shop.add_order(order, 4200)
        spoil(rig, shop, step, fault)
        run = await rig.run(order=order)
        while (execution := await rested(rig, run, 40))["requestId"]:  # a spoilt first read is asked about twice
            await approve(rig, run)
        if execution["outcome"] is None and not await open_cases(rig, run):
            await rig.pass_time(86400)  # the wait for a 202's outcome, or for a receiver to come back
            execution = await rested(rig, run)
        shop.faults.clear()
        rig.wecom.faults.clear()

        history, outcome = shop.history(order), execution["outcome"]
        announced = [each for each in rig.wecom.group() if order in str(each)]
        assert len(history) == len(set(history)), name
        assert len(announced) <= (history == FULFILLED), name
        assert "refund" not in history or "charge" in history, name
        assert bool(await open_cases(rig, run)) == (outcome is None), name
        if outcome == "succeeded":
            assert (history, len(announced)) == (FULFILLED, 1), name
        elif outcome:
            entries = [each for each in shop.ledger if each.order == order]
            assert {each.id for each in entries if not each.undoes} == {e.undoes for e in entries if e.undoes}, name
        endings += (outcome or "?")[0]
    assert endings == ENDINGS[step]
