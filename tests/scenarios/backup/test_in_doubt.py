"""Each kind of unfinished work, when the original has gone on with it after the snapshot."""

from tests.scenarios.backup.kit import back_up, keys_sent, lift, pause, restore
from tests.scenarios.direct.kit import REFUND, ask, decide, state_of
from tests.scenarios.failures.kit import approve, cancel, give, obeyed, open_cases, reconcile, rested, the_case, undo
from tests.support.flows import GATE, GATED_WRITE, flow, post, written

IDEMPOTENT = {"other": {"idempotent": True}}


async def test_people_are_asked_again_and_told_why_and_a_write_that_was_never_made_can_be_sent(lite):
    await lite.start(GATED_WRITE)
    run, old = await lite.run(), await lite.slack_card()
    await lite.settle()
    file = await back_up(lite)

    await restore(lite, file)
    await lift(lite)
    await lite.slack.tap("U0BOB", old, "approve", stale=True)
    assert [each["status"] for each in (await lite.settled(run))["requests"]] == ["superseded", "pending"]
    assert "may already have been decided and carried out" in str((await lite.slack_card(index=1)).blocks)
    await approve(lite, run)

    case = await the_case(lite)
    assert "restored from a backup" in case["operation"]["problem"]
    assert ((await give(lite, case, "retry")).status, written(lite)) == (400, [])
    assert (await obeyed(lite, case, "retry", reason="Not in the ledger"))["outcome"] == "succeeded"
    assert written(lite) == ["/act"]


async def test_a_pending_write_is_looked_up_and_sent_only_if_it_is_absent(lite):
    lookup = reconcile("/status/{{ execution.id }}")
    await lite.start(flow(post("act", extra=lookup)))
    await pause(lite)
    made, not_made = await lite.run(), await lite.run()
    file = await back_up(lite)
    await cancel(lite, not_made)
    await lift(lite)
    lite.other.answer(f"/status/{made}", {"state": "done"})
    lite.other.answer(f"/status/{not_made}", 404)

    await restore(lite, file)
    await lift(lite)

    assert [(await lite.execution(run))["outcome"] for run in (made, not_made)] == ["succeeded"] * 2
    assert list(keys_sent(lite, "/act").values()) == [1, 1]


async def test_an_edit_changes_the_key_so_an_idempotent_connector_is_no_longer_trusted(lite):
    source = flow(GATE, post("act", '{n: "${{ inputs.n }}"}'), top="inputs: [{name: n, type: number}]")
    await lite.start(source, connectors=IDEMPOTENT)
    run = await lite.run(n=1)
    file = await back_up(lite)
    await lite.answer(run)

    await restore(lite, file)
    await lift(lite)
    assert (await lite.call("POST", f"/api/workflows/executions/{run}/amend", {"inputs": {"n": 2}})).status == 200
    await approve(lite, run)

    assert ((await the_case(lite))["errorClass"], written(lite)) == ("unknown", ["/act"])


async def test_a_run_that_the_original_finished_is_not_undone_without_a_person(lite):
    await lite.start(flow(post("hold", extra=undo("hold")), GATE), connectors=IDEMPOTENT)
    run = await lite.run()
    await lite.settle()
    file = await back_up(lite)
    await lite.answer(run)

    await restore(lite, file)
    await lift(lite)
    await cancel(lite, run)

    assert ((await the_case(lite))["errorClass"], written(lite)) == ("compensation-unknown", ["/hold"])


async def test_a_held_failure_that_the_original_retried_needs_an_operators_word(lite):
    lite.other.answer("/act", 400, 200)
    await lite.start(flow(post("act", extra="on-failure: {hold: true}")))
    await lite.run()
    case, file = await the_case(lite), await back_up(lite)
    await obeyed(lite, case, "retry")

    await restore(lite, file)
    await lift(lite)

    assert ((await give(lite, await the_case(lite), "retry")).status, written(lite)) == (400, ["/act"] * 2)


async def test_a_direct_approval_is_not_claimed_twice_and_its_caller_or_an_operator_settles_it(lite):
    await lite.start()
    used = (await ask(lite)).body["id"]
    await decide(lite)
    waiting = (await ask(lite)).body["id"]
    file = await back_up(lite)

    async def claim(approval):
        return await lite.call("POST", f"/api/approvals/{approval}/claim", {"action": REFUND})

    assert (await claim(used)).status == 200
    await restore(lite, file)
    await lift(lite)
    again = await decide(lite)

    assert (await state_of(lite, waiting))["supersededBy"] == again
    assert [(await claim(each)).body["reason"] for each in (used, again)] == ["claimed"] * 2
    assert (await lite.call("POST", f"/api/approvals/{used}/outcome", {"outcome": "succeeded"})).status == 200
    await obeyed(lite, await the_case(lite), "retry", reason="The agent is still waiting")
    assert [(await claim(again)).status for _ in range(2)] == [200, 409]


async def test_a_schedule_that_fell_due_since_the_backup_is_not_fired_again(lite):
    await lite.start(flow(post("act")).replace("type: manual", "type: scheduled, with: {every: 1h}"))
    file = await back_up(lite)
    await lite.pass_time(3601)

    await restore(lite, file)
    await lift(lite)
    assert written(lite) == ["/act"]
    await lite.pass_time(3601)
    assert written(lite) == ["/act"] * 2


async def test_a_gateway_that_is_moved_to_postgresql_goes_on_with_its_cards_once_unpaused(spare_postgres, lite):
    await lite.start(GATED_WRITE)
    run, card = await lite.run(), await lite.slack_card()
    await lite.settle()
    await lite.stop()

    await restore(lite, await back_up(lite), "--moved", into=spare_postgres)
    await lite.slack.tap("U0BOB", card, "approve")
    await lite.settle()
    assert written(lite) == []
    await lift(lite)

    assert ((await rested(lite, run))["outcome"], await open_cases(lite)) == ("succeeded", [])
    assert [entry["moved"] for entry in await lite.audit("backup.restored")] == [True]
