"""`nodgate audit`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from nodgate_bot.cli import offline, output
from nodgate_bot.cli.options import DEFAULT_CONFIG, ConfigFile, json_object
from nodgate_engine.errors import Invalid

if TYPE_CHECKING:
    from nodgate_bot.assembly import Assembly

app = typer.Typer(help="Verify and export the audit log, and check evidence files.", no_args_is_help=True)


@app.command()
def verify(
    file: Annotated[
        Path | None, typer.Argument(help="An evidence file or a signed export, to check offline in place of the log.")
    ] = None,
    fingerprint: Annotated[
        list[str] | None, typer.Option(help="For FILE: the gateway's key, from Admin > Decisions in the console.")
    ] = None,
    checkpoint: Annotated[Path | None, typer.Option(help="A file of checkpoints, one a line, kept elsewhere.")] = None,
    keys: Annotated[Path | None, typer.Option(help="A saved JWKS, for FILE or for a key since retired.")] = None,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Exit 0 if the log, or FILE, is intact, else 1 with the fault. For FILE, say who approved what."""
    from nodgate_bot.cli import evidence
    from nodgate_engine.workflow.document import read_text

    if file and checkpoint:
        raise Invalid("--checkpoint is for the log in the database; a FILE is checked by its own signature")
    if file:
        evidence.check(file, fingerprint or [], keys)
        return
    if fingerprint:
        raise Invalid("--fingerprint is for an evidence file or a signed export; name that file too")

    signed = read_text(checkpoint).split() if checkpoint else []
    if checkpoint and not signed:
        raise Invalid(f"{checkpoint} holds no checkpoint; make one with `nodgate audit checkpoint`")
    retired: Any = json_object(read_text(keys)).get("keys", []) if keys else []
    finding = offline.as_admin(config, lambda engine, admin: engine.audit.verify(admin, signed, retired))
    if finding.bad_entry is not None:
        print(f"The audit log is broken at entry {finding.bad_entry}: {finding.problem}.")
        raise typer.Exit(1)
    print(f"The audit log is intact: {finding.entries} entries, {len(signed)} checkpoint(s).")


@app.command()
def checkpoint(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Print a signed statement of the log's present end. Keep it where the database's admins cannot write."""
    print(offline.as_admin(config, lambda engine, admin: engine.audit.checkpoint(admin)))


@app.command()
def export(
    form: Annotated[Literal["jsonl", "csv"], typer.Option("--format")] = "jsonl",
    first: Annotated[str | None, typer.Option("--from", help="The first day, such as 2030-01-01, or a time.")] = None,
    last: Annotated[str | None, typer.Option("--to", help="The last day, which is included, or a time.")] = None,
    team: Annotated[str | None, typer.Option(help="Only this team's entries. '' is the unnamed team.")] = None,
    signed: Annotated[bool, typer.Option("--signed", help="Sign the whole log, as a part always is.")] = False,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Write the log to standard output, in UTF-8. Days are those of the configuration's `timezone`."""
    from nodgate_engine.periods import Period
    from nodgate_engine.records import ExportOptions

    if signed and form == "csv":
        raise Invalid("a CSV is for reading and has no signature; leave out --signed or --format")

    async def write(parts: "Assembly") -> None:
        period = Period.read(first, last, parts.config.timezone, ("--from", "--to"))
        options = ExportOptions(form=form, period=period, team=team, signed=signed)
        await parts.engine.audit.export(offline.local_admin(), options, out)

    with open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=False) as out:
        offline.with_engine(config, write)


@app.command("keys")
def public_keys(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Print the JWKS that verifies proofs and checkpoints. Save it before you retire a signing key."""

    async def read(parts: "Assembly") -> dict[str, Any]:
        return parts.engine.config.signer.jwks()

    output.as_json(offline.with_engine(config, read))
