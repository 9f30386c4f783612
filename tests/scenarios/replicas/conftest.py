"""Several gateways on one PostgreSQL, each reaching it through a wire that a test can cut."""

import asyncio
from contextlib import AsyncExitStack, suppress

import pytest
from yarl import URL

from nodgate_bot.app import serving
from nodgate_bot.config import load_config
from nodgate_engine.store import store_for
from tests.support.rig import Rig

on_postgres = pytest.mark.parametrize("database", ["postgresql"], indirect=True)


class Wire:
    """To its clients, cutting it is what a restart of the server is."""

    def __init__(self, database):
        self._target, self._ends = URL(database), []
        self.down = False

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._join, "127.0.0.1", 0)
        self.url = str(self._target.with_host("127.0.0.1").with_port(self._server.sockets[0].getsockname()[1]))
        return self

    async def __aexit__(self, *_):
        self.cut()
        self._server.close()

    def cut(self):
        self.down = True
        while self._ends:
            self._ends.pop().transport.abort()

    async def _join(self, reader, writer):
        if self.down:
            writer.transport.abort()
            return
        far_reader, far_writer = await asyncio.open_connection(self._target.host, self._target.port or 5432)
        self._ends += [writer, far_writer]
        await asyncio.gather(self.to_server(reader, far_writer), self.to_client(far_reader, writer))

    async def to_server(self, reader, writer):
        await self._pass(reader, writer)

    async def to_client(self, reader, writer):
        await self._pass(reader, writer)

    async def _pass(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(2**16):
                writer.write(data)
        writer.close()


class Replica:
    def __init__(self, rig):
        self._rig, self._stack = rig, AsyncExitStack()

    async def start(self, **config):
        settings = load_config(self._rig.write_config(**config))
        gateway = await self._stack.enter_async_context(serving(settings, self._rig.clock))
        self.url, self.engine, self.parts = gateway.url, gateway.engine, gateway.parts
        return self

    async def stop(self):
        await self._stack.aclose()

    def face(self):
        """The rig's calls and the platforms' callbacks go here from now on."""
        self._rig.point_at(self.url)
        self._rig.engine = self.engine

    async def readiness(self):
        async with self._rig.http.get(f"{self.url}/readyz") as reply:
            return reply.status, await reply.json()


@pytest.fixture
async def wire(database):
    async with Wire(database) as wire:
        yield wire


@pytest.fixture
async def fleet(tmp_path, database, wire):
    """A rig whose `add` starts one more replica."""
    async with Rig(tmp_path, database) as rig, AsyncExitStack() as replicas:

        async def add(**config):
            replica = Replica(rig)
            replicas.push_async_callback(replica.stop)
            replicas.callback(rig.other.release.set)
            await replica.start(**{"database": database} | config)
            replica.face()
            return replica

        rig.add = add
        yield rig


@pytest.fixture
async def stores(database):
    """Opens one more store."""
    async with AsyncExitStack() as stack:

        async def add(clock=None, url=database):
            store = store_for(url, clock)
            stack.push_async_callback(store.close)
            await store.open()
            await store.register_worker()
            return store

        yield add
