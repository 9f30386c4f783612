"""Conditions mean what they mean in Kibana, or are refused."""

import pytest

from nodgate_engine.expressions import ExpressionError, condition_reads, evaluate

CONTEXT = {
    "approved": False,
    "env": "prod",
    "n": 5,
    "id": 2**53 + 1,
    "digits": "90",
    "odd": "a*(b) or\n😀",
    "tags": ["eu", 3],
    "nothing": None,
    "steps": {"my step": {"output": {"0": "zero"}}},
    "seen": "2025-03-30T00:00:00.000Z",
    "now": "2025-03-31T14:05:09Z",
}


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (True, True),
        (" \n", False),
        ("env:prod\n  AND\n  n>=5\n", True),
        ("not not env: prod", True),
        ("env: (not dev and p*)", True),
        ("missing: not a", True),
        ("env: nothing", False),
        ('"env": prod', True),
        ("steps.my step.output.0: zero", True),
        (r"odd: a\*\(b\) \or\n\ud83d\ude00", True),
        (r'odd: "a*(b) or\n\ud83d\ude00"', True),
        ("odd: a*😀", True),
        ("env: pro*rod", False),
        ("env: *o*r*", False),
        ("approved: f*", True),
        ("approved < true", True),
        ("n: five", False),
        ("n < 1e1", True),
        ("id: 9007199254740992", False),
        ("tags: (eu and 3)", True),
        ("tags[-1]: 3", False),
        ("steps: x or steps > 1", False),
        ("digits > 10", True),
        ('digits > "1000"', True),
        ("seen: now-1d/d", True),
        ("seen: now/w", True),
        ("seen > now-2d and seen < now", True),
        ("seen > now/M and seen < now+1y/y", True),
        ('seen: "2025-01-30||+2M"', True),
        ("seen < now-{{ n }}h", True),
        ("{% if approved %}env: dev{% else %}env: prod{% endif %}", True),
        ("${{ missing.deeper }}", False),
    ],
)
def test_a_condition_answers(condition, expected):
    assert evaluate(condition, CONTEXT) is expected


def test_a_month_back_from_the_31st_is_the_end_of_february():
    assert evaluate("at: now-1M/d", {**CONTEXT, "at": "2025-02-28T00:00:00.000Z"})


def test_many_wildcards_do_not_backtrack():
    assert not evaluate("text: " + "*a" * 200 + "*b*", {"text": "a" * 100_000})


@pytest.mark.parametrize("condition", ["env: {{ given }}", 'env: "{{ given }}"', "env: {{ consts.given }}"])
@pytest.mark.parametrize("given", ["*", "x or n: 5", 'x" or env: "prod', "(prod)", "\\", "\x000\x00", "now"])
def test_a_templated_value_equals_only_itself(condition, given):
    context = {**CONTEXT, "given": given, "consts": {"given": given}}
    assert not evaluate(condition, context)
    assert evaluate(condition, {**context, "env": given})


def test_the_authors_wildcard_works_beside_a_templated_value():
    assert evaluate("env: {{ 'pr' }}*", CONTEXT)


@pytest.mark.parametrize("check", [condition_reads, lambda condition: evaluate(condition, CONTEXT)])
@pytest.mark.parametrize(
    ("condition", "advice"),
    [
        ("approved: True", "`approved: true`"),
        ("n: 5 or approved: (FALSE)", "`approved: false`"),
        ("not steps.gate.approved", "`steps.gate.approved: true`"),
        ("n == 5", "`n: 5`"),
        ("env != 'dev'", '`not env: "dev"`'),
        ('env == "dev"', "no == or !="),
        ("env: != dev", "not field: value"),
        ("env: dev || prod", "`or`"),
        ("!approved: true", "write `not`"),
        ("tags[0].n => 5", "not a field"),
        ("env: 'prod'", '`env: "prod"`'),
        ("env: dev or prod", "(a or prod)"),
        ("steps: { a: 1 }", "field.inner: value"),
        ("{{ n }} > 1", "field side"),
        ("{{ approved }}", "${{"),
        ("${{ approved }}\n", "no space or newline"),
        ("not(n: 5)", "space on each side"),
        ("n: 5 and", "not valid KQL"),
        ("a..b: 1", "not a path"),
        ("env: \x000\x00", "NUL"),
        (None, "is null"),
        (1, "a number"),
    ],
)
def test_a_trap_is_refused_with_the_right_spelling_on_loading_and_on_running(check, condition, advice):
    with pytest.raises(ExpressionError) as refusal:
        check(condition)
    assert advice in str(refusal.value)


@pytest.mark.parametrize(
    ("condition", "advice"),
    [
        ("approved: yes", "`approved: true`"),
        ("digits > 1000", "number as text"),
        ("not n > {{ missing }}", "printed nothing"),
        ("${{ nothing }}", "is null"),
        ("${{ tags }}", "a list"),
    ],
)
def test_a_trap_that_only_the_data_shows_is_refused_on_running(condition, advice):
    with pytest.raises(ExpressionError, match=advice):
        evaluate(condition, CONTEXT)
