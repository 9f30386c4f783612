"""The Feishu simulator's long connection, and the contract's vectors for its frames."""

import asyncio
import json
from base64 import b64encode
from dataclasses import replace

import aiohttp
import pytest

from nodgate_bot.sandbox.feishu.frames import Frame, decode
from tests.contracts.simulators.feishu_kit import APPROVED, REQUEST, TOAST, with_card

PING = bytes.fromhex("08001000180520002a0c0a0474797065120470696e67")
DATA = bytes.fromhex(
    "08071009180520012a0d0a047479706512056576656e742a100a0a6d6573736167655f696412026d31"
    "2a080a0373756d1201312a080a037365711201302a0e0a0874726163655f69641202743142027b7d"
)


def answer_to(frame, answer=TOAST, **changes):
    payload = json.dumps({"code": 200, "data": b64encode(json.dumps(answer).encode()).decode()}).encode()
    return replace(frame, **{"headers": frame.headers | {"biz_rt": "1"}, "payload": payload} | changes).encode()


async def next_frame(socket):
    return decode(await socket.receive_bytes(timeout=10))


@pytest.fixture
def ask_address(feishu, http):
    async def ask(**changes):
        body = {"AppID": feishu.app_id, "AppSecret": feishu.app_secret} | changes
        async with http.post(f"{feishu.base_url}/callback/ws/endpoint", json=body) as response:
            return await response.json()

    return ask


@pytest.fixture
async def connect(http, ask_address):
    sockets = []

    async def open_one(url=None):
        sockets.append(await http.ws_connect(url or (await ask_address())["data"]["URL"]))
        return sockets[-1]

    yield open_one
    for socket in sockets:
        await socket.close()


@pytest.fixture
async def message(feishu_app):
    return await feishu_app.post()


def test_the_contracts_frames_are_read_and_written_byte_for_byte():
    ping = Frame(0, 0, 5, 0, {"type": "ping"})
    data = Frame(7, 9, 5, 1, {"type": "event", "message_id": "m1", "sum": "1", "seq": "0", "trace_id": "t1"}, b"{}")
    assert (decode(PING), decode(DATA)) == (ping, data)
    assert (ping.encode(), data.encode()) == (PING, DATA)


@pytest.mark.parametrize(
    "raw",
    [*(PING[:at] + PING[at + 2 :] for at in (0, 2, 4, 6)), DATA[:-1], PING + b"\x08" + b"\xff" * 11, PING + b"\x2a\0"],
    ids=["no SeqID", "no LogID", "no service", "no method", "cut short", "endless number", "empty header"],
)
def test_a_malformed_frame_is_not_read(raw):
    with pytest.raises(ValueError, match=r"missing|cut short|lacks"):
        decode(raw)


async def test_an_address_is_given_only_to_an_enabled_app_with_its_secret(feishu, ask_address):
    assert (await ask_address(AppSecret="other"))["code"] == 514
    feishu.app_enabled = False
    assert (await ask_address())["code"] == 403


async def test_an_address_works_once(ask_address, connect):
    url = (await ask_address())["data"]["URL"]
    await connect(url)
    with pytest.raises(aiohttp.WSServerHandshakeError) as refusal:
        await connect(url)
    assert refusal.value.headers["handshake-status"] == "514"


async def test_the_51st_connection_is_refused(connect):
    for _ in range(50):
        await connect()
    with pytest.raises(aiohttp.WSServerHandshakeError) as refusal:
        await connect()
    assert refusal.value.headers["handshake-autherrcode"] == "1000040350"


async def test_a_pong_carries_the_present_configuration(feishu, connect):
    socket = await connect()
    feishu.socket.client_config["PingInterval"] = 7
    await socket.send_bytes(PING)
    pong = await next_frame(socket)
    assert (pong.headers, json.loads(pong.payload)["PingInterval"]) == ({"type": "pong"}, 7)


@pytest.mark.parametrize(
    ("sent", "said"),
    [
        (PING[4:], "missing: [1, 2]"),
        (Frame(0, 0, 6, 0, {"type": "ping"}).encode(), "service_id"),
        (Frame(0, 0, 5, 0, {"type": "hello"}).encode(), "neither"),
        (DATA, "no tap"),
        ("ping", "not binary"),
    ],
)
async def test_a_bad_frame_is_ignored_with_a_warning(feishu, connect, sent, said):
    socket = await connect()
    await (socket.send_str if isinstance(sent, str) else socket.send_bytes)(sent)
    assert said in (await feishu.until(lambda: feishu.warnings))[0]
    assert feishu.socket.connections[0].pings == 0


async def test_a_split_tap_comes_in_the_given_order_and_is_answered_with_its_last_part(feishu, connect, message):
    socket = await connect()
    feishu.socket.part_order = (2, 0, 1)
    feishu.socket.frame_type = "card"
    tap = asyncio.create_task(feishu.tap("ou_ann", message))
    end, start, middle = [await next_frame(socket) for _ in range(3)]
    assert (end.headers["type"], end.headers["sum"], end.headers["seq"]) == ("card", "3", "2")
    assert json.loads(start.payload + middle.payload + end.payload)["event"]["operator"]["open_id"] == "ou_ann"
    await socket.send_bytes(answer_to(middle, TOAST | with_card(APPROVED)))
    assert ((await tap).toast, message.card) == ("已批准", APPROVED)


ANSWERS = {
    "no data": (lambda _, last: answer_to(last, payload=b'{"code": 200}'), None),
    "another part": (lambda first, _: answer_to(first), 200341),
    "a new frame": (lambda _, last: answer_to(last, log_id=0), 200341),
    "no biz_rt": (lambda _, last: answer_to(last, headers=last.headers), 200341),
    "code 500": (lambda _, last: answer_to(last, payload=b'{"code": 500}'), 200671),
    "no wrapper": (lambda _, last: answer_to(last, payload=json.dumps(TOAST).encode()), 200671),
    "not Base64": (lambda _, last: answer_to(last, payload=b'{"code": 200, "data": {"toast": 1}}'), 200672),
    "a bare card": (lambda _, last: answer_to(last, {"card": APPROVED}), 200672),
}


@pytest.mark.parametrize("name", ANSWERS)
async def test_an_empty_or_bad_answer_changes_nothing(feishu, connect, message, name):
    answer, code = ANSWERS[name]
    socket = await connect()
    feishu.socket.part_order = (0, 1)
    tap = asyncio.create_task(feishu.tap("ou_ann", message))
    await socket.send_bytes(answer(await next_frame(socket), await next_frame(socket)))
    assert ((await tap).error, feishu.toasts, message.card) == (code, {}, REQUEST)


async def test_a_late_answer_is_not_applied(feishu, connect, message, clock):
    socket = await connect()
    tap = asyncio.create_task(feishu.tap("ou_ann", message))
    frame = await next_frame(socket)
    clock.time += 3.01
    await socket.send_bytes(answer_to(frame, with_card(APPROVED)))
    assert ((await tap).error, message.card) == (200341, REQUEST)


async def test_a_tap_that_gets_no_answer_is_given_up(feishu, connect, message):
    await connect()
    feishu.patience = 0.01
    assert ((await feishu.tap("ou_ann", message)).error, message.open_taps) == (200341, 0)


async def test_a_tap_made_while_the_app_is_offline_is_never_delivered(feishu, connect, message):
    assert (await feishu.tap("ou_ann", message)).error == 200342
    socket = await connect()
    await socket.send_bytes(PING)
    assert (await next_frame(socket)).headers == {"type": "pong"}


async def test_each_tap_goes_to_one_connection_of_several(feishu, connect, message):
    async def serve(socket):
        async for each in socket:
            await socket.send_bytes(answer_to(decode(each.data)))

    apps = [asyncio.create_task(serve(await connect())) for _ in range(2)]
    for _ in range(12):
        assert (await feishu.tap("ou_ann", message)).ok
    shares = [connection.taps for connection in feishu.socket.connections]
    feishu.socket.drop()
    await asyncio.gather(*apps)
    assert (sum(shares), all(shares)) == (12, True)


async def test_a_dropped_connection_loses_the_tap_that_it_holds(feishu, connect, message):
    socket = await connect()
    tap = asyncio.create_task(feishu.tap("ou_ann", message))
    await next_frame(socket)
    feishu.socket.drop()
    assert ((await tap).error, feishu.socket.connected) == (200341, False)
    assert (await socket.receive()).type in (aiohttp.WSMsgType.CLOSED, aiohttp.WSMsgType.ERROR)


async def test_a_silent_socket_stays_open_and_passes_nothing(feishu, connect, message):
    socket = await connect()
    feishu.socket.go_silent()
    await socket.send_bytes(PING)
    assert (await feishu.tap("ou_ann", message)).error == 200341
    (connection,) = feishu.socket.connections
    await socket.close()  # what was sent before this has been read
    assert (socket.close_code, connection.pings, connection.taps) == (1000, 0, 0)
