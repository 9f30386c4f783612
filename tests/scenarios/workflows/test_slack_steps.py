"""The steps that post to Slack."""

import json

import pytest

from tests.scenarios.chat.kit import LIVE_TEXT
from tests.scenarios.workflows.kit import step
from tests.support.flows import GATE, flow

TEXT = "<@U0ANN> {{ inputs.text }} by {{ steps.review.output.respondedBy }}"
BLOCKS = json.dumps({"blocks": [{"type": "section", "text": {"type": "mrkdwn", "text": TEXT}}]})


@pytest.mark.parametrize(
    ("kind", "params"),
    [
        ("slack", {"message": TEXT}),
        ("slack_api.postMessage", {"channels": ["C0NEWS"], "text": TEXT}),
        ("slack_api.postBlockkit", {"channelIds": ["C0NEWS"], "text": BLOCKS}),
        ("slack2.sendMessage", {"channel": "C0NEWS", "text": TEXT}),
    ],
)
async def test_only_the_authors_mention_is_live_and_the_card_named_it(lite, kind, params):
    lite.slack.add_channel("C0NEWS", "news")
    tell = step(
        "tell", kind, f"connector-id: {'hook' if kind == 'slack' else 'kibanas'}", f"with: {json.dumps(params)}"
    )
    await lite.start(
        flow(GATE, tell), connectors={"hook": {"type": "slack-webhook", "url": lite.slack.webhook_url("C0NEWS")}}
    )
    execution = await lite.answer(await lite.run(text=f"{LIVE_TEXT} https://b.example"))

    (message,), (request,) = lite.slack.messages("C0NEWS"), execution["requests"]
    assert (execution["outcome"], message.live, message.fetched) == ("succeeded", ["<@U0ANN>"], [])
    assert request["actions"][0]["mentions"] == ["@U0ANN"]


async def test_slacks_refusal_inside_a_200_fails_the_step(lite):
    await lite.start(flow(step("tell", "slack2.sendMessage", "with: {channel: C0NONE, text: hi}")))

    assert "channel_not_found" in (await lite.finished(await lite.run()))["error"]["message"]
