"""What `nodgate init` tells the user to do once the files are written."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from nodgate_bot.starter.files import SECRETS
from nodgate_bot.starter.new_gateway import CONFIG, SCENARIOS
from nodgate_bot.starter.questions import Answers
from nodgate_bot.starter.recipes import Recipe


def for_new_gateway(folder: Path, recipe: Recipe, port: int, answers: Answers) -> Iterator[str]:
    address = _address(port, answers)
    yield from _before_serve(folder / CONFIG, recipe, answers)
    yield "nodgate serve            # leave it running, and go on in another terminal"
    yield from _after_serve(recipe, address, answers)
    yield "nodgate run hello"
    yield f"Approve it {'on the card, or ' if recipe.chats else ''}at {address}/console as {answers['name']}."
    yield f"To approve in a terminal: . ./{SECRETS}; NODGATE_KEY=$NODGATE_ADMIN_KEY nodgate approve RUN"
    yield f"Your own code and `nodgate exec` need: export NODGATE_URL={address} NODGATE_KEY=$NODGATE_AGENT_KEY"


def for_addition(config: Path, recipe: Recipe, port: str, answers: Answers) -> Iterator[str]:
    yield from _before_serve(config, recipe, answers)
    is_complete = all(answers[question.key] for question in recipe.secret_questions)
    yield "Restart `nodgate serve`." + ("" if is_complete else " Not sooner: it will not start without those secrets.")
    yield from _after_serve(recipe, _address(port, answers), answers)
    keys = " and ".join(f"`{chat.platform}`" for chat in recipe.chats)
    yield f"Give each other approver {keys} under `people`, by hand or with `nodgate people import`."


def ways_to_try(config: Path, *, is_new: bool) -> list[str]:
    """The commands that need no secret, to be run in the gateway's folder."""
    workflow = "hello" if is_new else "WORKFLOW"
    commands = {
        f"nodgate preview {workflow}": "who would be asked, the card and the writes",
        "nodgate test": f"runs {SCENARIOS if is_new else 'your scenarios'} on the real engine",
        f"nodgate demo --config {shlex.quote(config.name)}": "click through it in a browser",
    }
    width = max(map(len, commands))
    return [f"{command:<{width}}  # {does}" for command, does in commands.items()]


def _address(port: int | str, answers: Answers) -> str:
    return answers["public_url"].rstrip("/") or f"http://127.0.0.1:{port}"


def _before_serve(config: Path, recipe: Recipe, answers: Answers) -> Iterator[str]:
    if config.parent.resolve() != Path.cwd():
        yield f"cd {shlex.quote(str(config.parent))}"
    if config.name != CONFIG:
        yield f"export NODGATE_CONFIG={shlex.quote(config.name)}"
    for chat in recipe.chats:
        yield from chat.starter.steps_before_serve(chat.mode, answers)
        for question in chat.secret_questions:
            if not answers[question.key]:
                yield f"Set {question.variable} in {SECRETS}. {question.prompt}."
    for chat in recipe.chats:
        yield from chat.starter.steps_with_secrets(chat.mode)


def _after_serve(recipe: Recipe, address: str, answers: Answers) -> Iterator[str]:
    for chat in recipe.chats:
        yield from chat.starter.steps_after_serve(chat.mode, address)
        if not answers[chat.starter.account_question]:
            key = f"people.{answers['name'] or 'NAME'}.{chat.platform}"
            yield f"nodgate doctor --find YOUR-NAME    # prints your id; write it in the configuration as `{key}`"
    yield "nodgate doctor --send    # checks the set-up, then posts a card" if recipe.chats else "nodgate doctor"
