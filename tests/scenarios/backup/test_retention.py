"""Old runs lose their payloads, and nothing that rests on them breaks."""

import pytest

from nodgate_bot.config import load_config
from nodgate_engine import audit
from nodgate_engine.approvals import queries
from nodgate_engine.jobs import rate_limits
from nodgate_engine.store import tables
from nodgate_engine.workflow.document import BadFile
from tests.scenarios.backup.kit import done
from tests.scenarios.console.kit import signed_in
from tests.scenarios.direct.kit import ask, decide
from tests.scenarios.failures.kit import cancel, obeyed, rest, the_case, undo
from tests.scenarios.integrations.kit import WHSEC
from tests.support.flows import GATE, PAYMENT, flow, post, written
from tests.support.receiver import LOSE_REPLY

DAY = 86400
SECRET = "PAYLOAD机密"
PATIENT_GATE = GATE.replace("with:", "timeout: 30d, with:")


async def tables_holding(rig, text):
    return [name for name, table in tables.metadata.tables.items() if text in str(await rig.rows(table.select()))]


async def pruned(rig, *runs):
    return [bool((await rig.execution(run))["prunedAt"]) for run in runs]


async def test_payloads_go_while_the_chain_proofs_statistics_and_every_reader_hold(rig):
    rig.other.answer("/order", {"cents": 4200, "buyer": SECRET})
    rig.other.answer("/pay", (500, {"why": SECRET}, {}))
    await rig.start(PAYMENT + f"    {undo('pay')}\n", retention="1d", server={"public_url": "https://gate.example"})
    body, once = {"inputs": {"memo": SECRET}, "metadata": {"m": SECRET}}, {"Idempotency-Key": "once"}
    start = ("POST", "/api/workflows/workflow/test/run", body)
    run = (await rig.call(*start, headers=once)).body["workflowExecutionId"]
    await rig.settle()
    await rig.call("POST", f"/api/workflows/executions/{run}/amend", {"inputs": {"memo": SECRET + "2"}})
    request = (await rig.answer(run, approved=True, notes=SECRET))["requests"][-1]["id"]
    case = await the_case(rig)
    await obeyed(rig, case, "resolve", outcome="succeeded", evidence=SECRET, result={"d": SECRET})
    action, key = {"name": "refund", "arguments": {"who": SECRET}}, {"Idempotency-Key": "direct"}
    await ask(rig, action, headers=key, message=SECRET)
    approval = await decide(rig, notes=SECRET)
    await rig.call("POST", f"/api/approvals/{approval}/claim", {"action": action})
    await rig.call("POST", f"/api/approvals/{approval}/outcome", {"outcome": "succeeded", "result": SECRET})

    async def lasting():
        tallies = await rig.engine.store.read(lambda tx: queries.tallies(tx, rig.engine.config.rules, 0))
        return (await rig.call("GET", f"/api/requests/{request}/proof")).body["proof"], tallies[0].approval_rate

    before = await lasting()
    await rig.pass_time(DAY - 600)
    assert await pruned(rig, run) == [False]
    await rig.pass_time(7200)

    assert await tables_holding(rig, SECRET) == ["audit"]
    assert (await rig.engine.store.read(audit.verify)).bad_entry is None
    assert await lasting() == before
    assert (await rig.call(*start, headers=once)).body["workflowExecutionId"] == run
    again = (await ask(rig, action, headers=key, message=SECRET)).body
    assert (again["id"], again["outcome"], again["result"]) == (approval, "succeeded", None)
    assert again["prunedAt"]
    assert (await rig.call("POST", f"/api/approvals/{approval}/claim", {"action": action})).status == 409
    assert "[pruned]" in (await rig.call("GET", f"/api/cases/{case['id']}")).body["evidence"]["request"]
    assert "Pruned " in await done(rig, "show", run)
    await rig.start(server={"public_url": None})
    browser = await signed_in(rig, "ann")
    for page in ("/runs", f"/runs/{run}", f"/requests/{request}", f"/requests/{approval}", f"/cases/{case['id']}"):
        answer = await browser.get(page)
        assert (answer.status, "pruned" in answer.words) == (200, True), page
    assert len(await rig.audit("run.pruned")) == 2


async def test_a_large_input_which_is_stored_apart_goes_too(rig):
    await rig.start(flow(post("act")), retention="1d")
    await rig.finished(await rig.run(items=[f"{SECRET} {n}" for n in range(5000)]))
    assert "run_values" in await tables_holding(rig, SECRET)

    await rig.pass_time(2 * DAY)

    assert await tables_holding(rig, SECRET) == []


async def test_a_live_run_an_open_case_and_a_live_childs_parent_are_kept_and_block_no_other(lite):
    launch = "- {name: launch, type: workflow.executeAsync, with: {workflow-id: child}}"
    lite.write_workflows(child=flow(PATIENT_GATE, post("late")), parent=flow(launch), lost=flow(post("lost")))
    lite.other.answer("/lost", LOSE_REPLY)
    await lite.start(flow(post("act")), retention="1d")
    parent, lost = await lite.run("parent"), await lite.run("lost")
    case = await the_case(lite)
    await cancel(lite, lost)
    await lite.finished(lost)
    for _ in range(20):  # so that the runs which are kept fill more than a batch
        await lite.finished(await lite.run("parent"))
    plain = [(await lite.finished(await lite.run()))["id"] for _ in range(3)]
    child = min(row["id"] for row in await lite.rows(tables.runs.select()) if row["workflow_id"] == "child")

    await lite.pass_time(2 * DAY)
    assert await pruned(lite, parent, lost, child, *plain) == [False] * 3 + [True] * 3

    assert ((await lite.answer(child))["outcome"], written(lite)[-1]) == ("succeeded", "/late")
    await obeyed(lite, case, "resolve", outcome="succeeded", evidence="In the ledger")
    await lite.pass_time(3601)
    assert await pruned(lite, parent, lost, child) == [True, True, False]


async def test_events_that_were_never_delivered_go_too_and_a_late_report_stores_nothing(lite):
    lite.other.answer("/events", 500)
    lite.other.answer("/act", LOSE_REPLY)
    source = flow(post("act", extra="effect: {on-unknown: move-on}"))
    await lite.start(source, retention="1d", receivers={"r": {"url": f"{lite.other.url}/events", "secret": WHSEC}})
    (operation,) = (await lite.settled(await lite.run()))["operations"]
    assert await lite.rows(tables.outbox.select())

    await lite.pass_time(2 * DAY)

    assert await lite.rows(tables.outbox.select()) == []
    report = {"outcome": "succeeded", "result": SECRET}
    assert (await lite.call("POST", f"/api/operations/{operation['id']}/outcome", report, key="bob")).status == 409


async def test_nothing_is_pruned_by_default_but_stale_rate_windows_go(rig):
    await rig.start(flow(post("act")))
    run = await rig.run()
    await rig.engine.store.write(lambda tx: rate_limits.reserve(tx, "old", [(1, 60.0)]))
    await rig.pass_time(900 * DAY)
    await rig.engine.store.write(lambda tx: rate_limits.reserve(tx, "new", [(1, 60.0)]))

    await rig.start()
    await rest(rig)

    assert await pruned(rig, run) == [False]
    assert [row["name"] for row in await rig.rows(tables.windows.select())] == ["new"]


async def test_minutes_mistaken_for_months_are_refused(lite):
    with pytest.raises(BadFile, match="at least a day"):
        load_config(lite.write_config(retention="6m"))
