"""Each command's name, and where its code is. `--help` lists them in these groups."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Annotated, Any

import typer

from nodgate_bot.cli.help import Command, Group

_GROUPS = {
    "Try a workflow": {
        "demo": "demo:demo",
        "check": "check:check",
        "preview": "preview:preview",
        "test": "test:run_scenarios",
        "schema": "check:schema",
    },
    "Set up and serve": {
        "init": "init:init",
        "doctor": "doctor:doctor",
        "serve": "serve:serve",
        "password": "password:password",
        "people": "people:app",
        "sign": "sign:sign",
    },
    "Ask for approval": {
        "run": "runs:run",
        "revise": "runs:revise",
        "list": "runs:list_",
        "show": "runs:show",
        "cancel": "cancel:cancel",
        "exec": "exec:exec_",
        "withdraw": "withdraw:withdraw",
        "hook": "hook_usage:hook",
        "mcp": "mcp:app",
    },
    "Decide": {
        "approve": "approve:approve",
        "reject": "approve:reject",
        "request-changes": "approve:request_changes",
        "delegation": "delegation:app",
        "bridge": "bridge:app",
    },
    "Operate": {
        "cases": "cases:app",
        "policy": "policy:app",
        "pause": "policy:pause",
        "suspend": "suspend:app",
        "external-resume": "external_resume:external_resume",
        "rollback": "rollback:rollback",
        "audit": "audit:app",
    },
    "Back up and restore": {
        "backup": "backup:backup",
        "restore": "backup:restore",
        "restored": "backup:restored",
        "replace-key": "backup:replace_key",
    },
}
_PLACES = {name: (place, heading) for heading, group in _GROUPS.items() for name, place in group.items()}
_SETTINGS: dict[str, dict[str, Any]] = {
    "approve": {"help": "Read a run's open request, and approve it as the key's person."},
    "reject": {"help": "Read a run's open request, and reject it as the key's person."},
    "exec": {"context_settings": {"allow_interspersed_args": False}},
}
_CLASSES = {"init": "init:InitCommand", "bridge": "bridge:Bridges"}


def app_for(arguments: Sequence[str]) -> typer.Typer:
    """With only the command that the arguments name. If they name none, it has all, to list them or suggest one."""
    app = typer.Typer(
        cls=_Program,
        help="An approval gateway: risky actions wait for a person in chat, then run once.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    app.callback()(_program)  # without one, typer takes a lone command for the whole program
    named = [name for name in arguments[:1] if name in _PLACES]
    for name in named or _PLACES:
        place, heading = _PLACES[name]
        command = _load(place)
        if isinstance(command, typer.Typer):
            for each in command.registered_commands:
                each.cls = Command
            group = _load(_CLASSES[name]) if name in _CLASSES else Group
            app.add_typer(command, name=name, cls=group, rich_help_panel=heading)
        else:
            cls = type(name, (Command, _load(_CLASSES[name])), {}) if name in _CLASSES else Command
            app.command(name, cls=cls, rich_help_panel=heading, **_SETTINGS.get(name, {}))(command)
    return app


class _Program(Group):
    def list_commands(self, ctx: Any) -> list[str]:
        return [name for name in _PLACES if name in self.commands]  # typer puts those with subcommands last


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"nodgate {version('nodgate')}")
        raise typer.Exit


def _program(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None: ...


def _load(place: str) -> Any:
    return resolve_name(f"{__package__}.{place}")
