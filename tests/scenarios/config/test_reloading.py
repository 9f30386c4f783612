"""Edits to the files of a running gateway."""

import json
import shutil
import signal

import pytest
import structlog
from structlog.testing import capture_logs

from nodgate_bot import logs
from nodgate_bot.config import load_config
from nodgate_bot.config.redaction import Redactor
from nodgate_bot.reload import files
from nodgate_bot.reload.reloader import Reloader, Watch
from nodgate_engine.errors import Unavailable
from tests.support.flows import GATE, GATED_WRITE, flow, post, written
from tests.support.rig import eventually

EDITED = flow(GATE, post("edited"))
BROKEN = flow(GATE, post("edited"), top="enabeld: true")


async def start(rig, **changes):
    rig.write_workflows(test=GATED_WRITE)
    path = rig.write_config(**changes)
    config = load_config(path)
    gateway = await rig.serve(config)
    return Reloader(gateway.parts, path, config)


async def readiness(rig):
    answer = await rig.call("GET", "/readyz", key=None)
    assert answer.status == 200
    return answer.body


async def sent_by_a_new_run(rig):
    await rig.answer(await rig.run())
    return written(rig)[-1]


async def test_new_runs_use_the_edit_and_waiting_runs_keep_their_definition(rig):
    reloader = await start(rig)
    before = await rig.run()
    rig.write_workflows(test=EDITED)
    (rig.folder / "workflows/report.yaml").unlink()
    await reloader.reload("files")
    between, edited = await rig.run(), rig.engine.config.workflows["test"].hash
    rig.write_workflows(test=flow(GATE, post("third")))
    await reloader.reload("files")
    await reloader.reload("files")

    await rig.answer(before)
    await rig.answer(between)

    assert written(rig) == ["/act", "/edited"]
    first, _ = await rig.audit("config.reloaded")
    assert (first["workflows"], first["sections"]) == ({"report": None, "test": edited}, [])


async def test_a_bad_workflow_edit_leaves_that_files_old_text_in_force(lite):
    reloader = await start(lite)
    lite.write_workflows(test=BROKEN, new=EDITED, stillborn=BROKEN)
    with capture_logs() as log:
        await reloader.reload("files")
    await reloader.reload("signal")

    fault = "test.yaml:3: unknown key `enabeld`; did you mean `enabled`?"
    ready = await readiness(lite)
    assert (ready["workflows"], ready["problems"][-1]) == ("1 disabled, 1 not reloaded", "test.yaml:3")
    assert [each["problem"].endswith(fault) for each in log if each["event"] == "workflow.not_reloaded"] == [True]
    assert await sent_by_a_new_run(lite) == "/act"
    await lite.run("new")

    lite.write_workflows(test=EDITED, stillborn=EDITED)
    await reloader.reload("files")
    assert ("problems" in await readiness(lite), await sent_by_a_new_run(lite)) == (False, "/edited")


async def test_an_old_text_is_not_kept_against_a_configuration_that_forbids_it(lite):
    reloader = await start(lite)
    lite.write_workflows(test=BROKEN)
    lite.write_config(connectors={"other": None})
    await reloader.reload("files")
    assert (await lite.call("POST", "/api/workflows/workflow/test/run", {"inputs": {}})).status == 400


async def test_a_bad_configuration_is_refused_while_workflows_still_reload(lite):
    reloader = await start(lite)
    path = lite.write_config(policies={"default": {"approvers": ["anne", "bob", "lina"]}})
    line = next(n for n, text in enumerate(path.read_text().splitlines(), 1) if "anne" in text)
    lite.write_workflows(test=EDITED)
    with capture_logs() as log:
        await reloader.reload("files")

    ready, fault = await readiness(lite), f"nodgate.yml:{line}: there is no person `anne`; did you mean `ann`?"
    assert (ready["config"], ready["problems"]) == ("not reloaded", [f"nodgate.yml:{line}"])
    assert [each["problem"].endswith(fault) for each in log if each["event"] == "config.not_reloaded"] == [True]
    assert (await lite.audit("config.reloaded"))[0]["refused"] == [f"nodgate.yml:{line}"]
    assert await sent_by_a_new_run(lite) == "/edited"


async def test_a_changed_policy_supersedes_open_requests(rig):
    reloader = await start(rig)
    run = await rig.run()
    await rig.settle()
    rig.write_config(policies={"default": {"approvers": ["cat"]}})
    await reloader.reload("files")

    assert [each["status"] for each in (await rig.settled(run))["requests"]] == ["superseded", "pending"]
    assert (await rig.answer(run, "cat"))["outcome"] == "succeeded"


async def test_turning_external_resume_off_and_on_redraws_open_cards(lite):
    reloader = await start(lite)
    await lite.run()
    await lite.settle()
    off_by_policy = {"external_resume": None, "policies": {"default": {"external_resume": False}}}
    edits = (
        ({"external_resume": {"enabled": False}}, False),
        ({"external_resume": None}, True),
        (off_by_policy, False),
    )
    for edit, has_buttons in edits:
        lite.write_config(**edit)
        await reloader.reload("files")
        await lite.settle()
        assert ("approve" in (await lite.slack_card()).buttons) == has_buttons


async def test_keys_connectors_and_the_webhook_channel_follow_the_file(lite):
    reloader = await start(lite)
    lite.write_config(
        api_keys={"cat": None, "new": {"key": lite.key("new"), "scopes": ["read"]}},
        connectors={"other": {"url": f"{lite.other.url}/v2"}, "news": {"url": lite.wecom.webhook_url()}},
        policies={"default": {"notify": ["connector:news"]}},
    )
    await reloader.reload("files")

    assert [(await lite.call("GET", "/api/workflows", key=key)).status for key in ("cat", "new")] == [401, 200]
    assert await sent_by_a_new_run(lite) == "/v2/act"
    assert "Go ahead?" in lite.wecom.group()[0].content
    assert lite.key("new") not in json.dumps(await lite.audit())


async def test_new_secrets_are_masked_in_the_log_and_so_are_the_old(lite, capsys):
    reloader = await start(lite)
    logs.configure(Redactor(load_config(lite.write_config())))
    lite.write_config(api_keys={"cat": {"key": "hunter2-of-the-new-key"}}, signing_keys=["hunter3-after-restart"])
    await reloader.reload("files")
    structlog.get_logger().error(f"hunter2-of-the-new-key hunter3-after-restart {lite.key('cat')}")
    assert "[redacted] [redacted] [redacted]" in capsys.readouterr().err


async def test_sections_that_need_a_restart_keep_their_values_and_are_named(lite):
    reloader = await start(lite)
    lite.write_config(server={"public_url": "https://new.example"}, slack=None, people={"dan": {}})
    lite.write_config(policies={"default": {"notify": ["wecom:approvers"]}})
    with capture_logs() as log:
        await reloader.reload("files")

    rules, ready = lite.engine.config.rules, await readiness(lite)
    assert (rules.console_url, "slack" in rules.platforms, "dan" in rules.people) == (f"{lite.url}/console", True, True)
    assert ready["config"] == "restart needed for server, slack"
    assert any("`server`, `slack`" in each.get("problem", "") for each in log)


async def test_a_policy_cannot_lean_on_a_platform_that_awaits_a_restart(lite):
    slack = lite.config["slack"]
    reloader = await start(lite, slack=None, policies={"default": {"notify": ["wecom:approvers"]}})
    lite.write_config(slack=slack, policies={"default": {"notify": ["slack:C0OPS"]}})
    with capture_logs() as log:
        await reloader.reload("files")

    assert any("restart to apply this edit" in each.get("problem", "") for each in log)
    assert lite.engine.config.rules.policies["default"].notify == ("wecom:approvers",)


async def test_half_of_a_file_is_not_taken_though_it_is_valid(lite, monkeypatch):
    watch, read = Watch(await start(lite)), files.read
    halves = [flow(GATE), flow(GATE, post("one")), flow(GATE, post("one"), post("two"))]

    def overtaken(*arguments):
        found = read(*arguments)
        lite.write_workflows(test=halves[2])
        return found

    for half in halves[:2]:
        lite.write_workflows(test=half)
        await watch.look()
    with monkeypatch.context() as patch:
        patch.setattr(files, "read", overtaken)
        await watch.look()
    assert lite.engine.config.workflows["test"].source == GATED_WRITE

    await watch.look()
    await watch.look()
    assert lite.engine.config.workflows["test"].source == halves[2]


async def test_renames_swapped_links_the_env_file_and_a_lost_folder_are_noticed(lite):
    live, env = lite.folder / "live", lite.folder / ".env"
    live.symlink_to("workflows")
    env.write_text(f"ROTATED_IN_TEST={lite.key('one')}")
    watch = Watch(await start(lite, workflows="live", api_keys={"cat": {"key": "${ROTATED_IN_TEST}"}}))

    async def in_force():
        await watch.look()
        await watch.look()
        return lite.engine.config.workflows["test"].source

    assert (await in_force(), await lite.audit("config.reloaded")) == (GATED_WRITE, [])
    shutil.copytree(lite.folder / "workflows", lite.folder / "older")
    (live / ".draft").write_text(EDITED)
    (live / ".draft").replace(live / "test.yaml")
    assert await in_force() == EDITED

    (lite.folder / "next").symlink_to("older")
    (lite.folder / "next").replace(live)
    assert await in_force() == GATED_WRITE

    env.write_text(f"ROTATED_IN_TEST={lite.key('other')}")
    await in_force()
    assert (await lite.call("GET", "/api/workflows", key="other")).status == 200

    live.unlink()
    with capture_logs() as log:
        assert (await in_force(), await sent_by_a_new_run(lite)) == (GATED_WRITE, "/act")
    assert any("cannot read the folder" in each.get("problem", "") for each in log)


@pytest.mark.parametrize("failing", ["store.write", "prepare"])
async def test_a_reload_that_the_database_cut_short_is_finished_later(lite, monkeypatch, failing):
    watch = Watch(await start(lite))
    run = await lite.run()
    await lite.settle()
    lite.write_config(policies={"default": {"approvers": ["cat"]}})

    async def away(*_):
        raise Unavailable("the database is away")

    with monkeypatch.context() as patch:
        patch.setattr(
            *((lite.engine.replica, "prepare") if failing == "prepare" else (lite.engine.store, "write")), away
        )
        await watch.look(asked=True)
    await watch.look()

    assert [each["status"] for each in (await lite.settled(run))["requests"]] == ["superseded", "pending"]
    assert len(await lite.audit("config.reloaded")) == 1


async def test_serve_reloads_by_itself_and_on_sighup(lite):
    await lite.spawn()

    def causes():
        logged = map(json.loads, (lite.folder / "gateway.log").read_text().split("\n")[:-1])
        return [entry["cause"] for entry in logged if entry["event"] == "config.reloaded"]

    lite.write_workflows(test=EDITED)
    await eventually(causes)
    await lite.run()
    lite.process.send_signal(signal.SIGHUP)
    await eventually(lambda: causes() == ["files", "signal"])
