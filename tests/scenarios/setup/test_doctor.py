"""Doctor passes a sound set-up, proves it with a tap, and leaves everything else as it was."""

import asyncio
import json
import logging
import shutil

import pytest
import structlog
from typer.testing import CliRunner

from nodgate_bot.cli import app
from nodgate_bot.cli.offline import local_admin
from nodgate_bot.config import load_config
from nodgate_bot.doctor.findings import Checkup
from nodgate_bot.doctor.temporary_servers import answering_doctor
from tests.scenarios.setup.kit import examined, lines, sending, settle_on_a_port, use_robot, use_socket_mode
from tests.support.rig import PASSWORD_HASH, eventually


async def test_a_sound_set_up_has_no_fault_and_nothing_is_posted_or_created(lite):
    settle_on_a_port(lite)
    lite.write_config(connectors={"hook": {"type": "slack-webhook", "url": lite.slack.webhook_url("C0OPS")}})
    before = set(lite.folder.iterdir())

    report = await examined(lite)

    assert lines(report) == []
    passed = {finding.check for finding in report.findings if finding.level == "ok"}
    assert passed >= {"connectors.hook", "connectors.group", "clock", "slack.channels", "wecom.app", "wecom.approvers"}
    assert passed >= {"connectors.other", "policies", "address", "slack.callback", "wecom.callback"}
    assert (lite.slack.posted, lite.wecom.inboxes, lite.wecom.group(), lite.other.writes) == ({}, {}, [], [])
    assert set(lite.folder.iterdir()) == before


@pytest.mark.parametrize("keeps_the_folder", [True, False])
async def test_a_gateway_for_direct_approvals_needs_no_workflow(lite, keeps_the_folder):
    settle_on_a_port(lite)
    shutil.rmtree(lite.folder / "workflows")
    if keeps_the_folder:
        (lite.folder / "workflows").mkdir()

    report = await examined(lite)

    assert lines(report) == []
    assert "only direct approvals" in next(each.detail for each in report.findings if each.check == "workflows")


async def test_a_connector_gets_a_connection_and_not_one_byte(lite):
    received = asyncio.Queue()

    async def listen(reader, writer):
        received.put_nowait(await reader.read(1))
        writer.close()

    async with await asyncio.start_server(listen, "127.0.0.1") as server:
        lite.write_config(connectors={"other": {"url": f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/pay"}})

        await examined(lite)

        assert await received.get() == b""


async def test_a_real_tap_finds_the_gateway_down_while_doctor_holds_its_port(lite):
    settle_on_a_port(lite)
    checkup = Checkup(load_config(lite.write_config()), lite.http, lite.clock, served=False)

    async with answering_doctor(checkup):
        reply = await lite.wecom.post(lite.wecom.envelope(lite.wecom.event_xml("LiNa", MsgType="text")))

    assert reply.status == 503


async def test_a_department_with_enough_members_needs_no_card_to_prove_it(lite):
    lite.write_config(policies={"default": {"approvers": ["wecom-department:1"], "quorum": 2}})

    report = await examined(lite)

    assert [line for line in lines(report) + lines(report, "warning") if "department" in line or "few" in line] == []


async def test_what_would_only_surprise_someone_is_a_warning(lite):
    use_robot(lite)
    lite.wecom.faults.add("batch/openuserid_to_userid", "error", code=48002)
    lite.write_config(
        people={"zed": {"roles": []}, "web": {"password_hash": PASSWORD_HASH}},
        policies={"default": {"approvers": ["ann", "zed"]}, "quiet": {"approvers": ["web"]}},
        api_keys={"agent": {"expires": "2001-01-01"}},
        marker_folder="nodgate.yml/markers",
    )

    report = await examined(lite)

    assert lines(report) == []
    for expected in (
        "zed can neither",
        "quiet: its cards reach nobody",
        "`agent` expired",
        "encrypted ids",
        "older copy",
    ):
        assert expected in "\n".join(lines(report, "warning"))


async def test_paused_writes_are_one_warning_with_the_command_that_lifts_them(lite):
    settle_on_a_port(lite)
    await lite.start()
    await lite.engine.admin.pause_writes(local_admin(), "")

    report = await examined(lite)

    assert lines(report) == []
    assert any("nodgate pause --lift" in line for line in lines(report, "warning"))


async def test_a_running_gateway_carries_the_card_and_its_own_request_stays_open(rig):
    settle_on_a_port(rig)
    await rig.start()
    real = await rig.run("report")
    await rig.slack_card()

    doctor = await sending(rig)
    await rig.slack.tap("U0ANN", await rig.slack_card(index=1), "approve")
    report = await doctor

    assert lines(report) == []
    assert "send: ann's answer arrived through slack and was counted => None" in lines(report, "ok")
    assert {"address", "slack.callback", "wecom.callback"} <= {line.partition(":")[0] for line in lines(report, "ok")}
    assert (await rig.settled(real))["status"] == "waiting_for_input"


async def test_without_a_gateway_the_card_is_decided_and_real_work_that_is_due_stays_put(lite):
    settle_on_a_port(lite)
    await lite.start()
    await lite.engine.worker.stop()
    real = await lite.run("report")
    await lite.stop()

    doctor = await sending(lite)
    card = await lite.slack_card()
    await lite.wecom.tap("LiNa", await lite.wecom_card("LiNa"), 1)

    assert lines(await doctor) == []
    assert lite.slack.messages("C0OPS") == [card]
    assert "Rejected" in card.visible_text
    await lite.start()
    assert (await lite.settled(real))["status"] == "waiting_for_input"
    assert [entry["workflow"] for entry in await lite.audit("run.started")] == ["report"]


@pytest.mark.parametrize("tapped", [True, False])
async def test_a_card_that_is_still_open_at_the_end_is_withdrawn(lite, tapped):
    settle_on_a_port(lite)
    await lite.start(policies={"default": {"quorum": 2}})

    doctor = await sending(lite)
    card = await lite.slack_card()
    if tapped:
        await lite.slack.tap("U0ANN", card, "approve")
    else:
        lite.clock.ahead += 21

    assert (await doctor).count("fault") == (not tapped)
    assert len(await lite.audit("request.cancelled")) == 1


async def test_a_running_gateways_connections_are_left_alone_even_if_it_is_not_found_by_address(rig):
    use_socket_mode(rig)
    use_robot(rig)
    await rig.start()  # on port 0, so that only the database tells of it
    await eventually(lambda: rig.wecom.robot.connected and rig.slack.connections)

    report = await examined(rig)

    assert len(rig.wecom.calls_to("aibot_subscribe")) == 1
    assert len(rig.slack.tickets) == 1  # doctor's own, never used
    assert ["working on the database" in line for line in lines(report)] == [True]


async def test_a_secret_that_a_platform_repeats_is_removed(lite):
    lite.write_config()
    lite.slack.faults.add("auth.test", "error", code=f"bad {lite.wecom.secret}")

    assert "Slack refuses the token (bad [redacted])" in "".join(lines(await examined(lite)))


async def test_the_command_prints_json_and_no_log(lite):
    settle_on_a_port(lite)
    lite.wecom.trusted_ip = False

    code, out, err = await lite.cli("doctor", "--json")

    report = json.loads(out)
    assert (code, err) == (1, "")
    assert [each["check"] for each in report["findings"] if each["level"] == "fault"] == ["wecom.trusted_ip"]
    assert report["modes"]["slack"] == "callbacks"
    assert report["versions"]["nodgate"]


async def test_the_command_exits_0_with_only_warnings_and_1_without_a_file(lite, monkeypatch, request):
    # The command silences the whole process's logs.
    request.addfinalizer(structlog.reset_defaults)
    monkeypatch.setattr(logging.getLogger(), "handlers", [])
    settle_on_a_port(lite)

    def doctor(name):
        return CliRunner().invoke(app, ["doctor", "--config", str(lite.folder / name)])

    sound, missing = [await asyncio.to_thread(doctor, name) for name in ("nodgate.yml", "none.yml")]

    assert (sound.exit_code, missing.exit_code) == (0, 1)
    assert "fix: start `nodgate serve`" in sound.stdout
    assert "fault   config: none.yml" in missing.stdout


async def test_a_teams_keys_do_not_stop_the_checks_that_need_no_running_gateway(lite):
    settle_on_a_port(lite)
    lite.write_config(
        policies={"hr": {"approvers": ["ann"]}},
        teams={"hr": {"workflows": ["hr-*"], "policies": ["hr"], "api_keys": ["agent"]}},
    )

    report = await examined(lite)

    assert lines(report) == []
    assert "slack.callback" in {finding.check for finding in report.findings if finding.level == "ok"}
