"""What `nodgate init` asks, and the base of a chat platform's part in it."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from jinja2 import Environment, StrictUndefined
from pydantic import AfterValidator, TypeAdapter, ValidationError

from nodgate_bot.setting_types import matching
from nodgate_engine.errors import Invalid

Answers = Mapping[str, str]
"""By each question's key. One that was skipped has an empty answer."""


@dataclass(frozen=True)
class Mode:
    """A choice for `--mode`: a platform, and one way for its taps to arrive."""

    name: str
    description: str
    needs_public_url: bool = False


@dataclass(frozen=True)
class Question:
    """It is asked at the terminal, or answered by a flag."""

    key: str
    prompt: str
    answer_type: Any
    """The pydantic type that a good answer has."""
    help: str | None = None
    """For the flag."""
    only_in: Mode | None = None
    optional: bool = False
    is_secret: bool = False
    """It is typed unseen. A platform's goes into `.env`, and may be left for later, as its app may not exist yet."""
    default: str = ""

    @property
    def flag(self) -> str:
        return "--" + self.key.replace("_", "-")

    @property
    def variable(self) -> str:
        """A secret's name in `.env` and in the environment."""
        return self.key.upper()

    @property
    def required(self) -> bool:
        return not self.optional and not self.is_secret

    def checked(self, answer: str) -> str:
        """Raises Invalid, naming the flag."""
        answer = answer or self.default
        if not answer:
            if self.required:
                raise Invalid(f"{self.flag} is needed: {self.prompt}")
            return ""
        if not answer.isprintable() or ("${" in answer and not self.is_secret):
            raise Invalid(f"{self.flag}: write it on one line, without control characters or `${{`")
        try:
            TypeAdapter(self.answer_type).validate_python(answer)
        except ValidationError as error:
            raise Invalid(f"{self.flag}: {error.errors()[0]['msg'].removeprefix('Value error, ')}") from None
        return answer


class PlatformStarter(ABC):
    """A chat platform's modes and questions, and its part of the files that `nodgate init` writes."""

    modes: tuple[Mode, ...]
    questions: tuple[Question, ...]
    """The secrets among them are asked last, after `before_secrets` is shown. No two platforms may share a key."""
    account_question: str
    """The key of the question whose answer is the first person's account.

    It may be optional, if only `PlatformDoctor.find_ids` can tell the id.
    """
    file_names: tuple[str, ...] = ()
    """All that `files` may write."""

    @abstractmethod
    def section(self, mode: Mode, answers: Answers) -> str:
        """Its section of `nodgate.yml`. A secret is written there as `${VARIABLE}`."""

    def notify(self, answers: Answers) -> str | None:
        """The address to which cards go, in place of a direct message to each approver."""
        return None

    def timezone(self, answers: Answers) -> str | None:
        """Where its users are, if the choice of this platform tells."""
        return None

    def files(self, mode: Mode, answers: Answers) -> dict[str, str]:
        """Further files' texts, by name."""
        return {}

    def before_secrets(self, mode: Mode, answers: Answers) -> str | None:
        """What the user must see in order to get the secrets."""
        return None

    def steps_before_serve(self, mode: Mode, answers: Answers) -> list[str]:
        return []

    def steps_with_secrets(self, mode: Mode) -> list[str]:
        """Those that need every secret in place, and no running gateway."""
        return []

    def steps_after_serve(self, mode: Mode, address: str) -> list[str]:
        """`address` is the gateway's."""
        return []


def text_like(pattern: str, advice: str, base: Any = str) -> Any:
    """An `answer_type` for text that matches the pattern."""
    return Annotated[base, AfterValidator(matching(pattern, advice))]


def render_yaml(template: str, /, **values: object) -> str:
    """Fill in a Jinja template, in which the filter `quoted` makes any value safe as a YAML scalar."""
    environment = Environment(trim_blocks=True, keep_trailing_newline=True, undefined=StrictUndefined)  # noqa: S701
    environment.filters["quoted"] = partial(json.dumps, ensure_ascii=False)
    return environment.from_string(template).render(values)
