"""The dialect's conformance tables."""

import json

import pytest

from nodgate_engine.expressions import ExpressionError, evaluate, render
from tests.support.paths import DATA

REFUSED_QUIRKS = {"c08", "c09", "c15", "c34", "c51", "c52", "c53", "c54", "c58", "c59"}
MAP_PRINTED_AS_JSON = {"t07": '{"k":1}'}


def cases(name):
    return [pytest.param(case, id=case["id"]) for case in json.loads((DATA / name).read_text("utf-8"))]


@pytest.mark.parametrize("case", cases("conditions.json"))
def test_a_condition_gives_kibanas_answer_or_is_a_refused_quirk(case):
    if case.get("error") or (case.get("quirk") and case["id"] in REFUSED_QUIRKS):
        with pytest.raises(ExpressionError):
            evaluate(case["condition"], case["context"])
    else:
        assert evaluate(case["condition"], case["context"]) is case["expected"]


@pytest.mark.parametrize("case", cases("templates.json"))
def test_a_template_gives_kibanas_result(case):
    if case.get("error"):
        with pytest.raises(ExpressionError):
            render(case["template"], case["context"])
    else:
        expected = MAP_PRINTED_AS_JSON.get(case["id"], case["expected"])
        # As JSON text, 1, 1.0 and true all differ.
        assert json.dumps(render(case["template"], case["context"])) == json.dumps(expected)
