"""The report and one round of changes, on a screen of 390 px and in each language."""

import re
from types import SimpleNamespace

import pytest
from playwright.async_api import expect

from nodgate_bot.platforms.registry import PLATFORMS
from nodgate_bot.sandbox.demo import scenarios
from nodgate_bot.sandbox.demo.example_stage import staged
from nodgate_bot.sandbox.demo.site import published
from nodgate_bot.sandbox.demo.translation import Translation, translated_workflow
from nodgate_bot.words import Words
from tests.scenarios.console.browser import PHONE, browsing, faults


@pytest.mark.parametrize(("language", "first"), [("en", "slack"), ("zh", "feishu")])
async def test_a_report_is_sent_back_revised_and_published(clock, language, first):
    say = Translation(language)
    words = Words(language, None)
    async with (
        staged(clock, language) as stage,
        published([stage], 0) as url,
        browsing(SimpleNamespace(url=url), PHONE, locale=language) as page,
    ):

        async def press(name):
            await page.get_by_role("button", name=name, exact=True).last.click()

        await page.goto(url)
        await expect(page.locator("#inputs textarea")).to_be_visible()
        assert await faults(page) == []
        await press(say("Ask for approval"))
        await expect(page.locator(f"#{first} td", has_text="4,180")).to_be_visible()
        if first == "slack":
            await press(words("button.changes"))
            await page.get_by_role("dialog").get_by_role("textbox").fill("12%?")
            await page.locator("dialog button.primary").click()
        else:
            await page.locator("#feishu").get_by_role("textbox").fill("12%?")
            await press(words("button.changes"))

        await press(say("Agent"))
        await expect(page.locator("#changes")).to_contain_text("12%?")
        draft = page.get_by_label(say("The agent's draft"))
        await draft.fill((await draft.input_value()).replace("21%", "12%"))
        await press(say("Send the revision"))
        await expect(page.locator(f"#{first} s")).to_have_text("21")
        await expect(page.locator(f"#{first} .feed > :last-child img.picture").first).to_be_visible()
        for platform in sorted(PLATFORMS, key=lambda name: name == first):
            await press(words.translate(PLATFORMS[platform].label))
            assert await faults(page) == []
        await press(words("approve"))

        await press(say("Result"))
        await expect(page.locator("#timeline")).to_contain_text(say("Run succeeded"))
        await expect(page.locator("#groups .feed strong")).to_have_text("12%")
        await expect(page.locator("#groups .feed .file")).to_contain_text("orders.csv")
        assert (
            await page.locator("#groups img.picture").evaluate("image => image.decode().then(() => image.width)") > 200
        )
        assert await faults(page) == []
        if language == "zh":
            assert re.findall(r"\b(?:the|by|in|for|and|an?)\b", await page.locator(".screens").text_content()) == []


def test_the_chinese_demo_has_every_text_of_the_examples():
    wanted = []
    for example in (*scenarios.EXAMPLES.glob("workflows/*.yaml"), *scenarios.EXAMPLES.glob("report/*.yaml")):
        translated_workflow(example, lambda text: wanted.append(text) or text)
    for scenario in scenarios.SCENARIOS.values():
        wanted += [switch.label for switch in scenario.switches.values()]
        wanted += [value for value in scenario.sample.values() if " " in str(value)]

    assert len(wanted) > 40
    assert set(wanted) - Translation("zh").texts.keys() == set()
