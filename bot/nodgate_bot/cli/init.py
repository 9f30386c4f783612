"""`nodgate init`."""

import secrets
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from nodgate_engine.errors import Invalid

if TYPE_CHECKING:
    from nodgate_bot.starter.questions import Mode, Question

_MODES: dict["Mode", str] = {
    "slack-socket": "Slack, with no public address",
    "slack-callbacks": "Slack, which calls a public address",
    "wecom-robot": "WeCom's smart robot, with no public address",
    "wecom-callbacks": "a WeCom app, which calls a public address",
    "console": "no chat platform; decide in the browser",
}


def init(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(help="Where to write the files.")] = Path(),
    mode: Annotated[
        Literal["slack-socket", "slack-callbacks", "wecom-robot", "wecom-callbacks", "console"] | None,
        typer.Option(help="Given, nothing is asked."),
    ] = None,
    name: Annotated[str, typer.Option(help="The first person, an admin and approver.")] = "",
    password: Annotated[
        str, typer.Option(envvar="NODGATE_PASSWORD", help="For the console. Left out, one is made and shown once.")
    ] = "",
    port: Annotated[int, typer.Option(min=1, max=65535, help="Where the gateway listens.")] = 8080,
    public_url: Annotated[str, typer.Option(help="The gateway's public address. Callbacks need it.")] = "",
    slack_user: Annotated[str, typer.Option(help="The first person's Slack member id.")] = "",
    channel: Annotated[str, typer.Option(help="A Slack channel's id. Left out, cards are direct messages.")] = "",
    slack_bot_token: Annotated[str, typer.Option(envvar="SLACK_BOT_TOKEN")] = "",
    slack_app_token: Annotated[str, typer.Option(envvar="SLACK_APP_TOKEN")] = "",
    slack_signing_secret: Annotated[str, typer.Option(envvar="SLACK_SIGNING_SECRET")] = "",
    wecom_user: Annotated[str, typer.Option(help="The first person's WeCom userid.")] = "",
    corp_id: Annotated[str, typer.Option(help="The WeCom company's id.")] = "",
    agent_id: Annotated[str, typer.Option(help="The WeCom app's AgentId.")] = "",
    robot_id: Annotated[str, typer.Option(help="The smart robot's Bot ID.")] = "",
    wecom_secret: Annotated[str, typer.Option(envvar="WECOM_SECRET")] = "",
    wecom_robot_secret: Annotated[str, typer.Option(envvar="WECOM_ROBOT_SECRET")] = "",
    wecom_token: Annotated[str, typer.Option(envvar="WECOM_TOKEN")] = "",
    wecom_aes_key: Annotated[str, typer.Option(envvar="WECOM_AES_KEY")] = "",
) -> None:
    """Write a configuration, keys and a first workflow. Never overwrites a file."""
    from nodgate_bot.starter import files
    from nodgate_bot.starter.files import CREATE_APP, next_steps
    from nodgate_bot.starter.questions import CREDENTIALS, SETTINGS

    files.refuse_to_overwrite(folder)
    asking, mode = mode is None, mode or _ask_mode()
    for question in SETTINGS:
        if context.params[question.key] and mode not in question.modes:
            raise Invalid(f"{question.flag} has no use in the mode {mode}; leave it out, or change --mode")

    def collect(questions: tuple["Question", ...]) -> dict[str, str]:
        given = {each: context.params[each.key] for each in questions if mode in each.modes}
        return {
            each.key: _ask(each, mode) if asking and not answer else each.checked(answer, mode)
            for each, answer in given.items()
        }

    answers = collect(SETTINGS)
    if manifest := files.manifest_for(mode, answers):  # first, as the tokens come from the app that it makes
        typer.echo(f"\n{manifest}\n{CREATE_APP}.\n")
    answers |= collect(CREDENTIALS)
    made_password = None if answers["password"] else secrets.token_urlsafe(12)
    written = files.write(folder, mode, port, answers | ({"password": made_password} if made_password else {}))
    typer.echo(f"Wrote {', '.join(written)}.")
    if made_password:
        typer.echo(f"The console password of {answers['name']}, shown only now: {made_password}")
    typer.echo("\nNext:")
    for number, step in enumerate(next_steps(folder, mode, port, answers), 1):
        typer.echo(f"  {number}. {step}")


def _ask_mode() -> "Mode":
    choices = {str(number): mode for number, mode in enumerate(_MODES, 1)}
    for number, mode in choices.items():
        typer.echo(f"  {number}. {mode}: {_MODES[mode]}")
    accepted: dict[str, Mode] = choices | {str(mode): mode for mode in _MODES}
    while (answer := typer.prompt("Where should cards go?", default="1").strip()) not in accepted:
        typer.echo(f"Write a number from 1 to {len(choices)}.")
    return accepted[answer]


def _ask(question: "Question", mode: "Mode") -> str:
    optional = mode not in question.required_in and "(empty" not in question.prompt
    while True:
        answer = typer.prompt(
            question.prompt + (" [Enter skips]" if optional else ""),
            default="",
            show_default=False,
            hide_input=question.hidden,
            confirmation_prompt=question.key == "password",
        )
        try:
            return question.checked(answer if question.key == "password" else answer.strip(), mode)
        except Invalid as refusal:
            typer.echo(str(refusal).removeprefix(f"{question.flag}: "))
