"""The console in a real browser, on a phone and on a desk."""

from contextlib import asynccontextmanager

import pytest
from axe_playwright_python.async_playwright import Axe
from playwright.async_api import async_playwright, expect

from tests.scenarios.console.scene import MARKUP, REPORT, set_scene
from tests.scenarios.failures.kit import the_case
from tests.support import needs
from tests.support.rig import PASSWORD

PHONE, DESK = 390, 1280

expect.set_options(timeout=30_000)


@asynccontextmanager
async def browsing(rig, width, **options):
    executable, problems, requests = needs.chromium(), [], []
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=executable, args=["--disable-background-networking"])
        page = await browser.new_page(viewport={"width": width, "height": 800}, **options)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: "Content Security Policy" in message.text and problems.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        yield page
        await browser.close()
    assert problems == []
    assert [address for address in requests if not address.startswith(rig.url)] == []


async def sign_in(page, name):
    await page.locator("input[name=name]").fill(name)
    await page.locator("input[name=password]").fill(PASSWORD)
    async with page.expect_navigation():
        await page.keyboard.press("Enter")


async def press(page, name, role="button"):
    await page.get_by_role(role, name=name).click()


@pytest.mark.parametrize("width", [PHONE, DESK])
async def test_sign_in_approve_with_a_note_edit_reject_and_settle_a_case(lite, width):
    await lite.start(REPORT, policies={"default": {"self_approval": True}})
    lite.other.answer("/news", 500)
    first, second = await lite.run(why=MARKUP), await lite.run(title="Publish the other one?")
    async with browsing(lite, width) as page:
        await page.goto(f"{lite.url}/console/requests/{(await lite.settled(first))['requestId']}")
        await sign_in(page, "bob")
        await expect(page.locator("blockquote")).to_have_text(MARKUP)
        await page.get_by_label("Note").fill("Checked. 已核对")
        await press(page, "Approve")
        await expect(page.locator("#votes")).to_contain_text("Checked. 已核对")
        await expect(page.locator("#standing")).to_contain_text("outcome unknown")

        await page.get_by_role("navigation").get_by_role("link", name="Inbox").click()
        await press(page, "Publish the other one?", "link")
        await press(page, "Edit the request", "link")
        await page.get_by_label("Draft").fill("Orders rose 11% to 4180.")
        await press(page, "Save and ask again")
        await expect(page.locator("ins")).to_contain_text("11")
        await press(page, "Reject")
        await expect(page.locator("#standing")).to_contain_text("Rejected")

        await the_case(lite)
        await press(page, "Cases", "link")
        await press(page, "step publish", "link")
        await page.locator("summary", has_text="Record the outcome").click()
        await page.get_by_label("It was applied").check()
        await page.get_by_label("Where that is recorded").fill("News item 88")
        await press(page, "Record the outcome")
        await expect(page.locator("#state")).to_contain_text("Closed")

    assert [(await lite.finished(run))["outcome"] for run in (first, second)] == ["succeeded", "rejected"]
    assert [each.json for each in lite.other.writes] == [{"text": "Orders rose 12% to 4180."}]


async def test_the_timeline_follows_a_run_without_a_reload(lite):
    await lite.start(REPORT)
    run = await lite.run()
    async with browsing(lite, DESK) as page:
        await page.goto(f"{lite.url}/console/runs/{run}")
        await sign_in(page, "ann")
        await expect(page.locator("#steps")).to_contain_text("Waiting for a person")

        await lite.answer(run)

        await expect(page.locator("#timeline")).to_contain_text("publish succeeded")
        await expect(page.locator("[data-live]")).to_have_count(0)


@pytest.mark.parametrize(("width", "locale", "scheme"), [(PHONE, "zh-CN", "dark"), (DESK, "en-GB", "light")])
async def test_every_page_fits_the_screen_and_passes_the_accessibility_checker(lite, width, locale, scheme):
    scene, faults = await set_scene(lite), []
    async with browsing(lite, width, locale=locale, color_scheme=scheme) as page:
        for index, path in enumerate(["/sign-in", "/requests/none", *scene.every_view]):
            await page.goto(f"{lite.url}/console{path}")
            await page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
            found = (await Axe().run(page, options={"resultTypes": ["violations"]})).response["violations"]
            faults += [(path, each["id"], each["nodes"][0]["html"]) for each in found if each["impact"] != "minor"]
            if await page.evaluate("document.documentElement.scrollWidth") > width or await page.title() == "1":
                faults.append((path, "too wide, or ran a script"))
            if index == 0:
                await sign_in(page, "ann")
    assert faults == []
