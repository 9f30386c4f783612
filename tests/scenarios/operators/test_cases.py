"""A case says what it is about, what each command will do, and what came of it."""

from nodgate_engine.operations import records as operations
from tests.scenarios.cli.terminal import nodgate
from tests.scenarios.console.kit import signed_in
from tests.scenarios.failures.kit import cancel, give, obeyed, open_cases, rest, the_case, undo
from tests.scenarios.operators.kit import CHINESE, SAGA, failed_refund, page, part, read
from tests.support.flows import GATE, flow, post

HELD = flow(post("hold", extra=undo("hold")), post("mail"), post("act", extra="on-failure: {hold: true}"))


async def held(rig):
    rig.other.answer("/act", 422)
    await rig.start(HELD)
    await rig.run()
    return await the_case(rig)


async def test_the_order_and_the_amount_are_wherever_the_case_is(rig, shop):
    case = await failed_refund(rig, shop)

    everywhere = [
        (await page(rig, "/cases")).words,
        (await page(rig, f"/cases/{case['id']}")).words,
        (await rig.slack_card("U0BOB")).visible_text,
        rig.wecom.inbox("Bob")[-1].visible_text,
        (await nodgate(rig, "cases", "list")).stdout,
        (await nodgate(rig, "cases", "show", case["id"])).stdout,
    ]

    assert [("ship order A-1?" in text, "$129.00" in text) for text in everywhere] == [(True, True)] * 6
    assert case["about"] == {
        "title": "Charge and ship order A-1?",
        "amount": "12900",
        "amountText": "$129.00",
        "summary": "Charge the customer's card",
        "values": "order: A-1, cents: 12900",
    }


async def test_a_failed_refund_offers_to_try_again_and_no_undo(lite, shop):
    case = await failed_refund(lite, shop)

    assert case["commands"] == ["retry", "resolve", "skip", "terminate"]
    assert case["effects"]["retry"] == "Asks “payments” once more to undo “Charge the customer's card”."
    assert (await obeyed(lite, case, "compensate"))["outcome"] == "compensated"


async def test_giving_up_says_what_will_be_undone_and_what_stays(lite):
    case = await held(lite)

    assert case["effects"]["compensate"].endswith("Will be undone: “hold”. Stays in effect: “mail”.")
    assert case["effects"]["terminate"].endswith("Stays in effect: “hold”, “mail”.")
    assert (await obeyed(lite, case, "compensate"))["notUndone"] == ["mail"]


async def test_the_newer_workflow_is_offered_only_while_there_is_one_that_fits(lite, shop):
    case = await failed_refund(lite, shop)
    offered = []

    for source in (SAGA, SAGA.replace("/refunds", "/v2/refunds"), SAGA.replace("reserve", "hold")):
        await lite.start(source)
        offered.append("migrate" in (await read(lite, case))["commands"])

    assert offered == [False, True, False]


async def test_an_operator_is_shown_that_skipping_takes_an_admin(lite):
    case = await held(lite)

    operator, admin = [await page(lite, f"/cases/{case['id']}", person) for person in ("bob", "ann")]

    assert part(operator, "skip").startswith("Skip the step Only an admin")
    assert ['value="skip"' in each.text for each in (operator, admin)] == [False, True]
    assert case["needsAdmin"] == ["skip"]


async def test_each_command_keeps_what_came_of_it(lite, shop):
    case = await failed_refund(lite, shop)
    shop.faults.add("refund", "error", code="still_closed")

    at_work = (await give(lite, case, "retry")).body
    await rest(lite)
    after_the_first = (await page(lite, f"/cases/{case['id']}")).words
    await obeyed(lite, case, "retry", reason="the card is open again")

    assert [entry["result"] for entry in at_work["history"]] == [None]
    assert "“Try undoing it again”. The step was not undone, and is still in effect." in after_the_first
    assert [entry["result"] for entry in (await read(lite, case))["history"]] == ["failed", "succeeded"]


async def test_a_closed_case_says_who_settled_it_and_how(lite, shop):
    case = await failed_refund(lite, shop)

    said = await nodgate(lite, "cases", "resolve", case["id"], "succeeded", "--evidence", "by hand", key="bob")

    settled = "Maya Okafor settled it with “Record the outcome”. The step has been undone."
    assert "The step has been undone." in said.stdout
    assert settled in (await page(lite, "/cases?state=closed")).words
    assert settled in (await nodgate(lite, "cases", "list", "--closed")).stdout
    assert "Maya Okafor 通过“登记结果”处理完毕" in (await page(lite, f"/cases/{case['id']}", headers=CHINESE)).words


async def test_a_case_that_a_cancel_closed_is_not_put_down_to_an_earlier_command(lite):
    case = await held(lite)
    await obeyed(lite, case, "retry")

    await cancel(lite, case["executionId"])

    settlement = (await read(lite, case))["settlement"]
    assert (settlement["by"], settlement["how"], settlement["outcome"]) == ("key:agent", "cancel", "failed")


async def test_a_case_that_a_report_closed_names_the_reporter(lite):
    lite.other.answer("/act", 500)
    await lite.start(flow(post("act")))
    await lite.run()
    case = await the_case(lite)

    await lite.call("POST", f"/api/operations/{case['operation']['id']}/outcome", {"outcome": "succeeded"}, key="ann")

    assert "A report from ann settled it. The step took effect." in (await page(lite, "/cases?state=closed")).words


async def test_the_menu_counts_the_cases_that_need_a_person(lite):
    await held(lite)
    await lite.run()
    await rest(lite)
    bob = await signed_in(lite, "bob")
    assert "Cases 2 Open" in (await bob.get("/account")).words

    for case in await open_cases(lite):
        await obeyed(lite, case, "compensate")

    assert "Cases Account" in (await bob.get("/account")).words


async def test_a_card_and_an_alert_say_who_refused_a_write_as_the_console_does(lite):
    lite.other.answer("/act", 422)
    await lite.start(flow(GATE, post("act", extra="on-failure: {hold: true}")))
    await lite.answer(await lite.run())
    case = await the_case(lite)
    await lite.settle()

    why = "“other” refused it (code 422)."
    assert why in (await page(lite, f"/cases/{case['id']}")).words
    assert why in (await lite.slack_card("C0OPS")).visible_text
    assert why in (await lite.slack_card("U0BOB", -1)).visible_text


async def test_a_list_of_cases_reads_no_other_operation_in_full(lite, monkeypatch):
    await held(lite)
    read_in_full = set()
    from_row = operations._from_row
    monkeypatch.setattr(operations, "_from_row", lambda tx, row: read_in_full.add(row["step"]) or from_row(tx, row))

    (case,) = await open_cases(lite)

    assert [[each["stepId"] for each in case[name]] for name in ("succeeded", "compensations")] == [
        ["hold", "mail"],
        ["hold"],
    ]
    assert read_in_full == {"act"}
