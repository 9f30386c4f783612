"""Uploading, downloading, and looking at what the database holds of a file."""

import asyncio
import hashlib
import random
from contextlib import asynccontextmanager
from urllib.parse import quote

from sqlalchemy import select, update
from yarl import URL

from nodgate_engine.store import tables
from nodgate_engine.uploads.records import CHUNK
from tests.support.files import PNG
from tests.support.flows import GATE, flow, post
from tests.support.rig import Answer

INPUTS = (
    "inputs: [{name: chart, type: file}, {name: more, type: array, items: {type: file}}, {name: memo, type: string}]"
)
WITH_FILES = flow(GATE, post("act", "{chart: '{{ inputs.chart.name }}'}"), top=INPUTS)
LARGE = random.Random(1).randbytes(2 * CHUNK + 1000)
QUIET = {"policies": {"default": {"notify": []}}}
"""No cards, for tests in which chat plays no part."""


def digest(content):
    return hashlib.sha256(content).hexdigest()


async def in_pieces(content, size=50_000):
    for start in range(0, len(content), size):
        yield content[start : start + size]


async def upload(rig, content=PNG, name="chart.png", *, key="agent"):
    """The reply, whatever its status."""
    return await rig.call("POST", f"/api/files?name={quote(name, safe='')}", data=content, key=key)


async def uploaded(rig, content=PNG, name="chart.png", *, key="agent"):
    """The new file's id."""
    answer = await upload(rig, content, name, key=key)
    assert answer.status == 201, answer.body
    return answer.body["id"]


async def start(rig, inputs, *, key="agent", headers=None, **more):
    return await rig.call(
        "POST", "/api/workflows/workflow/test/run", {"inputs": inputs} | more, key=key, headers=headers
    )


async def asked_with(rig, content=PNG, name="chart.png"):
    """The ids of a waiting run, of its request, and of its file."""
    file = await uploaded(rig, content, name)
    run = await rig.run(chart=file)
    return run, (await rig.settled(run))["requestId"], file


async def fetch(rig, path, headers):
    async with rig.http.get(rig.url + path, headers=headers, allow_redirects=False) as response:
        return Answer(response.status, await response.read(), response.headers)


async def download(rig, request, file, key="agent"):
    return await fetch(rig, f"/api/requests/{request}/files/{file}", {"Authorization": f"Bearer {rig.key(key)}"})


async def stored(rig):
    """The ids of the files of which the database holds anything."""
    await rig.settle()
    rows = await rig.rows(select(tables.files.c.id).union(select(tables.file_chunks.c.file_id)))
    return {row["id"] for row in rows}


async def files_shown(rig, request):
    (row,) = await rig.rows(select(tables.requests.c.question).where(tables.requests.c.id == request))
    return row["question"].get("files", [])


async def alter(rig, file, content):
    """Put other bytes of the same length in the database, with a digest to match, as whoever can write to it could."""

    def write(tx):
        chunks = tables.file_chunks
        tx.execute(update(tables.files).where(tables.files.c.id == file).values(sha256=digest(content)))
        for position, at in enumerate(range(0, len(content), CHUNK)):
            chunk = update(chunks).where(chunks.c.file_id == file, chunks.c.position == position)
            tx.execute(chunk.values(content=content[at : at + CHUNK]))

    await rig.engine.store.write(write)


@asynccontextmanager
async def begun_upload(rig, length):
    """A connection on which an upload's headers have been sent, and none of its body."""
    url = URL(rig.url)
    reader, writer = await asyncio.open_connection(url.host, url.port)
    head = f"POST /api/files?name=a.bin HTTP/1.1\r\nHost: gate\r\nAuthorization: Bearer {rig.key('agent')}\r\n"
    writer.write(f"{head}Content-Length: {length}\r\n\r\n".encode())
    try:
        yield reader, writer
    finally:
        writer.transport.abort()
