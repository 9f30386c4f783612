"""What the gateway writes to standard error."""

import asyncio
import json
import sys

import pytest
import structlog

from nodgate_bot import logs
from nodgate_bot.config import load_config
from nodgate_bot.config.redaction import Redactor
from nodgate_bot.connectors import ConnectorRegistry
from nodgate_bot.platforms.slack.channel import SlackChannel
from nodgate_engine.errors import Conflict
from nodgate_engine.services.runs import Runs
from tests.support.flows import GATE, GATED_WRITE, flow, post, written
from tests.support.receiver import LOSE_REPLY
from tests.support.rig import eventually


@pytest.fixture
def heard(capsys):
    """Logs as `serve` does, and gives a function that returns the lines so far."""
    lines = []

    def so_far():
        lines.extend(map(json.loads, capsys.readouterr().err.splitlines()))
        return lines

    def listen(rig, level="info"):
        logs.configure(Redactor(load_config(rig.write_config())), logs.LEVELS[level])
        return so_far

    return listen


async def test_each_significant_event_gets_one_line_with_its_ids(rig, heard):
    lines = heard(rig)
    await rig.start(flow(GATE, post("发送")))
    run = await rig.run()
    request = (await rig.settled(run))["requestId"]

    def undone(tx):
        tx.audit("run.finished", run)
        raise Conflict("rolled back")

    with pytest.raises(Conflict):
        await rig.engine.store.write(undone)
    await rig.answer(run)

    mine = [line for line in lines() if line.get("run") == run]
    assert [(line["event"], line.get("request"), line.get("step")) for line in mine] == [
        ("run.started", None, None),
        ("request.opened", request, "review"),
        ("request.approved", request, "review"),
        ("operation.succeeded", None, "发送"),
        ("run.finished", None, None),
    ]
    assert mine[-1]["status"] == "completed"


async def test_at_warning_only_trouble_is_logged(lite, heard):
    lines = heard(lite, "warning")
    lite.other.answer("/act", LOSE_REPLY)
    await lite.start(GATED_WRITE)
    run = await lite.run()
    await lite.answer(run)

    assert sorted(line["event"] for line in lines() if line.get("run") == run) == ["case.opened", "operation.unknown"]


async def test_a_failure_in_a_job_or_a_call_names_its_run_and_no_secret(lite, heard, monkeypatch):
    async def broken(*_):
        raise RuntimeError(f"with {lite.key('agent')}")

    lines = heard(lite)
    monkeypatch.setattr(SlackChannel, "show", broken)
    monkeypatch.setattr(Runs, "cancel", broken)
    await lite.start(GATED_WRITE)
    run = await lite.run()
    request = (await lite.execution(run))["requestId"]
    await lite.call("POST", f"/api/workflows/executions/{run}/cancel", {})
    logs.write_all([{"event": lite.key("agent")}])

    job = await eventually(lambda: next((line for line in lines() if line["event"] == "job.failed"), None))
    (call,) = (line for line in lines() if line["event"] == "request.failed")
    assert (job["run"], job["request"], call["run"]) == (run, request, run)
    assert lite.key("agent") not in str(lines())


async def test_a_log_that_cannot_be_written_stops_no_work(lite, heard, monkeypatch):
    class Full:
        def write(self, text=""):
            raise OSError(28, "No space left on device")

        flush = write

    async def talkative(*arguments, send=ConnectorRegistry.send):
        structlog.get_logger().warning("about.to_send")
        return await send(*arguments)

    heard(lite)
    await lite.start(GATED_WRITE)
    with monkeypatch.context() as patch:
        patch.setattr(ConnectorRegistry, "send", talkative)
        patch.setattr(sys, "stderr", Full())
        await lite.answer(await lite.run())

    assert written(lite) == ["/act"]


async def test_malformed_http_from_a_stranger_is_not_logged(lite, heard):
    lines = heard(lite, "warning")
    await lite.start()
    reader, writer = await asyncio.open_connection("127.0.0.1", lite.url.rpartition(":")[2])

    writer.write(b"GET / HTTP/1.1\r\nAuthorization Bearer mistyped-key\r\n\r\n")

    assert b" 400 " in await reader.read()
    writer.close()
    assert "mistyped-key" not in str(lines())
