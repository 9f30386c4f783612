"""A suspended key can do nothing, and nothing that it asked for is carried out."""

import asyncio

import pytest
from sqlalchemy import func, select

from nodgate_engine.errors import Forbidden
from nodgate_engine.people import Actor
from nodgate_engine.runs import start as starting
from nodgate_engine.runs.start import StartRun
from nodgate_engine.store import tables
from tests.scenarios.backup.kit import back_up, done, restore
from tests.scenarios.cli.terminal import nodgate
from tests.scenarios.config.edits import lift, pause, reload
from tests.scenarios.direct import kit as direct
from tests.scenarios.keys.kit import claim, ending, reinstate, start, suspend
from tests.scenarios.replicas.conftest import on_postgres
from tests.support.flows import GATE, GATED_WRITE, flow, written

WITHDRAWN = ("cancelled", "KeySuspended")


async def reads(rig, key="agent"):
    return (await rig.call("GET", "/api/workflows", key=key)).status


async def test_the_command_shuts_the_key_out_and_withdraws_its_requests(rig):
    await rig.start(GATED_WRITE)
    run = await rig.run()
    card = await rig.slack_card()
    others = await rig.run(key="cat")

    said = await done(rig, "suspend", "key", "agent", "--reason", "循环 <b>")

    refused = await start(rig)
    assert (refused.status, refused.body["message"]) == (403, "the key `agent` is suspended; ask an admin")
    assert (await reads(rig), "1 unfinished run is withdrawn" in said) == (403, True)
    assert [await ending(rig, each) for each in (run, others)] == [WITHDRAWN, (None, None)]
    assert card.buttons == {}
    assert [(each["key"], each["reason"]) for each in await rig.audit("key.suspended")] == [("agent", "循环 <b>")]


async def test_the_command_says_when_it_changes_nothing(lite):
    await lite.start()
    assert "is not suspended" in await done(lite, "suspend", "key", "agent", "--lift")
    assert "did you mean `agent`?" in str((await nodgate(lite, "suspend", "key", "agnet")).exception)
    await suspend(lite, "key", "agent")
    assert "suspended already" in await done(lite, "suspend", "key", "agent")
    assert len(await lite.audit("key.suspended")) == 1


@on_postgres
async def test_another_replica_refuses_it_as_soon_as_the_suspension_is_reported(fleet):
    first, second = await fleet.add(), await fleet.add()
    assert await reads(fleet) == 200
    fleet.engine = first.engine
    await suspend(fleet, "key", "agent")
    assert (fleet.url, await reads(fleet)) == (second.url, 403)


@pytest.mark.parametrize("step", ["write", "child"])
async def test_what_was_approved_is_not_sent_even_after_the_lift(lite, late_withdrawals, step):
    lite.write_workflows(child=GATED_WRITE)
    launch = flow(GATE, "- {name: launch, type: workflow.executeAsync, with: {workflow-id: child}}")
    await lite.start(GATED_WRITE if step == "write" else launch)
    run = await lite.run()
    await pause(lite)
    await lite.answer(run)
    await suspend(lite, "key", "agent")
    await reinstate(lite, "key", "agent")
    await lift(lite)

    assert (await ending(lite, run), written(lite), len(await lite.audit("run.started"))) == (WITHDRAWN, [], 1)


async def test_what_was_approved_cannot_be_claimed_even_after_the_lift(lite, late_withdrawals):
    await lite.start()
    await direct.ask(lite)
    approval = await direct.decide(lite)
    await suspend(lite, "key", "agent")
    await reinstate(lite, "key", "agent")

    assert ((await claim(lite, approval)).status, (await direct.state_of(lite, approval))["status"]) == (
        409,
        "cancelled",
    )
    await direct.ask(lite)
    assert (await claim(lite, await direct.decide(lite))).status == 200


async def test_a_vote_that_comes_before_the_withdrawal_approves_nothing(lite, late_withdrawals):
    run = await (await lite.start(flow(GATE))).run()
    await suspend(lite, "key", "agent")
    assert ((await lite.resume(run)).status, await ending(lite, run)) == (409, WITHDRAWN)


async def test_a_claimed_approval_is_not_called_withdrawn(lite):
    await lite.start()
    run = (await direct.ask(lite)).body["executionId"]
    await claim(lite, await direct.decide(lite))
    effects = (await suspend(lite, "key", "agent")).suspension.effects
    assert (effects.runs, effects.claimed, await ending(lite, run)) == (0, 1, (None, None))


async def test_a_start_that_was_let_in_before_the_suspension_is_refused(lite):
    await lite.start(GATED_WRITE)
    let_in = lite.engine.principal(Actor.from_key("agent", None))
    await suspend(lite, "key", "agent")
    with pytest.raises(Forbidden, match="is suspended"):
        await lite.engine.runs.start(let_in, "test", {})
    assert await lite.rows(select(tables.runs)) == []


@on_postgres
async def test_a_suspension_waits_for_a_start_that_has_passed_its_check(rig):
    await rig.start(GATED_WRITE)
    has_passed = asyncio.Event()

    def slow_start(tx):
        run = starting.start_run(tx, rig.engine.config, StartRun("test", {}, "agent"))
        has_passed.set()
        tx.rows(select(func.pg_sleep(0.3)))
        return run

    started = asyncio.create_task(rig.engine.store.write(slow_start))
    await has_passed.wait()
    await suspend(rig, "key", "agent")
    assert await ending(rig, await started) == WITHDRAWN


async def test_votes_that_were_cast_with_the_key_are_void(lite):
    await lite.start(GATED_WRITE, policies={"default": {"quorum": 2}})
    run = await lite.run()
    first = (await lite.answer(run))["requestId"]
    assert (await suspend(lite, "key", "bob")).suspension.effects.votes == 1
    assert (await lite.settled(run))["requestId"] not in (None, first)


async def test_a_suspension_outlasts_a_reload_and_a_restart(lite):
    await lite.start()
    await suspend(lite, "key", "agent")
    await reload(lite, api_keys={"agent": {"scopes": ["read"]}})
    assert await reads(lite) == 403
    await lite.start()
    assert await reads(lite) == 403


async def test_a_backup_from_before_the_suspension_lets_nobody_back_in(lite):
    run = await (await lite.start(GATED_WRITE)).run()
    file = await back_up(lite)
    await suspend(lite, "key", "agent")

    await restore(lite, file)

    assert (await reads(lite), await reads(lite, "cat"), await ending(lite, run)) == (403, 200, WITHDRAWN)


async def test_a_restore_lifts_no_suspension(lite):
    await lite.start()
    await suspend(lite, "key", "agent")
    file = await back_up(lite)
    await reinstate(lite, "key", "agent")
    await restore(lite, file)
    assert await reads(lite) == 403


async def test_another_name_does_not_let_a_suspended_key_back_in(lite):
    await lite.start(GATED_WRITE)
    await suspend(lite, "key", "agent")

    await reload(lite, api_keys={"agent": None, "hr-agent": lite.config["api_keys"]["agent"]})
    assert (await start(lite)).status == 403

    await reinstate(lite, "key", "hr-agent")
    assert (await start(lite)).status == 200
