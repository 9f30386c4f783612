"""The adapter on Temporal's development server. One test holds its cases, so that only one server starts."""

import asyncio
import importlib
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import select
from temporalio import activity, workflow
from temporalio.client import WorkflowFailureError
from temporalio.exceptions import ApplicationError, CancelledError
from temporalio.testing import ActivityEnvironment, WorkflowEnvironment
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from nodgate.temporal import gated
from nodgate.testing import FakeApprover
from nodgate_engine.store import tables
from tests.scenarios.direct.kit import client_of, decide, edit, expire, pending, state_of
from tests.support import needs, paths
from tests.support.rig import eventually


@workflow.defn
class Pay:
    @workflow.run
    async def run(self, name: str, order: str):
        return await workflow.execute_activity(name, args=[order, 4200], start_to_close_timeout=timedelta(seconds=60))


class Shop:
    def __init__(self, temporal, rig):
        self.temporal, self.rig, self.ran = temporal, rig, []
        gate = gated(editable=["cents"], poll=0.05, client=client_of(rig, patience=0))

        @activity.defn
        @gate
        def pay(order: str, cents: int):
            self.ran.append((order, cents))
            if order == "broken":
                raise ValueError("no funds")
            return {"paid": cents}

        @gate
        async def pay_async(order: str, cents: int):
            self.ran.append((order, cents))
            return {"paid": cents}

        @activity.defn
        async def pay_and_lose_the_answer(order: str, cents: int):
            first = (order, cents) not in self.ran
            result = await pay_async(order, cents)
            if first:
                raise ConnectionError("as when a worker dies before it has told Temporal")
            return result

        self.activities = [pay, pay_and_lose_the_answer]

    def worker(self, threads):
        return Worker(
            self.temporal,
            task_queue="shop",
            workflows=[Pay],
            activities=self.activities,
            activity_executor=threads,
            max_concurrent_activities=1,
            max_cached_workflows=0,
            workflow_runner=UnsandboxedWorkflowRunner(),
        )

    async def start(self, order, name="pay"):
        return await self.temporal.start_workflow(Pay.run, args=[name, order], id=order, task_queue="shop")


async def failure_of(handle):
    with pytest.raises(WorkflowFailureError) as caught:
        await handle.result()
    return caught.value.cause.cause


async def retried_for(handle, kind):
    async def seen():
        waiting = (await handle.describe()).raw_description.pending_activities
        return any(each.last_failure.application_failure_info.type == kind for each in waiting)

    await eventually(seen)


async def refusals_run_nothing_and_a_failure_is_not_retried(shop):
    handle = await shop.start("rejected")
    await decide(shop.rig, False, "太多了")
    error = await failure_of(handle)
    assert (error.type, error.details[0]["by"], error.details[0]["reason"]) == ("Rejected", "bob", "太多了")

    handle = await shop.start("expired")
    await expire(shop.rig)
    assert (await failure_of(handle)).type == "Expired"

    handle = await shop.start("broken")
    approval = await decide(shop.rig)
    error = await failure_of(handle)
    assert (error.type, error.message) == ("ValueError", "no funds")
    assert (await state_of(shop.rig, approval))["outcome"] == "failed"


async def a_repeated_attempt_collects_the_result(shop):
    handle = await shop.start("repeated", "pay_and_lose_the_answer")
    await decide(shop.rig)
    assert await handle.result() == {"paid": 4200}


async def the_manuals_workflow_runs_in_the_sandbox_with_a_fake(temporal, folder):
    page = (paths.ROOT / "docs/guides/temporal.md").read_text(encoding="utf-8")
    (folder / "temporal_page.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    importlib.invalidate_caches()
    module = importlib.import_module("temporal_page")

    def run(name):
        return temporal.execute_workflow(module.Refund.run, args=["A1", 4200], id=name, task_queue="page")

    with FakeApprover() as fake:
        async with Worker(temporal, task_queue="page", workflows=[module.Refund], activities=[module.refund]):
            fake.edit({"cents": 100})
            assert await run("page-edited") == "refunded 100 on A1"
            fake.reject("Too much")
            assert await run("page-rejected") == "not refunded: Too much"


async def test_a_gated_activity_waits_without_a_worker_and_runs_once_or_not_at_all(lite, monkeypatch):
    program = needs.temporal()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    await lite.start(server={"port": port})
    monkeypatch.setenv("NODGATE_URL", lite.url)
    monkeypatch.syspath_prepend(lite.folder)
    starting = WorkflowEnvironment.start_local(
        dev_server_existing_path=program, dev_server_log_level="never", dev_server_startup_timeout=timedelta(seconds=60)
    )
    async with await starting as server, asyncio.timeout(120):
        shop = Shop(server.client, lite)
        with ThreadPoolExecutor(1) as threads:
            async with shop.worker(threads):
                await refusals_run_nothing_and_a_failure_is_not_retried(shop)
                await a_repeated_attempt_collects_the_result(shop)
                first = await shop.start("first")
                await pending(lite)
                second = await shop.start("second")
                await retried_for(second, "StillPending")  # so the first does not hold the only slot
                await lite.stop()
                await retried_for(first, "Unreachable")
            await lite.start()
            await decide(lite)
            await edit(lite, cents=100)
            await decide(lite)
            async with shop.worker(threads):
                assert [await first.result(), await second.result()] == [{"paid": 4200}, {"paid": 100}]
        await the_manuals_workflow_runs_in_the_sandbox_with_a_fake(server.client, lite.folder)

    assert sorted(shop.ran) == [("broken", 4200), ("first", 4200), ("repeated", 4200), ("second", 100)]
    assert len(await lite.rows(select(tables.requests))) == 7  # one for each workflow, and the edit


def test_a_cancelled_thread_has_an_unknown_outcome_and_a_later_attempt_does_not_run_it_again():
    fake, attempts = FakeApprover().approve(), ActivityEnvironment()

    @gated(client=fake)
    def pay():
        with pytest.raises(ApplicationError) as overlapping:
            attempts.run(pay)
        assert not overlapping.value.non_retryable  # as this attempt may yet report
        raise CancelledError

    with pytest.raises(CancelledError):
        attempts.run(pay)
    with pytest.raises(ApplicationError) as caught:
        attempts.run(pay)
    error = caught.value
    assert (error.type, error.non_retryable, error.details[0]["outcome"]) == ("AlreadyClaimed", True, "unknown")
