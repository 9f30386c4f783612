"""Keeps each instance in step with its request. Every step can be repeated, so a crash anywhere is harmless."""

import asyncio
import uuid
from contextlib import suppress

import structlog

from nodgate_bot.feishu.answering import Answerer
from nodgate_bot.feishu.ledger import Ledger, Tracked
from nodgate_bot.feishu.open_api import Instance, OpenApi
from nodgate_engine.errors import Unavailable
from nodgate_engine.ports import Clock
from nodgate_engine.store.worker import backoff

_log = structlog.get_logger()

_LOOK_EVERY = 600.0
"""Events only bring a look forward, so one that is lost costs this much time and no more."""
_GIVE_UP_AFTER = 86400.0
"""Counted from the end of the request."""
_LONGEST_NOTE = 2000
_UNDECIDED_ENDS = ("CANCELED", "DELETED", "REVERTED")


class Follower:
    def __init__(self, ledger: Ledger, feishu: OpenApi, gateway: Answerer, widget: str, clock: Clock) -> None:
        self._ledger, self._feishu, self._gateway, self._widget, self._clock = ledger, feishu, gateway, widget, clock
        self.wake = asyncio.Event()

    async def run(self) -> None:
        while True:
            self.wake.clear()
            while request := self._ledger.take(_LOOK_EVERY):
                await self._attend(request)
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self.wake.wait()

    async def _attend(self, request: Tracked) -> None:
        try:
            finished = await self._step(request)
        except Exception as error:  # noqa: BLE001 - logged and tried again; one request must not stop the rest
            finished = self._clock() > request.ends_at + _GIVE_UP_AFTER
            traceback = None if isinstance(error, Unavailable) else error
            _log.error("bridge.failed", request=request.id, problem=str(error), given_up=finished, exc_info=traceback)
            self._ledger.failed(request, backoff(request.failures + 1))
        if finished:
            self._ledger.finished(request.id)

    async def _step(self, request: Tracked) -> bool:
        """Whether nothing is left to do."""
        ended = self._clock() >= request.ends_at
        key = str(uuid.uuid5(uuid.NAMESPACE_URL, f"nodgate:{request.id}"))
        code = request.instance or (None if ended else await self._feishu.create(key, request.text))
        instance = await self._feishu.read(code or key)
        if instance is None:
            if ended:
                return True
            raise Unavailable("Feishu does not show the instance that it made")
        self._ledger.created(request.id, instance.instance_code)
        if ended:
            if instance.status == "PENDING":
                await self._feishu.withdraw(instance.instance_code)
            return True
        if instance.reverted or instance.status in _UNDECIDED_ENDS:
            _log.warning("bridge.undecided", request=request.id, problem="its instance ended without a decision")
            return True
        if instance.status in ("APPROVED", "REJECTED"):
            await self._carry(request, instance)
            return True
        return False

    async def _carry(self, request: Tracked, instance: Instance) -> None:
        approved = instance.status == "APPROVED"
        if approved and instance.value_of(self._widget) != request.text:
            _log.error("bridge.undecided", request=request.id, problem="its text was changed in Feishu")
            return
        for move in instance.deciders:
            answer = {
                "fingerprint": request.fingerprint,
                "actor": move.user_id,
                "approved": approved,
                "externalId": instance.instance_code,
            }
            verdict = await self._gateway.send(request.id, answer | {"note": move.comment[:_LONGEST_NOTE]})
            if verdict.get("reason") == "invalid-answer":  # a comment that the form refuses must not cost the vote
                verdict = await self._gateway.send(request.id, answer)
            if verdict.get("status", "pending") != "pending" or verdict.get("reason") == "closed":
                return
            if "status" not in verdict:
                _log.warning("bridge.refused", request=request.id, actor=move.user_id, problem=verdict.get("message"))
        _log.warning("bridge.undecided", request=request.id, problem="Feishu's votes did not meet the policy")
