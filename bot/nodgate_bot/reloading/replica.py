"""Keeps this process in its place in the order of the rules, and stands it down while it is behind."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from typing import Any

import structlog

from nodgate_bot.assembly import Assembly
from nodgate_bot.config import Config, leftovers
from nodgate_bot.console.signin import sessions
from nodgate_bot.reloading import digests
from nodgate_engine.access import GATEWAY
from nodgate_engine.errors import Behind, Unavailable
from nodgate_engine.services.replica import NewRules
from nodgate_engine.workflow.catalog import Workflow

_log = structlog.get_logger()

_POLL = 1.0
_PATIENCE = 3.0
_REMEDY = "give this replica the newest files; if its own are a deliberate roll-back, run `nodgate rollback` on them"


async def put_in_force(
    parts: Assembly,
    config: Config,
    workflows: Mapping[str, Workflow],
    refused: Sequence[str] = (),
    reload: dict[str, Any] | None = None,
) -> None:
    """Record the rules, with what a `reload` changed, and then adopt them. `prepare` comes next."""
    sections = digests.sections(config, workflows)
    parts.name = parts.name or f"{socket.gethostname()}:{config.server.port}"
    rules = NewRules(
        name=parts.name,
        place=f"{parts.name} {config.folder}",
        sections=sections,
        workflows=list(workflows.values()),
        names=leftovers.names(config),
        refused=refused,
        session_holds=sessions.check_for(config),
        reload=reload,
    )
    known, behind = await parts.engine.replica.join(GATEWAY, rules)
    parts.sections, parts.removed_accounts = sections, leftovers.removed_accounts(config, known)
    parts.adopt(config, workflows)
    _note(parts, behind)


async def prepare(parts: Assembly) -> None:
    """What is stored follows the newest rules only."""
    if not parts.behind:
        with suppress(Behind):
            await parts.engine.replica.prepare(GATEWAY)


async def check(parts: Assembly) -> None:
    """Finds out whether another replica has moved on, and catches up if this one's files allow."""
    engine = parts.engine
    if not engine.replica.may_have_peers:
        return
    behind = await engine.replica.sections_behind(GATEWAY, lambda: parts.sections)
    if parts.behind and not behind:
        await engine.replica.resume(GATEWAY, sessions.check_for(parts.config))
        engine.worker.wake()
    _note(parts, behind)


async def leave(parts: Assembly) -> None:
    if parts.engine.replica.may_have_peers:
        with suppress(Unavailable, TimeoutError):  # then its lock tells the others
            await asyncio.wait_for(parts.engine.replica.leave(GATEWAY), _PATIENCE)


@asynccontextmanager
async def unless_behind(
    parts: Assembly, held: Callable[[], AbstractAsyncContextManager[object]]
) -> AsyncIterator[None]:
    """Holds the chat connections only while this replica can decide, so that taps go to one that can."""
    holding, leaving = AsyncExitStack(), asyncio.Event()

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
        if connected := not parts.behind:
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


def _note(parts: Assembly, behind: Sequence[str]) -> None:
    if behind and not parts.behind:
        _log.error("replica.behind", sections=behind, problem=f"another replica has newer rules; {_REMEDY}")
    elif parts.behind and not behind:
        _log.info("replica.caught_up")
    parts.behind = tuple(behind)
