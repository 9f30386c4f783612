"""Each command's name, and where its code is. `--help` lists them in this order."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any

import typer

_PLACES = {
    "demo": "demo:demo",
    "init": "init:init",
    "doctor": "doctor:doctor",
    "serve": "serve:serve",
    "run": "runs:run",
    "revise": "runs:revise",
    "list": "runs:list_",
    "show": "runs:show",
    "cancel": "cancel:cancel",
    "approve": "approve:approve",
    "reject": "approve:reject",
    "request-changes": "approve:request_changes",
    "exec": "exec:exec_",
    "hook": "hook_usage:hook",
    "password": "password:password",
    "check": "check:check",
    "schema": "check:schema",
    "sign": "sign:sign",
    "pause": "policy:pause",
    "external-resume": "external_resume:external_resume",
    "rollback": "rollback:rollback",
    "backup": "backup:backup",
    "restore": "backup:restore",
    "restored": "backup:restored",
    "replace-key": "backup:replace_key",
    "people": "people:app",
    "policy": "policy:app",
    "suspend": "suspend:app",
    "delegation": "delegation:app",
    "cases": "cases:app",
    "audit": "audit:app",
    "mcp": "mcp:app",
    "bridge": "bridge:app",
}
_SETTINGS: dict[str, dict[str, Any]] = {
    "approve": {"help": "Read a run's open request, and approve it as the key's person."},
    "reject": {"help": "Read a run's open request, and reject it as the key's person."},
    "exec": {"context_settings": {"allow_interspersed_args": False}},
}
_CLASSES = {"init": "init:InitCommand"}


def app_for(arguments: Sequence[str]) -> typer.Typer:
    """With only the command that the arguments name. If they name none, it has all, to list them or suggest one."""
    app = typer.Typer(
        help="An approval gateway: risky actions wait for a person in chat, then run once.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    app.callback()(lambda: None)  # without one, typer takes a lone command for the whole program
    named = [name for name in arguments[:1] if name in _PLACES]
    for name in named or _PLACES:
        command = _load(_PLACES[name])
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            cls = _load(_CLASSES[name]) if name in _CLASSES else None
            app.command(name, cls=cls, **_SETTINGS.get(name, {}))(command)
    return app


def _load(place: str) -> Any:
    return resolve_name(f"{__package__}.{place}")
