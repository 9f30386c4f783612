"""Failures that a test schedules for a simulator's API methods."""

import asyncio
from dataclasses import dataclass, field
from typing import Literal, get_args

FaultKind = Literal["error", "http", "lose-reply", "drop", "hold"]


@dataclass
class Fault:
    kind: FaultKind
    times: int | None
    code: str | int | None
    status: int
    retry_after: int | None
    applied: bool
    hits: int = 0
    _reached: asyncio.Event = field(default_factory=asyncio.Event, repr=False)
    _released: asyncio.Event = field(default_factory=asyncio.Event, repr=False)

    async def reached(self, timeout: float = 10) -> None:
        """Wait until a request has met this fault."""
        await asyncio.wait_for(self._reached.wait(), timeout)

    def release(self) -> None:
        self._released.set()

    async def hold(self) -> None:
        await self._released.wait()

    def hit(self) -> None:
        self.hits += 1
        self._reached.set()


class Faults:
    def __init__(self) -> None:
        self._by_method: dict[str, list[Fault]] = {}

    def add(
        self,
        method: str,
        kind: FaultKind,
        times: int | None = 1,
        *,
        code: str | int | None = None,
        status: int = 500,
        retry_after: int | None = None,
        applied: bool | None = None,
    ) -> Fault:
        """Spoil the next `times` calls (None: until `clear`), after the method's earlier faults.

        `applied` says whether the call takes effect before the fault strikes. It defaults to true for
        "lose-reply" and "hold". An unapplied hold goes ahead on release, unless its caller has left.
        """
        if kind not in get_args(FaultKind):
            raise ValueError(f"Unknown fault {kind!r}; choose from {get_args(FaultKind)}")
        if kind == "error" and code is None:
            raise ValueError('An "error" fault needs a code')
        if applied is None:
            applied = kind in ("lose-reply", "hold")
        fault = Fault(kind, times, code, status, retry_after, applied)
        self._by_method.setdefault(method, []).append(fault)
        return fault

    def clear(self) -> None:
        """Forget every fault and let held requests go."""
        for faults in self._by_method.values():
            for fault in faults:
                fault.release()
        self._by_method.clear()

    def take(self, method: str) -> Fault | None:
        for fault in self._by_method.get(method, ()):
            if fault.times is None or fault.hits < fault.times:
                fault.hit()
                return fault
        return None
