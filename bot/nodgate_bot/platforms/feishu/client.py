"""Calls Feishu's API as the app, for the gateway and for the bridge.

Every method raises TryLater, in which case the call may have worked all the same, or Refused.
"""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import aiohttp
from yarl import URL

from nodgate._network import cause_of
from nodgate_bot.outbound import MAX_RESPONSE_BYTES, read_limited
from nodgate_bot.platforms.feishu.settings import AppSettings
from nodgate_bot.platforms.outages import NO_CONNECTION, OutageWatch
from nodgate_bot.platforms.uploads import UPLOAD_TIMEOUT, own_errors_first
from nodgate_engine.errors import TryLater, Undeliverable
from nodgate_engine.expressions.rendering import MASK
from nodgate_engine.ports import Clock
from nodgate_engine.values import dump_json, parse_json

Json = dict[str, Any]

STALE_TOKEN = (99991661, 99991663, 99991665)
BAD_CREDENTIALS = (10003, 10014, 10015)
MISSING_SCOPE = 99991672
CARD_GONE = (230011, 230110, 230031)
"""Recalled, deleted, or over 14 days old."""
DATA_LOSS_FILTER = 230028
BAD_CARD = 230099
BAD_CONTENT = (230001, 230025, 230022, DATA_LOSS_FILTER, BAD_CARD)
ENDPOINT_RATE = 99991400
CHAT_RATE = 230020
STILL_SENDING = 230049
CARD_LOCKED = 11310
"""Only with these words. Otherwise the code means too many elements."""
_LOCK_WORDS = "card action is lock"

_PUBLISH = "then publish a new version of the app"
FIXES = {
    **dict.fromkeys(BAD_CREDENTIALS, "check `feishu.app_id` and `feishu.app_secret`, and for Lark `feishu.api_url`"),
    MISSING_SCOPE: f"give the app that scope, {_PUBLISH}",
    99991401: "add this server's address to the app's IP allowlist",
    99991403: "the tenant's monthly quota of calls is used up; ask a Feishu admin to raise it",
    **dict.fromkeys((99991662, 99991673), "the app is switched off; ask a Feishu admin to enable it"),
    230006: f"turn on the app's bot feature, {_PUBLISH}",
    **dict.fromkeys((230027, 232033), "check the app's scopes; an external group also needs outside sharing"),
    **dict.fromkeys((230002, 232011), "add the bot to the group"),
    230013: f"unless this person has left, add them to the app's availability range, {_PUBLISH}",
    230029: "this person has left the organisation",
    230034: "check the id; an open_id belongs to one app",
    **dict.fromkeys((230018, 230035), "the bot is muted or blocked there; ask the group's owner to let it post"),
    230053: "this person has turned off the bot's messages, and must turn them on again",
    230038: "this person is in another organisation",
    232009: "the group was dissolved; name another",
    230025: "the message is too large",
    **dict.fromkeys((230022, DATA_LOSS_FILTER), "a content filter stopped it, as a phone number or an email can"),
    **dict.fromkeys((40004, 41050, 42009), f"widen the app's contacts range, {_PUBLISH}"),
}
_WORDS_OF_AN_ERROR = ("msg", "error_description")
_SUB_CODE = re.compile(r"ErrCode: ?(\d{1,10})")
_WORD_OF_A_PATH = re.compile(r"(?!o[cmu]_)[a-z_]+")
"""As opposed to an id. Each endpoint has a rate of its own, so a long listing must not stop a tap's look-up."""
_LONGEST_QUOTE = 300
_TOKEN_PATH = "auth/v3/tenant_access_token/internal"  # noqa: S105
_MOST_PAGES = 10_000

# Seconds.
_SHORT_WAIT = 1.0
_DEFAULT_WAIT = 5.0
_LONGEST_WAIT = 3600.0
_RENEW_EARLY = 25 * 60  # Feishu gives a new token only in the old one's last 30 minutes
_WAIT_AFTER_FAILURE = 30.0  # each health check would ask again, and calls count towards a monthly quota


class Refused(Undeliverable):
    def __init__(self, what: str, code: int, said: str) -> None:
        fix = f"; {FIXES[code]}" if code in FIXES else ""
        super().__init__(f"Feishu refused {what} with code {code}: {said[:_LONGEST_QUOTE]!r}{fix}")
        self.code = code
        self.said = said
        """Feishu's own words, which name a missing scope."""
        found = _SUB_CODE.search(said)
        self.sub_code = int(found[1]) if found else None
        """What is wrong with a `BAD_CARD`."""


class Unreachable(TryLater):
    """No connection was made, so the call has surely not worked."""


class RateLimited(TryLater):
    """Every call to this endpoint must wait."""


class Busy(TryLater):
    """One chat, message or card must wait a moment."""

    def __init__(self, code: int, reason: str) -> None:
        super().__init__(reason, _SHORT_WAIT, "address" if code == CHAT_RATE else "other")
        self.code = code


def failure_in(what: str, status: int, headers: Mapping[str, str], answer: Any) -> TryLater | Refused | None:
    """None for a success. `answer` is the parsed body, which counts for more than the status."""
    code = answer.get("code") if isinstance(answer, dict) else None
    if code == ENDPOINT_RATE or (status == 429 and code not in FIXES and code != CHAT_RATE):
        return RateLimited(f"Feishu is limiting the rate of {what}", _asked_wait(headers), "other")
    if type(code) is not int or (code == 0 and status != 200):
        hint = "; check `feishu.api_url`" if status < 500 else ""
        return TryLater(f"Feishu gave no usable answer to {what} (HTTP {status}){hint}")
    if code == 0:
        return None
    said = str(next(filter(None, map(answer.get, _WORDS_OF_AN_ERROR)), ""))
    if code == CHAT_RATE:
        return Busy(code, "Feishu is limiting the rate of messages to this chat")
    if code == STILL_SENDING:
        return Busy(code, "Feishu is still sending this message")
    if code in (BAD_CARD, CARD_LOCKED) and _LOCK_WORDS in said:
        return Busy(CARD_LOCKED, "the card is locked while a tap on it is answered")
    if status >= 500 and code not in (*FIXES, *STALE_TOKEN):
        return TryLater(f"Feishu failed {what}: HTTP {status}, code {code}")
    return Refused(what, code, said)


def _asked_wait(headers: Mapping[str, str]) -> float:
    seconds = headers.get("x-ogw-ratelimit-reset", "")
    if not re.fullmatch(r"[0-9]{1,9}", seconds):
        return _DEFAULT_WAIT
    return min(max(float(seconds), _SHORT_WAIT), _LONGEST_WAIT)


def segment(text: str) -> str:
    """An id as one part of a path."""
    return quote(text, safe="").replace(".", "%2E")


class FeishuClient:
    def __init__(
        self,
        settings: AppSettings,
        session: aiohttp.ClientSession,
        clock: Clock = time.time,
        outages: OutageWatch | None = None,
    ) -> None:
        self._settings = settings
        self._session = session
        self._clock = clock
        self._outages = outages or OutageWatch()
        self._renewing = asyncio.Lock()
        self._token = ""
        self._token_refusal: Refused | None = None
        self._token_span = (0.0, 0.0)
        """While the token, or the refusal of one, stands."""
        self._token_life = (0.0, 0.0)
        """While the token would still work, if no new one can be had."""
        self._failed_renewal: TryLater | None = None
        self._tenant = ""
        self._quiet: dict[tuple[str, ...], tuple[float, float]] = {}
        """For each endpoint that is over its rate, the span in which it is not called."""

    async def call(self, method: str, path: str, body: Json | None = None, **query: str | int) -> Json:
        """Returns the answer's `data`. The path follows `api_url`, and each id in it goes through `segment`."""
        return await self._as_app(method, path, lambda: {"query": query, "body": body})

    async def upload(self, path: str, form: Callable[[], aiohttp.MultipartWriter]) -> Json:
        """Returns the answer's `data`. `form` is called for each try, as a file's bytes can be read only once."""
        return await self._as_app("POST", path, lambda: {"form": form()})

    async def pages(self, path: str, field: str = "items", **query: str | int) -> AsyncIterator[Json]:
        """Each item of a paged list. A list that cannot be read to its end raises, as a part would pass for all."""
        async for data in self.whole_pages(path, **query):
            items = data.get(field) or []
            if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
                raise TryLater(f"Feishu's pages of {path} cannot be read to their end")
            for item in items:
                yield item

    async def whole_pages(self, path: str, **query: str | int) -> AsyncIterator[Json]:
        """Each page's `data`, for an answer that holds several lists."""
        seen: set[str] = set()
        while len(seen) < _MOST_PAGES:
            data = await self.call("GET", path, None, **query)
            yield data
            if not data.get("has_more"):
                return
            token = data.get("page_token")
            if not isinstance(token, str) or not token or token in seen:
                break
            seen.add(token)
            query["page_token"] = token
        raise TryLater(f"Feishu's pages of {path} cannot be read to their end")

    async def tenant(self) -> str:
        """The key of the app's own organisation. It is asked of Feishu once, and never taken from a caller."""
        if not self._tenant:
            match await self.call("GET", "tenant/v2/tenant/query"):
                case {"tenant": {"tenant_key": str(key)}} if key:
                    self._tenant = key
                case _:
                    raise TryLater("Feishu did not say which organisation the app belongs to")
        return self._tenant

    async def token(self, instead_of: str | None = None) -> str:
        """Callers who come during a fetch share its result, so a slow failure is waited for once."""
        earlier_failure = self._failed_renewal
        async with self._renewing:
            if self._token == instead_of:
                self._token_span = self._token_life = (0.0, 0.0)
            if not self._time_left(self._token_span):
                if self._failed_renewal and self._failed_renewal is not earlier_failure:
                    raise self._failed_renewal.with_traceback(None)
                await self._renew_or_keep_token()
            if self._token_refusal:
                raise self._token_refusal.with_traceback(None)
            return self._token

    async def request(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        bearer: str = "",
        query: Mapping[str, str | int] | None = None,
        form: aiohttp.MultipartWriter | None = None,
    ) -> Json:
        """One call without the app's token. Returns the whole answer. A path that starts with `/` is the site's."""
        endpoint = (method, *filter(_WORD_OF_A_PATH.fullmatch, path.split("/")))
        if wait := self._time_left(self._quiet.get(endpoint, (0.0, 0.0))):
            raise RateLimited(f"Feishu is limiting the rate of {path}", wait, "other")
        status, headers, answer = await self._exchange(method, path, bearer, query, form or body)
        for field in _WORDS_OF_AN_ERROR:
            if isinstance(answer, dict) and answer.get(field):
                answer[field] = self._masked(str(answer[field]), bearer)
        failure = failure_in(path, status, headers, answer)
        if isinstance(failure, RateLimited):
            self._quiet[endpoint] = self._span_of(failure.after or 0)
        if failure:
            raise failure
        return dict(answer)

    async def _as_app(self, method: str, path: str, arguments: Callable[[], Json]) -> Json:
        stale = None
        for _ in range(2):
            token = await self.token(instead_of=stale)
            try:
                data = (await self.request(method, path, bearer=token, **arguments())).get("data")
            except Refused as refusal:
                if refusal.code not in STALE_TOKEN:
                    raise
                stale = token
            else:
                return data if isinstance(data, dict) else {}
        raise TryLater(f"Feishu did not accept a token that it had just given, for {path}")

    async def _renew_or_keep_token(self) -> None:
        try:
            await self._renew_token()
        except TryLater as failure:
            if self._time_left(self._token_life) <= _WAIT_AFTER_FAILURE:
                self._failed_renewal = failure
                raise
            self._token_span = self._span_of(_WAIT_AFTER_FAILURE)

    async def _renew_token(self) -> None:
        app = {"app_id": self._settings.app_id, "app_secret": self._settings.app_secret.get_secret_value()}
        try:
            answer = await self.request("POST", _TOKEN_PATH, app)
        except Refused as refusal:
            self._token = ""
            self._token_life = (0.0, 0.0)
            self._token_refusal = refusal
            self._token_span = self._span_of(_WAIT_AFTER_FAILURE)
            return
        match answer:
            case {"tenant_access_token": str(token), "expire": int(life)} if token and token.isprintable():
                self._token = token
                self._token_refusal = None
                self._token_life = self._span_of(life)
                self._token_span = self._span_of(life - _RENEW_EARLY if life > _RENEW_EARLY else life / 2)
            case _:
                raise TryLater("Feishu's answer holds no token; check `feishu.api_url`")

    async def _exchange(
        self,
        method: str,
        path: str,
        bearer: str,
        query: Mapping[str, str | int] | None,
        content: Json | aiohttp.MultipartWriter | None,
    ) -> tuple[int, Mapping[str, str], Any]:
        """The status, the headers, and the body if it is JSON."""
        base = self._settings.site_url if path.startswith("/") else self._settings.api_url
        url = URL(base + path.lstrip("/"), encoded=True).with_query(query)
        headers = {"Authorization": f"Bearer {bearer}"} if bearer else {}
        options: Json = {}
        if isinstance(content, aiohttp.MultipartWriter):
            options = {"data": content, "timeout": UPLOAD_TIMEOUT}
        elif content is not None:
            options = {"data": dump_json(content).encode()}
            headers["Content-Type"] = "application/json; charset=utf-8"
        try:
            with own_errors_first():
                async with self._session.request(
                    method, url, headers=headers, allow_redirects=False, **options
                ) as reply:
                    raw = await read_limited(reply)
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            self._outages.failed(error)
            failure = Unreachable if isinstance(error, NO_CONNECTION) else TryLater
            raise failure(f"Feishu did not answer {path} ({cause_of(error)})") from None
        await self._outages.answered()
        answer = None
        with suppress(ValueError):
            answer = parse_json(bytes(raw)) if len(raw) <= MAX_RESPONSE_BYTES else None
        return reply.status, reply.headers, answer

    def _masked(self, said: str, bearer: str) -> str:
        """Feishu's messages can quote what it was sent."""
        for secret in filter(None, (self._settings.app_secret.get_secret_value(), bearer)):
            said = said.replace(secret, MASK)
        return said

    def _span_of(self, seconds: float) -> tuple[float, float]:
        now = self._clock()
        return now, now + seconds

    def _time_left(self, span: tuple[float, float]) -> float:
        """A clock that is set back leaves the span, and so is not waited for."""
        since, until = span
        now = self._clock()
        return until - now if since <= now < until else 0.0
