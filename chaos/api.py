"""The gateway's public API, as a caller behind a load balancer sees it."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from random import Random
from typing import Any

import aiohttp

from chaos.replica import CampaignFailed, Replica

_PATIENCE = 90
RETRY_AFTER = 0.1


class Api:
    def __init__(self, session: aiohttp.ClientSession, replicas: Sequence[Replica], random: Random) -> None:
        self._session, self._replicas, self._random = session, replicas, random

    async def any_url(self) -> str:
        """Of a replica that is listening. It may be frozen, or about to die."""
        while not (listening := [replica.url for replica in self._replicas if replica.listening]):  # noqa: ASYNC110
            await asyncio.sleep(RETRY_AFTER)
        return self._random.choice(listening)

    async def call(self, method: str, path: str, body: object = None, key: str | None = None) -> tuple[int, Any]:
        """Repeats the call until there is an answer other than "try again"."""
        headers, last = {"Idempotency-Key": key} if key else {}, "nothing"
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                while True:
                    with suppress(aiohttp.ClientError, TimeoutError):
                        url = await self.any_url() + path
                        async with self._session.request(method, url, json=body, headers=headers) as response:
                            if response.status < 500:
                                return response.status, await response.json()
                            last = await response.text()
                    await asyncio.sleep(RETRY_AFTER)
        raise CampaignFailed(f"{method} {path} was not served in {_PATIENCE} s; the last answer was {last}")

    async def ok(self, method: str, path: str, body: object = None, key: str | None = None) -> Any:
        status, answer = await self.call(method, path, body, key)
        if status >= 300:
            raise CampaignFailed(f"{method} {path} was refused: {answer}")
        return answer

    async def count_runs(self, status: str | None = None) -> int:
        """The total counts only so far past the page asked for."""
        query = f"&statuses={status}" if status else ""
        return int((await self.ok("GET", f"/api/workflows/executions?size=1&page=1000000{query}"))["total"])

    async def runs_in_cases(self) -> set[str]:
        runs: set[str] = set()
        page = 1
        while cases := (await self.ok("GET", f"/api/cases?page={page}"))["results"]:
            runs.update(case["executionId"] for case in cases)
            page += 1
        return runs
