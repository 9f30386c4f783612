"""Everything outside the gateway: Slack, WeCom, a shop and a bank, with the ledgers of what took effect in each."""

import re
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from random import Random
from typing import Any, NamedTuple

from chaos.jobs import TEAMS, UNNAMED
from chaos.weather import Weather
from nodgate_bot.sandbox.shop import Shop
from nodgate_bot.sandbox.slack import SlackSimulator
from nodgate_bot.sandbox.slack.workspace import Message as SlackMessage
from nodgate_bot.sandbox.wecom import WeComSimulator
from nodgate_bot.sandbox.wecom.company import Message as WeComMessage
from nodgate_bot.sandbox.wecom.company import webhook_key

SLACK_IDS = {"ann": "U0ANN", "bob": "U0BOB"}
PLATFORMS = ("slack", "wecom")
ASK = {team: f"C0{team.upper()}" for team in TEAMS}
"""The Slack channel for each team's cards."""
NEWS = "C0NEWS"
READERS = "readers"
"""The WeCom group that gets bulletins, as the Slack channel `NEWS` does."""
OWNERS = {"shop": UNNAMED, "slack": UNNAMED, "wecom": UNNAMED, "bank": "finance", NEWS: "press", READERS: "press"}
"""The team that alone may write to each ledger."""
_JOB = re.compile(r"job\d+")
_PARAGRAPH = re.compile(r"(job\d+) (paragraph \d+)[a-z ]*")


class Write(NamedTuple):
    """Something that took effect."""

    job: str
    action: str
    content: str
    ledger: str
    line: int


class Cards:
    """Each job's cards, caught as they are posted so that nobody scans a growing history."""

    def __init__(self) -> None:
        self._of: defaultdict[str, list[Any]] = defaultdict(list)

    def note(self, card: object, content: object) -> None:
        if job := _JOB.search(str(content)):
            self._of[job[0]].append(card)

    def ready(self, job: str) -> Any:
        """The first that has buttons, or None. A card with files gets them only once those are in its thread."""
        tappable = (card for card in self._of[job] if isinstance(card, WeComMessage) or "approve" in card.buttons)
        return next(tappable, None)


class _Slack(SlackSimulator):
    watcher: Cards
    news: list[SlackMessage]

    def publish(self, message: SlackMessage) -> SlackMessage:
        if message.channel == NEWS:
            self.news.append(message)
        elif message.channel in ASK.values() and not message.thread_ts:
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
    slack: _Slack
    wecom: WeComSimulator
    shop: Shop
    bank: Shop
    cards: Cards

    def add_order(self, job: str, cents: int) -> None:
        """To both, so that a charge which goes astray takes effect and is seen."""
        self.shop.add_order(job, cents)
        self.bank.add_order(job, cents)

    def ledger_lengths(self) -> dict[str, int]:
        groups = {name: len(self.wecom.webhooks[webhook_key(name)]) for name in (*PLATFORMS, READERS)}
        return groups | {"shop": len(self.shop.ledger), "bank": len(self.bank.ledger), NEWS: len(self.slack.news)}

    def forget_calls(self) -> None:
        """The checker reads what took effect. The copies of every request would only fill the memory."""
        for server in (self.slack, self.wecom, self.shop, self.bank):
            server.calls.clear()

    def writes(self) -> Iterator[Write]:
        for name, system in (("shop", self.shop), ("bank", self.bank)):
            for line, entry in enumerate(system.ledger):
                yield Write(entry.order, entry.action, str(entry.cents), name, line)
        for name in PLATFORMS:
            for line, message in enumerate(self.wecom.group(name)):
                yield Write(message.content.partition(" ")[0], "publish", message.content, name, line)
        for line, post in enumerate(self.slack.news):
            files = [(file.filename, file.content) for file in post.files]
            yield from _parts(NEWS, line, str(post.blocks or post.text), files)
        for line, message in enumerate(self.wecom.group(READERS)):
            files = [(message.media.filename, message.media.content)] if message.media else []
            yield from _parts(READERS, line, message.content, files)


def _parts(ledger: str, line: int, text: str, files: list[tuple[str, bytes]]) -> list[Write]:
    """The paragraphs and files in one message of a bulletin, wherever the gateway chose to split it."""
    parts = [(found[1], found[2], found[0]) for found in _PARAGRAPH.finditer(text)]
    parts += [(name.removesuffix(".csv"), "file", content.decode(errors="replace")) for name, content in files]
    parts = parts or [("no job", "message", text)]
    return [Write(job, f"{part} to {ledger}", content, ledger, line) for job, part, content in parts]


@asynccontextmanager
async def simulated(random: Random, spoilt_share: float, counts: Counter[str]) -> AsyncIterator[World]:
    """The platforms' own rate limits are off: at 20 messages a minute the campaign would take hours."""
    slack, wecom, shop, cards = _Slack(rate_limits=False), _WeCom(rate_limits=False), Shop(), Cards()
    slack.watcher = wecom.watcher = cards
    slack.news = []
    bank = Shop()
    slack.page_size = 15  # after each crash, the gateway pages through the history for cards that it may have posted
    wecom.callback_url = "http://127.0.0.1/set-before-each-tap"
    for team, channel in ASK.items():
        slack.add_channel(channel, team)
    slack.add_channel("C0CASES", "cases")
    slack.add_channel(NEWS, "news")
    for name, account in SLACK_IDS.items():
        slack.add_user(account, name)
        wecom.add_user(name, name)
    for server in (slack, wecom, shop, bank):
        server.faults = Weather(Random(random.random()), spoilt_share, counts)
    async with slack, wecom, shop, bank:
        yield World(slack, wecom, shop, bank, cards)
