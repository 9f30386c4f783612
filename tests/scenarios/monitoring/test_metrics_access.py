"""`/metrics` needs a key, unless the caller is on the same machine and came through no proxy."""

import asyncio
import re
from unittest.mock import Mock

import aiohttp
import pytest
from aiohttp.test_utils import make_mocked_request

from chaos.replica import reserved_port
from nodgate_bot.monitoring.metrics import for_scrapers
from tests.support import needs, paths
from tests.support.rig import eventually

NGINX = """
user {user} {group}; daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
    server {{ listen 127.0.0.1:{port}; {location} }}
}}
"""


async def test_a_proxied_call_needs_a_key_and_a_local_one_does_not(lite):
    await lite.start(server={"trusted_proxies": ["127.0.0.1"]})
    proxied = [{name: "127.0.0.1"} for name in ("X-Forwarded-For", "x-forwarded-host", "X-Real-IP", "Forwarded", "Via")]

    for headers in (*proxied, {"Host": "gate.example"}, {"Host": "[:"}):
        answers = [await lite.call("GET", "/metrics", key=key, headers=headers) for key in (None, "unknown", "agent")]
        assert [answer.status for answer in answers] == [401, 401, 200], headers
    for headers in ({}, {"Host": "localhost:8080"}, {"Host": "[::1]:8080"}):
        assert "nodgate_up" in (await lite.call("GET", "/metrics", key=None, headers=headers)).body
    async with aiohttp.ClientSession(version=aiohttp.HttpVersion10) as old, old.get(f"{lite.url}/metrics") as reply:
        assert reply.status == 401


async def test_a_key_with_no_scopes_reads_the_metrics_and_nothing_else(lite):
    secret = "a-scrapers-key-of-enough-length"
    await lite.start(api_keys={"scraper": {"key": secret, "scopes": []}})
    run = await lite.run("report")
    headers = {"Authorization": f"Bearer {secret}", "X-Forwarded-For": "192.0.2.7"}

    async def status(path):
        return (await lite.call("GET", path, key=None, headers=headers)).status

    assert await status("/metrics") == 200
    for path in ("/api/workflows", f"/api/workflows/executions/{run}", "/api/cases"):
        assert await status(path) == 403, path


@pytest.mark.parametrize(("peer", "status"), [("192.0.2.7", 401), ("::1", 200), ("::ffff:127.0.0.1", 200)])
async def test_a_caller_from_elsewhere_cannot_pass_for_local_by_its_headers(lite, peer, status):
    async def scrape(team):
        return aiohttp.web.Response()

    await lite.start()
    transport = Mock(get_extra_info={"peername": (peer, 40000)}.get)
    request = make_mocked_request("GET", "/metrics", {"Host": "127.0.0.1"}, transport=transport).clone(remote=peer)

    assert (await for_scrapers(scrape, lite.engine, lite.parts.keys)(request)).status == status


async def test_the_manuals_nginx_block_serves_the_api_and_no_metrics_without_a_key(lite):
    program = needs.nginx()
    await lite.start(server={"public_url": "https://example.com/gate", "trusted_proxies": ["127.0.0.1"]})
    (location,) = re.findall(
        r"```nginx\n(.*?)```", (paths.ROOT / "docs/guides/deploy.md").read_text("utf-8"), re.DOTALL
    )
    with reserved_port() as port:
        owner = {"user": lite.folder.owner(), "group": lite.folder.group()}
        settings = NGINX.format(**owner, port=port, location=location.replace("http://127.0.0.1:8080", lite.url))
        (lite.folder / "nginx.conf").write_text(settings)
        nginx = await asyncio.create_subprocess_exec(program, "-p", lite.folder, "-c", "nginx.conf", "-e", "stderr")
        lite.url = f"http://127.0.0.1:{port}/gate"

        async def listening():
            try:
                return await lite.call("GET", "/api/workflows")
            except aiohttp.ClientConnectionError:
                return None

        try:
            assert (await eventually(listening)).status == 200
            assert [(await lite.call("GET", "/metrics", key=key)).status for key in (None, "agent")] == [401, 200]
        finally:
            nginx.kill()
            await nginx.wait()
