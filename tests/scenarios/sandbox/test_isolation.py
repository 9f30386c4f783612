"""`preview`, `test` and `demo --config` reach nothing but their own simulators, and leave nothing behind."""

import asyncio
import json
import os
import re
import sys
from pathlib import Path

import aiohttp

from tests.scenarios.sandbox.company import files_in, lay_out
from tests.support.rig import eventually

SCENARIO = """
- name: a refund goes everywhere that it should
  run: refund
  inputs: {order: A-1}
  replies: [{connector: shop, call: GET /orders/A-1, body: {cents: 900}}]
  answers: [{by: ann, approved: true}]
  expect: {outcome: succeeded}
"""
SECRETS = ("DATABASE_PASSWORD", "SLACK_BOT", "SLACK_APP", "WECOM_SECRET", "ROBOT_SECRET", "SSO", "PAYMENTS_TOKEN")
PROXIES = ("http_proxy", "https_proxy", "all_proxy", "ws_proxy", "wss_proxy")


async def click_through(url):
    """Start a refund on the demo's page, approve it in Slack, and see it end."""
    async with aiohttp.ClientSession(f"{url}en/", headers={"Origin": url.rstrip("/")}, raise_for_status=True) as http:

        async def post(path, **body):
            async with http.post(path, json=body):
                pass

        async def state():
            async with http.get("state", params={"person": "ann"}) as response:
                return await response.json()

        async def card():
            chats = (await state())["screens"]["slack"]["chats"]
            return next((each for chat in chats for each in chat["messages"] if '"approve"' in json.dumps(each)), None)

        async def announced():
            return sum("Done" in json.dumps(group) for group in (await state())["groups"]) == 3

        order = {"connector": "shop", "call": "GET /orders/*", "body": '{"cents": 900}'}
        await post("moves/start", workflow="refund", fields=[["f.order", "A-1"]], options={"replies": [order]})
        await post("moves/slack-tap", person="ann", message=(await eventually(card))["id"], action="approve")
        await eventually(announced)
        await post("sign-in?person=ann")


async def test_none_of_the_three_commands_connects_beyond_its_own_simulators(tmp_path):
    visits = []
    # It stands for every real service on this machine. A library written in C would get past the audit hook, not this.
    listener = await asyncio.start_server(lambda _, writer: visits.append(writer.close()), "127.0.0.1", 0)
    local = f"127.0.0.1:{listener.sockets[0].getsockname()[1]}"
    company, temporary, log = tmp_path / "company", tmp_path / "temporary", tmp_path / "log"
    config = lay_out(
        company,
        database=f"postgresql://nodgate:${{DATABASE_PASSWORD}}@{local}/nodgate",
        connectors={"payments": {"url": f"http://{local}"}},
        receivers={"siem": {"url": f"http://{local}/events"}},
    )
    (company / "refund.test.yaml").write_text(SCENARIO)
    temporary.mkdir()
    before = files_in(company)
    environment = (
        {name: value for name, value in os.environ.items() if name.lower() != "no_proxy"}
        | dict.fromkeys([*PROXIES, *map(str.upper, PROXIES), "OTEL_EXPORTER_OTLP_ENDPOINT"], f"http://{local}")
        | {name: f"the-real-{name}-0123456789" for name in SECRETS}
        | {"GROUP_URL": f"http://{local}/cgi-bin/webhook/send?key=0123456789abcdef0123", "TMPDIR": str(temporary)}
    )
    commands = [
        ["preview", "refund", "order=A-1", "--reply", 'shop GET /orders/A-1 {"cents": 900}'],
        ["test", "refund.test.yaml"],
        ["demo", "--config", config.name, "--port", "0"],
    ]
    script = Path(__file__).with_name("watched.py")
    printed = ""

    async with listener:
        process = await asyncio.create_subprocess_exec(
            sys.executable,
            script,
            log,
            json.dumps(commands),
            cwd=company,
            env=environment,
            stdout=asyncio.subprocess.PIPE,
        )
        try:
            async with asyncio.timeout(120):
                while not (address := re.search(r"The demo is at (\S+)", printed)):
                    line = await process.stdout.readline()
                    assert line, f"{printed}\n{log.read_text()}"
                    printed += line.decode()
                await click_through(address[1])
        finally:
            if process.returncode is None:
                process.terminate()
            await process.communicate()

    assert set(log.read_text().splitlines()) == {"own"}
    assert visits == []
    assert (process.returncode, "Refund A-1?" in printed, "1 passed" in printed) == (0, True, True)
    assert (files_in(company), files_in(temporary)) == (before, {})
