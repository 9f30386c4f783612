"""Templates mean what they mean in LiquidJS."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from nodgate_engine.expressions import ExpressionError, render

CONTEXT = {
    "n": 7,
    "yes": True,
    "no": False,
    "nothing": None,
    "list": [3, 1, 2],
    "inputs": {"limit": 2, "offset": 1, "if": "x", "empty": "e", "名": "值"},
    "rows": [{"id": "a", "load": {"cpu": 95}}, {"id": "b", "load": {"cpu": 5}}, {"id": "c"}],
    "now": "2025-02-03T14:05:09.120Z",
}


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("not n == 8", True),
        ("not yes and no", False),
        ("no and no or yes", False),
        ("yes or no and no", True),
        ("missing > 1 or missing <= 1", False),
        ("n == '7' or yes == 1", False),
        ("'10' > n", True),
        ("missing == nil and nothing == nil and '' == empty and ' ' == blank", True),
        ("list contains 2 and 'abc' contains 'bc' and not missing contains 1", True),
        ("inputs.limit | plus: inputs.offset", 3),
        ("inputs.if | append: inputs.empty | append: inputs.名", "xe值"),
        ("rows.1.load.cpu", 5),
        ("rows[inputs.offset].id", "b"),
        ("inputs.size", 5),
        ("inputs | size", 0),
        (r"'a\n\'\u00e9'", "a\n'é"),
        ("2.5 | round", 3),
        ("-2.5 | round", -3),
        ("1.005 | round: 2", 1.01),
        ("-7 | modulo: 3", 2),
        ("'3' | times: '1.5' | minus: 0.5", 4),
        ("-1.5 | abs | ceil | at_most: 9 | at_least: 1", 2),
        ("1.9 | floor", 1),
        ("rows | map: 'load.cpu'", [95, 5, None]),
        ("rows | map: 'load.cpu' | compact | sum", 100),
        ("rows | where: 'load' | map: 'id'", ["a", "b"]),
        ("rows | where: missing", []),
        ("rows | reject: 'id', 'a' | size", 2),
        ("rows | where_exp: 'row', 'row.load.cpu > n' | map: 'id'", ["a"]),
        ("rows | find: 'id', 'c'", {"id": "c"}),
        ("rows | sort: 'load.cpu' | map: 'id' | join", "b a c"),
        ("rows | group_by: 'id' | last", {"name": "c", "items": [{"id": "c"}]}),
        ("list | push: 4 | concat: list | uniq | sort | reverse", [4, 3, 2, 1]),
        ("list | slice: -2, 2", [1, 2]),
        ("'b,A,c,,' | split: ',' | sort_natural", ["A", "b", "c"]),
        ("rows[0] | pick: 'load.cpu', 'absent.x'", {"load": {"cpu": 95}}),
        ("no | default: 1, allow_false: true", False),
        ("'a-b-c' | remove_first: '-' | replace_last: '-', '+' | prepend: '>' | upcase", ">AB+C"),
        (r"'<b>a</b>\n<script>x</script> < b' | strip_html | strip_newlines | escape", "a &lt; b"),
        ("'a b c' | truncatewords: 2", "a b..."),
        ("'b3BzOnB3' | base64_decode", "ops:pw"),
        ("'a+b%26' | url_decode", "a b&"),
        ("'NaN' | json_parse", "NaN"),
        ("'now' | date: '%a %-d %b %Y %I:%M:%S.%L %p'", "Mon 3 Feb 2025 02:05:09.120 PM"),
        ("1700000000 | date: '%Y-%m-%d %H:%M %:z', 'Asia/Shanghai'", "2023-11-15 06:13 +08:00"),
        ("'soon' | date: '%Y'", "soon"),
    ],
)
def test_a_typed_expression_gives(expression, expected):
    assert json.dumps(render("${{ " + expression + " }}", CONTEXT)) == json.dumps(expected)


@pytest.mark.parametrize(
    ("number", "printed"),
    [(50.0, "50"), (-0.0, "0"), (1e-5, "0.00001"), (1e-7, "1e-7"), (1e21, "1e+21"), (1e17, "1" + "0" * 17)],
)
def test_numbers_print_as_in_javascript(number, printed):
    assert render("{{ x }} {{ x | json }}", {"x": number}) == f"{printed} {printed}"


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ n > 3 }}{% assign big = n > 30 %} {{ big }}", "true false"),
        ("[{{ missing | json }}][{{ nothing | json }}]", "[][null]"),
        ("{% if yes %} {% endif %}", " "),
        ("{% unless yes %}a{% elsif n %}b{% endunless %}", "b"),
        ("{% case n %}{% when 1, 7 %}a{% when 7 or 8 %}b{% else %}c{% endcase %}", "ab"),
        ("{% for i in (1..5) reversed limit: inputs.limit offset: 1 %}{{ i }}{% endfor %}", "32"),
        ("{% for i in list | reverse %}{{ i }}{% endfor %}", "312"),
        ("{% for i in missing %}a{% else %}b{% endfor %}", "b"),
        ("{% for pair in rows.last %}{{ pair[0] }}={{ pair[1] }}{% endfor %}", "id=c"),
        ("{% for i in list %}{% if i == 1 %}{% break %}{% endif %}{{ i }}{% endfor %}", "3"),
        ("{% for i in list %}{% if i == 1 %}{% continue %}{% endif %}{{ i }}{% endfor %}", "32"),
        ("{% for i in list %}{% cycle 'a', 'b' %}{% increment c %}{% endfor %}{% decrement d %}", "a0b1a2-1"),
        ("{% capture x %}a{{ n }}{% endcapture %}{{ x | upcase }}", "A7"),
        ("{% liquid\n assign m = n | plus: 1\n  \n # why\n echo m\n%}{% liquid %}", "8"),
        ("{% comment %}{% if %}{% endcomment %}a{% # note %}", "a"),
        ("{% raw %}{{ '}}' }} {{ {% endraw -%} b", "{{ '}}' }} {{ b"),
        ("""{{ missing | default: '{"a":{}}' }}""", '{"a":{}}'),
    ],
)
def test_a_template_prints(template, expected):
    assert render(template, CONTEXT) == expected


@pytest.mark.parametrize(
    ("template", "advice"),
    [
        ("{{ n | to_json }}", "did you mean `json`"),
        ("{{ list | size > 0 }}", "list.size > 0"),
        ("${{ n }} and {{ n }}", "one expression"),
        ("{{ yes ? 1 : 2 }}", "no ternary"),
        ("{{ (yes or no) and no }}", "parentheses"),
        ("{{ yes || no }}", "`and` or `or`"),
        ("{{ n | append }}", "fix the arguments"),
        ("{{ rows | where_exp: 'row', inputs.if }}", "two quoted texts"),
        ("{{ }}", "expected a value"),
        ("a {{ n", "add `}}`"),
        ("{% raw %}a", "endraw"),
        ("{% for i in list %}", "endfor"),
        ("{% endif %}", "out of place"),
        ("{% if yes %}{% endif yes %}", "takes nothing"),
        ("{% if no %}{% else if yes %}{% endif %}", "elsif"),
        ("{% break %}", "outside any loop"),
        *((f"{{% {name} 'x' %}}", "not allowed") for name in ("render", "layout", "tablerow", "output")),
        ("${{ 1 | divided_by: 0 }}", "division by zero"),
        ("{{ '%ff' | url_decode }}", "cannot read its input"),
        ("{{ 0 | date: '%Y', 'Mars/Olympus' }}", "time zone"),
    ],
)
def test_a_fault_is_refused_with_its_fix(template, advice):
    with pytest.raises(ExpressionError) as refusal:
        render(template, CONTEXT)
    assert advice in str(refusal.value)


def test_python_attributes_are_out_of_reach():
    context = {"text": "a", "map": {}, "error": ValueError("secret")}
    assert render("{{ text.__class__ }}{{ text.upper }}{{ map.items }}{{ error.args }}", context) == ""
    for template in ("{{ error }}", "${{ error }}"):
        with pytest.raises(ExpressionError, match="not a JSON value"):
            render(template, context)


def test_a_typed_result_is_a_copy():
    context = {"rows": [{"id": 1}]}
    render("${{ rows }}", context)[0]["id"] = 2
    assert context == {"rows": [{"id": 1}]}


def test_now_is_the_real_time_when_the_context_has_none():
    before = int(datetime.now(UTC).timestamp())
    assert before <= int(render("{{ 'now' | date: '%s' }}", {})) <= datetime.now(UTC).timestamp()


def test_threads_share_a_template_but_not_its_variables():
    template = "{% assign mine = n %}{% for i in (1..300) %}{% endfor %}{% increment c %}:{{ mine }}"
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda n: render(template, {"n": n}), range(100)))
    assert results == [f"0:{n}" for n in range(100)]
