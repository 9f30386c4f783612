"""How long another caller's card takes during a flood, under Slack's rate limits: `python -m benchmarks.flood`.

One key starts 1,000 runs in a minute, with the default limit on cards. Meanwhile a second key starts one every three
seconds or so, to the same channel. Each of those is timed from the start of its call to the arrival of its card.
"""

import argparse
import asyncio
import json
import sys
import time
from dataclasses import replace
from statistics import median
from typing import NamedTuple

from benchmarks.contender import API_KEY, APPROVER, CHANNEL, START_PATH, BenchmarkFailed, Contender, Site
from benchmarks.contenders.nodgate import ON_POSTGRES, ON_SQLITE
from benchmarks.server import Server, running
from benchmarks.stage import Plan, Stage, staged
from nodgate_bot.sandbox.slack import SlackSimulator

MOST_SECONDS = 2.0
_OTHER_KEY = "benchmark-other-key"
_CARDS_PER_MINUTE = 30
_FIRST_PROBE = 1.0
_BETWEEN_PROBES = 3.1  # not a whole number, so that they meet Slack's second at every point
_AT_ONCE = 32
_PATIENCE = 90


class Flood(NamedTuple):
    requests: int
    seconds: float
    """That it took to start them."""
    delays: list[float]
    """Of the other caller's cards."""
    messages: int
    """That the flooding key's requests became."""
    calls: int
    refused: int


async def measure(
    stage: Stage, nodgate: Contender, requests: int = 1000, seconds: float = 60, probes: int = 19
) -> Flood:
    async with SlackSimulator(rate_limits=True) as slack:
        slack.add_channel(CHANNEL, "approvals")
        slack.add_user(APPROVER, "ann")
        async with stage.installed(_facing(slack, nodgate)) as installed, running(installed) as server:
            timed = (_probe(stage, server, slack, number) for number in range(probes))
            took, *delays = await asyncio.gather(_flood(stage, server, requests, seconds), *timed)
            expected = _CARDS_PER_MINUTE + 1 + probes
            await slack.until(lambda: len(slack.messages(CHANNEL)) >= expected, timeout=_PATIENCE)
            await slack.until(lambda: _count_of(slack, f"{requests - _CARDS_PER_MINUTE} more"), timeout=_PATIENCE)
        calls = [call for call in slack.calls if call.method.startswith("chat.")]
        refused = sum(call.status == 429 for call in calls)
        return Flood(requests, took, delays, len(slack.messages(CHANNEL)) - probes, len(calls), refused)


def _facing(slack: SlackSimulator, nodgate: Contender) -> Contender:
    def prepare(site: Site) -> list[str]:
        arguments = nodgate.prepare(site)
        path = site.folder / "nodgate.yml"
        config = json.loads(path.read_text())
        config["slack"] = {name: getattr(slack, name) for name in ("bot_token", "signing_secret", "api_url")}
        config["api_keys"]["other"] = {"key": _OTHER_KEY, "scopes": ["run"]}
        config["limits"].pop("cards_per_minute_per_key", None)
        path.write_text(json.dumps(config))
        return arguments

    return replace(nodgate, prepare=prepare)


async def _flood(stage: Stage, server: Server, requests: int, seconds: float) -> float:
    began = time.perf_counter()
    turns = asyncio.Semaphore(_AT_ONCE)

    async def start(number: int) -> None:
        await asyncio.sleep(number * seconds / requests)
        async with turns:
            await _start(stage, server, API_KEY, f"Runaway report {number}.")

    await asyncio.gather(*map(start, range(requests)))
    return time.perf_counter() - began


async def _probe(stage: Stage, server: Server, slack: SlackSimulator, number: int) -> float:
    await asyncio.sleep(_FIRST_PROBE + number * _BETWEEN_PROBES)
    draft = f"Real report {number}."
    began = time.perf_counter()
    await _start(stage, server, _OTHER_KEY, draft)
    await slack.until(lambda: _count_of(slack, draft), timeout=_PATIENCE)
    return time.perf_counter() - began


async def _start(stage: Stage, server: Server, key: str, draft: str) -> None:
    headers = {"Authorization": f"Bearer {key}"}
    async with stage.session.post(server.url + START_PATH, json={"inputs": {"draft": draft}}, headers=headers):
        pass


def _count_of(slack: SlackSimulator, words: str) -> int:
    return sum(words in json.dumps(message.blocks) for message in slack.messages(CHANNEL))


def table(results: dict[str, Flood]) -> str:
    rows = [
        f"| {name} | {each.requests:,} in {each.seconds:.0f} s | {each.messages}"
        f" | {median(each.delays):.2f} s | {max(each.delays):.2f} s | {each.refused} of {each.calls} |"
        for name, each in results.items()
    ]
    head = "| | One key's requests | Its messages | Another key's card, median | Slowest | Calls that Slack refused |"
    return "\n".join([head, "|---|---|---|---|---|---|", *rows])


async def _measure_each(options: argparse.Namespace) -> dict[str, Flood]:
    contenders = [ON_SQLITE, ON_POSTGRES] if options.postgres else [ON_SQLITE]
    async with staged(Plan(postgres=options.postgres)) as stage:
        return {each.name: await measure(stage, each, seconds=options.seconds) for each in contenders}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.flood", description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="to spread the flood over; 0 sends it at once")
    parser.add_argument("--postgres", metavar="URL", help="also measure on this server")
    try:
        results = asyncio.run(_measure_each(parser.parse_args()))
    except BenchmarkFailed as error:
        sys.exit(str(error))
    print(table(results))
    if any(max(each.delays) > MOST_SECONDS for each in results.values()):
        sys.exit(f"another key's card took more than {MOST_SECONDS:g} s")


if __name__ == "__main__":
    main()
