"""What a company's Slack or firewall will never allow is not tried for ever."""

import pytest

from nodgate_bot.platforms.slack.client import Refused, SlackClient
from nodgate_bot.platforms.slack.webhook import _verdict_of
from tests.scenarios.chat.kit import ask, copies, numbered_words
from tests.scenarios.slack.test_delivery import words_in

REFUSALS = (
    *("access_denied", "accesslimited", "posting_to_channel_denied", "app_access_restricted"),
    *("enterprise_is_restricted", "cannot_reply_to_message", "slack_connect_file_link_sharing_blocked"),
    *("slack_connect_canvas_sharing_blocked", "slack_connect_blocked_file_type"),
)


async def test_an_admins_restriction_is_a_refusal_with_its_fix(lite):
    await lite.start()
    api: SlackClient = lite.parts.platforms["slack"].api
    for code in REFUSALS:
        lite.slack.faults.add("chat.postMessage", "error", code=code)
        with pytest.raises(Refused, match=rf"{code}; \w+"):
            await api.call("chat.postMessage", channel="C0OPS", text="x")


def test_a_step_that_meets_one_is_known_to_have_failed():
    assert {_verdict_of(code) for code in REFUSALS} == {"refused"}
    assert _verdict_of("slack_connect_something_new") == "unknown"


async def test_a_card_that_meets_one_is_listed_as_failed(lite):
    lite.slack.faults.add("chat.postMessage", "error", None, code="posting_to_channel_denied")
    card = (await copies(lite, await ask(lite)))["slack:C0OPS"]
    assert card["state"] == "failed"
    assert "posting permissions" in card["problem"]


@pytest.mark.parametrize(("fault", "how"), [("drop", {}), ("http", {"status": 403}), ("http", {"status": 503})])
async def test_a_long_text_goes_in_the_thread_when_the_host_for_files_is_blocked(lite, fault, how):
    lite.slack.faults.add("upload", fault, None, **how)
    words = numbered_words(15_000)

    await ask(lite, inputs={"draft": " ".join(words)})

    card = await lite.slack_card()
    assert "approve" in card.buttons
    assert words_in(card) == words


async def test_a_rate_limit_on_files_is_waited_out(lite):
    lite.slack.faults.add("files.getUploadURLExternal", "http", status=429, retry_after=30)
    await ask(lite, inputs={"draft": " ".join(numbered_words(15_000))})

    await lite.pass_time(31)

    assert [file.filename for file in lite.slack.files] == ["request.txt"]
    assert "approve" in (await lite.slack_card()).buttons
