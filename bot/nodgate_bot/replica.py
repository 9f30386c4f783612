"""This process among its replicas: joining them, standing down while its rules are behind, and leaving.

A replica that stops turns `/readyz` to 503 and gives back the jobs that it has not started. It closes its chat
connections and waits for sends under way. If a load balancer polls it, it answers a few more polls before it goes.
"""

import asyncio
import socket
from collections import deque
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from itertools import pairwise
from typing import Any

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from nodgate_bot.assembly import Assembly
from nodgate_bot.config import Config, leftovers
from nodgate_bot.console.auth import login
from nodgate_bot.monitoring.metrics import route_of
from nodgate_bot.reload import files
from nodgate_engine.access import GATEWAY
from nodgate_engine.engine import Engine
from nodgate_engine.errors import Behind, Unavailable
from nodgate_engine.services.replica import NewRules
from nodgate_engine.workflow.catalog import Workflow

_log = structlog.get_logger()

_POLL = 1.0
_PATIENCE = 3.0
_REMEDY = "give this replica the newest files; if its own are a deliberate roll-back, run `nodgate rollback` on them"

_SECTIONS_OF_IDENTITY = frozenset(("people", "teams", "api_keys", "console"))
# Their transactions do not pass through the engine's guard.
_UNGUARDED = ("/api/delegations", "/api/cases")

_FAILED_CHECKS = 3  # a balancer takes a server out after two or three failed checks
_LONGEST_SHUTDOWN_DELAY = 20.0
_SLOWEST_POLL = 35.0


async def put_in_force(
    parts: Assembly,
    config: Config,
    workflows: Mapping[str, Workflow],
    refused: Sequence[str] = (),
    reload: dict[str, Any] | None = None,
) -> None:
    """Record the rules, with what a `reload` changed, and then adopt them. `prepare` comes next."""
    sections = files.sections(config, workflows)
    parts.name = parts.name or f"{socket.gethostname()}:{config.server.port}"
    rules = NewRules(
        name=parts.name,
        place=f"{parts.name} {config.folder}",
        sections=sections,
        rules=config.rules,
        workflows=list(workflows.values()),
        names=leftovers.defined_names(config),
        refused=refused,
        session_holds=login.session_check(config),
        reload=reload,
    )
    known, behind = await parts.engine.replica.join(GATEWAY, rules)
    parts.sections = sections
    parts.removed_accounts = leftovers.removed_accounts(config, known)
    parts.adopt(config, workflows)
    _set_behind(parts, behind)


async def prepare(parts: Assembly) -> None:
    """Bring what is stored into line with the rules in force, unless another replica has newer ones."""
    if not parts.behind:
        with suppress(Behind):
            await parts.engine.replica.prepare(GATEWAY)


async def check(parts: Assembly) -> None:
    """Find out whether another replica has newer rules, and catch up if this one's files have them too."""
    engine = parts.engine
    if not engine.replica.may_have_peers:
        return
    behind = await engine.replica.sections_behind(GATEWAY, lambda: parts.sections)
    if parts.behind and not behind:
        await engine.replica.resume(GATEWAY, login.session_check(parts.config))
        engine.worker.wake()
    _set_behind(parts, behind)


async def leave(parts: Assembly) -> None:
    """Tell the other replicas that this one has stopped."""
    if parts.engine.replica.may_have_peers:
        with suppress(Unavailable, TimeoutError):  # then its lock tells the others
            await asyncio.wait_for(parts.engine.replica.leave(GATEWAY), _PATIENCE)


@asynccontextmanager
async def unless_behind(
    parts: Assembly, held: Callable[[], AbstractAsyncContextManager[object]]
) -> AsyncIterator[None]:
    """Hold the chat connections only while this replica can decide, so that taps go to one that can."""
    holding = AsyncExitStack()
    leaving = asyncio.Event()

    async def follow(connected: bool) -> None:
        while not await _is_set_within(leaving, _POLL):
            try:
                await check(parts)
                if connected and parts.behind:
                    connected = False
                    await holding.aclose()
                    parts.engine.worker.barred = barred
                elif not connected and not parts.behind:
                    await holding.enter_async_context(held())
                    connected = True
            except Unavailable:
                continue  # the worker reports a lost database
            except Exception:  # noqa: BLE001 - logged; the next look must still be taken
                _log.exception("replica.not_checked")

    barred = parts.engine.worker.barred
    async with holding:
        connected = not parts.behind
        if connected:
            await holding.enter_async_context(held())
        task = asyncio.create_task(follow(connected))
        try:
            yield
        finally:
            leaving.set()
            with suppress(TimeoutError):
                await asyncio.wait_for(task, _PATIENCE)


async def _is_set_within(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
    return event.is_set()


def _set_behind(parts: Assembly, behind: Sequence[str]) -> None:
    if behind and not parts.behind:
        _log.error("replica.behind", sections=behind, problem=f"another replica has newer rules; {_REMEDY}")
    elif parts.behind and not behind:
        _log.info("replica.caught_up")
    parts.behind = tuple(behind)


async def require_newest(parts: Assembly, request: web.Request, *, afresh: bool = True) -> None:
    """Turn a call away from a replica that is behind, which would know its caller by old keys and old roles.

    Reading goes on, unless the newer rules may have taken the reader's access away.
    Without `afresh`, what is known is up to a second old. That will do where the transaction checks again.
    """
    if afresh or parts.behind:
        await check(parts)
    only_reads = request.method in ("GET", "HEAD")
    if parts.behind and (not only_reads or _SECTIONS_OF_IDENTITY.intersection(parts.behind)):
        raise Behind


def for_api(parts: Assembly) -> Middleware:
    """`require_newest`, for every route of the API."""

    @web.middleware
    async def fenced(request: web.Request, handler: Handler) -> web.StreamResponse:
        path = route_of(request).partition(" ")[2]
        if path.startswith("/api/"):
            await require_newest(parts, request, afresh=path.startswith(_UNGUARDED))
        return await handler(request)

    return fenced


class ShutdownDelay:
    """Keeps a stopping replica's port open until the load balancer has seen that it is not ready."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._polls: deque[float] = deque(maxlen=16)  # enough to span a round of several balancers
        self._until = 0.0

    def polled(self) -> None:
        """Note a call of `/readyz`."""
        self._polls.append(self._engine.clock())

    def begin(self) -> None:
        """Work out how long to wait, from how often `/readyz` was called. A look now and then is no load balancer."""
        now = self._engine.clock()
        recent = [at for at in self._polls if now - at < _FAILED_CHECKS * _SLOWEST_POLL]
        if len(recent) >= _FAILED_CHECKS:
            interval = max(later - earlier for earlier, later in pairwise(recent))
            if now - recent[-1] < 2 * interval:
                self._until = now + min(_LONGEST_SHUTDOWN_DELAY, _FAILED_CHECKS * interval)

    async def linger(self) -> None:
        """Wait, if there is another replica to go to. With none, waiting would only lengthen the outage."""
        with suppress(Unavailable, TimeoutError):
            if not self._left():
                return
            peers = await asyncio.wait_for(self._engine.replica.peers(GATEWAY), _PATIENCE)
            while peers.replicas and self._left():  # noqa: ASYNC110
                await asyncio.sleep(min(self._left(), 0.1))

    def _left(self) -> float:
        left = self._until - self._engine.clock()
        return left if 0 < left <= _LONGEST_SHUTDOWN_DELAY else 0.0  # more means that the clock was set back
