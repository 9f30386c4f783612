"""Markdown, images and files, as WeCom takes and reads them."""

import base64
import hashlib
import io
import json

import aiohttp
import pytest

from nodgate_bot.sandbox.wecom import GroupMessage
from tests.support.files import PNG


@pytest.fixture
def post(http):
    async def post(url, **body):
        async with http.post(url, **body) as response:
            return await response.json()

    return post


def upload_url(wecom, group="team"):
    return wecom.webhook_url(group).replace("/send?", "/upload_media?type=file&")


def form(content, filename="报表.csv"):
    data = aiohttp.FormData(quote_fields=False)
    data.add_field("media", io.BytesIO(content), filename=filename)
    return data


def file_message(media_id):
    return {"msgtype": "file", "file": {"media_id": media_id}}


@pytest.mark.parametrize(("size", "code"), [(5, 40006), (6, 0), (20 * 2**20, 0), (20 * 2**20 + 1, 40006)])
async def test_the_size_of_a_file(wecom, post, size, code):
    assert (await post(upload_url(wecom), data=form(b"x" * size)))["errcode"] == code


async def test_a_media_id_works_for_its_own_webhook_for_three_days(wecom, post, clock):
    message = file_message((await post(upload_url(wecom), data=form(b"a,b\n1,2\n")))["media_id"])

    assert (await post(wecom.webhook_url("other"), json=message))["errcode"] == 40007
    assert (await post(wecom.webhook_url(), json=message))["errcode"] == 0
    clock.time += 3 * 24 * 3600 + 1
    assert (await post(wecom.webhook_url(), json=message))["errcode"] == 40007
    assert [(each.media.filename, each.media.content) for each in wecom.group()] == [("报表.csv", b"a,b\n1,2\n")]


@pytest.mark.parametrize(
    ("content", "digest_of", "accepted"),
    [(PNG, PNG, True), (PNG, b"other", False), (b"GIF89a..", b"GIF89a..", False), (PNG + bytes(2**21),) * 2 + (False,)],
    ids=["png", "wrong md5", "gif", "too large"],
)
async def test_a_webhooks_image(wecom, post, content, digest_of, accepted):
    image = {"base64": base64.b64encode(content).decode(), "md5": hashlib.md5(digest_of).hexdigest()}
    body = io.BytesIO(json.dumps({"msgtype": "image", "image": image}).encode())

    await post(wecom.webhook_url(), data=body)

    assert [each.media.content for each in wecom.group()] == [content] * accepted


async def test_the_app_sends_what_it_has_uploaded_as_that_type(wecom, post):
    token = (await post(f"{wecom.api_url}gettoken?corpid={wecom.corp_id}&corpsecret={wecom.secret}"))["access_token"]
    uploaded = await post(f"{wecom.api_url}media/upload?type=image&access_token={token}", data=form(PNG))
    send = f"{wecom.api_url}message/send?access_token={token}"
    to = {"touser": "LiNa", "agentid": wecom.agent_id}

    assert (await post(send, json=to | file_message(uploaded["media_id"])))["errcode"] == 40007
    await post(send, json=to | {"msgtype": "image", "image": {"media_id": uploaded["media_id"]}})
    assert [each.media.content for each in wecom.inbox("LiNa")] == [PNG]


@pytest.mark.parametrize(
    ("msgtype", "content", "shown", "links"),
    [
        ("markdown", "# A **b** [c](https://d.example)", "A b c", [("c", "https://d.example")]),
        ("markdown", "`[c](https://d.example)`", "[c](https://d.example)", [("c", "https://d.example")]),
        ("markdown", '<a href="https://d.example">c</a>', "c", [("c", "https://d.example")]),
        ("markdown", "| a |\n|---|", "| a |\n|---|", []),
        ("markdown_v2", "| a |\n|---|\n| b |", "a\nb", []),
        ("markdown_v2", "[c][r]\n\n[r]: https://d.example", "c", [("c", "https://d.example")]),
        ("markdown_v2", "![c](https://d.example/i.png)", "", [("", "https://d.example/i.png")]),
        ("text", "[c](https://d.example)", "[c](https://d.example)", []),
    ],
)
def test_each_dialect_is_read_in_its_own_way(msgtype, content, shown, links):
    message = GroupMessage(msgtype, content)

    assert (message.shown, message.hyperlinks) == (shown, links)
