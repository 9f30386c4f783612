"""No value can make a workflow's pattern hold the gateway."""

import pytest

from nodgate_engine.workflow import schemas
from tests.support.paths import DATA

ENDLESS, TEXT = "^(a|aa|a{1,3})+$", "a" * 80 + "!"


async def test_a_branch_name_that_an_ordinary_pattern_chokes_on_is_refused(lite):
    await lite.start((DATA / "slug-pattern.yaml").read_text(encoding="utf-8"))
    inputs = {"branch": "feature/customer-onboarding-dashboard-redesign-v2.1"}
    assert (await lite.call("POST", "/api/workflows/workflow/test/run", {"inputs": inputs})).status == 400
    await lite.run(branch="feature/dashboard")


@pytest.mark.parametrize(
    "schema",
    [
        {"properties": {TEXT: {"pattern": ENDLESS}}},
        {"propertyNames": {"not": {"pattern": ENDLESS}}},
        {"patternProperties": {ENDLESS: True}},
        {"additionalProperties": False, "patternProperties": {ENDLESS: True}},
    ],
)
def test_a_match_that_would_never_end_refuses_the_value(schema):
    assert "takes too long to match" in schemas.describe(schemas.problems(schema, {TEXT: TEXT}))


def test_slow_matches_share_one_time_limit():
    schema = {"properties": {"names": {"items": {"pattern": f"{ENDLESS}|!"}}}}
    slow = "a" * 18 + "!"  # it matches, after milliseconds

    assert "takes too long to match" in schemas.describe(schemas.problems(schema, {"names": [slow] * 1000}))
    assert schemas.problems(schema, {"names": [slow]}) == {}


def test_patterns_of_names_keep_their_meaning():
    schema = {
        "properties": {"id": {}},
        "patternProperties": {"^x-": {"type": "integer"}},
        "additionalProperties": False,
    }
    assert schemas.problems(schema, {"id": 1, "x-a": 2}) == {}
    assert list(schemas.problems(schema, {"x-a": "two"})) == ["x-a"]
    assert "'y'" in schemas.describe(schemas.problems(schema, {"x-a": 2, "y": 3}))
