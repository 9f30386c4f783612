"""Keeps this process in its place in the order of the rules, and stands it down while it is behind."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace

import structlog

from nodgate_bot.assembly import Assembly
from nodgate_bot.config import Config, leftovers
from nodgate_bot.console.signin import sessions
from nodgate_bot.reloading import digests, history
from nodgate_engine.approvals import deliveries
from nodgate_engine.errors import Behind, Unavailable
from nodgate_engine.runs import records
from nodgate_engine.store import Tx, rule_order
from nodgate_engine.store.postgres import PostgresStore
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
    also: Callable[[Tx], None] = lambda tx: None,
) -> None:
    """Records the rules, with `also` in the same transaction, and then adopts them. `prepare` comes next."""
    engine = parts.engine
    sections = digests.sections(config, workflows)
    name = parts.name = parts.name or f"{socket.gethostname()}:{config.server.port}"
    me = rule_order.Replica(
        owner=engine.store.owner,
        place=f"{name} {config.folder}",
        name=name,
        sections=sections,
        refused=list(refused),
        key_ids=[key.id for key in engine.setup.keys],
    )

    def record(tx: Tx) -> tuple[set[str], list[str]]:
        records.keep_sources(tx, [each for each in workflows.values() if each.definition])
        known = history.remember(tx, config)
        also(tx)
        if not rule_order.join(tx, me):
            return known, rule_order.differing(sections, rule_order.load(tx).sections)
        sessions.sweep(tx, config)
        return known, []

    known, behind = await engine.store.write(record)
    engine.adopt(replace(engine.setup, digest=rule_order.digest_of(sections)))
    parts.sections, parts.removed_accounts = sections, leftovers.removed_accounts(config, known)
    parts.adopt(config, workflows)
    _note(parts, behind)


async def prepare(parts: Assembly) -> None:
    """What is stored follows the newest rules only."""
    if not parts.behind:
        with suppress(Behind):
            await parts.engine.prepare()


async def check(parts: Assembly) -> None:
    """Finds out whether another replica has moved on, and catches up if this one's files allow."""
    engine = parts.engine

    def missed(tx: Tx) -> list[str]:
        if not rule_order.is_behind(tx, engine.setup.digest):
            return []
        return rule_order.differing(parts.sections, rule_order.load(tx).sections)

    if not isinstance(engine.store, PostgresStore):
        return
    if behind := await engine.store.read(missed):
        await engine.guard.catch_up()
        behind = await engine.store.read(missed)
    if parts.behind and not behind:  # the others have come back to these rules
        await engine.guard.write(lambda tx: sessions.sweep(tx, parts.config))
        await engine.prepare()
        await engine.guard.write(deliveries.redraw_open)
        engine.worker.wake()
    _note(parts, behind)


async def leave(parts: Assembly) -> None:
    store = parts.engine.store
    if isinstance(store, PostgresStore):
        with suppress(Unavailable, TimeoutError):  # then its lock tells the others
            await asyncio.wait_for(store.write(lambda tx: rule_order.leave(tx, store.owner)), _PATIENCE)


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
