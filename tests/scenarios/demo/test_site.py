"""The page's server answers its own page and nobody else."""

import aiohttp
import pytest
from yarl import URL

from nodgate_bot.console.html import bundle
from nodgate_bot.sandbox.demo import site
from nodgate_engine.errors import Conflict

START = {"workflow": "weekly-report", "fields": [["f.draft", "Hello"]]}


async def status_of(method, url, **options):
    async with aiohttp.request(method, url, **options) as response:
        return response.status


async def test_only_the_pages_own_origin_may_post(stage, url):
    for headers in ({}, {"Origin": "null"}, {"Origin": "https://other.example"}, {"Origin": "http://127.0.0.1:1"}):
        assert await status_of("POST", f"{url}en/moves/start", json=START, headers=headers) == 403
    assert stage.latest_run is None

    assert await status_of("POST", f"{url}en/moves/start", json=START, headers={"Origin": url.rstrip("/")}) == 200


async def test_the_page_shows_the_consoles_logo(url):
    async with aiohttp.request("GET", f"{url}page/icon.svg") as response:
        assert (await response.read()).strip() == bundle("svg").strip()


async def test_a_foreign_host_header_is_refused(url):
    port = URL(url).port
    for name, status in (("other.example", 403), ("localhost.other.example", 403), ("localhost", 200)):
        assert await status_of("GET", url, headers={"Host": f"{name}:{port}"}) == status


async def test_bad_moves_are_refused(url):
    moves = [
        ("start", [], 400),
        ("start", START | {"workflow": "none"}, 400),
        ("start", START | {"options": {"switches": ["none"]}}, 400),
        ("slack-tap", {"person": "Nobody", "message": "1", "action": "approve"}, 400),
        ("slack-submit", {"person": "Li Na", "values": {}}, 409),
        ("feishu-tap", {"person": "Li Na", "message": "om_1", "button": "Approve"}, 400),
        ("revise", START, 409),
        ("dance", {}, 400),
    ]
    for move, body, status in moves:
        assert (
            await status_of("POST", f"{url}en/moves/{move}", json=body, headers={"Origin": url.rstrip("/")}) == status
        )


async def test_a_taken_port_is_replaced_only_if_it_was_the_default(stage, url):
    taken = URL(url).port

    async with site.published([stage], None, default_port=taken) as other:
        assert other != url
        assert await status_of("GET", other) == 200
    with pytest.raises(Conflict, match="--port"):
        async with site.published([stage], taken):
            pass
