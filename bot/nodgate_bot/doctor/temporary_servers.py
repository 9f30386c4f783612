"""What doctor serves when no gateway is running. It has no real runs, workflows or keys, so no real work moves."""

import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import web
from aiohttp.typedefs import Handler

from nodgate_bot.app import Gateway, serving
from nodgate_bot.assembly import assembled, housed_in
from nodgate_bot.background import Background
from nodgate_bot.config import Config
from nodgate_bot.config.leftovers import copy_with
from nodgate_bot.doctor.findings import Checkup
from nodgate_bot.outbound import new_session
from nodgate_engine.errors import Conflict
from nodgate_engine.ports import Clock


@asynccontextmanager
async def temporary_gateway(config: Config, clock: Clock) -> AsyncIterator[Gateway]:
    """A whole gateway, which can post a card and hear its tap."""
    with _emptied(config) as stand_in:
        async with serving(stand_in, clock) as gateway:
            yield gateway


@asynccontextmanager
async def answering_doctor(checkup: Checkup) -> AsyncIterator[Checkup]:
    """The gateway's callbacks on the gateway's port, for the session of the checkup that this gives.

    Anyone else gets 503 as from a gateway that is down, so a real tap or call is tried again and not refused for good.
    """
    caller = f"nodgate-doctor/{secrets.token_hex(16)}"

    @web.middleware
    async def only_doctor(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.headers.get("User-Agent") != caller:
            raise web.HTTPServiceUnavailable
        return await handler(request)

    with _emptied(checkup.config) as config:
        async with assembled(config, checkup.clock) as parts, new_session() as session:

            async def keys(request: web.Request) -> web.Response:
                return web.json_response(parts.engine.config.signer.jwks())

            application = web.Application(middlewares=[only_doctor])
            application.add_routes([web.get("/healthz", keys), web.get("/.well-known/jwks.json", keys)])
            for platform in parts.platforms.values():
                application.add_routes(platform.routes(Background()))
            session.headers["User-Agent"] = caller
            fix = "change `server.port` or `server.host`"
            async with listening(application, config.server.host, config.server.port, fix) as port:
                yield replace(checkup, config=config.on_port(port), session=session)


@asynccontextmanager
async def listening(application: web.Application, host: str, port: int, fix: str) -> AsyncIterator[int]:
    """Gives the port. Raises Conflict, with the fix."""
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise Conflict(f"cannot listen on {host}:{port}: {error.strerror}; {fix}") from None
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


@contextmanager
def _emptied(config: Config) -> Iterator[Config]:
    with TemporaryDirectory(prefix="nodgate-doctor-") as folder:
        yield copy_with(housed_in(config, Path(folder)), workflows=Path(folder), api_keys={})
