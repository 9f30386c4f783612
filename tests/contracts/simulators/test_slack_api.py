import pytest
from slack_sdk.errors import SlackApiError
from slack_sdk.webhook.async_client import AsyncWebhookClient

from tests.contracts.simulators.slack_kit import actions, button, error_of, plain, section

METADATA = {"event_type": "card", "event_payload": {"id": "d1"}}


async def test_update_without_blocks_removes_them_and_keeps_metadata(slack, client):
    posted = await client.chat_postMessage(channel="U0ANN", text="Go?", blocks=[actions(button())], metadata=METADATA)
    [message] = slack.messages("U0ANN")
    assert list(message.buttons) == ["approve"]
    assert await error_of(client.chat_update(channel="U0ANN", ts=message.ts, text="x")) == "channel_not_found"
    where = {"channel": posted["channel"], "ts": posted["ts"]}
    assert await error_of(client.chat_update(**where, text="x" * 4001)) == "msg_too_long"
    await client.chat_update(**where, text="Done")
    assert (message.visible_text, message.buttons, message.metadata) == ("Done", {}, METADATA)
    assert [edit.text for edit in message.edits] == ["Go?"]


@pytest.mark.parametrize(
    ("blocks", "error"),
    [
        ([section("😀" * 1500)], None),
        ([section("😀" * 1501)], "invalid_blocks"),
        ([section("")], "invalid_blocks"),
        ([section("x", emoji=False)], "invalid_blocks"),
        ([{"type": "divider"}] * 51, "invalid_blocks"),
        ([{"type": "divider", "block_id": "a"}] * 2, "invalid_blocks"),
        ([{"type": "header", "text": {"type": "mrkdwn", "text": "x"}}], "invalid_blocks"),
        ([{"type": "context", "elements": []}], "invalid_blocks"),
        ([actions(button(), button())], "invalid_blocks"),
        ([actions(button(value="x" * 2001))], "invalid_blocks"),
        ([actions(button(style="default"))], "invalid_blocks"),
        ([actions(button(confirm={"title": plain("Sure?")}))], "invalid_blocks"),
        ([section("x" * 3000)] * 4, "msg_blocks_too_long"),
    ],
)
async def test_block_kit_limits(client, blocks, error):
    assert await error_of(client.chat_postMessage(channel="C0OPS", text="x", blocks=blocks)) == error


@pytest.mark.parametrize(
    ("block", "live"),
    [
        (section("<!channel> <https://a.example|docs>"), ["<!channel>", "<https://a.example|docs>"]),
        (section("@here https://a.example #ops"), ["<!here>", "<https://a.example>", "<#ops>"]),
        (section("@here &lt;!here&gt; <@U0ANN>", verbatim=True), ["<@U0ANN>"]),
        ({"type": "section", "text": plain("<!channel> https://a.example")}, []),
        ({"type": "markdown", "text": "[docs](https://a.example)"}, ["<https://a.example|docs>"]),
    ],
)
async def test_live_mentions_and_links(slack, client, block, live):
    await client.chat_postMessage(channel="C0OPS", text="x", blocks=[block])
    assert slack.messages("C0OPS")[0].live == live


async def test_text_is_rewritten_and_silently_cut(slack, client):
    posted = await client.chat_postMessage(channel="C0OPS", text="a & b https://a.example")
    assert posted["message"]["text"] == "a &amp; b <https://a.example>"
    await client.chat_postMessage(channel="C0OPS", text="x" * 40_001)
    linked, long = slack.messages("C0OPS")
    assert (linked.fetched, len(long.text), len(slack.warnings)) == (["https://a.example"], 40_000, 1)


async def test_token_scopes_and_membership(slack, client):
    slack.add_channel("C0FAR", "far", member=False)
    assert await error_of(client.chat_postMessage(channel="C0FAR", text="x")) == "not_in_channel"
    slack.scopes = {"chat:write", "chat:write.public"}
    assert await error_of(client.chat_postMessage(channel="C0FAR", text="x")) is None
    assert await error_of(client.users_info(user="U0ANN")) == "missing_scope"
    assert await error_of(client.conversations_history(channel="C0OPS")) == "missing_scope"
    slack.bot_token = "xoxb-rotated"
    assert await error_of(client.auth_test()) == "invalid_auth"


async def test_directory(slack, client):
    slack.groups["S01"] = ["U0ANN"]
    slack.users["U0ANN"].guest = True
    assert (await client.usergroups_users_list(usergroup="S01"))["users"] == ["U0ANN"]
    assert (await client.users_info(user="U0ANN"))["user"]["is_restricted"]
    assert (await client.users_info(user="U0OUT"))["user"]["team_id"] == "T0OTHER"
    assert (await client.conversations_open(users="U0ANN"))["channel"]["id"] == "D0ANN"
    assert (await client.conversations_info(channel="C0OPS"))["channel"]["is_member"]
    slack.users["U0ANN"].deleted = True
    assert await error_of(client.conversations_open(users="U0ANN")) == "user_disabled"


async def test_history_and_replies_page(slack, client):
    stamps = [(await client.chat_postMessage(channel="C0OPS", text="x", metadata=METADATA))["ts"] for _ in range(4)]
    for text in "ab":
        await client.chat_postMessage(channel="C0OPS", text=text, thread_ts=stamps[0])
    slack.page_size = 2
    pages = await client.conversations_history(channel="C0OPS", oldest=stamps[0])
    listed = [message async for page in pages for message in page["messages"]]
    assert [message["ts"] for message in listed] == stamps[:0:-1]
    assert listed[0]["metadata"] == {"event_type": "card"}
    pages = await client.conversations_replies(channel="C0OPS", ts=stamps[0], include_all_metadata=True)
    listed = [message async for page in pages for message in page["messages"]]
    assert ([message["text"] for message in listed], listed[0]["metadata"]) == (["x", "a", "b"], METADATA)
    assert await error_of(client.conversations_history(channel="C0OPS", cursor="x")) == "invalid_cursor"


async def test_upload_lands_in_the_thread(slack, client):
    posted = await client.chat_postMessage(channel="C0OPS", text="x")
    await client.files_upload_v2(channel="C0OPS", thread_ts=posted["ts"], filename="a.md", content="周报")
    assert slack.files[0].content.decode() == "周报"
    assert slack.thread(slack.messages("C0OPS")[0])[0].files == slack.files


async def test_form_arguments_and_webhook(slack, http):
    form = {"token": slack.bot_token, "channel": "C0OPS", "text": "form", "blocks": '[{"type": "divider"}]'}
    async with http.post(f"{slack.api_url}chat.postMessage", data=form) as response:
        assert (await response.json())["ok"]
    hook = AsyncWebhookClient(slack.webhook_url("C0OPS"))
    assert (await hook.send(text="hook")).body == "ok"
    refused = await hook.send_dict({"text": ""})
    assert (refused.status_code, refused.body) == (400, "no_text")
    assert [message.text for message in slack.messages("C0OPS")] == ["form", "hook"]


async def test_rate_limits(slack, client, clock):
    slack.groups["S01"] = []
    for _ in range(10):
        await client.chat_postMessage(channel="C0OPS", text="x")
    with pytest.raises(SlackApiError) as caught:
        await client.chat_postMessage(channel="C0OPS", text="x")
    assert (caught.value.response.status_code, caught.value.response.headers["Retry-After"]) == (429, "1")
    clock.time += 1
    await client.chat_postMessage(channel="C0OPS", text="x")
    errors = [await error_of(client.usergroups_users_list(usergroup="S01")) for _ in range(21)]
    assert errors == [None] * 20 + ["ratelimited"]
    slack.rate_limits = False
    await client.chat_postMessage(channel="C0OPS", text="x")
