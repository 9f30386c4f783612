"""Keys, scopes, limits, and the routes that need no key."""

import json
import re
from typing import get_args

from nodgate_bot.api.app import ROUTES
from nodgate_engine.access import scopes_for
from nodgate_engine.approvals.policy import Scope

RUN = "/api/workflows/workflow/report/run"


async def test_every_route_needs_a_key_with_one_of_its_scopes(lite):
    scopes = get_args(Scope)
    await lite.start(api_keys={each: {"key": lite.key(each), "person": "ann", "scopes": [each]} for each in scopes})
    for route in ROUTES:
        path = re.sub(r"\{\w+\}", "none", route.path)
        assert route.method == "GET" or "read" not in scopes_for(route.action)
        for key in (None, "unknown"):
            answer = await lite.call(route.method, path, key=key)
            assert (answer.status, answer.headers["WWW-Authenticate"]) == (401, "Bearer"), path
        for scope in scopes:
            answer = await lite.call(route.method, path, key=scope)
            assert (answer.status == 403) == (scope not in scopes_for(route.action)), (path, scope)


async def test_deciding_takes_the_decide_scope_and_a_person(lite):
    await lite.start(api_keys={"ann": {"scopes": ["run", "read", "operate"]}, "bob": {"person": None}})
    run = await lite.run("report")
    for key, says in (("ann", "scope `decide`"), ("bob", "belongs to no person")):
        answer = await lite.resume(run, key)
        assert (answer.status, says in answer.body["message"]) == (403, True)


async def test_a_key_past_its_call_rate_is_refused_alone_and_for_that_second(lite):
    lite.clock = lambda: now
    now = 1_800_000_000.0
    await lite.start(limits={"calls_per_second_per_key": 2})
    *within, over = [await lite.call("GET", "/api/workflows") for _ in range(3)]

    assert [answer.status for answer in within] == [200, 200]
    assert (over.status, over.headers["Retry-After"]) == (429, "1")
    assert "2 calls a second" in over.body["message"]
    assert (await lite.call("GET", "/api/workflows", key="bob")).status == 200
    now += 1
    assert (await lite.call("GET", "/api/workflows")).status == 200


async def test_a_key_with_too_many_open_requests_is_refused_until_one_ends(lite):
    await lite.start(limits={"open_requests_per_key": 1})
    first = {"body": {"inputs": {}}, "headers": {"Idempotency-Key": "first"}}
    started = await lite.call("POST", RUN, **first)

    over = await lite.call("POST", RUN, {"inputs": {}})

    assert (over.status, over.headers["Retry-After"]) == (429, "1")
    assert "open_requests_per_key" in over.body["message"]
    assert (await lite.call("POST", RUN, **first)).body == started.body
    await lite.run("report", key="ann")
    await lite.answer(started.body["workflowExecutionId"], approved=False)
    await lite.run("report")


async def test_readiness_follows_the_worker_and_only_reports_a_platform(lite):
    await lite.start(wecom={"secret": "not-the-secret"})
    ready = await lite.call("GET", "/readyz", key=None)
    assert (ready.status, ready.body["slack"], ready.body["wecom"]) == (200, "ok", "down")

    await lite.engine.worker.stop()

    assert (await lite.call("GET", "/readyz", key=None)).status == 503
    assert (await lite.call("GET", "/healthz", key=None)).body == {"status": "ok"}


async def test_openapi_describes_every_route_and_its_references_resolve(lite):
    await lite.start()
    description = (await lite.call("GET", "/openapi.json", key=None)).body
    described = {(method.upper(), path) for path, methods in description["paths"].items() for method in methods}
    assert described == {(route.method, route.path) for route in ROUTES} | {("POST", "/api/requests/{id}/answer")}
    references = set(re.findall(r'"\$ref": "([^"]+)"', json.dumps(description)))
    assert references <= {f"#/components/schemas/{name}" for name in description["components"]["schemas"]}


async def test_a_pause_shows_in_readiness_and_to_the_doctor(lite):
    await lite.start()
    assert "writes" not in (await lite.call("GET", "/readyz", key=None)).body
    await lite.cli("pause")

    ready = await lite.call("GET", "/readyz", key=None)
    assert (ready.status, ready.body["writes"]) == (200, "paused")
    assert "all writes are paused" in (await lite.cli("doctor"))[1]
