"""Approvers read the amount as their admin writes it, with what is left of the budget."""

from tests.scenarios.amounts.kit import DOLLARS, daily, opened, paying, vote
from tests.scenarios.console.kit import signed_in

SETTINGS = {"amount_format": DOLLARS, "budget": daily(2_000_000), "approval_limits": {"ann": 100_000}}


async def test_cards_show_the_amount_with_what_is_left(lite):
    await lite.start(policies=paying(**SETTINGS))

    await opened(lite, 500_000)

    in_slack = (await lite.slack_card()).visible_text
    assert "Amount: $5,000.00\nBudget left after this: $15,000.00 of $20,000.00 (per day)" in in_slack
    assert "Above the approval limit of: ann" in in_slack
    rows = (await lite.wecom_card("Bob")).card["horizontal_content_list"]
    assert [(row["keyname"], row["value"]) for row in rows[:2]] == [("金额", "$5,000.00"), ("预算剩余", "$15,000.00")]


async def test_a_card_says_why_people_are_asked(lite):
    await lite.start(policies=paying(mode="auto", auto_budget={"amount": 50, "count": 20, "per": "1d"}))

    await opened(lite, 500_000)

    in_slack = (await lite.slack_card()).visible_text
    assert "Amount: 500000" in in_slack
    assert "past the budget for automatic approval. That has 50 of 50, and 20 of 20 requests left" in in_slack
    assert "超出自动同意的预算" in str((await lite.wecom_card("Bob")).card)


async def test_the_request_page_shows_what_is_left_now(lite):
    await lite.start(policies=paying(**SETTINGS))
    first = await opened(lite, 500_000)
    browser = await signed_in(lite, "bob")

    second = await opened(lite, 1_000_000)
    assert (
        "Amount $5,000.00 Budget left after this: $5,000.00 of" in (await browser.get(f"/requests/{first['id']}")).words
    )
    await vote(lite, second, approved=False)
    assert "$15,000.00 of $20,000.00" in (await browser.get(f"/requests/{first['id']}")).words


async def test_the_inbox_marks_what_is_above_the_readers_limit(lite):
    await lite.start(policies=paying(**SETTINGS))
    for cents in (100, 500_000):
        await opened(lite, cents)

    inbox = (await (await signed_in(lite, "ann")).get()).words

    assert ("Amount: $1.00" in inbox, "Amount: $5,000.00" in inbox, inbox.count("Above your limit")) == (True, True, 1)


async def test_a_batch_adds_up_only_what_its_reader_can_approve(lite):
    await lite.start(policies=paying(**SETTINGS))
    ids = [(await opened(lite, cents))["id"] for cents in (100, 250, 500_000)]

    page = (await (await signed_in(lite, "ann")).get("/batch?id=" + "&id=".join(ids))).words

    assert "Amount $3.50" in page
    assert "Amount $2.50" in page
    assert "Amount: $5,000.00" in page
    assert "above your approval limit" in page
