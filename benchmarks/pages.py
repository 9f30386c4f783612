"""Times nodgate's lists, in the API and in the console."""

import re
import time
from collections.abc import Sequence
from statistics import median

import aiohttp

from benchmarks.contenders.nodgate import PASSWORD, PERSON, PERSONS_KEY, STAFF
from benchmarks.server import Server

_OF_ADMIN = (
    "/api/workflows/executions",
    "/api/workflows/executions?statuses=waiting_for_input",
    "/api/workflows/executions?statuses=failed",
    "/api/workflows/workflow/report/executions",
    "/api/cases",
    "/api/requests",
    "/console",
    "/console/admin",
    "/console/admin/audit",
    "/console/admin/deliveries",
)
# A filter that matches nothing is the slow kind, as it reads to the end.
OF_STAFF = (
    "/console/runs",
    "/console/runs?state=live",
    "/console/runs?state=failed",
    "/console/runs?q=publish",
    "/console/runs?q=B-2001",
    "/console/runs?q=publish+B-2001&state=succeeded",
    "/console/runs?requester=nobody",
    f"/console/runs?approver={PERSON}&to=2020-01-31",
    "/console/cases",
    "/console/admin/decisions",
    f"/console/admin/decisions?person={PERSON}&min=1000",
    "/console/admin/decisions?workflow=nothing",
    "/console/admin/decisions?outcome=rejected&from=2020-01-01",
    "/console/admin/workflows",
    "/console/admin/policies",
    "/console/admin/people",
    "/console/admin/keys",
)
OVERVIEW = "/console/admin"
PATHS = (*_OF_ADMIN, *OF_STAFF)
_MOST_SECONDS = 4


async def milliseconds(
    session: aiohttp.ClientSession, servers: Sequence[Server], repeats: int
) -> list[dict[str, float]]:
    """For each server, each page's median. The servers take turns, request by request."""
    signed_in = {name: [await _sign_in(session, server, name) for server in servers] for name in (PERSON, STAFF)}
    found: list[dict[str, float]] = [{} for _ in servers]
    for path in PATHS:
        headers = signed_in[STAFF if path in OF_STAFF else PERSON]
        times: list[list[float]] = [[] for _ in servers]
        while len(times[0]) <= repeats and sum(times[0][1:]) < _MOST_SECONDS:
            for server, own_headers, own_times in zip(servers, headers, times, strict=True):
                began = time.perf_counter()
                async with session.get(server.url + path, headers=own_headers, allow_redirects=False) as response:
                    await response.read()
                own_times.append(time.perf_counter() - began)
                if response.status != 200:
                    raise server.failure(f"{path} answered {response.status}")
        for own, own_times in zip(found, times, strict=True):
            own[path] = 1000 * median(own_times[1:])  # the first compiles the template
    return found


async def _sign_in(session: aiohttp.ClientSession, server: Server, name: str) -> dict[str, str]:
    url = f"{server.url}/console/sign-in"
    async with session.get(url) as page:
        (csrf,) = re.findall(r'name="csrf" value="(\w+)"', await page.text())
    form = {"csrf": csrf, "name": name, "password": PASSWORD}
    async with session.post(url, data=form, headers=_cookies(page), allow_redirects=False) as admitted:
        return _cookies(admitted) | {"Authorization": f"Bearer {PERSONS_KEY}"}


def _cookies(response: aiohttp.ClientResponse) -> dict[str, str]:
    return {"Cookie": "; ".join(f"{name}={each.value}" for name, each in response.cookies.items())}
