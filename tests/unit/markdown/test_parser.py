"""From Markdown to the tree."""

import sys

import pytest

from nodgate_bot.markdown import Code, Document, Heading, List, Paragraph, Rule, Span, Table, parse, plain
from nodgate_engine.expressions import Pending
from tests.support.files import REPORT
from tests.unit.markdown.kit import links, rendered


def test_a_report_keeps_its_blocks():
    kinds = [type(block) for block in parse(REPORT).blocks]
    assert kinds == [Heading, Paragraph, Heading, Paragraph, Paragraph, Table, List, Code]


def test_a_file_as_windows_saves_it_gives_the_same_tree():
    assert parse("\ufeff" + REPORT.replace("\n", "\r\n")) == parse(REPORT)


@pytest.mark.parametrize(
    ("source", "bold"), [("**注意：**本周", "注意："), ("见**《周报》**一文", "《周报》"), ("涨**12%**了", "12%")]
)
def test_bold_needs_no_space_beside_chinese(source, bold):
    assert [span.text for span in parse(source).blocks[0].spans if span.bold] == [bold]


@pytest.mark.parametrize(
    ("source", "text", "url"),
    [
        ("[report](https://a.example/x)", "report (a.example)", "https://a.example/x"),
        ("[report][r]\n\n[r]: https://a.example", "report (a.example)", "https://a.example"),
        ("[a.example](https://a.example/x)", "a.example", "https://a.example/x"),
        ("[bank.example](https://b.example/x)", "https://b.example/x", "https://b.example/x"),
        ("[bank．example](https://b.example/x)", "https://b.example/x", "https://b.example/x"),
        ("[10.0.0.1](https://b.example/x)", "https://b.example/x", "https://b.example/x"),
        ("[shop](https://аpple.example)", "shop (xn--pple-43d.example)", "https://xn--pple-43d.example"),
        ("<https://аpple.example>", "https://xn--pple-43d.example", "https://xn--pple-43d.example"),
        ("![chart](https://a.example/c.png)", "chart (a.example)", "https://a.example/c.png"),
        ("[v1.2](<https://a.example/a (b)>)", "v1.2 (a.example)", "https://a.example/a%20%28b%29"),
    ],
)
def test_a_link_shows_its_host(source, text, url):
    assert links(parse(source)) == [(text, url)]


@pytest.mark.parametrize(
    "target", ["https://a.example@b.example", "slack://open", "javascript:x", "data:image/png;base64,AA", "/console"]
)
def test_any_other_address_is_text(target):
    document = parse(f"[open]({target})")
    assert (links(document), plain(document)) == ([], f"open ({target})")


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("![发货趋势](发货趋势.png)", "📎 发货趋势.png"),
        ("![](./chart.PNG)", "📎 chart.PNG"),
        ("![Orders *by* week](<out/my chart.jpg>)", "📎 Orders by week (out/my chart.jpg)"),
        ("![chart](//a.example/c.png)", "chart (//a.example/c.png)"),
        ("![chart](file:c.png)", "chart (file:c.png)"),
    ],
)
def test_only_an_image_that_names_a_file_becomes_a_caption(source, text):
    assert (links(parse(source)), plain(parse(source))) == ([], text)


@pytest.mark.parametrize(
    "source",
    [
        "|a|b|\n|-|-|\n|1|2|kept|",
        "> " * 30 + "kept",
        "- " * 30 + "kept",
        "[unused]: https://a.example/kept",
        "[r]\n\n[r]: https://a.example\n[r]: https://a.example/kept",
        '[a](https://a.example "kept")',
        "``` this is kept\ncode\n```",
        "<!-- kept -->",
        "- a\n" * 30_000 + "kept",
    ],
    ids=lambda source: source[:20],
)
def test_what_commonmark_would_drop_is_kept(source):
    assert "kept" in plain(parse(source))


def test_numbers_that_jump_stay_as_they_were_written():
    assert plain(parse("2019. planted\n2023. picked")) == "2019. planted\n2023. picked"


def test_the_signs_of_a_diff_do_not_become_bullets():
    assert parse("Plan:\n- old\n+ new\n\nDone").blocks[1] == Code("- old\n+ new")


def test_hidden_characters_are_spelt_out_however_they_were_written():
    assert plain(parse("a\u202e &#x202e; `\u200b`")) == "a‹U+202E› ‹U+202E› ‹U+200B›"


# Values in an author's text


def test_a_value_on_lines_of_its_own_is_a_document():
    assert rendered("## Go?\n{{ x }}\n---\nEnd", x=REPORT) == Document.of(
        Heading.of("Go?", level=2), parse(REPORT), Rule(), Paragraph.of("End")
    )


@pytest.mark.parametrize("above", ["- item", "> quote", "|a|\n|-|\n|b|"])
def test_a_document_does_not_join_the_block_above_it(above):
    assert rendered(above + "\n{{ x }}", x="# Title") == Document.of(parse(above), Heading.of("Title"))


@pytest.mark.parametrize(
    "template",
    [
        "See {{ x }}",
        "{{ x }} it is",
        "# {{ x }}",
        "- {{ x }}",
        "> {{ x }}",
        "{{ x }}{{ x }}",
        "|a|\n|-|\n|{{ x }}|",
        "[{{ x }}](https://a.example)",
        "[see\n{{ x }}\n](https://a.example)",
        "`{{ x }}`",
        "```\n{{ x }}\n```",
        "{{ x | json }}",
    ],
)
def test_any_other_value_is_literal(template):
    value = "**a** | `b` &amp; [c](d) ```"
    assert value in plain(rendered(template, x=value))


def test_a_value_can_be_the_address_of_its_authors_link():
    document = rendered("[order]({{ x }})", x="https://a.example/1)[x](https://b.example")
    assert links(document) == [("order (a.example)", "https://a.example/1%29%5Bx%5D%28https://b.example")]


def test_a_documents_open_fence_ends_with_it():
    document = rendered("{{ x }}\n**Mine**\n{{ y }}", x="```\nopen", y="# Next")
    assert document == Document.of(Code("open"), Paragraph.of(Span("Mine", bold=True)), Heading.of("Next"))


def test_a_documents_link_definition_reaches_nothing_else():
    assert links(rendered("[policy]\n{{ x }}\n{{ y }}", x="[policy]: https://b.example", y="[policy]")) == []


def test_a_document_cannot_bring_in_another_value():
    assert "hidden" not in plain(rendered("{{ x }}\n\n{{ y }}", x="\ue0002\ue001", y="hidden")).split("\n")[0]


def test_only_a_slot_has_a_slots_brackets():
    document = rendered("By **{{ by }}** {{ x }}\n{{ x }}", by=Pending("approver"), x="⟦a⟧ &#x27e6;b&#x27e7;")
    assert [word for word in plain(document).split() if "⟦" in word or "⟧" in word] == ["⟦approver⟧"]


def test_an_address_with_a_slot_is_not_a_link_yet():
    document = rendered("[order](https://a.example/{{ id }})", id=Pending("id"))
    assert (links(document), plain(document)) == ([], "order (https://a.example/⟦id⟧)")


# Cost


def calls_to_parse(text):
    calls = 0

    def count(*_):
        nonlocal calls
        calls += 1

    sys.setprofile(count)
    try:
        parse(text)
    finally:
        sys.setprofile(None)
    return calls


@pytest.mark.parametrize("unit", ["> # a\nb\n", "[", "![", "[a](", "*a_", "`a``", "- ", "[a]: b 'c\n", "|a\n|-\n"])
def test_twice_the_text_takes_twice_the_work(unit):
    assert calls_to_parse(unit * 400) < 2.5 * calls_to_parse(unit * 200)


@pytest.mark.parametrize(
    "source",
    [
        f"[r]: https://a.example/{'x' * 1900}\n\n" + "[r] " * 5000,
        f"|{'a' * 20_000}|\n|-|\n" + "|b\n" * 2000,
        "|a" * 300 + "\n" + "|-" * 300 + "\n" + "|b\n" * 3000,
    ],
    ids=["links", "header", "cells"],
)
def test_what_is_written_once_is_not_repeated_without_end(source):
    assert len(plain(parse(source))) < 20 * len(source)
