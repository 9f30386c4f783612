"""Tokens, and what Slack, WeCom and Feishu send. Each input is signed as its platform would, so that it gets parsed.

Inputs say `@approve@` where a live token goes. They stay useful after a request closes, and in a later campaign.
"""

import asyncio
import itertools
import json
from contextlib import suppress
from urllib.parse import urlencode

from nodgate_bot.platforms.feishu.frames import Frame
from nodgate_bot.sandbox.feishu import envelopes, frames
from nodgate_bot.sandbox.feishu.long_connection import SERVICE
from nodgate_engine.approvals import tokens
from nodgate_engine.people import Actor
from tests.scenarios.chat.kit import gate, policy
from tests.scenarios.wecom import robot_kit

_SIZE = {"size": {"enum": ["small", "large"]}}
_FORM = _SIZE | {
    "notes": {"type": "string"},
    "count": {"type": "integer"},
    "share": {"type": "number", "multipleOf": 0.5},
    "day": {"type": "string", "format": "date"},
    "at": {"type": "string", "format": "date-time"},
    "tags": {"type": "array", "items": {"enum": ["a", "b"]}},
    "urgent": {"type": "boolean"},
}
_ANSWER = {
    "approved": "true",
    "size": "large",
    "notes": "好",
    "count": 3,
    "share": 1.5,
    "day": "2026-01-31",
    "tags": ["a"],
}
_OTHER_KEYS = ("refresh", "drop:0123", "send:0123:@approve@", "note::@reject@", "changes::@reject@")
_INPUTS_FOR_A_REQUEST = 25
_ANSWERING = ("Listeners.", "Events.", "RobotEvents.", "AppEvents.", "_send_all", "Dispatcher._decide", "_Link._answer")


def _json(value):
    return json.dumps(value).encode()


class _Callbacks:
    """Keeps a request open, and waits for whatever follows an acknowledgement."""

    async def feed(self, data):
        if next(self._fed) % _INPUTS_FOR_A_REQUEST == 0:
            await self._ask_again()
        for choice, token in self._tokens.items():
            data = data.replace(f"@{choice}@".encode(), token.encode())
        await self._send(data)
        await asyncio.gather(
            *(task for task in asyncio.all_tasks() if task.get_coro().__qualname__.startswith(_ANSWERING)),
            return_exceptions=True,  # the gateway logs them
        )

    async def _begin(self, rig):
        self.rig, self._fed, self._run = rig, itertools.count(1), None
        await self._ask_again()

    async def _ask_again(self):
        if self._run:
            await self.rig.call("POST", f"/api/workflows/executions/{self._run}/cancel", key="ann")
        await self.rig.pass_time(200)  # inside the platforms' rate limits
        self._run = await self.rig.run(memo="rent")
        await self.rig.settle()
        self._tokens = {token.choice: text for text in self._buttons() if (token := tokens.parse(text))}
        assert self._tokens

    def _as_seeds(self, inputs):
        for choice, token in self._tokens.items():
            inputs = [data.replace(token.encode(), f"@{choice}@".encode()) for data in inputs]
        return inputs


class Slack(_Callbacks):
    async def prepare(self, rig):
        source = gate(_FORM, inputs={"memo": {"type": "string"}}, editable=["memo"])
        await rig.start(source, **policy(notify=["slack:C0OPS"]))
        await self._begin(rig)
        slack, card = rig.slack, await rig.slack_card()
        taps = [slack.tap_payload("U0ANN", card, name) for name in card.buttons if name != "open"]
        self._reply_to = taps[0]["response_url"]
        await slack.tap("U0ANN", card, "edit")
        forms = [slack.submit_payload("U0ANN")]
        await slack.tap("U0BOB", card, "respond")
        forms.append(slack.submit_payload("U0BOB", _ANSWER))
        for form in forms:
            form["view"]["blocks"] = []  # never read, and most of the payload
        home = {"team_id": slack.team_id, "api_app_id": slack.app_id}
        others = [
            taps[0] | {"actions": [{"action_id": "show", "value": "req_1"}]},
            home | {"command": "/approvals", "user_id": "U0ANN", "text": ""},
            home | {"type": "event_callback", "event": {"type": "app_home_opened", "user": "U0ANN", "tab": "home"}},
            {"type": "url_verification", "challenge": "c"},
        ]
        lean = [{key: value for key, value in each.items() if key != "message"} for each in taps + forms + others]
        return self._as_seeds([_json(each).replace(self._reply_to.encode(), b"") for each in lean])

    def _buttons(self):
        return [button.get("value") for button in self.rig.slack.messages("C0OPS")[-1].buttons.values()]

    async def _send(self, data):
        text, payload = data.decode(errors="replace"), None
        with suppress(ValueError, RecursionError):
            payload = json.loads(text)
        if not isinstance(payload, dict):
            body = urlencode({"payload": text})
        else:
            payload.pop("payload", None)
            if "response_url" in payload:  # the gateway posts to it, so it is always the simulator's
                payload["response_url"] = self._reply_to
            body = urlencode(payload, errors="replace") if "command" in payload else payload
        reply = await self.rig.slack.send(body)
        assert 200 <= reply.status < 500, reply


class Tokens(Slack):
    """Whole tokens are changed, so this one has no marks for live ones."""

    async def prepare(self, rig):
        await super().prepare(rig)
        return [token.encode() for token in self._tokens.values()]

    async def feed(self, data):
        text = data.decode(errors="surrogateescape")
        if token := tokens.parse(text):
            assert ".".join(map(str, token if token.mark else token[:-1])) == text
        if tokens.unmarked(text) not in self._tokens.values():  # the mark is not signed, and grants nothing
            ann = self.rig.engine.principal(Actor(principal="slack:U0ANN", via="slack", credential="fuzz"))
            result = await self.rig.engine.requests.tap(ann, text)
            assert result.code in ("bad-token", "stale"), result.code


class WeCom(_Callbacks):
    async def prepare(self, rig):
        await rig.start(gate(_SIZE), **robot_kit.IN_PERSON)
        await self._begin(rig)
        wecom, card = rig.wecom, await rig.wecom_card("LiNa")
        said = [wecom.event_xml("LiNa", MsgType="text", Content=text, MsgId=text) for text in ("approvals", "待办 1")]
        taps = [wecom.tap_xml("LiNa", card, index) for index in range(len(card.buttons))]
        taps += [wecom.tap_xml("LiNa", card, key=key) for key in _OTHER_KEYS]
        return self._as_seeds([xml.encode() for xml in (*taps, *said)])

    def _buttons(self):
        return [button.get("key") for button in self.rig.wecom.cards("LiNa")[-1].card["button_list"]]

    async def _send(self, data):
        envelope = self.rig.wecom.envelope(data.decode(errors="replace"))
        for body in (None, data):  # inside the encryption, and in place of what is around it
            reply = await self.rig.wecom.post(envelope, body=body)
            assert 200 <= reply.status < 500, reply


class Robot(_Callbacks):
    async def prepare(self, rig):
        assert await robot_kit.start(rig, gate(_SIZE), **robot_kit.IN_GROUP) == "ok"
        await self._begin(rig)
        self._ids = itertools.count()
        chosen = {"selected_item": [{"option_ids": {"option_id": ["0"]}}]}
        keys = [*self._buttons(), *_OTHER_KEYS]
        taps = [{"event_key": key, "task_id": "t", "selected_items": chosen} for key in keys]
        contents = [
            *({"event": {"eventtype": "template_card_event", "template_card_event": tap}} for tap in taps),
            {"msgtype": "text", "text": {"content": "approvals 1"}},
        ]
        chats = [{"chattype": "group", "chatid": robot_kit.GROUP}, {"chattype": "single"}]
        heading = {"msgid": "@id@", "from": {"userid": "LiNa"}}
        calls = [
            {"cmd": "aibot_event_callback", "headers": {"req_id": "@id@"}, "body": heading | chat | content}
            for chat in chats
            for content in contents
        ]
        return self._as_seeds([*map(_json, calls), _json({"headers": {"req_id": "r"}, "errcode": 0, "errmsg": "ok"})])

    def _buttons(self):
        return [button.get("key") for button in self.rig.wecom.robot.cards(robot_kit.GROUP)[-1].card["button_list"]]

    async def _send(self, data):
        if b"disconnected_event" in data or b"846609" in data:  # these rightly end the connection
            return
        connection = self.rig.wecom.robot.connections[-1]
        await connection.socket.send_str(data.decode(errors="replace").replace("@id@", f"m{next(self._ids)}"))
        await self.rig.call("GET", "/healthz")  # by its answer, the frame has been read
        assert self.rig.wecom.robot.connections == [connection]


class Feishu(_Callbacks):
    over_http = True

    async def prepare(self, rig):
        source = gate(_FORM, inputs={"memo": {"type": "string"}}, editable=["memo"])
        await rig.start(source, **rig.feishu_config(http=self.over_http), **policy(notify=["feishu:oc_ops"]))
        await self._begin(rig)
        self._ids = itertools.count()
        feishu, card = rig.feishu, await rig.feishu_card()
        taps = [
            feishu.tap_event("ou_ann", card, index)
            for index, button in enumerate(card.buttons)
            if _value_of(button) is not None
        ]
        for tap in taps:
            tap["header"] |= {"event_id": "@id@", "create_time": "@now@"}
        check = {"type": "url_verification", "challenge": "c", "token": feishu.verification_token}
        return self._as_seeds([_json(each) for each in (*taps, check)])

    def _buttons(self):
        values = filter(None, map(_value_of, self.rig.feishu.cards("oc_ops")[-1].buttons))
        return [text for value in values for text in value.values()]

    def _fresh(self, data):
        now = str(int(self.rig.clock() * 1e6))
        return data.replace(b"@id@", b"e%d" % next(self._ids)).replace(b"@now@", now.encode())

    async def _send(self, data):
        key = self.rig.feishu.encrypt_key
        for body in (envelopes.encrypt(key, self._fresh(data)), data):  # inside the encryption, and in its place
            reply = await self.rig.feishu.post(envelopes.sign(key, body, "1", "n"))
            assert 200 <= reply.status < 500, reply


class FeishuFrames(Feishu):
    """Each input is sent as a whole frame, and as the payload of a good one."""

    over_http = False

    async def prepare(self, rig):
        payloads = await super().prepare(rig)
        pong = frames.Frame(0, 0, SERVICE, frames.CONTROL, {"type": "pong"}, b'{"PingInterval":120}')
        return [*payloads, pong.encode(), _data_frame(b"{}"), _data_frame(b"{", count=2)]

    async def _send(self, data):
        frame = None
        with suppress(ValueError):
            frame = Frame.decode(data)
        assert frame is None or Frame.decode(frame.encode()) == frame
        (connection,) = self.rig.feishu.socket.connections
        await connection.write(data)
        reply = await self.rig.feishu.socket.deliver(self._fresh(data), 3, 10)
        assert reply.status in (200, 500), reply  # 500 is how a refusal is sent; a fault would be logged
        assert self.rig.feishu.socket.connections == [connection]


def _value_of(button):
    return next((each["value"] for each in button.get("behaviors", ()) if each["type"] == "callback"), None)


def _data_frame(payload, count=1):
    headers = {"type": "event", "message_id": "m", "sum": str(count), "seq": "0"}
    return frames.Frame(1, 2, SERVICE, frames.DATA, headers, payload).encode()
