"""A minimal Feishu app, and the cards that the simulator's tests send."""

import io
import json

import aiohttp

from nodgate_bot.sandbox.feishu.envelopes import compact

DAY = 24 * 3600


def plain(content):
    return {"tag": "plain_text", "content": content}


def div(content):
    return {"tag": "div", "text": plain(content)}


def button(label="Approve", **more):
    return {"tag": "button", "text": plain(label), "behaviors": [{"type": "callback", "value": {"t": "x"}}], **more}


def form(*controls, name="decide"):
    return {"tag": "form", "name": name, "elements": [*controls, button(name="approve", form_action_type="submit")]}


def card(*elements, **top):
    return {"schema": "2.0", "config": {"update_multi": True}, "body": {"elements": list(elements)}, **top}


def with_card(data):
    """The answer to a tap that replaces its card."""
    return {"card": {"type": "raw", "data": data}}


NOTE = {"tag": "input", "name": "note", "input_type": "multiline_text", "max_length": 10}
REQUEST = card(div("4200 cents"), form(NOTE), header={"template": "orange", "title": plain("退款 A1?")})
APPROVED = card(div("Approved"))
TOAST = {"toast": {"type": "success", "content": "已批准"}}


class App:
    """Each call returns Feishu's JSON, and leaves the HTTP response in `response`."""

    def __init__(self, feishu, http):
        self.feishu = feishu
        self.http = http
        self.token = ""

    async def log_in(self, **changes):
        credentials = {"app_id": self.feishu.app_id, "app_secret": self.feishu.app_secret} | changes
        granted = await self.call("POST", "auth/v3/tenant_access_token/internal", credentials)
        self.token = granted.get("tenant_access_token", "")
        return granted

    async def call(self, verb, path, body=None, *, data=None):
        headers = {"Authorization": f"Bearer {self.token}"}
        if body is not None:
            data = compact(body)
            headers["Content-Type"] = "application/json"
        async with self.http.request(verb, self.feishu.api_url + path, data=data, headers=headers) as self.response:
            return await self.response.json()

    async def send(self, sent=REQUEST, to="oc_ops", kind=None, **changes):
        kind = kind or ("chat_id" if to.startswith("oc_") else "open_id")
        return await self.call("POST", f"im/v1/messages?receive_id_type={kind}", body(sent, receive_id=to) | changes)

    async def post(self, sent=REQUEST, to="oc_ops", **changes):
        """Send a card that must be accepted, and return the simulator's record of it."""
        answer = await self.send(sent, to, **changes)
        assert answer["code"] == 0, answer
        return self.feishu.sent[answer["data"]["message_id"]]

    async def patch(self, message, sent=APPROVED):
        return await self.call("PATCH", f"im/v1/messages/{message.message_id}", {"content": body(sent)["content"]})

    async def upload(self, kind, content, **changes):
        fields = {"image_type": "message"} if kind == "image" else {"file_type": "stream", "file_name": "周报.csv"}
        data = aiohttp.FormData(fields | changes)
        data.add_field(kind, io.BytesIO(content), filename="upload")
        return await self.call("POST", f"im/v1/{kind}s", data=data)


def body(sent, **more):
    return {"msg_type": "interactive", "content": json.dumps(sent, ensure_ascii=False), **more}
