"""The simulated robot is as strict as WeCom's contract."""

import pytest

CARD = {
    "card_type": "button_interaction",
    "task_id": "t1",
    "main_title": {"title": "发布周报？"},
    "button_list": [{"text": "同意", "key": "yes"}],
}


class Client:
    def __init__(self, socket):
        self.socket = socket

    async def ask(self, command, body=None, req_id="r1"):
        await self.socket.send_json({"cmd": command, "headers": {"req_id": req_id}, "body": body})
        answer = await self.next()
        assert (answer["headers"], "cmd" in answer) == ({"req_id": req_id}, False)
        return answer["errcode"]

    async def send(self, kind, content, chatid="wr1", **more):
        return await self.ask("aibot_send_msg", {"chatid": chatid, "msgtype": kind, kind: content, **more})

    async def update(self, event, card, **more):
        body = {"response_type": "update_template_card", "template_card": card, **more}
        return await self.ask("aibot_respond_update_msg", body, event["headers"]["req_id"])

    async def next(self):
        return await self.socket.receive_json(timeout=10)


@pytest.fixture
def connect(wecom, http):
    async def connect(expected=0, **changes):
        client = Client(await http.ws_connect(wecom.robot.url))
        credentials = {"bot_id": wecom.robot.bot_id, "secret": wecom.robot.secret}
        assert await client.ask("aibot_subscribe", credentials | changes) == expected
        return client

    wecom.robot.meet(group="wr1")
    return connect


async def test_only_one_good_subscription_a_connection_lets_it_send(connect):
    await connect(93019, bot_id="other")
    refused = await connect(853000, secret="wrong")
    assert await refused.send("markdown", {"content": "hi"}) == 846609
    assert await (await connect()).ask("aibot_subscribe", {}) == 45009


async def test_a_new_subscriber_evicts_the_old_one_whose_socket_may_go_on_answering_pings(wecom, connect):
    wecom.robot.closes_evicted = False
    old, new = await connect(), await connect()
    notice = (await old.next())["body"]
    assert (notice["event"], "from" in notice) == ({"eventtype": "disconnected_event"}, False)
    assert await old.ask("ping") == 0
    assert [await each.send("markdown", {"content": "hi"}) for each in (old, new)] == [846609, 0]


async def test_sends_are_held_to_known_chats_and_to_the_robot_s_limits(wecom, connect):
    client = await connect()
    assert await client.send("markdown", {"content": "hi"}, "LiNa") == 93006
    assert await client.send("markdown", {"content": "hi"}, chat_type=1) == 93006
    assert await client.send("text", {"content": "hi"}) == 40008
    assert await client.send("markdown", {"content": "x" * 20481}) == 40058
    link = {"text": "看", "type": 1, "url": "https://a.example"}
    assert await client.send("template_card", CARD | {"button_list": [link]}) == 40058
    assert [await client.send("template_card", CARD | {"sub_title_text": "x" * 113}) for _ in "12"] == [0, 42014]
    assert "clipped at 112" in wecom.warnings[0]
    assert [await client.send("markdown", {"content": "hi"}) for _ in range(30)] == [0] * 29 + [846607]


async def test_a_click_allows_one_update_of_its_own_card_within_five_seconds(wecom, connect, clock):
    client, changed = await connect(), CARD | {"main_title": {"title": "不行"}}
    await client.send("template_card", CARD)
    (card,) = wecom.robot.cards("wr1")
    await wecom.robot.tap("LiNa", card)
    event = await client.next()
    assert event["body"]["event"]["template_card_event"]["event_key"] == "yes"
    assert await client.ask("aibot_respond_msg", {}, event["headers"]["req_id"]) == 846605
    assert await client.update(event, changed | {"task_id": "t2"}) == 42014
    assert [await client.update(event, changed, userids=["LiNa"]) for _ in "12"] == [0, 846605]
    assert ["不行" in card.seen_by(each).visible_text for each in ("LiNa", "WangWei")] == [True, False]
    await wecom.robot.tap("LiNa", card)
    clock.time += 6
    assert await client.update(await client.next(), changed) == 846605
