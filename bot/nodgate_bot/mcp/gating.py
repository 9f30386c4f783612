"""One gated call, from the question to the report. It outlives the handlers that wait for it."""

import asyncio
import json
from contextlib import suppress
from typing import Any, NamedTuple

from mcp.types import CallToolResult
from pydantic import ValidationError

import nodgate
from nodgate import _conversation as conversation
from nodgate._conversation import State
from nodgate._question import Question
from nodgate_bot.mcp.answers import STORED, noted, say, text_of
from nodgate_bot.mcp.rules import Rules
from nodgate_bot.mcp.upstream import Outcome, Upstream
from nodgate_engine.errors import Unavailable

_LAST_WORDS = 1.5
_VERDICTS = {nodgate.Rejected: "rejected", nodgate.Expired: "expired", nodgate.Cancelled: "cancelled"}


class Ending(NamedTuple):
    result: CallToolResult
    final: bool
    """If not, an identical call comes back to the same request however late it is."""


class GatedCall:
    def __init__(
        self, gateway: nodgate.Client, upstream: Upstream, rules: Rules, tool: str, question: Question
    ) -> None:
        self._gateway, self._upstream, self._rules = gateway, upstream, rules
        self._tool, self._question = tool, question
        self.so_far = say("unavailable", "the approval gateway has not answered")
        self.ending: Ending | None = None
        self.asked, self.ended = asyncio.Event(), asyncio.Event()

    async def carry_out(self) -> None:
        try:
            await self._ask_and_run()
        except nodgate.AlreadyClaimed:  # another proxy won the claim a moment ago
            self._end(say("running"), final=False)
        except (nodgate.Rejected, nodgate.Expired, nodgate.Cancelled) as verdict:
            self._end(say(_VERDICTS[type(verdict)], str(verdict)), final=True)
        except nodgate.Refused as refusal:
            self._end(say("refused", str(refusal)), final=refusal.status == 409)
        except (nodgate.NodgateError, Unavailable) as error:
            self._end(say("unavailable", str(error)), final=False)
        finally:
            self.asked.set()
            self.ended.set()

    async def _ask_and_run(self) -> None:
        gateway, question = self._gateway, self._question
        state = await gateway._run_async(conversation.ask(gateway, question))
        state = await gateway._run_async(conversation.wait(gateway, state, deadline=0))
        if state["status"] == "pending":
            self.so_far = say("pending", state["url"])
            self.asked.set()
            state = await gateway._run_async(conversation.wait(gateway, state, None))
        if state["claimed"]:
            self._end(*_stored(state))
            return
        if refusal := conversation.verdict(state):
            raise refusal
        self.so_far = say("running")
        await self._upstream.refresh()  # an approval is not spent on a server that is down
        claim = await gateway._run_async(conversation.obtain(gateway, question, state, None))
        try:
            outcome, result = await self._run(claim.edits)
        except asyncio.CancelledError:
            with suppress(TimeoutError):
                async with asyncio.timeout(_LAST_WORDS):
                    await self._report(claim.state, "unknown", "the proxy stopped during the call")
            raise
        if claim.edits:
            edits = json.dumps(claim.edits, ensure_ascii=False)
            result = noted(result, f"An approver edited the call. These arguments replaced yours: {edits}")
        await self._conclude(claim.state, outcome, result)

    async def _conclude(self, state: State, outcome: Outcome, result: CallToolResult) -> None:
        """Stored first if the gateway is there, but its absence does not hold the answer back."""
        kept = result.model_dump(mode="json", by_alias=True, exclude_none=True)
        reason = "" if outcome == "succeeded" else text_of(result)
        report = asyncio.create_task(self._report(state, outcome, reason, kept))
        try:
            await asyncio.wait([report], timeout=_LAST_WORDS)
            self._end(result, final=outcome != "unknown")
            await asyncio.shield(report)
        finally:  # the proxy may be stopping
            with suppress(TimeoutError):
                await asyncio.wait_for(report, _LAST_WORDS)

    async def _run(self, edits: dict[str, Any]) -> tuple[Outcome, CallToolResult]:
        arguments = {**self._question.arguments, **edits}
        rule = self._rules.choose(self._tool, arguments)
        if edits and rule.then == "deny":
            return "failed", say("denied", " as it was edited")
        if edits and rule.policy not in (None, self._question.options.get("policy")):
            return "failed", say("refused", f"as edited, it needs the approval of the policy `{rule.policy}`")
        try:
            client = await self._upstream.client()
        except Unavailable as error:
            return "failed", say("refused", str(error))
        return await self._upstream.call(client, self._tool, arguments, self._rules.call_timeout)

    async def _report(self, state: State, outcome: Outcome, reason: str, result: Any = None) -> None:
        talk = conversation.report(self._gateway, self._question, state, outcome, reason, result)
        await self._gateway._run_async(talk)

    def _end(self, result: CallToolResult, final: bool) -> None:
        self.ending = Ending(result, final)
        self.asked.set()
        self.ended.set()


def _stored(state: State) -> Ending:
    if state["outcome"] is None:
        return Ending(say("running"), final=False)
    if state["outcome"] == "unknown":
        return Ending(say("unknown", "its outcome was lost, and an operator has the case"), final=False)
    if state["outcome"] == "failed":  # of a failure, the gateway keeps only the words
        return Ending(noted(say("failed", state["problem"] or ""), STORED), final=True)
    try:
        result = CallToolResult.model_validate(state["result"])
    except ValidationError:  # too large to keep, or an operator settled the case
        result = say("done")
    return Ending(noted(result, STORED), final=True)
