"""A plan of hundreds of lines, and a report with a picture, in a browser that is 390 px wide."""

import re

from playwright.async_api import expect

from tests.scenarios.console.browser import PHONE, browsing, faults
from tests.scenarios.console.test_on_a_phone import PUBLISH, open_as
from tests.support.files import CSV, PNG
from tests.support.rig import workflow

READ = workflow(
    '- {name: review, type: waitForApproval, with: {message: "Go?\\n{{ inputs.draft }}"}}',
    "inputs: [{name: draft, type: string}]",
)
LOOP = workflow(
    """
    - {name: review, type: waitForApproval, with: {message: "Pay?\\nThis is the payroll."}}
    - name: pay
      type: http
      connector-id: other
      foreach: "${{ inputs.rows }}"
      with: {method: POST, path: /pay, body: {to: "{{ foreach.item }}"}}
    """,
    "inputs: [{name: rows, type: array}]",
)
STEPS = [f"+ create table t{number}" for number in range(400)]
PLAN = "\n".join([*STEPS[:200], "- DROP TABLE <orders>", *STEPS[200:], "Plan: 400 to add, 1 to destroy."])


async def test_a_long_plan_shows_both_its_ends_and_one_tap_opens_the_rest(lite):
    await lite.start(READ)
    run = await lite.run(draft=f"```\n{PLAN}\n```")
    async with browsing(lite, PHONE) as page:
        await open_as(page, lite, run)
        plan = page.locator("#passages .markdown")
        shown = await plan.inner_text()
        assert (STEPS[0] in shown, "1 to destroy" in shown, "DROP TABLE" in shown) == (True, True, False)
        assert (await plan.bounding_box())["height"] < 844

        await plan.get_by_text("lines between").click()

        await expect(plan.get_by_text("DROP TABLE <orders>")).to_be_visible()
        assert "".join(await plan.locator("pre").all_text_contents()) == PLAN
        assert await faults(page) == []


async def test_an_attached_picture_is_shown_once_where_the_report_names_it(lite):
    lite.slack.add_channel("C0ALL", "all")
    await lite.start(PUBLISH.replace("effect: {", "effect: {summary: Tell all staff, "))
    chart, figures = [
        (await lite.call("POST", f"/api/files?name={name}", data=content)).body["id"]
        for name, content in (("发货趋势.png", PNG), ("tons.csv", CSV))
    ]
    draft = "![发货趋势](发货趋势.png)\n\nAgain: ![it](发货趋势.png)\n\n![Not attached](other.png)\n\n📎 tons.csv"
    run = await lite.run(draft=draft, chart=chart, figures=figures)
    async with browsing(lite, PHONE) as page:
        await open_as(page, lite, run)

        await expect(page.locator("#passages img")).to_have_count(1)
        await expect(page.locator("main img")).to_have_count(1)
        assert await page.locator("main img").evaluate("(image) => image.decode().then(() => image.naturalWidth)") > 0
        await expect(page.locator("#files")).to_contain_text("发货趋势.png")
        await expect(page.locator(".frozen header").first).to_have_text(re.compile(r"^\s*“Tell all staff”\s+Posts to"))
        assert await faults(page) == []


async def test_a_long_loop_gives_its_count_on_the_first_screen_and_one_tap_leads_past_it(lite):
    await lite.start(LOOP)
    run = await lite.run(rows=list(range(60)))
    async with browsing(lite, PHONE) as page:
        await open_as(page, lite, run)
        message, approve = page.get_by_text("This is the payroll."), page.locator("button[value=approve]")
        await expect(page.get_by_text("60 actions in all")).to_be_in_viewport()
        await expect(approve).to_be_in_viewport()
        await expect(message).not_to_be_in_viewport()

        await page.get_by_role("link", name="Go to the last").click()

        await expect(message).to_be_in_viewport()
        await expect(approve).to_be_in_viewport()
        assert await faults(page) == []
