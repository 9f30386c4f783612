"""Slack's part of `nodgate init`: its questions, its section of `nodgate.yml`, and the app's manifest."""

from pathlib import Path

from ruamel.yaml import YAML

from nodgate_bot.platforms.slack.settings import SlackId
from nodgate_bot.setting_types import Secret
from nodgate_bot.starter.questions import Answers, Mode, PlatformStarter, Question, render_yaml, text_like

_SOCKET = Mode("slack-socket", "Slack, with no public address")
_CALLBACKS = Mode("slack-callbacks", "Slack, which calls a public address", needs_public_url=True)
_MANIFEST = "slack-manifest.yml"
_CREATE_APP = "At https://api.slack.com/apps, create an app from the manifest and install it to your workspace"
_SECTION = """\
slack:
  bot_token: ${SLACK_BOT_TOKEN}
{% if socket %}
  app_token: ${SLACK_APP_TOKEN}
{% else %}
  signing_secret: ${SLACK_SIGNING_SECRET}
{% endif %}
"""


class SlackStarter(PlatformStarter):
    modes = (_SOCKET, _CALLBACKS)
    questions = (
        Question(
            "slack_user",
            "Your Slack member id (your profile > Copy member ID)",
            SlackId,
            help="The first person's Slack member id.",
        ),
        Question(
            "channel",
            "The id of a channel for cards (empty sends direct messages)",
            text_like(r"[CG][A-Z0-9]{1,39}", "write the channel's id, such as C012AB3CD, and not its name"),
            help="A Slack channel's id. Left out, cards are direct messages.",
            optional=True,
        ),
        Question(
            "slack_bot_token",
            "The bot token (OAuth & Permissions)",
            text_like(r"xoxb-\S+", "a bot token starts with xoxb-"),
            is_secret=True,
        ),
        Question(
            "slack_app_token",
            "An app-level token with connections:write (Basic Information)",
            text_like(r"xapp-\S+", "an app-level token starts with xapp-"),
            only_in=_SOCKET,
            is_secret=True,
        ),
        Question(
            "slack_signing_secret", "The signing secret (Basic Information)", Secret, only_in=_CALLBACKS, is_secret=True
        ),
    )
    account_question = "slack_user"
    file_names = (_MANIFEST,)

    def section(self, mode: Mode, answers: Answers) -> str:
        return render_yaml(_SECTION, socket=mode == _SOCKET)

    def notify(self, answers: Answers) -> str | None:
        return f"slack:{answers['channel']}" if answers["channel"] else None

    def files(self, mode: Mode, answers: Answers) -> dict[str, str]:
        return {_MANIFEST: slack_manifest(answers["public_url"] if mode == _CALLBACKS else None)}

    def before_secrets(self, mode: Mode, answers: Answers) -> str:
        """The tokens come from the app that the manifest makes."""
        return f"{self.files(mode, answers)[_MANIFEST]}\n{_CREATE_APP}."

    def steps_before_serve(self, mode: Mode, answers: Answers) -> list[str]:
        steps = []
        if not answers["slack_bot_token"]:
            steps.append(f"{_CREATE_APP}. The manifest is also in {_MANIFEST}.")
        if answers["channel"]:
            steps.append(f"In the channel {answers['channel']}, type: /invite @nodgate")
        return steps

    def steps_after_serve(self, mode: Mode, address: str) -> list[str]:
        if mode == _SOCKET:
            return []
        return [f"Under the Slack app's Event Subscriptions, have Slack verify {address}/slack/events"]


def slack_manifest(public_url: str | None) -> str:
    """For callbacks to that address or, without one, for Socket Mode.

    The repository's manifest.yml is this, for an example address.
    """
    template = Path(__file__).with_name("manifest.yml.j2").read_text(encoding="utf-8")
    return render_yaml(template, events_url=public_url and f"{public_url.rstrip('/')}/slack/events")


def bot_scopes() -> frozenset[str]:
    return frozenset(YAML(typ="safe").load(slack_manifest(None))["oauth_config"]["scopes"]["bot"])
