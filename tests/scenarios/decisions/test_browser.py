"""An auditor with only a browser, on a phone."""

from pathlib import Path

from tests.scenarios.console.browser import browsing, faults, press, sign_in
from tests.scenarios.decisions.kit import audited, decided, verify


async def test_she_filters_downloads_the_list_and_takes_evidence_that_verifies(lite):
    await audited(lite, policies={"default": {"amount_format": {"currency": "¥", "decimals": 2}}})
    await decided(lite, "lina", title="支付十二月房租？", cents=1_290_000, extra={"onBehalfOf": ["ann"]})
    await decided(lite, approved=False)

    async def saved(page, name):
        async with page.expect_download() as download:
            await press(page, name, "link")
        return Path(await (await download.value).path()).read_text(encoding="utf-8")

    async with browsing(lite, 375) as page:
        await page.goto(f"{lite.url}/console/admin/decisions")
        await sign_in(page, "cat")
        await page.get_by_label("Person").fill("李娜")
        async with page.expect_navigation():
            await press(page, "Search")
        assert await faults(page) == []
        key = await page.locator("#key code").inner_text()
        rows = await saved(page, "Download CSV")
        await press(page, "支付十二月房租？", "link")
        await page.wait_for_url("**/requests/*")
        assert await faults(page) == []
        file = await saved(page, "Download evidence")

    assert ('"1290000","\'¥12,900.00","李娜"' in rows, 'Rejected",' in rows) == (True, False)
    assert "李娜 approved" in verify(lite, file, "--fingerprint", key)[1]
