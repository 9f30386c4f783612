"""A file is streamed to a platform, which never gets the whole of one that is not what its digest says."""

import hashlib
from functools import partial

import pytest

from nodgate_bot.platforms.slack import uploads as slack_uploads
from nodgate_bot.platforms.uploads import FileUnreadable, checked
from nodgate_bot.platforms.wecom import uploads as wecom_uploads
from nodgate_engine.files import File
from tests.scenarios.chat_send.kit import FILES, GATE, published, send, start, upload
from tests.support.files import CSV

CHUNKS = [b"first ", b"second ", b"third"]
WHOLE = b"".join(CHUNKS)
FILE = File(id="file_1", name="a.txt", size=len(WHOLE), sha256=hashlib.sha256(WHOLE).hexdigest())


async def reading(chunks):
    for chunk in chunks:
        yield chunk


@pytest.mark.parametrize(
    "stored",
    [[b"FIRST ", *CHUNKS[1:]], CHUNKS[:2], [*CHUNKS, b"more"], []],
    ids=["changed", "shorter", "longer", "gone"],
)
async def test_other_bytes_stop_short_of_the_stated_length(stored):
    passed_on = bytearray()

    async def read():
        async for chunk in checked(FILE, partial(reading, stored)):
            passed_on.extend(chunk)

    with pytest.raises(FileUnreadable):
        await read()
    assert len(passed_on) < FILE.size


async def test_no_more_than_one_chunk_is_held_back():
    source = iter(CHUNKS)
    stream = checked(FILE, partial(reading, source))
    while not await anext(stream):
        pass

    assert list(source) == [b"third"]
    await stream.aclose()


@pytest.mark.parametrize(("platform", "send_file"), [("slack", slack_uploads.upload), ("wecom", wecom_uploads.for_app)])
async def test_an_altered_file_is_not_taken_for_a_passing_failure(lite, platform, send_file):
    await lite.start()
    with pytest.raises(FileUnreadable):
        await send_file(lite.parts.platforms[platform].api, FILE, partial(reading, [WHOLE.upper()]))


async def test_a_name_cannot_end_its_header(lite):
    await start(lite, GATE, send("connector:group", files=FILES))
    await published(lite, await lite.run(table=await upload(lite, "a%22%3B name=%22b.csv", CSV)))

    file = lite.wecom.group()[-1].media
    assert (file.filename, file.content) == ("a＂; name=＂b.csv", CSV)
