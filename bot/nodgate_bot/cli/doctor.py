"""`nodgate doctor`."""

import asyncio
import logging
import time
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from nodgate_bot.cli import output
from nodgate_bot.cli.options import DEFAULT_CONFIG, ConfigFile, Json

if TYPE_CHECKING:
    from nodgate_bot.doctor.findings import Finding

_COLOURS = {"ok": "green", "warning": "yellow", "fault": "red"}


def doctor(
    config: ConfigFile = DEFAULT_CONFIG,
    send: Annotated[bool, typer.Option("--send", help="Also post a harmless card, and wait for the tap.")] = False,
    policy: Annotated[str | None, typer.Option(help="With --send: whose approvers get the card.")] = None,
    verify_on: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=65535,
            metavar="PORT",
            help="Only lead through a platform's one check of a public address, which a tunnel brings to this port.",
        ),
    ] = None,
    hold: Annotated[
        bool, typer.Option("--hold", help="Only hold a platform's long connection, while you save that mode there.")
    ] = False,
    find: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only print the ids of the people, chats and groups so named.")
    ] = None,
    wait: Annotated[
        int | None,
        typer.Option(min=1, max=3600, help="Seconds to wait: 180 for --send, 1800 for --verify-on and --hold."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Check the set-up, and give the fix for each fault. Exits 1 if there is one. The report holds no secret."""
    from nodgate_bot import logs
    from nodgate_bot.doctor import diagnose
    from nodgate_bot.doctor.setup_tasks import FindIds, HoldConnection, SetupTask, VerifyAddress
    from nodgate_bot.doctor.trial import Trial

    if policy and not send:
        raise typer.BadParameter("--policy needs --send")
    given = {"--verify-on": verify_on, "--hold": hold, "--find": find is not None, "--send": send}
    chosen = [flag for flag, value in given.items() if value]
    if len(chosen) > 1:
        raise typer.BadParameter(f"run {chosen[0]} first, and {chosen[1]} afterwards")
    # The findings say what the log would, and only they are redacted.
    logs.configure(lambda line: "", logging.CRITICAL)
    logging.getLogger().handlers = [logging.NullHandler()]
    trial = Trial(policy, wait or 180, _say) if send else None
    setup_task: SetupTask | None = None
    if verify_on:
        setup_task = VerifyAddress(verify_on, wait or 1800, _say)
    elif hold:
        setup_task = HoldConnection(wait or 1800, _say)
    elif find is not None:
        setup_task = FindIds(find, _say)
    report = asyncio.run(diagnose(config, time.time, trial, (lambda finding: None) if as_json else _show, setup_task))
    if as_json:
        output.as_json(asdict(report))
    else:
        typer.echo(f"\n{report.count('fault')} fault(s), {report.count('warning')} warning(s), at {report.at}")
        for facts in filter(None, (report.modes, report.versions)):
            typer.echo(", ".join(f"{name} {value}" for name, value in facts.items()))
    raise typer.Exit(1 if report.count("fault") else 0)


def _say(text: str) -> None:
    typer.echo("\n".join(map(output.printable, text.split("\n"))), err=True)


def _show(finding: "Finding") -> None:
    level = typer.style(f"{finding.level:<8}", fg=_COLOURS[finding.level])
    typer.echo(level + output.printable(f"{finding.check}: {finding.detail}"))
    if finding.fix:
        typer.echo(output.printable(f"{'':<8}fix: {finding.fix}"))
