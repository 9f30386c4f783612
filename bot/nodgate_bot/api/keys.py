"""API keys: who is calling, and how often."""

import hashlib
from dataclasses import dataclass

from aiohttp import web

from nodgate_bot.api.signatures import Systems
from nodgate_bot.config.shape import Config
from nodgate_engine.access import GATEWAY
from nodgate_engine.approvals.requests import Actor
from nodgate_engine.engine import Engine
from nodgate_engine.errors import Forbidden, OverLimit
from nodgate_engine.ports import Clock


@dataclass(frozen=True)
class Caller:
    name: str
    person: str | None

    @property
    def actor(self) -> Actor:
        return Actor(principal=self.person or f"key:{self.name}", via="api", credential=self.name)

    async def require_active(self, engine: Engine) -> None:
        if self.person and (gone := await engine.sign_in.deactivated_accounts(GATEWAY, self.person)):
            raise Forbidden(
                f"the key `{self.name}` belongs to {self.person}, whose account `{gone[0]}` is deactivated;"
                " if they have not left, take that account out of `people`"
            )

    def require_person(self) -> str:
        if self.person is None:
            raise Forbidden(f"the key `{self.name}` belongs to no person; set its `person` under `api_keys`")
        return self.person


class Keys:
    def __init__(self, config: Config, clock: Clock) -> None:
        self._clock = clock
        self._second = 0
        self._calls: dict[str, int] = {}
        self.adopt(config)

    def adopt(self, config: Config) -> None:
        # Looked up by digest, so that the time a lookup takes says nothing of a key.
        self._callers = {
            _digest(secret.get_secret_value()): Caller(name, key.person)
            for name, key in config.api_keys.items()
            for secret in key.key
        }
        self._limit = config.limits.calls_per_second_per_key
        self.systems = Systems(config, self._clock)

    def caller(self, request: web.Request) -> Caller | None:
        scheme, _, key = request.headers.get("Authorization", "").partition(" ")
        caller = self.holder(key) if scheme.lower() in ("bearer", "apikey") else None
        if caller:
            self._count(caller)
        return caller

    def holder(self, key: str) -> Caller | None:
        return self._callers.get(_digest(key.strip()))

    def _count(self, caller: Caller) -> None:
        if (second := int(self._clock())) != self._second:
            self._second, self._calls = second, {}
        self._calls[caller.name] = self._calls.get(caller.name, 0) + 1
        if self._calls[caller.name] > self._limit:
            raise OverLimit(f"this key is over its limit of {self._limit:,} calls a second; slow down")


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="replace")).digest()
