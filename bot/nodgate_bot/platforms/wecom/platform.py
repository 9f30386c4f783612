"""WeCom in a running gateway: its client, channel, directory, callback routes and robot, put together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

import aiohttp
from aiohttp import web

from nodgate_bot.background import Background
from nodgate_bot.platforms.outages import OutageWatch
from nodgate_bot.platforms.spec import probe
from nodgate_bot.platforms.wecom.callbacks import CallbackCipher
from nodgate_bot.platforms.wecom.channel import WeComChannel
from nodgate_bot.platforms.wecom.client import WeComClient
from nodgate_bot.platforms.wecom.directory import RobotMembers, WeComDirectory
from nodgate_bot.platforms.wecom.inbound import AppEvents, RobotEvents, WeComEndpoint
from nodgate_bot.platforms.wecom.long_connection import RobotConnection
from nodgate_bot.platforms.wecom.senders import AppSender, RobotSender
from nodgate_bot.platforms.wecom.settings import WeComSettings
from nodgate_bot.words import Words
from nodgate_engine.access import GATEWAY
from nodgate_engine.engine import Engine

_SEEK_EVERY = 1.0


class WeCom:
    def __init__(self, settings: WeComSettings, engine: Engine, session: aiohttp.ClientSession, words: Words) -> None:
        self._settings = settings
        self._engine = engine
        self._words = words
        outages = OutageWatch(partial(engine.replica.platform_returned, GATEWAY, "wecom"))
        self.api = WeComClient(settings, session, engine.clock, outages)
        self.app = AppSender(self.api, engine.pace, partial(engine.files.chunks, GATEWAY))
        robot = settings.robot
        self._lease = engine.lease("wecom-robot")
        connection = RobotConnection(robot, session, engine.clock, self._lease.seek, outages) if robot else None
        self.robot = RobotSender(connection, engine.pace) if connection else None
        self.channel = WeComChannel(self.app, self.robot, words, engine.clock, app_hears_taps=bool(settings.token))
        self.directory = WeComDirectory(self.api)
        # Cards that go through the robot are left to the replica that holds its connection.
        engine.worker.barred = self.channel.robot_lanes

    def routes(self, background: Background) -> list[web.RouteDef]:
        return [*self._callback_routes(background), *verification_routes(self._settings)]

    @asynccontextmanager
    async def listening(self, background: Background) -> AsyncIterator[None]:
        """Holds the robot's connection whenever this replica has the lease, as only one process can have it."""
        if not self.robot or not self._settings.robot:
            yield
            return
        members = RobotMembers(self.api, self._settings.robot.userids)
        events = RobotEvents(self._engine, self.robot, members, self._words, background)
        await self._lease.seek()
        keeper = asyncio.create_task(self._connect_while_leased(self.robot.connection, events))
        try:
            await asyncio.sleep(0)  # so that `states` waits for the first try
            yield
            await background.drain()  # taps under way are answered before the socket closes
        finally:
            keeper.cancel()
            with suppress(asyncio.CancelledError):
                await keeper
            await self._lease.give_up()  # only now, or the next holder would evict us

    async def _connect_while_leased(self, connection: RobotConnection, events: RobotEvents) -> None:
        """Seek the lease for good, and stay connected for as long as it is ours."""
        worker = self._engine.worker
        while True:
            if await self._lease.seek():
                async with connection.held(events.hear):
                    worker.barred = ()
                    worker.wake()
                    while await self._lease.seek():  # noqa: ASYNC110
                        await asyncio.sleep(_SEEK_EVERY)
                    worker.barred = self.channel.robot_lanes
            await asyncio.sleep(_SEEK_EVERY)

    async def states(self) -> dict[str, str]:
        states = {"wecom": await probe(self.api.check())}
        if self.robot:
            held_elsewhere = bool(self._engine.worker.barred)
            states["wecom_robot"] = "standby" if held_elsewhere else await probe(self.robot.connection.ready())
        return states

    def _callback_routes(self, background: Background) -> list[web.RouteDef]:
        settings = self._settings
        if not settings.token or not settings.encoding_aes_key:
            return []
        cipher = CallbackCipher(
            settings.token.get_secret_value(), settings.encoding_aes_key.get_secret_value(), settings.corp_id
        )
        events = AppEvents(self._engine, self.app, self._words, background)
        endpoint = WeComEndpoint(settings, self._engine, events, cipher)
        return [web.get("/wecom/callback", endpoint.check_url), web.post("/wecom/callback", endpoint.handle)]


def verification_routes(settings: WeComSettings) -> list[web.RouteDef]:
    file = settings.domain_verification
    if not file:
        return []

    async def serve(request: web.Request) -> web.Response:
        if request.path != f"/{file.name}":
            raise web.HTTPNotFound
        return web.Response(text=file.content)

    # A pattern, so that the file's name stays out of the metrics.
    return [web.get("/WW_verify_{code}.txt", serve)]
