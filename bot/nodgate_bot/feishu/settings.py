"""The bridge's own configuration file."""

from pathlib import Path

from pydantic import Field

from nodgate_bot.config.loading import filled_in
from nodgate_bot.config.settings import SharedSecret, SystemName, WebhookSecrets
from nodgate_bot.setting_types import Address, Host, Secret
from nodgate_engine.expressions.masks import MASK
from nodgate_engine.values import Setting


class Server(Setting):
    host: Host = "127.0.0.1"
    port: int = Field(default=8090, ge=0, le=65535)


class GatewaySettings(Setting):
    url: Address
    system: SystemName = "feishu"
    secret: SharedSecret
    events_secret: WebhookSecrets


class FeishuSettings(Setting):
    app_id: str = Field(min_length=1)
    app_secret: Secret
    encrypt_key: Secret
    verification_token: Secret
    approval_code: str = Field(min_length=1)
    submitter: str = Field(min_length=1)
    widget: str = Field(default="action", min_length=1)
    api_url: Address = "https://open.feishu.cn/open-apis/"


class Settings(Setting):
    server: Server = Server()
    state: Path = Path("feishu-bridge.db")
    gateway: GatewaySettings
    feishu: FeishuSettings

    def redact(self, line: str) -> str:
        gateway, feishu = self.gateway, self.feishu
        ours = (gateway.secret, *gateway.events_secret)
        for secret in (*ours, feishu.app_secret, feishu.encrypt_key, feishu.verification_token):
            line = line.replace(secret.get_secret_value(), MASK)
        return line


def load_settings(path: Path) -> Settings:
    settings = filled_in(path).parse(Settings)
    return settings.model_copy(update={"state": path.resolve().parent / settings.state})
