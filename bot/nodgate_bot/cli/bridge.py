"""`nodgate bridge`: joins the gateway to an outside approval system. Each platform may offer one."""

from functools import cached_property
from typing import Any

import typer

from nodgate_bot.cli.help import Command, Group

app = typer.Typer(help="Put requests to an outside approval system.", no_args_is_help=True)


class Bridges(Group):
    """Loads the platforms only once its commands are wanted, so that `nodgate --help` does not wait for them."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        del self.commands

    @cached_property
    def commands(self) -> Any:  # type: ignore[override]
        from nodgate_bot.platforms.registry import PLATFORMS

        offered = typer.Typer(pretty_exceptions_enable=False)
        for name, spec in PLATFORMS.items():
            if command := spec.bridge_command():
                offered.command(name, cls=Command)(command)
        return typer.main.get_group(offered).commands
