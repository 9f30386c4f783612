"""A short seeded slice of the crash campaign, and what its checker makes of known evidence."""

from dataclasses import replace
from hashlib import sha256

import pytest

from chaos import plans, report
from chaos.checker import Breach, judge, judge_budgets
from chaos.faults import Fault
from chaos.guards import GUARDS
from chaos.jobs import AUTO_BUDGET, BUDGET, Job
from chaos.stage import run_stage
from chaos.world import NEWS, READERS, Write
from tests.support import needs

KILLS = {Fault.AIMED_KILL: 3, Fault.RANDOM_KILL: 1}


@pytest.mark.parametrize(
    ("database", "faults"),
    [("sqlite", {Fault.FULL_DISK: 1, Fault.CLOCK_JUMP: 1}), ("postgres", {Fault.DATABASE_CRASH: 1})],
)
async def test_the_promises_hold_while_gateways_are_killed(database, faults, tmp_path):
    if database == "postgres":
        needs.postgres_url()  # as a sign that PostgreSQL is installed: the campaign makes a cluster of its own
    result = await run_stage(plans.Plan(database, 21, KILLS | faults), 1, tmp_path)
    assert result.objections == []
    assert result.counts["acknowledged"] + result.counts["automatic"] + result.endings["refused by a budget"] == 21
    assert all(result.counts[each] for each in ("automatic", "folded", "outsiders"))
    assert result.counts["files"] or result.endings["in a case"]  # a kill may leave a bulletin in doubt
    assert result.counts["writes"] and result.endings["succeeded"] and result.endings["rejected"]
    assert result.counts[Fault.AIMED_KILL] + result.counts[Fault.RANDOM_KILL] == 4
    assert result.boundaries.total() == result.counts[Fault.AIMED_KILL] > 0
    assert "| Runs | 21 | 21 |" in report.summary([result])


async def test_the_checker_objects_to_a_gateway_that_ignores_rejections(tmp_path):
    result = await run_stage(replace(plans.trial("rejection"), runs=8, patience=30), 1, tmp_path)
    assert GUARDS["rejection"].breach in {objection.breach for objection in result.objections}


def _breaches(
    actions="reserve charge ship", *, said=None, undone=(), job=None, in_case=False, ledger="shop", **execution
):
    """Of an approved order that went well, but for these changes."""
    order = Job("job1", "order", True, 500, "once", "run_1", {"shop": 0}, acknowledged=True)
    writes = [Write("job1", action, "500", ledger, line) for line, action in enumerate(actions.split())]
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
        ({"job": {"leaks": ["GET /api/requests listed it"]}}, {Breach.CROSSED}),
        ({"ledger": "bank", "job": {"ledgers_at_tap": {"bank": 0}}}, {Breach.CROSSED}),
        ({"actions": "reserve ship"}, {Breach.FALSE_SUCCESS}),
        ({"actions": "reserve charge release", "undone": ["reserve"], **UNWOUND}, {Breach.FALSE_SUCCESS}),
        ({"said": {"ship": "failed"}, "outcome": None, "in_case": True}, {Breach.FALSE_FAILURE}),
        ({"outcome": "failed", "notUndone": ["ship"]}, {Breach.FALSE_FAILURE}),
    ],
)
def test_the_checker_names_each_breach_and_no_other(evidence, expected):
    assert _breaches(**evidence) == expected


@pytest.mark.parametrize(
    ("payments", "expected"),
    [
        ({"tapped": [BUDGET - AUTO_BUDGET], "automatic": [AUTO_BUDGET], "refused": [1]}, set()),
        ({"tapped": [BUDGET], "automatic": [1]}, {Breach.OVERSPENT}),
        ({"automatic": [AUTO_BUDGET, 1]}, {Breach.AUTO_OVERSPENT}),
        ({"automatic": [1, 1, 1]}, {Breach.AUTO_OVERSPENT}),
        ({"tapped": [BUDGET - 1], "refused": [1]}, {Breach.FALSE_FAILURE}),
    ],
)
def test_the_checker_adds_up_what_the_bank_paid(payments, expected):
    jobs = []
    for way, amounts in payments.items():
        for cents in amounts:
            job = Job(f"job{len(jobs)}", "payment", True, cents, "once", refused=way == "refused")
            jobs.append(replace(job, ledgers_at_tap={"bank": 0}) if way == "tapped" else job)
    writes = [Write(job.name, "charge", str(job.cents), "bank", 0) for job in jobs if not job.refused]
    assert {each.breach for each in judge_budgets(jobs, writes)} == expected


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda writes: writes, set()),
        (lambda writes: [*writes, writes[0]], {Breach.REPEATED}),
        (lambda writes: writes[1:], {Breach.FALSE_SUCCESS}),
        (lambda writes: [writes[0]._replace(content="job1 paragraph 0"), *writes[1:]], {Breach.UNAPPROVED}),
        (lambda writes: [*writes[:-1], writes[-1]._replace(line=0)], {Breach.UNAPPROVED}),
        (lambda writes: [*writes[:-1], writes[-1]._replace(content="another file")], {Breach.WRONG_FILE}),
    ],
    ids=["whole", "a paragraph twice", "one missing", "one altered", "a file before the tap", "another file"],
)
def test_the_checker_follows_each_part_of_a_bulletin(change, expected):
    job = Job("job1", "bulletin", True, 500, "once", "run_1", {NEWS: 1, READERS: 1})
    writes = []
    for ledger in (NEWS, READERS):
        writes += [
            Write("job1", f"paragraph {n} to {ledger}", text, ledger, 1) for n, text in enumerate(job.paragraphs)
        ]
        writes.append(Write("job1", f"file to {ledger}", job.figures, ledger, 2))
    record = {
        "outcome": "succeeded",
        "requests": [
            {"status": "approved", "votes": [], "files": [{"sha256": sha256(job.figures.encode()).hexdigest()}]}
        ],
        "operations": [{"status": "succeeded"}] * 4,
    }
    assert {each.breach for each in judge(job, change(writes), record, in_case=False)} == expected
