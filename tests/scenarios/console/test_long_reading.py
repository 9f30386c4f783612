"""A plan of hundreds of lines, and a report with a picture, in a browser that is 390 px wide."""

from playwright.async_api import expect

from tests.scenarios.console.browser import PHONE, browsing, faults
from tests.scenarios.console.test_on_a_phone import open_as
from tests.support.rig import workflow

READ = workflow(
    '- {name: review, type: waitForApproval, with: {message: "Go?\\n{{ inputs.draft }}"}}',
    "inputs: [{name: draft, type: string}]",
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
