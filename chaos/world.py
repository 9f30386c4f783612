"""Everything outside the gateway: Slack, WeCom and the shop, and the configuration that points at them."""

import asyncio
import json
import re
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from chaos.weather import Weather
from nodgate_bot.sandbox.shop import Shop
from nodgate_bot.sandbox.slack import SlackSimulator
from nodgate_bot.sandbox.slack.workspace import Message as SlackMessage
from nodgate_bot.sandbox.wecom import WeComSimulator
from nodgate_bot.sandbox.wecom.company import Message as WeComMessage
from nodgate_bot.sandbox.wecom.company import webhook_key

API_KEY = "the-crash-campaign-api-key"
SLACK_IDS = {"ann": "U0ANN", "bob": "U0BOB"}
PLATFORMS = ("slack", "wecom")
_JOB = re.compile(r"job\d+")
_WORKFLOWS = Path(__file__).with_name("workflows")


def workflows() -> dict[str, str]:
    order, report = ((_WORKFLOWS / name).read_text() for name in ("order.yaml", "report.yaml"))
    return {"order": order} | {f"report-{name}": report.replace("PLATFORM", name) for name in PLATFORMS}


class Write(NamedTuple):
    """Something that took effect."""

    job: str
    action: str
    content: str
    ledger: str
    line: int


class Cards:
    """The first card of each job, caught as it is posted so that nobody scans a growing history."""

    def __init__(self) -> None:
        self.of: defaultdict[str, asyncio.Future[Any]] = defaultdict(asyncio.Future)

    def note(self, card: object, content: object) -> None:
        if (job := _JOB.search(str(content))) and not self.of[job[0]].done():
            self.of[job[0]].set_result(card)


class _Slack(SlackSimulator):
    watcher: Cards

    def publish(self, message: SlackMessage) -> SlackMessage:
        if "approve" in message.buttons:
            self.watcher.note(message, message.blocks)
        return super().publish(message)


class _WeCom(WeComSimulator):
    watcher: Cards

    def receive(self, message: WeComMessage) -> WeComMessage:
        if message.buttons:
            self.watcher.note(message, message.card)
        return super().receive(message)


@dataclass(frozen=True)
class World:
    slack: SlackSimulator
    wecom: WeComSimulator
    shop: Shop
    cards: Cards

    def ledger_lengths(self) -> dict[str, int]:
        groups = {name: len(self.wecom.webhooks[webhook_key(name)]) for name in PLATFORMS}
        return groups | {"shop": len(self.shop.ledger)}

    def forget_calls(self) -> None:
        """The checker reads what took effect. The copies of every request would only fill the memory."""
        for server in (self.slack, self.wecom, self.shop):
            server.calls.clear()

    def writes(self) -> Iterator[Write]:
        for line, entry in enumerate(self.shop.ledger):
            yield Write(entry.order, entry.action, str(entry.cents), "shop", line)
        for name in PLATFORMS:
            for line, message in enumerate(self.wecom.group(name)):
                yield Write(message.content.split()[0], "publish", message.content, name, line)

    def write_workflows(self, folder: Path) -> None:
        folder.mkdir()
        for name, source in workflows().items():
            (folder / f"{name}.yaml").write_text(source)

    def write_config(self, path: Path, database: str, port: int) -> None:
        wecom_keys = ("corp_id", "agent_id", "secret", "token", "encoding_aes_key", "api_url")
        in_slack = {"approvers": list(SLACK_IDS), "notify": ["slack:C0ASK"]}
        shop = {"url": self.shop.base_url}
        groups = {
            f"report-{name}": {"type": "wecom-webhook", "url": self.wecom.webhook_url(name)} for name in PLATFORMS
        }
        config = {
            "server": {"port": port, "public_url": "https://gate.example"},
            "database": database,
            "signing_keys": ["the-crash-campaign-signing-key"],
            "slack": {name: getattr(self.slack, name) for name in ("bot_token", "signing_secret", "api_url")},
            "wecom": {name: getattr(self.wecom, name) for name in wecom_keys} | {"language": "en"},
            "people": {name: {"slack": account, "wecom": name} for name, account in SLACK_IDS.items()},
            "policies": {
                "default": in_slack,
                "slack": in_slack,
                "wecom": {"approvers": ["ann"], "notify": ["wecom:approvers"]},
            },
            "cases": {"notify": ["slack:C0CASES"]},
            "api_keys": {"agent": {"key": API_KEY, "scopes": ["run", "read"]}},
            "limits": {"cards_per_minute_per_key": 10_000_000},  # the campaign taps every request's own card
            "connectors": groups | {"inventory": shop | {"idempotent": True}, "payments": shop, "shipping": shop},
        }
        path.write_text(json.dumps(config))


@asynccontextmanager
async def simulated(random: Random, spoilt_share: float, counts: Counter[str]) -> AsyncIterator[World]:
    """The platforms' own rate limits are off: at 20 messages a minute the campaign would take hours."""
    slack, wecom, shop, cards = _Slack(rate_limits=False), _WeCom(rate_limits=False), Shop(), Cards()
    slack.watcher = wecom.watcher = cards
    slack.page_size = 5  # after each crash, the gateway pages through the history for cards that it may have posted
    wecom.callback_url = "http://127.0.0.1/set-before-each-tap"
    slack.add_channel("C0ASK", "ask")
    slack.add_channel("C0CASES", "cases")
    for name, account in SLACK_IDS.items():
        slack.add_user(account, name)
        wecom.add_user(name, name)
    for server in (slack, wecom, shop):
        server.faults = Weather(Random(random.random()), spoilt_share, counts)
    async with slack, wecom, shop:
        yield World(slack, wecom, shop, cards)
