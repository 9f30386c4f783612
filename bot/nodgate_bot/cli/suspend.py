"""`nodgate suspend`. It works on the database, so it is also the way back in for an admin who is suspended."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nodgate_bot.cli import offline, output
from nodgate_bot.cli.options import DEFAULT_CONFIG, ConfigFile, Reason

if TYPE_CHECKING:
    from nodgate_engine.records import SubjectKind, SuspendOutcome

app = typer.Typer(help="Shut a key or a person out at once, on every replica, until lifted.", no_args_is_help=True)

Lift = Annotated[bool, typer.Option("--lift", help="Let them back in. Nothing that was ended comes back.")]


@app.command()
def key(
    name: Annotated[str, typer.Argument(help="Its name under `api_keys`.")],
    reason: Reason = "",
    lift: Lift = False,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Refuse a key's every call, and withdraw its unfinished runs. This is audited."""
    _change(config, "key", name, reason, lift=lift)


@app.command()
def person(
    name: Annotated[str, typer.Argument(help="Their name under `people`, or a chat account.")],
    reason: Reason = "",
    lift: Lift = False,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """End a person's sessions, delegations, runs and votes not yet acted on, and refuse them and their keys."""
    _change(config, "person", name, reason, lift=lift)


def _change(config: Path, kind: "SubjectKind", name: str, reason: str, *, lift: bool) -> None:
    who = f"The key `{name}`" if kind == "key" else f"`{name}`"
    if not lift:
        outcome = offline.as_admin(config, lambda engine, admin: engine.suspensions.suspend(admin, kind, name, reason))
        lines = list(_in_words(who, outcome))
    elif offline.as_admin(config, lambda engine, admin: engine.suspensions.lift(admin, kind, name, reason)):
        lines = [f"{who} is no longer suspended. What the suspension ended stays ended."]
    else:
        lines = [f"{who} is not suspended, so nothing was changed."]
    print("\n".join(map(output.printable, lines)))


def _in_words(who: str, outcome: "SuspendOutcome") -> Iterator[str]:
    from nodgate_bot.suspension_text import effect_lines
    from nodgate_bot.words import ENGLISH, Words
    from nodgate_engine.values import iso

    suspension = outcome.suspension
    if not outcome.is_new:
        yield f"{who} was suspended already, by {suspension.by} at {iso(suspension.at)}. Nothing was changed."
        return
    yield f"{who} is suspended. The same command with --lift ends that."
    yield from (f"  {line}" for line in effect_lines(suspension.effects, Words(ENGLISH, None), "did"))
