"""Slack's parts, put together."""

from contextlib import AbstractAsyncContextManager, nullcontext

import aiohttp
from aiohttp import web

from nodgate_bot.background import Background
from nodgate_bot.chat.wording import Words
from nodgate_bot.config.slack import SlackSettings
from nodgate_bot.platforms import probe
from nodgate_bot.slack.channel import SlackChannel
from nodgate_bot.slack.directory import SlackDirectory
from nodgate_bot.slack.endpoint import SlackEndpoint
from nodgate_bot.slack.listeners import Listeners
from nodgate_bot.slack.web_api import WebApi
from nodgate_engine.engine import Engine


class Slack:
    def __init__(self, settings: SlackSettings, engine: Engine, session: aiohttp.ClientSession, words: Words) -> None:
        self._settings, self._engine, self._session, self._words = settings, engine, session, words
        self.api = WebApi(settings, session, engine.store.clock)
        self.channel = SlackChannel(self.api, words)
        self.directory = SlackDirectory(self.api)

    def routes(self, background: Background) -> list[web.RouteDef]:
        if not self._settings.signing_secret:
            return []
        listeners = Listeners(self._engine, self.api, self._words, self._session, background)
        secret = self._settings.signing_secret.get_secret_value()
        return [
            web.post("/slack/events", SlackEndpoint(self._settings, self._engine, self.api, listeners, secret).handle)
        ]

    def listening(self, background: Background) -> AbstractAsyncContextManager[object]:
        return nullcontext()

    async def states(self) -> dict[str, str]:
        return {"slack": await probe(self.api.installation())}
