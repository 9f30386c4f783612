"""For any Markdown, nobody is pinged, no host is hidden, no part is over its limit and no word is lost.

The simulators refuse a part that is too large, and read each dialect with code of their own.
"""

import time
from functools import cache

import pytest

from nodgate_bot.config import load_config
from nodgate_bot.connectors import ConnectorRegistry
from nodgate_bot.markdown import parse
from nodgate_bot.outbound import new_session
from nodgate_bot.platforms.feishu.client import FeishuClient
from nodgate_bot.platforms.feishu.reports import Conversation, CustomBot
from nodgate_bot.platforms.slack.webhook import SlackWebhook
from nodgate_bot.sandbox.slack.text import visible_texts
from nodgate_engine.calls import Reply
from nodgate_engine.passages import FORMATS_VALUES
from nodgate_engine.values import dump_json
from tests.support.markdown import SAMPLES, assert_harmless, sample

HEADING = "# Report\n\n"
"""Without any formatting, a value would go as text."""


@pytest.fixture
async def deliver(lite):
    """Sends every part of a call, and fails unless each is taken."""
    registry = cache(lambda: ConnectorRegistry(load_config(lite.write_config()), session, time.time))

    async def deliver(x, *, via="other", change=str, **params):
        call = registry().prepare(via, "http", {"method": "POST"} | params, {"x": x, FORMATS_VALUES: True})
        call = call.model_copy(update={"bodies": tuple(map(change, call.bodies))})
        for part in range(len(call.bodies)):
            reply = await registry().send(call, part, "op_1", 10, None)
            assert reply.verdict == "succeeded", reply

    async with new_session() as session:
        yield deliver


def simpler(body):
    """What is sent once Slack has refused the blocks."""
    return SlackWebhook().simpler(body, Reply(verdict="refused", response={"data": "invalid_blocks"})) or body


@pytest.mark.parametrize("change", [str, simpler])
async def test_on_slack(lite, deliver, change):
    lite.write_config(connectors={"other": {"type": "slack-webhook", "url": lite.slack.webhook_url("C0OPS")}})
    for seed in range(SAMPLES):
        source = HEADING + sample(seed)
        before = len(lite.slack.messages("C0OPS"))

        await deliver(source, body={"text": "{{ x }}"}, change=change)

        parts = lite.slack.messages("C0OPS")[before:]
        assert [each for part in parts for each in part.pinged + part.fetched] == [], seed
        assert not any("<" in part.text for part in parts), seed
        links = [link for part in parts for link in part.hyperlinks]
        assert_harmless(source, "\n".join(visible_texts([part.blocks for part in parts])), links)


@pytest.mark.parametrize("dialect", ["markdown", "markdown_v2"])
async def test_in_a_wecom_group(lite, deliver, dialect):
    lite.wecom.rate_limits = False
    for seed in range(SAMPLES):
        source = HEADING + sample(seed)
        before = len(lite.wecom.group())

        await deliver(source, via="group", body={"msgtype": dialect, dialect: {"content": "{{ x }}"}})

        assert_harmless_on_wecom(source, lite.wecom.group()[before:], 4096)


async def test_from_a_wecom_app(lite, send, deliver):
    wecom = lite.wecom
    wecom.rate_limits = False
    lite.write_config(connectors={"other": {"url": wecom.api_url}})
    signed_in = await send(method="GET", path="/gettoken", query={"corpid": wecom.corp_id, "corpsecret": wecom.secret})
    query = {"access_token": signed_in.response["data"]["access_token"]}
    body = {"touser": "LiNa", "agentid": wecom.agent_id, "msgtype": "markdown", "markdown": {"content": "{{ x }}"}}
    for seed in range(SAMPLES):
        source = HEADING + sample(seed)
        before = len(wecom.inbox("LiNa"))

        await deliver(source, path="/message/send", query=query, body=body)

        assert_harmless_on_wecom(source, wecom.inbox("LiNa")[before:], 2048)


async def test_in_a_feishu_group(lite):
    async with new_session() as session:
        for seed in range(SAMPLES):
            source = sample(seed)
            before = len(lite.feishu.group())

            for part in CustomBot().messages(parse(source)):
                body = dump_json(part.message).encode()
                async with session.post(
                    lite.feishu.webhook_url(), data=body, headers={"Content-Type": "application/json"}
                ) as reply:
                    assert (await reply.json())["code"] == 0, seed

            assert_harmless_on_feishu(source, lite.feishu.group()[before:])


async def test_from_a_feishu_app(lite):
    settings = load_config(lite.write_config(**lite.feishu_config())).platforms["feishu"]
    async with new_session() as session:
        api = FeishuClient(settings, session)
        for seed in range(SAMPLES):
            source = sample(seed)
            before = len(lite.feishu.messages("oc_ops"))

            for part in Conversation("oc_ops").messages(parse(source)):
                body = {"receive_id": "oc_ops", "msg_type": "interactive", "content": dump_json(part.message["card"])}
                assert len(dump_json(body).encode()) < 24_000, seed
                await api.call("POST", "im/v1/messages", body, receive_id_type="chat_id")

            assert_harmless_on_feishu(source, lite.feishu.messages("oc_ops")[before:])


def assert_harmless_on_feishu(source, parts):
    readings = [part.reading for part in parts]
    assert [each for reading in readings for each in reading.pinged + reading.tags + reading.images] == []
    links = [link for reading in readings for link in reading.hyperlinks]
    assert_harmless(source, "\n".join(reading.shown for reading in readings), links)


def assert_harmless_on_wecom(source, parts, limit):
    assert [name for part in parts for name in part.notified] == []
    assert max(len(part.content.encode()) for part in parts) <= limit
    assert_harmless(source, "\n".join(part.shown for part in parts), [each for p in parts for each in p.hyperlinks])
