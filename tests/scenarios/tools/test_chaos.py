"""A short seeded slice of the crash campaign, and what its checker makes of known evidence."""

from dataclasses import replace

import pytest

from chaos import plans, report
from chaos.checker import Breach, judge
from chaos.faults import Fault
from chaos.guards import GUARDS
from chaos.jobs import Job
from chaos.stage import run_stage
from chaos.world import Write
from tests.support import needs

KILLS = {Fault.AIMED_KILL: 3, Fault.RANDOM_KILL: 1}


@pytest.mark.parametrize(
    ("database", "faults"),
    [("sqlite", {Fault.FULL_DISK: 1, Fault.CLOCK_JUMP: 1}), ("postgres", {Fault.DATABASE_CRASH: 1})],
)
async def test_the_promises_hold_while_gateways_are_killed(database, faults, tmp_path):
    if database == "postgres":
        needs.postgres_url()  # as a sign that PostgreSQL is installed: the campaign makes a cluster of its own
    result = await run_stage(plans.Plan(database, 30, KILLS | faults), 1, tmp_path)
    assert result.objections == []
    assert result.counts["acknowledged"] == 30
    assert result.counts["writes"] and result.endings["succeeded"] and result.endings["rejected"]
    assert result.counts[Fault.AIMED_KILL] + result.counts[Fault.RANDOM_KILL] == 4
    assert result.boundaries.total() == result.counts[Fault.AIMED_KILL] > 0
    assert "| Runs | 30 | 30 |" in report.summary([result])


async def test_the_checker_objects_to_a_gateway_that_ignores_rejections(tmp_path):
    result = await run_stage(replace(plans.trial("rejection"), patience=30), 1, tmp_path)
    assert GUARDS["rejection"].breach in {objection.breach for objection in result.objections}


def _breaches(actions="reserve charge ship", *, said=None, undone=(), job=None, in_case=False, **execution):
    """Of an approved order that went well, but for these changes."""
    order = Job("job1", "order", True, 500, "once", "run_1", {"shop": 0}, acknowledged=True)
    writes = [Write("job1", action, "500", "shop", line) for line, action in enumerate(actions.split())]
    steps = dict.fromkeys(("reserve", "charge", "ship"), "succeeded") | (said or {})
    record = {
        "status": "running",
        "outcome": "succeeded",
        "notUndone": [],
        "requests": [{"status": "approved", "votes": [{"by": "ann", "approved": True}]}],
        "operations": [{"stepId": step, "method": "POST", "status": status} for step, status in steps.items()],
        "compensations": [{"stepId": step, "status": "succeeded"} for step in undone],
    }
    return {each.breach for each in judge(replace(order, **job or {}), writes, record | execution, in_case=in_case)}


UNWOUND = {"said": {"ship": "failed"}, "outcome": "compensated"}


@pytest.mark.parametrize(
    ("evidence", "expected"),
    [
        ({}, set()),
        ({"actions": "reserve charge refund release", "undone": ["charge", "reserve"], **UNWOUND}, set()),
        ({"said": {"ship": "unknown"}, "outcome": None, "in_case": True}, set()),
        ({"said": {"ship": "unknown"}, "outcome": None}, {Breach.UNFINISHED}),
        ({"requests": [{"status": "pending", "votes": []}]}, {Breach.LOST}),
        ({"job": {"ledgers_at_tap": {"shop": 1}}}, {Breach.UNAPPROVED}),
        ({"job": {"cents": 499}}, {Breach.UNAPPROVED}),
        ({"actions": "reserve charge charge ship"}, {Breach.REPEATED}),
        ({"actions": "reserve ship"}, {Breach.FALSE_SUCCESS}),
        ({"actions": "reserve charge release", "undone": ["reserve"], **UNWOUND}, {Breach.FALSE_SUCCESS}),
        ({"said": {"ship": "failed"}, "outcome": None, "in_case": True}, {Breach.FALSE_FAILURE}),
        ({"outcome": "failed", "notUndone": ["ship"]}, {Breach.FALSE_FAILURE}),
    ],
)
def test_the_checker_names_each_breach_and_no_other(evidence, expected):
    assert _breaches(**evidence) == expected
