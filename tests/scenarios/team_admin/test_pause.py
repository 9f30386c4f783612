"""A team's admin pauses their own team, and no more."""

import asyncio

import pytest
from sqlalchemy.util import await_only

from nodgate_bot.cli.offline import local_admin
from nodgate_engine import pauses
from tests.scenarios.backup.kit import back_up, done, restore
from tests.scenarios.cli.terminal import nodgate
from tests.scenarios.console.kit import signed_in
from tests.scenarios.direct.kit import REFUND
from tests.scenarios.direct.kit import ask as ask_directly
from tests.scenarios.team_admin.kit import CHAT, WRITES, approve, ask, start, written
from tests.support.rig import eventually


async def test_a_teams_pause_holds_only_its_writes_until_it_is_lifted(rig):
    await start(rig)
    cat = await signed_in(rig, "cat")
    await cat.post(WRITES, to="off", team="hr", reason="a drill")
    for team in ("hr", "pay", ""):
        await approve(rig, team)
    assert written(rig) == ["/none", "/pay"]

    await rig.start()
    await rig.pass_time(120)
    assert written(rig) == ["/none", "/pay"]

    await cat.post(WRITES, to="on", team="hr")
    await rig.settle()
    assert written(rig) == ["/hr", "/none", "/pay"]
    (entry,) = await rig.audit("writes.paused")
    assert (entry["team"], entry["actor"]["principal"], entry["reason"]) == ("hr", "cat", "a drill")


async def test_a_teams_pause_holds_its_claims_back(lite):
    await start(lite)
    await lite.engine.admin.pause_writes(local_admin(), "audit week", "hr")
    approval = (await ask_directly(lite, key="hr-agent")).body["id"]
    await lite.slack.tap("U0BOB", await lite.slack_card("C0HR"), "approve")
    path = f"/api/approvals/{approval}"

    assert (await lite.call("GET", path, key="hr-agent")).body["paused"]["reason"] == "audit week"
    assert (await lite.call("POST", f"{path}/claim", {"action": REFUND}, key="hr-agent")).body["reason"] == "paused"
    await lite.engine.admin.resume_writes(local_admin(), "", "hr")
    assert (await lite.call("POST", f"{path}/claim", {"action": REFUND}, key="hr-agent")).status == 200


async def test_nobody_throws_a_switch_that_is_not_theirs(lite):
    await start(lite)
    cat = await signed_in(lite, "cat")
    lina = await signed_in(lite, "lina")
    for path in (WRITES, CHAT):
        for to in ("off", "on"):
            assert (await cat.post(path, to=to)).status == 403
            assert [(await cat.post(path, to=to, team=team)).status for team in ("pay", "", "nope")] == [404] * 3
            assert (await lina.post(path, to=to, team="hr")).status == 403

    assert [each for each in await lite.audit() if each["kind"].startswith(("writes", "external"))] == []
    assert "pay" not in (await cat.get("/admin/switches")).words.split()


async def test_a_team_that_lifts_its_own_pause_is_still_held_by_the_gateways(lite):
    await start(lite)
    cat = await signed_in(lite, "cat")
    await cat.post(WRITES, to="off", team="hr")
    await lite.engine.admin.pause_writes(local_admin(), "")
    await approve(lite, "hr")

    await cat.post(WRITES, to="on", team="hr")
    await lite.settle()

    page = (await cat.get("/admin/switches")).words
    assert "Another is still in force" in page
    assert "The whole gateway is paused" in page
    assert written(lite) == []


async def test_lifting_the_pause_of_a_restore_leaves_a_teams_own(lite):
    await start(lite)
    assert "team `hr` are paused" in await done(lite, "pause", "--team", "hr")
    await restore(lite, await back_up(lite), "--moved")

    assert "team `hr` is still paused" in await done(lite, "pause", "--lift")
    await approve(lite, "hr")
    await approve(lite, "pay")
    assert written(lite) == ["/pay"]

    await done(lite, "pause", "--lift", "--team", "hr")
    await lite.pass_time(1)
    assert written(lite) == ["/hr", "/pay"]


async def test_a_misspelt_team_is_refused_with_a_hint(lite):
    await start(lite)
    result = await nodgate(lite, "pause", "--team", "payy")
    assert result.exit_code != 0
    assert "`pay`" in result.output + str(result.exception)
    assert await lite.audit("writes.paused") == []


async def test_the_gateways_admin_can_lift_the_pause_of_a_team_that_has_left_the_file(lite):
    await start(lite, teams={"spare": {"roles": {"admin": ["eve"]}}})
    await lite.engine.admin.pause_writes(local_admin(), "", "spare")
    await lite.start(teams={"spare": None})
    ann = await signed_in(lite, "ann")

    assert "Team spare" in (await ann.get("/admin/switches")).words
    await ann.post(WRITES, to="on", team="spare")
    assert await lite.engine.store.read(pauses.by_team) == {}


async def test_teams_that_pause_at_the_same_moment_are_all_paused(rig):
    await start(rig)
    teams = ("hr", "pay", "")
    await asyncio.gather(*(rig.engine.admin.pause_writes(local_admin(), "", team) for team in teams))
    assert (await rig.engine.store.read(pauses.by_team)).keys() == set(teams)


async def test_a_pause_is_not_acknowledged_while_a_write_that_did_not_see_it_may_still_begin(rig):
    if rig.database.startswith("sqlite"):
        pytest.skip("SQLite has one writer")
    await start(rig)
    run, _ = await ask(rig, "hr")
    has_checked = asyncio.Event()
    may_commit = asyncio.Event()

    def slow_check(tx):
        assert pauses.of_run(tx, run) is None
        has_checked.set()
        await_only(may_commit.wait())

    writing = asyncio.create_task(rig.engine.store.write(slow_check))
    await has_checked.wait()
    pausing = asyncio.create_task(rig.engine.admin.pause_writes(local_admin(), "", "hr"))
    await eventually(lambda: rig.audit("writes.paused"))
    finished, _ = await asyncio.wait([pausing], timeout=0.2)
    may_commit.set()
    await asyncio.gather(writing, pausing)

    assert not finished
