"""Runs a command in this process, against the rig's gateway."""

import asyncio

from structlog.testing import capture_logs
from typer.testing import CliRunner

from nodgate_bot.cli import app


async def nodgate(rig, *arguments, key="agent", typed=None, **environment):
    """The result's `exception` is the refusal that `main` would print, with exit code 1."""
    given = {"NODGATE_URL": rig.url, "NODGATE_KEY": key and rig.key(key), "COLUMNS": "120"}
    given |= {"NODGATE_CONFIG": str(rig.folder / "nodgate.yml")} | environment
    with capture_logs():  # the runner takes over this process's output
        return await asyncio.to_thread(CliRunner().invoke, app, list(map(str, arguments)), input=typed, env=given)
