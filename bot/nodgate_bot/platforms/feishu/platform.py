"""Feishu in a running gateway: its client, channel, directory and way in for taps, put together."""

from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial

import aiohttp
from aiohttp import web

from nodgate_bot.background import Background
from nodgate_bot.platforms.feishu.channel import FeishuChannel
from nodgate_bot.platforms.feishu.client import FeishuClient
from nodgate_bot.platforms.feishu.directory import FeishuDirectory
from nodgate_bot.platforms.feishu.inbound import CALLBACK_PATH, CallbackEndpoint, Dispatcher
from nodgate_bot.platforms.feishu.long_connection import LongConnection
from nodgate_bot.platforms.feishu.settings import FeishuSettings
from nodgate_bot.platforms.feishu.taps import Taps
from nodgate_bot.platforms.outages import OutageWatch
from nodgate_bot.platforms.spec import probe
from nodgate_bot.words import Words
from nodgate_engine.access import GATEWAY
from nodgate_engine.engine import Engine


class Feishu:
    def __init__(self, settings: FeishuSettings, engine: Engine, session: aiohttp.ClientSession, words: Words) -> None:
        self._settings = settings
        self._engine = engine
        self._session = session
        self._words = words
        outages = OutageWatch(partial(engine.replica.platform_returned, GATEWAY, "feishu"))
        self.api = FeishuClient(settings, session, engine.clock, outages)
        self.channel = FeishuChannel(self.api, words, engine)
        self.directory = FeishuDirectory(self.api)
        self._connection: LongConnection | None = None

    def routes(self, background: Background) -> list[web.RouteDef]:
        key = self._settings.encrypt_key
        token = self._settings.verification_token
        if not key or not token:
            return []
        dispatcher = self._dispatcher(background, "signed Feishu callback")
        endpoint = CallbackEndpoint(dispatcher, key.get_secret_value(), token.get_secret_value(), self._engine.clock)
        return [web.post(CALLBACK_PATH, endpoint.handle)]

    def listening(self, background: Background) -> AbstractAsyncContextManager[object]:
        if self._settings.takes_callbacks:
            return nullcontext()
        answer = self._dispatcher(background, "Feishu long connection").answer
        self._connection = LongConnection(self._settings, self.api, self._session, self._engine.clock, answer)
        return self._connection.running()

    async def states(self) -> dict[str, str]:
        states = {"feishu": await probe(self._check_app())}
        if not self._settings.takes_callbacks:
            states["feishu_socket"] = await probe(self._connection.check()) if self._connection else "not listening"
        return states

    async def _check_app(self) -> None:
        """No tap counts until our tenant is known. Both answers are kept, so this seldom makes a call."""
        await self.api.token()
        await self.api.tenant()

    def _dispatcher(self, background: Background, credential: str) -> Dispatcher:
        taps = Taps(self._engine, self._words, credential)
        return Dispatcher(self._settings.app_id, self._engine, self.api, taps, self._words, background)
