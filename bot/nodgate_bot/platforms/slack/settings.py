"""The `slack` section of `nodgate.yml`, and the form of Slack's ids."""

from typing import Annotated

from pydantic import AfterValidator, model_validator

from nodgate_bot.platforms.spec import PlatformSettings
from nodgate_bot.setting_types import Secret, WebAddress, matching

SLACK_ID = r"[A-Za-z0-9]{2,40}"
SlackId = Annotated[str, AfterValidator(matching(SLACK_ID, "write the member id, such as U012AB3CD"))]


class SlackSettings(PlatformSettings):
    bot_token: Secret
    signing_secret: Secret | None = None
    """For callbacks to `/slack/events`."""
    app_token: Secret | None = None
    """For Socket Mode, which needs no public address."""
    app_id: str | None = None
    api_url: WebAddress = "https://slack.com/api/"
    unapproved_writes: bool = False
    """A notice that no gate covers may hold the caller's text, and go where the caller says."""

    @model_validator(mode="after")
    def _can_hear_taps(self) -> "SlackSettings":
        if not self.signing_secret and not self.app_token:
            raise ValueError("no tap could arrive; set `app_token` for Socket Mode, or `signing_secret` for callbacks")
        return self
