"""The gateway's public API, as a caller behind a load balancer sees it."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from random import Random
from typing import Any

import aiohttp

from chaos.jobs import TEAMS
from chaos.replica import CampaignFailed, Replica
from chaos.settings import secret_of, staff_key

_PATIENCE = 90
RETRY_AFTER = 0.1


@dataclass(frozen=True)
class Api:
    _session: aiohttp.ClientSession
    _replicas: Sequence[Replica]
    _random: Random
    _caller: str = "agent"

    def of(self, caller: str) -> "Api":
        """With the key of this name."""
        return replace(self, _caller=caller)

    async def any_url(self) -> str:
        """Of a replica that is listening. It may be frozen, or about to die."""
        while not (listening := [replica.url for replica in self._replicas if replica.listening]):  # noqa: ASYNC110
            await asyncio.sleep(RETRY_AFTER)
        return self._random.choice(listening)

    async def call(self, method: str, path: str, body: object = None, key: str | None = None) -> tuple[int, Any]:
        """Repeats the call until there is an answer other than "try again". Text is sent as a file's content."""
        headers = {"Authorization": f"Bearer {secret_of(self._caller)}"} | ({"Idempotency-Key": key} if key else {})
        content: dict[str, Any] = {"data": body.encode()} if isinstance(body, str) else {"json": body}
        last = "nothing"
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                while True:
                    with suppress(aiohttp.ClientError, TimeoutError):
                        url = await self.any_url() + path
                        async with self._session.request(method, url, headers=headers, **content) as response:
                            if response.status < 500:
                                is_json = response.content_type == "application/json"
                                return response.status, await (response.json() if is_json else response.read())
                            last = await response.text()
                    await asyncio.sleep(RETRY_AFTER)
        raise CampaignFailed(f"{method} {path} was not served in {_PATIENCE} s; the last answer was {last}")

    async def ok(self, method: str, path: str, body: object = None, key: str | None = None) -> Any:
        status, answer = await self.call(method, path, body, key)
        if status >= 300:
            raise CampaignFailed(f"{method} {path} was refused: {answer}")
        return answer

    async def count_runs(self, status: str | None = None, teams: Sequence[str] = TEAMS) -> int:
        """The total counts only so far past the page asked for."""
        path = "/api/workflows/executions?size=1&page=1000000" + (f"&statuses={status}" if status else "")
        return sum([(await self.of(staff_key(team)).ok("GET", path))["total"] for team in teams])

    async def runs_in_cases(self, team: str) -> set[str]:
        runs: set[str] = set()
        page = 1
        while cases := (await self.of(staff_key(team)).ok("GET", f"/api/cases?page={page}"))["results"]:
            runs.update(case["executionId"] for case in cases)
            page += 1
        return runs
