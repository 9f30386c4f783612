"""Spoils a seeded share of the calls that reach a simulator."""

import asyncio
from collections import Counter
from random import Random

from nodgate_bot.sandbox.server import Fault, Faults

# Slack answers 200 to a tap that it could not check against the directory, so a 200 would no longer mean "decided".
_SPARED = ("auth.test", "users.info", "gettoken", "user/get")
_LATEST = 0.4
_SHIPMENTS_REFUSED = 0.25
_KINDS = ("request lost", "reply lost", "request late", "reply late", "rate limited", "500 after the work")


class Weather(Faults):
    def __init__(self, random: Random, share: float, counts: Counter[str]) -> None:
        super().__init__()
        self._random, self._share, self._counts = random, share, counts

    def take(self, method: str) -> Fault | None:
        if method == "ship" and self._random.random() < _SHIPMENTS_REFUSED:  # so that the saga unwinds
            return Fault("error", 1, "no_carrier", 422, None, applied=False)
        if method in _SPARED or self._random.random() >= self._share:
            return None
        kind = self._random.choice(_KINDS)
        self._counts[kind] += 1
        match kind:
            case "request lost":
                return Fault("drop", 1, None, 0, None, applied=False)
            case "reply lost":
                return Fault("lose-reply", 1, None, 0, None, applied=True)
            case "rate limited":
                return Fault("http", 1, None, 429, 1, applied=False)
            case "500 after the work":
                return Fault("http", 1, None, 500, None, applied=True)
        late = Fault("hold", 1, None, 0, None, applied=kind == "reply late")
        asyncio.get_running_loop().call_later(self._random.uniform(0, _LATEST), late.release)
        return late
