"""The inbox, batches, history and starting a workflow, in a real browser on a phone."""

import pytest
from playwright.async_api import expect

from nodgate_engine.files import LARGEST_FILE
from tests.scenarios.console.browser import PHONE, browsing, faults, press, sign_in
from tests.scenarios.console.kit import signed_in
from tests.scenarios.console.scene import MARKUP
from tests.scenarios.inbox.kit import QUIET, REFUND, TAXI, WITH_A_FORM, asked, started_by, upload, with_expenses
from tests.scenarios.revisions.kit import NOTE, request_changes
from tests.support.files import PNG, REPORT


async def test_tick_compare_and_approve_together_then_find_it_in_history(lite):
    await lite.start(REFUND, policies=QUIET)
    for order in ("A-1", "A-2", "A-3", "A-4"):
        await lite.run(order=order)
    async with browsing(lite, PHONE) as page:
        await page.goto(f"{lite.url}/console")
        await sign_in(page, "lina")
        await page.get_by_label("Select all").check()
        await page.get_by_role("checkbox", name="A-4").uncheck()
        await expect(page.locator("[data-live]")).to_have_count(0)
        await press(page, "Review together 3")

        await page.locator("#ready").get_by_role("checkbox", name="A-2").uncheck()
        await page.get_by_label("Note for each").fill("Checked")
        await expect(page.get_by_role("button", name="Approve 2")).to_be_in_viewport()
        await page.get_by_role("button", name="Approve 2").dblclick()
        await expect(page.locator("#summary")).to_have_text("2 answered by you · 1 to decide")
        await page.reload()
        await expect(page.locator("#answered")).to_contain_text("Approved · sent")

        await press(page, "History", "link")
        await expect(page.locator(".item")).to_contain_text(["Checked", "Checked"])
    await lite.settle()
    assert sorted(each.json["order"] for each in lite.other.writes) == ["A-1", "A-3"]


async def test_start_with_a_file_revise_and_withdraw(lite):
    await with_expenses(lite)
    async with browsing(lite, PHONE) as page:
        await page.goto(f"{lite.url}/console/start/expense")
        await sign_in(page, "cat")
        receipt = page.get_by_label("Receipt")
        await receipt.set_input_files({"name": "huge.png", "mimeType": "image/png", "buffer": bytes(LARGEST_FILE + 1)})
        await expect(page.get_by_text("over 20 MB")).to_be_visible()
        await receipt.set_input_files({"name": "发票.png", "mimeType": "image/png", "buffer": PNG})
        await page.get_by_label("What for").fill("Taxi")
        await press(page, "Start")
        await expect(page.get_by_role("checkbox", name="发票.png")).to_be_checked()
        await page.get_by_label("Amount in euros").fill("1,250")
        await press(page, "Start")
        await expect(page.locator("#inputs")).to_contain_text("发票.png")

        run = page.url.rpartition("/")[2]
        await request_changes(lite, run)
        await expect(page.locator("#standing")).to_contain_text(NOTE)
        await press(page, "Revise", "link")
        await page.get_by_label("Amount in euros").fill("12.50")
        await press(page, "Save and ask again")
        await expect(page.locator("#inputs")).to_contain_text("12.5")
        await expect(page.locator("#inputs")).to_contain_text("发票.png")

        await page.locator("summary", has_text="Withdraw").click()
        await press(page, "Withdraw it")
        await expect(page.locator("#standing")).to_contain_text("Cancelled")
    assert len((await lite.finished(run))["requests"]) == 2


async def set_scene(rig):
    """The addresses of these pages, each with something on it for Ann, who has the longest menu."""
    rig.write_workflows(test=REFUND, form=WITH_A_FORM)
    await with_expenses(rig, policies=QUIET, starters={"*": ["ann"]})
    decided, with_form = await asked(rig, "form"), await asked(rig, "form")
    await rig.answer(decided["run"], "ann", approved=True, cents=1250, notes=MARKUP)
    open_ones = [await asked(rig, order=MARKUP), await asked(rig, why=REPORT, photo=await upload(rig, "a.png", PNG))]
    run = await started_by(await signed_in(rig, "ann"), TAXI | {"f.filed": MARKUP})
    await request_changes(rig, run, note=MARKUP)
    batch = "/batch?" + "&".join(f"id={each['id']}" for each in (decided, with_form, *open_ones))
    own = [f"/started/{run}", f"/started/{run}/revise"]
    return ["", "?q=refund", batch, "/history", "/history/asked", "/start", "/start/expense", *own]


@pytest.mark.parametrize(("locale", "scheme"), [("zh-CN", "dark"), ("en-GB", "light")])
async def test_each_page_fits_a_phone_and_passes_the_accessibility_checker(lite, locale, scheme):
    found = {}
    paths = await set_scene(lite)
    async with browsing(lite, PHONE, locale=locale, color_scheme=scheme) as page:
        await page.goto(f"{lite.url}/console")
        await sign_in(page, "ann")
        for path in paths:
            assert (await page.goto(f"{lite.url}/console{path}")).status == 200
            await expect(page.locator("main script, main img[src=x]")).to_have_count(0)
            found[path] = await faults(page)
    assert found == {path: [] for path in paths}
