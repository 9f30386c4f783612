"""What `nodgate doctor` checks of Slack: the tokens, scopes, channels, approvers, Socket Mode and callbacks."""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator

from slack_sdk.errors import SlackApiError
from slack_sdk.signature import SignatureVerifier

from nodgate._network import cause_of
from nodgate_bot.doctor.approvers import check_approvers
from nodgate_bot.doctor.findings import RUN_AGAIN, UNREACHABLE, Checkup, Finding, fault, from_message, ok, warning
from nodgate_bot.doctor.platforms import PlatformDoctor, check_echo
from nodgate_bot.platforms.slack.client import Refused, SlackClient
from nodgate_bot.platforms.slack.directory import SlackDirectory
from nodgate_bot.platforms.slack.init import bot_scopes
from nodgate_bot.platforms.slack.settings import SlackSettings
from nodgate_bot.platforms.sockets import address_to_dial
from nodgate_engine.errors import TryLater

_NETWORK = "check `slack.api_url`, and that this machine's firewall and proxy let it reach Slack"
_ACCOUNT_PREFIXES = ("U", "W")
_UNKNOWN_ACCOUNT = ("is unknown to Slack", "copy the member id from their profile")
_ENABLE_SOCKET_MODE = "turn on Socket Mode in the app's settings"
_ADD_SCOPES = "add each under OAuth & Permissions, then reinstall the app"
_OPTIONAL_SCOPES = {
    "users:read.email": "`nodgate people import` cannot link accounts by email",
    "channels:read": "the console shows public channels by id",
    "groups:read": "the console shows private channels by id",
}
_CHANNEL_FAULTS = {
    "channel_not_found": (
        "does not exist, or is private and the bot is not in it",
        "correct the id, or type `/invite @nodgate` in the channel",
    ),
    "not_in_channel": ("does not have the bot as a member", "type `/invite @nodgate` in the channel"),
}


class SlackDoctor(PlatformDoctor):
    blocking_checks = ("slack.token", "slack.socket")
    connection_fix = f"{_ENABLE_SOCKET_MODE} and check `slack.app_token`"
    no_tap_hint = "for Slack callbacks, Socket Mode must be off"
    callback_fix = "check that the `slack` section describes one app, `slack.app_id` too"

    def __init__(self, settings: SlackSettings) -> None:
        self._settings = settings

    @property
    def mode(self) -> str:
        return "callbacks" if self.takes_callbacks else "socket"

    @property
    def takes_callbacks(self) -> bool:
        return not self._settings.app_token

    def check(self, checkup: Checkup) -> AsyncIterator[Finding]:
        return _check_app(checkup, self._settings)

    async def check_callback(self, checkup: Checkup) -> Finding | None:
        secret = self._settings.signing_secret
        if not secret or not self.takes_callbacks:
            return None
        challenge = secrets.token_hex(8)
        now = str(int(checkup.clock()))
        body = json.dumps({"type": "url_verification", "challenge": challenge})
        signature = SignatureVerifier(secret.get_secret_value()).generate_signature(timestamp=now, body=body)
        headers = {"Content-Type": "application/json", "X-Slack-Request-Timestamp": now, "X-Slack-Signature": signature}
        return await check_echo(
            checkup, "slack.callback", "POST", "/slack/events", challenge, data=body, headers=headers
        )


async def _check_app(checkup: Checkup, settings: SlackSettings) -> AsyncIterator[Finding]:
    api = SlackClient(settings, checkup.session, checkup.clock)
    if settings.app_token:
        yield await _check_socket_mode(checkup, settings, api, settings.app_token.get_secret_value())
    try:
        me = await api.client.auth_test()
    except (SlackApiError, *UNREACHABLE) as error:
        yield _token_fault(
            "slack.token", "bot_token", error, "the Bot User OAuth Token (xoxb-…), from OAuth & Permissions"
        )
        return
    if not me.get("bot_id"):
        yield fault("slack.token", "this is not a bot's token", "set `slack.bot_token` to the one that starts xoxb-")
        return
    yield ok("slack.token", f"it is the bot {me['user_id']} in the workspace {me['team_id']}")
    granted = {scope.strip() for scope in me.headers.get("X-OAuth-Scopes", "").split(",")}
    if missing := ", ".join(sorted(bot_scopes() - granted - _OPTIONAL_SCOPES.keys())):
        yield fault("slack.scopes", f"the token lacks {missing}", _ADD_SCOPES)
    elif lacking := [f"{scope}, so {loss}" for scope, loss in _OPTIONAL_SCOPES.items() if scope not in granted]:
        yield warning("slack.scopes", f"the token lacks {'; and '.join(lacking)}", _ADD_SCOPES)
    else:
        yield ok("slack.scopes", "the token has every scope in the manifest")
    accounts = []
    for place in checkup.places("slack"):
        if place.startswith(_ACCOUNT_PREFIXES):
            accounts.append(place)
        else:
            yield await _check_channel(api, place, granted)
    if {"users:read", "usergroups:read"} <= granted:
        directory = SlackDirectory(api)
        async for finding in check_approvers(checkup, "slack", directory, notified=accounts, unknown=_UNKNOWN_ACCOUNT):
            yield finding


def _token_fault(check: str, key: str, error: Exception, wanted: str) -> Finding:
    """Why a call with the token in `slack.KEY` failed. `wanted` describes the right token."""
    data = getattr(getattr(error, "response", None), "data", None)
    code = data.get("error") if isinstance(data, dict) else None
    if not code:
        return fault(check, f"Slack's API did not answer ({cause_of(error)})", _NETWORK)
    if code in ("ratelimited", "service_unavailable", "internal_error", "fatal_error", "request_timeout"):
        return fault(check, f"Slack is busy ({code})", RUN_AGAIN)
    return fault(check, f"Slack refuses the token ({code})", f"set `slack.{key}` to {wanted}")


async def _check_channel(api: SlackClient, channel: str, granted: set[str]) -> Finding:
    check = "slack.channels"
    try:
        readable = {"channels:read", "groups:read"} <= granted and not channel.startswith("D")
        if readable and (await api.call("conversations.info", channel=channel))["channel"].get("is_archived"):
            return fault(check, f"{channel} is archived", "unarchive it, or name another channel")
        await api.call("conversations.history", channel=channel, limit=1)
    except (Refused, TryLater) as error:
        if isinstance(error, TryLater) or error.code not in _CHANNEL_FAULTS:
            return from_message(check, f"{channel}: {error}", RUN_AGAIN)
        cause, fix = _CHANNEL_FAULTS[error.code]
        if error.code == "not_in_channel" and "chat:write.public" in granted:  # it can post there anyway
            return warning(check, f"{channel} {cause}", fix)
        return fault(check, f"{channel} {cause}", fix)
    return ok(check, f"the bot is in {channel}")


async def _check_socket_mode(checkup: Checkup, settings: SlackSettings, api: SlackClient, token: str) -> Finding:
    check = "slack.socket"
    try:
        opened = await api.client.apps_connections_open(app_token=token)
    except (SlackApiError, *UNREACHABLE) as error:
        wanted = "an app-level token (xapp-…) with connections:write, from Basic Information"
        return _token_fault(check, "app_token", error, wanted)
    if checkup.served:  # Slack would hand some of the gateway's taps to a second connection
        return ok(check, "Slack accepts the app-level token")
    try:
        address = address_to_dial(opened["url"], settings.api_url)
        async with asyncio.timeout(10), checkup.session.ws_connect(address) as socket:
            greeting = await socket.receive_json()
    except (*UNREACHABLE, TypeError, ValueError) as error:
        return fault(check, f"the WebSocket did not open ({cause_of(error)})", "let outbound WebSockets through")
    if greeting.get("type") != "hello":
        return fault(check, f"Slack closed the connection ({greeting.get('reason')})", _ENABLE_SOCKET_MODE)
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
