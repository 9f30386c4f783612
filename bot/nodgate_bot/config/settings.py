"""The keys of `nodgate.yml`, one model for each section. The platforms' keys are added from their specs."""

from collections.abc import Callable, Mapping
from datetime import UTC, date
from functools import cached_property
from operator import not_
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar, cast
from zoneinfo import ZoneInfo

from argon2 import extract_parameters
from argon2.exceptions import InvalidHashError
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from pydantic import (
    AfterValidator,
    AliasChoices,
    BeforeValidator,
    Field,
    IPvAnyNetwork,
    SecretStr,
    create_model,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema
from yarl import URL

from nodgate_bot.platforms.registry import PLATFORMS
from nodgate_bot.platforms.spec import Login, LoginSettings, PlatformSettings
from nodgate_bot.setting_types import (
    LOOPBACK,
    ONE_OR_MORE,
    HeaderName,
    Host,
    Name,
    Secret,
    WebAddress,
    calendar_day,
    known_zone,
    matching,
    web_address,
    workflow_signer,
)
from nodgate_engine.approvals.policy import OPERATORS, KeyRights, Policy, Route, Rules, Scope
from nodgate_engine.people import SCHEDULE, Address, Person
from nodgate_engine.ports import EVENT_TYPES, EventType
from nodgate_engine.teams import Team, Teams
from nodgate_engine.values import Duration, Setting, fingerprint

Model = TypeVar("Model", bound=Setting)

# What the platforms add


def _with_fields(fields: Mapping[str, Any]) -> Callable[[type[Model]], type[Model]]:
    """A class decorator that adds fields, each given as its type and its default."""

    def extend(model: type[Model]) -> type[Model]:
        return create_model(model.__name__, __base__=model, __doc__=model.__doc__, __module__=__name__, **fields)

    return extend


def _one_or_more(kind: Any) -> Any:
    return Annotated[tuple[kind, ...], ONE_OR_MORE]


LOGIN_SETTINGS = {f"{name}_login": spec.login_settings for name, spec in PLATFORMS.items() if spec.login_settings}
"""The keys under `console` that belong to the platforms' own logins, with their models."""
WEBHOOK_FIELDS = {name: kind for spec in PLATFORMS.values() for name, kind in spec.webhook_fields}
"""The keys of a connector that belong to the platforms' webhooks, with their types."""
_WEBHOOK_OWNERS = {spec.webhook_type: spec for spec in PLATFORMS.values() if spec.webhook_type}

if TYPE_CHECKING:
    ConnectorType = str
else:
    ConnectorType = Literal[("http", *_WEBHOOK_OWNERS)]

# Values

_HASH_ADVICE = "this is not an argon2id hash; paste the whole line that `nodgate password` prints"
_MOST_KIB = 2**21


def _cheap_enough_to_check(value: SecretStr) -> SecretStr:
    try:
        cost = extract_parameters(value.get_secret_value())
    except InvalidHashError:
        raise ValueError(_HASH_ADVICE) from None
    if cost.memory_cost > _MOST_KIB or cost.time_cost > 100:
        raise ValueError("this hash takes over 2 GiB or 100 passes to check; make one with `nodgate password`")
    return value


def is_confidential(address: str) -> bool:
    """Whether nobody on the way can read what is sent there: it has TLS, or is on this machine."""
    url = URL(address)
    return url.scheme == "https" or (url.scheme == "http" and url.host in LOOPBACK)


def _issuer(address: str) -> str:
    if not is_confidential(address):
        raise ValueError("an issuer's address starts with https://, unless it is on this machine")
    return address


def _ed25519(pem: str) -> str:
    try:
        if isinstance(load_pem_public_key(pem.encode()), Ed25519PublicKey):
            return pem
    except (ValueError, UnsupportedAlgorithm):
        pass  # its message does not name the fix
    raise ValueError("write an Ed25519 public key in PEM, as `openssl pkey -pubout` prints it")


def _a_day_or_more(duration: float) -> float:
    if duration < 86400:  # `6m` is minutes, and what is removed does not come back
        raise ValueError("write at least a day, such as `90d`")
    return duration


def _folded(text: str) -> bytes:
    """In lower case. As bytes, only ASCII is folded: the Kelvin sign must not pass for a K."""
    return text.encode(errors="backslashreplace").lower()


def _not_reserved(key_name: str) -> str:
    if key_name == SCHEDULE:  # the key would own every scheduled run
        raise ValueError(f"`{SCHEDULE}` stands for the gateway's own schedules; give this key another name")
    return key_name


PasswordHash = Annotated[
    SecretStr,
    AfterValidator(matching(r"\$argon2id\$v=19\$m=\d+,t=\d+,p=\d+(\$[A-Za-z0-9+/]{11,}){2}", _HASH_ADVICE)),
    AfterValidator(_cheap_enough_to_check),
]
ProviderName = Annotated[
    str, AfterValidator(matching(r"[A-Za-z0-9_-]{1,40}", "a provider's name has 1 to 40 letters, digits, `_` or `-`"))
]

WebhookSecret = Annotated[
    SecretStr,
    AfterValidator(
        matching(
            r"whsec_([A-Za-z0-9+/]{4}){8,}([A-Za-z0-9+/]{2}(==)?|[A-Za-z0-9+/]{3}=?)?",
            "write `whsec_` and then at least 24 bytes in base64, such as the output of `openssl rand -base64 32`",
        )
    ),
]
WebhookSecrets = Annotated[tuple[WebhookSecret, ...], Field(min_length=1), ONE_OR_MORE]
SharedSecret = Annotated[
    Secret, AfterValidator(matching(r".{32,}", "write at least 32 characters; make one with `openssl rand -hex 32`"))
]
# It travels as a signature's `keyid`, which is ASCII.
SystemName = Annotated[
    str, AfterValidator(matching(r"[A-Za-z0-9_.-]{1,64}", "a system's name has letters, digits, `_`, `.` and `-`"))
]
DisplayName = Annotated[str, AfterValidator(matching(r"[^\x00-\x1f]{1,100}", "write their name, on one line"))]
ObjectId = Annotated[
    str,
    AfterValidator(
        matching(r"[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}", "write the user's Object ID, which is a GUID")
    ),
]
SystemAccount = Annotated[str, AfterValidator(matching(r"[^\x00-\x1f]{1,200}", "write their id there, on one line"))]
WorkflowPattern = Annotated[
    str, AfterValidator(matching(r"[^\x00-\x1f]{1,200}", "write a workflow's id, or a pattern such as `hr-*`"))
]


# Sections


class Server(Setting):
    host: Host = "127.0.0.1"
    port: int = Field(default=8080, ge=0, le=65535)
    public_url: WebAddress | None = None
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
    cards_per_minute_per_key: int = Field(default=30, ge=1)
    calls_per_second_per_key: int = Field(default=2000, ge=1)
    unused_upload_mb_per_key: int = Field(default=500, ge=1)
    unused_uploads_expire: Duration = Field(default=3600.0, ge=60)


_GOOGLE_HOST = "accounts.google.com"
_ENTRA_HOSTS = (
    "login.microsoftonline.com",
    "login.microsoftonline.us",
    "login.partner.microsoftonline.cn",
    "login.chinacloudapi.cn",
    "sts.windows.net",
)


@_with_fields({name: (bool, False) for name, spec in PLATFORMS.items() if spec.oidc_hosts})
class Provider(Setting):
    """An OpenID Connect provider."""

    issuer: Annotated[WebAddress, AfterValidator(_issuer)]
    client_id: str = Field(min_length=1)
    client_secret: Secret | None = None
    label: str | None = Field(default=None, min_length=1, max_length=60)

    @property
    def platform(self) -> str | None:
        """The chat platform whose accounts it signs in: the one that hosts the issuer, or one set to `true` here."""
        host = URL(self.issuer).host
        for name, spec in PLATFORMS.items():
            if spec.oidc_hosts and (getattr(self, name) or host in spec.oidc_hosts):
                return name
        return None

    @property
    def is_entra(self) -> bool:
        host = URL(self.issuer).host or ""
        return host in _ENTRA_HOSTS or host.endswith(".ciamlogin.com")

    @property
    def can_ask_again(self) -> bool:
        """Whether it can be made to ask who someone is once more, as `signed_in_within` needs."""
        return not self.platform and URL(self.issuer).host != _GOOGLE_HOST

    @property
    def uses_pkce(self) -> bool:
        if self.client_secret and self.platform:
            return PLATFORMS[self.platform].oidc_takes_pkce_with_secret
        return True


@_with_fields({key: (model, model()) for key, model in LOGIN_SETTINGS.items()})
class ConsoleSettings(Setting):
    session: Duration = Field(default=12 * 3600.0, gt=0)
    chat_sign_in_decides: bool = False
    """Whether a sign-in through a chat account may decide while external resume is off."""
    oidc: dict[ProviderName, Provider] = {}


class Identity(Setting):
    """How a provider names one person."""

    # Each entry names its own claim, so no other setting can make it mean someone else.
    subject: str | None = Field(default=None, min_length=1)
    oid: ObjectId | None = Field(default=None, exclude_if=not_)
    """Their object id in Entra ID."""
    email: str | None = Field(default=None, min_length=3)
    """Counts only if the provider says that it is verified."""

    @model_validator(mode="after")
    def _names_them_once(self) -> "Identity":
        if sum(each is not None for each in (self.subject, self.oid, self.email)) != 1:
            raise ValueError("give one of `subject`, `oid` and `email`")
        return self

    @property
    def key(self) -> tuple[str | None, bytes | None, bytes | None]:
        """Equal for two identities that name the same person."""
        oid = _folded(self.oid) if self.oid else None
        email = _folded(self.email) if self.email else None
        return self.subject, oid, email

    def has_oid(self, oid: str) -> bool:
        return self.oid is not None and _folded(self.oid) == _folded(oid)

    def has_email(self, email: str) -> bool:
        return self.email is not None and _folded(self.email) == _folded(email)


@_with_fields({name: (_one_or_more(spec.account_id), ()) for name, spec in PLATFORMS.items()})
class PersonSettings(Setting):
    name: DisplayName | None = None
    """What cards and pages call them. Left out, the entry's key."""
    roles: tuple[str, ...] = ()
    aliases: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    """Other names that `onBehalfOf` may use for them, such as a GitHub login."""
    password_hash: PasswordHash | None = None
    oidc: dict[ProviderName, Identity] = {}
    systems: dict[SystemName, SystemAccount] = {}

    @property
    def accounts(self) -> tuple[str, ...]:
        """Their addresses on every chat platform."""
        return tuple(str(Address(platform, "", each)) for platform in PLATFORMS for each in self.ids_on(platform))

    def ids_on(self, platform: str) -> tuple[str, ...]:
        return cast("tuple[str, ...]", getattr(self, platform))


class ApiKey(Setting):
    key: Annotated[tuple[Secret, ...], Field(min_length=1), ONE_OR_MORE]
    """Any of them is this caller, so that it can move from one to the next."""
    person: str | None = None
    scopes: tuple[Scope, ...]
    """With none, it reads only `/metrics`."""
    policies: tuple[str, ...] = ()
    """Those that it may name for a direct approval, where no routing rule applies."""
    connectors: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    """Those on whose writes it may report. Left out, the one with the key's own name."""
    workflows: Annotated[tuple[WorkflowPattern, ...], ONE_OR_MORE] | None = None
    """Those that it may start. Left out, all of its team's."""
    actions: Annotated[tuple[str, ...], ONE_OR_MORE] | None = None
    """The direct approvals that it may ask for. Left out, any."""
    default_policy: str | None = None
    max_open: int | None = Field(default=None, ge=1)
    expires: Annotated[date | None, BeforeValidator(calendar_day)] = None
    """The last day on which it works, in `timezone`."""

    def rights(self, name: str, timezone: ZoneInfo | None) -> KeyRights:
        return KeyRights(
            name,
            person=self.person,
            scopes=self.scopes,
            connectors=self.connectors or (name,),
            policies=self.policies,
            workflows=self.workflows,
            actions=self.actions,
            default_policy=self.default_policy,
            max_open=self.max_open,
            expires=self.expires,
            timezone=timezone or UTC,
            marks=tuple(f"secret:{fingerprint(['api key', each.get_secret_value()])[:16]}" for each in self.key),
        )


@_with_fields({name: (kind | None, None) for name, kind in WEBHOOK_FIELDS.items()})
class ConnectorSettings(Setting):
    type: ConnectorType = "http"
    url: Annotated[Secret, AfterValidator(web_address)]
    headers: dict[HeaderName, Secret] = {}
    idempotent: bool = False
    requires_policy: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    unapproved_writes: bool = False
    """Writes that no gate covers may use it."""

    @model_validator(mode="after")
    def _has_only_keys_of_its_type(self) -> "ConnectorSettings":
        owner = _WEBHOOK_OWNERS.get(self.type)
        own_keys = dict(owner.webhook_fields) if owner else {}
        for key in WEBHOOK_FIELDS:
            if key in self.model_fields_set and key not in own_keys:
                raise ValueError(f"`{key}` has no use in a connector of the type `{self.type}`; remove it")
        return self


class ReceiverSettings(Setting):
    url: Annotated[Secret, AfterValidator(web_address)]
    secret: WebhookSecrets
    """Each one signs, so that a receiver can move from one to the next."""
    events: tuple[EventType, ...] = Field(EVENT_TYPES, min_length=1)
    policies: tuple[str, ...] | None = Field(None, min_length=1)


class SystemSettings(Setting):
    secret: Annotated[tuple[SharedSecret, ...], ONE_OR_MORE] = ()
    public_key: Annotated[tuple[Annotated[str, AfterValidator(_ed25519)], ...], ONE_OR_MORE] = ()

    @model_validator(mode="after")
    def _has_one_key(self) -> "SystemSettings":
        if bool(self.secret) == bool(self.public_key):
            raise ValueError("give either `secret`, for HMAC, or `public_key`, for Ed25519")
        return self


@_with_fields({name: (spec.settings | None, None) for name, spec in PLATFORMS.items()})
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
    people: dict[Name, PersonSettings] = {}
    policies: dict[Name, Policy] = Field(min_length=1)
    teams: dict[Name, Team] = {}
    routing: tuple[Route, ...] = ()
    starters: dict[WorkflowPattern, Annotated[tuple[str, ...], ONE_OR_MORE]] = {}
    """Who may start which workflows by hand, in the console or in chat."""
    api_keys: dict[Annotated[Name, AfterValidator(_not_reserved)], ApiKey] = {}
    connectors: dict[Name, ConnectorSettings] = {}
    receivers: dict[Name, ReceiverSettings] = {}
    systems: dict[SystemName, SystemSettings] = {}
    allowed_hosts: tuple[str, ...] = ()
    folder: SkipJsonSchema[Path] = Field(Path(), validation_alias="\0")
    """Where the file is. Not a key of the file."""

    @property
    def platforms(self) -> dict[str, PlatformSettings]:
        """The section of each chat platform that has one."""
        return {name: getattr(self, name) for name in PLATFORMS if getattr(self, name)}

    @property
    def logins(self) -> dict[str, Login]:
        """The platforms' own ways to sign in that are switched on."""
        found = {}
        for name, settings in self.platforms.items():
            login_settings: LoginSettings | None = getattr(self.console, f"{name}_login", None)
            if login_settings and login_settings.enabled:
                found[name] = PLATFORMS[name].login(settings, login_settings)
        return found

    def login_organisation(self, method: str) -> str | Literal[False]:
        """Whose members this way of signing in lets in, if it is a platform's own login."""
        login = self.logins.get(method)
        return login.organisation if login else False

    @property
    def app_connectors(self) -> dict[str, ConnectorSettings]:
        """The connectors named `PLATFORM:app`, which post with a configured app's own token."""
        found = {}
        for name, settings in self.platforms.items():
            if keys := PLATFORMS[name].app_connector(settings):
                found[f"{name}:app"] = ConnectorSettings.model_validate(keys)
        return found

    @property
    def open_to_unapproved_writes(self) -> list[str]:
        connectors = self.app_connectors | self.connectors
        return [name for name, connector in connectors.items() if connector.unapproved_writes]

    @property
    def local_url(self) -> str:
        """Where the gateway answers on its own machine."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.server.host, self.server.host)  # noqa: S104
        if ":" in host:
            host = f"[{host}]"
        return f"http://{host}:{self.server.port}"

    @property
    def public_url(self) -> str:
        return (self.server.public_url or self.local_url).rstrip("/")

    @cached_property
    def rules(self) -> Rules:
        return Rules(
            people={
                name: Person(name, name, each.accounts, each.roles, each.aliases, each.name or "")
                for name, each in self.people.items()
            },
            policies=self.policies,
            teams=Teams(self.teams),
            routing=self.routing,
            starters=self.starters,
            key_rights={name: key.rights(name, self.timezone) for name, key in self.api_keys.items()},
            system_accounts={account: name for name, each in self.people.items() for account in each.systems.items()},
            platforms=tuple(self.platforms),
            external_resume=self.external_resume.enabled,
            chat_sign_in_decides=self.console.chat_sign_in_decides,
            console_url=f"{self.public_url}/console",
            token_ttl=self.external_resume.token_ttl,
            cards_per_minute=self.limits.cards_per_minute_per_key,
            operator_addresses=self._operator_accounts() if self.cases.notify is None else self.cases.notify,
        )

    def on_port(self, port: int) -> "Config":
        """With the port that the system chose for `port: 0`."""
        moved = self.model_copy(update={"server": self.server.model_copy(update={"port": port})})
        vars(moved).pop("rules", None)  # cached with the old port in its links
        return moved

    def _operator_accounts(self) -> tuple[str, ...]:
        operators = (each for each in self.people.values() if set(OPERATORS) & set(each.roles))
        accounts = (account for each in operators for account in each.accounts)
        return tuple(account for account in accounts if Address.of(account).platform in self.platforms)
