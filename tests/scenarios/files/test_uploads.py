"""What `POST /api/files` takes, what it refuses, and what becomes of an upload that nobody uses."""

import asyncio
import io
from collections import Counter

import aiohttp
import pytest
from sqlalchemy import select

from nodgate_engine.access import Principal
from nodgate_engine.errors import Invalid
from nodgate_engine.files import LARGEST_FILE, MEGABYTE, FileTooLarge
from nodgate_engine.people import Actor
from nodgate_engine.store import tables
from nodgate_engine.uploads import records
from nodgate_engine.uploads.records import CHUNK
from tests.scenarios.files.kit import (
    LARGE,
    QUIET,
    WITH_FILES,
    begun_upload,
    digest,
    download,
    in_pieces,
    start,
    stored,
    upload,
    uploaded,
)
from tests.support.files import CSV, PNG
from tests.support.rig import eventually

ONE_MEGABYTE = {"unused_upload_mb_per_key": 1}


def agent(rig) -> Principal:
    return rig.engine.principal(Actor.from_key("agent", None))


@pytest.mark.parametrize("body", [bytes, in_pieces], ids=["with a length", "chunked"])
async def test_a_file_comes_back_as_it_was_uploaded(rig, body):
    await rig.start(WITH_FILES, **QUIET)

    answer = await upload(rig, body(LARGE), "数据 2.bin")

    file = answer.body["id"]
    assert answer.status == 201
    assert answer.body == {"id": file, "name": "数据 2.bin", "size": len(LARGE), "sha256": digest(LARGE)}
    request = (await rig.settled(await rig.run(chart=file)))["requestId"]
    assert (await download(rig, request, file)).body == LARGE


async def test_a_file_of_exactly_the_limit_is_taken(lite):
    await lite.start()

    assert (await upload(lite, io.BytesIO(bytes(LARGEST_FILE)))).body["size"] == LARGEST_FILE


async def test_a_length_past_the_limit_is_refused_before_any_of_the_body_is_sent(lite):
    await lite.start()

    async with begun_upload(lite, LARGEST_FILE + 1) as (reader, _):
        reply = await asyncio.wait_for(reader.readuntil(b"}"), 20)

    assert reply.startswith(b"HTTP/1.1 413") and b"at most 20 MB" in reply


async def test_a_stream_without_end_is_read_no_further_than_the_limit(lite):
    await lite.start()
    sent = 0

    async def endless():
        nonlocal sent
        while sent < 2 * LARGEST_FILE:
            sent += MEGABYTE
            yield bytes(MEGABYTE)

    with pytest.raises(FileTooLarge):
        await lite.engine.files.upload(agent(lite), "a.bin", endless())

    assert (sent, await stored(lite)) == (LARGEST_FILE + MEGABYTE, set())


async def test_the_other_routes_keep_their_limit_of_one_mebibyte(lite):
    await lite.start()

    assert (await lite.call("POST", "/api/approvals", data=io.BytesIO(bytes(MEGABYTE + 1)))).status == 413


async def test_uploading_takes_the_scope_run(lite):
    await lite.start()

    assert [(await upload(lite, key=key)).status for key in (None, "monitor")] == [401, 403]


async def test_a_call_that_holds_no_named_file_is_told_what_to_send(lite):
    await lite.start()
    form = aiohttp.FormData({"file": io.BytesIO(CSV)})

    for answer, words in [
        (await lite.call("POST", "/api/files", data=CSV), "`name`: field required"),
        (await upload(lite, b""), "is empty"),
        (await upload(lite, CSV, " .. "), "give the file a name"),
        (await upload(lite, CSV, "长" * 201), "1 to 200 characters"),
        (await upload(lite, form), "not a form"),
    ]:
        assert answer.status == 400 and words in answer.body["message"], answer.body
    assert await stored(lite) == set()


async def test_a_name_cannot_hold_a_folder_a_break_or_a_change_of_direction(rig):
    await rig.start()
    names = {
        "第 3 周 “报告” \"a\" 'b' <i>&;%41.csv": "第 3 周 “报告” \"a\" 'b' <i>&;%41.csv",
        "../..\\etc/passwd": ".._.._etc_passwd",
        "a\r\nSet-Cookie: b\0.txt": "a__Set-Cookie: b_.txt",
        "invoice\u202efdp.exe": "invoice_fdp.exe",
        "👩\u200d💻.png": "👩\u200d💻.png",
    }

    assert {name: (await upload(rig, CSV, name)).body["name"] for name in names} == names


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
async def test_a_file_that_holds_a_configured_secret_is_refused_wherever_the_secret_lies(lite, encoding):
    await lite.start()
    text = f"密钥={lite.key('ann')}\r\n".encode(encoding)

    for content in (text, LARGE[: CHUNK - len(text) // 2] + text, LARGE + text):
        answer = await upload(lite, content, "settings.env")
        assert (answer.status, "holds a secret" in answer.body["message"]) == (400, True)
    assert (await upload(lite, CSV, lite.key("ann"))).status == 400
    assert await stored(lite) == set()


async def test_an_upload_whose_sender_hangs_up_leaves_nothing(rig):
    await rig.start()

    async with begun_upload(rig, 2 * len(LARGE)) as (_, writer):
        writer.write(LARGE)
        await eventually(lambda: rig.rows(select(tables.file_chunks.c.position)))

    async def is_gone():
        return not await stored(rig)

    await eventually(is_gone)


async def test_an_upload_whose_gateway_died_is_removed_within_minutes(rig):
    await rig.start()

    def half(tx):
        records.begin(tx, records.UploadLimits(), "agent", "file_half", "a.bin", LARGEST_FILE)
        for position in range(20):
            records.add_chunk(tx, "file_half", position, b"x")

    await rig.engine.store.write(half)
    assert await stored(rig) == {"file_half"}
    await rig.pass_time(200)

    assert await stored(rig) == set()


async def test_a_sender_that_falls_silent_is_given_up_on(lite, monkeypatch):
    await lite.start()
    monkeypatch.setattr(records, "LONGEST_PAUSE", 0)

    async def silent():
        await asyncio.Event().wait()
        yield b""

    with pytest.raises(Invalid, match="stopped for too long"):
        await asyncio.wait_for(lite.engine.files.upload(agent(lite), "a.bin", silent()), 20)


async def test_a_slow_upload_lives_for_as_long_as_it_goes_on(lite):
    await lite.start()

    async def slowly():
        async for piece in in_pieces(LARGE, CHUNK):
            await lite.pass_time(100)
            yield piece

    assert (await lite.engine.files.upload(agent(lite), "a.bin", slowly())).sha256 == digest(LARGE)


async def test_an_upload_expires_unless_a_run_uses_it(rig):
    await rig.start(WITH_FILES, limits={"unused_uploads_expire": "10m"}, **QUIET)
    used, unused = await uploaded(rig), await uploaded(rig, LARGE)
    await rig.run(chart=used)

    await rig.pass_time(590)
    assert await stored(rig) == {used, unused}
    await rig.pass_time(20)

    assert await stored(rig) == {used}
    assert "has expired" in (await start(rig, {"chart": unused})).body["message"]


async def test_an_expired_upload_is_not_taken_though_its_job_is_late(lite):
    await lite.start(WITH_FILES, **QUIET)
    file = await uploaded(lite)
    await lite.engine.worker.stop()
    lite.clock.ahead += 3601

    assert (await start(lite, {"chart": file})).status == 400


@pytest.mark.parametrize("body", [bytes, in_pieces], ids=["with a length", "chunked"])
async def test_uploads_at_once_cannot_pass_the_quota(rig, body):
    await rig.start(limits=ONE_MEGABYTE)

    answers = await asyncio.gather(*(upload(rig, body(LARGE[:200_000]), f"{n}.bin") for n in range(12)))

    statuses = Counter(answer.status for answer in answers)
    assert statuses.keys() <= {201, 429}
    assert len(await stored(rig)) == statuses[201] <= 5
    for n in range(5 - statuses[201]):  # those without a length may have been in each other's way
        await uploaded(rig, LARGE[:200_000], f"later {n}.bin")
    assert "limits.unused_upload_mb_per_key" in (await upload(rig, body(LARGE[:200_000]))).body["message"]


async def test_only_a_callers_own_unused_uploads_count_against_its_quota(rig):
    await rig.start(WITH_FILES, limits=ONE_MEGABYTE, **QUIET)
    first = await uploaded(rig, LARGE)
    assert [(await upload(rig, LARGE, key=key)).status for key in ("agent", "ann")] == [429, 201]

    await rig.run(chart=first)

    assert (await upload(rig, LARGE)).status == 201


async def test_the_quota_limits_the_number_of_tiny_files_too(lite):
    await lite.start(limits=ONE_MEGABYTE)

    assert [(await upload(lite, PNG[:10], f"{n}.png")).status for n in range(11)] == [201] * 10 + [429]


async def test_a_tap_does_not_wait_for_transfers(rig):
    await rig.start(WITH_FILES)
    run = await rig.run(chart=await uploaded(rig))
    card = await rig.slack_card()
    await rig.settle()
    turns = rig.engine.store.file_turns

    async with turns, turns:
        uploads = [asyncio.create_task(upload(rig, LARGE)) for _ in range(12)]
        await rig.slack.tap("U0BOB", card, "approve")
        assert (await rig.finished(run))["outcome"] == "succeeded"
        assert not any(each.done() for each in uploads)

    assert {each.status for each in await asyncio.gather(*uploads)} == {201}
