"""`nodgate cancel`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from nodgate_bot.cli import output
from nodgate_bot.cli.options import DEFAULT_CONFIG, ConfigFile, Json, OptionalKey, Url
from nodgate_engine.errors import NodgateError, Unavailable

if TYPE_CHECKING:
    from nodgate_bot.cli.remote import Remote


def cancel(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="The runs' ids.")],
    url: Url = None,
    key: OptionalKey = None,
    config: ConfigFile = DEFAULT_CONFIG,
    json: Json = False,
) -> None:
    """Cancel runs, and say what came of each. Exits 1 if any was refused; a finished one is no failure."""
    from nodgate_bot.cli import remote

    gateways = remote.for_each_team(config, url, key, "operate")
    results: list[dict[str, Any]] = []
    for run in dict.fromkeys(runs):
        result = _cancel(gateways, run)
        results.append(result)
        if not json:
            typer.echo(output.printable(f"{run}: {result['message']}"), err=result["result"] == "refused")
    if json:
        output.as_json(results)
    raise typer.Exit(1 if any(each["result"] == "refused" for each in results) else 0)


def _cancel(gateways: list["Remote"], run: str) -> dict[str, Any]:
    """Of the file's keys, only some can cancel this run, so each is tried."""
    from nodgate_bot.cli import remote

    refusals = []
    for gateway in gateways:
        try:
            return dict(gateway.post(f"{remote.execution_path(run)}/cancel", {}))
        except Unavailable as error:
            refusals = [str(error)]
            break
        except NodgateError as refusal:
            refusals.append(str(refusal))
    return {"executionId": run, "result": "refused", "message": "; or ".join(dict.fromkeys(refusals))}
