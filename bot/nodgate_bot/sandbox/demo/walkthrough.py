"""Plays the report scenario with no browser, and checks each step against what the simulators hold."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from nodgate_bot.sandbox.demo.scenarios import CHANNEL_ID, CHANNEL_NAME, LINA, MAYA, REPORT, SAM
from nodgate_bot.sandbox.demo.stage import Stage, timeline
from nodgate_bot.sandbox.slack import Message
from nodgate_engine.errors import NodgateError

T = TypeVar("T")

_NOTE = "Figures checked against the ledger."
_PATIENCE = 30
_POLL_INTERVAL = 0.02


class DemoFailed(NodgateError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"The demo failed: {reason}.")


class Walkthrough:
    def __init__(self, stage: Stage, say: Callable[[str], None]) -> None:
        self._stage = stage
        self._say = say
        self._slack = stage.platforms.slack
        self._wecom = stage.platforms.wecom
        self._steps = 0

    async def play(self) -> None:
        """Raises DemoFailed unless the report arrives exactly once."""
        slack = self._slack
        wecom = self._wecom
        self._say("The gateway is real. Slack and WeCom are simulators, and the people are made up.\n")
        run = await self._stage.start(REPORT, REPORT.sample)
        self._step("An agent drafts a report and starts the workflow.", REPORT.sample["draft"])
        card, *_ = await _awaited("a card in Slack", slack.until(lambda: slack.messages(CHANNEL_ID), _PATIENCE))
        await _awaited("a card in WeCom", wecom.until(lambda: wecom.cards(LINA.wecom), _PATIENCE))
        self._step(f"The run waits. A card is in Slack's #{CHANNEL_NAME} and on the approvers' WeCom phones.")
        await self._outsider_taps(run, card)
        await self._approver_answers(card)
        await _awaited("the run to end", self._ending(run))
        await self._second_approver_taps()
        self._check_group()

    async def _outsider_taps(self, run: str, card: Message) -> None:
        slack = self._slack
        await slack.tap(SAM.slack, card, "approve")
        answer, *_ = await _awaited("a refusal", slack.until(lambda: slack.private(SAM.slack), _PATIENCE))
        if self._wecom.group() or not (await self._stage.agent.execution(run))["requestId"]:
            raise DemoFailed("the request did not wait for an approver")
        self._step(f"{SAM.name}, who is not an approver, taps Approve in Slack and is refused.", answer.text)

    async def _approver_answers(self, card: Message) -> None:
        await self._slack.tap(MAYA.slack, card, "respond")
        if not self._slack.modal(MAYA.slack):
            raise DemoFailed("the form for a note did not open")
        await self._slack.submit(MAYA.slack, {"approved": "true", "notes": _NOTE})
        self._step(f"{MAYA.name} approves in Slack, with a note.", _NOTE)

    async def _ending(self, run: str) -> None:
        async with asyncio.timeout(_PATIENCE):
            while not (execution := await self._stage.agent.execution(run))["outcome"]:  # noqa: ASYNC110 - the API has no push
                await asyncio.sleep(_POLL_INTERVAL)
        story = (f"{event.title} ({event.detail})" if event.detail else event.title for event in timeline(execution))
        self._step("The run ends. The API tells its story.", "\n".join(story))
        if execution["outcome"] != "succeeded":
            raise DemoFailed(f"the run's outcome is `{execution['outcome']}`, so the report did not arrive")

    async def _second_approver_taps(self) -> None:
        card = self._wecom.cards(LINA.wecom)[0]
        if not (await self._wecom.tap(LINA.wecom, card, 0, stale=True)).ok:
            raise DemoFailed("the second tap was not answered")
        step = f"{LINA.name} taps Approve on a WeCom card that had not refreshed, and is only shown the outcome."
        self._step(step, card.card.get("replace_text", ""))

    def _check_group(self) -> None:
        messages = self._wecom.group()
        if len(messages) != 1:
            raise DemoFailed(f"the group got {len(messages)} messages instead of one")
        text = " ".join([messages[0].content, *messages[0].notified])
        self._step("The team's group holds one message.", text)
        missing = [part for part in (REPORT.sample["draft"], MAYA.name, _NOTE, "@all") if part not in text]
        if missing:
            raise DemoFailed(f"the message lacks {missing}")
        self._say("\nThe report arrived exactly once.")

    def _step(self, text: str, quoted: str = "") -> None:
        self._steps += 1
        self._say("\n".join([f"{self._steps}. {text}", *(f"   | {line}" for line in quoted.splitlines())]))


async def _awaited(what: str, waiting: Awaitable[T]) -> T:
    try:
        return await waiting
    except TimeoutError:
        raise DemoFailed(f"it gave up waiting for {what}") from None
