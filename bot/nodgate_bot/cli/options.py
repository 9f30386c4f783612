"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

ConfigFile = Annotated[Path, typer.Option("--config", "-c", help="The configuration file.", envvar="NODGATE_CONFIG")]
DEFAULT_CONFIG = Path("nodgate.yml")
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
WorkflowId = Annotated[str, typer.Argument(help="The workflow's id: its file's name without the ending.")]
OnBehalfOf = Annotated[list[str] | None, typer.Option(help="Who wants this done. Can be repeated.")]
RunId = Annotated[str, typer.Argument(metavar="RUN", help="The run's id.")]
Url = Annotated[str | None, typer.Option(envvar="NODGATE_URL", help="A gateway other than the configuration's.")]
_KEY = typer.Option(envvar="NODGATE_KEY", help="Your API key, which says who you are.")
Key = Annotated[str, _KEY]
OptionalKey = Annotated[str | None, _KEY]
Reason = Annotated[str, typer.Option(help="Why, for the audit log.")]

Gateway = Annotated[str | None, typer.Option(envvar="NODGATE_URL", help="The gateway's address.")]
Outputs = Annotated[
    list[str] | None,
    typer.Option("--output", help="A path or pattern that is only written, so not covered. Repeatable."),
]
Policy = Annotated[str | None, typer.Option(help="A policy that the key may name.")]
Patience = Annotated[int, typer.Option(min=0, help="Seconds that the gateway may stay unreachable.")]
ReportWithin = Annotated[int, typer.Option(min=1, help="Seconds that it may run before a case is opened.")]


def duration(text: str) -> float:
    from nodgate_engine.values import seconds

    try:
        return seconds(text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def json_object(text: str) -> dict[str, Any]:
    from nodgate_engine.values import parse_json

    try:
        value = parse_json(text)
    except ValueError as error:
        raise typer.BadParameter(f"this is not JSON: {error}") from None
    if not isinstance(value, dict):
        raise typer.BadParameter("""write a JSON object, such as '{"amount": 12000}'""")
    return value
