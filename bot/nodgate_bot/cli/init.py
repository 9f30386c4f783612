"""`nodgate init`: asks its questions, and writes a new gateway's folder."""

import secrets
from functools import cached_property
from inspect import Parameter, Signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from nodgate_engine.errors import Invalid

if TYPE_CHECKING:
    from nodgate_bot.starter import Recipe
    from nodgate_bot.starter.questions import Question


def init(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(help="Where to write the files.")] = Path(),
    name: Annotated[str, typer.Option(help="The first person, an admin and approver.")] = "",
    password: Annotated[
        str, typer.Option(envvar="NODGATE_PASSWORD", help="For the console. Left out, one is made and shown once.")
    ] = "",
    port: Annotated[int, typer.Option(min=1, max=65535, help="Where the gateway listens.")] = 8080,
    public_url: Annotated[str, typer.Option(help="The gateway's public address. Callbacks need it.")] = "",
) -> None:
    """Write a configuration, keys and a first workflow. Never overwrites a file."""
    from nodgate_bot import starter

    starter.refuse_to_overwrite(folder)
    flags = {"name": name, "password": password, "public_url": public_url, **context.obj}
    interactive = flags["mode"] is None
    recipe = _ask_mode(starter.recipes()) if interactive else starter.recipes()[flags["mode"]]
    used = {question.key for question in recipe.platform_questions}
    for question in starter.flag_questions():
        # A secret may only happen to be in the environment.
        if flags[question.key] and question.key not in used and not question.is_secret:
            raise Invalid(f"{question.flag} has no use in the mode {recipe.mode.name}; leave it out, or change --mode")

    def answer(question: "Question") -> str:
        given = flags[question.key]
        return _ask(question) if interactive and not given else question.checked(given)

    answers = {question.key: answer(question) for question in recipe.first_questions}
    if recipe.starter and (instructions := recipe.starter.before_secrets(recipe.mode, answers)):
        typer.echo(f"\n{instructions}\n")
    answers |= {question.key: answer(question) for question in recipe.secret_questions}
    password_is_made = not answers["password"]
    if password_is_made:
        answers["password"] = secrets.token_urlsafe(12)

    written = starter.write(folder, recipe, port, answers)
    typer.echo(f"Wrote {', '.join(written)}.")
    if password_is_made:
        typer.echo(f"The console password of {answers['name']}, shown only now: {answers['password']}")
    typer.echo("\nNext:")
    for number, step in enumerate(starter.next_steps(folder, recipe, port, answers), 1):
        typer.echo(f"  {number}. {step}")


class InitCommand(TyperCommand):
    """Gives `init` the options that depend on the platforms: `--mode`, and a flag for each of their questions.

    They are made on first use, as every other command would be slower to start if it had to load the platforms.
    """

    @property
    def params(self) -> list[Any]:
        return self._all_params

    @params.setter
    def params(self, own: list[Any]) -> None:
        self._own_params = own

    def invoke(self, ctx: Any) -> Any:
        ctx.obj = {option.name: ctx.params.pop(option.name) for option in self._platform_options}
        return super().invoke(ctx)

    @cached_property
    def _all_params(self) -> list[Any]:
        """Always the same list, as typer appends `--help` to it."""
        mode, *questions = self._platform_options
        return [mode, *self._own_params, *questions]

    @cached_property
    def _platform_options(self) -> list[Any]:
        from nodgate_bot import starter

        modes: Any = Literal[tuple(starter.recipes())]
        options = [_option("mode", modes | None, None, help="Given, nothing is asked.")]
        for question in starter.flag_questions():
            variable = question.variable if question.is_secret else None
            options.append(_option(question.key, str, "", help=question.help, envvar=variable))
        return _as_typer_makes_them(options)


def _option(name: str, kind: Any, default: str | None, **settings: Any) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, annotation=kind, default=typer.Option(default, **settings))


def _as_typer_makes_them(options: list[Parameter]) -> list[Any]:
    """Typer makes options only from a function's signature, so this gives it such a function."""

    def command() -> None: ...

    vars(command)["__signature__"] = Signature(options)
    app = typer.Typer(add_completion=False)
    app.command()(command)
    return typer.main.get_command(app).params


def _ask_mode(recipes: dict[str, "Recipe"]) -> "Recipe":
    numbered = {str(number): recipe for number, recipe in enumerate(recipes.values(), 1)}
    for number, recipe in numbered.items():
        typer.echo(f"  {number}. {recipe.mode.name}: {recipe.mode.description}")
    accepted = numbered | recipes
    while True:
        answer = typer.prompt("Where should cards go?", default="1").strip()
        if answer in accepted:
            return accepted[answer]
        typer.echo(f"Write a number from 1 to {len(numbered)}.")


def _ask(question: "Question") -> str:
    """Until the answer is good."""
    is_password = question.key == "password"
    prompt = question.prompt
    if not question.required and "(empty" not in prompt:
        prompt += " [Enter skips]"
    while True:
        answer = typer.prompt(
            prompt, default="", show_default=False, hide_input=question.is_secret, confirmation_prompt=is_password
        )
        try:
            return question.checked(answer if is_password else answer.strip())
        except Invalid as refusal:
            typer.echo(str(refusal).removeprefix(f"{question.flag}: "))
