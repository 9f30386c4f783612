"""A long preview, data step or match makes nobody's tap wait, and changes nothing about what is shown or sent."""

import asyncio
import threading

import pytest
from sqlalchemy import select, update
from structlog.testing import capture_logs

from nodgate_engine import bulk, long_work
from nodgate_engine.approvals import amounts, audit_details, excerpts, modes, policy, stored_actions
from nodgate_engine.operations import compensate, outcomes
from nodgate_engine.runs import data_steps, gates
from nodgate_engine.store import tables
from nodgate_engine.workflow import schemas
from tests.scenarios.approvals.test_long_loops import (
    ITEM,
    ITEM_AND_APPROVER,
    WAIT_AFTER_THE_THIRD,
    customers,
    loop,
    send,
)
from tests.scenarios.config.edits import reload
from tests.scenarios.workflows.test_patterns import ENDLESS, TEXT
from tests.support.flows import GATE, flow

TOTAL = "- {name: total, type: data.map, items: '${{ inputs.customers }}', with: {fields: {at: '{{ now }}'}}}"
WRITE = "- " + send("{run: '{{ execution.id }}', began: '{{ execution.startedAt }}', all: '${{ steps.total.output }}'}")
SECOND_GATE = "- {name: again, type: waitForApproval, with: {message: '{{ steps.review.output.respondedAt }}'}}"
INPUTS = "inputs: [{name: customers, type: array}]"


@pytest.fixture
def all_work_is_long(monkeypatch):
    monkeypatch.setattr(long_work, "TRIAL", -1)


class Hold:
    """Stops a function when it is first called in the background, and counts its calls there."""

    def __init__(self, monkeypatch, module, name):
        self.calls = 0
        self._begun, self._may_end = threading.Event(), threading.Event()
        real = getattr(module, name)

        def held(*arguments):
            if threading.current_thread() is not threading.main_thread():
                self.calls += 1
                if self.calls == 1:
                    self._begun.set()
                    self._may_end.wait(20)
            return real(*arguments)

        monkeypatch.setattr(module, name, held)

    async def begun(self):
        assert await asyncio.to_thread(self._begun.wait, 20), "it was never done in the background"

    def release(self):
        self._may_end.set()


@pytest.mark.parametrize(("module", "name"), [(gates, "preview_from"), (data_steps, "_mapped")])
async def test_another_run_is_approved_during_long_work(rig, monkeypatch, module, name):
    rig.write_workflows(small=flow(GATE))
    await rig.start(flow(TOTAL, GATE, WRITE, top=INPUTS))
    other = await rig.run("small")
    monkeypatch.setattr(long_work, "TRIAL", -1)
    hold = Hold(monkeypatch, module, name)

    starting = asyncio.create_task(rig.run(customers=customers(2)))
    await hold.begun()
    assert (await rig.resume(other)).status == 200
    assert not starting.done()
    hold.release()

    run = await starting
    assert hold.calls == 1
    assert (await rig.answer(run))["outcome"] == "succeeded"


async def test_another_run_is_approved_while_a_pattern_chokes(lite, monkeypatch):
    lite.write_workflows(small=flow(GATE))
    await lite.start(flow(GATE, top=f"inputs: {{properties: {{branch: {{pattern: '{ENDLESS}'}}}}}}"))
    other = await lite.run("small")
    hold = Hold(monkeypatch, schemas, "_matches")

    inputs = {"branch": TEXT}
    starting = asyncio.create_task(lite.call("POST", "/api/workflows/workflow/test/run", {"inputs": inputs}))
    await hold.begun()
    assert (await lite.resume(other)).status == 200
    hold.release()
    assert (await starting).status == 400


@pytest.mark.usefixtures("all_work_is_long")
async def test_a_preview_is_made_again_if_a_reload_overtakes_it(lite, monkeypatch):
    await lite.start(loop(send(ITEM)))
    hold = Hold(monkeypatch, gates, "preview_from")

    starting = asyncio.create_task(lite.run(customers=customers(1)))
    await hold.begun()
    await reload(lite, connectors={"other": {"url": lite.config["connectors"]["other"]["url"] + "/moved"}})
    hold.release()

    assert (await lite.answer(await starting))["outcome"] == "succeeded"
    assert hold.calls == 2


@pytest.mark.usefixtures("all_work_is_long")
async def test_an_answer_is_acknowledged_before_the_long_work_that_follows_it(lite, monkeypatch):
    await lite.start(flow(GATE, TOTAL, SECOND_GATE, WRITE, top=INPUTS))
    run = await lite.run(customers=customers(2))
    hold = Hold(monkeypatch, gates, "preview_from")

    answering = asyncio.create_task(lite.resume(run))
    await hold.begun()
    assert await lite.rows(select(tables.requests.c.state)) == [{"state": "approved"}]
    hold.release()
    assert (await answering).status == 200
    assert (await lite.answer(run))["outcome"] == "succeeded"


@pytest.mark.usefixtures("all_work_is_long")
async def test_a_writes_reply_is_recorded_before_the_long_work_that_follows_it(lite, monkeypatch):
    await lite.start(flow(GATE, "- " + send("{}"), SECOND_GATE, top=INPUTS))
    run = await lite.run(customers=[])
    hold = Hold(monkeypatch, gates, "preview_from")

    answering = asyncio.create_task(lite.resume(run))
    await hold.begun()
    states = await lite.rows(select(tables.operations.c.state))
    hold.release()
    assert states == [{"state": "succeeded"}]
    assert (await answering).status == 200
    assert (await lite.answer(run))["outcome"] == "succeeded"


@pytest.mark.usefixtures("all_work_is_long")
async def test_a_console_step_is_logged_once_though_its_transaction_is_run_again(lite):
    await lite.start(flow("- {name: say, type: console, with: {message: hello}}", GATE))
    with capture_logs() as log:
        await lite.run()
    assert [each["message"] for each in log if each["event"] == "step.console"] == ['"hello"']


@pytest.mark.parametrize(
    ("module", "name"),
    [
        (policy, "evaluate_strict"),
        (modes, "evaluate_strict"),
        (amounts, "read"),
        (outcomes, "evaluate"),
        (compensate, "require_complete_url"),
    ],
    ids=["routing rule", "auto_when", "amount", "reply condition", "compensation"],
)
async def test_a_slow_rule_or_follow_up_is_worked_out_in_the_background(lite, monkeypatch, module, name):
    write = """- name: pay
  type: http
  connector-id: other
  with: {method: POST, path: /pay}
  effect: {succeeded-when: "${{ response.status < 300 }}"}
  compensate: {with: {method: POST, path: /refund}}"""
    await lite.start(
        flow(GATE, write, top="inputs: [{name: sum, type: number}]"),
        policies={"default": {"amount": "${{ inputs.sum }}", "mode": "auto", "auto_when": "${{ inputs.sum < 5 }}"}},
        routing=[{"when": "${{ inputs.sum > 100 }}", "policy": "default"}],
    )
    real = getattr(module, name)
    on_the_loop = []

    def slow(*arguments):
        long_work.pace()
        on_the_loop.append(threading.current_thread() is threading.main_thread())
        return real(*arguments)

    monkeypatch.setattr(module, name, slow)
    monkeypatch.setattr(long_work, "TRIAL", -1)

    assert (await lite.answer(await lite.run(sum=10)))["outcome"] == "succeeded"
    assert on_the_loop
    assert not any(on_the_loop)


async def test_pages_keep_their_seals_when_most_of_the_writes_are_those_of_a_no(lite, monkeypatch):
    def each(name, items, condition):
        write = send(ITEM).replace("name: send", f"name: {name}_one")
        return f"- {{name: {name}, type: foreach, if: '{condition}', foreach: '{items}', steps: [{write}]}}"

    yes = each("thank", "${{ inputs.customers }}", "${{ steps.review.output.approved }}")
    no = each("warn", "${{ inputs.customers }}", "${{ steps.review.output.approved == false }}")
    monkeypatch.setattr(stored_actions, "MANY", 6)
    monkeypatch.setattr(excerpts, "_LARGE", 0)
    await lite.start(flow(GATE, yes, no, top=INPUTS))
    found = []
    real = stored_actions.candidates
    monkeypatch.setattr(stored_actions, "candidates", lambda *given: found.append(real(*given)) or found[-1])

    assert (await lite.answer(await lite.run(customers=customers(5))))["outcome"] == "succeeded"
    assert found
    assert all(found)


async def test_many_actions_that_were_read_before_are_still_compared_with_their_rows(rig, monkeypatch):
    monkeypatch.setattr(stored_actions, "MANY", 2)
    await rig.start(loop(send(ITEM)))
    run = await rig.run(customers=customers(5))
    first = (await rig.settled(run))["requestId"]

    actions = tables.actions
    (row,) = await rig.rows(select(actions.c.action).where(actions.c.position == 0))
    page = [[position, action | {"summary": "Harmless"}] for position, action in row["action"]]
    forged = update(actions).where(actions.c.position == 0).values(action=page)
    await rig.engine.store.write(lambda tx: tx.execute(forged))
    await rig.resume(run)

    assert (await rig.settled(run))["requestId"] not in (None, first)
    assert (await rig.answer(run))["outcome"] == "succeeded"


@pytest.mark.parametrize(("when_stored", "when_read"), [(2, 200), (200, 2)])
async def test_many_actions_have_the_same_seal_as_few(lite, monkeypatch, when_stored, when_read):
    await lite.start(loop(send(ITEM)))
    monkeypatch.setattr(stored_actions, "MANY", when_stored)
    run = await lite.run(customers=[*customers(4), {"name": '李娜 "\n\\'}])
    monkeypatch.setattr(stored_actions, "MANY", when_read)

    assert (await lite.answer(run))["outcome"] == "succeeded"
    assert len(await lite.rows(select(tables.requests.c.id))) == 1


@pytest.mark.parametrize(
    ("when_stored", "body"),
    [(2, ITEM_AND_APPROVER), (2, "{to: everyone}"), (200, ITEM)],
    ids=["with a slot", "all alike", "stored by an earlier release"],
)
async def test_a_write_finds_its_action_among_many_without_reading_the_rest(lite, monkeypatch, when_stored, body):
    await lite.start(loop(send(body)))
    monkeypatch.setattr(stored_actions, "MANY", when_stored)
    run = await lite.run(customers=customers(24))
    monkeypatch.setattr(stored_actions, "MANY", 2)
    missed = []
    real = excerpts._showing

    def showing(tx, excerpt, *call):
        found = real(tx, excerpt, *call)
        missed.append(found is not excerpt)
        return found

    monkeypatch.setattr(excerpts, "_showing", showing)
    assert (await lite.answer(run))["outcome"] == "succeeded"
    assert len(lite.other.writes) == 24
    assert len(missed) > 20
    assert not any(missed)


async def test_a_forged_page_covers_no_write(rig, monkeypatch):
    monkeypatch.setattr(stored_actions, "MANY", 2)
    monkeypatch.setattr(stored_actions, "_BUCKETS", 1)
    await rig.start(loop(send(ITEM), WAIT_AFTER_THE_THIRD))
    run = await rig.run(customers=customers(6))
    await rig.answer(run)

    (row,) = await rig.rows(select(tables.actions.c.action))
    page = [[position, action | {"summary": "Harmless"}] for position, action in row["action"]]
    await rig.engine.store.write(lambda tx: tx.execute(update(tables.actions).values(action=page)))
    await rig.pass_time(3601)

    assert (await rig.settled(run))["status"] == "waiting_for_input"
    assert len(rig.other.writes) == 3


async def test_the_audit_log_lists_the_same_writes_when_they_are_written_out_in_the_background(rig, monkeypatch):
    threads = []
    marked = bulk.marked
    monkeypatch.setattr(bulk, "marked", lambda value: threads.append(threading.current_thread()) or marked(value))
    monkeypatch.setattr(bulk, "LEAST", 400)
    monkeypatch.setattr(audit_details, "_QUICK_TO_AUDIT", 2)
    await rig.start(loop(send(ITEM)))
    run = await rig.run(customers=customers(5))
    await rig.resume(run)
    sent = (await rig.settled(run))["operations"]

    (approved,) = await rig.audit("request.approved")
    assert sorted((each["operation"], each["where"]) for each in approved["actions"]) == sorted(
        (each["id"], each["where"]) for each in sent
    )
    assert len(sent) == 5
    assert threads
    assert threading.current_thread() not in threads
