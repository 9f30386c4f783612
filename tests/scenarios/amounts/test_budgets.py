"""No period sees more asked for, or sent, than a caller's budget."""

from decimal import Decimal

from tests.scenarios.amounts.kit import (
    DAY,
    DOLLARS,
    GATE,
    INPUTS,
    PAY,
    PAY_STEP,
    amend,
    approved,
    ask_for,
    cancel,
    claim,
    daily,
    opened,
    paying,
    used,
    vote,
)
from tests.scenarios.config.edits import lift, pause, reload
from tests.scenarios.direct.kit import state_of
from tests.support.flows import flow, post, written
from tests.support.receiver import LOSE_REPLY

HUNDRED = paying(budget=daily(100))
WAIT = "- {name: rest, type: wait, with: {duration: 1h}}"


async def test_a_request_past_the_budget_is_told_what_is_left(lite):
    await lite.start(policies=paying(budget=daily(10_000), amount_format=DOLLARS))
    await opened(lite, 6000)
    held = await ask_for(lite, 4001)
    await approved(lite, 3000)

    spent = await ask_for(lite, 1001)
    never = await ask_for(lite, 10_001)

    assert (held.status, spent.status, never.status) == (403, 403, 403)
    assert "$40.00 is left of $100.00 for each 1d; open requests hold the rest" in held.body["message"]
    assert "it is for $10.01, and $10.00 is left of $100.00 for each 1d; more frees up at 20" in spent.body["message"]
    assert "it can never fit" in never.body["message"]


async def test_a_workflow_past_the_budget_is_refused_as_it_starts(lite):
    await lite.start(PAY, policies=HUNDRED)

    answer = await lite.call("POST", "/api/workflows/workflow/test/run", {"inputs": {"cents": 101}})

    assert (answer.status, await lite.audit("run.started")) == (403, [])


async def test_each_caller_has_a_budget_of_its_own(lite):
    await lite.start(policies=HUNDRED)
    await opened(lite, 100)

    assert [(await ask_for(lite, 100, key=key)).status for key in ("agent", "cat")] == [403, 201]


async def test_sums_are_exact(rig):
    await rig.start(policies=paying(budget=daily(0.3)))
    assert [(await ask_for(rig, cents)).status for cents in (0.1, 0.2, 1e-40)] == [201, 201, 403]

    await reload(rig, policies=paying(budget=daily(10**40 + 1)))
    assert [(await ask_for(rig, cents)).status for cents in (10**40, 1, 0.7)] == [201, 403, 201]


async def test_a_request_that_ends_unsent_gives_its_share_back(rig):
    await rig.start(PAY, policies=HUNDRED)

    await vote(rig, await opened(rig, 100), approved=False)
    await cancel(rig, await rig.run(cents=100))
    for approval in (await opened(rig, 50), await approved(rig, 50)):
        assert (await rig.call("POST", f"/api/approvals/{approval['id']}/cancel")).status == 200
    await opened(rig, 50, timeout="1m")
    await approved(rig, 50, timeout="1m")
    assert await used(rig) == 100
    await rig.pass_time(61)

    assert await used(rig) == 0


async def test_a_run_that_is_cancelled_before_its_write_gives_its_share_back(lite):
    await lite.start(flow(GATE, WAIT, PAY_STEP, top=INPUTS), policies=HUNDRED)
    run = await lite.run(cents=100)
    await lite.answer(run)

    await cancel(lite, run)

    assert await used(lite) == 0


async def test_what_was_or_may_have_been_sent_is_never_given_back(lite):
    lite.write_workflows(yes_only=flow(GATE, WAIT, top=INPUTS))
    await lite.start(flow(GATE, PAY_STEP, WAIT, top=INPUTS), policies=HUNDRED)
    lite.other.answer("/pay", 200, LOSE_REPLY)

    for name, cents in (("test", 1), ("test", 10), ("yes_only", 20)):
        run = await lite.run(name, cents=cents)
        await lite.answer(run)
        await cancel(lite, run)
    approval = await approved(lite, 40)
    await claim(lite, approval)
    reported = await lite.call("POST", f"/api/approvals/{approval['id']}/outcome", {"outcome": "failed"})

    assert (reported.status, await used(lite)) == (200, 71)


async def test_the_period_slides(lite):
    await lite.start(policies=HUNDRED)
    await claim(lite, await approved(lite, 60))
    await lite.pass_time(DAY / 2)
    await claim(lite, await approved(lite, 40))

    await lite.pass_time(DAY / 2 + 1)

    assert [(await ask_for(lite, cents)).status for cents in (61, 60)] == [403, 201]


async def test_a_request_holds_its_share_for_as_long_as_it_is_open(lite):
    await lite.start(policies=HUNDRED)
    approval = await opened(lite, 100)

    await lite.pass_time(2 * DAY)
    assert (await ask_for(lite, 1)).status == 403
    await vote(lite, approval)
    assert (await ask_for(lite, 1)).status == 403


async def test_approvals_cannot_be_saved_up_to_be_claimed_together(lite):
    await lite.start(policies=HUNDRED)
    saved = await approved(lite, 100)
    await lite.pass_time(DAY + 1)
    fresh = await approved(lite, 100)

    refused = await claim(lite, saved)

    assert (refused.status, (await claim(lite, fresh)).status) == (409, 200)
    assert "past its caller's budget" in refused.body["message"]


async def test_a_late_claim_counts_from_when_it_is_made(lite):
    await lite.start(policies=HUNDRED)
    approval = await approved(lite, 100)
    await lite.pass_time(DAY - 60)

    assert (await claim(lite, approval)).status == 200
    await lite.pass_time(120)

    assert (await ask_for(lite, 1)).status == 403


async def test_a_lowered_budget_lets_out_only_what_fits(lite):
    await lite.start(PAY, policies=HUNDRED)
    await pause(lite)
    runs = [await lite.run(cents=30) for _ in range(3)]
    for run in runs:
        await lite.answer(run)

    await reload(lite, policies=paying(budget=daily(60)))
    await lift(lite)

    errors = [(await lite.finished(run))["error"] for run in runs]
    assert (written(lite), [error["type"] for error in errors if error]) == (["/pay"] * 2, ["BudgetError"])


async def test_a_new_budget_counts_what_was_spent_before_it(lite):
    await lite.start(policies=paying())
    await claim(lite, await approved(lite, 100))

    await reload(lite, policies=HUNDRED)

    assert (await ask_for(lite, 1)).status == 403


async def test_a_retry_with_the_same_key_spends_once(lite):
    await lite.start(policies=HUNDRED)

    answers = [await ask_for(lite, 100, headers={"Idempotency-Key": "one"}) for _ in range(2)]

    assert (answers[0].body["id"], await used(lite)) == (answers[1].body["id"], 100)


async def test_an_amendment_moves_the_share(lite):
    await lite.start(PAY, policies=HUNDRED)
    run = await lite.run(cents=70)

    assert ((await amend(lite, run, 90.5)).status, await used(lite)) == (200, Decimal("90.5"))
    assert ((await amend(lite, run, 101)).status, await used(lite)) == (403, Decimal("90.5"))
    assert (await lite.answer(run))["outcome"] == "succeeded"


async def test_a_revision_moves_the_share(lite):
    await lite.start(policies=HUNDRED)
    first = await opened(lite, 70)

    refused = [(await ask_for(lite, cents, revises=first["id"])).status for cents in (101, -1)]
    await opened(lite, 90, revises=first["id"])

    assert (refused, await used(lite)) == ([403, 400], 90)


async def test_asking_again_after_a_write_keeps_that_share_once(lite):
    steps = flow(GATE, PAY_STEP, WAIT, post("thank"), top=INPUTS)
    await lite.start(steps, policies=paying(budget=daily(100), valid_for="10m"))
    run = await lite.run(cents=100)
    await lite.answer(run)

    await lite.pass_time(3601)
    assert ((await lite.execution(run))["status"], await used(lite)) == ("waiting_for_input", 100)
    await lite.answer(run, approved=False)

    assert (written(lite), await used(lite)) == (["/pay"], 100)


async def test_a_child_counts_against_the_caller_of_its_parent(lite):
    lite.write_workflows(child=PAY)
    call = "- {name: call, type: workflow.execute, with: {workflow-id: child, inputs: {cents: 60}}}"
    await lite.start(flow(call), policies=paying(budget=daily(100), mode="auto"))

    outcomes = [(await lite.finished(await lite.run()))["outcome"] for _ in range(2)]

    assert (outcomes, written(lite), await used(lite)) == (["succeeded", "failed"], ["/pay"], 60)


async def test_past_the_automatic_amount_people_decide(lite):
    await lite.start(policies=paying(mode="auto", auto_budget=daily(100)))

    statuses = [(await opened(lite, cents))["status"] for cents in (60, 41, 40)]
    await lite.pass_time(DAY + 1)

    assert statuses == ["approved", "pending", "approved"]
    assert (await opened(lite, 100))["status"] == "approved"


async def test_an_automatic_count_needs_no_amount(lite):
    await lite.start(policies={"default": {"mode": "auto", "auto_budget": {"count": 2, "per": "1d"}}})

    assert [(await opened(lite, 1))["status"] for _ in range(3)] == ["approved", "approved", "pending"]


async def test_what_people_approve_leaves_the_automatic_budget_alone(lite):
    await lite.start(policies=paying(mode="auto", auto_budget=daily(100)))

    assert (await claim(lite, await approved(lite, 500))).status == 200
    assert (await opened(lite, 100))["status"] == "approved"


async def test_an_automatic_approval_past_a_lowered_budget_goes_to_people(lite):
    await lite.start(policies=paying(mode="auto", auto_budget=daily(100)))
    approval = await opened(lite, 100)

    await reload(lite, policies=paying(auto_budget=daily(50)))

    assert (await claim(lite, approval)).status == 409
    successor = (await state_of(lite, approval["id"]))["supersededBy"]
    assert (await state_of(lite, successor))["status"] == "pending"
