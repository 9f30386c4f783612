"""The `console` section: how people sign in, and for how long."""

from typing import Annotated

from argon2 import extract_parameters
from argon2.exceptions import InvalidHashError
from pydantic import AfterValidator, Field, SecretStr, model_validator
from yarl import URL

from nodgate_bot.config.fields import LOOPBACK, Address, Secret, matching
from nodgate_engine.values import Duration, Setting

_HASH_ADVICE = "this is not an argon2id hash; paste the whole line that `nodgate password` prints"
_MOST_KIB = 2**21


def _affordable(value: SecretStr) -> SecretStr:
    try:
        cost = extract_parameters(value.get_secret_value())
    except InvalidHashError:
        raise ValueError(_HASH_ADVICE) from None
    if cost.memory_cost > _MOST_KIB or cost.time_cost > 100:
        raise ValueError("this hash takes over 2 GiB or 100 passes to check; make one with `nodgate password`")
    return value


def is_private_line(address: str) -> bool:
    url = URL(address)
    return url.scheme == "https" or (url.scheme == "http" and url.host in LOOPBACK)


def _issuer(address: str) -> str:
    if not is_private_line(address):
        raise ValueError("an issuer's address starts with https://, unless it is on this machine")
    return address


PasswordHash = Annotated[
    SecretStr,
    AfterValidator(matching(r"\$argon2id\$v=19\$m=\d+,t=\d+,p=\d+(\$[A-Za-z0-9+/]{11,}){2}", _HASH_ADVICE)),
    AfterValidator(_affordable),
]
ProviderName = Annotated[
    str, AfterValidator(matching(r"[A-Za-z0-9_-]{1,40}", "a provider's name has 1 to 40 letters, digits, `_` or `-`"))
]


class Provider(Setting):
    """An OpenID Connect provider."""

    issuer: Annotated[Address, AfterValidator(_issuer)]
    client_id: str = Field(min_length=1)
    client_secret: Secret | None = None
    label: str | None = Field(default=None, min_length=1, max_length=60)
    slack: bool = False
    """Its subjects are Slack accounts. Always so for Slack's own issuer."""

    @property
    def is_slack(self) -> bool:
        return self.slack or URL(self.issuer).host in ("slack.com", "slack-gov.com")


class Identity(Setting):
    """How a provider names one person."""

    subject: str | None = Field(default=None, min_length=1)
    email: str | None = Field(default=None, min_length=3)
    """Counts only if the provider says that it is verified."""

    @model_validator(mode="after")
    def _names_them_once(self) -> "Identity":
        if (self.subject is None) == (self.email is None):
            raise ValueError("give either `subject` or `email`")
        return self

    @property
    def key(self) -> tuple[str | None, bytes | None]:
        # As bytes, only ASCII is folded: the Kelvin sign must not pass for a K.
        return self.subject, self.email.encode(errors="backslashreplace").lower() if self.email else None

    def has_email(self, email: str) -> bool:
        return self.key[1] == email.encode(errors="backslashreplace").lower()


class WeComLogin(Setting):
    enabled: bool = True
    in_app_url: Address = "https://open.weixin.qq.com/connect/oauth2/authorize"
    qr_url: Address = "https://login.work.weixin.qq.com/wwlogin/sso/login"


class ConsoleSettings(Setting):
    session: Duration = Field(default=12 * 3600.0, gt=0)
    chat_sign_in_decides: bool = False
    """Whether a sign-in through a chat account may decide while external resume is off."""
    oidc: dict[ProviderName, Provider] = {}
    wecom_login: WeComLogin = WeComLogin()
