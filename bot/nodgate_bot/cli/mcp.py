"""`nodgate mcp serve` and `nodgate mcp proxy`."""

import asyncio
import os
import signal
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, closing, nullcontext, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nodgate_engine.errors import Invalid

if TYPE_CHECKING:
    from nodgate import Client
    from nodgate_bot.mcp.tickets import Tickets

app = typer.Typer(help="Speak MCP, as a client of the gateway at NODGATE_URL with NODGATE_KEY.", no_args_is_help=True)

Port = Annotated[int | None, typer.Option(min=0, max=65535, help="Serve streamable HTTP at /mcp, instead of stdio.")]
Host = Annotated[str, typer.Option(help="With --port. Any but loopback needs NODGATE_MCP_TOKEN.")]
HostNames = Annotated[list[str] | None, typer.Option(help="With --port, a host name that clients use. Repeatable.")]
Wait = Annotated[float, typer.Option(min=0, max=3600, help="Seconds to wait before answering PENDING.")]
State = Annotated[Path | None, typer.Option(help="The file that recognises repeated calls.", show_default=False)]
FilesFrom = Annotated[
    Path | None,
    typer.Option(
        exists=True, file_okay=False, resolve_path=True, help="A folder whose files agents may attach by path."
    ),
]

_LOOPBACK = "127.0.0.1"
_PATIENCE = 3600.0  # calls are answered meanwhile; this is for the waiting and reporting behind them


@app.command()
def serve(
    files_from: FilesFrom = None,
    port: Port = None,
    host: Host = _LOOPBACK,
    allow_host: HostNames = None,
    wait: Wait = 3.0,
    state: State = None,
) -> None:
    """Offer each workflow as a tool, with tools that read a run's status and revise it."""
    key = _prepare()
    from nodgate_bot.mcp.workflows import workflow_server

    _run(
        lambda gateway, tickets: nullcontext(workflow_server(gateway, tickets, wait, files_from)),
        key,
        state,
        port,
        host,
        allow_host or [],
    )


@app.command()
def proxy(
    server: Annotated[list[str], typer.Argument(metavar="URL | -- COMMAND...", help="The server to stand before.")],
    rules: Annotated[Path, typer.Option(help="Which calls to allow, deny or ask about.")],
    env: Annotated[list[str] | None, typer.Option(help="A variable to pass on to the command. Repeatable.")] = None,
    port: Port = None,
    host: Host = _LOOPBACK,
    allow_host: HostNames = None,
    wait: Wait = 3.0,
    state: State = None,
) -> None:
    """Hold another MCP server's tools to rules. A tool that they do not list asks a person."""
    key = _prepare()
    from nodgate_bot.mcp import upstream
    from nodgate_bot.mcp.proxy import open_proxy
    from nodgate_bot.mcp.rules import Rules

    loaded = Rules(rules)
    if server[0].lower().startswith(("http://", "https://")):
        if server[1:] or env:
            raise typer.BadParameter("a URL takes no arguments and no --env")
        behind = upstream.Upstream(server, lambda: upstream.http_target(server[0], _secret("NODGATE_UPSTREAM_TOKEN")))
    else:
        command = upstream.stdio_target(server, env or [], key)
        behind = upstream.Upstream(server, lambda: command)
    _run(
        lambda gateway, tickets: open_proxy(gateway, tickets, wait, behind, loaded),
        key,
        state,
        port,
        host,
        allow_host or [],
    )


def _prepare() -> str:
    if find_spec("mcp") is None:
        raise Invalid("this needs the MCP SDK; install it with `pip install 'nodgate[mcp]'`")
    if not (key := _secret("NODGATE_KEY")):
        raise Invalid("there is no API key; set NODGATE_KEY to a key from `api_keys` with the scopes `run` and `read`")
    return key


def _secret(name: str) -> str:
    return os.environ.get(name, "").strip()


def _run(
    opened: Callable[["Client", "Tickets"], AbstractAsyncContextManager[Any]],
    key: str,
    state: Path | None,
    port: int | None,
    host: str,
    names: list[str],
) -> None:
    from nodgate import Client
    from nodgate_bot import logs
    from nodgate_bot.mcp import transports
    from nodgate_bot.mcp.tickets import Tickets

    if port is None and (names or host != _LOOPBACK):
        raise typer.BadParameter("--host and --allow-host need --port")
    http = None if port is None else transports.Http(host, port, names, _secret("NODGATE_MCP_TOKEN"))

    def redact(line: str) -> str:
        for secret in filter(None, map(_secret, ("NODGATE_KEY", "NODGATE_MCP_TOKEN", "NODGATE_UPSTREAM_TOKEN"))):
            line = line.replace(secret, "[secret]")
        return line

    async def main() -> None:
        with closing(Tickets(state or Path(typer.get_app_dir("nodgate")) / "mcp.db", key)) as tickets:
            async with opened(Client(key=key, patience=_PATIENCE), tickets) as server:
                await transports.serve(server, http)

    logs.configure(redact)
    if http:  # uvicorn passes the signal on once it has stopped, and calls under way must still be reported
        signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    with suppress(KeyboardInterrupt):
        asyncio.run(main())
