"""The Feishu simulator's uploads and group webhooks."""

import hmac
import struct
from base64 import b64encode

import aiohttp
import pytest

from nodgate_bot.sandbox.feishu import webhook
from nodgate_bot.sandbox.feishu.pictures import longest_side
from tests.contracts.simulators.feishu_kit import APPROVED, REQUEST, button, card, div, plain
from tests.support.files import PNG

SECRET = "nodgate-hook-secret"
NOW = "1800000000"
TEXT = {"msg_type": "text", "content": {"text": "周报"}}


def png(width):
    return PNG[:16] + struct.pack(">II", width, 1)


def gif(width):
    return b"GIF89a" + struct.pack("<HH", width, 1)


def signed(timestamp=NOW, secret=SECRET):
    return {"timestamp": timestamp, "sign": webhook.sign(timestamp, secret)}


@pytest.fixture
def hook(feishu, http):
    """Post to the group's webhook, and return the code."""

    async def post(body, query=None):
        async with http.post(feishu.webhook_url(), json=body, params=query) as response:
            assert response.status == 200
            return (await response.json())["code"]

    return post


async def test_an_uploaded_image_can_go_in_a_card(feishu, feishu_app):
    key = (await feishu_app.upload("image", PNG))["data"]["image_key"]
    await feishu_app.post(card({"tag": "img", "img_key": key, "alt": plain("")}))
    assert feishu.images[key].content == PNG


async def test_a_file_is_sent_by_the_key_of_its_upload_and_no_other(feishu_app):
    uploaded = (await feishu_app.upload("file", b"a,b"))["data"]
    message = await feishu_app.post(uploaded, msg_type="file")
    assert (message.file.name, message.file.content) == ("周报.csv", b"a,b")
    assert (await feishu_app.send({"file_key": "file_v3_other"}, msg_type="file"))["code"] == 230017


@pytest.mark.parametrize(
    ("kind", "content", "fields", "code"),
    [
        ("image", png(12_000), {}, 0),
        ("image", png(12_001), {}, 234039),
        ("image", gif(2_000), {}, 0),
        ("image", gif(2_001), {}, 234039),
        ("image", b"<svg/>", {}, 234011),
        ("image", PNG[:12], {}, 234011),
        ("image", b"", {}, 234010),
        ("image", png(1), {"image_type": "card"}, 234001),
        ("file", b"", {}, 234010),
        ("file", b"a,b", {"file_type": "csv"}, 234001),
        ("file", b"a,b", {"file_name": ""}, 234001),
    ],
)
async def test_an_upload_is_checked(feishu_app, kind, content, fields, code):
    assert (await feishu_app.upload(kind, content, **fields))["code"] == code


async def test_an_image_in_another_field_is_refused(feishu_app):
    with aiohttp.MultipartWriter("form-data") as data:
        data.append("message").set_content_disposition("form-data", name="image_type")
        data.append(PNG).set_content_disposition("form-data", name="file")
    assert (await feishu_app.call("POST", "im/v1/images", data=data))["code"] == 234001


@pytest.mark.parametrize(("kind", "megabytes"), [("image", 10), ("file", 30)])
async def test_an_upload_over_its_size_is_refused(feishu_app, kind, megabytes):
    assert (await feishu_app.upload(kind, PNG.ljust(megabytes * 2**20 + 1)))["code"] == 234006


@pytest.mark.parametrize(
    "head",
    [
        b"\xff\xd8\xff\xe0\0\4..\xff\xc0\0\x11\x08" + struct.pack(">HH", 9, 200),
        b"BM".ljust(18) + struct.pack("<ii", 9, -200),
        b"\0\0\1\0\1\0" + bytes([200, 9]),
        b"II*\0" + struct.pack("<IH HHII HHII", 8, 2, 256, 3, 1, 9, 257, 4, 1, 200),
        b"RIFF....WEBPVP8X".ljust(24) + bytes([199, 0, 0, 8, 0, 0]),
        b"RIFF....WEBPVP8L".ljust(21) + struct.pack("<I", 8 + (199 << 14)),
        b"RIFF....WEBPVP8 ".ljust(26) + struct.pack("<HH", 200, 9),
        b"....ftypheic....ispe\0\0\0\0" + struct.pack(">II", 200, 9),
    ],
    ids=["jpeg", "bmp", "ico", "tiff", "extended webp", "lossless webp", "lossy webp", "heic"],
)
def test_each_format_is_measured(head):
    assert longest_side(head) == 200


def test_the_contracts_webhook_signature():
    assert webhook.sign(NOW, SECRET) == "flpl7Afl1rHPPoLMkbI0BRXH2z6gHuSMmTWC1q885co="


async def test_a_webhook_takes_text_and_cards_under_a_signature_of_the_last_hour(feishu, hook):
    feishu.webhook_url(secret=SECRET)
    assert await hook(TEXT | signed()) == 0
    assert await hook({"msg_type": "interactive", "card": APPROVED} | signed("1799996400")) == 0
    assert [message.text for message in feishu.group()] == ["周报", "Approved"]


DINGTALK = b64encode(hmac.digest(SECRET.encode(), f"{NOW}\n{SECRET}".encode(), "sha256")).decode()
BAD_SIGNATURES = {
    "none": ({}, None),
    "another secret": (signed(secret="other"), None),
    "in milliseconds": (signed(f"{NOW}000"), None),
    "too old": (signed("1799996399"), None),
    "in the query": ({}, signed()),
    "as DingTalk signs": ({"timestamp": NOW, "sign": DINGTALK}, None),
}


@pytest.mark.parametrize("name", BAD_SIGNATURES)
async def test_a_webhook_refuses_a_bad_signature(feishu, hook, name):
    feishu.webhook_url(secret=SECRET)
    in_body, in_query = BAD_SIGNATURES[name]
    assert (await hook(TEXT | in_body, in_query), feishu.group()) == (19021, [])


BAD_BODIES = {
    "WeCom's shape": ({"msgtype": "text", "text": {"content": "x"}}, 9499),
    "a card as a string": ({"msg_type": "interactive", "card": "{}"}, 9499),
    "over 20 KB": ({"msg_type": "interactive", "card": card(div("x" * 20_000))}, 9499),
    "a callback": ({"msg_type": "interactive", "card": card(button())}, 9499),
    "a form": ({"msg_type": "interactive", "card": REQUEST}, 9499),
    "a bad card": ({"msg_type": "interactive", "card": card({"tag": "note"})}, 230099),
}


@pytest.mark.parametrize("name", BAD_BODIES)
async def test_a_webhook_refuses_a_bad_body(feishu, hook, name):
    body, code = BAD_BODIES[name]
    assert (await hook(body), feishu.group()) == (code, [])


@pytest.mark.parametrize(
    ("setting", "value", "code"),
    [("keyword", "月报", 19024), ("keyword", "周报", 0), ("allows_our_address", False, 19022)],
)
async def test_a_webhook_keeps_its_owners_other_rules(feishu, hook, setting, value, code):
    setattr(feishu.webhook(), setting, value)
    assert await hook(TEXT) == code


async def test_an_unknown_webhook_is_refused(feishu_app):
    assert (await feishu_app.call("POST", "bot/v2/hook/other", TEXT))["code"] == 19001


async def test_a_webhook_takes_five_posts_a_second_and_a_hundred_a_minute(feishu, hook, clock):
    for _ in range(20):
        assert [await hook(TEXT) for _ in range(6)] == [0] * 5 + [11232]
        clock.time += 1
    assert await hook(TEXT) == 11232
    clock.time += 40
    assert await hook(TEXT) == 0
