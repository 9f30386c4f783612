"""The keys of the configuration file."""

import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, AliasChoices, BeforeValidator, Field, SecretStr
from pydantic.json_schema import SkipJsonSchema
from yarl import URL

from nodgate_engine.approvals.policy import Policy, Route, Rules, Someone
from nodgate_engine.values import Duration, Setting

Language = Literal["en", "zh"]
Scope = Literal["run", "read", "decide", "operate", "report"]


def _matching(pattern: str, advice: str) -> Callable[[Any], Any]:
    def check(value: str | SecretStr) -> str | SecretStr:
        if not re.fullmatch(pattern, value.get_secret_value() if isinstance(value, SecretStr) else value):
            raise ValueError(advice)
        return value

    return check


def _web_address(value: str | SecretStr) -> str | SecretStr:
    try:
        url = URL(value.get_secret_value() if isinstance(value, SecretStr) else value)
        if url.scheme in ("http", "https") and url.host:
            return value
    except ValueError:
        pass  # its message would repeat the address, which may hold a secret
    raise ValueError("write a whole address, such as https://host.example/path")


def _known_zone(name: Any) -> Any:
    if isinstance(name, str) and name not in available_timezones():
        raise ValueError("write an IANA time zone, such as Asia/Shanghai")
    return name


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


_ONE_OR_MORE = BeforeValidator(_listed, json_schema_input_type=str | list[str])
Secret = Annotated[
    SecretStr,
    AfterValidator(
        _matching(r"(?! )[^\x00-\x1f\x7f]+(?<! )", "give it a value, on one line and with no space around it")
    ),
]
Address = Annotated[str, AfterValidator(_web_address)]
Name = Annotated[str, AfterValidator(_matching(r"[^:\x00-\x1f]{1,100}", "a name has 1 to 100 characters and no `:`"))]
Host = Annotated[
    str,
    AfterValidator(
        _matching(
            r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|[\w.%]*:[\w.%]*:[\w:.%]*",
            "write a host name or an IP address alone, such as 127.0.0.1",
        )
    ),
]
HEADER_NAME = r"[A-Za-z0-9!#$%&'*+.^_`|~-]+"
HeaderName = Annotated[str, AfterValidator(_matching(HEADER_NAME, "a header's name has no space, colon or accent"))]
SLACK_ID = r"[A-Za-z0-9]{2,40}"
WECOM_ID = r"(?!@all$)[^|\s\x00-\x1f]{1,64}"
SlackId = Annotated[str, AfterValidator(_matching(SLACK_ID, "write the member id, such as U012AB3CD"))]
WeComId = Annotated[str, AfterValidator(_matching(WECOM_ID, "write one member's userid, without `|` or `@all`"))]


class Server(Setting):
    host: Host = "127.0.0.1"
    port: int = Field(default=8080, ge=0, le=65535)
    public_url: Address | None = None


class ExternalResume(Setting):
    enabled: bool = True
    token_ttl: Duration = Field(default=3600.0, gt=0)


class DirectorySettings(Setting):
    max_age: Duration = 30.0


class CaseSettings(Setting):
    notify: tuple[str, ...] | None = None
    """Left out, everyone with the role `operator` or `admin` is told."""


class Limits(Setting):
    open_requests_per_key: int = Field(default=100_000, ge=1)
    calls_per_second_per_key: int = Field(default=2000, ge=1)


class SlackSettings(Setting):
    bot_token: Secret
    signing_secret: Secret
    app_id: str | None = None
    api_url: Address = "https://slack.com/api/"
    language: Language = "en"


class WeComSettings(Setting):
    corp_id: str = Field(min_length=1)
    agent_id: int
    secret: Secret
    token: Secret
    encoding_aes_key: Annotated[
        SecretStr, AfterValidator(_matching(r"[A-Za-z0-9+/]{43}", "copy all 43 characters of the EncodingAESKey"))
    ]
    api_url: Address = "https://qyapi.weixin.qq.com/cgi-bin/"
    language: Language = "zh"


class Person(Setting):
    slack: Annotated[tuple[SlackId, ...], _ONE_OR_MORE] = ()
    wecom: Annotated[tuple[WeComId, ...], _ONE_OR_MORE] = ()
    roles: tuple[str, ...] = ()

    @property
    def accounts(self) -> tuple[str, ...]:
        return (*(f"slack:{each}" for each in self.slack), *(f"wecom:{each}" for each in self.wecom))


class ApiKey(Setting):
    key: Secret
    person: str | None = None
    scopes: tuple[Scope, ...] = Field(min_length=1)


class ConnectorSettings(Setting):
    type: Literal["http", "wecom-webhook", "slack-webhook"] = "http"
    url: Annotated[Secret, AfterValidator(_web_address)]
    headers: dict[HeaderName, Secret] = {}
    idempotent: bool = False
    requires_policy: Annotated[tuple[str, ...], _ONE_OR_MORE] = ()


class Config(Setting):
    server: Server = Server()
    database: SecretStr = SecretStr("sqlite:///nodgate.db")
    workflows: Path = Path("workflows")
    signing_keys: tuple[Secret, ...] = ()
    timezone: Annotated[ZoneInfo | None, BeforeValidator(_known_zone)] = None
    external_resume: ExternalResume = Field(
        ExternalResume(), validation_alias=AliasChoices("external_resume", "hitlExternalResume")
    )
    directory: DirectorySettings = DirectorySettings()
    cases: CaseSettings = CaseSettings()
    limits: Limits = Limits()
    slack: SlackSettings | None = None
    wecom: WeComSettings | None = None
    people: dict[Name, Person] = {}
    policies: dict[Name, Policy] = Field(min_length=1)
    routing: tuple[Route, ...] = ()
    api_keys: dict[Name, ApiKey] = {}
    connectors: dict[Name, ConnectorSettings] = {}
    allowed_hosts: tuple[str, ...] = ()
    folder: SkipJsonSchema[Path] = Field(Path(), validation_alias="\0")
    """Where the file is. Not a key of the file."""

    @property
    def platforms(self) -> tuple[str, ...]:
        return tuple(name for name, section in (("slack", self.slack), ("wecom", self.wecom)) if section)

    @property
    def public_url(self) -> str:
        return (self.server.public_url or f"http://{self.server.host}:{self.server.port}").rstrip("/")

    @cached_property
    def rules(self) -> Rules:
        return Rules(
            people={name: Someone(name, name, each.accounts, each.roles) for name, each in self.people.items()},
            policies=self.policies,
            routing=self.routing,
            key_holders={
                name: key.person for name, key in self.api_keys.items() if key.person and "decide" in key.scopes
            },
            platforms=self.platforms,
            external_resume=self.external_resume.enabled,
            token_ttl=self.external_resume.token_ttl,
            operator_addresses=self._operator_accounts() if self.cases.notify is None else self.cases.notify,
        )

    def _operator_accounts(self) -> tuple[str, ...]:
        operators = (each for each in self.people.values() if {"operator", "admin"} & set(each.roles))
        return tuple(account for each in operators for account in each.accounts if account.startswith(self.platforms))
