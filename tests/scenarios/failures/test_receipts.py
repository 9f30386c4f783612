"""A 202 is a receipt. The outcome comes from a lookup, from the other system, or from an operator."""

import pytest

from tests.scenarios.failures.kit import cancel, open_cases, outcome_of, reconcile, rested, the_case
from tests.support.flows import flow, post, written
from tests.support.rig import output_of

TWO_WRITES = flow(post("act"), post("next"))
RECEIPT = (202, {"id": "j1"}, {})


async def report(rig, outcome, key="bob", **body):
    operation = rig.other.writes[0].headers["Idempotency-Key"]
    return (await rig.call("POST", f"/api/operations/{operation}/outcome", {"outcome": outcome} | body, key=key)).status


@pytest.mark.parametrize(
    ("last", "outcome"), [({"state": "done"}, "succeeded"), ({"state": "failed"}, "failed"), (404, None)]
)
async def test_a_receipt_is_polled_and_never_sent_again(lite, last, outcome):
    lite.other.answer("/act", RECEIPT)
    lite.other.answer("/jobs/j1", {"state": "running"}, last)
    execution = await outcome_of(lite, flow(post("act", extra=reconcile("/jobs/{{ operation.receipt.data.id }}"))))

    assert (execution["outcome"], written(lite)) == (outcome, ["/act"])


async def test_a_reported_outcome_may_be_repeated_but_not_contradicted(rig):
    rig.other.answer("/act", RECEIPT)
    execution = await outcome_of(rig, TWO_WRITES)
    assert (execution["status"], written(rig)) == ("waiting", ["/act"])

    statuses = [await report(rig, outcome, result={"n": 1}) for outcome in ("succeeded", "succeeded", "failed")]
    execution = await rested(rig, execution["id"])
    assert (statuses, execution["outcome"], written(rig)) == ([200, 200, 409], "succeeded", ["/act", "/next"])
    assert output_of(execution, "act")["data"] == {"n": 1}


async def test_a_receipt_with_no_outcome_becomes_a_case_that_a_late_report_closes(lite):
    lite.other.answer("/act", RECEIPT)
    run = (await outcome_of(lite, TWO_WRITES))["id"]
    await lite.pass_time(3600)
    case = await the_case(lite)
    assert (case["errorClass"], "j1" in case["evidence"]["receipt"]) == ("unconfirmed", True)

    assert await report(lite, "succeeded") == 200
    assert ((await rested(lite, run))["outcome"], await open_cases(lite)) == ("succeeded", [])


async def test_only_a_reporting_key_or_an_operator_may_report(lite):
    lite.other.answer("/act", RECEIPT)
    lite.write_config(api_keys={"bank": {"key": lite.key("bank"), "scopes": ["report"], "connectors": "other"}})
    await outcome_of(lite, TWO_WRITES)

    assert [await report(lite, "succeeded", key) for key in ("agent", "cat", "bank")] == [403, 403, 200]


async def test_a_success_learnt_after_the_run_ended_is_listed_as_not_undone(lite):
    lite.other.answer("/act", RECEIPT)
    run = (await outcome_of(lite, TWO_WRITES))["id"]
    await cancel(lite, run)
    await report(lite, "succeeded")

    execution = await rested(lite, run)
    assert (execution["outcome"], execution["notUndone"], written(lite)) == ("cancelled", ["act"], ["/act"])
