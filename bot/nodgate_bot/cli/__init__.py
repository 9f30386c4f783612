"""The `nodgate` command. Each command imports what it needs when it runs, so that the others start quickly."""

import sys

import typer

from nodgate_bot.cli import (
    audit,
    backup,
    bridge,
    cases,
    checking,
    deciding,
    delegation,
    doctoring,
    executing,
    hooking,
    mcp,
    password,
    policy,
    rollback,
    running,
    runs,
    signing,
    starting,
)
from nodgate_engine.errors import NodgateError

app = typer.Typer(
    help="An approval gateway: risky actions wait for a person in Slack or WeCom, then run once.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(running.demo)
app.command()(starting.init)
app.command()(doctoring.doctor)
app.command()(running.serve)
app.command()(runs.run)
app.command("list")(runs.list_)
app.command()(runs.show)
app.command("approve", help="Read a run's open request, and approve it as the key's person.")(deciding.approve)
app.command("reject", help="Read a run's open request, and reject it as the key's person.")(deciding.reject)
app.command("exec", context_settings={"allow_interspersed_args": False})(executing.exec_)
app.command()(hooking.hook)
app.command()(password.password)
app.command()(checking.check)
app.command()(checking.schema)
app.command()(signing.sign)
app.command()(policy.pause)
app.command()(rollback.rollback)
app.command()(backup.backup)
app.command()(backup.restore)
app.command()(backup.restored)
app.command()(backup.replace_key)
app.add_typer(policy.app, name="policy")
app.add_typer(delegation.app, name="delegation")
app.add_typer(cases.app, name="cases")
app.add_typer(audit.app, name="audit")
app.add_typer(mcp.app, name="mcp")
app.add_typer(bridge.app, name="bridge")


def main() -> None:
    try:
        app()
    except NodgateError as error:
        print(error, file=sys.stderr)
        sys.exit(1)
