"""Replicas whose files differ: the newest rules win, and a roll-back is possible."""

import asyncio
import json
import shutil
from contextlib import AsyncExitStack

import pytest
from sqlalchemy import select

from nodgate_bot import replica as replica_module
from nodgate_bot.app import serving
from nodgate_bot.platforms.wecom import platform
from nodgate_bot.reload.files import load_at_start
from nodgate_bot.reload.reloader import Reloader
from nodgate_engine.approvals.lifecycle import TIMER_JOB
from nodgate_engine.jobs import queue
from nodgate_engine.operations import send
from nodgate_engine.operations.records import SEND_JOB
from nodgate_engine.runs.jobs import SCHEDULE_JOB
from nodgate_engine.store import tables
from tests.scenarios.config import edits
from tests.scenarios.console.kit import signed_in
from tests.scenarios.direct import kit as direct
from tests.scenarios.monitoring.kit import scrape
from tests.scenarios.replicas.conftest import Replica, on_postgres
from tests.scenarios.wecom import robot_kit
from tests.support import processes
from tests.support.flows import GATE, GATED_WRITE, flow, post, written
from tests.support.receiver import HANG
from tests.support.rig import eventually, merge_config

pytestmark = on_postgres

NEW = {"policies": {"default": {"approvers": ["ann", "lina"]}}}
TIMED = GATED_WRITE.replace("type: manual", "type: scheduled, with: {every: 1h}")


class Machine(Replica):
    """A replica with files of its own. Its changes are always from the rig's configuration."""

    def __init__(self, rig, name):
        super().__init__(rig)
        self.path = rig.folder / name / "nodgate.yml"
        self.workflows = shutil.copytree(rig.folder / "workflows", self.path.with_name("workflows"))

    def write(self, **changes):
        self.path.write_text(json.dumps(merge_config(self._rig.config, changes), indent=1))

    async def start(self, **changes):
        await self.stop()
        self.write(**changes)
        settings = await load_at_start(self.path)
        gateway = await self._stack.enter_async_context(serving(settings, self._rig.clock))
        self.url, self.engine, self.parts = gateway.url, gateway.engine, gateway.parts
        self._reloader = Reloader(self.parts, self.path, settings)
        self.face()
        return self

    async def reload(self, **changes):
        self.write(**changes)
        await self._reloader.reload("files")

    async def is_ready(self):
        return (await self.readiness())[0] == 200


@pytest.fixture
async def machine(fleet, monkeypatch):
    """No replica looks at the order by itself, so each has to find out in the transaction that matters."""
    monkeypatch.setattr(replica_module, "_POLL", 3600)
    fleet.write_workflows(test=GATED_WRITE)
    async with AsyncExitStack() as stack:

        def add(name):
            made = Machine(fleet, name)
            stack.push_async_callback(made.stop)
            stack.callback(fleet.other.release.set)
            return made

        yield add


@pytest.fixture
async def old(machine):
    return await machine("old").start()


@pytest.fixture
async def new(machine, old):
    return await machine("new").start(**NEW)


async def test_a_tap_on_the_old_rules_decides_nothing_asks_nobody_again_and_may_be_repeated(fleet, old, new):
    run = await fleet.run()
    card = await fleet.slack_card()
    old.face()
    for user in ("U0BOB", "U0BOB", "U0ANN"):
        await fleet.slack.tap(user, card, "approve")
    assert "Please try again" in (await fleet.whisper("U0ANN")).text
    assert ([each["status"] for each in (await fleet.execution(run))["requests"]], written(fleet)) == (["pending"], [])

    new.face()
    await fleet.slack.tap("U0ANN", card, "approve")
    assert (await fleet.finished(run))["outcome"] == "succeeded"


async def test_a_wecom_card_keeps_its_buttons(fleet, old, new):
    run = await fleet.run()
    card = await fleet.wecom_card("LiNa")
    for each in (old, new):
        each.face()
        await fleet.wecom.tap("LiNa", card)
        assert each is new or "规则正在更新" in card.visible_text
    assert (await fleet.finished(run))["outcome"] == "succeeded"


async def test_callers_are_told_to_try_again_and_nothing_is_changed(fleet, old, new):
    run = await fleet.run()
    await direct.ask(fleet)
    approval = (await fleet.audit("request.opened"))[-1]
    await fleet.resume(approval["run"], "ann")
    await fleet.settle()
    before = await fleet.audit()
    old.face()
    answers = [
        await fleet.resume(run, "bob"),
        await fleet.call("POST", "/api/workflows/workflow/test/run", {"inputs": {}}),
        await fleet.call("POST", "/api/workflows/workflow/only-on-the-other/run", {"inputs": {}}),
        await direct.ask(fleet),
        await fleet.call("POST", f"/api/approvals/{approval['request']}/claim", {"action": direct.REFUND}),
        await fleet.call("POST", "/api/delegations", {"delegate": "cat", "for": "1d"}, key="bob"),
    ]
    assert {(each.status, each.headers.get("Retry-After")) for each in answers} == {(503, "1")}
    assert await fleet.audit() == before


async def test_it_says_so_in_readyz_the_metrics_and_every_replicas_console(fleet, old, new):
    admin = await signed_in(fleet, "ann")
    assert "is behind in policies" in (await admin.get()).words
    old.face()
    status, body = await old.readiness()
    assert (status, body["rules"], (await scrape(fleet))["rules_behind"]) == (503, "behind in policies", 1)
    refused = await admin.post("/admin/switches/writes")
    assert (refused.status, "The rules are being updated" in refused.words) == (503, True)

    await old.reload(**NEW)
    assert (await old.is_ready(), await new.is_ready(), (await scrape(fleet))["rules_behind"]) == (True, True, 0)
    assert "is behind" not in (await admin.get()).words


async def test_a_reload_that_one_replica_refused_shows_in_anothers_console(fleet, machine, old):
    await machine("other").start()
    await old.reload(limts={})
    assert "has a fault at nodgate.yml:" in (await (await signed_in(fleet, "ann")).get()).words


async def test_it_lets_no_removed_key_or_person_read(fleet, machine, old):
    browser = await signed_in(fleet, "bob")
    await machine("new").start(people={"bob": None}, api_keys={"bob": None})
    old.face()
    assert (await browser.get()).status == 503
    assert (await fleet.call("GET", "/api/workflows", key="bob")).status == 503


async def test_a_tap_gets_through_if_the_new_files_are_there_and_not_yet_reloaded(fleet, old, new):
    run = await fleet.run()
    old.write(**NEW)
    old.face()
    await fleet.slack.tap("U0ANN", await fleet.slack_card(), "approve")
    assert (await fleet.finished(run))["outcome"] == "succeeded"


async def test_it_takes_no_job_so_it_neither_sends_nor_drops_a_schedule(fleet, machine, old):
    await edits.pause(fleet)
    run = await fleet.run()
    await fleet.answer(run)
    new = machine("new")
    (new.workflows / "timed.yaml").write_text(TIMED)
    await new.start(**NEW)
    await fleet.settle()
    await new.stop()
    old.face()
    store = old.engine.store
    fleet.clock.ahead += 3601
    assert await store.write(lambda tx: queue.claim(tx, store.owner, 10, ())) == []

    await new.start(**NEW)
    await edits.lift(fleet)
    assert [each["status"] for each in (await fleet.execution(run))["requests"]] == ["superseded", "pending"]
    assert (written(fleet), (await fleet.audit("run.started"))[-1]["workflow"]) == ([], "timed")


@pytest.mark.parametrize("kind", [SEND_JOB, SCHEDULE_JOB, TIMER_JOB])
async def test_a_job_that_it_claimed_just_before_is_handed_over_undone(fleet, machine, kind):
    fleet.write_workflows(timed=TIMED)
    fleet.write_config(policies={"default": {"remind": {"every": "1h"}}})
    old, claimed, go_on, tried = await machine("old").start(), [], asyncio.Event(), asyncio.Event()

    def held_up(perform):
        async def later(job, loaded):
            if job.kind == kind:
                claimed.append(job)
                await go_on.wait()
            await perform(job, loaded)
            if job.kind == kind:
                tried.set()

        return later

    await edits.pause(fleet)
    await fleet.answer(await fleet.run())
    await fleet.run()
    await fleet.settle()
    old.engine.worker.wrap(held_up)
    if kind == SEND_JOB:
        await old.engine.store.write(lambda tx: send.resume_writes(tx, "test", ""))
    else:
        fleet.clock.ahead += 3601
    await eventually(lambda: claimed)
    new = await machine("new").start(**NEW)
    await new.stop()
    old.face()
    subject = tables.work.c.subject == claimed[0].subject
    go_on.set()
    await tried.wait()

    (job,) = await fleet.rows(select(tables.work).where(subject, tables.work.c.kind == kind))
    assert (job["owner"], job["attempts"] <= 0, job["due_at"] < fleet.clock() + 1) == (None, True, True)
    assert written(fleet) == []


async def test_it_records_the_reply_to_its_write_and_leaves_the_next_one_to_the_newer_rules(fleet, machine):
    fleet.write_workflows(test=flow(GATE, post("first"), post("second")))
    fleet.other.answer("/first", HANG)
    await machine("old").start()
    run = await fleet.run()
    await fleet.resume(run, "bob")
    await eventually(lambda: fleet.other.writes)
    await machine("new").start(**NEW)
    fleet.other.release.set()

    assert [each["status"] for each in (await fleet.settled(run))["requests"]] == ["superseded", "pending"]
    assert (written(fleet), len(await fleet.audit("operation.succeeded"))) == (["/first"], 1)


async def test_nor_does_it_go_on_to_a_gate_that_its_old_policy_would_approve(fleet, machine):
    second_gate = "- {name: again, type: waitForApproval, with: {message: And this?}}"
    fleet.write_workflows(test=flow(GATE, post("first"), second_gate, post("second")))
    fleet.other.answer("/first", HANG)
    await machine("old").start(policies={"default": {"mode": "auto"}})
    run = await fleet.run()
    await eventually(lambda: fleet.other.writes)
    await machine("new").start()
    fleet.other.release.set()
    await fleet.settled(run)
    assert len(await fleet.audit("request.approved")) == 1


async def test_restarted_on_the_old_file_it_is_still_behind_and_withdraws_nothing(fleet, machine, old):
    added = {"people": {"dan": {"password_hash": fleet.config["people"]["ann"]["password_hash"]}}}
    added["api_keys"] = {"added": {"key": fleet.key("added"), "scopes": ["run"]}}
    new = await machine("new").start(**added)
    run, browser = await fleet.run(key="added"), await signed_in(fleet, "dan")
    await old.start()
    assert not await old.is_ready()

    await new.stop()  # nor does being alone, or on a machine never seen before, make it right
    for each in (old, machine("replacement")):
        await each.start()
        assert not await each.is_ready()
    await new.start(**added)
    assert (await new.is_ready(), (await browser.get()).status) == (True, 200)
    assert (await fleet.answer(run))["outcome"] == "succeeded"


async def test_another_edit_on_top_of_the_old_policy_does_not_make_it_the_newest(old, new):
    (old.workflows / "timed.yaml").write_text(TIMED)
    await old.reload()
    assert (await old.is_ready(), await new.is_ready()) == (False, True)
    await old.start(api_keys={"cat": None})
    assert (await old.is_ready(), await new.is_ready()) == (False, True)

    await old.reload(policies={"default": {"approvers": ["lina"]}})
    assert (await old.is_ready(), await new.is_ready()) == (True, False)


async def test_replicas_may_differ_in_their_own_credentials_and_settings(machine):
    first = await machine("first").start(connectors={"other": {"headers": {"Authorization": "Bearer one-of-two"}}})
    await machine("second").start(connectors={"other": {"headers": {"Authorization": "Bearer the-other"}}}, limits={})
    assert await first.is_ready()


async def test_editing_the_file_back_is_a_roll_back(fleet, old, new):
    run = await fleet.run()
    await new.reload()
    assert (await old.is_ready(), await new.is_ready()) == (True, True)
    old.face()
    assert (await fleet.answer(run, "bob"))["outcome"] == "succeeded"
    assert [each["sections"] for each in await fleet.audit("config.rolled_back")] == [["policies"]]


async def test_one_process_may_restart_on_the_earlier_file_wherever_it_runs(fleet, machine):
    for name, changes in (("first", {}), ("second", NEW), ("third", {})):
        only = await machine(name).start(**changes)
        assert await only.is_ready()
        await only.stop()
    await only.start()
    assert (await fleet.answer(await fleet.run(), "bob"))["outcome"] == "succeeded"


async def test_restarting_each_replica_on_the_earlier_file_rolls_back_with_the_last(old, new):
    await old.reload(**NEW)
    await old.start()
    assert (await old.is_ready(), await new.is_ready()) == (False, True)
    await new.start()
    assert (await old.is_ready(), await new.is_ready()) == (True, True)


async def test_the_command_rolls_back_at_once_and_open_requests_follow(fleet, old, new):
    run = await fleet.run()
    assert not await old.is_ready()
    process = await processes.nodgate("rollback", "--config", old.path, stdout=asyncio.subprocess.PIPE)
    said = (await process.communicate())[0].decode()

    assert "a change to: policies" in said
    assert "1 of 2 running" in said
    assert (await old.is_ready(), await new.is_ready()) == (True, False)
    old.face()
    assert (await fleet.answer(run, "bob"))["outcome"] == "succeeded"
    assert (await fleet.audit("config.rolled_back"))[0]["actor"]["via"] == "cli"


async def test_it_gives_up_its_chat_connections_so_that_taps_get_through(fleet, machine, monkeypatch):
    monkeypatch.setattr(replica_module, "_POLL", 0.05)
    monkeypatch.setattr(platform, "_SEEK_EVERY", 0.05)
    robot, fleet.slack.socket_mode = fleet.wecom.robot, True
    robot.meet(group=robot_kit.GROUP)
    fleet.write_config(
        wecom={"robot": {"bot_id": robot.bot_id, "secret": robot.secret, "url": robot.url}},
        slack={"app_token": fleet.slack.app_token, "signing_secret": None},
        **robot_kit.IN_GROUP,
    )
    old = await machine("old").start()
    await robot_kit.becomes(fleet, "ok")
    await machine("new").start(**NEW)
    await robot_kit.becomes(fleet, "ok")
    await eventually(lambda: len(fleet.slack.connections) == 1)
    run = await fleet.run("report")
    await fleet.settle()
    await robot_kit.tap(fleet, "LiNa", robot.cards(robot_kit.GROUP)[0])
    assert (await fleet.finished(run))["outcome"] == "succeeded"

    await old.reload(**NEW)
    await eventually(lambda: len(fleet.slack.connections) == 2)
    assert (await old.readiness())[1]["wecom_robot"] == "standby"
