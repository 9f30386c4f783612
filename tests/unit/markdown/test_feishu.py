"""The tree as Feishu draws it, read back by the simulator's own code."""

import json

import pytest

from nodgate_bot.markdown import Document, Paragraph, Quote, Span, parse
from nodgate_bot.platforms.feishu import markdown as feishu
from nodgate_bot.platforms.feishu.markdown import Budget
from nodgate_bot.sandbox.feishu import dialect
from tests.support.files import REPORT
from tests.support.markdown import SAMPLES, assert_harmless, sample

TABLE = "|a|b|\n|-|-:|\n|1|2|\n\n"


def kinds(elements):
    return [each["tag"] for each in elements]


def read(elements):
    return dialect.read_card({"body": {"elements": elements}})


def content(source):
    (element,) = feishu.elements(parse(source))
    return element["content"]


def test_any_markdown_is_harmless_behind_a_bar_in_a_small_room():
    budget = Budget(size=3000, elements=12, tables=1)
    for seed in range(SAMPLES):
        source = sample(seed)
        parts = feishu.parts(Document.of(Quote(parse(source).blocks)), budget)
        for part in parts:
            written = json.dumps(part, ensure_ascii=False, separators=(",", ":"))
            assert len(json.dumps(written, ensure_ascii=False).encode()) - 2 <= budget.size, seed
            assert written.count('{"tag":') <= budget.elements, seed
            assert kinds(part).count("table") <= budget.tables, seed
        reading = read([element for part in parts for element in part])
        assert (reading.tags, reading.images, reading.most_tables) == ([], [], 0), seed
        assert_harmless(source, reading.shown, reading.hyperlinks)


def test_a_report_is_one_card_with_a_table_of_its_own():
    (card,) = feishu.parts(parse(REPORT))
    assert kinds(card) == ["markdown", "div", "markdown", "table", "markdown", "div"]


@pytest.mark.parametrize(
    "text",
    ["<at id=all></at> :DONE: &lt; \\", "*a* _b_ ~~c~~ `d` ![e](f)", "a\n===\n- b\n+ c\n1. d\n2) e\n# f\n> g\n---"],
)
def test_text_beside_a_style_reads_as_it_was_given(text):
    document = Document.of(Paragraph.of(Span("Note", bold=True), f"\n{text}"))
    assert read(feishu.elements(document)).shown == f"Note\n{text}"
    assert read([{"tag": "markdown", "content": feishu.escape(text)}]).shown == text


@pytest.mark.parametrize("code", ["a <b", "&lt;", "[a](b)", ":DONE:", "```"])
def test_code_that_might_act_is_plain_text(code):
    assert feishu.elements(parse(f"````\n{code}\n````")) == [feishu.plain(code)]


def test_other_code_keeps_its_fence():
    assert content("```sh\na && b > c_d\n```") == "```sh\na && b > c_d\n```"


def test_a_nested_list_keeps_its_shape():
    source = "3. a\n    - b\n    - c\n        - d\n4. e"
    assert content(source) == source


def test_a_link_leads_where_it_did():
    (link,) = read(feishu.elements(parse("[a](https://a.example/?b&amp;copy;c&d=_e_)"))).hyperlinks
    assert link == ("a (a.example)", "https://a.example/?b&copy;c&d=_e_")


def test_a_card_has_at_most_five_tables():
    assert [kinds(each).count("table") for each in feishu.parts(parse(TABLE * 7))] == [5, 2]
    assert kinds(feishu.elements(parse(TABLE * 7))).count("table") == 5


def test_a_card_has_at_most_two_hundred_elements():
    assert [feishu.count(each) for each in feishu.parts(parse("a\n\n***\n\n" * 100))] == [190, 114]


def test_each_piece_of_a_table_has_its_number_and_header():
    parts = feishu.parts(parse("|Crop|\n|-|\n" + "|pears|\n" * 2000))
    assert [read(part).lines[:2] for part in parts] == [["(1/2)", "Crop"], ["(2/2)", "Crop"]]
    assert sum(len(part[1]["rows"]) for part in parts) == 2000


@pytest.mark.parametrize(
    ("columns", "cell", "kind"), [(50, "b", "table"), (51, "b", "markdown"), (1, "b" * 301, "markdown")]
)
def test_a_table_that_would_not_show_whole_becomes_rows(columns, cell, kind):
    source = "\n".join(each * columns for each in ("|a", "|-", f"|{cell}"))
    assert kinds(feishu.elements(parse(source))) == [kind]


def test_where_no_table_may_stand_there_are_rows():
    (part,) = feishu.parts(parse(TABLE), Budget(size=1000, elements=10, tables=0))
    assert (kinds(part), feishu.words(part)) == (["markdown"], "a: 1\nb: 2")
