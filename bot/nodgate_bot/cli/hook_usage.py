"""`nodgate hook`, with its help and its refusals of wrong usage. A usual call goes past this: see hook_settings.py."""

from pathlib import Path
from typing import Annotated

import typer

from nodgate_bot.cli.hook import answer_and_exit
from nodgate_bot.cli.hook_settings import DEFAULTS, LONGEST_WAIT, STATE_VARIABLE, Settings
from nodgate_bot.cli.options import Gateway, OnBehalfOf, OptionalKey, Outputs, Patience, Policy, ReportWithin


def hook(
    wait: Annotated[
        int, typer.Option(min=1, max=LONGEST_WAIT, help="Seconds to wait for a decision before denying.")
    ] = DEFAULTS.wait,
    editable: Annotated[list[str] | None, typer.Option(help="An input that approvers may edit. Repeatable.")] = None,
    secret: Annotated[list[str] | None, typer.Option(help="An input to mask. Repeatable.")] = None,
    output: Outputs = None,
    policy: Policy = None,
    on_behalf_of: OnBehalfOf = None,
    report_within: ReportWithin = DEFAULTS.report_within,
    state: Annotated[
        Path, typer.Option(envvar=STATE_VARIABLE, help="Where a claim is noted until its outcome is reported.")
    ] = DEFAULTS.state,
    patience: Patience = DEFAULTS.patience,
    url: Gateway = None,
    key: OptionalKey = None,
) -> None:
    """Answer a coding agent's PreToolUse hook, and report the outcome from its post-tool hooks. Any fault denies."""
    settings = Settings(
        wait=wait,
        editable=tuple(editable or ()),
        secret=tuple(secret or ()),
        output=tuple(output or ()),
        policy=policy,
        on_behalf_of=tuple(on_behalf_of or ()),
        report_within=report_within,
        state=state,
        patience=patience,
        url=url,
        key=key,
    )
    answer_and_exit(settings)
