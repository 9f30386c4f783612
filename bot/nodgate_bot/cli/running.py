"""Commands that run the gateway."""

import asyncio
import gc
import os
import signal
import sys
from typing import Annotated

import typer

from nodgate_bot.cli.options import DEFAULT_CONFIG, ConfigFile


def serve(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Run the gateway. The database is created or migrated first. Edits to its files are taken as it runs."""
    import structlog

    from nodgate_bot import logs
    from nodgate_bot.config.redaction import Redactor
    from nodgate_bot.gateway import serving
    from nodgate_bot.reloading.history import load_at_start
    from nodgate_bot.reloading.reloader import Reloader
    from nodgate_bot.reloading.watching import watching

    settings = asyncio.run(load_at_start(config))
    logs.configure(Redactor(settings), logs.LEVELS[settings.server.log_level])
    # Imported modules live for good, and scanning them again and again costs a tenth of each request.
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)

    async def run() -> None:
        stop, hangup = stop_signal(), _set_by(signal.SIGHUP)
        async with serving(settings) as gateway, watching(Reloader(gateway.parts, config, settings), hangup):
            structlog.get_logger().info("gateway.listening", url=gateway.url)
            await stop.wait()

    if sys.platform == "win32":
        asyncio.run(run())
    else:
        import uvloop

        uvloop.run(run())


def demo(
    auto: Annotated[
        bool, typer.Option("--auto", help="Use no browser: print each step, and exit 0 if the report arrived once.")
    ] = False,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="The page's port. Left out, a free one is found.")
    ] = None,
) -> None:
    """Try the real gateway against simulators of Slack and WeCom. Needs no account and keeps nothing."""
    # The simulators are on loopback, which a proxy cannot reach.
    exempt = os.environ.get("no_proxy", os.environ.get("NO_PROXY", ""))
    os.environ["no_proxy"] = f"127.0.0.1,{exempt}"
    asyncio.run(_play_demo() if auto else _serve_demo(port))


async def _play_demo() -> None:
    from nodgate_bot.sandbox.demo.auto import Walkthrough
    from nodgate_bot.sandbox.demo.stage import staged

    async with staged() as stage:
        await Walkthrough(stage, typer.echo).play()


async def _serve_demo(port: int | None) -> None:
    import threading
    import webbrowser

    from nodgate_bot.sandbox.demo.site import published
    from nodgate_bot.sandbox.demo.stage import staged

    stop = stop_signal()
    async with staged() as stage, published(stage, port) as url:
        typer.echo(f"The demo is at {url} (Ctrl-C stops it)")
        if sys.stdout.isatty():
            # Opening can block until the browser closes, and the page must be served meanwhile.
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        await stop.wait()


def stop_signal() -> asyncio.Event:
    """Set by Ctrl-C or SIGTERM, so that work under way can be recorded before the process ends."""
    return _set_by(signal.SIGINT, signal.SIGTERM)


def _set_by(*signals: signal.Signals) -> asyncio.Event:
    event, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in signals:
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(event.set))
    return event
