"""A pause is shown wherever it holds something up, and nowhere else."""

import json

from mcp import Client
from sqlalchemy import select

from nodgate_bot.cli.offline import local_admin
from nodgate_bot.mcp.workflows import workflow_server
from nodgate_engine.store import switches, tables
from tests.scenarios.cli.terminal import nodgate
from tests.scenarios.console.kit import signed_in
from tests.scenarios.direct.kit import decide
from tests.scenarios.floods.kit import flood, folded_cards, limit, on_slack, on_wecom
from tests.scenarios.mcp.kit import answer, asked, gateway_of, proxied, status, tickets_of
from tests.scenarios.mcp.shop import Shop
from tests.scenarios.team_admin.kit import WRITES, approve, ask, execution, start
from tests.support.flows import GATE, GATED_WRITE, flow, post
from tests.support.receiver import HANG
from tests.support.rig import eventually

HELD = "waiting, writes are paused"
WILL_WAIT = "it waits until they resume"


async def pause(rig, team=None, reason=""):
    await rig.engine.admin.pause_writes(local_admin(), reason, team)


async def resume(rig, team=None):
    await rig.engine.admin.resume_writes(local_admin(), "", team)


async def test_a_slack_card_follows_its_teams_pause(rig):
    await start(rig)
    _, card = await ask(rig, "hr")
    _, other = await ask(rig, "pay")

    await pause(rig, "hr")
    await rig.settle()
    assert WILL_WAIT in card.visible_text
    assert "paused" not in other.visible_text

    await rig.slack.tap("U0BOB", card, "approve")
    await rig.pass_time(5)
    assert HELD in card.visible_text
    assert "being carried out" not in card.visible_text

    await resume(rig, "hr")
    await rig.pass_time(5)
    assert "Approved · sent" in card.visible_text
    assert "paused" not in card.visible_text


async def test_an_open_card_stops_saying_so_when_the_pause_ends(lite):
    await start(lite)
    await pause(lite)
    _, card = await ask(lite, "hr")
    assert WILL_WAIT in card.visible_text

    await resume(lite)
    await lite.settle()
    assert "paused" not in card.visible_text


async def test_wecom_says_it_in_reply_to_the_tap_and_later_tells_the_outcome(lite):
    await lite.start(GATED_WRITE)
    await pause(lite)
    await lite.run()
    card = await lite.wecom_card("Bob")
    assert "要等恢复" not in card.visible_text  # it could not be taken back

    await lite.wecom.tap("Bob", card, 0)
    assert "等待中，写操作已暂停" in card.visible_text

    await lite.pass_time(5)
    await resume(lite)
    await lite.pass_time(5)
    assert "已发送" in lite.wecom.inbox("Bob")[-1].visible_text


async def test_a_write_that_left_before_the_pause_is_not_called_paused(lite):
    lite.other.answer("/first", HANG)
    await lite.start(flow(GATE, post("first"), post("second")))
    await lite.run()
    card = await lite.slack_card()
    await lite.slack.tap("U0BOB", card, "approve")
    await eventually(lambda: lite.other.writes)
    await pause(lite)
    request = (await lite.audit("request.opened"))[0]["request"]
    bob = await signed_in(lite, "bob")
    assert "being carried out" in (await bob.get(f"/requests/{request}")).words

    lite.other.release.set()
    await lite.pass_time(5)
    assert HELD in card.visible_text


async def test_many_cards_are_redrawn_in_turn(lite):
    await lite.start(GATED_WRITE, policies={"default": {"notify": ["slack:C0OPS"]}})
    for _ in range(20):
        await lite.run()
    await lite.settle()

    await pause(lite)
    await lite.settle()

    assert sum(WILL_WAIT in card.visible_text for card in lite.slack.messages("C0OPS")) == 10
    work = tables.work
    due = sorted(row["due_at"] for row in await lite.rows(select(work.c.due_at).where(work.c.kind == "card")))
    assert [round(at - due[0]) for at in due] == list(range(0, 30, 3))


async def test_the_console_tells_those_affected_who_paused_and_why(lite):
    await start(lite)
    await (await signed_in(lite, "cat")).post(WRITES, to="off", team="hr", reason="工资 <b>核对</b>")
    run, _ = await ask(lite, "hr")
    request = (await execution(lite, "hr", run))["requestId"]
    operator, approver, outsider = [await signed_in(lite, name) for name in ("lina", "bob", "eve")]

    for browser in (operator, approver):
        page = (await browser.get()).words
        assert "The writes of team hr are paused" in page
        assert "Paused by cat" in page
        assert "工资 <b>核对</b>" in page
    assert "paused" not in (await outsider.get()).words
    assert WILL_WAIT in (await approver.get(f"/requests/{request}")).words


async def test_a_pause_that_an_earlier_release_stored_is_shown(lite):
    await lite.start()
    await lite.engine.store.write(lambda tx: switches.put(tx, switches.PAUSED, "yes"))
    assert "All writes are paused" in (await (await signed_in(lite, "cat")).get()).words


async def test_the_api_and_the_command_line_say_what_holds_a_run(lite):
    await start(lite)
    await pause(lite, "hr", f"key {lite.key('agent')} leaked")
    run, _ = await approve(lite, "hr")

    held = (await execution(lite, "hr", run))["paused"]
    assert held["team"] == "hr"
    assert lite.key("agent") not in json.dumps(await lite.rows(select(tables.switches)))
    assert "has paused the writes of team hr" in (await nodgate(lite, "show", run, key="hr-agent")).stdout

    await resume(lite, "hr")
    await lite.settle()
    assert (await execution(lite, "hr", run))["paused"] is None


async def test_a_wait_on_the_command_line_says_it_once(lite):
    await lite.start(flow(post("act")))
    await pause(lite)
    result = await nodgate(lite, "run", "test", "--wait", "1")
    assert result.stderr.count("has paused all writes") == 1


async def test_a_workflow_tool_answers_paused(lite):
    await lite.start(flow(post("act")))
    await pause(lite)
    with tickets_of(lite) as tickets:
        async with Client(workflow_server(gateway_of(lite), tickets, 0.1)) as client:
            assert status(await answer(client, {}, "test")) == "paused"


async def test_a_proxied_tool_answers_paused_once_it_is_approved(lite):
    await lite.start()
    await pause(lite)
    async with proxied(lite, Shop()) as client:
        await asked(client)
        await decide(lite)
        assert status(await answer(client)) == "paused"


async def test_a_floods_card_follows_the_pause_while_that_holds_any_of_its_requests(rig):
    await on_slack(rig, cards=1)
    _, run = await flood(rig, 2)
    await rig.pass_time(61)
    (card,) = folded_cards(rig)

    for change, is_said in ((pause, True), (resume, False), (pause, True)):
        await change(rig, "")
        await rig.pass_time(31)
        assert ("Writes are paused" in card.visible_text) == is_said

    await rig.answer(run, approved=False)
    await rig.pass_time(31)
    assert "paused" not in card.visible_text


async def test_wecom_cards_that_are_sent_in_a_pause_say_so_in_words_that_stay_true(lite):
    await on_wecom(lite, **limit(1))
    await pause(lite)
    await flood(lite, 2)
    await lite.pass_time(3)

    single, folded = lite.wecom.inbox("Ann")
    assert "Writes were paused when this was sent" in single.visible_text
    assert "Writes were paused when this was sent" in folded.visible_text
