"""`nodgate bridge feishu`."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from nodgate_bot.cli.serve import stop_signal


def run_command(
    config: Annotated[Path, typer.Option("--config", "-c", help="The bridge's own file.")] = Path("feishu-bridge.yml"),
) -> None:
    """Turn requests into Feishu approvals, and bring their decisions back."""
    import structlog

    from nodgate_bot import logs
    from nodgate_bot.platforms.feishu.bridge.server import load_settings, run_bridge

    settings = load_settings(config)
    logs.configure(settings.redact)

    async def run() -> None:
        stop = stop_signal()
        async with run_bridge(settings) as bridge:
            structlog.get_logger().info("bridge.listening", url=bridge.url)
            ends = [bridge.following, asyncio.create_task(stop.wait())]
            await next(asyncio.as_completed(ends))

    asyncio.run(run())
