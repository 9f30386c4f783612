"""Slack's tokens, scopes, channels and Socket Mode."""

import asyncio
from collections.abc import AsyncIterator

from slack_sdk.errors import SlackApiError

from nodgate_bot.doctor.approvers import check_approvers
from nodgate_bot.doctor.findings import UNREACHABLE, Checkup, Finding, fault, from_message, ok, warning
from nodgate_bot.platforms.slack.client import Refused, SlackClient
from nodgate_bot.platforms.slack.directory import SlackDirectory
from nodgate_bot.platforms.slack.init import bot_scopes
from nodgate_bot.platforms.slack.settings import SlackSettings
from nodgate_bot.platforms.slack.socket_mode import address_to_dial
from nodgate_engine.errors import TryLater

_NETWORK = "check `slack.api_url`, and that this machine's firewall and proxy let it reach Slack"
ENABLE_SOCKET_MODE = "turn on Socket Mode in the app's settings"
_CHANNEL_FAULTS = {
    "channel_not_found": (
        "does not exist, or is private and the bot is not in it",
        "correct the id, or type `/invite @nodgate` in the channel",
    ),
    "not_in_channel": ("does not have the bot as a member", "type `/invite @nodgate` in the channel"),
}


async def check_slack(visit: Checkup, settings: SlackSettings) -> AsyncIterator[Finding]:
    api = SlackClient(settings, visit.session, visit.clock)
    if settings.app_token:
        yield await _socket_mode(visit, settings, api, settings.app_token.get_secret_value())
    try:
        me = await api.client.auth_test()
    except (SlackApiError, *UNREACHABLE) as error:
        yield _refusal("slack.token", "bot_token", error, "the Bot User OAuth Token (xoxb-…), from OAuth & Permissions")
        return
    if not me.get("bot_id"):
        yield fault("slack.token", "this is not a bot's token", "set `slack.bot_token` to the one that starts xoxb-")
        return
    yield ok("slack.token", f"it is the bot {me['user_id']} in the workspace {me['team_id']}")
    granted = {scope.strip() for scope in me.headers.get("X-OAuth-Scopes", "").split(",")}
    if missing := ", ".join(sorted(bot_scopes() - granted)):
        fix = "add each under OAuth & Permissions, then reinstall the app"
        yield fault("slack.scopes", f"the token lacks {missing}", fix)
    else:
        yield ok("slack.scopes", "the token has every scope in the manifest")
    for channel in visit.places("slack"):
        if not channel.startswith(("U", "W")):
            yield await _channel(api, channel, granted)
    if {"users:read", "usergroups:read"} <= granted:
        async for finding in check_approvers(visit, "slack", SlackDirectory(api)):
            yield finding


def _refusal(check: str, key: str, error: Exception, wanted: str) -> Finding:
    data = getattr(getattr(error, "response", None), "data", None)
    code = data.get("error") if isinstance(data, dict) else None
    if not code:
        return fault(check, f"Slack's API did not answer ({type(error).__name__})", _NETWORK)
    if code in ("ratelimited", "service_unavailable", "internal_error", "fatal_error", "request_timeout"):
        return fault(check, f"Slack is busy ({code})", "run doctor again in a minute")
    return fault(check, f"Slack refuses the token ({code})", f"set `slack.{key}` to {wanted}")


async def _channel(api: SlackClient, channel: str, granted: set[str]) -> Finding:
    check = "slack.channels"
    try:
        # The manifest does not ask for these, as the gateway has no use for them.
        readable = {"channels:read", "groups:read"} <= granted and not channel.startswith("D")
        if readable and (await api.call("conversations.info", channel=channel))["channel"].get("is_archived"):
            return fault(check, f"{channel} is archived", "unarchive it, or name another channel")
        await api.call("conversations.history", channel=channel, limit=1)
    except (Refused, TryLater) as error:
        if isinstance(error, TryLater) or error.code not in _CHANNEL_FAULTS:
            return from_message(check, f"{channel}: {error}", "run doctor again in a minute")
        cause, fix = _CHANNEL_FAULTS[error.code]
        posts_anyway = error.code == "not_in_channel" and "chat:write.public" in granted
        return (warning if posts_anyway else fault)(check, f"{channel} {cause}", fix)
    return ok(check, f"the bot is in {channel}")


async def _socket_mode(visit: Checkup, settings: SlackSettings, api: SlackClient, token: str) -> Finding:
    check = "slack.socket"
    try:
        opened = await api.client.apps_connections_open(app_token=token)
    except (SlackApiError, *UNREACHABLE) as error:
        wanted = "an app-level token (xapp-…) with connections:write, from Basic Information"
        return _refusal(check, "app_token", error, wanted)
    if visit.served:  # Slack would hand some of the gateway's taps to a second connection
        return ok(check, "Slack accepts the app-level token")
    try:
        address = address_to_dial(opened["url"], settings.api_url)
        async with asyncio.timeout(10), visit.session.ws_connect(address) as socket:
            greeting = await socket.receive_json()
    except (*UNREACHABLE, TypeError, ValueError) as error:
        return fault(check, f"the WebSocket did not open ({type(error).__name__})", "let outbound WebSockets through")
    if greeting.get("type") != "hello":
        return fault(check, f"Slack closed the connection ({greeting.get('reason')})", ENABLE_SOCKET_MODE)
    app_id = greeting.get("connection_info", {}).get("app_id")
    if settings.app_id not in (None, app_id):
        return fault(check, f"the app-level token belongs to {app_id}", "correct `slack.app_id` or `slack.app_token`")
    if greeting.get("num_connections", 1) > 1:
        return fault(
            check,
            "another program is connected as this app, and would take some of the taps",
            "stop it, or give this gateway a Slack app of its own",
        )
    return ok(check, "Socket Mode connects")
