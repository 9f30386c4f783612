"""Runs a command straight on the database, whether or not a gateway is serving it."""

import asyncio
import getpass
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from nodgate_bot.assembly import Assembly
    from nodgate_engine.access import Principal
    from nodgate_engine.engine import Engine
    from nodgate_engine.people import Actor

T = TypeVar("T")


def with_engine(
    config: Path,
    command: Callable[["Assembly"], Awaitable[T]],
    *,
    create: bool = False,
    any_key: bool = False,
    upgrade: bool = False,
) -> T:
    from nodgate_bot import logs
    from nodgate_bot.assembly import assembled
    from nodgate_bot.config.redaction import Redactor
    from nodgate_bot.reload.files import load_at_start

    async def run() -> T:
        settings = await load_at_start(config)
        logs.configure(Redactor(settings))
        async with assembled(settings, create=create, serve=False, any_key=any_key, upgrade=upgrade) as parts:
            return await command(parts)

    return asyncio.run(run())


def as_admin(config: Path, command: Callable[["Engine", "Principal"], Awaitable[T]]) -> T:
    """Whoever can run commands with the configuration can edit it too, so they may do anything."""
    return with_engine(config, lambda parts: command(parts.engine, parts.engine.principal(local_actor())))


def local_admin() -> "Principal":
    from nodgate_engine.access import Principal
    from nodgate_engine.teams import Teams

    return Principal(local_actor(), None, None, Teams())


def local_actor() -> "Actor":
    from nodgate_engine.people import Actor

    return Actor.from_command_line(f"user:{getpass.getuser()}")
