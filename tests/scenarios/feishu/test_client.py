"""The client keeps one token, and sorts each failure into "try later" or "refused"."""

import asyncio

import pytest
from aiohttp import web

from nodgate_bot.platforms.feishu.client import Busy, RateLimited, Refused, failure_in, segment
from nodgate_bot.sandbox.feishu.api import Endpoint
from nodgate_bot.sandbox.feishu.tenant import FeishuError
from nodgate_bot.sandbox.server import Answer
from nodgate_engine.errors import TryLater

CHAT = "im/v1/chats/oc_ops"


def serve(app, handle):
    """Add the endpoint `test`."""
    app.feishu.endpoints.append(Endpoint("test", "GET", "test", lambda tenant, request: handle(request)))


async def test_calls_at_once_share_one_token(app):
    await asyncio.gather(*(app.api.call("GET", CHAT) for _ in range(10)))

    assert len(app.feishu.calls_to("token")) == 1


async def test_calls_at_once_share_one_failure_to_get_a_token(app):
    app.feishu.faults.add("token", "http")

    results = await asyncio.gather(*(app.api.token() for _ in range(3)), return_exceptions=True)

    assert [type(each) for each in results] == [TryLater] * 3
    assert await app.api.token()


async def test_the_token_is_renewed_with_25_minutes_left(app):
    first = await app.api.token()
    app.clock.ahead += 94 * 60
    assert (await app.api.token(), len(app.feishu.calls_to("token"))) == (first, 1)

    app.clock.ahead += 2 * 60
    assert await app.api.token() != first


async def test_a_failed_renewal_leaves_the_old_token_in_use_until_it_ends(app):
    first = await app.api.token()
    app.feishu.faults.add("token", "http", times=None)
    app.clock.ahead += 100 * 60
    assert [await app.api.token(), await app.api.token(), len(app.feishu.calls_to("token"))] == [first, first, 2]

    app.clock.ahead += 20 * 60
    with pytest.raises(TryLater):
        await app.api.token()


async def test_a_revoked_token_is_replaced_once_for_all_who_met_it(app):
    await app.api.token()
    app.feishu.tokens.clear()

    await asyncio.gather(*(app.api.call("GET", CHAT) for _ in range(5)))

    assert len(app.feishu.calls_to("token")) == 2


@pytest.mark.parametrize("code", [99991661, 99991663, 99991665])
async def test_a_token_code_brings_one_retry_and_no_more(app, code):
    app.feishu.faults.add("chat", "error", times=None, code=code)

    with pytest.raises(TryLater, match="did not accept a token"):
        await app.api.call("GET", CHAT)
    assert len(app.feishu.calls_to("chat")) == 2


async def test_a_wrong_secret_is_named_and_not_tried_at_every_call(app):
    right, app.feishu.app_secret = app.feishu.app_secret, "rotated"
    for _ in range(3):
        with pytest.raises(Refused, match=r"10014.*check `feishu.app_id` and `feishu.app_secret`"):
            await app.api.call("GET", CHAT)
    assert len(app.feishu.calls_to("token")) == 1

    app.feishu.app_secret = right
    app.clock.ahead += 31
    assert await app.api.call("GET", CHAT)


async def test_an_endpoint_over_its_rate_is_left_alone_for_as_long_as_feishu_asks(app):
    serve(app, lambda request: FeishuError(99991400, "limit", 429, {"X-Ogw-Ratelimit-Reset": "40"}).answer())
    waits = []
    for _ in range(3):
        with pytest.raises(RateLimited) as limited:
            await app.api.call("GET", "test")
        waits.append(round(limited.value.after, -1))
        app.clock.ahead += 30

    assert (waits, len(app.feishu.calls_to("test"))) == ([40, 10, 40], 2)


@pytest.mark.parametrize(
    ("status", "code", "said", "kind", "words"),
    [
        (400, 99991400, "", RateLimited, "limiting the rate"),
        (429, None, "", RateLimited, "limiting the rate"),
        (400, 230020, "", Busy, "this chat"),
        (400, 230049, "", Busy, "still sending"),
        (400, 230099, "ErrCode: 11310; ErrMsg: card action is lock", Busy, "locked"),
        (400, 230099, "ErrCode: 11310; ErrMsg: element exceeds the limit", Refused, "exceeds"),
        (500, 2200, "", TryLater, "HTTP 500"),
        (404, None, "", TryLater, "check `feishu.api_url`"),
        (429, 99991403, "", Refused, "monthly quota"),
        (400, 99991672, "needs im:resource", Refused, "im:resource'; give the app that scope"),
        (200, 230002, "", Refused, "add the bot to the group"),
    ],
)
def test_a_failure_is_sorted_by_its_code_whatever_the_status(status, code, said, kind, words):
    failure = failure_in("a call", status, {}, {"code": code, "msg": said})

    assert type(failure) is kind
    assert words in str(failure)


@pytest.mark.parametrize("field", ["msg", "error_description"])
async def test_an_error_quotes_neither_the_token_nor_the_secret(app, field):
    serve(app, lambda request: Answer({"code": 20002, field: f"bad {request.token} {app.feishu.app_secret}"}))

    with pytest.raises(Refused) as refusal:
        await app.api.call("GET", "test")

    shown = f"{refusal.value} {refusal.value.said}"
    assert await app.api.token() not in shown
    assert app.feishu.app_secret not in shown


async def test_a_redirect_is_not_followed(app):
    serve(app, lambda request: Answer("", web.HTTPFound.status_code, {"Location": app.feishu.api_url + CHAT}))

    with pytest.raises(TryLater, match="HTTP 302"):
        await app.api.call("GET", "test")
    assert app.feishu.calls_to("chat") == []


@pytest.mark.parametrize("chat", ["..", "oc_ops?a=1", "oc_ops#"])
async def test_an_id_stays_one_part_of_its_path(app, chat):
    with pytest.raises(Refused):
        await app.api.call("GET", f"im/v1/chats/{segment(chat)}")

    assert app.feishu.calls_to("chat")[0].arguments["chat_id"] == chat


async def test_every_page_is_read(app):
    members = [each["member_id"] async for each in app.api.pages(f"{CHAT}/members", page_size=2)]

    assert members == app.feishu.chats["oc_ops"].members
    assert len(app.feishu.calls_to("chat_members")) > 1


@pytest.mark.parametrize("token", [None, "again"])
async def test_a_list_whose_pages_do_not_end_is_not_taken_for_whole(app, token):
    serve(app, lambda request: {"items": [], "has_more": True, "page_token": token})

    with pytest.raises(TryLater, match="to their end"):
        [each async for each in app.api.pages("test")]
    assert len(app.feishu.calls_to("test")) <= 2
