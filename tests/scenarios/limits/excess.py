"""Input past each limit, and the words that its refusal must hold. The test and `make limits` share them."""

import asyncio
import io
import zlib
from contextlib import asynccontextmanager, suppress
from functools import cache, partial

from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.scenarios.limits.capped import MEMORY_CAP, MIB, spawn_capped
from tests.scenarios.workflows.kit import around, assign, step
from tests.support.flows import flow

_RUN = "/api/workflows/workflow/report/run"
_UPLOAD = "/api/files?name=large.bin"
_ASK = {"title": "Refund", "action": {"name": "refund"}}
_SKIPPED = step("never", "console", "if: false")
_BLOCK = b" " * MIB


def _aliases():
    levels = [f"a{level + 1}: &a{level + 1} [{', '.join([f'*a{level}'] * 10)}]" for level in range(12)]
    return "\n".join(["a0: &a0 x", *levels])


FILES = {
    "large": ("#" * (MIB + 1), "1 MiB"),
    "deep": ("a: " + "[" * 500_000, "64 levels"),
    "aliases": (_aliases(), "100,000 values"),
    "steps": (flow("- &step {name: s, type: console}", *["- *step"] * 1000), "1,000 steps"),
}
_RUNAWAYS = {
    "fetch": flow(step("fetch", "http", "connector-id: flood", 'with: {path: "/{{ inputs.kind }}"}')),
    "loop": flow(around("spin", "while", "condition: true", _SKIPPED)),
    "text": flow(
        assign(
            "grow", """{x: "{% assign x = 'ab' %}{% for n in (1..40) %}{% assign x = x | append: x %}{% endfor %}"}"""
        )
    ),
    "turns": flow(assign("spin", '{x: "{% for a in (1..9999) %}{% for b in (1..9999) %}{% endfor %}{% endfor %}"}')),
}


@cache
def _gzip_bomb():
    """Under 1 MiB on the wire, and twice the memory cap once unpacked. No reader should get to its missing end."""
    packer = zlib.compressobj(9, wbits=31)
    first, later = (packer.compress(_BLOCK) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + later * (2 * MEMORY_CAP // MIB)


async def _flood(request):
    kind = request.match_info["kind"]
    if kind == "large":
        return web.Response(body=_BLOCK * 11)
    if kind == "gzip":
        return web.Response(body=_gzip_bomb(), headers={"Content-Encoding": "gzip"})
    response = web.StreamResponse()
    await response.prepare(request)
    with suppress(ConnectionError):
        while True:
            await response.write(_BLOCK)
    return response


@asynccontextmanager
async def gateway(rig):
    app = web.Application()
    app.router.add_get("/{kind}", _flood)
    async with TestServer(app, host="127.0.0.1") as flood:
        rig.write_workflows(**_RUNAWAYS, **{name: source for name, (source, _) in FILES.items()})
        await spawn_capped(
            rig,
            connectors={"flood": {"url": f"http://127.0.0.1:{flood.port}"}},
            limits={"open_requests_per_key": 2, "calls_per_second_per_key": 100},
        )
        yield
        await rig.stop()


async def _body(status, data, rig, headers=None, path=_RUN):
    answer = await rig.call("POST", path, data=data(), headers=headers)
    assert answer.status == status, answer.body
    return answer.body["message"]


async def _chunks(mebibytes=8):
    for _ in range(mebibytes):
        yield _BLOCK


async def _failed_run(name, rig, **inputs):
    run = await rig.run(name, **inputs)
    while not (execution := await rig.execution(run))["finishedAt"]:  # noqa: ASYNC110 - inside the call limit
        await asyncio.sleep(0.02)
    assert execution["status"] == "failed"
    return execution["error"]["message"]


async def _too_many(rig, *call, key):
    for _ in range(50):
        for answer in await asyncio.gather(*(rig.call(*call, key=key) for _ in range(20))):
            if answer.status == 429:
                assert answer.headers["Retry-After"]
                return answer.body["message"]
    raise AssertionError("a thousand calls were all let in")


CALLS = {
    "Body of 8 MiB": (partial(_body, 413, lambda: io.BytesIO(_BLOCK * 8)), "1 MiB"),
    "Body, chunked": (partial(_body, 413, _chunks), "1 MiB"),
    "Body, gzip of 768 MiB": (partial(_body, 400, _gzip_bomb, headers={"Content-Encoding": "gzip"}), "1 MiB"),
    "File of 21 MiB": (partial(_body, 413, lambda: io.BytesIO(_BLOCK * 21), path=_UPLOAD), "20 MB"),
    "File, chunked": (partial(_body, 413, lambda: _chunks(21), path=_UPLOAD), "20 MB"),
    "JSON 65 deep": (partial(_body, 400, lambda: b"[" * 65 + b"]" * 65), "64 levels"),
    "JSON 500,000 deep": (partial(_body, 400, lambda: b"[" * 500_000), "64 levels"),
    "Response of 11 MiB": (partial(_failed_run, "fetch", kind="large"), "10 MiB"),
    "Response, gzip of 768 MiB": (partial(_failed_run, "fetch", kind="gzip"), "10 MiB"),
    "Response, endless": (partial(_failed_run, "fetch", kind="endless"), "10 MiB"),
    "Endless loop": (partial(_failed_run, "loop"), "2,000 iterations"),
    "Template that doubles a text": (partial(_failed_run, "text"), "1 MiB"),
    "Template of 100 million turns": (partial(_failed_run, "turns"), "100,000 turns"),
    "Open requests": (lambda rig: _too_many(rig, "POST", "/api/approvals", _ASK, key="ann"), "limit of 2 open"),
    "Call rate": (lambda rig: _too_many(rig, "GET", "/api/workflows?size=0", key="bob"), "100 calls a second"),
}
