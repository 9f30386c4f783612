"""WeCom's parts, put together."""

from contextlib import AbstractAsyncContextManager, nullcontext

import aiohttp
from aiohttp import web

from nodgate_bot.background import Background
from nodgate_bot.chat.wording import Words
from nodgate_bot.config.wecom import WeComSettings
from nodgate_bot.platforms import probe
from nodgate_bot.wecom.app_api import AppApi
from nodgate_bot.wecom.channel import WeComChannel
from nodgate_bot.wecom.crypto import Sealer
from nodgate_bot.wecom.directory import WeComDirectory
from nodgate_bot.wecom.endpoint import WeComEndpoint
from nodgate_bot.wecom.events import Events
from nodgate_engine.engine import Engine


class WeCom:
    def __init__(self, settings: WeComSettings, engine: Engine, session: aiohttp.ClientSession, words: Words) -> None:
        self._settings, self._engine, self._words = settings, engine, words
        self.api = AppApi(settings, session, engine.store.clock)
        self.channel = WeComChannel(self.api, words, engine.pace)
        self.directory = WeComDirectory(self.api)

    def routes(self, background: Background) -> list[web.RouteDef]:
        settings = self._settings
        if not settings.token or not settings.encoding_aes_key:
            return []
        sealer = Sealer(
            settings.token.get_secret_value(), settings.encoding_aes_key.get_secret_value(), settings.corp_id
        )
        events = Events(self._engine, self.channel, self._words, background)
        endpoint = WeComEndpoint(settings, self._engine, events, sealer)
        return [web.get("/wecom/callback", endpoint.check_url), web.post("/wecom/callback", endpoint.handle)]

    def listening(self, background: Background) -> AbstractAsyncContextManager[object]:
        return nullcontext()

    async def states(self) -> dict[str, str]:
        return {"wecom": await probe(self.api.access_token())}
