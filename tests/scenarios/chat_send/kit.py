"""A workflow that publishes a reviewed report, and ways to see what arrived."""

import io
import json

from nodgate_engine.approvals import requests
from tests.scenarios.failures.kit import rested
from tests.support.files import CSV, PNG, REPORT

BOTH = ["slack:C0ALL", "connector:group"]
FILES = ["${{ inputs.chart }}", "${{ inputs.table }}"]
GATE = {"name": "review", "type": "waitForApproval", "with": {"message": "## Publish?\n{{ inputs.draft }}"}}
INPUTS = [
    {"name": "draft", "type": "string", "default": "Pears rose."},
    {"name": "chart", "type": "file"},
    {"name": "table", "type": "file"},
    {"name": "other", "type": "object"},
]


def send(to=BOTH, *, markdown="{{ inputs.draft }}", step=None, **params):
    return {"name": "publish", "type": "chat.send", "with": {"to": to, "markdown": markdown, **params}} | (step or {})


def source(*steps):
    return json.dumps({"name": "Test", "triggers": [{"type": "manual", "inputs": INPUTS}], "steps": steps}, indent=1)


async def start(rig, *steps, **config):
    """Cards go to C0OPS alone, so whatever is elsewhere is the report. `hook` is an incoming webhook to C0HOOK."""
    rig.slack.add_channel("C0ALL", "all")
    rig.slack.add_channel("C0HOOK", "hook")
    rig.write_config(
        policies={"default": {"notify": ["slack:C0OPS"]}},
        connectors={"hook": {"type": "slack-webhook", "url": rig.slack.webhook_url("C0HOOK")}},
    )
    await rig.start(source(*steps), **config)


async def upload(rig, name, content, key="agent"):
    answer = await rig.call("POST", f"/api/files?name={name}", data=io.BytesIO(content), key=key)
    assert answer.status == 201, answer.body
    return answer.body["id"]


async def ask_for_everything(rig, *, step=None, **config):
    """The report, a chart, a table and two mentions, for a Slack channel and a WeCom group. Returns the run."""
    await start(rig, GATE, send(files=FILES, mention=["all", "ann"], step=step), **config)
    chart = await upload(rig, "chart.png", PNG)
    table = await upload(rig, "产量.csv", CSV)
    return await rig.run(draft=REPORT, chart=chart, table=table)


async def approve(rig, run):
    request = (await rig.settled(run))["requestId"]
    assert request, await rig.execution(run)
    answer = await rig.resume(run, extra={"requestId": request})
    assert answer.status == 200, answer.body


async def published(rig, run):
    """The run, once it has been approved and has waited out every short failure."""
    await approve(rig, run)
    return await rested(rig, run)


async def latest_request(rig, run):
    return (await rig.engine.store.read(lambda tx: requests.of_run(tx, run)))[-1]


async def shown_states(rig, run):
    """What the card says of each destination."""
    request = await latest_request(rig, run)
    steps = request.progress.steps
    assert steps.keys() <= {action.operation_id for action in request.intent.actions}
    return {action.where: steps.get(action.operation_id, ("", None))[1] for action in request.intent.actions}


def in_slack(rig, place="C0ALL"):
    """A word for each message, followed by the files in its thread."""
    seen = []
    for message in rig.slack.messages(place):
        seen += [file.filename for file in message.files] or ["mention" if message.pinged else "text"]
        seen += [f"> {file.filename}" for reply in message.replies for file in reply.files]
    return seen


def in_group(rig):
    return [message.msgtype for message in rig.wecom.group()]


ALL_IN_SLACK = ["text", "> chart.png", "> 产量.csv", "text", "mention"]
ALL_IN_GROUP = ["markdown_v2", "image", "file", "text"]
