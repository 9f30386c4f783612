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

app = typer.Typer(help="Verify and export the audit log.", no_args_is_help=True)


@app.command()
def verify(
    checkpoint: Annotated[Path | None, typer.Option(help="A file of checkpoints, one a line, kept elsewhere.")] = None,
    keys: Annotated[Path | None, typer.Option(help="A saved JWKS, for checkpoints under a key since retired.")] = None,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Exit 0 if the log is intact, else 1 with the first bad entry."""
    from nodgate_engine.workflow.document import read_text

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
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Write the whole log to standard output, in UTF-8."""
    with open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=False) as out:
        offline.as_admin(config, lambda engine, admin: engine.audit.export(admin, form, out))


@app.command("keys")
def public_keys(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Print the JWKS that verifies proofs and checkpoints. Save it before you retire a signing key."""

    async def read(parts: "Assembly") -> dict[str, Any]:
        return parts.engine.config.signer.jwks()

    output.as_json(offline.with_engine(config, read))
