"""Slack in a running gateway: its parts put together, and Sign in with Slack."""

import re
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial
from typing import Any

import aiohttp
from aiohttp import web

from nodgate_bot.background import Background
from nodgate_bot.console.auth.login import SignInRefused
from nodgate_bot.platforms.outages import OutageWatch
from nodgate_bot.platforms.slack.channel import SlackChannel
from nodgate_bot.platforms.slack.client import SlackClient
from nodgate_bot.platforms.slack.connection_count import ConnectionCount
from nodgate_bot.platforms.slack.directory import SlackDirectory
from nodgate_bot.platforms.slack.inbound import Dispatcher, SlackEndpoint
from nodgate_bot.platforms.slack.listeners import Listeners
from nodgate_bot.platforms.slack.settings import SLACK_ID, SlackSettings
from nodgate_bot.platforms.slack.socket_mode import SocketMode
from nodgate_bot.platforms.spec import SHARED, Platform, probe
from nodgate_bot.words import Words
from nodgate_engine.access import GATEWAY
from nodgate_engine.engine import Engine
from nodgate_engine.people import Address


class Slack:
    def __init__(self, settings: SlackSettings, engine: Engine, session: aiohttp.ClientSession, words: Words) -> None:
        self._settings = settings
        self._engine = engine
        self._session = session
        self._words = words
        outages = OutageWatch(partial(engine.replica.platform_returned, GATEWAY, "slack"))
        self.api = SlackClient(settings, session, engine.clock, outages)
        self.channel = SlackChannel(self.api, words, partial(engine.files.chunks, GATEWAY))
        self.directory = SlackDirectory(self.api)
        self._socket: SocketMode | None = None
        self._count = ConnectionCount(self._count_peers)

    def routes(self, background: Background) -> list[web.RouteDef]:
        if not self._settings.signing_secret:
            return []
        dispatcher = self._dispatcher(background, "signed Slack request")
        endpoint = SlackEndpoint(dispatcher, self._settings.signing_secret.get_secret_value(), self._engine.clock)
        return [web.post("/slack/events", endpoint.handle)]

    def listening(self, background: Background) -> AbstractAsyncContextManager[object]:
        if not self._settings.app_token:
            return nullcontext()
        dispatcher = self._dispatcher(background, "Slack Socket Mode connection")
        self._socket = SocketMode(self._settings, self.api, self._session, dispatcher, self._engine.clock, self._count)
        return self._socket.running()

    async def states(self) -> dict[str, str]:
        states = {"slack": await probe(self.api.installation())}
        if self._settings.app_token:
            states["slack_socket"] = await probe(self._socket.check()) if self._socket else "not listening"
            if states["slack_socket"] == "ok" and self._count.is_shared:
                states["slack_socket"] = SHARED
        return states

    async def _count_peers(self) -> int:
        return len((await self._engine.replica.peers(GATEWAY)).replicas)

    def _dispatcher(self, background: Background, credential: str) -> Dispatcher:
        listeners = Listeners(self._engine, self.api, self._words, self._session, background, credential)
        return Dispatcher(self._settings, self._engine, self.api, listeners)


async def account_in_id_token(claims: Mapping[str, Any], slack: Platform | None) -> Address:
    """For Sign in with Slack. That is OpenID Connect, so all that is Slack's own is how a token names the account."""
    user = claims.get("https://slack.com/user_id")
    team = claims.get("https://slack.com/team_id")
    if not isinstance(user, str) or not re.fullmatch(SLACK_ID, user) or not isinstance(slack, Slack):
        raise SignInRefused("unverified", "the ID token names no Slack account")
    account = Address("slack", "", user)
    home = await slack.api.installation()
    # An Enterprise Grid has many workspaces; the directory then says who is a colleague.
    if team != home.team_id and not home.enterprise_id:
        raise SignInRefused("not-a-member", f"{account} signed in to the workspace {team!r:.50}")
    return account
