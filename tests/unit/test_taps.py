"""The words for the result of a tap."""

import pytest

from nodgate_bot.platforms.taps import TapReply
from nodgate_bot.words import Words, languages
from nodgate_engine.approvals.decide import VoteResult
from nodgate_engine.workflow import schemas

ON_A_LIVE_CARD = ("stale", "directory-down", "behind", "requester", "unlinked")
BAD_ANSWERS = ({"size": "is required"}, {"ticket": "is required"})


def reply(code, language="en", **details):
    return TapReply(VoteResult(code, **details), Words(language, None))


@pytest.mark.parametrize("language", languages())
@pytest.mark.parametrize("room", [30, 44])
def test_a_notice_fits_its_line_wherever_the_buttons_stay(language, room):
    replies = [reply(code, language) for code in ON_A_LIVE_CARD]
    replies += [reply("invalid-answer", language, problems=each) for each in BAD_ANSWERS]
    assert all(each.keeps_buttons for each in replies)
    assert all(0 < len(each.notice(room, pickable="size")) <= room for each in replies)


def test_a_notice_sends_people_to_the_console_for_what_the_card_cannot_ask():
    on_card, elsewhere = (reply("invalid-answer", problems=each).notice(44, pickable="size") for each in BAD_ANSWERS)
    assert on_card == "Not decided. Choose an option first."
    assert elsewhere == "Needs typed answers. Open the console."


def test_problems_are_told_in_the_reader_s_language_and_without_backticks():
    problems = schemas.problems({"required": ["size"]}, {})
    assert reply("invalid-answer", problems=problems).text == "Nothing was decided: “size”: is required"
    assert "required" not in reply("invalid-answer", "zh", problems=problems).text
