"""An approver for direct approvals, and a client that points at a rig."""

from contextlib import asynccontextmanager

from aiohttp import test_utils, web
from sqlalchemy import select

import nodgate
from nodgate_engine.store import tables
from tests.support.rig import eventually

REFUND = {"name": "refund", "arguments": {"order": "A1", "cents": 4200}}


def client_of(rig, key="agent", patience=10):
    return nodgate.Client(rig.url, rig.key(key), patience=patience)


@asynccontextmanager
async def relayed(rig, before_reply):
    """Point the rig at a relay, which awaits `before_reply(request)` once the gateway has answered."""
    gateway = rig.url

    async def relay(request):
        body = await request.read()
        async with rig.http.request(
            request.method, gateway + request.path_qs, data=body, headers=request.headers
        ) as got:
            reply = web.Response(status=got.status, body=await got.read(), content_type=got.content_type)
        await before_reply(request)
        return reply

    async with test_utils.RawTestServer(relay, host="127.0.0.1") as server:
        rig.url = f"http://127.0.0.1:{server.port}"
        try:
            yield
        finally:
            rig.url = gateway


async def ask(rig, action=REFUND, *, key="agent", headers=None, **more):
    body = {"title": "Refund A1?", "action": action} | more
    return await rig.call("POST", "/api/approvals", body, key=key, headers=headers)


async def pending(rig):
    """The row of the oldest open request, once there is one."""
    table = tables.requests
    return (await eventually(lambda: rig.rows(select(table).where(table.c.state == "pending").order_by(table.c.id))))[0]


async def decide(rig, approved=True, notes="", person="bob"):
    """Answer the oldest open request, once there is one."""
    request = await pending(rig)
    answer = await rig.resume(
        request["run_id"], person, extra={"requestId": request["id"]}, approved=approved, notes=notes
    )
    assert answer.status == 200, answer.body
    return request["id"]


async def edit(rig, person="ann", **arguments):
    """Edit the oldest open request. Someone else must then approve it."""
    path = f"/api/workflows/executions/{(await pending(rig))['run_id']}/amend"
    answer = await rig.call("POST", path, {"inputs": arguments}, key=person)
    assert answer.status == 200, answer.body


async def expire(rig):
    await pending(rig)
    await rig.pass_time(86401)


async def state_of(rig, approval_id):
    return (await rig.call("GET", f"/api/approvals/{approval_id}")).body
