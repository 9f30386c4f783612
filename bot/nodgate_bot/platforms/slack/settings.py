"""The `slack` section."""

from pydantic import model_validator

from nodgate_bot.setting_types import Address, Language, Secret
from nodgate_engine.values import Setting


class SlackSettings(Setting):
    bot_token: Secret
    signing_secret: Secret | None = None
    """For callbacks to `/slack/events`."""
    app_token: Secret | None = None
    """For Socket Mode, which needs no public address."""
    app_id: str | None = None
    api_url: Address = "https://slack.com/api/"
    language: Language = "en"
    unapproved_writes: bool = False
    """A notice that no gate covers may hold the caller's text, and go where the caller says."""

    @model_validator(mode="after")
    def _can_hear_taps(self) -> "SlackSettings":
        if not self.signing_secret and not self.app_token:
            raise ValueError("no tap could arrive; set `app_token` for Socket Mode, or `signing_secret` for callbacks")
        return self
