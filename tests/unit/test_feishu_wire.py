"""Feishu's encryption, signature and frames, against known vectors and damaged input."""

import json
from dataclasses import replace

import pytest
from pydantic import ValidationError

from nodgate_bot.platforms.feishu.callbacks import decrypt, open_callback, seal, signature
from nodgate_bot.platforms.feishu.frames import DATA, LARGEST_MESSAGE, Frame, SplitMessages
from nodgate_bot.platforms.feishu.settings import FeishuSettings

KEY = "nodgate-test-key"
# Feishu's SDK accepts this callback, and wrote these frames.
BODY = (
    b'{"encrypt":"AAECAwQFBgcICQoLDA0ODzcQovV3I2ACVBL/te4AarrUUpB9xbuqjxMsMgim37AT6FmuGKwxKkCUGM/HohAtftyDuJKwmBGTUziC'
    b"fvPoqvvzK1eD1CNWbUT/rXsyX1kQFxeKXtFTCT7PTOgDkE9nf0C70U0xW/lL0MOolP9e8DpV2LJIr3DAK07SVtgRdnHFOzIzx8SQo59WxrsSCiHp"
    b"5fNI6d8j38dzsnSrsG7Pk/n617+Belub/+nT4rCWOvoPPkqOhkHwp06j+GVontD2WUYGoaEcgMoiGCXH/8lLchhDLUr7t73o60Z6Zs/V5T8V50GS"
    b'QvMKR66BEyQeVeVB/g=="}'
)
HEADERS = {
    "X-Lark-Request-Timestamp": "1800000000",
    "X-Lark-Request-Nonce": "n1",
    "X-Lark-Signature": "93c0cc11d2b37156534e37d8ac4021270936a73c87187ae6c71cf4d59e73ca22",
}
PING = bytes.fromhex("08001000180520002a0c0a0474797065120470696e67")
EVENT = bytes.fromhex(
    "08071009180520012a0d0a047479706512056576656e742a100a0a6d6573736167655f696412026d312a080a0373756d1201312a080a0373"
    "65711201302a0e0a0874726163655f69641202743142027b7d"
)
URL_CHECK = {"type": "url_verification", "challenge": "c", "token": "vt"}


def test_feishus_own_example_is_decrypted():
    assert decrypt("test key", "P37w+VZImNgPEO1RBhJ6RtKl7n6zymIbEG1pReEzghk=") == b"hello world"


def test_a_signed_callback_is_opened():
    event = open_callback(KEY, "vt", HEADERS, BODY)["event"]

    assert (event["operator"]["open_id"], event["action"]["value"]) == ("ou_1", {"t": "x"})


@pytest.mark.parametrize("name", HEADERS)
@pytest.mark.parametrize("value", ["", "1", "\udcff好"])
def test_each_header_is_part_of_the_signature(name, value):
    assert open_callback(KEY, "vt", HEADERS | {name: value}, BODY) is None


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"[]",
        b"{}",
        b'{"encrypt":1}',
        b'{"encrypt":""}',
        '{"encrypt":"好"}'.encode(),
        BODY.replace(b"/g==", b"AA=="),
    ],
)
def test_a_body_that_cannot_be_decrypted_is_not_opened_even_if_signed(body):
    assert open_callback(KEY, "vt", {"X-Lark-Signature": signature(KEY, {}, body)}, body) is None


def test_only_a_url_check_with_our_token_needs_no_signature():
    assert open_callback(KEY, "vt", {}, seal(KEY, URL_CHECK)) == URL_CHECK
    assert open_callback(KEY, "other", {}, seal(KEY, URL_CHECK)) is None
    assert open_callback(KEY, "vt", {}, json.dumps(URL_CHECK).encode()) is None
    assert open_callback(KEY, "vt", {}, seal(KEY, URL_CHECK | {"challenge": "c" * 2000})) is None


def test_a_ping_is_written_as_the_sdk_writes_it():
    assert Frame.ping(5).encode() == PING


def test_the_sdks_frame_is_read_and_written_back_unchanged():
    frame = Frame.decode(EVENT)

    assert (frame.seq_id, frame.log_id, frame.service, frame.method, frame.payload) == (7, 9, 5, DATA, b"{}")
    assert dict(frame.headers) == {"type": "event", "message_id": "m1", "sum": "1", "seq": "0", "trace_id": "t1"}
    assert frame.encode() == EVENT


def test_an_answer_keeps_every_field_of_its_frame():
    frame = replace(Frame.decode(EVENT), log_id=2**64 - 1, payload_encoding=b"", payload_type=b"j", log_id_new=b"l")

    answer = Frame.decode(frame.answered(b"ok", 0.0123).encode())

    assert answer == replace(frame, payload=b"ok", headers=(*frame.headers, ("biz_rt", "12")))


def test_unknown_fields_are_passed_over():
    unknown = bytes.fromhex("5001 5a0161 6500000000 690000000000000000")

    assert Frame.decode(unknown + EVENT) == Frame.decode(EVENT)


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (PING[2:], "required field"),
        (EVENT[:-1], "field is cut short"),
        (PING + b"\x08" + b"\xff" * 11, "too long"),
        (PING + b"\x0b", "wire type"),
        (PING + b"\x2a\x00", "header lacks"),
        (PING * 100, "too many fields"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_frame_is_refused(data, problem):
    with pytest.raises(ValueError, match=problem):
        Frame.decode(data)


def part(message, index, count, payload):
    headers = (("message_id", str(message)), ("seq", str(index)), ("sum", str(count)))
    return Frame(service=5, method=DATA, headers=headers, payload=payload)


def test_mingled_parts_are_joined_in_their_order():
    split = SplitMessages()
    parts = [("a", 2, 3, b"3"), ("b", 1, 2, b"y"), ("a", 0, 3, b"1"), ("a", 0, 3, b"1"), ("b", 0, 2, b"x")]

    assert [split.whole(part(*each), 0) for each in (*parts, ("a", 1, 3, b"2"))] == [*[None] * 4, b"xy", b"123"]
    assert split.bytes_held == 0


def test_a_part_waits_five_seconds_for_the_next():
    split = SplitMessages()
    split.whole(part("a", 0, 2, b"1"), 0)

    assert split.whole(part("a", 1, 2, b"2"), 5.1) is None


@pytest.mark.parametrize(("size", "most_held"), [(1, 64), (LARGEST_MESSAGE // 2, 4 * LARGEST_MESSAGE)])
def test_parts_that_are_never_completed_do_not_pile_up(size, most_held):
    split = SplitMessages()
    for number in range(100):
        split.whole(part(number, 0, 2, bytes(size)), 0)

    assert split.bytes_held == most_held
    assert split.whole(part(99, 1, 2, b""), 0) == bytes(size)


@pytest.mark.parametrize(("index", "count", "size"), [(2, 2, 1), (-1, 2, 1), (0, 10**9, 1), (1, 3, LARGEST_MESSAGE)])
def test_a_part_past_a_limit_is_refused(index, count, size):
    split = SplitMessages()
    split.whole(part("a", 0, 3, b"1"), 0)

    with pytest.raises(ValueError, match="its parts are"):
        split.whole(part("a", index, count, bytes(size)), 0)


@pytest.mark.parametrize("path", ["", "/", "/open-apis", "/open-apis/"])
def test_a_host_alone_means_its_api(path):
    settings = FeishuSettings(app_id="a", app_secret="s", api_url=f"https://open.larksuite.com{path}")

    assert settings.api_url == "https://open.larksuite.com/open-apis/"
    assert settings.site_url == "https://open.larksuite.com/"


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ({"api_url": "https://open.feishu.cn/app/cli_1"}, "must end in /open-apis/"),
        ({"api_url": "https://open.feishu.cn/open-apis/?a=1"}, "for Lark"),
        ({"api_url": "open.feishu.cn"}, "a whole address"),
        ({"encrypt_key": "k"}, "set both, or neither"),
        ({"verification_token": "t"}, "set both, or neither"),
    ],
)
def test_a_setting_that_cannot_work_is_refused_with_its_fix(keys, advice):
    with pytest.raises(ValidationError, match=advice):
        FeishuSettings(app_id="a", app_secret="s", **keys)
