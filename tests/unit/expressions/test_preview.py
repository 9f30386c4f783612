"""A preview shows all that is known, marks the rest, and never differs from what is later sent."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodgate_engine.expressions import (
    ExpressionError,
    Pending,
    Piece,
    evaluate,
    evaluate_partial,
    render,
    render_partial,
    render_with,
)

CONTEXT = {
    "consts": {"host": "h", "by": {"ann": "x"}},
    "who": "ann",
    "list": [1, 2],
    "notes": Pending("notes"),
    "reserve": Pending("reserve.output"),
    "mixed": {"a": 1, "note": Pending("notes")},
    "now": Pending("now"),
}


def pieces_of(template, context=CONTEXT):
    seen = []
    render_with(template, context, lambda pieces: seen.extend(pieces) or "")
    return seen


def preview(value):
    return render_with(value, CONTEXT, lambda pieces: "".join(piece.text for piece in pieces))


def test_pieces_say_where_they_came_from():
    assert pieces_of("to {{ consts.host | upcase }}{{ who | strip | url_encode }}{{ notes }}") == [
        Piece("to ", "author", None),
        Piece("H", "author", "upcase"),
        Piece("ann", "value", "url_encode"),
        Piece("⟦notes⟧", "slot", None),
    ]
    assert pieces_of("plain") == [Piece("plain", "author", None)]


@pytest.mark.parametrize(
    "template",
    [
        "{{ consts.host | append: who }}",
        "{{ consts.by[who] }}",
        "{{ consts.host | where_exp: 'h', 'who' }}",
        "{% assign consts = who %}{{ consts }}",
        "{% capture x %}{{ who }}{% endcapture %}{{ x }}",
        "{% for consts in who %}{% echo consts %}{% endfor %}",
        "{% cycle who %}",
        "${{ who }}",
    ],
)
def test_data_never_passes_as_the_authors(template):
    assert [piece.origin for piece in pieces_of(template)] == ["value"]


def test_each_text_in_a_typed_result_is_joined():
    context = {"a": {"k": ["x", 1]}, "consts": {"k": ["y"]}}
    result = render_with(["${{ a }}", "${{ consts.k }}"], context, lambda pieces: pieces[0].origin)
    assert result == [{"k": ["value", 1]}, ["author"]]


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ who }}: {{ notes | default: 'none' }}", "ann: ⟦notes | default: 'none'⟧"),
        ("${{ reserve.data.id }}", "⟦reserve.output.data.id⟧"),
        ("${{ mixed }}", {"a": 1, "note": "⟦notes⟧"}),
        ("{{ mixed.a }} {{ who | default: notes }}", "1 ann"),
        ("{{ mixed | json }}", '⟦{"a":1,"note":‹notes›} | json⟧'),
        ("{{ who | append: notes }}", '⟦"ann" | append: notes⟧'),
        ("{{ notes | append: '⟧' }}", "⟦notes | append: '›'⟧"),
        ("{{ 'now' | date: '%Y' }}", """⟦"now" | date: '%Y'⟧"""),
        ("{% if who or notes %}yes{% endif %}", "yes"),
        (
            "a{% if notes %}{{ who }}: {{ notes }}{% else %}-{% endif %}b",
            "a⟦{% if notes %}ann: {{ notes }}{% else %}-{% endif %}⟧b",
        ),
        (
            "{% for who in reserve %}{{ who }}{{ list }}{% endfor %}",
            "⟦{% for who in reserve.output %}{{ who }}12{% endfor %}⟧",
        ),
        (
            "{% assign x = 'a' %}{% if notes %}{% assign x = who %}{% endif %}{{ x }}",
            '⟦{% if notes %}{% assign x = "ann" %}{% endif %}⟧⟦x (so far "a")⟧',
        ),
        (
            "{% for i in list %}{{ i }}{% if notes %}{% break %}{% endif %}{% endfor %}",
            "⟦{% for i in [1,2] %}{{ i }}{% if notes %}{% break %}{% endif %}{% endfor %}⟧",
        ),
    ],
)
def test_a_preview_shows(template, expected):
    assert preview(template) == expected


def test_a_rehearsal_gives_values_that_can_go_back_into_a_context():
    assert render_partial(["{{ who }}", "{{ who }}: {{ notes }}", "${{ reserve.id }}"], CONTEXT) == [
        "ann",
        Pending("ann: ‹notes›"),
        Pending("reserve.output.id"),
    ]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("who: ann", True),
        ("not reserve.status: 200", None),
        ("who: ann or notes: *", True),
        ("who: ann and notes: *", None),
        ("who: bob and notes: *", False),
        ("who: {{ notes }}", None),
        ("who > now-1d", None),
        ("{% if notes %}who: ann{% endif %}", None),
        ("${{ notes == 'x' }}", None),
        ("${{ who == 'bob' and notes }}", False),
    ],
)
def test_foresight_answers_only_what_is_settled(condition, expected):
    assert evaluate_partial(condition, CONTEXT) is expected


def test_a_list_with_a_pending_item_may_yet_match():
    assert evaluate_partial("tags: b", {"tags": ["a", Pending("tag")]}) is None


def test_an_unsettled_condition_is_never_evaluated_as_false():
    with pytest.raises(ExpressionError, match="does not exist yet"):
        evaluate("notes: *", CONTEXT)


TERMS = st.sampled_from(["later", "later.a", "held", "held[1]", "known", "list", "list[later]", "x", "x", "i"])
FILTERS = st.sampled_from(
    [
        *("", "", "", " | json", " | size", " | default: later", " | append: x", " | join: '-'", " | last"),
        *(" | compact", " | uniq", " | sort", " | sum", " | where: 'a', later", " | map: 'a'", " | plus: 1"),
        *(" == later", " contains 1", " and later", " or x", " > 0", " == empty"),
    ]
)
EXPRESSIONS = st.builds("{}{}".format, TERMS, FILTERS)
LEAVES = st.one_of(
    st.sampled_from(["a", "b", "{% increment c %}", "{% cycle 1, 2 %}", "{% break %}", "{% continue %}"]),
    EXPRESSIONS.map("{{{{ {} }}}}".format),
    EXPRESSIONS.map("{{% assign x = {} %}}".format),
)


def blocks(inner):
    body = st.lists(inner, min_size=1, max_size=3).map("".join)
    return st.one_of(
        st.builds("{{% if {} %}}{}{{% else %}}{}{{% endif %}}".format, EXPRESSIONS, body, body),
        st.builds("{{% unless {} %}}{}{{% endunless %}}".format, EXPRESSIONS, body),
        st.builds("{{% case {} %}}{{% when {} %}}{}{{% endcase %}}".format, TERMS, TERMS, body),
        st.builds("{{% for i in {} %}}{}{{% endfor %}}".format, TERMS, body),
        st.builds("{{% capture x %}}{}{{% endcapture %}}".format, body),
    )


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.recursive(LEAVES, blocks, max_leaves=6), min_size=1, max_size=3).map("".join))
def test_the_real_text_is_the_preview_with_its_slots_filled(body):
    state = "<{{ x }}|{% increment c %}|{% cycle 1, 2 %}>"
    template = "{% for i in list %}" + body + "{% endfor %}" + state

    def context(later):
        return {"later": later, "held": [1, later], "known": "k", "list": [1, 2]}

    pieces = pieces_of(template, context(Pending("later")))
    pattern = "".join(".*" if piece.origin == "slot" else re.escape(piece.text) for piece in pieces)
    for later in (None, False, 1, "k", [], [1, 2], {"a": 1}):
        assert re.fullmatch(pattern, render(template, context(later)), re.DOTALL)
