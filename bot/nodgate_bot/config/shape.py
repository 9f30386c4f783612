"""The keys of the configuration file."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, AliasChoices, BeforeValidator, Field, IPvAnyNetwork, SecretStr
from pydantic.json_schema import SkipJsonSchema

from nodgate_bot.config.console import ConsoleSettings, Identity, PasswordHash, ProviderName
from nodgate_bot.config.fields import (
    ONE_OR_MORE,
    Address,
    HeaderName,
    Host,
    Name,
    Secret,
    SlackId,
    WeComId,
    known_zone,
    web_address,
    workflow_signer,
)
from nodgate_bot.config.outside import ReceiverSettings, SystemAccount, SystemName, SystemSettings
from nodgate_bot.config.slack import SlackSettings
from nodgate_bot.config.wecom import WeComSettings
from nodgate_engine.approvals.policy import KeyRights, Policy, Route, Rules, Scope, Someone
from nodgate_engine.approvals.roles import OPERATORS
from nodgate_engine.calls import SLACK_APP
from nodgate_engine.values import Duration, Setting


def _a_day_or_more(duration: float) -> float:
    if duration < 86400:  # `6m` is minutes, and what is removed does not come back
        raise ValueError("write at least a day, such as `90d`")
    return duration


def _not_reserved(key_name: str) -> str:
    if key_name == "schedule":  # the key would own every scheduled run
        raise ValueError("`schedule` stands for the gateway's own schedules; give this key another name")
    return key_name


class Server(Setting):
    host: Host = "127.0.0.1"
    port: int = Field(default=8080, ge=0, le=65535)
    public_url: Address | None = None
    trusted_proxies: tuple[IPvAnyNetwork, ...] = ()
    """Whose `X-Forwarded-For` is believed."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"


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


class Person(Setting):
    slack: Annotated[tuple[SlackId, ...], ONE_OR_MORE] = ()
    wecom: Annotated[tuple[WeComId, ...], ONE_OR_MORE] = ()
    roles: tuple[str, ...] = ()
    aliases: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    """Other names that `onBehalfOf` may use for them, such as a GitHub login."""
    password_hash: PasswordHash | None = None
    oidc: dict[ProviderName, Identity] = {}
    systems: dict[SystemName, SystemAccount] = {}

    @property
    def accounts(self) -> tuple[str, ...]:
        return (*(f"slack:{each}" for each in self.slack), *(f"wecom:{each}" for each in self.wecom))


class ApiKey(Setting):
    key: Annotated[tuple[Secret, ...], Field(min_length=1), ONE_OR_MORE]
    """Any of them is this caller, so that it can move from one to the next."""
    person: str | None = None
    scopes: tuple[Scope, ...] = Field(min_length=1)
    policies: tuple[str, ...] = ()
    """Those that it may name for a direct approval, where no routing rule applies."""
    connectors: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    """Those on whose writes it may report. Left out, the one with the key's own name."""


class ConnectorSettings(Setting):
    type: Literal["http", "wecom-webhook", "slack-webhook"] = "http"
    url: Annotated[Secret, AfterValidator(web_address)]
    headers: dict[HeaderName, Secret] = {}
    idempotent: bool = False
    requires_policy: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    unapproved_writes: bool = False
    """Writes that no gate covers may use it."""


class Config(Setting):
    server: Server = Server()
    database: SecretStr = SecretStr("sqlite:///nodgate.db")
    workflows: Path = Path("workflows")
    workflow_signers: tuple[Annotated[str, AfterValidator(workflow_signer)], ...] = Field((), min_length=1)
    signing_keys: tuple[Secret, ...] = ()
    marker_folder: Path | None = None
    timezone: Annotated[ZoneInfo | None, BeforeValidator(known_zone)] = None
    external_resume: ExternalResume = Field(
        ExternalResume(), validation_alias=AliasChoices("external_resume", "hitlExternalResume")
    )
    directory: DirectorySettings = DirectorySettings()
    cases: CaseSettings = CaseSettings()
    limits: Limits = Limits()
    retention: Annotated[Duration, AfterValidator(_a_day_or_more)] | None = None
    console: ConsoleSettings = ConsoleSettings()
    slack: SlackSettings | None = None
    wecom: WeComSettings | None = None
    people: dict[Name, Person] = {}
    policies: dict[Name, Policy] = Field(min_length=1)
    routing: tuple[Route, ...] = ()
    api_keys: dict[Annotated[Name, AfterValidator(_not_reserved)], ApiKey] = {}
    connectors: dict[Name, ConnectorSettings] = {}
    receivers: dict[Name, ReceiverSettings] = {}
    systems: dict[SystemName, SystemSettings] = {}
    allowed_hosts: tuple[str, ...] = ()
    folder: SkipJsonSchema[Path] = Field(Path(), validation_alias="\0")
    """Where the file is. Not a key of the file."""

    @property
    def platforms(self) -> tuple[str, ...]:
        return tuple(name for name, section in (("slack", self.slack), ("wecom", self.wecom)) if section)

    @property
    def open_to_unapproved_writes(self) -> list[str]:
        app = [SLACK_APP] if self.slack and self.slack.unapproved_writes else []
        return app + [name for name, connector in self.connectors.items() if connector.unapproved_writes]

    @property
    def local_url(self) -> str:
        """Where the gateway answers on its own machine."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.server.host, self.server.host)  # noqa: S104
        return f"http://{f'[{host}]' if ':' in host else host}:{self.server.port}"

    @property
    def public_url(self) -> str:
        return (self.server.public_url or self.local_url).rstrip("/")

    @cached_property
    def rules(self) -> Rules:
        return Rules(
            people={
                name: Someone(name, name, each.accounts, each.roles, each.aliases) for name, each in self.people.items()
            },
            policies=self.policies,
            routing=self.routing,
            key_rights={
                name: KeyRights(name, key.person, key.scopes, key.connectors or (name,), key.policies)
                for name, key in self.api_keys.items()
            },
            system_accounts={account: name for name, each in self.people.items() for account in each.systems.items()},
            platforms=self.platforms,
            external_resume=self.external_resume.enabled,
            chat_sign_in_decides=self.console.chat_sign_in_decides,
            console_url=f"{self.public_url}/console",
            token_ttl=self.external_resume.token_ttl,
            operator_addresses=self._operator_accounts() if self.cases.notify is None else self.cases.notify,
        )

    def on_port(self, port: int) -> "Config":
        """With the port that the system chose for `port: 0`."""
        moved = self.model_copy(update={"server": self.server.model_copy(update={"port": port})})
        vars(moved).pop("rules", None)
        return moved

    def _operator_accounts(self) -> tuple[str, ...]:
        operators = (each for each in self.people.values() if set(OPERATORS) & set(each.roles))
        return tuple(account for each in operators for account in each.accounts if account.startswith(self.platforms))
