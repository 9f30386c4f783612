"""What is made of an answer, or of the lack of one."""

import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from nodgate_bot.outbound import MAX_RESPONSE_BYTES
from tests.support.receiver import HANG, LOSE_REPLY, Receiver
from tests.support.rig import output_of, workflow


@pytest.fixture
async def canned(lite):
    """Points the connector `other` at a server that answers with these arguments of a Response."""
    arguments = {}

    async def handle(request):
        return web.Response(**arguments)

    app = web.Application()
    app.router.add_route("*", "/", handle)
    async with TestServer(app, host="127.0.0.1") as server:
        lite.write_config(connectors={"other": {"url": str(server.make_url("/"))}})
        yield arguments


async def test_each_status_has_its_class(lite, send):
    classes = {
        "succeeded": (200, 201),
        "accepted": (202,),
        "not-applied": (408, 429, 503),
        "refused": (301, 400, 404, 409),
        "unknown": (303, 500, 502, 504),
    }
    for verdict, statuses in classes.items():
        for status in statuses:
            lite.other.answer("/", (status, {}, {"Retry-After": "7"}))
            reply = await send()
            assert (reply.verdict, reply.retry_after) == (verdict, 7), status


async def test_silence_is_unknown_and_a_call_that_never_left_is_not(lite, send):
    lite.other.answer("/", HANG)
    reply = await send(timeout=0.5)
    assert (reply.verdict, reply.timed_out) == ("unknown", True)
    async with Receiver() as gone:
        lite.write_config(connectors={"other": {"url": gone.url}})
    assert (await send()).verdict == "not-applied"
    lite.write_config(connectors={"other": {"url": gone.url.replace("127.0.0.1", "127.1")}})
    assert (await send()).verdict == "refused"


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
async def test_a_write_whose_answer_is_lost_is_not_silently_resent(lite, send, method):
    lite.other.answer("/", 200, LOSE_REPLY, 200)
    await send(method="GET")  # leaves a connection to reuse, which is when clients resend
    assert (await send(method=method)).verdict == "unknown"
    assert [each.headers["Idempotency-Key"] for each in lite.other.writes] == ["op_1"]


@pytest.mark.parametrize(
    ("size", "charset", "says"), [(MAX_RESPONSE_BYTES + 1, "utf-8", "10 MiB"), (1, "utf8mb4", "character set")]
)
async def test_an_unreadable_answer_fails_a_read_and_does_not_undo_a_write(send, canned, size, charset, says):
    canned.update(body=b"x" * size, content_type="text/plain", charset=charset)
    read, write = await send(method="GET"), await send()
    assert (read.verdict, says in read.problem) == ("refused", True)
    assert (write.verdict, write.response["data"]) == ("succeeded", None)


async def test_an_answer_is_read_in_its_own_character_set(send, canned):
    canned.update(text='{"a": "报告"}', charset="gbk")
    assert (await send()).response["data"] == {"a": "报告"}


async def test_an_echoed_secret_is_redacted_however_json_spells_it(lite, send, canned):
    secret = "hunter2/hunter2="
    headers = {"Authorization": f"Bearer {secret}", "X-Pin": "12345678", "Api-Version": "2026-01-02"}
    lite.write_config(connectors={"other": {"headers": headers}})
    text = json.dumps({secret: [secret, 12345678, "2026-01-02"]}).replace("/", "\\/").replace("=", "\\u003d")
    canned.update(text=text, status=401, reason=secret, headers={"X-Echo": secret, "Set-Cookie": "id=hunter3"})
    reply = await send()
    assert reply.response["data"] == {"[redacted]": ["[redacted]", "[redacted]", "2026-01-02"]}
    assert "hunter" not in reply.model_dump_json()


async def test_an_answer_is_stored_with_its_nul_and_without_its_secret(rig):
    rig.other.answer("/", {"echo": "\0 hunter2hunter2"})
    source = workflow("- {name: read, type: http, connector-id: other}")
    await rig.start(source, connectors={"other": {"url": f"{rig.other.url}/?key=hunter2hunter2"}})
    execution = await rig.finished(await rig.run())
    assert output_of(execution, "read")["data"] == {"echo": "\0 [redacted]"}
    assert "hunter2" not in json.dumps([execution, await rig.audit()])
