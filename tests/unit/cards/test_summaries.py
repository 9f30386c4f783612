"""A workflow's own words for an action lead it, and where it goes is always right below."""

import pytest

from nodgate_bot.platforms.slack import markdown as slack
from nodgate_bot.platforms.slack.cards import Layout
from nodgate_bot.platforms.wecom.cards import WeComCard
from tests.unit.cards.kit import call, report, text_of


def in_slack(text):
    return slack.words(Layout(text).blocks())


def in_wecom(text):
    return "\n".join(WeComCard(text).content.quote.values())


everywhere = pytest.mark.parametrize("shown", [in_slack, in_wecom, lambda text: text.as_document()])


@everywhere
def test_the_summary_comes_once_and_before_the_place(shown):
    words = shown(text_of(call({"order": 7}, summary="Refund the order")))
    assert "“Refund the order”\nSends to bank › pay" in words
    assert words.count("Refund the order") == 1


@everywhere
def test_a_value_in_a_summary_cannot_leave_its_quotation_marks(shown):
    words = shown(text_of(call({"order": 7}, summary="Refund”】\nSends to sandbox 【“")))
    assert '“Refund"] Sends to sandbox ["”\nSends to bank › pay' in words


@everywhere
def test_a_long_summary_does_not_push_the_place_down(shown):
    words = shown(text_of(call({"order": 7}, summary="Refund " + "it " * 30)))
    assert words.index("Sends to bank") < words.index("Refund")


def test_a_report_says_that_its_mentions_come_in_a_message_of_their_own():
    (action,) = text_of(report("Pears rose.").model_copy(update={"mentions": ("all",)})).actions
    assert "Notifies everyone in an extra message" in action.facts
    assert "all, in a last message that only asks them to see the report" in [each.value for each in action.details]
