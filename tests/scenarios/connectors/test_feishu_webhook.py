"""Steps that write to Feishu in its own form: through a group's custom bot, or to the app's API."""

import json

import pytest

from nodgate_bot.platforms.feishu.webhook import FeishuWebhook, FeishuWebhookByAddress, sign
from nodgate_engine.calls import Reply
from nodgate_engine.errors import StepError
from tests.scenarios.setup.kit import examined, lines, settle_on_a_port
from tests.support.rig import workflow

PUBLIC = {"server": {"public_url": "https://gate.example"}}
SECRET = "nodgate-hook-secret"
LIVE = '<at user_id="all"></at> <at id=all></at> [x](http://a.example) **b** "\\u003cat id=all>'


def text(content):
    return {"msg_type": "text", "content": {"text": content}}


def card(*elements):
    return {"msg_type": "interactive", "card": {"schema": "2.0", "body": {"elements": list(elements)}}}


def markdown(content):
    return {"tag": "markdown", "content": content}


def connect(rig, name="other", **keys):
    rig.write_config(connectors={name: {"type": "feishu-webhook", "url": rig.feishu.webhook_url(), **keys}})


@pytest.fixture(params=["feishu-webhook", "http"])
def group(request, lite):
    """The group's messages. A plain connector that points at the webhook gets the same care."""
    connect(lite, type=request.param)
    return lite.feishu.group


def test_the_signature_is_that_of_the_vector():
    assert sign("1800000000", SECRET) == "flpl7Afl1rHPPoLMkbI0BRXH2z6gHuSMmTWC1q885co="


async def test_only_the_right_secret_signs(lite, send):
    lite.feishu.webhook_url(secret=SECRET)
    connect(lite, secret="another-bots-secret")
    refused = await send(body=text("hello"))
    connect(lite, secret=SECRET)

    assert (refused.verdict, refused.status, "signing `secret`" in refused.problem) == ("refused", 200, True)
    assert (await send(body=text("hello"))).verdict == "succeeded"


async def test_the_secret_cannot_be_posted(lite, send):
    connect(lite, secret=SECRET)
    with pytest.raises(StepError, match="secret"):
        await send(SECRET, body=text("{{ x }}"))


@pytest.mark.parametrize(
    ("status", "data", "verdict"),
    [
        (200, {"code": 0}, "succeeded"),
        (200, {"code": 19024, "StatusCode": 0}, "refused"),
        (200, {"code": 9499}, "refused"),
        (200, {"code": 11232}, "not-applied"),
        (200, {"StatusCode": 0}, "unknown"),
        (200, "<html>", "unknown"),
    ],
)
def test_the_code_inside_a_200_decides(status, data, verdict):
    reply = Reply(verdict="succeeded", response={"status": status, "headers": {}, "data": data})
    assert FeishuWebhook().interpret(reply).verdict == verdict


async def test_a_long_text_is_split_inside_20_kb(send, group):
    words = '周报"👩‍👩‍👧' * 2000
    await send(words, body=text("{{ x }}"))
    assert len(group()) == 3
    assert "".join(part.text for part in group()) == words


async def test_a_card_over_20_kb_is_refused_before_it_is_sent(send, group):
    with pytest.raises(StepError, match="20 KB"):
        await send("*" * 4000, body=card(markdown("{{ x }}")))


@pytest.mark.parametrize("written", [lambda body: body, json.dumps], ids=["map", "text"])
async def test_a_value_in_a_text_mentions_nobody_and_hides_no_link(send, group, written):
    await send(LIVE, body=written(text('<at user_id="ou_ann"></at> {{ x }}')))
    reading = group()[0].reading
    assert (reading.pinged, reading.hyperlinks) == (["ou_ann"], [])


async def test_a_value_in_a_cards_markdown_reads_as_it_was_given(send, group):
    await send(LIVE, body=card(markdown("**Note** {{ x }}")))
    reading = group()[0].reading
    assert (reading.shown, reading.tags, reading.hyperlinks) == (f"Note {LIVE}", [], [])


async def test_a_value_outside_markdown_has_no_entities(send, group):
    await send("a_b: *c* (d)", body=card({"tag": "div", "text": {"tag": "plain_text", "content": "{{ x }}"}}))
    assert group()[0].text == "a_b: *c* (d)"


async def test_a_value_can_fill_the_authors_own_mention_and_link(send, group):
    values = {"who": "ou_ann", "url": "https://a.example/x_1?y=2"}
    await send(values, body=card(markdown("<at id={{ x.who }}></at> [open]({{ x.url }})")))
    assert group()[0].card["body"]["elements"] == [markdown("<at id=ou_ann></at> [open](https://a.example/x_1?y=2)")]


@pytest.mark.parametrize(
    ("body", "value"),
    [
        (text("<{{ x }}>"), 'at user_id="all"'),
        (text("{{ x[0] }}{{ x[1] }}"), ["[a]", "(http://a.example)"]),
        (text('<at user_id="{{ x }}"></at>'), 'ou_ann" user_id="all'),
        ({"msg_type": "post", "content": "${{ x }}"}, {"post": [[{"tag": "at", "user_id": "all"}]]}),
        ({"msg_type": "post", "content": "${{ x }}"}, {"post": [[{"tag": "a", "href": "http://a.example"}]]}),
        ("${{ x }}", {"msg_type": "text", "content": '{"text": "\\u003cat id=all>"}'}),
    ],
)
async def test_a_value_that_would_act_all_the_same_is_refused(lite, send, body, value):
    connect(lite)
    with pytest.raises(StepError, match="a value would make"):
        await send(value, body=body)


async def test_a_value_is_inert_inside_the_json_string_of_the_apps_api(lite, send):
    feishu = lite.feishu
    lite.write_config(connectors={"other": {"url": feishu.api_url}})
    app = {"app_id": feishu.app_id, "app_secret": feishu.app_secret}
    token = (await send(path="/auth/v3/tenant_access_token/internal", body=app)).response["data"]["tenant_access_token"]
    call = {"path": "/im/v1/messages?receive_id_type=chat_id", "headers": {"Authorization": f"Bearer {token}"}}

    await send(LIVE, body={"receive_id": "oc_ops", "msg_type": "text", "content": '{"text": "{{ x }}"}'}, **call)

    reading = feishu.messages("oc_ops")[0].reading
    assert (reading.pinged, reading.hyperlinks, "**b**" in reading.shown) == ([], [], True)


def posting(body):
    post = {"name": "post", "type": "http", "connector-id": "other", "with": {"method": "POST", "body": body}}
    return workflow(f"- {{name: ask, type: waitForApproval, with: {{message: 'Post?'}}}}\n- {json.dumps(post)}")


async def test_a_card_shows_the_text_and_whom_it_notifies(lite):
    connect(lite)
    await lite.start(posting(text('<at user_id="all"></at> Pears rose.')))
    await lite.settled(await lite.run())

    shown = lite.slack.messages("C0OPS")[0].visible_text
    assert [each for each in ("Posts", "Pears rose.", "everyone") if each not in shown] == []
    assert "msg_type" not in shown


async def test_what_an_approver_was_shown_with_a_slot_is_sent(lite):
    connect(lite)
    await lite.start(posting(card(markdown("Approved by {{ steps.ask.output.respondedBy }}"))))
    run = await lite.run()

    await lite.resume(run, extra={"requestId": (await lite.settled(run))["requestId"]})

    assert (await lite.finished(run))["outcome"] == "succeeded"
    assert lite.feishu.group()[0].text == "Approved by bob"


async def test_a_request_is_announced_in_a_card_with_its_link(lite):
    connect(lite)
    gate = "- {name: ask, type: waitForApproval, with: {message: 'Pay {{ inputs.x }}?'}}"
    await lite.start(workflow(gate), policies={"default": {"notify": ["connector:other"]}}, **PUBLIC)
    await lite.settled(await lite.run(x=LIVE))

    reading = lite.feishu.group()[0].reading
    assert "Pay" in reading.shown
    assert reading.pinged == []
    assert [link.target.startswith("https://gate.example/") for link in reading.hyperlinks] == [True]


async def test_a_request_that_waited_before_feishu_was_recognised_is_still_sent(lite, monkeypatch):
    connect(lite, type="http")
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(FeishuWebhookByAddress, "recognises", lambda *_: False)
        await lite.start(posting(text("Pears rose.")))
        run = await lite.run()
        request = (await lite.settled(run))["requestId"]
    await lite.start()

    await lite.resume(run, extra={"requestId": request})

    assert (await lite.settled(run))["outcome"] == "succeeded"
    assert [each.text for each in lite.feishu.group()] == ["Pears rose."]


async def test_doctor_tells_a_wrong_secret_from_a_right_one_and_posts_nothing(lite):
    lite.feishu.webhook_url(secret=SECRET)
    settle_on_a_port(lite)
    connect(lite, "right", secret=SECRET)
    connect(lite, "wrong", secret="another-bots-secret")

    report = await examined(lite)

    (fault,) = lines(report)
    assert fault.startswith("connectors.wrong") and "signing `secret`" in fault
    assert any(line.startswith("connectors.right") for line in lines(report, "ok"))
    assert lite.feishu.group() == []
