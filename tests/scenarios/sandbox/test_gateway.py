"""The sandbox that `preview`, `test` and `demo --config` share."""

import asyncio

import aiohttp
import pytest

from nodgate_bot.cli.offline import local_admin
from nodgate_bot.sandbox.clock import Clock
from nodgate_bot.sandbox.gateway import sandboxed
from nodgate_bot.sandbox.replies import ScriptedReply
from nodgate_engine.access import GATEWAY
from tests.scenarios.sandbox.company import files_in, lay_out
from tests.support.rig import workflow

ORDER = ScriptedReply(connector="shop", call="GET /orders/*", body={"cents": 900})


async def approved_in_slack(box, clock, name="refund", **inputs):
    run = await box.engine.runs.start(box.caller(None, name), name, inputs)
    await clock.settle(box.engine)
    slack = box.platforms["slack"].server
    assert (await slack.tap("U0ANN", slack.messages("C0OPS")[-1], "approve")).ok
    await clock.advance(box.engine, 60)
    return (await box.engine.runs.get(local_admin(), run)).run


async def test_a_production_configuration_runs_to_the_end_between_simulators(tmp_path, monkeypatch):
    monkeypatch.setenv("PAYMENTS_TOKEN", "the-real-token-0123456789")
    clock = Clock()
    async with sandboxed(lay_out(tmp_path), clock) as box:
        box.stand_in.script([ORDER])

        run = await approved_in_slack(box, clock, order="A 1")

        received = box.stand_in.received
        posted = {each.address for platform in box.platforms.values() for each in platform.conversations()}
    assert run.outcome == "succeeded"
    assert [(each.connector, each.call) for each in received if each.is_read] == [("shop", "GET /orders/A%201")]
    writes = [each for each in received if each.is_write]
    assert [(each.connector, each.call, each.body) for each in writes[:2]] == [
        ("payments", "POST /refunds", {"cents": 900}),
        ("crm.corp.invalid", "POST /notes", {"order": "A 1"}),
    ]
    assert "the-real-token" not in writes[0].headers["authorization"]
    assert "run.finished" in [each.body["type"] for each in received if each.connector == "receiver:siem"]
    assert posted >= {"slack:C0NEWS", "wecom:carol", "wecom-chat:news", "connector:group", "connector:hook"}
    assert posted >= {"feishu:oc_ops", "feishu:oc_news", "feishu:ou_dan", "connector:bot"}


@pytest.mark.parametrize("group", ["feishu-group:g1", "feishu-department:od-7", "feishu-department:D7"])
async def test_a_feishu_group_holds_only_its_made_up_member_whose_tap_decides(tmp_path, group):
    clock = Clock()
    config = lay_out(tmp_path, policies={"default": {"approvers": [group], "notify": ["feishu:approvers"]}})
    async with sandboxed(config, clock) as box:
        box.stand_in.script([ORDER])
        run = await box.engine.runs.start(box.caller(None, "refund"), "refund", {"order": "A-1"})
        await clock.settle(box.engine)
        feishu = box.platforms["feishu"]
        ((address, (card,)),) = feishu.conversations()

        tapped = await feishu.server.tap(address.removeprefix("feishu:"), card, "Approve")
        assert tapped.toast_type == "success", tapped.toast
        await clock.advance(box.engine, 60)

        assert [address] == box.made_up_groups[group]
        assert (await box.engine.runs.get(local_admin(), run)).run.outcome == "succeeded"


async def test_no_real_secret_reaches_the_temporary_folder(tmp_path, monkeypatch):
    for name in (
        "DATABASE_PASSWORD",
        "SLACK_BOT",
        "FEISHU_SECRET",
        "BOT_SECRET",
        "AGENT_KEY",
        "PAYMENTS_TOKEN",
        "HOOK_KEY",
    ):
        monkeypatch.setenv(name, f"real0a1b2c3d4e5f6{name}")
    payments = {"url": "https://api.corp.invalid/accounts/id-${AGENT_KEY}?who=me:${PAYMENTS_TOKEN}"}
    clock = Clock()
    async with sandboxed(lay_out(tmp_path, connectors={"payments": payments}), clock) as box:
        box.stand_in.script([ORDER])
        await approved_in_slack(box, clock, order="A-1")
        written = b"".join(content for content in files_in(box.config.folder).values() if content)

    assert (b"/refunds" in written, b"real0a1b2c3d4e5f6" in written) == (True, False)


async def test_replies_to_one_call_are_given_in_turn_and_a_fault_takes_no_real_time(tmp_path):
    clock = Clock()
    refund = {"connector": "payments", "call": "POST /refunds"}
    turns = [
        ScriptedReply(**refund, fault="down"),
        ScriptedReply(**refund, status=503, times=2),
        ScriptedReply(**refund),
    ]
    unneeded = ScriptedReply(connector="payments", call="POST /charges")
    async with sandboxed(lay_out(tmp_path), clock) as box:
        box.stand_in.script([ORDER, *turns, unneeded])

        run = await approved_in_slack(box, clock, order="A-1")

        answers = [each.fault or each.status for each in box.stand_in.received if each.connector == "payments"]
        assert (run.outcome, answers) == ("succeeded", ["down", 503, 503, 200])
        assert box.stand_in.unused() == [unneeded]


async def test_a_schedule_starts_nothing(tmp_path):
    hourly = workflow("- {name: note, type: console, with: {message: hi}}").replace(
        "{type: manual}", "{type: scheduled, with: {every: 1h}}"
    )
    clock = Clock()
    async with sandboxed(lay_out(tmp_path, {"hourly": hourly}), clock) as box:
        assert box.engine.config.workflows["hourly"].definition.schedules
        await clock.advance(box.engine, 2 * 3600)

        assert box.stand_in.received == []
        assert not (await box.engine.sandbox.queue(GATEWAY)).is_busy


async def test_a_request_that_is_not_turned_aside_still_gets_nowhere(tmp_path):
    visits = []
    listener = await asyncio.start_server(lambda _, writer: visits.append(writer.close()), "127.0.0.1", 0)
    port = listener.sockets[0].getsockname()[1]
    async with listener, sandboxed(lay_out(tmp_path)) as box:
        own_port = box.stand_in.base_url.rpartition(":")[2]
        for address in (f"127.0.0.1:{port}", f"localhost:{own_port}"):
            with pytest.raises(aiohttp.ClientConnectorError, match="reaches only its own simulators"):
                await box.parts.session.get(f"http://{address}/", middlewares=())

    assert visits == []
