"""By default PostgreSQL logs each error with its detail, and the text of the statement. Neither may hold a draft."""

import asyncio
import struct
import traceback
from contextlib import suppress

import pytest
from sqlalchemy import insert, text, update
from yarl import URL

from nodgate_engine.errors import Unavailable
from nodgate_engine.store import tables
from tests.scenarios.replicas.conftest import Wire, on_postgres

pytestmark = on_postgres

DRAFT = "Merger with Acme"


class Tap(Wire):
    """Reads the protocol as it passes, and keeps statements' text, bound values and errors apart."""

    def __init__(self, database):
        super().__init__(database)
        self.statements, self.values, self.errors = [], [], []

    @property
    def readable_url(self):
        return str(URL(self.url).update_query(sslmode="disable"))

    async def to_server(self, reader, writer):
        kept = {b"Q": self.statements, b"P": self.statements, b"B": self.values}
        with suppress(OSError, asyncio.IncompleteReadError):
            writer.write(await read_sized(reader))  # the first message has no letter
            await relay(reader, writer, kept)
        writer.close()

    async def to_client(self, reader, writer):
        with suppress(OSError, asyncio.IncompleteReadError):
            await relay(reader, writer, {b"E": self.errors})
        writer.close()


async def read_sized(reader):
    size = await reader.readexactly(4)
    return size + await reader.readexactly(struct.unpack("!i", size)[0] - 4)


async def relay(reader, writer, kept):
    while True:
        letter = await reader.readexactly(1)
        body = await read_sized(reader)
        kept.get(letter, []).append(body[4:].decode(errors="replace"))
        writer.write(letter + body)


@pytest.fixture
async def tap(database):
    async with Tap(database) as tap:
        yield tap


async def test_no_value_of_a_whole_approval_is_in_the_text_of_a_statement(fleet, tap):
    await fleet.add(database=tap.readable_url)
    run = await fleet.run("report", draft=DRAFT)
    assert (await fleet.answer(run, approved=True, notes="Keep it quiet"))["outcome"] == "succeeded"

    statements, values = "\n".join(tap.statements), "\n".join(tap.values)
    for value in (DRAFT, "Keep it quiet", run):
        assert value in values
        assert value not in statements


async def test_a_second_write_sends_no_text_that_the_first_did_not(stores, tap):
    """So no value is in the text in another spelling, either."""
    store = await stores(url=tap.readable_url)

    async def texts_of_a_write(draft):
        def write(tx):
            tx.execute(insert(tables.definitions), hash=draft, source=draft)
            tx.audit("changed", None, draft=draft)
            tx.work_due(len(draft))

        tap.statements.clear()
        await store.write(write)
        return set(tap.statements)

    first = await texts_of_a_write("“one”")
    assert any("INSERT INTO definitions" in each for each in first)
    assert await texts_of_a_write("“another”") <= first


async def test_a_row_with_a_null_where_none_may_be_never_reaches_the_server(stores, tap):
    store = await stores(url=tap.readable_url)
    await store.write(lambda tx: tx.execute(insert(tables.definitions), hash=DRAFT, source=""))

    with pytest.raises(ValueError, match="`hash` cannot be null"):
        await store.write(lambda tx: tx.execute(insert(tables.definitions), hash=None, source=DRAFT))
    with pytest.raises(ValueError, match="`source` cannot be null"):
        await store.write(lambda tx: tx.execute(update(tables.definitions), source=None))

    assert tap.errors == []


@pytest.mark.parametrize("way", ["changes", "execute"])
@pytest.mark.parametrize(
    ("statement", "problem"),
    [
        ("INSERT INTO definitions (hash, source) VALUES (NULL, :draft)", "violates not-null constraint"),
        ("UPDATE audit_head SET seq = CAST(:draft AS text)::bigint", "InvalidTextRepresentationError"),
    ],
)
async def test_a_refusal_repeats_none_of_the_data_that_the_server_quotes(stores, tap, way, statement, problem):
    store = await stores(url=tap.readable_url)

    with pytest.raises(Unavailable, match=problem) as refusal:
        await store.write(lambda tx: getattr(tx, way)(text(statement), draft=DRAFT))

    assert DRAFT in tap.errors[0]
    assert DRAFT not in "".join(traceback.format_exception(refusal.value))
