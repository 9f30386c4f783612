"""`nodgate external-resume`: the switch for deciding in chat, for admins who cannot reach the console."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from nodgate_bot.cli import offline
from nodgate_bot.cli.options import DEFAULT_CONFIG, ConfigFile, Reason

if TYPE_CHECKING:
    from nodgate_engine.access import Principal
    from nodgate_engine.engine import Engine


def external_resume(
    to: Literal["off", "on"],
    team: Annotated[str | None, typer.Option(help="Only this team's. '' is the unnamed team.")] = None,
    reason: Reason = "",
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Stop chat and outside systems from deciding, and void their votes on open requests. Or let them again."""

    async def throw(engine: "Engine", admin: "Principal") -> bool:
        turn = engine.admin.turn_external_resume_on if to == "on" else engine.admin.turn_external_resume_off
        await turn(admin, reason, team)
        return (await engine.admin.switches(admin)).external_resume

    is_on_for_gateway = offline.as_admin(config, throw)
    if team is None:
        print(f"The gateway's switch for external resume is {to}.")
        return
    print(f"The team's switch for external resume is {to}.")
    if to == "on" and not is_on_for_gateway:
        print("The gateway's is still off. `nodgate external-resume on` changes that.")
