"""A new gateway's folder, as `nodgate init` writes it: all of it, or none.

(this file)   the modes, the files and the next steps
questions.py  what a question is, and `PlatformStarter`; a platform's own part is in its folder's `init.py`
templates/    `nodgate.yml` and the first workflow
"""

import os
import secrets
import shlex
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from argon2 import PasswordHasher

from nodgate_bot.platforms.registry import PLATFORMS
from nodgate_bot.setting_types import WebAddress
from nodgate_bot.starter.questions import Answers, Mode, PlatformStarter, Question, render_yaml, text_like
from nodgate_engine.errors import Conflict, Invalid

_TEMPLATES = Path(__file__).with_name("templates")
_CONFIG = "nodgate.yml"
_SECRETS = ".env"
_WORKFLOW = "workflows/hello.yaml"
_IGNORED = (_SECRETS, "nodgate.db*", "nodgate.key", ".nodgate-*")

_NAME = Question(
    "name", "Your user name for the console", text_like(r"[\w.@-]{1,64}", "use letters, digits and . @ _ -")
)
_PASSWORD = Question(
    "password",
    "Your console password (empty makes one)",
    text_like(r".{12,256}", "use 12 to 256 characters"),
    is_secret=True,
)
_PUBLIC_URL = text_like(r"[^\s@?#]+", "leave out spaces, credentials, `?` and `#`", WebAddress)


@dataclass(frozen=True)
class Recipe:
    """All that follows from one `--mode`."""

    mode: Mode
    platform: str | None = None
    starter: PlatformStarter | None = None

    @property
    def platform_questions(self) -> list[Question]:
        asked = self.starter.questions if self.starter else ()
        return [question for question in asked if question.only_in in (None, self.mode)]

    @property
    def first_questions(self) -> list[Question]:
        optional = not self.mode.needs_public_url
        public_url = Question("public_url", "The gateway's public address", _PUBLIC_URL, optional=optional)
        return [_NAME, _PASSWORD, public_url, *(each for each in self.platform_questions if not each.is_secret)]

    @property
    def secret_questions(self) -> list[Question]:
        return [each for each in self.platform_questions if each.is_secret]


def recipes() -> dict[str, Recipe]:
    """By the mode's name."""
    found = []
    for platform, spec in PLATFORMS.items():
        if starter := spec.starter():
            found += [Recipe(mode, platform, starter) for mode in starter.modes]
    found.append(Recipe(Mode("console", "no chat platform; decide in the browser")))
    return {recipe.mode.name: recipe for recipe in found}


def flag_questions() -> list[Question]:
    """The platforms' questions, one for each flag, with the secrets last."""
    by_key = {question.key: question for recipe in recipes().values() for question in recipe.platform_questions}
    return sorted(by_key.values(), key=lambda question: question.is_secret)


def refuse_to_overwrite(folder: Path) -> None:
    others = [name for recipe in recipes().values() if recipe.starter for name in recipe.starter.file_names]
    for name in (_CONFIG, _SECRETS, _WORKFLOW, *others):
        if os.path.lexists(folder / name):
            raise Conflict(f"{folder / name} exists, so nothing was written; name a new folder: nodgate init FOLDER")


def write(folder: Path, recipe: Recipe, port: int, answers: Answers) -> list[str]:
    """Returns the names of the files written."""
    texts = {
        _SECRETS: _dotenv(recipe, answers),
        _CONFIG: _config(recipe, port, answers),
        _WORKFLOW: (_TEMPLATES / "hello.yaml").read_text(encoding="utf-8"),
    }
    if recipe.starter:
        texts |= recipe.starter.files(recipe.mode, answers)
    try:
        with ExitStack() as undo:
            for name, text in texts.items():
                path = folder / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch(mode=0o600 if name == _SECRETS else 0o666, exist_ok=False)
                undo.callback(path.unlink)
                path.write_text(text, encoding="utf-8")
            _ignore_secrets(folder / ".gitignore")
            undo.pop_all()
    except OSError as error:
        raise Invalid(f"cannot write {error.filename or folder}: {error.strerror}; name another folder") from None
    return [*texts, ".gitignore"]


def next_steps(folder: Path, recipe: Recipe, port: int, answers: Answers) -> Iterator[str]:
    """What to do once the files are written."""
    address = answers["public_url"].rstrip("/") or f"http://127.0.0.1:{port}"
    if folder.resolve() != Path.cwd():
        yield f"cd {shlex.quote(str(folder))}"
    if recipe.starter:
        yield from recipe.starter.steps_before_serve(recipe.mode, answers)
    for question in recipe.secret_questions:
        if not answers[question.key]:
            yield f"Set {question.variable} in {_SECRETS}. {question.prompt}."
    yield "nodgate serve            # leave it running, and go on in another terminal"
    if recipe.starter:
        yield from recipe.starter.steps_after_serve(recipe.mode, address)
        yield "nodgate doctor --send    # checks the set-up, then posts a card"
    else:
        yield "nodgate doctor"
    yield "nodgate run hello"
    yield f"Approve it {'on the card, or ' if recipe.starter else ''}at {address}/console as {answers['name']}."
    yield f"To approve in a terminal: . ./{_SECRETS}; NODGATE_KEY=$NODGATE_ADMIN_KEY nodgate approve RUN"
    yield f"Your own code and `nodgate exec` need: export NODGATE_URL={address} NODGATE_KEY=$NODGATE_AGENT_KEY"


def _config(recipe: Recipe, port: int, answers: Answers) -> str:
    chat = None
    if recipe.starter:
        chat = {
            "platform": recipe.platform,
            "section": recipe.starter.section(recipe.mode, answers),
            "account": answers[recipe.starter.account_question],
            "notify": recipe.starter.notify(answers),
        }
    template = (_TEMPLATES / "nodgate.yml.j2").read_text(encoding="utf-8")
    return render_yaml(template, port=port, name=answers["name"], public_url=answers["public_url"], chat=chat)


def _dotenv(recipe: Recipe, answers: Answers) -> str:
    values = {question.variable: answers[question.key] for question in recipe.secret_questions} | {
        "NODGATE_SIGNING_KEY": secrets.token_hex(32),
        "NODGATE_AGENT_KEY": secrets.token_hex(32),
        "NODGATE_ADMIN_KEY": secrets.token_hex(32),
        "NODGATE_ADMIN_PASSWORD_HASH": PasswordHasher().hash(answers["password"]),
    }
    escapes = str.maketrans({"\\": "\\\\", "'": "\\'"})
    lines = (f"{name}='{value.translate(escapes)}'\n" for name, value in values.items())
    return "# Secrets for nodgate.yml. Keep this file out of version control.\n" + "".join(lines)


def _ignore_secrets(path: Path) -> None:
    """Add what `.gitignore` lacks. As bytes, since the user's own file may be in any encoding."""
    with path.open("a+b") as file:
        file.seek(0)
        present = file.read()
        missing = [line.encode() + b"\n" for line in _IGNORED if line.encode() not in present.splitlines()]
        if missing and present and not present.endswith(b"\n"):
            file.write(b"\n")
        file.writelines(missing)
