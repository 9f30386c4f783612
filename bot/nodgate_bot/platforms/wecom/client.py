"""Calls WeCom's HTTP API as the app.

Every failure is sorted into TryLater or Refused. The API's addresses hold secrets, so no error repeats one.
"""

import asyncio
from typing import Any

import aiohttp

from nodgate._network import cause_of
from nodgate_bot.platforms.outages import OutageWatch
from nodgate_bot.platforms.wecom.settings import WeComSettings
from nodgate_engine.errors import TryLater, Undeliverable
from nodgate_engine.ports import Clock
from nodgate_engine.values import parse_json

# The `errcode`s that need more than reporting.
STALE_TOKEN = (40001, 40014, 42001)
BUSY = (-1, 6000, 45033, 45035, 45036)
UNTRUSTED_ADDRESS = 60020
RATE_LIMITED = 45009
TASK_ID_USED = 42014
NO_SUCH_MEMBER = (40003, 46004, 50002, 60011, 60021, 60111)
NO_SUCH_TAG = (40068,)
NO_SUCH_DEPARTMENT = (40066, 60003, 60011, 60123)
NO_PERMISSION = (48001, 48002)
BAD_MESSAGE = (40008, 40039, 40058, 40063, 40201, 44004, 45002, 45034, *range(42014, 42052))
_ROBOT_TOO_FREQUENT = 846607
FIXES = {
    40001: "check `wecom.secret`",
    40091: "check `wecom.secret`",
    40013: "check `wecom.corp_id`",
    40056: "check `wecom.agent_id`",
    43012: "set the app's callback URL",
    60020: "add this server's address to the app's trusted IPs",
    81013: "check the userid, and that the member can see the app",
    93019: "check `wecom.robot.bot_id`",
    853000: "check `wecom.robot.secret`",
}

# Seconds.
RATE_LIMIT_WAIT = 62.0
_RENEW_EARLY = 120
# Asking again and again with a wrong secret gets this server's address blocked for an hour.
WAIT_AFTER_REFUSAL = 900.0


class Refused(Undeliverable):
    def __init__(self, path: str, code: int, message: str) -> None:
        fix = f"; {FIXES[code]}" if code in FIXES else ""
        super().__init__(f"WeCom refused {path}: errcode {code}, {message[:150]}{fix}")
        self.code = code


class WeComClient:
    """The app's API, with one access token shared by every call."""

    def __init__(
        self, settings: WeComSettings, session: aiohttp.ClientSession, clock: Clock, outages: OutageWatch | None = None
    ) -> None:
        self._outages = outages or OutageWatch()
        self.agent_id = settings.agent_id
        self._settings = settings
        self.session = session
        self._clock = clock
        self._renewing = asyncio.Lock()
        self._token: str | Refused | TryLater = ""
        """The token or, if WeCom would not give one, its reason. Either stands until `_good_until`."""
        self._good_until = 0.0
        self._fetched_at = 0.0
        self._address_refused = False

    async def call(self, path: str, body: dict[str, Any] | None = None, **query: str) -> dict[str, Any]:
        """Raises TryLater, in which case it may have worked all the same, or Refused."""
        token = await self.access_token()
        try:
            return await self._request(path, body, access_token=token, **query)
        except Refused as refusal:
            if refusal.code not in STALE_TOKEN:
                raise
        return await self._request(path, body, access_token=await self.access_token(instead_of=token), **query)

    def url_of(self, path: str) -> str:
        return f"{self._settings.api_url.rstrip('/')}/{path}"

    async def check(self) -> None:
        """Raise unless calls can work. Any address gets a token, so once WeCom has refused ours it is asked again."""
        await self.access_token()
        if self._address_refused:
            try:
                await self.call("user/get", None, userid="-")
            except Refused as refusal:
                if refusal.code == UNTRUSTED_ADDRESS:
                    raise

    async def access_token(self, instead_of: str | None = None) -> str:
        async with self._renewing:
            stands = self._fetched_at <= self._clock() < self._good_until  # the clock may have been set back
            if not stands or self._token == instead_of:
                self._token, lasts = await self._fetch_token()
                self._fetched_at = self._clock()
                self._good_until = self._fetched_at + lasts
        if not isinstance(self._token, str):
            raise TryLater(str(self._token), after=max(1.0, self._good_until - self._clock()))
        return self._token

    async def _fetch_token(self) -> tuple[str | Refused | TryLater, float]:
        """A token or the reason why there is none, and for how many seconds not to ask again."""
        credentials = {"corpid": self._settings.corp_id, "corpsecret": self._settings.secret.get_secret_value()}
        try:
            answer = await self._request("gettoken", None, **credentials)
        except Refused as refusal:
            return refusal, WAIT_AFTER_REFUSAL
        except TryLater as busy:
            if not busy.after:
                raise
            return busy, busy.after
        token = answer.get("access_token")
        lifetime = answer.get("expires_in")
        if not isinstance(token, str) or not isinstance(lifetime, int):
            raise TryLater("WeCom's answer to gettoken holds no token; check `wecom.api_url`")
        return token, lifetime - _RENEW_EARLY if lifetime > 2 * _RENEW_EARLY else lifetime

    async def _request(self, path: str, body: dict[str, Any] | None, **query: str) -> dict[str, Any]:
        url = self.url_of(path)
        verb = "GET" if body is None else "POST"
        try:
            async with self.session.request(verb, url, params=query, json=body, allow_redirects=False) as reply:
                if reply.status != 200:
                    raise TryLater(f"WeCom failed {path}: HTTP {reply.status}")
                answer: dict[str, Any] = parse_json(await reply.read())
            code = answer.get("errcode", 0)
        except (aiohttp.ClientError, TimeoutError, ValueError, AttributeError) as error:
            self._outages.failed(error)
            raise TryLater(f"WeCom did not answer {path} ({cause_of(error)})") from None
        await self._outages.answered()
        if path != "gettoken":
            self._address_refused = code == UNTRUSTED_ADDRESS
        raise_for_errcode(path, answer)
        return answer


def raise_for_errcode(what: str, answer: dict[str, Any]) -> None:
    code = answer.get("errcode", 0)
    if code in (RATE_LIMITED, _ROBOT_TOO_FREQUENT):
        raise TryLater(f"WeCom is limiting the rate of {what}", after=RATE_LIMIT_WAIT)
    if code in BUSY:
        raise TryLater(f"WeCom is busy (errcode {code})")
    if code:
        raise Refused(what, code, str(answer.get("errmsg", "")))
