"""WeCom's app API. Its addresses hold secrets, so no error from here repeats one."""

import asyncio
from typing import Any

import aiohttp

from nodgate_bot.platforms.wecom import codes
from nodgate_bot.platforms.wecom.settings import WeComSettings
from nodgate_engine.errors import TryLater, Undeliverable
from nodgate_engine.ports import Clock
from nodgate_engine.values import parse_json

_RENEW_EARLY = 120
# Asking again and again with a wrong secret gets this server's address blocked for an hour.
_WAIT_AFTER_REFUSAL = 900


class Refused(Undeliverable):
    def __init__(self, path: str, code: int, message: str) -> None:
        fix = f"; {codes.FIXES[code]}" if code in codes.FIXES else ""
        super().__init__(f"WeCom refused {path}: errcode {code}, {message[:150]}{fix}")
        self.code = code


class WeComClient:
    def __init__(self, settings: WeComSettings, session: aiohttp.ClientSession, clock: Clock) -> None:
        self.agent_id = settings.agent_id
        self._settings = settings
        self._session = session
        self._clock = clock
        self._renewing = asyncio.Lock()
        self._token: str | Refused | TryLater = ""
        self._good_until = 0.0
        self._untrusted = False

    async def call(self, path: str, body: dict[str, Any] | None = None, **query: str) -> dict[str, Any]:
        """Raises TryLater, in which case it may have worked all the same, or Refused."""
        token = await self.access_token()
        try:
            return await self._request(path, body, access_token=token, **query)
        except Refused as refusal:
            if refusal.code not in codes.STALE_TOKEN:
                raise
        return await self._request(path, body, access_token=await self.access_token(instead_of=token), **query)

    async def check(self) -> None:
        """A token is given to any address, so once WeCom has refused ours, it is asked whether it still does."""
        await self.access_token()
        if self._untrusted:
            try:
                await self.call("user/get", None, userid="-")
            except Refused as refusal:
                if refusal.code == codes.UNTRUSTED_ADDRESS:
                    raise

    async def access_token(self, instead_of: str | None = None) -> str:
        async with self._renewing:
            if self._clock() >= self._good_until or self._token == instead_of:
                await self._renew()
        if not isinstance(self._token, str):
            raise TryLater(str(self._token), after=max(1.0, self._good_until - self._clock()))
        return self._token

    async def _renew(self) -> None:
        credentials = {"corpid": self._settings.corp_id, "corpsecret": self._settings.secret.get_secret_value()}
        try:
            answer = await self._request("gettoken", None, **credentials)
        except Refused as refusal:
            self._token, self._good_until = refusal, self._clock() + _WAIT_AFTER_REFUSAL
        except TryLater as busy:
            if not busy.after:
                raise
            self._token, self._good_until = busy, self._clock() + busy.after
        else:
            token, lifetime = answer.get("access_token"), answer.get("expires_in")
            if not isinstance(token, str) or not isinstance(lifetime, int):
                raise TryLater("WeCom's answer to gettoken holds no token; check `wecom.api_url`")
            self._token = token
            self._good_until = self._clock() + (lifetime - _RENEW_EARLY if lifetime > 2 * _RENEW_EARLY else lifetime)

    async def _request(self, path: str, body: dict[str, Any] | None, **query: str) -> dict[str, Any]:
        url = f"{self._settings.api_url.rstrip('/')}/{path}"
        verb = "GET" if body is None else "POST"
        try:
            async with self._session.request(verb, url, params=query, json=body, allow_redirects=False) as reply:
                if reply.status != 200:
                    raise TryLater(f"WeCom failed {path}: HTTP {reply.status}")
                answer: dict[str, Any] = parse_json(await reply.read())
            code = answer.get("errcode", 0)
        except (aiohttp.ClientError, TimeoutError, ValueError, AttributeError) as error:
            raise TryLater(f"WeCom did not answer {path} ({type(error).__name__})") from None
        if path != "gettoken":
            self._untrusted = code == codes.UNTRUSTED_ADDRESS
        if code == codes.RATE_LIMITED:
            raise TryLater(f"WeCom is limiting the rate of {path}", after=codes.RATE_LIMIT_WAIT)
        if code in codes.BUSY:
            raise TryLater(f"WeCom is busy (errcode {code})")
        if code:
            raise Refused(path, code, str(answer.get("errmsg", "")))
        return answer
