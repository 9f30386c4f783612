"""What `nodgate init` writes works as it is."""

import re

import pytest
from argon2 import PasswordHasher
from dotenv import dotenv_values
from ruamel.yaml import YAML
from typer.testing import CliRunner

from nodgate_bot.app import serving
from nodgate_bot.cli import app
from nodgate_bot.cli.offline import local_admin
from nodgate_bot.config import load_config
from nodgate_bot.starter.recipes import all_chats
from nodgate_engine.errors import NodgateError
from nodgate_engine.people import Actor
from nodgate_engine.runs.commands import RequestRef
from nodgate_engine.workflow.document import BadFile
from tests.scenarios.setup.kit import init, lines, sending
from tests.support.ports import free_port
from tests.support.rig import eventually

PASSWORD = "correct horse 电池 staple"


def flags_for(mode, rig):
    slack, wecom = rig.slack, rig.wecom
    in_slack = {"slack_user": "U0ANN", "slack_bot_token": slack.bot_token}
    in_wecom = {"wecom_user": "Ann", "corp_id": wecom.corp_id, "agent_id": wecom.agent_id, "wecom_secret": wecom.secret}
    return {
        "slack-socket": in_slack | {"slack_app_token": slack.app_token},
        "slack-callbacks": in_slack | {"slack_signing_secret": slack.signing_secret, "channel": "C0OPS"},
        "wecom-robot": in_wecom | {"robot_id": wecom.robot.bot_id, "wecom_robot_secret": wecom.robot.secret},
        "wecom-callbacks": in_wecom | {"wecom_token": wecom.token, "wecom_aes_key": wecom.encoding_aes_key},
    }[mode]


def point_at_simulators(path, rig):
    text = path.read_text(encoding="utf-8")
    text = text.replace("\nslack:\n", f"\nslack:\n  api_url: {rig.slack.api_url}\n")
    text = text.replace("\nwecom:\n", f"\nwecom:\n  api_url: {rig.wecom.api_url}\n")
    path.write_text(text.replace("  robot:\n", f"  robot:\n    url: {rig.wecom.robot.url}\n"), encoding="utf-8")


@pytest.mark.parametrize("mode", ["slack-socket", "slack-callbacks", "wecom-robot", "wecom-callbacks"])
async def test_each_mode_goes_from_nothing_to_a_tapped_card(lite, mode):
    port, path, flags = free_port(), lite.folder / "new" / "nodgate.yml", flags_for(mode, lite)
    lite.point_at(f"http://127.0.0.1:{port}")
    lite.slack.socket_mode = mode == "slack-socket"
    lite.wecom.robot.meet("Ann")
    printed = init(path.parent, mode=mode, name="ann", port=port, public_url=lite.url, **flags).stdout
    point_at_simulators(path, lite)

    doctor = await sending(lite, path=path)
    assert not doctor.done(), lines(await doctor)
    if mode == "wecom-robot":
        await lite.wecom.robot.tap("Ann", (await lite.wecom.until(lambda: lite.wecom.robot.cards("Ann")))[0])
    elif mode == "wecom-callbacks":
        await lite.wecom.tap("Ann", await lite.wecom_card("Ann"))
    else:
        await eventually(lambda: lite.slack.connections or mode == "slack-callbacks")
        await lite.slack.tap("U0ANN", await lite.slack_card(flags.get("channel", "U0ANN")), "approve")
    report = await doctor

    assert lines(report) == []
    assert "ann's answer arrived" in lines(report, "ok")[-1]
    public = printed + path.read_text(encoding="utf-8")
    assert [name for name, value in dotenv_values(path.with_name(".env")).items() if value in public] == []
    if mode.startswith("slack"):
        manifest = path.with_name("slack-manifest.yml").read_text(encoding="utf-8")
        assert manifest in printed
        assert YAML(typ="safe").load(manifest)["settings"]["socket_mode_enabled"] is (mode == "slack-socket")
        assert manifest.count(f"{lite.url}/slack/events") == manifest.count("url:") == 3 * (mode != "slack-socket")


async def test_two_platforms_together_each_get_the_card(lite):
    port, path = free_port(), lite.folder / "new" / "nodgate.yml"
    lite.point_at(f"http://127.0.0.1:{port}")
    flags = flags_for("slack-callbacks", lite) | flags_for("wecom-callbacks", lite)
    init(path.parent, mode="slack-callbacks,wecom-callbacks", name="ann", port=port, public_url=lite.url, **flags)
    point_at_simulators(path, lite)

    doctor = await sending(lite, path=path)
    await lite.slack_card("C0OPS")
    await lite.wecom.tap("Ann", await lite.wecom_card("Ann"))

    assert lines(await doctor) == []


def test_several_platforms_can_be_chosen_at_the_prompt_with_a_chinese_keyboard(tmp_path):
    answers = ["1,2", "１，３", "ann", "", "", "", "U0ANN", "", "xoxb-1", "xapp-1", "Ann", "ww1", "7", "b1", "s1", "s2"]

    printed = init(tmp_path, "\n".join(answers) + "\n").stdout

    assert "two ways to one platform" in printed
    config = load_config(tmp_path / "nodgate.yml", {})
    assert config.people["ann"].accounts == ("slack:U0ANN", "wecom:Ann")
    assert config.policies["default"].notify is None


def test_a_question_that_cannot_be_skipped_says_so_without_naming_a_flag(tmp_path):
    printed = init(tmp_path, "console\n\nann\n\n\n\n").stdout

    assert "this one cannot be skipped" in printed
    assert "--name" not in printed


def test_no_two_platforms_share_a_question():
    asked = {(question.key, chat.platform) for chat in all_chats() for question in chat.questions}

    assert len(asked) == len(dict(asked))


async def test_the_first_person_can_approve_the_first_run_that_they_asked_for(tmp_path):
    printed = init(tmp_path, mode="console", name="李娜", port=free_port()).stdout
    config = load_config(tmp_path / "nodgate.yml", {})

    async with serving(config) as gateway:
        run = await gateway.engine.runs.start(local_admin(), "hello", {}, on_behalf_of=["李娜"])
        actor = Actor(principal="李娜", via="console", credential="password")
        ruling = await gateway.engine.requests.answer(
            gateway.engine.principal(actor), RequestRef(run), {"approved": True}
        )

    assert ruling.code == "decided"
    assert gateway.engine.config.workflows["hello"].faults == ()
    assert not config.policies["default"].self_approval
    password = re.search(r"shown only now: (\S+)", printed)[1]
    assert PasswordHasher().verify(config.people["李娜"].password_hash.get_secret_value(), password)
    assert (tmp_path / ".env").stat().st_mode & 0o777 == 0o600


def test_the_scenarios_that_it_writes_pass_before_any_secret_is_set(tmp_path):
    flags = {"slack_user": "U0ANN", "channel": "C0OPS", "wecom_user": "Ann", "corp_id": "ww1", "agent_id": 7}
    printed = init(tmp_path, mode="slack-socket,wecom-robot", name="李娜", robot_id="b1", **flags).stdout

    ran = CliRunner().invoke(app, ["test", "--config", str(tmp_path / "nodgate.yml")])

    assert ran.exit_code == 0, ran.output
    assert [line.split()[1] for line in printed.splitlines()[-3:]] == ["preview", "test", "demo"]


def test_the_next_steps_name_a_key_that_asks_and_one_that_decides(tmp_path):
    printed = init(tmp_path, mode="console", name="ann", port=8123).stdout

    secrets, config = dotenv_values(tmp_path / ".env"), load_config(tmp_path / "nodgate.yml", {})
    keys = {each.key[0].get_secret_value(): each for each in config.api_keys.values()}
    deciding, asking = (keys[secrets[name]] for name in re.findall(r"NODGATE_KEY=\$(\w+)", printed))
    assert (deciding.person, "decide" in deciding.scopes) == ("ann", True)
    assert (asking.person, "run" in asking.scopes) == (None, True)
    assert "NODGATE_URL=http://127.0.0.1:8123 " in printed


def test_questions_are_asked_again_after_a_bad_answer_and_tokens_can_wait(tmp_path):
    answers = ["9", "1", "a:b", "null", "short", "short", PASSWORD, PASSWORD, "", "U0ANN", "#ops", "C0OPS", "", ""]

    printed = init(tmp_path, "\n".join(answers) + "\n").stdout

    assert printed.index("display_information") < printed.index("The bot token")
    assert "Set SLACK_APP_TOKEN in .env" in printed
    assert PASSWORD not in printed
    with pytest.raises(BadFile, match="SLACK_BOT_TOKEN is not set"):
        load_config(tmp_path / "nodgate.yml", {})
    config = load_config(tmp_path / "nodgate.yml", {"SLACK_BOT_TOKEN": "xoxb-1", "SLACK_APP_TOKEN": "xapp-1"})
    assert config.policies["default"].notify == ("slack:C0OPS",)
    assert PasswordHasher().verify(config.people["null"].password_hash.get_secret_value(), PASSWORD)


@pytest.mark.parametrize(
    "name", ["nodgate.yml", ".env", "workflows/hello.yaml", "scenarios/hello.yaml", "slack-manifest.yml"]
)
def test_no_file_is_overwritten(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")

    with pytest.raises(NodgateError, match="exists, so nothing was written"):
        init(tmp_path, mode="slack-socket", name="ann", slack_user="U0ANN")

    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]


def test_the_help_lists_the_modes_and_every_platforms_flags():
    shown = CliRunner().invoke(app, ["init", "--help"], env={"COLUMNS": "300"})

    assert shown.exit_code == 0
    for text in ("slack-socket,", "--name", "--slack-user", "--corp-id", "WECOM_AES_KEY"):
        assert text in shown.stdout


def test_a_failed_write_leaves_no_half_of_a_set_up(tmp_path):
    (tmp_path / "workflows").write_text("mine")

    with pytest.raises(NodgateError, match="cannot write"):
        init(tmp_path, mode="console", name="ann")

    assert [path.name for path in tmp_path.iterdir()] == ["workflows"]


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        ({"mode": "console", "name": ""}, "--name is needed"),
        ({"mode": "console", "name": "a\nb"}, "--name: write it on one line"),
        ({"mode": "console", "public_url": "https://x.example/${HOME}"}, "--public-url: "),
        ({"mode": "console", "public_url": "x.example"}, "--public-url: write a whole address"),
        ({"mode": "console", "channel": "C0OPS"}, "--channel has no use"),
        ({"mode": "slak"}, "there is no mode `slak`; choose from slack-socket"),
        ({"mode": "wecom-robot,wecom-callbacks"}, "two ways to one platform"),
        ({"mode": "wecom-robot", "add": True}, "there is no .*nodgate.yml to add to"),
        ({"mode": "slack-callbacks", "slack_user": "U0ANN"}, "--public-url is needed"),
        ({"mode": "slack-socket", "slack_user": "U0ANN", "slack_bot_token": "xapp-1"}, "starts with xoxb-"),
    ],
)
def test_a_bad_flag_is_named_and_nothing_is_written(tmp_path, flags, problem):
    with pytest.raises(NodgateError, match=problem):
        init(tmp_path, **{"name": "ann"} | flags)

    assert list(tmp_path.iterdir()) == []


def test_dotenv_is_read_literally_and_gives_way_to_the_environment(tmp_path):
    secret, dotenv = r"""a'b"c\n\\ ${HOME} #密\ """.strip(), tmp_path / ".env"
    (tmp_path / ".gitignore").write_text(".env\nmine")
    flags = {"slack_user": "U0ANN", "slack_bot_token": "xoxb-file", "slack_signing_secret": secret}
    init(tmp_path, mode="slack-callbacks", name="ann", public_url="https://x.example", **flags)
    dotenv.write_bytes(b"\xef\xbb\xbf" + dotenv.read_bytes().partition(b"\n")[2].replace(b"\n", b"\r\n"))

    from_file, overridden = (load_config(tmp_path / "nodgate.yml", {"SLACK_BOT_TOKEN": each}) for each in ("", "real"))

    assert from_file.slack.signing_secret.get_secret_value() == secret
    assert [each.slack.bot_token.get_secret_value() for each in (from_file, overridden)] == ["xoxb-file", "real"]
    assert (tmp_path / ".gitignore").read_text().split() == [".env", "mine", "nodgate.db*", "nodgate.key", ".nodgate-*"]
