"""The `nodgate` command. Each command imports what it needs when it runs, so that the others start quickly."""

import sys

import typer

from nodgate_bot.cli import audit, cases, checking, delegation, policy, running
from nodgate_engine.errors import NodgateError

app = typer.Typer(
    help="An approval gateway: risky actions wait for a person in Slack or WeCom, then run once.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(running.demo)
app.command()(running.serve)
app.command()(checking.check)
app.command()(checking.schema)
app.command()(policy.pause)
app.add_typer(policy.app, name="policy")
app.add_typer(delegation.app, name="delegation")
app.add_typer(cases.app, name="cases")
app.add_typer(audit.app, name="audit")


def main() -> None:
    try:
        app()
    except NodgateError as error:
        print(error, file=sys.stderr)
        sys.exit(1)
