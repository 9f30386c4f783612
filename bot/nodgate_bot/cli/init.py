"""`nodgate init`: asks its questions, and writes a new gateway's folder or adds a platform to one."""

import secrets
import unicodedata
from collections.abc import Iterable
from functools import cached_property
from inspect import Parameter, Signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from nodgate_engine.errors import Conflict, Invalid

if TYPE_CHECKING:
    from nodgate_bot.starter.files import Change
    from nodgate_bot.starter.questions import Question
    from nodgate_bot.starter.recipes import Recipe


def init(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(help="Where to write the files.")] = Path(),
    add: Annotated[bool, typer.Option("--add", help="Add a chat platform to the gateway in the folder.")] = False,
    name: Annotated[str, typer.Option(help="The first person, an admin. With --add, whose account is given.")] = "",
    password: Annotated[
        str, typer.Option(envvar="NODGATE_PASSWORD", help="For the console. Left out, one is made and shown once.")
    ] = "",
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Where the gateway listens. Left out, 8080.")
    ] = None,
    public_url: Annotated[str, typer.Option(help="The gateway's public address. Callbacks need it.")] = "",
) -> None:
    """Write a configuration, keys and a first workflow, or add a chat platform. Nothing of yours is overwritten."""
    interview = _Interview({"name": name, "password": password, "public_url": public_url, **context.obj})
    if not add:
        _create(folder, port or 8080, interview)
    elif port:
        raise Invalid("--port has no use with --add; change `server.port` in the file")
    else:
        _add(folder, interview)


def _create(folder: Path, port: int, interview: "_Interview") -> None:
    from nodgate_bot.starter import new_gateway, next_steps

    new_gateway.refuse_to_overwrite(folder)
    recipe = interview.choose_recipe()
    interview.ask(new_gateway.NAME, new_gateway.PASSWORD, recipe.public_url_question)
    interview.ask_about_platforms(recipe)
    answers = interview.answers
    password_is_made = not answers["password"]
    if password_is_made:
        answers["password"] = secrets.token_urlsafe(12)

    _show_changes(folder, new_gateway.write(folder, recipe, port, answers))
    if password_is_made:
        typer.echo(f"The console password of {answers['name']}, shown only now: {answers['password']}")
    steps = next_steps.for_new_gateway(folder, recipe, port, answers)
    _show_steps(steps, next_steps.ways_to_try(folder / new_gateway.CONFIG, is_new=True))


def _add(folder: Path, interview: "_Interview") -> None:
    from nodgate_bot.starter import next_steps
    from nodgate_bot.starter.addition import ExistingGateway

    gateway = ExistingGateway(folder)
    recipe = interview.choose_recipe(besides=gateway.platforms)
    gateway.refuse_clashes(recipe)
    answers = interview.answers
    answers["name"] = ""
    if question := gateway.name_question():
        interview.ask(question)
    interview.settled = gateway.settled(recipe, answers["name"])
    interview.ask(recipe.public_url_question)
    interview.ask_about_platforms(recipe)

    added = gateway.add(recipe, answers)
    _show_changes(gateway.folder, added.changes)
    for note in added.notes:
        typer.echo(note)
    steps = next_steps.for_addition(gateway.path, recipe, gateway.port, answers)
    _show_steps(steps, next_steps.ways_to_try(gateway.path, is_new=False))


def _show_changes(folder: Path, changes: list["Change"]) -> None:
    for verb, is_new in (("Wrote", True), ("Added to", False)):
        if names := [each.path.relative_to(folder).as_posix() for each in changes if (each.before is None) == is_new]:
            typer.echo(f"{verb} {', '.join(names)}.")


def _show_steps(steps: Iterable[str], ways_to_try: list[str]) -> None:
    typer.echo("\nNext:")
    for number, step in enumerate(steps, 1):
        typer.echo(f"{number:>3}. " + step.replace("\n", "\n     "))
    typer.echo("\nTo try a workflow first, in that folder. These need no secret, and send nothing:")
    for line in ways_to_try:
        typer.echo(f"     {line}")


class _Interview:
    """Takes each answer from its flag or, if no `--mode` was given, from the terminal."""

    def __init__(self, flags: dict[str, Any]) -> None:
        self._flags = flags
        self._is_interactive = not flags["mode"]
        self.answers: dict[str, str] = {}
        self.settled: dict[str, str] = {}
        """What the gateway's files say already. It is neither asked nor changed."""

    def choose_recipe(self, besides: list[str] | None = None) -> "Recipe":
        """`besides` holds the platforms of the gateway that is added to."""
        from nodgate_bot.starter import recipes

        if self._is_interactive:
            recipe = _ask_recipe(besides)
        else:
            recipe = recipes.recipe_for(recipes.mode_names(",".join(self._flags["mode"])))
        used = {question.key for chat in recipe.chats for question in chat.questions}
        for question in recipes.flag_questions():
            # A secret may only happen to be in the environment.
            if self._flags[question.key] and question.key not in used and not question.is_secret:
                raise Invalid(f"{question.flag} has no use in the mode {recipe.name}; leave it out, or change --mode")
        return recipe

    def ask_about_platforms(self, recipe: "Recipe") -> None:
        for chat in recipe.chats:
            self.ask(*(question for question in chat.questions if not question.is_secret))
            if instructions := chat.starter.before_secrets(chat.mode, self.answers):
                typer.echo(f"\n{instructions}\n")
            self.ask(*chat.secret_questions)

    def ask(self, *questions: "Question") -> None:
        for question in questions:
            self.answers[question.key] = self._answer(question)

    def _answer(self, question: "Question") -> str:
        given = self._flags[question.key]
        if settled := self.settled.get(question.key):
            if given and given != settled:
                source = f"{question.flag} or {question.variable}" if question.is_secret else question.flag
                raise Conflict(f"the gateway's files have another value than {source}; leave it out, or edit them")
            return settled
        return _ask(question) if self._is_interactive and not given else question.checked(given)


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
        from nodgate_bot.starter import recipes

        modes = ", ".join(chat.mode.name for chat in recipes.all_chats())
        about = f"{modes} or {recipes.CONSOLE.name}. Repeat it for several platforms. Given, nothing is asked."
        options = [_option("mode", list[str] | None, None, help=about)]
        for question in recipes.flag_questions():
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


def _ask_recipe(besides: list[str] | None) -> "Recipe":
    from nodgate_bot.starter import recipes

    modes = [chat.mode for chat in recipes.all_chats() if chat.platform not in (besides or ())]
    if besides is None:
        modes.append(recipes.CONSOLE)
    if not modes:
        raise Conflict("this gateway has every chat platform already; to change one, edit its section")
    numbered = {str(number): mode.name for number, mode in enumerate(modes, 1)}
    for number, mode in enumerate(modes, 1):
        typer.echo(f"  {number}. {mode.name}: {mode.description}")
    while True:
        answer = typer.prompt("Where should cards go? For several platforms, put commas between", default="1")
        names = [numbered.get(each, each) for each in recipes.mode_names(unicodedata.normalize("NFKC", answer))]
        if not names or not set(names) <= set(numbered.values()):
            typer.echo(f"Write numbers from 1 to {len(numbered)}.")
            continue
        try:
            return recipes.recipe_for(names)
        except Invalid as refusal:
            typer.echo(str(refusal).removeprefix("--mode: "))


def _ask(question: "Question") -> str:
    """Until the answer is good."""
    is_password = question.key == "password"
    prompt = question.prompt
    if not question.required and "(empty" not in prompt:
        prompt += " [Enter skips]"
    while True:
        answer = typer.prompt(
            prompt,
            default=question.default,
            show_default=bool(question.default),
            hide_input=question.is_secret,
            confirmation_prompt=is_password,
        )
        if question.required and not (answer.strip() or question.default):
            typer.echo("this one cannot be skipped")
            continue
        try:
            return question.checked(answer if is_password else answer.strip())
        except Invalid as refusal:
            typer.echo(str(refusal).removeprefix(f"{question.flag}: "))
