"""A new gateway's folder."""

import secrets
from pathlib import Path

from argon2 import PasswordHasher

from nodgate_bot.starter import files
from nodgate_bot.starter.files import SECRETS, Change
from nodgate_bot.starter.questions import Answers, Question, render_yaml, text_like
from nodgate_bot.starter.recipes import Recipe, all_chats

CONFIG = "nodgate.yml"
WORKFLOW = "workflows/hello.yaml"
SCENARIOS = "scenarios/hello.yaml"
_TEMPLATES = Path(__file__).with_name("templates")

NAME = Question(
    "name", "Your user name for the console", text_like(r"[\w.@-]{1,64}", "use letters, digits and . @ _ -")
)
PASSWORD = Question(
    "password",
    "Your console password (empty makes one)",
    text_like(r".{12,256}", "use 12 to 256 characters"),
    is_secret=True,
)


def refuse_to_overwrite(folder: Path) -> None:
    new_folder = "name a new folder: nodgate init FOLDER"
    files.refuse_to_overwrite(folder, [CONFIG], f"to add a chat platform to that gateway, use --add, or {new_folder}")
    others = [name for chat in all_chats() for name in chat.starter.file_names]
    files.refuse_to_overwrite(folder, [SECRETS, WORKFLOW, SCENARIOS, *others], new_folder)


def write(folder: Path, recipe: Recipe, port: int, answers: Answers) -> list[Change]:
    texts = {
        CONFIG: _config(recipe, port, answers),
        WORKFLOW: _template("hello.yaml"),
        SCENARIOS: render_yaml(_template("scenarios.yaml.j2"), name=answers["name"]),
        **recipe.files(answers),
    }
    values = {question.variable: answers[question.key] for question in recipe.secret_questions} | {
        "NODGATE_SIGNING_KEY": secrets.token_hex(32),
        "NODGATE_AGENT_KEY": secrets.token_hex(32),
        "NODGATE_ADMIN_KEY": secrets.token_hex(32),
        "NODGATE_ADMIN_PASSWORD_HASH": PasswordHasher().hash(answers["password"]),
    }
    refuse_to_overwrite(folder)  # again, as the questions may have taken long
    changes = [Change(folder / name, text.encode()) for name, text in texts.items()]
    return files.write_all([files.with_secrets(folder, values), *changes, files.with_secrets_ignored(folder)])


def _config(recipe: Recipe, port: int, answers: Answers) -> str:
    return render_yaml(
        _template("nodgate.yml.j2"),
        port=port,
        name=answers["name"],
        public_url=answers["public_url"],
        sections=[chat.starter.section(chat.mode, answers) for chat in recipe.chats],
        accounts={chat.platform: answers[chat.starter.account_question] for chat in recipe.chats},
        notify=recipe.notify(answers),
        timezone=recipe.timezone(answers),
    )


def _template(name: str) -> str:
    return (_TEMPLATES / name).read_text(encoding="utf-8")
