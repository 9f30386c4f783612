"""`nodgate people`."""

import asyncio
from typing import Annotated

import typer

from nodgate_bot.cli import output
from nodgate_bot.cli.options import DEFAULT_CONFIG, ConfigFile

app = typer.Typer(help="Fill in the configuration's `people`.", no_args_is_help=True)


@app.command("import")
def import_(
    sources: Annotated[
        list[str], typer.Argument(metavar="SOURCE...", help="A group, written as in a policy, or an HR export in CSV.")
    ],
    config: ConfigFile = DEFAULT_CONFIG,
    encoding: Annotated[str, typer.Option(help="Of the CSV files, such as gbk or utf-16.")] = "utf-8",
    column: Annotated[
        list[str] | None, typer.Option(metavar="WHAT=HEADING", help="Such as email=Mail. Can be repeated.")
    ] = None,
    separate: Annotated[
        bool, typer.Option("--separate", help="Take accounts that nothing links for different people's.")
    ] = False,
    write: Annotated[bool, typer.Option("--write", help="Also add the entries to the configuration.")] = False,
) -> None:
    """Print entries for `people` as YAML, and list whom it could not link. Only an id or an email links accounts."""
    from nodgate_bot import people_import
    from nodgate_bot.people_import import config_file
    from nodgate_bot.platforms.roster import Retrier
    from nodgate_bot.reload.files import load_at_start

    if any("=" not in each for each in column or ()):
        raise typer.BadParameter("write what it holds and its heading, such as email=Mail", param_hint="--column")
    columns = dict(each.split("=", 1) for each in column or ())
    wanted = people_import.Import(sources, encoding, columns, separate)
    settings = asyncio.run(load_at_start(config))
    proposal = asyncio.run(people_import.run(settings, wanted, Retrier(_tell)))
    typer.echo(proposal.as_yaml().encode(), nl=False)  # as bytes: the configuration is UTF-8 whatever the terminal is
    has_entries = bool(proposal.new or proposal.additions)
    if write and has_entries:
        config_file.add_to(config, proposal)
        _tell(f"{proposal.summary}. They are now in {config}.")
    else:
        _tell(f"{proposal.summary}. No file was changed" + ("; --write adds them." if has_entries else "."))


def _tell(line: str) -> None:
    typer.echo(output.printable(line), err=True)
