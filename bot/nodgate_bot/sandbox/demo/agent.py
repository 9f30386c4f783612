"""The agent's side of the demo. It knows the gateway only by its public API."""

import aiohttp

from nodgate_engine.errors import Invalid

from ..wire import Json


class Agent:
    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session

    async def workflow(self, workflow: str) -> Json:
        return await self._call("GET", f"/api/workflows/workflow/{workflow}")

    async def start(self, workflow: str, inputs: Json) -> str:
        started = await self._call("POST", f"/api/workflows/workflow/{workflow}/run", {"inputs": inputs})
        return str(started["workflowExecutionId"])

    async def execution(self, run: str) -> Json:
        return await self._call("GET", f"/api/workflows/executions/{run}")

    async def cases(self, run: str) -> list[Json]:
        return list((await self._call("GET", f"/api/cases?executionId={run}"))["results"])

    async def _call(self, method: str, path: str, body: Json | None = None) -> Json:
        async with self._session.request(method, path, json=body) as response:
            answer: Json = await response.json()
        if not response.ok:
            raise Invalid(answer["message"])
        return answer
