"""Which writes are offset when a run fails, and in what order."""

import pytest

from tests.scenarios.failures.kit import cancel, obeyed, outcome_of, rested, the_case, undo
from tests.support.flows import GATE, flow, post, written
from tests.support.receiver import HANG
from tests.support.rig import eventually

FAIL = "- {name: stop, type: workflow.fail, with: {message: Stopped}}"


def three_writes(**ordering):
    return flow(*(post(name, extra=undo(name, ordering.get(name, ""))) for name in "abc"), FAIL)


@pytest.mark.parametrize(
    ("ordering", "order"),
    [({}, "cba"), ({"a": "priority: 5"}, "acb"), ({"a": "priority: 5, after: [b]", "c": "after: [a]"}, "bac")],
)
async def test_compensations_go_by_dependency_then_priority_then_in_reverse(lite, ordering, order):
    execution = await outcome_of(lite, three_writes(**ordering))

    assert (execution["outcome"], written(lite)[3:]) == ("compensated", [f"/undo-{name}" for name in order])
    assert len({each.headers["Idempotency-Key"] for each in lite.other.writes}) == 6


async def test_only_an_independent_compensation_runs_beside_another(lite):
    lite.other.answer("/undo-c", HANG)
    await lite.start(three_writes(a="independent: true"))
    run = await lite.run()
    await eventually(lambda: {"/undo-a", "/undo-c"} <= set(written(lite)))
    states = {each["stepId"]: each["status"] for each in (await lite.execution(run))["compensations"]}
    lite.other.release.set()

    assert (states["b"], (await rested(lite, run))["outcome"]) == ("registered", "compensated")


async def test_neither_a_refused_nor_an_unconfirmed_write_is_compensated(lite):
    lite.other.answer("/b", 500)
    lite.other.answer("/c", 400)
    steps = post("a", extra=undo("a")), post("b", extra=undo("b") + ", effect: {on-unknown: move-on}")
    execution = await outcome_of(lite, flow(*steps, post("c", extra=undo("c"))))

    assert (execution["outcome"], written(lite)[3:]) == ("failed", ["/undo-a"])


async def test_nothing_is_compensated_while_a_parallel_write_is_in_doubt(lite):
    lite.other.answer("/a", 500)
    lite.other.answer("/b", HANG)
    branches = f"[{{name: one, steps: [{post('a')[2:]}]}}, {{name: two, steps: [{post('b', extra=undo('b'))[2:]}]}}]"
    await lite.start(flow(f"- {{name: both, type: parallel, branches: {branches}}}"))
    run = await lite.run()
    await eventually(lambda: lite.audit("case.opened"))
    await eventually(lambda: "/b" in written(lite))
    await cancel(lite, run)
    lite.other.release.set()
    case = await the_case(lite)
    assert "/undo-b" not in written(lite)

    assert (await obeyed(lite, case, "resolve", outcome="failed", evidence="log 7"))["outcome"] == "compensated"


@pytest.mark.parametrize(
    "request_",
    [
        "path: '/items/{{ steps.a.output.data.id }}'",
        "path: '/items/{{ steps.first.output.data.id }}'",
        "path: /items, body: {id: '{{ steps.a.output.data.id }}'}",
    ],
)
async def test_a_compensation_with_its_id_missing_is_a_case_and_is_never_sent(lite, request_):
    handler = f"compensate: {{with: {{method: DELETE, {request_}}}}}"
    await outcome_of(lite, flow(post("first"), post("a", extra=handler), FAIL))

    case = await the_case(lite)
    assert (written(lite), case["errorClass"]) == (["/first", "/a"], "compensation-failed")
    assert "retry" not in case["commands"]


async def test_an_irreversible_step_is_marked_beforehand_and_reported_as_not_undone(lite):
    mail = post("mail", extra=undo("mail") + ", effect: {irreversible: true}")
    await lite.start(flow(GATE, mail, FAIL))
    run = await lite.run()
    card = await lite.slack_card()
    assert "Cannot be undone" in card.visible_text
    assert "a correction follows" in card.visible_text
    await lite.answer(run)

    execution = await rested(lite, run)
    assert (execution["outcome"], execution["notUndone"], written(lite)) == (
        "failed",
        ["mail"],
        ["/mail", "/undo-mail"],
    )
    assert "not undone; a correction followed" in card.visible_text


async def test_operators_and_those_a_compensation_names_hear_of_its_failure(lite):
    lite.other.answer("/undo-a", 400)
    await outcome_of(lite, flow(post("a", extra=undo("a", "notify: ['slack:C0OPS']")), FAIL))
    case = await the_case(lite)

    for inbox in (lite.slack.messages("U0BOB"), lite.wecom.inbox("Bob"), lite.slack.messages("C0OPS")):
        assert [case["id"] in message.visible_text for message in inbox] == [True]
    assert lite.slack.messages("U0CAT") == []
