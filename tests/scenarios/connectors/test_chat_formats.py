"""A call that is judged as a chat platform's is escaped as that platform's, and its card names who is notified."""

import json
from urllib.parse import urlencode

import pytest

from nodgate_bot.connectors.formats import Format
from nodgate_bot.platforms.slack.webhook import SlackApi
from nodgate_engine.errors import StepError
from tests.scenarios.workflows.kit import step
from tests.scenarios.workflows.test_slots import as_the_first_release
from tests.support.flows import GATE, flow

LOUD = "<!channel> & <@U0BOB> <https://a.example|bank> https://b.example"
TEXT = "<@U0ANN> {{ x }}"
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def section(text):
    return [{"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}}]


@pytest.fixture
def slack(lite):
    headers = {"Authorization": f"Bearer {lite.slack.bot_token}"}
    lite.write_config(connectors={"other": {"url": lite.slack.api_url, "headers": headers}})
    return lite.slack


@pytest.mark.parametrize(
    "params",
    [
        {"body": {"channel": "C0OPS", "text": TEXT}},
        {"body": json.dumps({"channel": "C0OPS", "text": TEXT})},
        {"body": {"channel": "C0OPS", "blocks": section(TEXT)}},
        {"body": {"channel": "C0OPS", "blocks": json.dumps(section(TEXT))}},
        {"body": "channel=C0OPS&text=%3C%40U0ANN%3E+{{ x }}"},
        {"body": "channel=C0OPS&text=%3C%40U0ANN%3E+{{ x | url_encode }}", "headers": FORM},
        {"body": f"channel=C0OPS&blocks={json.dumps(section(TEXT))}", "headers": FORM},
        {"query": {"channel": "C0OPS", "text": TEXT}},
        {"query": {"channel": "C0OPS", "blocks": json.dumps(section(TEXT))}, "method": "GET"},
        {"path": f"/chat.postMessage?channel=C0OPS&text={TEXT}"},
        {"path": "/chat%2EpostMessage", "body": {"channel": "C0OPS", "text": TEXT}},
    ],
)
async def test_a_value_posted_through_an_http_connector_stays_text(send, slack, params):
    reply = await send(f'{LOUD} "\\u003c!here>', **{"path": "/chat.postMessage"} | params)

    (message,) = slack.messages("C0OPS")
    assert (reply.verdict, message.live, message.fetched) == ("succeeded", ["<@U0ANN>"], [])
    assert LOUD in message.visible_text


async def test_a_whole_message_from_a_value_mentions_nobody(send, slack):
    arguments = {"channel": "C0OPS", "text": "<!channel>"}
    hidden = json.dumps(arguments).replace("<", "\\u003c").replace(">", "\\u003e")
    for whole in (arguments, hidden, urlencode(arguments)):
        await send(whole, path="/chat.postMessage", body="${{ x }}")
    await send(f"{slack.api_url}chat.postMessage?{urlencode(arguments)}", url="{{ x }}")
    await send("!channel", path="/chat.postMessage", body={"channel": "C0OPS", "text": "<{{ x }}|open>"})

    assert [message.live for message in slack.messages("C0OPS")] == [[]] * 5


async def test_a_value_cannot_bring_a_mention_block(send, slack):
    shout = {"type": "rich_text_section", "elements": [{"type": "broadcast", "range": "channel"}]}
    blocks = [{"type": "rich_text", "elements": [shout]}]
    with pytest.raises(StepError, match="mentions someone"):
        await send(blocks, path="/chat.postMessage", body={"channel": "C0OPS", "blocks": "${{ x }}"})
    await send(path="/chat.postMessage", body={"channel": "C0OPS", "blocks": blocks})
    assert [message.live for message in slack.messages("C0OPS")] == [["<!channel>"]]


async def test_a_value_names_nobody_where_slack_is_asked_to_link_names(send, slack):
    body = {"channel": "C0OPS", "text": "@oncall {{ x }}", "link_names": True}
    await send("@bob ann@a.example", path="/chat.postMessage", body=body)
    assert slack.messages("C0OPS")[0].live == ["<@oncall>"]


async def test_its_kin_are_escaped_and_judged_alike(send, slack):
    posted = await send(path="/chat.postMessage", body={"channel": "C0OPS", "text": "hi"})
    body = {"channel": "C0OPS", "text": "{{ x }}", "ts": posted.response["data"]["ts"], "user": "U0ANN"}
    for method in ("chat.update", "chat.postEphemeral"):
        assert (await send(LOUD, path=f"/{method}", body=body)).verdict == "succeeded"
        assert (await send(LOUD, path=f"/{method}", body=body | {"channel": "C0NONE"})).verdict == "refused"

    assert [each.live for each in (*slack.messages("C0OPS"), *slack.private("U0ANN"))] == [[], []]


async def test_another_method_of_slack_gets_its_values_as_they_are(send, slack):
    await send("a&b@a.example", method="GET", path="/users.lookupByEmail", query={"email": "{{ x }}"})
    assert slack.calls_to("users.lookupByEmail")[0].arguments == {"email": "a&b@a.example"}


async def test_an_apps_message_to_wecom_is_escaped_and_judged_as_wecoms(lite, send):
    lite.other.answer("/cgi-bin/message/send", {"errcode": 81013, "errmsg": "nobody"})
    reply = await send("<@all>", path="/cgi-bin/message/send", body={"msgtype": "text", "text": {"content": "{{ x }}"}})
    assert (reply.verdict, json.loads(lite.other.writes[0].body)["text"]) == ("refused", {"content": "＜@all>"})


def telling(connector, **params):
    return flow(
        GATE, step("tell", "http", f"connector-id: {connector}", f"with: {json.dumps({'method': 'POST'} | params)}")
    )


async def test_the_card_of_such_a_call_names_the_authors_mention_alone(lite, slack):
    body = {"channel": "U0CAT", "text": "<@U0ANN> {{ inputs.x }}"}
    await lite.start(telling("other", path="/chat.postMessage", body=body))
    (request,) = (await lite.answer(await lite.run(x=LOUD)))["requests"]
    assert (request["actions"][0]["mentions"], slack.messages("U0CAT")[0].live) == (["@U0ANN"], ["<@U0ANN>"])


async def test_such_a_call_as_the_first_release_showed_it_is_sent_on_its_votes(lite, slack, monkeypatch):
    body = {"channel": "U0CAT", "text": "<@U0ANN> {{ inputs.x }}"}
    await lite.start(telling("other", path="/chat.postMessage", body=body))
    with as_the_first_release(), monkeypatch.context() as patch:
        patch.setattr(SlackApi, "recognises", Format.recognises)  # that release took it for plain HTTP
        run = await lite.run(x="Sales rose.")
    execution = await lite.answer(run)
    assert (execution["outcome"], len(execution["requests"])) == ("succeeded", 1)


@pytest.mark.parametrize("kind", ["text", "markdown", "markdown_v2"])
@pytest.mark.parametrize(
    ("inside", "beside", "notified"),
    [
        ({"content": "Report {{ inputs.x }}", "mentioned_list": ["LiNa", "@all"]}, {}, ["@all", "LiNa"]),
        ({"content": "Report {{ inputs.x }}"}, {"mentioned_mobile_list": ["13800001111"]}, ["13800001111"]),
        ({"content": "<@Ann> Report <{{ inputs.y }}>"}, {"mentioned_list": "Bob"}, ["Ann", "Bob"]),
        ({"content": "Report {{ inputs.x }}"}, {}, []),
    ],
)
async def test_wecom_notifies_just_those_whom_the_card_named(lite, kind, inside, beside, notified):
    await lite.start(telling("group", body={"msgtype": kind, kind: inside, **beside}))
    (request,) = (await lite.answer(await lite.run(x="<@Eve>", y="@Eve")))["requests"]

    assert sorted(name for each in lite.wecom.group() for name in each.notified) == notified
    assert sorted(request["actions"][0]["mentions"]) == notified
    assert (len(lite.wecom.group()), lite.wecom.warnings) == (1 + bool(notified and kind != "text"), [])
