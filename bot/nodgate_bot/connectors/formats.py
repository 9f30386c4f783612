"""Chooses a call's format. The one choice decides both how values are escaped and how the answer is judged."""

from urllib.parse import unquote, urlsplit

from yarl import URL

from nodgate_bot.connectors.flavours import Flavour
from nodgate_bot.connectors.slack_messages import SlackApi, SlackApp, SlackWebhook
from nodgate_bot.connectors.wecom_webhook import WeComApp, WeComWebhook
from nodgate_engine import slots

FORMATS = {each.name: each() for each in (Flavour, SlackApi, SlackApp, SlackWebhook, WeComApp, WeComWebhook)}

_SLACK_HOOKS = ("hooks.slack.com", "hooks.slack-gov.com")
# The methods that put text before people. They are known by name, as a proxy may stand in front of Slack.
_SLACK_METHODS = (
    "chat.postMessage chat.postEphemeral chat.scheduleMessage chat.meMessage chat.update chat.unfurl"
    " chat.startStream chat.appendStream chat.stopStream files.upload files.completeUploadExternal"
    " views.open views.push views.update views.publish"
)
_BY_ENDING = {
    **{f"/{method.lower()}": SlackApi.name for method in _SLACK_METHODS.split()},
    "/cgi-bin/webhook/send": WeComWebhook.name,
    "/cgi-bin/message/send": WeComApp.name,
    "/cgi-bin/appchat/send": WeComApp.name,
}


def choose(step_kind: str, connector_type: str, base: URL | None, path: str) -> Flavour:
    """A plain connector that points at a chat platform gets the same care as one that says so."""
    if step_kind == "slack_api":
        return FORMATS[SlackApp.name]
    if connector_type != "http":
        return FORMATS[connector_type]
    return FORMATS[_by_address(base, path) or (SlackWebhook.name if step_kind == "slack" else Flavour.name)]


def _by_address(base: URL | None, path: str) -> str | None:
    try:
        address = urlsplit(
            (str(base.with_query(None).with_fragment(None)).rstrip("/") if base else "") + slots.blanked(path)
        )
    except ValueError:
        return None
    if (address.hostname or "").rstrip(".") in _SLACK_HOOKS:
        return SlackWebhook.name
    decoded = unquote(address.path).rstrip("/").lower()
    return next((name for ending, name in _BY_ENDING.items() if decoded.endswith(ending)), None)
