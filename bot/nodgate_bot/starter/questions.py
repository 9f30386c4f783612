"""What `nodgate init` asks."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from jinja2 import Environment, FileSystemLoader
from pydantic import AfterValidator, TypeAdapter, ValidationError

from nodgate_bot.platforms.wecom.settings import AesKey
from nodgate_bot.setting_types import Address, Secret, SlackId, WeComId, matching
from nodgate_engine.errors import Invalid

TEMPLATES = Path(__file__).with_name("templates")

_environment = Environment(loader=FileSystemLoader(TEMPLATES), trim_blocks=True, keep_trailing_newline=True)  # noqa: S701

Mode = Literal["slack-socket", "slack-callbacks", "wecom-robot", "wecom-callbacks", "console"]
MODES: tuple[Mode, ...] = get_args(Mode)
_CALLBACKS: tuple[Mode, ...] = ("slack-callbacks", "wecom-callbacks")
_environment.filters["quoted"] = partial(json.dumps, ensure_ascii=False)


def render(template: str, /, **values: object) -> str:
    return _environment.get_template(template).render(values)


_SLACK, _WECOM = MODES[:2], MODES[2:4]


def _text(pattern: str, advice: str, base: Any = str) -> Any:
    return Annotated[base, AfterValidator(matching(pattern, advice))]


@dataclass(frozen=True)
class Question:
    key: str
    prompt: str
    shape: Any
    modes: tuple[Mode, ...] = MODES
    required_in: tuple[Mode, ...] = MODES
    variable: str | None = None
    """A secret's name in `.env`."""

    @property
    def flag(self) -> str:
        return "--" + self.key.replace("_", "-")

    @property
    def hidden(self) -> bool:
        return self.variable is not None or self.key == "password"

    def checked(self, answer: str, mode: Mode) -> str:
        if not answer:
            if mode in self.required_in:
                raise Invalid(f"{self.flag} is needed: {self.prompt}")
            return ""
        if not answer.isprintable() or (not self.hidden and "${" in answer):
            raise Invalid(f"{self.flag}: write it on one line, without control characters or `${{`")
        try:
            TypeAdapter(self.shape).validate_python(answer)
        except ValidationError as error:
            raise Invalid(f"{self.flag}: {error.errors()[0]['msg'].removeprefix('Value error, ')}") from None
        return answer


def _secret(key: str, prompt: str, shape: Any, *modes: Mode) -> Question:
    """It may be left for later, as the app that issues it may not exist yet."""
    return Question(key, prompt, shape, modes, (), key.upper())


_ID = _text(r"\S{1,128}", "copy the id alone, with no spaces")
_PUBLIC_URL = _text(r"[^\s@?#]+", "leave out spaces, credentials, `?` and `#`", Address)

SETTINGS = (
    Question("name", "Your user name for the console", _text(r"[\w.@-]{1,64}", "use letters, digits and . @ _ -")),
    Question(
        "password",
        "Your console password (empty makes one)",
        _text(r".{12,256}", "use 12 to 256 characters"),
        required_in=(),
    ),
    Question("public_url", "The gateway's public address", _PUBLIC_URL, required_in=_CALLBACKS),
    Question("slack_user", "Your Slack member id (your profile > Copy member ID)", SlackId, _SLACK),
    Question(
        "channel",
        "The id of a channel for cards (empty sends direct messages)",
        _text(r"[CG][A-Z0-9]{1,39}", "write the channel's id, such as C012AB3CD, and not its name"),
        _SLACK,
        (),
    ),
    Question("wecom_user", "Your WeCom userid (通讯录 > 账号)", WeComId, _WECOM),
    Question("corp_id", "The company's id (我的企业 > 企业ID)", _ID, _WECOM),
    Question("agent_id", "The app's AgentId", _text(r"[1-9][0-9]{0,9}", "write a number, such as 1000002"), _WECOM),
    Question("robot_id", "The smart robot's Bot ID", _ID, ("wecom-robot",)),
)
CREDENTIALS = (
    _secret(
        "slack_bot_token",
        "The bot token (OAuth & Permissions)",
        _text(r"xoxb-\S+", "a bot token starts with xoxb-"),
        *_SLACK,
    ),
    _secret(
        "slack_app_token",
        "An app-level token with connections:write (Basic Information)",
        _text(r"xapp-\S+", "an app-level token starts with xapp-"),
        "slack-socket",
    ),
    _secret("slack_signing_secret", "The signing secret (Basic Information)", Secret, "slack-callbacks"),
    _secret("wecom_secret", "The app's Secret", Secret, *_WECOM),
    _secret("wecom_robot_secret", "The smart robot's Secret", Secret, "wecom-robot"),
    _secret("wecom_token", "The callback's Token (接收消息)", Secret, "wecom-callbacks"),
    _secret("wecom_aes_key", "The callback's EncodingAESKey", AesKey, "wecom-callbacks"),
)
