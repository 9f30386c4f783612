"""The Feishu bridge between a real gateway and the simulator, set up as the manual says."""

import asyncio
import json
import sqlite3
from contextlib import AsyncExitStack, closing

import pytest

from nodgate_bot.platforms.feishu.bridge.server import load_settings, run_bridge
from nodgate_bot.sandbox.feishu import FeishuSimulator
from tests.scenarios.direct.kit import ask
from tests.scenarios.integrations.kit import OA_SECRET, WHSEC, settings_in
from tests.support import processes
from tests.support.ports import free_port
from tests.support.rig import eventually

ANN, BOB, STRANGER, SUBMITTER = "a1b2c3d4", "b0b0b0b0", "e5e5e5e5", "f0e1d2c3"


class Office:
    def __init__(self, rig, feishu):
        self.rig, self.feishu, self.running = rig, feishu, AsyncExitStack()
        self.instances, self.path = feishu.approvals.instances, rig.folder / "feishu-bridge.yml"

    async def start(self):
        await self.running.aclose()
        self.bridge = await self.running.enter_async_context(run_bridge(load_settings(self.path), self.rig.clock))

    async def instance(self, index=0):
        """Once the bridge has read it, so that only an event or a later look can tell it more."""
        found = (await self.feishu.until(lambda: self.instances[index:]))[0]
        await self.feishu.until(
            lambda: [each for each in self.feishu.calls_to("get") if found.code in str(each.result)]
        )
        return found

    async def decide(self, instance, move="PASS", user=ANN, comment=""):
        self.feishu.act(instance, move, user, comment)
        assert (await self.feishu.announce(instance)).ok

    async def done(self):
        """Lets time pass until the bridge has nothing left to do."""

        def idle():
            self.rig.clock.ahead += 0.05
            self.bridge.follower.wake.set()
            with closing(sqlite3.connect(self.bridge.settings.state)) as state:
                return not state.execute("SELECT 1 FROM requests WHERE due_at IS NOT NULL").fetchall()

        await eventually(idle, patience=10)


@pytest.fixture
async def office(lite, monkeypatch):
    async with FeishuSimulator(now=lite.clock) as feishu:
        feishu.approvals.users |= {ANN, BOB, STRANGER, SUBMITTER}
        office, port = Office(lite, feishu), free_port()
        office.url = f"http://127.0.0.1:{port}"
        feishu.event_url = f"{office.url}/feishu"
        names = ("app_id", "app_secret", "encrypt_key", "verification_token")
        environment = {f"FEISHU_{name.upper()}": getattr(feishu, name) for name in names} | {
            "FEISHU_APPROVAL_CODE": feishu.approvals.code,
            "BRIDGE_URL": office.url,
            "BRIDGE_SECRET": OA_SECRET,
            "BRIDGE_EVENTS_SECRET": WHSEC,
        }
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        await lite.start(server={"port": free_port()}, **settings_in("guides/outside-approvals.md", 1))
        monkeypatch.setenv("GATEWAY_URL", lite.url)
        settings = settings_in("guides/outside-approvals.md", 2)
        settings["server"]["port"], settings["feishu"]["api_url"] = port, feishu.api_url
        office.path.write_text(json.dumps(settings))
        async with office.running:
            await office.start()
            yield office


async def test_the_command_shows_the_exact_action_in_feishu_and_its_approval_publishes_it(office, lite):
    await office.running.aclose()
    process = await processes.nodgate("bridge", "feishu", "--config", office.path, stderr=asyncio.subprocess.PIPE)
    try:
        assert b"bridge.listening" in await asyncio.wait_for(process.stderr.readline(), 60)
        assert await office.feishu.verify_url()
        run = await lite.run("report", draft="销售额增长 4%\u202e")
        instance = await office.instance()
        assert "销售额增长 4%‹U+202E›" in instance.text
        assert "POST " in instance.text and "@all" in instance.text
        await office.decide(instance, comment="同意")
        assert (await lite.finished(run))["outcome"] == "succeeded"
    finally:
        process.terminate()
        await process.communicate()
    assert process.returncode == 0
    assert [message.content for message in lite.wecom.group()] == ["销售额增长 4%\u202e\n-- ann: 同意"]
    assert (await lite.audit("request.approved"))[0]["actor"]["asserted"]["external_id"] == instance.code


async def test_lost_replies_repeats_and_restarts_make_one_instance_and_one_decision(office, lite):
    office.feishu.faults.add("create", "lose-reply")
    await lite.run("report")
    await office.feishu.until(lambda: office.instances)
    await office.start()
    office.feishu.tokens.clear()
    lite.clock.ahead += 601
    office.bridge.follower.wake.set()
    instance = await office.instance()
    await lite.stop()
    await office.decide(instance, "REJECT", comment="太长" * 200)  # longer than the form allows
    await lite.start()
    assert (await office.feishu.announce(instance)).ok
    await office.done()

    assert len(office.instances) == 1
    assert [entry["person"] for entry in await lite.audit("request.rejected")] == ["ann"]


async def test_each_person_who_passed_it_is_one_vote_even_if_the_event_is_lost(office, lite):
    two = {"default": {"approvers": ["ann", "bob"], "quorum": 2}}
    await lite.start(policies=two, people={"bob": {"systems": {"feishu": BOB}}})
    await ask(lite)
    instance = await office.instance()
    for user in (STRANGER, ANN, BOB):
        office.feishu.act(instance, "PASS", user, last=user == BOB)
    lite.clock.ahead += 601
    await office.done()
    assert [(await lite.audit(kind))[0]["person"] for kind in ("request.voted", "request.approved")] == ["ann", "bob"]


async def test_a_request_that_ends_elsewhere_withdraws_its_instance(office, lite):
    run = await lite.run("report")
    first = await office.instance()
    await lite.call("POST", f"/api/workflows/executions/{run}/amend", {"inputs": {"draft": "Edited."}})
    second = await office.instance(1)
    await lite.answer(run, "ann")
    await office.done()
    assert (first.status, second.status, "Edited." in second.text) == ("CANCELED", "CANCELED", True)


async def test_a_request_for_changes_withdraws_its_instance(office, lite):
    approval = (await ask(lite, revisable=True)).body
    instance = await office.instance()
    path = f"/api/workflows/executions/{approval['executionId']}/request-changes"
    await lite.call("POST", path, {"note": "Less"}, key="ann")
    await lite.settle()
    await office.done()
    assert instance.status == "CANCELED"


@pytest.mark.parametrize("flaw", ["automatic", "edited", "reverted", "sent back"])
async def test_an_approval_that_no_approver_gave_to_this_text_decides_nothing(office, lite, flaw):
    await ask(lite)
    instance = await office.instance()
    instance.text += " and more" if flaw == "edited" else ""
    instance.reverted = flaw == "reverted"
    if flaw == "sent back":
        office.feishu.act(instance, "PASS", ANN, last=False)
        office.feishu.act(instance, "ROLLBACK", BOB, last=False)
    await office.decide(instance, "PASS" if flaw in ("edited", "reverted") else "AUTO_PASS")
    await office.done()
    assert await lite.audit("request.approved") == []


async def test_only_signed_news_is_taken_and_an_events_status_is_not_believed(office, lite):
    await ask(lite)
    instance = await office.instance()
    body, headers = office.feishu.event(instance)
    ending = json.dumps({"type": "request.expired", "data": {"requestId": "any", "status": "expired"}})
    for path, data, given in [
        ("/feishu", body, {}),
        ("/feishu", body, headers | {"X-Lark-Request-Nonce": "other"}),
        ("/feishu", '{"type": "url_verification", "challenge": "x"}', {}),
        ("/feishu", '{"encrypt": "AAAA"}', headers),
        ("/nodgate", ending, {}),
    ]:
        async with lite.http.post(office.url + path, data=data, headers=given) as response:
            assert response.status == 401
    office.feishu.act(instance, "PASS", ANN, last=False)
    assert (await office.feishu.announce(instance, "APPROVED")).ok
    await office.feishu.until(lambda: office.feishu.calls_to("get")[1:])
    await ask(lite)
    await office.instance(1)  # so the look at the first is over
    assert await lite.audit("request.approved") == []


async def test_no_instance_is_made_for_a_request_that_has_ended_or_cannot_be_shown_whole(office, lite):
    await lite.start(receivers={"feishu": {"url": lite.other.url}})
    await lite.answer(await lite.run("report"), "ann", approved=False)
    await ask(lite, message="x" * 10_001)
    await lite.start(external_resume={"enabled": False})
    await ask(lite)
    await lite.settle()
    for each in reversed(lite.other.received):
        headers = {name: value for name, value in each.headers.items() if name.startswith("webhook-")}
        async with lite.http.post(f"{office.url}/nodgate", data=each.body, headers=headers) as response:
            assert response.status == 204
    await office.done()
    assert [each.json["type"] for each in lite.other.received].count("request.opened") == 3
    assert office.instances == []
