"""What a template or a condition reads is known without running it."""

import pytest

from nodgate_engine.expressions import (
    ExpressionError,
    Pending,
    condition_reads,
    lookup,
    parse_path,
    template_reads,
)


def paths(*texts):
    return frozenset(map(parse_path, texts))


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"{{ key }}": ["{{ a.b[0] | default: c['x.y'] }}", 1, "plain"]}, ["a.b.0", "c['x.y']"]),
        ("${{ steps[inputs.name].output }}", ["steps", "inputs.name"]),
        ("{% assign x = a.b %}{% capture y %}{{ c }}{% endcapture %}{{ x.d }}{{ y }}", ["a.b", "c"]),
        ("{% for v in a limit: b %}{{ v.c }}{{ forloop.index }}{% endfor %}{{ v.d }}", ["a", "b", "v.d"]),
        ("{% case a %}{% when b %}{% cycle c %}{% else %}{% echo d %}{% endcase %}", ["a", "b", "c", "d"]),
        ("{% assign inputs = inputs.a %}{{ inputs.b }}", ["inputs.a"]),
        ("{% if a %}{% assign inputs = 1 %}{% endif %}{{ inputs.b }}", ["a", "inputs.b"]),
        ("{{ a | where_exp: 'row', 'row.n > inputs.n' }}", ["a", "inputs.n"]),
        ("{{ 'now' | date: '%Y' }}", ["now"]),
    ],
)
def test_a_template_reads(value, expected):
    assert template_reads(value) == paths(*expected)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (False, []),
        ("", []),
        ('a.b: "True" and not c[0] > {{ d.e }}', ["a.b", "c.0", "d.e"]),
        ("${{ a.b and c > 1 }}", ["a.b", "c"]),
        ("a > now-1d", ["a", "now"]),
        ("{% if a %}b: 1{% else %}c: 1{% endif %}", ["a", "b", "c"]),
        ("{% for v in a %}b: {{ v }}{% unless forloop.last %} or {% endunless %}{% endfor %}", ["a", "b"]),
    ],
)
def test_a_condition_reads(condition, expected):
    assert condition_reads(condition) == paths(*expected)


def test_an_unknown_filter_is_found_in_a_branch_that_never_runs():
    with pytest.raises(ExpressionError, match="unknown filter"):
        template_reads(["{% if false %}{{ a | nope }}{% endif %}"])


def test_a_path_splits_into_keys_and_indexes():
    assert parse_path("a[0].b-c.1['x.y']['2'].007") == ("a", 0, "b-c", 1, "x.y", "2", "007")


@pytest.mark.parametrize("text", ["", ".a", "a.", "a[", "a[0]b"])
def test_a_malformed_path_is_refused(text):
    with pytest.raises(ExpressionError, match="not a path"):
        parse_path(text)


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("rows[0].id", 1),
        ("rows.last.id", 2),
        ("rows.size", 2),
        ("rows[5].id", None),
        ("later.data[0]['x.y']", Pending("reserve.output.data[0]['x.y']")),
    ],
)
def test_lookup_finds_whatever_a_template_reads(path, expected):
    context = {"rows": [{"id": 1}, {"id": 2}], "later": Pending("reserve.output")}
    assert lookup(context, parse_path(path)) == expected
