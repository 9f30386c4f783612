"""Answers the envelopes of one Socket Mode connection. An ack means what a 200 means over HTTP."""

import asyncio
import json
from typing import Any

import aiohttp
import structlog
from slack_bolt.request.async_request import AsyncBoltRequest

from nodgate_bot.slack.dispatching import MALFORMED, Dispatcher
from nodgate_engine.errors import Unavailable

_log = structlog.get_logger()

Frame = dict[str, Any]
_FINISH_SECONDS = 5


class Envelopes:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse, dispatcher: Dispatcher) -> None:
        self._socket = socket
        self._dispatcher = dispatcher
        self._answering: set[asyncio.Task[None]] = set()

    def take(self, envelope: Frame) -> None:
        """Each has its own three seconds, so none waits for another."""
        task = asyncio.create_task(self._answer(envelope))
        self._answering.add(task)
        task.add_done_callback(self._answering.discard)

    async def finish(self) -> None:
        if self._answering:
            _, late = await asyncio.wait(self._answering, timeout=_FINISH_SECONDS)
            for task in late:
                task.cancel()

    async def _answer(self, envelope: Frame) -> None:
        try:
            if ack := await self._ack_for(envelope):
                await self._socket.send_json(ack)
        except Unavailable as error:
            _log.error("slack.not_recorded", problem=str(error))
        except (aiohttp.ClientError, ConnectionError):
            _log.warning("slack.ack_lost", problem="the connection ended first; what was decided stands")
        except Exception as error:  # noqa: BLE001 - nobody awaits this task
            _log.error("slack.envelope_failed", exc_info=error)

    async def _ack_for(self, envelope: Frame) -> Frame | None:
        try:
            ack = {"envelope_id": envelope["envelope_id"]}
            request = AsyncBoltRequest(mode="socket_mode", body={**envelope["payload"]})
            response = await self._dispatcher.dispatch(request)
        except MALFORMED:
            await self._dispatcher.refuse(400, "malformed payload")
            return None
        if response.status == 404 and envelope.get("type") == "events_api":
            return ack  # an event that nothing listens to, which Slack would keep sending
        if response.status != 200:
            return None
        if response.body and envelope.get("accepts_response_payload"):
            ack["payload"] = json.loads(response.body)
        return ack


def parse(message: aiohttp.WSMessage) -> Frame:
    """Empty if it is not a JSON object."""
    try:
        frame = json.loads(message.data) if message.type is aiohttp.WSMsgType.TEXT else None
    except (ValueError, RecursionError):
        return {}
    return frame if isinstance(frame, dict) else {}
