"""The modes of `nodgate init`, and the questions that follow from a choice of them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from nodgate_bot.platforms.registry import PLATFORMS
from nodgate_bot.setting_types import WebAddress
from nodgate_bot.starter.questions import Answers, Mode, PlatformStarter, Question, text_like
from nodgate_engine.errors import Invalid

CONSOLE = Mode("console", "no chat platform; decide in the browser")
_PUBLIC_URL = text_like(r"[^\s@?#]+", "leave out spaces, credentials, `?` and `#`", WebAddress)
_BETWEEN_MODES = re.compile(r"[\s,+，、]+")


@dataclass(frozen=True)
class Chat:
    """A platform in one of its modes."""

    platform: str
    mode: Mode
    starter: PlatformStarter

    @property
    def questions(self) -> list[Question]:
        return [question for question in self.starter.questions if question.only_in in (None, self.mode)]

    @property
    def secret_questions(self) -> list[Question]:
        return [question for question in self.questions if question.is_secret]

    def place(self, answers: Answers) -> str:
        """Its entry in a policy's `notify`."""
        return self.starter.notify(answers) or f"{self.platform}:approvers"


@dataclass(frozen=True)
class Recipe:
    """The chosen platforms. With none, people decide in the console."""

    chats: tuple[Chat, ...]

    @property
    def name(self) -> str:
        return ",".join(chat.mode.name for chat in self.chats) or CONSOLE.name

    @property
    def needs_public_url(self) -> bool:
        return any(chat.mode.needs_public_url for chat in self.chats)

    @property
    def public_url_question(self) -> Question:
        prompt = "The gateway's public address" + ("" if self.needs_public_url else ", if it has one that will stay")
        return Question("public_url", prompt, _PUBLIC_URL, optional=not self.needs_public_url)

    @property
    def secret_questions(self) -> list[Question]:
        return [question for chat in self.chats for question in chat.secret_questions]

    @property
    def file_names(self) -> list[str]:
        return [name for chat in self.chats for name in chat.starter.file_names]

    def files(self, answers: Answers) -> dict[str, str]:
        return {name: text for chat in self.chats for name, text in chat.starter.files(chat.mode, answers).items()}

    def timezone(self, answers: Answers) -> str:
        return next(filter(None, (chat.starter.timezone(answers) for chat in self.chats)), "UTC")

    def notify(self, answers: Answers) -> list[str]:
        """Empty if every platform sends direct messages, as a policy without `notify` does."""
        has_shared_place = any(chat.starter.notify(answers) for chat in self.chats)
        return [chat.place(answers) for chat in self.chats] if has_shared_place else []


def all_chats() -> Iterator[Chat]:
    for platform, spec in PLATFORMS.items():
        if starter := spec.starter():
            yield from (Chat(platform, mode, starter) for mode in starter.modes)


def flag_questions() -> list[Question]:
    """The platforms' questions, one for each flag, with the secrets last."""
    by_key = {question.key: question for chat in all_chats() for question in chat.questions}
    return sorted(by_key.values(), key=lambda question: question.is_secret)


def mode_names(written: str) -> list[str]:
    return [name for name in _BETWEEN_MODES.split(written) if name]


def recipe_for(names: list[str]) -> Recipe:
    """Raises Invalid. The console is always there, so naming it adds nothing."""
    chats = {chat.mode.name: chat for chat in all_chats()}
    choices = ", ".join([*chats, CONSOLE.name])
    if not names:
        raise Invalid(f"--mode: choose from {choices}")
    chosen: dict[str, Chat] = {}
    for name in names:
        if name == CONSOLE.name:
            continue
        if name not in chats:
            raise Invalid(f"--mode: there is no mode `{name}`; choose from {choices}")
        earlier = chosen.setdefault(chats[name].platform, chats[name])
        if earlier.mode.name != name:
            raise Invalid(f"--mode: {earlier.mode.name} and {name} are two ways to one platform; choose one")
    return Recipe(tuple(chosen.values()))
