"""Options of the commands that ask for approval themselves. Times are seconds, as durations need the engine."""

from typing import Annotated

import typer

Gateway = Annotated[str | None, typer.Option(envvar="NODGATE_URL", help="The gateway's address.")]
Outputs = Annotated[
    list[str] | None,
    typer.Option("--output", help="A path or pattern that is only written, so not covered. Repeatable."),
]
Policy = Annotated[str | None, typer.Option(help="A policy that the key may name.")]
Patience = Annotated[int, typer.Option(min=0, help="Seconds that the gateway may stay unreachable.")]
ReportWithin = Annotated[int, typer.Option(min=1, help="Seconds that it may run before a case is opened.")]
