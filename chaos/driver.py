"""Plays the caller and the approvers of one job, and notes what the gateway answered."""

import asyncio
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from chaos import outsider
from chaos.api import RETRY_AFTER, Api
from chaos.jobs import Job
from chaos.replica import CampaignFailed
from chaos.settings import staff_key
from chaos.world import SLACK_IDS, World

_LATE_BY = 1.0
_LOOK_EVERY = 0.02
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
        self.world.add_order(job.name, job.cents)
        path = f"/api/workflows/workflow/{job.kind}/run"
        status, answer = await self.api.of(job.caller).call("POST", path, {"inputs": await self._inputs(job)}, job.name)
        job.refused = status == 403 and "budget" in answer["message"]
        if job.refused:
            return
        if status >= 300:
            raise CampaignFailed(f"POST {path} was refused: {answer}")
        job.run = answer["workflowExecutionId"]
        await self._decide(job)

    async def _inputs(self, job: Job) -> dict[str, object]:
        if job.kind == "payment":
            return {"job": job.name, "cents": job.cents}
        if job.kind == "bulletin":
            await self._upload(job, "an earlier file of the same name")
            file = await self._upload(job, job.figures)
            await self._upload(job, "a later file of the same name")
            return {"job": job.name, "draft": "\n\n".join(job.paragraphs), "figures": file}
        return {"job": job.name}

    async def _upload(self, job: Job, content: str) -> str:
        return str((await self.api.of(job.caller).ok("POST", f"/api/files?name={job.name}.csv", content))["id"])

    async def _read(self, job: Job) -> Any:
        return await self.api.of(job.caller).ok("GET", f"/api/workflows/executions/{job.run}")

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
        card = await self._card(job)
        if job.outsider:
            job.leaks = await outsider.leaks(self.api.of(staff_key(job.outsider)), job, await self._read(job))
            self.counts["outsiders"] += 1
        if job.automatic:
            return
        job.ledgers_at_tap = self.world.ledger_lengths()
        while not await self._tap(job, card, "ann", job.approve):
            self.counts["tap unanswered"] += 1
            await asyncio.sleep(RETRY_AFTER)
        job.acknowledged = True
        if job.tap != "once":
            self.counts[f"tap {job.tap}"] += 1
        if job.tap == "contradicted":
            await self._tap(job, card, "ann" if job.kind == "report-wecom" else "bob", not job.approve)

    async def _card(self, job: Job) -> Any:
        """Waits for it. A payment may have none: its request stands in for one that was folded into a flood."""
        while not (card := self.world.cards.ready(job.name)):
            if job.kind != "payment":
                await asyncio.sleep(_LOOK_EVERY)
                continue
            for request in (await self._read(job))["requests"]:
                job.automatic = any(vote["by"] == "policy:finance" for vote in request["votes"])
                if job.automatic or any(each["state"] == "folded" for each in request["cards"]):
                    self.counts["automatic" if job.automatic else "folded"] += 1
                    return request
            await asyncio.sleep(5 * RETRY_AFTER)
        return card

    async def _answer_in_a_batch(self, job: Job, request: dict[str, Any], approve: bool) -> bool:
        decision = {"requestId": request["id"], "fingerprint": request["fingerprint"], "approved": approve}
        answer = await self.api.of(staff_key(job.team)).ok("POST", "/api/requests/decide", {"decisions": [decision]})
        return bool(answer["results"][0]["recorded"])

    async def _tap(self, job: Job, card: Any, person: str, approve: bool) -> bool:
        if isinstance(card, dict):
            return await self._answer_in_a_batch(job, card, approve)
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
