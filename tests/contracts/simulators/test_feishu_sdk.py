"""Feishu's own SDK as a client of the simulator: a check on our reading of the wire that we did not write."""

import asyncio
import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from aiohttp import web

from tests.contracts.simulators.feishu_kit import APPROVED, REQUEST, TOAST, body, card, plain, with_card
from tests.support.files import PNG


class SdkError(Exception):
    pass


class Sdk:
    """Calls the methods of `lark_process.Sdk`."""

    def __init__(self, process, feishu):
        self.process = process
        self.feishu = feishu

    async def __call__(self, command, /, **arguments):
        print(json.dumps([command, arguments]), file=self.process.stdin, flush=True)
        answer = json.loads(await asyncio.wait_for(asyncio.to_thread(self.process.stdout.readline), 120))
        if "error" in answer:
            raise SdkError(answer["error"])
        return answer["result"]

    async def configure(self, **changes):
        names = ("app_id", "app_secret", "encrypt_key", "verification_token")
        settings = {name: getattr(self.feishu, name) for name in names} | {"answer": TOAST | with_card(APPROVED)}
        await self("configure", domain=self.feishu.base_url, **settings | changes)

    async def send(self, sent=REQUEST, **changes):
        return await self("send", kind="chat_id", **body(sent, receive_id="oc_ops") | changes)

    async def post(self, sent=REQUEST, **changes):
        return self.feishu.sent[(await self.send(sent, **changes))["data"]["message_id"]]

    async def handle(self, request):
        return web.Response(**await self("dispatch", headers=dict(request.headers), body=await request.text()))


@pytest.fixture(scope="module")
def process():
    command = (sys.executable, "-P", Path(__file__).with_name("lark_process.py"))
    direct = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=direct) as process:
        yield process
        process.kill()


@pytest.fixture
async def sdk(process, feishu, serve):
    feishu.app_id = f"cli_{uuid.uuid4().hex}"  # the SDK keeps each app's token for as long as its process lives
    sdk = Sdk(process, feishu)
    feishu.callback_url = await serve(sdk.handle)
    await sdk.configure()
    yield sdk
    await sdk("disconnect")
    assert feishu.warnings == []


async def test_it_gets_one_token_and_sends_replies_patches_and_recalls(sdk, feishu):
    message = await sdk.post(uuid="d1")
    assert (message.card, await sdk.post(uuid="d1")) == (REQUEST, message)
    reply = await sdk("reply", message_id=message.message_id, **body(APPROVED, reply_in_thread=True))
    assert reply["data"]["parent_id"] == message.message_id
    await sdk("patch", message_id=message.message_id, content=json.dumps(APPROVED))
    await sdk("recall", message_id=reply["data"]["message_id"])
    assert [each.card for each in feishu.messages("oc_ops")] == [APPROVED]
    assert len(feishu.calls_to("token")) == 1


async def test_its_uploads_arrive_whole(sdk, feishu):
    key = (await sdk("upload_image", content=PNG.hex()))["data"]["image_key"]
    await sdk.post(card({"tag": "img", "img_key": key, "alt": plain("")}))
    uploaded = await sdk("upload_file", name="周报.csv", content="甲,乙")
    file = (await sdk.post(uploaded["data"], msg_type="file")).file
    assert (feishu.images[key].content, file.name, file.content.decode()) == (PNG, "周报.csv", "甲,乙")


async def test_it_reads_people_and_members(sdk):
    user = (await sdk("user", open_id="ou_ann"))["data"]["user"]
    assert (user["name"], user["status"]["is_activated"]) == ("安", True)
    members = (await sdk("members", chat_id="oc_ops"))["data"]["items"]
    assert [each["tenant_key"] for each in members] == ["t_home", "t_other"]


async def test_it_reads_a_refusal(sdk):
    assert (await sdk.send(card({"tag": "note"})))["code"] == 230099
    assert (await sdk.send(receive_id="oc_nowhere"))["code"] == 230034


async def test_it_reports_a_wrong_secret(sdk):
    await sdk.configure(app_secret="other")
    with pytest.raises(SdkError, match=r"ObtainAccessTokenException.*10014"):
        await sdk.send()
    with pytest.raises(SdkError, match=r"ClientException.*514"):
        await sdk("connect_in_vain")


@pytest.mark.parametrize("way", ["http", (0,), (0, 1), (2, 0, 3, 1)], ids=str)
async def test_it_takes_a_tap_and_its_answer_is_shown(sdk, feishu, way):
    message = await sdk.post()
    if way == "http":
        feishu.taps_over_http = True
    else:
        feishu.socket.part_order = way
        await sdk("connect")
        await feishu.until(lambda: [each for each in feishu.socket.connections if each.pings])
    result = await feishu.tap("ou_ann", message, "approve", {"note": "同意"})
    assert (result.error, result.toast, message.card) == (None, "已批准", APPROVED)
    assert await sdk("seen") == [
        {
            "app": feishu.app_id,
            "who": ["t_home", "ou_ann"],
            "message": message.message_id,
            "action": ["approve", {"t": "x"}, {"note": "同意"}],
        }
    ]


async def test_its_handlers_failure_reaches_the_person(sdk, feishu):
    await sdk.configure(answer=None)
    await sdk("connect")
    await feishu.connected()
    assert (await feishu.tap("ou_ann", await sdk.post())).error == 200671


async def test_it_knows_the_refusal_of_one_connection_too_many(sdk, feishu):
    feishu.socket.limit = 0
    with pytest.raises(SdkError, match=r"ClientException.*exceeded the limit"):
        await sdk("connect_in_vain")


async def test_it_answers_the_challenge_only_with_our_token(sdk, feishu):
    assert await feishu.verify_url()
    await sdk.configure(verification_token="other")
    assert not await feishu.verify_url()


async def test_it_does_check_our_signature(sdk, feishu):
    envelope = feishu.envelope(feishu.tap_event("ou_ann", await sdk.post()))
    envelope.headers["X-Lark-Request-Nonce"] += "0"
    reply = await feishu.post(envelope)
    assert (reply.status, "signature" in reply.body, await sdk("seen")) == (500, True, [])
