"""The `nodgate` command. Each command imports what it needs when it runs, so that the others start quickly."""

import sys

import typer

from nodgate_bot.cli import (
    approve,
    audit,
    backup,
    bridge,
    cancel,
    cases,
    check,
    delegation,
    demo,
    doctor,
    external_resume,
    hook,
    init,
    mcp,
    password,
    people,
    policy,
    rollback,
    runs,
    serve,
    sign,
    suspend,
)
from nodgate_bot.cli.exec import exec_
from nodgate_engine.errors import NodgateError

app = typer.Typer(
    help="An approval gateway: risky actions wait for a person in chat, then run once.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(demo.demo)
app.command(cls=init.InitCommand)(init.init)
app.command()(doctor.doctor)
app.command()(serve.serve)
app.command()(runs.run)
app.command()(runs.revise)
app.command("list")(runs.list_)
app.command()(runs.show)
app.command()(cancel.cancel)
app.command("approve", help="Read a run's open request, and approve it as the key's person.")(approve.approve)
app.command("reject", help="Read a run's open request, and reject it as the key's person.")(approve.reject)
app.command()(approve.request_changes)
app.command("exec", context_settings={"allow_interspersed_args": False})(exec_)
app.command()(hook.hook)
app.command()(password.password)
app.command()(check.check)
app.command()(check.schema)
app.command()(sign.sign)
app.command()(policy.pause)
app.command()(external_resume.external_resume)
app.command()(rollback.rollback)
app.command()(backup.backup)
app.command()(backup.restore)
app.command()(backup.restored)
app.command()(backup.replace_key)
app.add_typer(people.app, name="people")
app.add_typer(policy.app, name="policy")
app.add_typer(suspend.app, name="suspend")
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
