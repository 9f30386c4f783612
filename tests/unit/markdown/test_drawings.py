"""The tree as Slack, WeCom and the console draw it."""

import pytest
from slack_sdk.models.blocks import Block

from nodgate_bot.console.markdown import html
from nodgate_bot.markdown import parse
from nodgate_bot.platforms.slack import markdown as slack
from nodgate_bot.platforms.wecom import markdown as wecom
from nodgate_bot.words import Words
from tests.support.files import REPORT
from tests.support.markdown import SAMPLES, Page, assert_harmless, sample

WORDS = Words("en", None)
LONG_TABLE = "|Crop|Tons|\n|-|-:|\n" + "".join(f"|row{at}|{at}|\n" for at in range(300))


def kinds(blocks):
    return [block["type"] for block in blocks]


def test_a_table_ends_its_slack_message():
    assert list(map(kinds, slack.messages(parse(REPORT)))) == [
        ["context", "header", "rich_text", "header", "rich_text", "rich_text", "table"],
        ["context", "rich_text", "rich_text"],
    ]


def test_slacks_own_library_takes_the_blocks():
    for message in slack.messages(parse(REPORT)):
        assert kinds(Block.parse(block).to_dict() for block in message) == kinds(message)


def test_blocks_for_a_modal_have_rows_in_place_of_a_table():
    blocks = slack.blocks(parse(REPORT))
    assert "table" not in kinds(blocks)
    assert "Crop: Pears\nTons: 9.0" in slack.words(blocks)


def test_each_piece_of_a_slack_table_has_its_header():
    tables = [message[-1] for message in slack.messages(parse(LONG_TABLE))]
    assert len(tables) > 3
    assert {slack.words([table]).split("\n")[0] for table in tables} == {"Crop | Tons"}


@pytest.mark.parametrize(("columns", "kind"), [(20, "table"), (21, "rich_text")])
def test_a_table_too_wide_for_slack_becomes_rows(columns, kind):
    (message,) = slack.messages(parse("\n".join(cell * columns for cell in ("|a", "|-", "|b"))))
    assert kinds(message) == [kind]


def test_a_slack_table_has_at_most_a_hundred_rows():
    assert [len(each[-1]["rows"]) for each in slack.messages(parse("|a|\n|-|\n" + "|b|\n" * 120))] == [100, 22]


def test_a_slack_list_goes_on_counting_after_a_nested_one():
    assert slack.words(slack.blocks(parse("3. a\n   - b\n4. c\n5. d"))) == "3. a\n  • b\n4. c\n5. d"


def test_each_piece_of_a_wecom_table_has_its_number_and_header():
    parts = wecom.parts(parse(LONG_TABLE), "markdown_v2", 2048)
    assert [part.split("\n")[:4] for part in parts] == [
        [f"({at}/3)", "", "| Crop | Tons |", "|---|--:|"] for at in (1, 2, 3)
    ]


def test_a_fence_is_reopened_in_each_part():
    parts = wecom.parts(parse("```sh\n" + "echo <@all>\n" * 300), "markdown_v2", 2048, numbered=False)
    assert len(parts) == 3
    assert all(part.startswith("```sh\necho") and part.endswith("all>\n```") for part in parts)


def test_a_heading_is_not_left_at_the_end_of_a_part():
    parts = wecom.parts(parse(f"{'a ' * 60}\n# Next\n{'b ' * 60}"), "markdown", 200, numbered=False)
    assert parts[1].startswith("# Next\n")


def test_a_text_that_just_fits_has_no_number():
    assert wecom.parts(parse("a" * 100), "markdown", 100) == ["a" * 100]


def test_a_cut_never_breaks_a_character():
    parts = wecom.parts(parse("👩‍👩‍👧" * 100), "markdown", 200, numbered=False)
    assert sum(part.count("👩‍👩‍👧") for part in parts) == 100


@pytest.mark.parametrize("dialect", ["markdown", "markdown_v2"])
@pytest.mark.parametrize(
    "text", ["Done!", "R&D is 2 * 3 < 7 - 1", "snake_case in C# [1]", "**a** - b", "`a[0]: x_y * 2`", "~~not~~ now"]
)
def test_wecom_keeps_punctuation_that_can_do_no_harm(dialect, text):
    assert wecom.parts(parse(text), dialect, 2048) == [text]


def test_drawing_can_stop_early():
    document = parse("word " * 20_000)
    assert (len(slack.messages(document, most=2)), len(wecom.parts(document, "markdown", 2048, most=2))) == (2, 2)


# The console


def test_any_markdown_is_harmless_on_a_page():
    for seed in range(SAMPLES * 2):
        source = sample(seed)
        page = Page(html(parse(source), WORDS))
        page.assert_only_formatting()
        assert_harmless(source, page.text, page.links)


def test_headings_go_below_the_pages_own_and_skip_no_level():
    page = Page(html(parse("### a\n##### b\n### c\n# d"), WORDS, under=2))
    assert page.tags[1:] == ["h3", "h4", "h3", "h3"]
