"""What a run's page tells someone who did not write its workflow."""

import re

import pytest

from tests.scenarios.cli.terminal import nodgate
from tests.scenarios.console.browser import PHONE, browsing, faults, sign_in
from tests.scenarios.console.kit import signed_in
from tests.scenarios.failures.kit import open_cases, rest, undo
from tests.scenarios.operators.kit import CHINESE, REFUNDS, failed_refund, open_shop, order, page, part, take
from tests.support.flows import GATE, GATED_WRITE, flow, post
from tests.support.receiver import LOSE_REPLY


async def test_it_says_what_was_sent_for_whom_and_who_agreed(rig, shop):
    await open_shop(rig, shop)

    shown = await page(rig, f"/runs/{await order(rig, shop)}")

    assert "Amount $129.00 Asked by agent On behalf of Tom Reyes Approved by Li Na" in shown.words
    assert "Charge the customer's card Done Sends to payments › charges order A-1 cents 12900" in shown.words
    assert (part(shown, "why"), part(shown, "stands")) == ("", "")


async def test_what_was_safely_undone_raises_no_warning(lite, shop):
    await open_shop(lite, shop)

    shown = await page(lite, f"/runs/{await order(lite, shop, 'A-1', 'ship')}")

    assert part(shown, "why") == "“Ship the order” failed. “shipping” refused it (code 422). cannot_ship"
    assert "Nothing is left in effect" in shown.words
    assert re.findall(r'<li class="(\w+)">\s*<svg', shown.text) == ["good", "good", "quiet", "quiet", "bad", "quiet"]


async def test_a_charge_whose_refund_failed_is_marked_as_standing(lite, shop):
    case = await failed_refund(lite, shop)

    shown = await page(lite, f"/runs/{case['executionId']}")

    assert part(shown, "stands") == "Still in effect Reserve the stock Charge the customer's card"
    assert f'/cases/{case["id"]}">Open the case' in shown.text


async def test_a_write_with_no_way_back_stands_beside_one_that_was_undone(lite):
    lite.other.answer("/last", 400)
    notice = f"effect: {{irreversible: true}}, {undo('mail')}"
    await lite.start(flow(post("hold", extra=undo("hold")), post("pay"), post("mail", extra=notice), post("last")))
    run = await lite.run()
    await rest(lite)

    assert part(await page(lite, f"/runs/{run}"), "stands") == "Still in effect pay mail"


@pytest.mark.parametrize(
    ("reply", "english", "chinese"),
    [
        ((403, {"error": {"message": "token expired"}}, {}), "did not let nodgate in (code 403)", "token expired"),
        (500, "“other” had a fault of its own (code 500).", "“other”自身出现故障"),
        (LOSE_REPLY, "It was sent to “other”, and no answer came back.", "但没有收到响应"),
    ],
)
async def test_a_failure_is_told_in_the_readers_words(lite, reply, english, chinese):
    lite.other.answer("/act", reply)
    await lite.start(flow(post("act")))
    run = await lite.run()
    await rest(lite)

    assert english in (await page(lite, f"/runs/{run}")).words.partition("Steps")[0]
    assert chinese in (await page(lite, f"/runs/{run}", headers=CHINESE)).words.partition("时间线")[0]


async def test_a_loop_lists_each_item_with_those_that_it_did_not_reach(lite):
    lite.other.answer("/refund", *[200] * 20, 422)
    await lite.start(REFUNDS)
    run = await lite.run(orders=["none", *(f"B-{number}" for number in range(2, 25))])
    await lite.answer(run)
    await rest(lite)

    bob = await signed_in(lite, "bob")

    async def items(query):
        return part(await bob.get(f"/runs/{run}?loop=each&{query}"), "items-each", "ol")

    first, second, failed = await items(""), await items("page=2"), await items("only=failed")

    assert first.startswith("All 23 Failed 1 Not sent yet 2 Done 20 Item 2 Done Refund B-2 Done")
    assert re.findall(r"Refund B-(\d+)", first) == [str(number) for number in range(2, 22)]
    assert re.findall(r"Refund B-(\d+) (Failed|Not sent)", second) == [
        ("22", "Failed"),
        ("23", "Not sent"),
        ("24", "Not sent"),
    ]
    assert re.findall(r"(?:order|about) (B-\d+)", failed) == ["B-22", "B-22"]


async def test_a_secret_input_is_masked_wherever_it_went(lite):
    secret = "hunter2-秘密"
    lite.other.answer("/act", (422, {"error": f"{secret} is too weak"}, {}))
    write = post("act", '{password: "{{ inputs.password }}"}', "on-failure: {hold: true}")
    await lite.start(flow(GATE, write, top="inputs: {properties: {password: {type: string, writeOnly: true}}}"))
    run = await lite.run(password=secret)
    await lite.answer(run)
    (case,) = await open_cases(lite)

    shown = [(await page(lite, path)).words for path in (f"/runs/{run}", f"/cases/{case['id']}", "/cases")]
    shown += [str(case), (await lite.slack_card("U0BOB")).visible_text]

    assert [("hunter2" in text, "[secret]" in text) for text in shown] == [(False, True)] * 5


async def test_a_pause_is_shown_on_the_write_that_it_holds(lite):
    await lite.start(GATED_WRITE)
    run = await lite.run()
    assert (await nodgate(lite, "pause")).exit_code == 0
    assert "goes on" not in (await page(lite, f"/runs/{run}")).words

    await lite.answer(run)

    words = (await page(lite, f"/runs/{run}")).words
    assert ("act Paused" in words, "goes on" in words) == (True, True)


async def test_cancelling_a_run_that_has_finished_says_so(lite):
    await lite.start(GATED_WRITE)
    run, bob = await lite.run(), await signed_in(lite, "bob")
    await lite.answer(run)
    await lite.finished(run)

    await bob.post(f"/runs/{run}/cancel")

    words = (await bob.get(f"/runs/{run}")).words
    assert ("already finished" in words, "Cancel this run" in words) == (True, False)


async def test_an_approval_that_its_caller_never_used_is_not_blamed_on_the_approvers(lite):
    await lite.start()
    asked = await lite.call("POST", "/api/approvals", {"title": "Refund?", "timeout": "1h", "action": {"name": "pay"}})
    run = asked.body["executionId"]
    await lite.answer(run)

    await lite.pass_time(3601)

    assert "the program that asked did not carry it out" in part(await page(lite, f"/runs/{run}"), "why")


async def test_a_clients_default_title_is_translated(lite):
    await lite.start()
    action = {"name": "refund", "arguments": {"order": "B-1"}}
    asked = await lite.call("POST", "/api/approvals", {"title": "Run refund?", "action": action})

    words = (await page(lite, f"/runs/{asked.body['executionId']}", headers=CHINESE)).words

    assert ("Run refund?" in words, "order B-1" in words) == (False, True)


async def test_the_pages_of_a_failure_fit_a_phone_in_chinese(lite, shop):
    lite.write_workflows(refunds=REFUNDS)
    case = await failed_refund(lite, shop)
    await take(lite, case, "ann")
    lite.other.answer("/refund", 200, 422)
    loop = await lite.run("refunds", orders=[f"B-{number}" for number in range(3)])
    await lite.answer(loop)
    await rest(lite)
    (held,) = await open_cases(lite, loop)
    found = []

    async with browsing(lite, PHONE, locale="zh-CN") as browser:
        await browser.goto(f"{lite.url}/console")
        await sign_in(browser, "bob")
        for path in (f"/runs/{case['executionId']}", f"/runs/{loop}", f"/cases/{case['id']}", f"/cases/{held['id']}"):
            await browser.goto(f"{lite.url}/console{path}")
            found += [(path, *fault) for fault in await faults(browser)]

    assert found == []
