"""Plays the caller and the approvers of one job, and notes what the gateway answered."""

import asyncio
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from chaos.api import RETRY_AFTER, Api
from chaos.jobs import Job
from chaos.world import SLACK_IDS, World

_LATE_BY = 1.0
# On the card in WeCom's reply when a freeze has made the directory too slow. Nothing was decided, and it says so.
_TAP_AGAIN = "Please tap again"


@dataclass(frozen=True)
class Driver:
    world: World
    api: Api
    counts: Counter[str]

    async def play(self, job: Job, patience: float) -> None:
        """A job that gets stuck is left as it is, for the checker to find."""
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                await (self._direct(job) if job.kind == "direct" else self._workflow(job))

    async def _workflow(self, job: Job) -> None:
        self.world.shop.add_order(job.name, job.cents)
        path, body = f"/api/workflows/workflow/{job.kind}/run", {"inputs": {"job": job.name}}
        job.run = (await self.api.ok("POST", path, body, job.name))["workflowExecutionId"]
        await self._decide(job)

    async def _direct(self, job: Job) -> None:
        action = {"action": {"name": "deploy", "arguments": {"job": job.name}}}
        approval = await self.api.ok("POST", "/api/approvals", {"title": f"Deploy {job.name}?"} | action, job.name)
        job.run, path = approval["executionId"], f"/api/approvals/{approval['id']}"
        job.early_claims += (await self.api.call("POST", f"{path}/claim", action))[0] == 200
        await self._decide(job)
        answers = await asyncio.gather(*(self.api.call("POST", f"{path}/claim", action) for _ in range(2)))
        job.claims = sum(status == 200 for status, _ in answers)
        if job.claims:
            await self.api.ok("POST", f"{path}/outcome", {"outcome": "succeeded"})
        elif any(answer.get("reason") == "claimed" for _, answer in answers):  # the proof was lost in a crash
            await self.api.ok("POST", f"{path}/outcome", {"outcome": "unknown"})

    async def _decide(self, job: Job) -> None:
        """Ann taps until she is acknowledged and then never again, so a decision that is lost stays lost."""
        card = await self.world.cards.of[job.name]
        job.ledgers_at_tap = self.world.ledger_lengths()
        while not await self._tap(job, card, "ann", job.approve):
            self.counts["tap unanswered"] += 1
            await asyncio.sleep(RETRY_AFTER)
        job.acknowledged = True
        if job.tap != "once":
            self.counts[f"tap {job.tap}"] += 1
        if job.tap == "contradicted":
            await self._tap(job, card, "ann" if job.kind == "report-wecom" else "bob", not job.approve)

    async def _tap(self, job: Job, card: Any, person: str, approve: bool) -> bool:
        slack, wecom = self.world.slack, self.world.wecom
        if job.kind == "report-wecom":
            envelope = wecom.envelope(wecom.tap_xml(person, card, 0 if approve else 1, stale=True))
        else:
            payload = slack.tap_payload(SLACK_IDS[person], card, "approve" if approve else "reject", stale=True)

        async def deliver() -> bool:
            url = await self.api.any_url()
            slack.request_url, wecom.callback_url = f"{url}/slack/events", f"{url}/wecom/callback"
            if job.kind != "report-wecom":
                return (await slack.send(payload)).status == 200
            reply = await wecom.post(envelope)
            return reply.status == 200 and _TAP_AGAIN not in (reply.body and wecom.decrypt(reply.body))

        if job.tap == "late":
            await asyncio.sleep(_LATE_BY)
        return any(await asyncio.gather(*(deliver() for _ in range(3 if job.tap == "repeated" else 1))))
