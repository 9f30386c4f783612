"""What the simulators share: a loopback server, its record of calls, scheduled faults and rate limits."""

import asyncio
import hashlib
import io
import itertools
import json
import time
from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self, TypeVar, get_args

import aiohttp
from aiohttp import web
from yarl import URL

T = TypeVar("T")
MAX_BODY_BYTES = 64 * 2**20
_IMAGES = {b"\x89PNG\r\n\x1a\n": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif"}

Json = dict[str, Any]

FaultKind = Literal["error", "http", "lose-reply", "drop", "hold"]
"""The platform's own error code; an HTTP status; a reply lost after the call took effect; a call lost before it did;
or a reply held back until it is released."""


class Link(NamedTuple):
    """A link in a message. A remote image has no label."""

    label: str
    target: str


class PlatformState:
    """The clock and the records that a simulated platform's rules work with."""

    def __init__(self, now: Callable[[], float], rate_limits: bool) -> None:
        self.now = now
        self.rate_limits = rate_limits
        self.base_url = ""
        self.warnings: list[str] = []
        self._serials = itertools.count(1)

    def new_id(self, prefix: str) -> str:
        return f"{prefix}{next(self._serials):06d}"


@dataclass
class Answer:
    """What a simulator says to the app."""

    body: Json | str
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Call:
    """One request from the app. `result` stays None if it was never processed."""

    method: str
    arguments: Json
    result: Json | str | None = None
    status: int | None = None
    fault: str | None = None


@dataclass
class Reply:
    """What the app says to a callback. `status` is 0 if it said nothing."""

    status: int
    body: str
    in_time: bool
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    timed_out: bool = False
    earlier: tuple["Reply", ...] = ()

    @property
    def ok(self) -> bool:
        return self.status == 200 and self.in_time

    @property
    def json(self) -> Json:
        return json_object(self.body) or {}


@dataclass
class Fault:
    """A failure that a test has scheduled for one API method."""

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
    """A simulator's scheduled faults, by method."""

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


class Server(PlatformState, ABC):
    """A simulator on a loopback port. It records each call of the app, and can call the app back."""

    def __init__(self, now: Callable[[], float], rate_limits: bool) -> None:
        super().__init__(now, rate_limits)
        self.calls: list[Call] = []
        self.faults = Faults()
        self.before_call: Callable[[Json], None] = lambda _: None
        """Is given each call's arguments, so that a sandbox can add whoever the call names."""
        # Deadlines run on `now`. An injected clock may stand still, so a silent app is given
        # this many real seconds: enough that a busy machine does not fail a test.
        self.patience: float | None = None if now is time.time else 10
        self._change = asyncio.Event()
        self._resources = AsyncExitStack()

    @abstractmethod
    def _routes(self) -> list[web.RouteDef]: ...

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=MAX_BODY_BYTES)
        app.add_routes(self._routes())
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        self._resources.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
        self.base_url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        # No keep-alive: a restarted app must not be blamed for a stale connection.
        connector = aiohttp.TCPConnector(limit=0, force_close=True)
        self._client = await self._resources.enter_async_context(aiohttp.ClientSession(connector=connector))
        return self

    async def __aexit__(self, *_: object) -> None:
        self.faults.clear()
        await self._resources.aclose()

    async def until(self, predicate: Callable[[], T | None], timeout: float = 10) -> T:
        """Return the predicate's first truthy value, checking it after every change of state."""
        try:
            async with asyncio.timeout(timeout):
                while not (value := predicate()):
                    await self._change.wait()
                return value
        except TimeoutError:
            recent = [(call.method, str(call.result)[:200]) for call in self.calls[-5:]]
            raise TimeoutError(f"Still false after {timeout} s. Last calls: {recent}") from None

    def calls_to(self, method: str) -> list[Call]:
        return [call for call in self.calls if call.method == method]

    def _changed(self) -> None:
        """Wake whoever waits in `until`."""
        self._change.set()
        self._change = asyncio.Event()

    async def _serve(
        self,
        request: web.Request,
        method: str,
        arguments: Json,
        process: Callable[[], Answer],
        refusal: Callable[[str], Answer],
    ) -> web.Response:
        """Process one request, subject to faults. `refusal` words an injected error code."""
        self.before_call(arguments)
        fault = self.faults.take(method)
        call = Call(method, arguments, fault=fault.kind if fault else None)
        self.calls.append(call)
        answer = process() if fault is None or fault.applied else None
        if fault and fault.kind == "error":
            answer = refusal(str(fault.code))
        elif fault and fault.kind == "http":
            answer = _http_failure(fault)
        self._record(call, answer)
        if fault and fault.kind == "hold":
            await fault.hold()
            if answer is None and request.transport and not request.transport.is_closing():
                answer = process()
                self._record(call, answer)
        if answer is None or call.fault in ("drop", "lose-reply"):
            if request.transport:
                request.transport.abort()
            return web.Response()
        if isinstance(answer.body, str):
            return web.Response(text=answer.body, status=answer.status, headers=answer.headers)
        return web.json_response(answer.body, status=answer.status, headers=answer.headers)

    def _record(self, call: Call, answer: Answer | None) -> None:
        if answer:
            call.result = answer.body
            call.status = answer.status
        self._changed()

    async def _call_app(
        self, verb: str, url: URL, deadline: float, body: bytes | None, headers: dict[str, str]
    ) -> Reply:
        """Send the app a callback, and note whether it answered within `deadline` seconds."""
        started = self.now()
        stream = None if body is None else io.BytesIO(body)  # aiohttp warns of a large body that is given as bytes
        try:
            async with (
                asyncio.timeout(self.patience or deadline),
                self._client.request(verb, url, data=stream, headers=headers, allow_redirects=False) as response,
            ):
                text = (await response.read()).decode(errors="replace")
        except TimeoutError:
            return Reply(0, "", in_time=False, timed_out=True)
        except aiohttp.ClientError:
            return Reply(0, "", in_time=False)
        late = self.now() - started > deadline
        received = {name.lower(): value for name, value in response.headers.items()}
        return Reply(response.status, text, in_time=not late, headers=received, timed_out=late)


class SlidingWindow:
    """A rate limit of so many calls in any so many seconds."""

    def __init__(self, limit: int, seconds: float) -> None:
        self.limit = limit
        self.seconds = seconds
        self._admitted: defaultdict[str, deque[float]] = defaultdict(deque)

    def wait(self, key: str, now: float) -> float:
        """Admit one call and return 0, or return the seconds until there is room."""
        admitted = self._admitted[key]
        while admitted and admitted[0] + self.seconds <= now:
            admitted.popleft()
        if len(admitted) >= self.limit:
            return admitted[0] + self.seconds - now
        admitted.append(now)
        return 0


class OnePerSecond:
    """A rate limit of one call a second, with room for a burst. `wait` is as in SlidingWindow."""

    def __init__(self, burst: int) -> None:
        self.burst = burst
        self._drained_at: dict[str, float] = {}

    def wait(self, key: str, now: float) -> float:
        backlog = max(self._drained_at.get(key, now) - now, 0) + 1
        if backlog > self.burst:
            return backlog - self.burst
        self._drained_at[key] = now + backlog
        return 0


class ChatFiles:
    """The files in the messages that a page draws, kept for that page to fetch."""

    def __init__(self, served_at: str) -> None:
        self.by_digest: dict[str, bytes] = {}
        self._served_at = served_at

    def add(self, name: str, content: bytes) -> Json:
        digest = hashlib.sha256(content).hexdigest()
        self.by_digest[digest] = content
        url = f"{self._served_at}/{digest}"
        return {"name": name, "size": len(content), "url": url, "image": bool(image_type(content))}


def image_type(content: bytes) -> str | None:
    """The media type of a picture, going by its first bytes."""
    return next((kind for start, kind in _IMAGES.items() if content.startswith(start)), None)


def json_object(raw: str | bytes) -> Json | None:
    try:
        value = json.loads(raw)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def _http_failure(fault: Fault) -> Answer:
    headers = {} if fault.retry_after is None else {"Retry-After": str(fault.retry_after)}
    return Answer(f"<html><body>{fault.status}</body></html>", fault.status, headers)
