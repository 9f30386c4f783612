"""The Slack and WeCom steps draw a value on lines of its own, and leave what their author wrote alone."""

import json
from contextlib import contextmanager

import pytest

from nodgate_bot.sandbox.slack.text import visible_texts
from nodgate_engine.runs import start
from nodgate_engine.runs.checkpoint import Checkpoint
from tests.scenarios.workflows.kit import step
from tests.support.files import REPORT
from tests.support.flows import GATE, flow

SLACK_TEXT = "<@U0ANN> *Weekly* from {{ inputs.by }}\n{{ inputs.draft }}\nOK: {{ steps.review.output.respondedBy }}"
WECOM_TEXT = '<@Ann> <font color="info">Weekly</font> from {{ inputs.by }}\n{{ inputs.draft }}'
LINKS = [
    ("dashboard (farm.example)", "https://farm.example/d?week=33&view=all"),
    ("https://other.example", "https://other.example"),
]


def tell(kind, connector, **params):
    return step("tell", kind, f"connector-id: {connector}", f"with: {json.dumps(params)}")


def to_the_group(dialect, content):
    return tell("http", "group", method="POST", body={"msgtype": dialect, dialect: {"content": content}})


@pytest.fixture
def connectors(lite):
    lite.slack.add_channel("C0NEWS", "news")
    return {
        "hook": {"type": "slack-webhook", "url": lite.slack.webhook_url("C0NEWS")},
        "api": {"url": lite.slack.api_url, "headers": {"Authorization": f"Bearer {lite.slack.bot_token}"}},
    }


def kinds(messages):
    return {block["type"] for message in messages for block in message.blocks}


@pytest.mark.parametrize(
    "telling",
    [
        tell("slack", "hook", message=SLACK_TEXT),
        tell("slack2.sendMessage", "kibanas", channel="C0NEWS", text=SLACK_TEXT),
        tell("slack_api.postMessage", "kibanas", channels=["C0NEWS"], text=SLACK_TEXT),
        tell("http", "api", method="POST", path="/chat.postMessage", body={"channel": "C0NEWS", "text": SLACK_TEXT}),
        tell("http", "hook", method="POST", body=json.dumps({"text": SLACK_TEXT})),
    ],
    ids=["webhook", "slack2", "slack_api", "http", "written out"],
)
async def test_a_report_arrives_formatted_on_slack(lite, connectors, telling):
    await lite.start(flow(GATE, telling), connectors=connectors)

    execution = await lite.answer(await lite.run(draft=REPORT, by="**<!here>**"))

    parts = lite.slack.messages("C0NEWS")
    assert (execution["outcome"], len(execution["requests"])) == ("succeeded", 1)
    assert {"header", "rich_text", "table"} <= kinds(parts)
    assert [set(part.pinged) for part in parts] == [{"<@U0ANN>"}, set()]
    assert [link for part in parts for link in part.hyperlinks] == LINKS
    lines = [line for part in parts for line in visible_texts(part.blocks)]
    assert lines[:3] == ["(1/2)", "@U0ANN *Weekly* from **<!here>**", "Orchard report, week 33"]
    assert lines[-1] == "OK: bob"


async def test_a_report_that_slack_refuses_goes_as_plain_text(lite, connectors):
    await lite.start(flow(GATE, tell("slack2.sendMessage", "kibanas", channel="C0NEWS", text="{{ inputs.draft }}")))
    run = await lite.run(draft=REPORT)
    await lite.settle()
    lite.slack.faults.add("chat.postMessage", "error", code="invalid_blocks")

    execution = await lite.answer(run)

    first, _ = lite.slack.messages("C0NEWS")
    assert (execution["outcome"], first.live) == ("succeeded", [])
    assert "Pears | 9.0 | +12%" in "".join(visible_texts(first.blocks))


@pytest.mark.parametrize(
    ("message", "draft"), [("{{ inputs.draft }}", "All is well"), ("```\n{{ inputs.draft }}\n```", "# a **b**")]
)
async def test_a_slack_text_with_nothing_to_draw_stays_a_text(lite, connectors, message, draft):
    await lite.start(flow(GATE, tell("slack", "hook", message=message)), connectors=connectors)

    await lite.answer(await lite.run(draft=draft))

    (sent,) = lite.slack.messages("C0NEWS")
    assert (sent.text, sent.blocks) == (message.replace("{{ inputs.draft }}", draft), [])


async def test_a_value_hides_no_link_in_an_authors_markdown_block(lite, connectors):
    body = {"blocks": [{"type": "markdown", "text": "**Note** {{ inputs.draft }}"}]}
    await lite.start(flow(GATE, tell("http", "hook", method="POST", body=body)), connectors=connectors)

    await lite.answer(await lite.run(draft="[bank](https://b.example)"))

    (sent,) = lite.slack.messages("C0NEWS")
    assert all("b.example" in label for label, _ in sent.hyperlinks)


@pytest.mark.parametrize(("dialect", "table"), [("markdown", "Tons: 9.0"), ("markdown_v2", "| Pears | 9.0 | +12% |")])
async def test_a_report_arrives_formatted_in_a_wecom_group(lite, dialect, table):
    await lite.start(flow(GATE, to_the_group(dialect, WECOM_TEXT)))

    execution = await lite.answer(await lite.run(draft=REPORT, by='<img src="x">'))

    report, *_ = parts = lite.wecom.group()
    assert execution["requests"][0]["actions"][0]["text"].endswith(REPORT)
    assert report.content.startswith('<@Ann> <font color="info">Weekly</font> from ＜img src="x">\n\n# Orchard')
    assert all(each in report.content for each in ("## Summary", "**12%**", "**注意：**", table))
    assert ([name for part in parts for name in part.notified], report.hyperlinks) == (["Ann"], LINKS)


async def test_a_value_stays_in_its_cell_of_an_authors_wecom_table(lite):
    await lite.start(flow(GATE, to_the_group("markdown_v2", "|a|b|\n|-|-|\n|{{ inputs.x }}|last|")))

    await lite.answer(await lite.run(x="one|two"))

    assert lite.wecom.group()[0].shown.split() == ["a", "b", "one｜two", "last"]


async def test_a_report_of_too_many_parts_is_refused_before_anyone_is_asked(lite):
    await lite.start(flow(GATE, to_the_group("markdown", "{{ inputs.draft }}")))

    execution = await lite.finished(await lite.run(draft="word " * 100_000))

    assert "more than 100 WeCom messages" in execution["error"]["message"]
    assert execution["requests"] == []


@contextmanager
def as_an_earlier_release():
    """Whose checkpoints knew nothing of drawing values."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(start, "Checkpoint", lambda **fields: Checkpoint(**fields | {"formats_values": False}))
        yield


@pytest.mark.parametrize("in_a_child", [False, True])
async def test_a_run_that_waits_across_the_upgrade_sends_what_it_showed(rig, in_a_child):
    telling = to_the_group("markdown", "{{ inputs.draft }}")
    call = step("call", "workflow.execute", "with: {workflow-id: child, inputs: {draft: '{{ inputs.draft }}'}}")
    rig.write_workflows(child=flow(telling))
    await rig.start(flow(GATE, call if in_a_child else telling))
    with as_an_earlier_release():
        run = await rig.run(draft="## Summary")

    execution = await rig.answer(run)

    (request,) = execution["requests"]
    assert [part.content for part in rig.wecom.group()] == [request["actions"][-1]["text"]] == ["＃＃ Summary"]
