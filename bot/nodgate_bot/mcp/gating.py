"""One gated call, from the question to the report. It outlives the handlers that wait for it."""

import asyncio
import json
from contextlib import suppress
from typing import Any, NamedTuple

from mcp.shared.dispatcher import ProgressFnT
from mcp.types import CallToolResult
from pydantic import ValidationError

import nodgate
from nodgate import _conversation as conversation
from nodgate._conversation import Claim, State
from nodgate._question import Question
from nodgate_bot.mcp.answers import as_repeat, noted, say, text_of
from nodgate_bot.mcp.callers import Callers
from nodgate_bot.mcp.connections import Connections
from nodgate_bot.mcp.roots import Roots
from nodgate_bot.mcp.rules import Rules
from nodgate_bot.mcp.upstream import Outcome, Upstream
from nodgate_engine.errors import Unavailable

_LAST_WORDS = 1.5
_VERDICTS = {nodgate.Rejected: "rejected", nodgate.Expired: "expired", nodgate.Cancelled: "cancelled"}


class Ending(NamedTuple):
    result: CallToolResult
    final: bool
    """If not, an identical call comes back to the same request however late it is."""


class _Unwanted(Exception):
    pass


class GatedCall:
    def __init__(
        self,
        gateway: nodgate.Client,
        connections: Connections,
        roots: Roots | None,
        rules: Rules,
        tool: str,
        question: Question,
    ) -> None:
        self._gateway, self._connections, self._rules = gateway, connections, rules
        self._tool, self._question, self.roots = tool, question, roots
        self._state: State | None = None
        self.so_far = say("unavailable", "the approval gateway has not answered")
        self.ending: Ending | None = None
        self.asked, self.ended = asyncio.Event(), asyncio.Event()
        self.callers = Callers()
        self.listeners: list[ProgressFnT] = []
        self._has_run = self._is_collected = False

    def collect(self) -> CallToolResult:
        """One run has one plain answer, however many identical calls wait for it."""
        if self.ending is None:
            return self.so_far
        is_repeat, self._is_collected = self._has_run and self._is_collected, True
        return as_repeat(self.ending.result) if is_repeat else self.ending.result

    async def withdraw(self) -> bool:
        """False if it is too late, or the gateway is not there. Either way, nothing starts without a caller."""
        await self.asked.wait()
        if self._state is None:
            return False
        talk = conversation.call(self._gateway, "POST", f"/api/approvals/{self._state['id']}/cancel", {})
        with suppress(nodgate.NodgateError):
            return (await self._gateway._run_async(talk)).status == 200
        return False

    async def carry_out(self) -> None:
        try:
            await self._ask_and_run()
        except _Unwanted:  # the approval stays unclaimed, for an identical call to take up
            self._end(say("running"), final=False)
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
        self._state = state = await gateway._run_async(conversation.ask(gateway, question))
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
        self._require_wanted(state)
        async with self._connections.using(self.roots) as upstream:
            await upstream.refresh()  # an approval is not spent on a server that is down
            claim = await gateway._run_async(conversation.obtain(gateway, question, state, None, self._require_wanted))
            await self._run_and_report(upstream, claim)

    def _require_wanted(self, approved: State) -> None:
        if self.callers.are_gone:
            raise _Unwanted

    async def _run_and_report(self, upstream: Upstream, claim: Claim) -> None:
        try:
            outcome, result = await self._run(upstream, claim.edits)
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

    async def _run(self, upstream: Upstream, edits: dict[str, Any]) -> tuple[Outcome, CallToolResult]:
        arguments = {**self._question.arguments, **edits}
        rule = self._rules.choose(self._tool, upstream.with_defaults(self._tool, arguments))
        if edits and rule.then == "deny":
            return "failed", say("denied", " as it was edited")
        if edits and rule.policy not in (None, self._question.options.get("policy")):
            return "failed", say("refused", f"as edited, it needs the approval of the policy `{rule.policy}`")
        try:
            client = await upstream.client()
        except Unavailable as error:
            return "failed", say("refused", str(error))
        self._has_run = True
        return await upstream.call(client, self._tool, arguments, self._rules.call_timeout, self._pass_on)

    async def _pass_on(self, progress: float, total: float | None, message: str | None) -> None:
        for listener in [*self.listeners]:
            await listener(progress, total, message)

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
        return Ending(as_repeat(say("failed", state["problem"] or "")), final=True)
    try:
        result = CallToolResult.model_validate(state["result"])
    except ValidationError:  # too large to keep, or an operator settled the case
        result = say("done")
    return Ending(as_repeat(result), final=True)
