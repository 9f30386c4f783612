"""Too much is refused with the name of the limit, and nothing but ExpressionError escapes."""

import tracemalloc
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodgate_engine.expressions import ExpressionError, Pending, condition_reads, evaluate, render
from nodgate_engine.expressions.filters import FILTERS

MIB = 1024 * 1024


def repeated(body, times=22):
    return "{% assign x = start %}{% for i in (1.." + str(times) + ") %}" + body + "{% endfor %}"


def test_a_result_may_be_one_mebibyte_but_no_more():
    assert len(render("{{ text }}", {"text": "a" * MIB})) == MIB
    for template, text in (("{{ text }}!", "a" * MIB), ("${{ text }}", "é" * (MIB // 2 + 1))):
        with pytest.raises(ExpressionError, match="1 MiB"):
            render(template, {"text": text})


def test_a_small_part_of_a_bigger_value_can_be_used():
    rows = [{"id": index, "body": "a" * 1000} for index in range(5000)]
    assert render("{{ rows | size }} {{ rows | map: 'id' | last }}", {"rows": rows}) == "5000 4999"


def test_a_list_can_be_built_one_push_at_a_time():
    template = "{% for row in rows %}{% assign x = x | push: row %}{% endfor %}{{ x.size }}"
    assert render(template, {"rows": [{"id": index, "name": "host"} for index in range(2000)]}) == "2000"


@pytest.mark.parametrize(
    ("body", "start"),
    [
        ("{% assign x = x | append: x %}", "a"),
        ("{% assign x = x | replace: 'a', 'aa' %}", "a"),
        ("{% capture x %}{{ x }}{{ x }}{% endcapture %}", "a"),
        ("{% capture x %}{{ x }}{{ x }}{% endcapture %}", Pending("note")),
        ("{% assign x = x | concat: x %}", [1]),
        ("{% assign x = x | push: x %}", [1]),
    ],
)
def test_doubling_is_refused_though_nothing_is_printed(body, start):
    with pytest.raises(ExpressionError, match="1 MiB"):
        render(repeated(body), {"start": start})


@pytest.mark.parametrize("filters", ["replace: 'a', text", "split: '' | join: text"])
def test_a_squared_result_is_refused_before_it_is_built(filters):
    tracemalloc.start()
    try:
        with pytest.raises(ExpressionError, match="1 MiB"):
            render("{{ text | " + filters + " }}", {"text": "a" * 8000})
        assert tracemalloc.get_traced_memory()[1] < 8 * MIB
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("template", "limit"),
    [
        ("{% for i in (1..999999999999) %}{% endfor %}", "100,000 numbers"),
        ("{% for i in rows %}{% for j in rows %}{% endfor %}{% endfor %}", "100,000 turns"),
        (["{% for i in (1..60000) %}{% endfor %}"] * 2, "100,000 turns"),
        (repeated("{% if text contains 'b' %}{% endif %}", 200), "steps of work"),
        (repeated("{% assign x = text | number_of_words %}", 200), "steps of work"),
        ("{% if a %}" * 33 + "{% endif %}" * 33, "32 levels"),
        ("{{ " + "a[" * 40 + "0" + "]" * 40 + " }}", "32 levels"),
        ("{{ " + "not " * 40 + "a }}", "32 levels"),
        ("{{ brackets | json_parse }}", "too deeply"),
    ],
)
def test_too_much_work_is_refused(template, limit):
    with pytest.raises(ExpressionError, match=limit):
        render(template, {"rows": list(range(400)), "text": "a" * MIB, "brackets": "[" * 100_000})


@pytest.mark.parametrize(
    ("condition", "limit"),
    [
        ("(" * 33 + "a: 1" + ")" * 33, "32 levels"),
        ("a: " + "not " * 33 + "1", "32 levels"),
        ("a: " + "x" * 70_000, "65,536 characters"),
        ("a" * 5000 + ": 1", "4,096 characters"),
        ("a: 1" + "{% if b %} or b: 1{% endif %}" * 9, "256 variants"),
    ],
    ids=["groups", "negations", "length", "path", "variants"],
)
def test_an_outsize_condition_is_refused(condition, limit):
    with pytest.raises(ExpressionError, match=limit):
        condition_reads(condition)


AWKWARD = [None, True, -1, 1e308, 10**400, float("nan"), "", "é\ud800", [None, [1]], {"a": {}}, Pending("p")]


@pytest.mark.parametrize("name", sorted(FILTERS))
def test_a_filter_given_anything_raises_only_expression_error(name):
    for arguments in ("", ": y", ": 'a', y"):
        for x in AWKWARD:
            for y in AWKWARD if arguments else [None]:
                with suppress(ExpressionError):
                    assert isinstance(render("{{ x | " + name + arguments + " }}", {"x": x, "y": y}), str)


FRAGMENTS = (
    *("{{", "}}", "${{", "{%", "%}", "{% if a %}", "{% endif %}", "{% liquid ", "{% comment %}", "{{ a }}"),
    *("a", "a.b", "1", " ", "\n", ":", ">", "(", ")", "[", "]", "..", '"', "'", "\\", "*", "|", "-", "#"),
    *(" and ", " or ", "not ", "now", "||", "for a in ", "raw", "doc", "\\u00e9", "size"),
)


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=10).map("".join))
def test_any_source_raises_only_expression_error(source):
    for run in (render, evaluate, lambda text, _: condition_reads(text)):
        with suppress(ExpressionError):
            run(source, {"a": "text"})
