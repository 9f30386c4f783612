"""Commands that run the gateway."""

import asyncio
import signal

from nodgate_bot.cli.options import DEFAULT_CONFIG, ConfigFile


def serve(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Run the gateway. The database is created or migrated first."""
    import structlog

    from nodgate_bot import logs
    from nodgate_bot.config import load_config
    from nodgate_bot.config.redaction import Redactor
    from nodgate_bot.gateway import serving

    settings = load_config(config)
    logs.configure(Redactor(settings))

    async def run() -> None:
        stop = stop_signal()
        async with serving(settings) as gateway:
            structlog.get_logger().info("gateway.listening", url=gateway.url)
            await stop.wait()

    asyncio.run(run())


def stop_signal() -> asyncio.Event:
    """Set by Ctrl-C or SIGTERM, so that work under way can be recorded before the process ends."""
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    return stop
