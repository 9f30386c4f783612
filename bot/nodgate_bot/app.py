"""The running gateway: the engine's worker and the HTTP server, started and stopped in the right order."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import aiohttp
import structlog
from aiohttp import web

from nodgate_bot import replica
from nodgate_bot.api import app
from nodgate_bot.assembly import Assembly, assembled
from nodgate_bot.background import Background
from nodgate_bot.config import Config
from nodgate_bot.console import app as console
from nodgate_bot.monitoring.monitor import monitored
from nodgate_bot.platforms.spec import HEALTHY, SHARED, probe
from nodgate_bot.reload import report
from nodgate_bot.replica import ShutdownDelay
from nodgate_engine.access import GATEWAY
from nodgate_engine.engine import Engine
from nodgate_engine.errors import Conflict, Unavailable
from nodgate_engine.ports import Clock

_log = structlog.get_logger()


@dataclass(frozen=True)
class Gateway:
    url: str
    engine: Engine
    parts: Assembly


@asynccontextmanager
async def serving(
    config: Config,
    clock: Clock | None = None,
    *,
    sandbox_session: Callable[[], aiohttp.ClientSession] | None = None,
) -> AsyncIterator[Gateway]:
    """Run a gateway until the block ends.

    In a sandbox, all that it sends goes through the given session. It exports no traces, and fires no schedule.
    """
    async with AsyncExitStack() as stack:
        parts = await stack.enter_async_context(assembled(config, clock, sandbox_session=sandbox_session))
        engine = parts.engine
        background = Background()
        callbacks = [route for platform in parts.platforms.values() for route in platform.routes(background)]
        monitor = await stack.enter_async_context(
            monitored(parts, partial(_health, parts), may_trace=not sandbox_session)
        )
        others = [*callbacks, *console.routes(parts)]
        shutdown_delay = ShutdownDelay(engine)
        application = app.build(engine, parts.keys, partial(_readiness, parts, shutdown_delay), monitor, others)
        application.middlewares.append(replica.for_api(parts))
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=10, auto_decompress=False)
        await runner.setup()
        # On the way out these run from the last to the first, after those that are pushed below.
        stack.push_async_callback(replica.leave, parts)
        stack.push_async_callback(background.drain)
        stack.push_async_callback(runner.cleanup)
        stack.callback(engine.end_waits)
        stack.push_async_callback(shutdown_delay.linger)
        stack.push_async_callback(engine.stop)  # the port stays open meanwhile, and `/readyz` says 503
        await engine.replica.watch_the_clock(GATEWAY)
        await replica.put_in_force(parts, config, engine.config.workflows, report.refused(parts))
        report.to_log(parts)
        await replica.prepare(parts)
        host, port = await _open_port(runner, config)
        if not config.server.port:  # before any card links to the console
            parts.adopt(config.on_port(port), engine.config.workflows)
        await engine.worker.start()
        await stack.enter_async_context(replica.unless_behind(parts, partial(_listening, parts, background)))
        stack.push_async_callback(engine.worker.retire)
        stack.callback(shutdown_delay.begin)
        stopping = asyncio.Event()
        stack.callback(stopping.set)
        background.run(_greet_platforms(parts, stopping))
        yield Gateway(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}", engine, parts)


async def _open_port(runner: web.AppRunner, config: Config) -> tuple[str, int]:
    server = config.server
    try:
        await web.TCPSite(runner, server.host, server.port, backlog=1024).start()
    except OSError as error:
        fix = "change `server.port` or `server.host`"
        raise Conflict(f"cannot listen on {server.host}:{server.port}: {error.strerror}; {fix}") from None
    host, port = runner.addresses[0][:2]
    return host, port


@asynccontextmanager
async def _listening(parts: Assembly, background: Background) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        for platform in parts.platforms.values():
            await stack.enter_async_context(platform.listening(background))
        yield


async def _platform_states(parts: Assembly) -> dict[str, str]:
    """The state of each part of each platform."""
    states = {}
    for name, platform in parts.platforms.items():
        for part, state in (await platform.states()).items():
            # A replica whose rules are behind lets go of its connections, so that taps go to the others.
            is_connection = part != name
            states[part] = "standby" if parts.behind and is_connection else state
    return states


async def _health(parts: Assembly) -> dict[str, bool]:
    """For the metrics: whether each part works."""
    platforms = await _platform_states(parts)
    return {"worker": parts.engine.worker.alive} | {name: state in HEALTHY for name, state in platforms.items()}


async def _greet_platforms(parts: Assembly, stopping: asyncio.Event) -> None:
    """So that bad credentials show at once, and the first tap does not spend its deadline on this."""
    states = await _platform_states(parts)
    if stopping.is_set():  # a connection that we have closed meanwhile is no fault
        return
    for name, state in states.items():
        if state not in (*HEALTHY, SHARED):  # which the platform has logged
            _log.error(f"{name}.not_connected", problem=state)


async def _readiness(parts: Assembly, shutdown_delay: ShutdownDelay) -> tuple[bool, dict[str, Any]]:
    """For `/readyz`: whether to send this process traffic, and each part's state.

    A platform that is down is reported, and does not take the API down with it. Anyone may ask, so no cause is given.
    """
    engine = parts.engine
    shutdown_delay.polled()
    essential = {
        "database": await probe(engine.replica.ping(GATEWAY)),
        "worker": "ok" if engine.worker.alive else "stopped",
    }
    brakes = {}
    if essential["database"] == "ok":
        await probe(asyncio.shield(replica.check(parts)))
        with suppress(Unavailable):
            brakes = {"writes": "paused"} if await engine.replica.writes_paused(GATEWAY) else {}
    detailed = essential | await _platform_states(parts)
    states = {name: state if state in (*HEALTHY, SHARED) else "down" for name, state in detailed.items()}
    ready = all(state == "ok" for state in essential.values()) and not parts.behind
    return ready, states | brakes | report.for_readiness(parts)
