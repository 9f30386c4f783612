"""The `feishu` section of `nodgate.yml`, and the form of Feishu's ids."""

from typing import Annotated

from pydantic import AfterValidator, Field, model_validator
from yarl import URL

from nodgate_bot.platforms.spec import PlatformSettings
from nodgate_bot.setting_types import Language, Secret, WebAddress, matching
from nodgate_engine.values import Setting

OPEN_ID = r"ou_[A-Za-z0-9_-]{1,64}"
CHAT_ID = r"oc_[A-Za-z0-9_-]{1,64}"
OpenId = Annotated[str, AfterValidator(matching(OPEN_ID, "write the person's open_id in this app; it starts with ou_"))]

_API_FOLDER = "open-apis/"
_ADDRESS_ADVICE = "write https://open.feishu.cn/open-apis/, or https://open.larksuite.com/open-apis/ for Lark"


def _api_address(text: str) -> str:
    """It ends in a slash. A host alone means that host's API."""
    url = URL(text)
    if url.user or url.password or url.query_string or url.fragment:
        raise ValueError(_ADDRESS_ADVICE)
    address = f"{str(url).rstrip('/')}/"
    return address if url.path.strip("/") else address + _API_FOLDER


class AppSettings(Setting):
    """A self-built app, as the gateway and the bridge both name it."""

    app_id: str = Field(min_length=1)
    app_secret: Secret
    api_url: Annotated[WebAddress, AfterValidator(_api_address)] = "https://open.feishu.cn/open-apis/"

    @property
    def site_url(self) -> str:
        """Where the few calls outside the API's folder go. It ends in a slash."""
        return self.api_url.removesuffix(_API_FOLDER)


class FeishuSettings(AppSettings, PlatformSettings):
    encrypt_key: Secret | None = None
    """With `verification_token`, taps come to `/feishu/callback`. With neither, they come over the long connection."""
    verification_token: Secret | None = None
    language: Language = "zh"
    unapproved_writes: bool = False
    """A report that no gate covers may hold the caller's text, and go where the caller says."""

    @property
    def takes_callbacks(self) -> bool:
        return bool(self.encrypt_key)

    @model_validator(mode="after")
    def _can_hear_taps(self) -> "FeishuSettings":
        if bool(self.encrypt_key) != bool(self.verification_token):
            raise ValueError(
                "callbacks need both `encrypt_key` and `verification_token`; "
                "set both, or neither to use the long connection"
            )
        if not self.api_url.endswith(f"/{_API_FOLDER}"):
            raise ValueError(f"`api_url` must end in /{_API_FOLDER}; {_ADDRESS_ADVICE}")
        return self
