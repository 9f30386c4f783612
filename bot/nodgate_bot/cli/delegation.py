"""`nodgate delegation`."""

from typing import TYPE_CHECKING, Annotated

import typer

from nodgate_bot.cli import offline, output
from nodgate_bot.cli.options import DEFAULT_CONFIG, ConfigFile, duration

if TYPE_CHECKING:
    from nodgate_bot.assembly import Assembly

app = typer.Typer(help="Delegate one person's vote to another for a time.", no_args_is_help=True)


@app.command()
def add(
    grantor: Annotated[str, typer.Argument(help="Whose vote is delegated.")],
    delegate: Annotated[str, typer.Argument(help="Who may cast it.")],
    length: Annotated[str, typer.Option("--for", help="For how long, such as 7d.")],
    policy: Annotated[list[str] | None, typer.Option(help="Only under this policy. May be repeated.")] = None,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Let DELEGATE vote in GRANTOR's place."""
    from nodgate_engine.values import iso

    seconds = duration(length)
    made = offline.as_admin(
        config, lambda engine, admin: engine.delegations.grant(admin, grantor, delegate, seconds, policy or [])
    )
    print(f"{made.id}: {delegate} may vote for {grantor} until {iso(made.ends_at)}")


@app.command("list")
def list_(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """List the delegations in force."""
    from nodgate_engine.values import iso

    async def read(parts: "Assembly") -> list[tuple[str, ...]]:
        name = parts.engine.config.rules.name_of
        return [
            (each.id, name(each.grantor), name(each.delegate), ", ".join(each.policies) or "all", iso(each.ends_at))
            for each in await parts.engine.delegations.visible(offline.local_admin())
        ]

    rows = offline.with_engine(config, read)
    output.as_table(("id", "grantor", "delegate", "policies", "until"), rows)


@app.command()
def revoke(delegation: Annotated[str, typer.Argument(help="Its id.")], config: ConfigFile = DEFAULT_CONFIG) -> None:
    """End a delegation now. A vote that was cast under it and not yet acted on no longer counts."""
    offline.as_admin(config, lambda engine, admin: engine.delegations.revoke(admin, delegation))
    print(f"{delegation} has ended.")
