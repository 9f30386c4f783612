"""What a write's reply said is never lost: not to an outage of the database, a takeover, or a report."""

import asyncio

import pytest

from nodgate_engine.errors import Unavailable
from nodgate_engine.jobs import queue
from nodgate_engine.operations.records import SEND_JOB
from nodgate_engine.store import base
from tests.scenarios.failures.kit import crash, obeyed, open_cases, rested, the_case, undo
from tests.scenarios.replicas.conftest import on_postgres
from tests.support.flows import GATE, flow, post, written
from tests.support.rig import eventually, output_of

REFUND = "compensate: {with: {method: POST, path: '/undo/{{ steps.act.output.data.id }}'}}"
TWO_WRITES = flow(GATE, post("act", extra=REFUND), post("next"))
CHARGED = (201, {"id": "c1"}, {})


class InTheAir:
    """A write that has been answered, and whose reply reaches the gateway only when the test lets it."""

    def __init__(self, rig):
        self.rig, self._landing = rig, asyncio.Event()

    async def send(self, reply, source=TWO_WRITES):
        rig = self.rig
        rig.other.answer("/act", reply, 200)
        await rig.start(source)
        connectors = rig.engine.config.connectors
        send = connectors.send

        async def delayed(*call):
            self._job = asyncio.current_task()
            connectors.send = send
            answer = await send(*call)
            await self._landing.wait()
            return answer

        connectors.send = delayed
        self.run = await rig.run()
        await rig.resume(self.run)
        self.id = (await eventually(lambda: rig.other.writes))[0].headers["Idempotency-Key"]
        return self

    async def report(self, outcome, **body):
        path = f"/api/operations/{self.id}/outcome"
        return (await self.rig.call("POST", path, {"outcome": outcome} | body, key="bob")).status

    async def be_taken_over(self):
        """As by another replica, while this one cannot reach the database."""
        engine, owner = self.rig.engine, self.rig.engine.store.owner + base.CLAIMS
        job = queue.Job(SEND_JOB, self.id, "connector:other", owner, attempts=1)
        await engine.store.write(lambda tx: queue.add_taken(tx, job))
        await engine.core.sender.run(job, None)
        return await the_case(self.rig)

    def let_land(self):
        self._landing.set()

    async def land(self):
        self.let_land()
        await self._job
        return await rested(self.rig, self.run)


async def test_a_reply_is_kept_for_as_long_as_the_database_is_away(rig, monkeypatch):
    monkeypatch.setattr(base, "_BETWEEN_TRIES", 0)
    write, store, refused = await InTheAir(rig).send(CHARGED), rig.engine.store, []

    async def away(transaction):
        refused.append(transaction)
        raise Unavailable("the database is away")

    with monkeypatch.context() as outage:
        outage.setattr(store, "write", away)
        write.let_land()
        await eventually(lambda: len(refused) > 1000)
        rig.clock.ahead += 600

    execution = await rested(rig, write.run)
    assert (execution["outcome"], written(rig), await rig.audit("case.opened")) == ("succeeded", ["/act", "/next"], [])


@on_postgres
async def test_the_first_replica_back_from_an_outage_leaves_the_others_their_jobs(rig):
    await rig.start()
    store, job = rig.engine.store, queue.Job("test", "theirs", "test", base.CLAIMS, attempts=1)
    await rig.engine.worker.retire()
    await store.write(lambda tx: queue.add_taken(tx, job))
    store._presence.terminate()
    rig.clock.ahead += 600

    await rig.engine.worker._upkeep()

    claimed = await store.write(lambda tx: queue.claim(tx, store.owner, 99, []))
    assert "theirs" not in [each.subject for each in claimed]


@pytest.mark.parametrize(
    ("reply", "outcome", "sent"),
    [
        (CHARGED, "succeeded", ["/act", "/next"]),
        (400, "failed", ["/act"]),
        (503, "succeeded", ["/act", "/act", "/next"]),
    ],
)
async def test_a_reply_that_comes_after_a_takeover_settles_the_case(rig, reply, outcome, sent):
    write = await InTheAir(rig).send(reply)
    await write.be_taken_over()

    await write.land()

    assert ((await rested(rig, write.run))["outcome"], written(rig), await open_cases(rig)) == (outcome, sent, [])


@pytest.mark.parametrize("command", ["resolve", "retry"])
async def test_a_late_reply_that_proves_an_operator_wrong_opens_the_case_again(rig, command):
    write = await InTheAir(rig).send(CHARGED)
    case, worker = await write.be_taken_over(), rig.engine.worker
    running = worker._running.pop((SEND_JOB, write.id))  # it is the other replica that goes on
    await obeyed(rig, case, command, outcome="failed", evidence="Not in the ledger", reason="Not in the ledger")
    worker._running[SEND_JOB, write.id] = running

    execution = await write.land()

    case = await the_case(rig)
    assert (execution["unknown"], "c1" in case["evidence"]["response"]) == (["act"], True)
    assert "retry" not in case["commands"]
    execution = await obeyed(rig, case, "resolve", outcome="succeeded", evidence="It is there now")
    assert execution["notUndone"] == (["act"] if command == "resolve" else [])


@pytest.mark.parametrize(("reply", "reported"), [(CHARGED, "failed"), (400, "succeeded"), (503, "succeeded")])
async def test_a_report_that_contradicts_the_reply_it_overtook_opens_a_case(rig, reply, reported):
    write = await InTheAir(rig).send(reply)
    other = "failed" if reported == "succeeded" else "succeeded"
    assert [await write.report(each) for each in (reported, reported, other)] == [200, 200, 409]

    execution = await write.land()

    assert await write.report(reported) == 200
    case = await the_case(rig)
    assert (execution["outcome"], written(rig), case["errorClass"]) == (None, ["/act"], "unknown")
    assert (reported in case["evidence"]["report"], case["evidence"]["response"] is None) == (True, False)


async def test_a_disputed_write_is_undone_by_the_id_in_its_real_reply(lite):
    lite.other.answer("/next", 400)
    write = await InTheAir(lite).send(CHARGED)
    await write.report("failed")
    await write.land()

    execution = await obeyed(lite, await the_case(lite), "resolve", outcome="succeeded", evidence="Statement")
    assert (execution["outcome"], written(lite)[-1]) == ("compensated", "/undo/c1")


@pytest.mark.parametrize(
    ("reply", "result", "status", "data"),
    [(CHARGED, {"n": 1}, 201, {"id": "c1", "n": 1}), ((202, {"id": "j1"}, {}), None, 202, {"id": "j1"})],
)
async def test_a_report_that_agrees_leaves_the_real_reply_in_the_output(rig, reply, result, status, data):
    write = await InTheAir(rig).send(reply)
    await write.report("succeeded", result=result)

    execution = await write.land()

    output = output_of(execution, "act")
    assert (execution["outcome"], output["status"], output["data"]) == ("succeeded", status, data)


async def test_a_report_that_overtook_a_reply_survives_a_crash(rig):
    write = await InTheAir(rig).send(CHARGED, flow(GATE, post("act", extra=undo("act"))))
    await write.report("failed", reason="no funds")
    await crash(rig)

    execution = await rested(rig, write.run)
    assert (execution["error"]["message"], await open_cases(rig)) == ("no funds", [])
