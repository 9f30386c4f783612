"""The page in a real browser."""

import pytest
from playwright.async_api import async_playwright, expect

from tests.support import needs

MARKUP = '<img src=x onerror="document.title=1"> <b>bold</b> <!channel> {{ 6 | times: 7 }}'

expect.set_options(timeout=30_000)


@pytest.fixture
async def page(url):
    executable, problems, requests = needs.chromium(), [], []
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=executable, args=["--disable-background-networking"])
        page = await browser.new_page(viewport={"width": 1280, "height": 800})
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: requests.append(request.url))
        await page.goto(url)
        yield page
        await browser.close()
    assert problems == []
    assert [address for address in requests if not address.startswith(url)] == []


def button(place, name):
    return place.get_by_role("button", name=name, exact=True)


async def ask(page, draft):
    await page.get_by_label("The agent's draft").fill(draft)
    await button(page, "Ask for approval").click()


async def test_an_outsider_is_refused_and_a_drafts_markup_stays_text(page, stage):
    channel, group = page.locator("[data-chat=C0APPROVALS]"), page.locator("#groups .feed")
    await ask(page, MARKUP)
    await expect(page.locator("#timeline")).to_contain_text("4 of 4 cards delivered")

    await page.get_by_role("radio", name="Sam Rivera").check()
    await button(channel, "Approve").click()
    await expect(channel).to_contain_text("You are not an approver")
    await expect(page.locator("#wecom .feed")).to_be_empty()
    await expect(group).to_be_empty()

    await page.get_by_role("radio", name="Maya Okafor").check()
    await expect(channel).not_to_contain_text("You are not an approver")
    await button(channel, "Approve").click()

    await expect(page.locator("#timeline")).to_contain_text("Run succeeded")
    await expect(channel).to_contain_text(MARKUP)
    await expect(page.locator("[data-chat=C0TEAM]")).to_contain_text(MARKUP)
    for chat in (group, page.locator("#wecom .feed")):
        await expect(chat).to_contain_text("{{ 6 | times: 7 }}")
    await expect(page.locator("#feishu .feed")).to_contain_text(MARKUP)
    await expect(page.locator("img[src=x], b:text-is('bold')")).to_have_count(0)


async def test_a_narrow_screen_and_a_keyboard_are_enough_to_read_a_thread_and_reject(page, stage):
    await page.set_viewport_size({"width": 390, "height": 800})
    await page.get_by_label("The agent's draft").fill("word " * 3000 + "the end")
    await page.keyboard.press("Tab")
    await page.keyboard.press("Enter")

    await page.locator("[data-chat=C0APPROVALS] summary").press("Enter")
    await expect(page.locator("[data-chat=C0APPROVALS] details")).to_contain_text("the end")
    await button(page, "Request changes").press("Enter")
    await expect(page.get_by_role("dialog").get_by_role("textbox")).to_be_focused()
    await page.keyboard.press("Escape")
    await expect(page.get_by_role("dialog")).to_be_hidden()
    await button(page, "WeCom").press("Enter")
    await page.get_by_role("textbox", name="Message").fill("Hello")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("textbox", name="Message")).to_have_value("")
    await button(page.locator("#wecom .feed"), "Reject").press("Enter")

    await expect(page.locator("#timeline")).to_contain_text("Run rejected")
    await expect(page.locator("#wecom .feed")).to_be_focused()
    assert await page.evaluate("document.documentElement.scrollWidth") == 390
    assert stage.platforms.wecom.group() == []


async def test_feishu_shares_a_column_with_slack_and_its_form_answers_with_a_private_toast(page):
    feishu = page.get_by_role("region", name="Feishu")
    await page.get_by_label("Workflow").select_option("classify-ticket")
    await page.locator("#inputs textarea").fill(MARKUP + " <at id=all></at>")
    await button(page, "Ask for approval").click()
    await expect(page.locator(".switcher:visible .unread")).to_have_text("Feishu")
    await expect(feishu).to_be_hidden()

    await button(page, "Feishu").press("Enter")
    await expect(button(feishu, "Feishu")).to_be_focused()
    await expect(page.locator("#slack")).to_be_hidden()
    await expect(feishu).to_contain_text(MARKUP + " <at id=all></at>")
    await page.get_by_role("radio", name="Sam Rivera").check()
    await feishu.get_by_role("combobox", name="Queue").select_option(label="security")
    await button(feishu, "Submit").click()
    await expect(feishu.get_by_role("status")).to_contain_text("You are not an approver")

    await page.get_by_role("radio", name="Li Na").check()
    await expect(feishu.get_by_role("status")).to_be_empty(timeout=5000)  # before it would fade
    await button(feishu, "Submit").click()

    await expect(page.locator("#timeline li", has_text="Answered by Li Na")).to_contain_text("in Feishu")
    await expect(page.locator("#timeline")).to_contain_text("queue: security")


async def test_a_lost_reply_is_shown_as_unknown_and_not_sent_again(page, stage):
    await page.get_by_label("Lose the group's reply").check()
    await ask(page, "Sales rose.")
    await button(page.locator("#wecom .feed"), "Approve").click()

    await expect(page.locator("#timeline")).to_contain_text("Outcome unknown")
    assert len(stage.platforms.wecom.group()) == 1


async def test_a_picked_saga_shows_its_compensations_beside_the_shops_ledger(page):
    await expect(page.locator("#ledger")).to_be_hidden()
    await page.get_by_label("Workflow").select_option(label="Fulfil a large order")
    await page.get_by_label("Shipping refuses").check()
    await button(page, "Ask for approval").click()
    await button(page.locator("[data-chat=C0APPROVALS]"), "Approve").click()

    await expect(page.locator("#timeline")).to_contain_text("Run compensated")
    await expect(page.locator("#timeline .undone")).to_have_count(2)
    await expect(page.locator("#ledger b")).to_have_text(["reserve", "charge", "refund", "release"])


async def test_a_cards_link_opens_the_console_signed_in_as_whoever_is_picked(page):
    await ask(page, "All is well.")
    async with page.expect_response("**/sign-in?person=Li+Na"):
        await page.get_by_role("radio", name="Li Na").check()

    async with page.expect_popup() as opening:
        await page.locator("[data-chat=C0APPROVALS]").get_by_role("link", name="Open in the console").click()
    console = await opening.value
    await button(console, "Approve").click()

    await expect(page.locator("#timeline li", has_text="Approved by Li Na")).to_contain_text("in the console")
