"""A caller cannot get past a policy's comparison by choosing a value's type."""

import json

import pytest

from nodgate_engine.expressions import ExpressionError, evaluate, evaluate_strict
from tests.scenarios.direct.kit import ask
from tests.support.flows import GATE, GATED_WRITE, flow, post, written

DODGES = [" 20_000", "20000", "90", "", None, True, [1, 20000], [1], {"value": 20000}]
LARGE = {
    "policies": {"large": {"approvers": ["ann"]}, "other": {"approvers": ["cat"]}},
    "routing": [
        {"when": "inputs.x: * and inputs.x: 1", "policy": "other"},
        {"when": "inputs.cents > 10000", "policy": "large"},
    ],
}
REFUSAL = "routing rule 2 cannot be applied: `inputs.cents` is text but is compared with a number; make it a JSON"


@pytest.mark.parametrize(
    "condition",
    [
        "name: refund and cents <= 10000",
        'name: refund and not cents > "{{ limit }}"',
        "(name: other and note > 1) or (name: refund and cents <= 10000)",
        "${{ name == 'refund' and limit >= cents }}",
        "{% if name == 'refund' and cents <= 10000 %}name: *{% endif %}",
    ],
)
def test_a_value_that_is_no_number_is_refused_only_where_it_makes_a_difference(condition):
    context = {"name": "refund", "limit": 10000, "note": "text"}
    assert [evaluate_strict(condition, context | {"cents": cents}) for cents in (0.5, 10000, 10001)] == [
        True,
        True,
        False,
    ]
    with pytest.raises(ExpressionError, match=r"^`cents` is missing"):
        evaluate_strict(condition, context)
    for cents in DODGES:
        with pytest.raises(ExpressionError, match=r"^`cents` is .* make it a JSON number"):
            evaluate_strict(condition, context | {"cents": cents})
        assert evaluate_strict(condition, context | {"cents": cents, "name": "ship"}) is False


def test_a_printed_bound_must_be_a_number_but_dates_and_a_workflows_conditions_are_left_alone():
    with pytest.raises(ExpressionError, match="the bound of `limit` is text"):
        evaluate_strict("limit >= {{ cents }}", {"limit": 10000, "cents": "20_000"})
    assert evaluate_strict("due < now", {"due": "2020-01-01T00:00:00Z"})
    assert evaluate("cents <= 10000", {"cents": [1, 20000]})
    assert evaluate("${{ cents <= 10000 }}", {"cents": None})


async def test_routing_refuses_a_gate_and_a_direct_approval_and_explain_says_so(lite):
    lite.write_workflows(skipped=flow('- {name: review, type: waitForApproval, if: "inputs.ask: true"}'))
    await lite.start(GATED_WRITE, **LARGE)
    dodge = {"cents": " 20_000"}

    error = (await lite.finished(await lite.run(**dodge)))["error"]
    direct = await ask(lite, {"name": "refund", "arguments": dodge})
    code, _, said = await lite.cli("policy", "explain", "test", "--inputs", json.dumps(dodge))

    assert (error["type"], direct.status, code, written(lite)) == ("PolicyError", 400, 1, [])
    assert all(REFUSAL in text for text in (error["message"], direct.body["message"], said))
    assert (await lite.cli("policy", "explain", "skipped", "--inputs", json.dumps(dodge)))[0] == 0


async def test_routing_refuses_an_edit_and_the_request_lives_on_even_if_its_gate_has_a_fallback(lite):
    fallback = "on-failure: {fallback: [{name: second, type: waitForApproval, with: {policy: other}}]}"
    await lite.start(flow(f"{GATE[:-1]}, {fallback}}}", post("act")), **LARGE)
    run = await lite.run(cents=5)
    request = (await lite.settled(run))["requestId"]

    edit = await lite.call("POST", f"/api/workflows/executions/{run}/amend", {"inputs": {"cents": " 20_000"}})

    assert edit.status == 409
    assert REFUSAL in edit.body["message"]
    assert (await lite.settled(run))["requestId"] == request


async def test_auto_when_sends_it_to_people(lite):
    await lite.start(policies={"default": {"mode": "auto", "auto_when": "action.arguments.cents <= 10000"}})
    answers = [await ask(lite, {"name": "refund", "arguments": {"cents": cents}}) for cents in (1, [1, 20000])]

    assert [each.body["status"] for each in answers] == ["approved", "pending"]
