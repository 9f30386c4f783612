"""The Feishu simulator's tokens, messages, chats and rates."""

import json

import aiohttp
import pytest

from tests.contracts.simulators.feishu_kit import APPROVED, DAY, REQUEST, body, card, div


async def codes(times, call):
    return [(await call(number))["code"] for number in range(times)]


async def test_a_token_is_repeated_until_its_last_half_hour_and_then_both_work(feishu_app, clock):
    first = feishu_app.token
    clock.time += 5400
    assert await feishu_app.log_in() == {"code": 0, "msg": "ok", "tenant_access_token": first, "expire": 1800}
    clock.time += 1
    assert (await feishu_app.log_in())["tenant_access_token"] != first
    await feishu_app.post()
    feishu_app.token = first
    await feishu_app.post()
    clock.time += 1800
    assert (await feishu_app.send())["code"] == 99991663


@pytest.mark.parametrize(("wrong", "code"), [({"app_id": "cli_other"}, 10003), ({"app_secret": "other"}, 10014)])
async def test_wrong_credentials_are_refused_under_http_200(feishu_app, wrong, code):
    assert ((await feishu_app.log_in(**wrong))["code"], feishu_app.response.status) == (code, 200)
    assert (await feishu_app.send())["code"] == 99991661


async def test_the_record_of_calls_holds_no_secret(feishu, feishu_app):
    assert feishu.calls_to("token")[0].arguments == {"app_id": feishu.app_id}


@pytest.mark.parametrize(
    ("setting", "value", "code"),
    [
        ("app_enabled", False, 99991662),
        ("allows_our_address", False, 99991401),
        ("bot_enabled", False, 230006),
        ("calls_left", 0, 99991403),
    ],
)
async def test_an_app_that_is_not_set_up_cannot_send(feishu, feishu_app, setting, value, code):
    setattr(feishu, setting, value)
    assert (await feishu_app.send())["code"] == code
    assert feishu.sent == {}


async def test_each_call_spends_the_quota(feishu, feishu_app):
    feishu.calls_left = 2
    assert await codes(3, lambda _: feishu_app.send()) == [0, 0, 99991403]


@pytest.mark.parametrize(
    ("verb", "path", "scope"),
    [
        ("POST", "im/v1/messages", "im:message:send_as_bot"),
        ("POST", "im/v1/messages/om_1/reply", "im:message:send_as_bot"),
        ("PATCH", "im/v1/messages/om_1", "im:message:send_as_bot"),
        ("DELETE", "im/v1/messages/om_1", "im:message:send_as_bot"),
        ("POST", "interactive/v1/card/update", "im:message:send_as_bot"),
        ("POST", "im/v1/images", "im:resource"),
        ("POST", "im/v1/files", "im:resource"),
        ("GET", "im/v1/chats", "im:chat:readonly"),
        ("GET", "im/v1/chats/oc_ops", "im:chat:readonly"),
        ("GET", "im/v1/chats/oc_ops/members", "im:chat:readonly"),
        ("GET", "tenant/v2/tenant/query", "tenant:tenant:readonly"),
    ],
)
async def test_a_call_without_its_scope_is_told_which(feishu, feishu_app, verb, path, scope):
    feishu.scopes.remove(scope)
    refusal = await feishu_app.call(verb, path)
    assert (refusal["code"], scope in refusal["msg"]) == (99991672, True)


async def test_a_user_id_needs_its_own_scope(feishu, feishu_app):
    feishu.scopes.remove("contact:user.employee_id:readonly")
    assert (await feishu_app.send(to="ann", kind="user_id"))["code"] == 99991672
    assert (await feishu_app.call("GET", "im/v1/chats/oc_ops/members?member_id_type=user_id"))["code"] == 99991672


@pytest.mark.parametrize(
    ("kind", "to"), [("open_id", "ou_ann"), ("union_id", "on_ann"), ("user_id", "ann"), ("email", "ann@example.com")]
)
async def test_a_person_is_reached_by_any_of_their_ids(feishu, feishu_app, kind, to):
    sent = await feishu_app.send(to=to, kind=kind)
    (message,) = feishu.cards("ou_ann")
    assert (sent["data"]["message_id"], sent["data"]["create_time"]) == (message.message_id, "1800000000000")
    assert message.text == "退款 A1?\n4200 cents\nApprove"


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"content": REQUEST}, 230001),
        ({"content": "{"}, 230099),
        ({"msg_type": "card"}, 230001),
        ({"msg_type": "text", "content": '{"text": ""}'}, 230001),
        ({"uuid": "u" * 51}, 230001),
        ({"uuid": 1}, 230001),
        ({"kind": "nickname"}, 99992402),
        ({"kind": "open_id"}, 230034),
        ({"to": "ou_ann", "kind": "chat_id"}, 230034),
        ({"to": "ou_nobody"}, 230034),
        ({"to": "oc_nowhere"}, 230034),
        ({"to": "ou_olga"}, 230038),
    ],
)
async def test_a_bad_send_posts_nothing(feishu, feishu_app, changes, code):
    assert ((await feishu_app.send(**changes))["code"], feishu_app.response.status) == (code, 400)
    assert feishu.sent == {}


async def test_a_send_must_name_the_kind_of_id(feishu_app):
    assert (await feishu_app.call("POST", "im/v1/messages", body(REQUEST, receive_id="oc_ops")))["code"] == 99992402


async def test_a_body_must_be_declared_as_json(feishu_app):
    text = json.dumps(body(REQUEST, receive_id="oc_ops"))
    assert (await feishu_app.call("POST", "im/v1/messages?receive_id_type=chat_id", data=text))["code"] == 9499


@pytest.mark.parametrize(
    ("to", "flag", "value", "code"),
    [
        ("oc_ops", "has_bot", False, 230002),
        ("oc_ops", "dissolved", True, 232009),
        ("oc_ops", "external", True, 230027),
        ("oc_ops", "muted", True, 230035),
        ("ou_ann", "available", False, 230013),
        ("ou_ann", "is_exited", True, 230013),
        ("ou_ann", "is_resigned", True, 230029),
        ("ou_ann", "opted_out", True, 230053),
    ],
)
async def test_a_place_that_is_out_of_reach_gets_no_message_and_no_reply(feishu, feishu_app, to, flag, value, code):
    first = await feishu_app.post(to=to)
    setattr((feishu.chats | feishu.users)[to], flag, value)
    assert (await feishu_app.send(to=to))["code"] == code
    assert (await feishu_app.call("POST", f"im/v1/messages/{first.message_id}/reply", body(APPROVED)))["code"] == code


@pytest.mark.parametrize(("characters", "code", "warnings"), [(7800, 0, 0), (9800, 0, 1), (10_000, 230025, 0)])
async def test_a_card_is_measured_in_bytes(feishu, feishu_app, characters, code, warnings):
    assert (await feishu_app.send(card(div("字" * characters))))["code"] == code
    assert len(feishu.warnings) == warnings


@pytest.mark.parametrize(("length", "code"), [(149_000, 0), (150_000, 230025)])
async def test_a_text_may_be_larger_than_a_card(feishu_app, length, code):
    assert (await feishu_app.send({"text": "x" * length}, msg_type="text"))["code"] == code


@pytest.mark.parametrize(("text", "code"), [("请拨13800138000", 230028), ("a@b.example", 230028), ("4200 cents", 0)])
async def test_the_data_loss_filter_stops_phone_numbers_and_emails(feishu, feishu_app, text, code):
    message = await feishu_app.post(card(div(text)))
    feishu.filters_data_loss = True
    assert (await feishu_app.send(card(div(text))))["code"] == code
    assert (await feishu_app.patch(message, card(div(text))))["code"] == code


async def test_a_uuid_makes_one_message_in_an_hour_even_if_the_reply_is_lost(feishu, feishu_app, clock):
    feishu.faults.add("send", "lose-reply")
    with pytest.raises(aiohttp.ClientError):
        await feishu_app.send(uuid="u" * 50)
    clock.time += 3599
    assert [await feishu_app.post(uuid="u" * 50)] == feishu.messages("oc_ops")
    clock.time += 1
    await feishu_app.post(uuid="u" * 50)
    assert len(feishu.messages("oc_ops")) == 2


async def test_a_reply_lands_beside_its_parent_once(feishu, feishu_app):
    parent = await feishu_app.post()
    path = f"im/v1/messages/{parent.message_id}/reply"
    await codes(2, lambda _: feishu_app.call("POST", path, body(APPROVED, uuid="r", reply_in_thread=True)))
    _, reply = feishu.messages("oc_ops")
    assert (reply.parent_id, reply.in_thread) == (parent.message_id, True)


async def test_a_card_can_be_patched_for_14_days(feishu_app, clock):
    message = await feishu_app.post()
    clock.time += 14 * DAY
    await feishu_app.log_in()
    assert (await feishu_app.patch(message))["code"] == 0
    clock.time += 1
    assert (await feishu_app.patch(message, REQUEST))["code"] == 230031
    assert (message.card, message.edits) == (APPROVED, [REQUEST])


async def test_a_patch_needs_update_multi_before_and_after(feishu_app):
    silent = card(div("x"), config={})
    assert (await feishu_app.patch(await feishu_app.post(silent)))["code"] == 230001
    assert (await feishu_app.patch(await feishu_app.post(), silent))["code"] == 230001


async def test_a_patch_is_checked_as_a_send_is(feishu, feishu_app):
    message = await feishu_app.post()
    assert (await feishu_app.patch(message, card({"tag": "note"})))["code"] == 230099
    assert (await feishu_app.patch(message, card(div("x" * 30_000))))["code"] == 230025
    feishu.chats["oc_ops"].has_bot = False
    assert (await feishu_app.patch(message))["code"] == 230002
    assert message.edits == []


async def test_put_is_for_text_and_patch_for_cards(feishu_app):
    text = await feishu_app.post({"text": "old"}, msg_type="text")
    request = await feishu_app.post()
    assert "NOT a card" in (await feishu_app.patch(text))["msg"]
    assert (await feishu_app.call("PUT", f"im/v1/messages/{request.message_id}", body(APPROVED)))["code"] == 230054
    await feishu_app.call("PUT", f"im/v1/messages/{text.message_id}", body({"text": "new"}, msg_type="text"))
    assert (text.text, request.card) == ("new", REQUEST)


async def test_a_recalled_or_unknown_card_cannot_be_patched(feishu, feishu_app):
    message = await feishu_app.post()
    await feishu_app.call("DELETE", f"im/v1/messages/{message.message_id}")
    assert ((await feishu_app.patch(message))["code"], feishu.messages("oc_ops")) == (230011, [])
    feishu.sent.clear()
    assert (await feishu_app.patch(message))["code"] == 230110


async def test_a_recall_is_refused_after_the_time_that_the_admin_set(feishu, feishu_app, clock):
    message = await feishu_app.post()
    feishu.recall_seconds = 120
    clock.time += 121
    assert (await feishu_app.call("DELETE", f"im/v1/messages/{message.message_id}"))["code"] == 230009


async def test_a_taps_token_updates_its_card_twice_within_half_an_hour(feishu, feishu_app, clock):
    message = await feishu_app.post()
    first, second = (feishu.tap_event("ou_ann", message)["event"]["token"] for _ in range(2))

    def update(token):
        return feishu_app.call("POST", "interactive/v1/card/update", {"token": token, "card": APPROVED})

    assert await codes(3, lambda _: update(first)) == [0, 0, 300040]
    clock.time += 1801
    assert ((await update(second))["code"], len(message.edits)) == (300030, 2)


async def test_each_place_and_each_card_takes_five_calls_a_second(feishu_app, clock):
    assert await codes(6, lambda _: feishu_app.send()) == [0] * 5 + [230020]
    message = await feishu_app.post(to="ou_ann")
    assert await codes(6, lambda _: feishu_app.patch(message)) == [0] * 5 + [230020]
    clock.time += 1
    await feishu_app.post()


@pytest.mark.parametrize(("earlier", "seconds", "reset"), [(50, 1, "1"), (1000, 60, "60")])
async def test_an_endpoint_over_its_rate_says_how_long_to_wait(feishu, feishu_app, clock, earlier, seconds, reset):
    for _ in range(earlier - 1):
        feishu.wait_for_room("send", earlier, seconds)
    assert await codes(2, lambda _: feishu_app.send()) == [0, 99991400]
    assert (feishu_app.response.status, feishu_app.response.headers["x-ogw-ratelimit-reset"]) == (429, reset)
    clock.time += seconds
    await feishu_app.post()


async def test_an_injected_lock_or_rate_limit_looks_like_the_real_one(feishu, feishu_app):
    feishu.faults.add("send", "error", code=11310)
    feishu.faults.add("send", "error", code=99991400)
    assert "ErrCode: 11310; ErrMsg: card action is lock" in (await feishu_app.send())["msg"]
    await feishu_app.send()
    assert feishu_app.response.headers["x-ogw-ratelimit-reset"] == "1"


async def test_a_chats_members_come_in_pages_that_may_be_short(feishu_app):
    path = "im/v1/chats/oc_ops/members?page_size="
    first = (await feishu_app.call("GET", f"{path}2"))["data"]
    last = (await feishu_app.call("GET", f"{path}2&page_token={first['page_token']}"))["data"]
    members = [(each["member_id"], each["tenant_key"]) for each in first["items"] + last["items"]]
    assert (members, last["has_more"]) == ([("ou_ann", "t_home"), ("ou_olga", "t_other")], False)
    assert (await feishu_app.call("GET", f"{path}101"))["code"] == 99992402


@pytest.mark.parametrize(
    ("flags", "code"), [({"has_bot": False}, 232011), ({"dissolved": True}, 232009), ({"external": True}, 232033)]
)
async def test_a_chat_that_is_out_of_reach_cannot_be_read(feishu, feishu_app, flags, code):
    feishu.add_chat("oc_new", "new", **flags)
    assert (await feishu_app.call("GET", "im/v1/chats/oc_new"))["code"] == code
    assert (await feishu_app.call("GET", "im/v1/chats/oc_new/members"))["code"] == code


async def test_an_unknown_chat_or_kind_of_id_is_refused(feishu_app):
    assert (await feishu_app.call("GET", "im/v1/chats/oc_nowhere"))["code"] == 232006
    assert (await feishu_app.call("GET", "im/v1/chats/oc_ops/members?member_id_type=email"))["code"] == 232001


async def test_sharing_outside_opens_an_external_chat(feishu, feishu_app):
    feishu.chats["oc_ops"].external = True
    feishu.shares_outside = True
    await feishu_app.post()
    assert (await feishu_app.call("GET", "im/v1/chats/oc_ops"))["data"]["external"] is True
