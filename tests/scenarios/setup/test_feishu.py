"""`nodgate init` and `nodgate doctor` with Feishu."""

import asyncio
import json

import pytest
from dotenv import dotenv_values

from nodgate_bot.config import load_config
from nodgate_bot.doctor import Report, diagnose
from nodgate_bot.doctor.findings import Checkup
from nodgate_bot.doctor.setup_tasks import FindIds, HoldConnection
from nodgate_bot.platforms.feishu.doctor import FeishuDoctor
from nodgate_bot.platforms.feishu.scopes import SCOPES
from nodgate_bot.sandbox.feishu import tenant
from tests.scenarios.people.kit import add_finance
from tests.scenarios.setup.kit import examined, init, lines, sending, settle_on_a_port
from tests.support.flows import GATED_WRITE
from tests.support.ports import free_port


def flags_for(rig, **more):
    names = ("app_id", "api_url", "app_secret", "encrypt_key", "verification_token")
    return {f"feishu_{name}": getattr(rig.feishu, name) for name in names} | more


@pytest.fixture
def company(lite):
    add_finance(lite)
    settle_on_a_port(lite)
    lite.write_config(**lite.feishu_config())
    approvers = ["ann", "feishu-department:od-finance", "feishu-group:g1"]
    lite.write_config(policies={"default": {"approvers": approvers, "notify": ["feishu:oc_ops", "feishu:approvers"]}})
    return lite


def about_feishu(report):
    return [line for level in ("fault", "warning") for line in lines(report, level) if line.startswith("feishu.")]


async def checked(rig):
    """Feishu's checks alone, which are quicker than the whole of doctor."""
    config = load_config(rig.folder / "nodgate.yml")
    checks = FeishuDoctor(config.platforms["feishu"]).check(Checkup(config, rig.http, rig.clock, served=False))
    return Report("", {}, findings=[finding async for finding in checks])


async def found(rig, text):
    report = await diagnose(rig.folder / "nodgate.yml", rig.clock, setup_task=FindIds(text, print))
    return [each.detail for each in report.findings if each.detail.startswith("feishu")] or lines(report)


async def holding(rig):
    """`doctor --hold`, once it is connected or has ended."""
    told = asyncio.Event()
    setup_task = HoldConnection(60, lambda line: told.set())
    task = asyncio.create_task(diagnose(rig.folder / "nodgate.yml", rig.clock, setup_task=setup_task))
    task.add_done_callback(lambda _: told.set())
    await told.wait()
    return task


@pytest.mark.parametrize("mode", ["feishu-connection", "feishu-callbacks"])
async def test_each_mode_goes_from_nothing_to_a_tapped_card(lite, mode):
    port = free_port()
    path = lite.folder / "new" / "nodgate.yml"
    lite.point_at(f"http://127.0.0.1:{port}")
    flags = flags_for(lite, feishu_user="ou_ann")
    if mode == "feishu-callbacks":
        lite.feishu.taps_over_http = True
        flags |= {"public_url": lite.url, "feishu_chat": "oc_ops"}
    printed = init(path.parent, mode=mode, name="ann", port=port, **flags).stdout
    lite.feishu.scopes = set(json.loads(path.with_name("feishu-scopes.json").read_bytes())["scopes"]["tenant"])

    doctor = await sending(lite, path=path)
    assert not doctor.done(), lines(await doctor)
    await lite.feishu.tap("ou_ann", await lite.feishu_card(flags.get("feishu_chat", "ou_ann")))
    report = await doctor

    assert lines(report) == about_feishu(report) == []
    assert "ann's answer arrived through feishu" in lines(report, "ok")[-1]
    public = printed + path.read_text(encoding="utf-8") + str(report)
    assert [name for name, value in dotenv_values(path.with_name(".env")).items() if value in public] == []


def test_an_open_id_can_be_left_for_doctor_to_find(tmp_path):
    answers = ["feishu-connection", "ann", "", "", "", "cli_1", "https://open.larksuite.com", "", "", "a-secret"]

    printed = init(tmp_path, "\n".join(answers) + "\n").stdout

    config = load_config(tmp_path / "nodgate.yml", {})
    lark = config.platforms["feishu"]
    assert (lark.api_url, lark.language) == ("https://open.larksuite.com/open-apis/", "en")
    assert str(config.timezone) == "UTC"
    assert config.people["ann"].accounts == ()
    assert "--find YOUR-NAME" in printed
    assert "`people.ann.feishu`" in printed


def test_deadlines_on_a_new_gateway_s_chinese_cards_are_in_china_s_time(tmp_path):
    init(tmp_path, mode="feishu-connection", name="ann", feishu_app_id="cli_1", feishu_app_secret="a-secret")

    assert str(load_config(tmp_path / "nodgate.yml", {}).timezone) == "Asia/Shanghai"


@pytest.mark.parametrize("user", ["ou_ann", ""])
@pytest.mark.parametrize("together", [True, False])
def test_it_joins_another_platform_at_once_or_later(tmp_path, together, user):
    slack = {"slack_user": "U0ANN", "slack_bot_token": "xoxb-1", "slack_app_token": "xapp-1"}
    feishu = {"feishu_app_id": "cli_1", "feishu_app_secret": "a-secret", "feishu_user": user, "feishu_chat": "oc_1"}
    if together:
        init(tmp_path, mode="slack-socket,feishu-connection", name="ann", **slack, **feishu)
    else:
        init(tmp_path, mode="slack-socket", name="ann", **slack)
        init(tmp_path, add=True, mode="feishu-connection", **feishu)

    config = load_config(tmp_path / "nodgate.yml", {})
    assert set(config.people["ann"].accounts) == {"slack:U0ANN", *([f"feishu:{user}"] if user else [])}
    assert list(config.policies["default"].notify) == ["slack:approvers", "feishu:oc_1"]


async def test_a_sound_app_has_no_finding_and_doctor_leaves_no_trace(company):
    report = await examined(company)

    feishu = company.feishu
    assert about_feishu(report) == []
    assert "feishu.chats: the bot is in oc_ops => None" in lines(report, "ok")
    assert (feishu.sent, feishu.images, feishu.socket.opened) == ({}, {}, 0)


async def test_each_missing_scope_is_named(company):
    assert set(SCOPES) == set(tenant.SCOPES)
    levels = {}

    for scope in SCOPES:
        company.feishu.scopes = set(SCOPES) - {scope}
        findings = [each for each in (await checked(company)).findings if each.check == "feishu.scopes"]
        levels[scope] = [each.level for each in findings if scope in each.detail]
        assert len(findings) == 1

    assert levels.pop("contact:user.email:readonly") == []
    assert {scope.partition(":")[2] for scope, level in levels.items() if level != ["warning"]} == {
        "message:send_as_bot",
        "tenant:readonly",
        "contact.base:readonly",
        "user.employee:readonly",
        "user.department:readonly",
        "group:readonly",
    }
    assert all(levels.values())


@pytest.mark.parametrize(
    ("part", "change", "check", "fix"),
    [
        ("", {"app_secret": "another"}, "credentials", "`feishu.app_secret`"),
        ("", {"app_enabled": False}, "app", "enable it"),
        ("", {"allows_our_address": False}, "app", "IP allowlist"),
        ("", {"bot_enabled": False}, "app", "bot feature"),
        ("oc_ops", {"has_bot": False}, "chats", "add the bot"),
        ("oc_ops", {"dissolved": True}, "chats", "name another"),
        ("oc_ops", {"external": True}, "chats", "internal group"),
        ("ou_ann", {"visible": False}, "approvers", "contacts range"),
        ("ou_ann", {"available": False}, "approvers", "availability range"),
        ("od-finance", {"visible": False}, "approvers", "correct its id"),
    ],
)
async def test_each_fault_comes_with_its_fix(company, part, change, check, fix):
    feishu = company.feishu
    feishu.shares_outside = True
    vars((feishu.chats | feishu.users | feishu.departments).get(part, feishu)).update(change)

    (line,) = about_feishu(await checked(company))

    assert line.startswith(f"feishu.{check}:")
    assert fix in line.partition("=>")[2]


async def test_a_gateway_that_was_started_with_another_key_fails_the_url_check(company):
    await company.start(**company.feishu_config(http=True))
    assert [line for line in lines(await examined(company), "ok") if line.startswith("feishu.callback")]

    company.write_config(feishu={"encrypt_key": "another-encrypt-key"})

    assert [line for line in lines(await examined(company)) if line.startswith("feishu.callback")]


@pytest.mark.parametrize("sees_everyone", [True, False])
async def test_ids_are_found_by_a_part_of_a_name_or_by_email(company, sees_everyone):
    company.feishu.users["ou_bob"].visible = sees_everyone
    company.feishu.add_user("ou_wei", "王伟\n", email="wei@example.com", departments=["od-asia"])
    wei = ["feishu:ou_wei is a person (wei@example.com), “王伟”"]

    assert await found(company, "伟") == await found(company, "Wei@example.com") == wei
    assert await found(company, "LINA") == ["feishu:ou_lina is a person, “lina”"]
    assert await found(company, "ops") == ["feishu:oc_ops is a group chat, “ops”"]
    assert await found(company, "pay") == ["feishu-department:od-payables is a department, “Payables”"]
    assert await found(company, "audit") == ["feishu-group:g1 is a user group, “Auditors”"]
    assert "nothing that the app can see" in (await found(company, "?"))[0]


async def test_doctor_holds_a_connection_until_its_time_is_up(company):
    doctor = await holding(company)
    await company.feishu.connected()

    company.clock.ahead += 61

    assert lines(await doctor) == []
    await company.feishu.until(lambda: not company.feishu.socket.connected)


async def test_a_tap_that_reaches_the_held_connection_decides_nothing_and_says_so(company):
    await company.start(GATED_WRITE, feishu={"language": "en"})
    await company.run()
    card = await company.feishu_card()
    await company.stop()
    company.write_config(database="sqlite:///elsewhere.db")
    doctor = await holding(company)

    tapped = await company.feishu.tap("ou_ann", card)
    company.clock.ahead += 61

    assert "nothing was decided" in tapped.toast
    assert lines(await doctor) == []


async def test_doctor_never_takes_a_running_gateways_taps(company):
    await company.start()
    await company.feishu.connected()

    await examined(company)
    doctor = await holding(company)

    assert company.feishu.socket.opened == 1
    assert "the running gateway holds the connection" in lines(await doctor, "ok")[-1]


async def test_a_connection_that_cannot_be_held_is_a_fault(company):
    company.feishu.app_secret = "another"

    (line,) = lines(await (await holding(company)))

    assert "`feishu.app_secret`" in line
