"""Plays the report scenario with no browser, and checks each step against what the simulators hold."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from nodgate_bot.sandbox.demo.example_stage import ExampleStage
from nodgate_bot.sandbox.demo.scenarios import (
    CHANNEL_ID,
    CHANNEL_NAME,
    CHAT_ID,
    LINA,
    MAYA,
    REPORT,
    SAM,
    TEAM_CHANNEL_ID,
    TEAM_CHANNEL_NAME,
)
from nodgate_bot.sandbox.feishu import Message as FeishuCard
from nodgate_bot.sandbox.feishu import elements
from nodgate_bot.sandbox.slack import Message
from nodgate_bot.words import ENGLISH, Words
from nodgate_engine.errors import NodgateError

T = TypeVar("T")

_WRONG = "21%"
_RIGHT = "12%"
_NOTE = f"The table says {_RIGHT}, not {_WRONG}."
_REQUEST_CHANGES = Words(ENGLISH, None)("button.changes")
_PATIENCE = 30
_POLL_INTERVAL = 0.02


class DemoFailed(NodgateError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"The demo failed: {reason}.")


class Walkthrough:
    def __init__(self, stage: ExampleStage, say: Callable[[str], None]) -> None:
        self._stage = stage
        self._say = say
        self._slack = stage.platforms.slack
        self._wecom = stage.platforms.wecom
        self._feishu = stage.platforms.feishu
        self._steps = 0

    async def play(self) -> None:
        """Raises DemoFailed unless the report arrives exactly once."""
        self._say("The gateway is real. Slack, WeCom and Feishu are simulators, and the people are made up.\n")
        draft = REPORT.sample["draft"]
        run = await self._stage.start(REPORT, REPORT.sample)
        self._step("An agent drafts a report, attaches a chart and its figures, and starts the workflow.", draft)
        card, in_feishu = await self._cards(0)
        self._step(f"The run waits. A card is in Slack's #{CHANNEL_NAME}, in a Feishu group and on WeCom phones.")
        await self._outsider_taps(run, card)
        await self._reviewer_requests_changes(run, in_feishu)
        await self._stage.revise(REPORT.workflow, {"draft": draft.replace(_WRONG, _RIGHT)})
        card, _ = await self._cards(1)
        self._step("The agent revises it. The new card leads with what changed.")
        await self._slack.tap(MAYA.slack, card, "approve")
        self._step(f"{MAYA.name} approves in Slack.")
        await _awaited("the run to end", self._ending(run))
        await self._second_approver_taps()
        self._check_arrivals()

    async def _cards(self, earlier: int) -> tuple[Message, FeishuCard]:
        """The next cards in Slack and in Feishu, once they have their buttons and WeCom has one too."""

        def in_slack() -> list[Message]:
            return [card for card in self._slack.messages(CHANNEL_ID)[earlier:] if "approve" in card.buttons]

        def in_feishu() -> list[FeishuCard]:
            return [card for card in self._feishu.cards(CHAT_ID)[earlier:] if _REQUEST_CHANGES in card.labels]

        card, *_ = await _awaited("a card in Slack", self._slack.until(in_slack, _PATIENCE))
        await _awaited("a card in WeCom", self._wecom.until(lambda: self._wecom.cards(LINA.wecom)[earlier:], _PATIENCE))
        other, *_ = await _awaited("a card in Feishu", self._feishu.until(in_feishu, _PATIENCE))
        return card, other

    async def _outsider_taps(self, run: str, card: Message) -> None:
        slack = self._slack
        await slack.tap(SAM.slack, card, "approve")
        answer, *_ = await _awaited("a refusal", slack.until(lambda: slack.private(SAM.slack), _PATIENCE))
        if self._wecom.group() or not (await self._stage.execution(run))["requestId"]:
            raise DemoFailed("the request did not wait for an approver")
        self._step(f"{SAM.name}, who is not an approver, taps Approve in Slack and is refused.", answer.text)

    async def _reviewer_requests_changes(self, run: str, card: FeishuCard) -> None:
        (box,) = elements.tagged(card.card, "input")
        await self._feishu.tap(LINA.feishu, card, _REQUEST_CHANGES, {box["name"]: _NOTE})
        heard = (await self._stage.execution(run))["changesRequested"]
        if not heard:
            raise DemoFailed("the agent did not hear the note")
        self._step(f"{heard['by']} requests changes in Feishu, and the agent hears the note.", heard["note"])

    async def _ending(self, run: str) -> None:
        async with asyncio.timeout(_PATIENCE):
            while not (execution := await self._stage.execution(run))["outcome"]:  # noqa: ASYNC110 - a run has no signal
                await asyncio.sleep(_POLL_INTERVAL)
        events = await self._stage.story()
        story = (f"{event.title} ({event.detail})" if event.detail else event.title for event in events)
        self._step("The run ends. The gateway tells its story.", "\n".join(story))
        if execution["outcome"] != "succeeded":
            raise DemoFailed(f"the run's outcome is `{execution['outcome']}`, so the report did not arrive")

    async def _second_approver_taps(self) -> None:
        card = self._wecom.cards(LINA.wecom)[-1]
        if not (await self._wecom.tap(LINA.wecom, card, 0, stale=True)).ok:
            raise DemoFailed("the second tap was not answered")
        step = f"{LINA.name} taps Approve on a WeCom card that had not refreshed, and is only shown the outcome."
        self._step(step, card.card.get("replace_text", ""))

    def _check_arrivals(self) -> None:
        files = [path.read_bytes() for path in REPORT.files.values()]
        channel = self._slack.messages(TEAM_CHANNEL_ID)
        group = self._wecom.group()
        arrivals = {
            f"Slack's #{TEAM_CHANNEL_NAME}": (
                [each.visible_text for each in channel],
                [file.content for each in channel for reply in each.replies for file in reply.files],
            ),
            "The team's WeCom group": (
                [each.shown for each in group],
                [each.media.content for each in group if each.media],
            ),
        }
        for place, (texts, contents) in arrivals.items():
            copies = sum(_RIGHT in text for text in texts)
            if copies != 1 or contents != files:
                raise DemoFailed(f"{place} got {copies} copies of the report and {len(contents)} files")
            self._step(f"{place} has the revised report, the chart and the figures.")
        self._say("\nThe report arrived exactly once.")

    def _step(self, text: str, quoted: str = "") -> None:
        self._steps += 1
        self._say("\n".join([f"{self._steps}. {text}", *(f"   | {line}" for line in quoted.splitlines())]))


async def _awaited(what: str, waiting: Awaitable[T]) -> T:
    try:
        return await waiting
    except TimeoutError:
        raise DemoFailed(f"it gave up waiting for {what}") from None
