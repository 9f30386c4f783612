"""The console in a real browser, on a phone and on a desk."""

import pytest
from playwright.async_api import expect

from tests.scenarios.console.browser import DESK, PHONE, browsing, faults, press, sign_in
from tests.scenarios.console.scene import MARKUP, REPORT, set_scene
from tests.scenarios.failures.kit import the_case


@pytest.mark.parametrize("width", [PHONE, DESK])
async def test_sign_in_approve_with_a_note_edit_reject_and_settle_a_case(lite, width):
    await lite.start(REPORT, policies={"default": {"self_approval": True}})
    lite.other.answer("/news", 500)
    first, second = await lite.run(why=MARKUP), await lite.run(title="Publish the other one?")
    async with browsing(lite, width) as page:
        await page.goto(f"{lite.url}/console/requests/{(await lite.settled(first))['requestId']}")
        await sign_in(page, "bob")
        await expect(page.locator("#passages")).to_contain_text(MARKUP)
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
        await press(page, "Publish the weekly report?", "link")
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

        await expect(page.locator("#timeline")).to_contain_text("news page” succeeded")
        await expect(page.locator("[data-live]")).to_have_count(0)


@pytest.mark.parametrize(
    ("width", "locale", "scheme"), [(PHONE, "zh-CN", "dark"), (PHONE, "en-GB", "light"), (DESK, "en-GB", "light")]
)
async def test_every_page_fits_the_screen_and_passes_the_accessibility_checker(lite, width, locale, scheme):
    scene, found = await set_scene(lite), []
    async with browsing(lite, width, locale=locale, color_scheme=scheme) as page:
        for index, path in enumerate(["/sign-in", "/requests/none", *scene.every_view]):
            await page.goto(f"{lite.url}/console{path}")
            found += [(path, *fault) for fault in await faults(page)]
            assert await page.title() != "1", f"{path} ran a script"
            if index == 0:
                await sign_in(page, "ann")
    assert found == [], "\n".join(map(str, found))
