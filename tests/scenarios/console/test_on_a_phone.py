"""Reviewing a request in a real browser, 390 px wide."""

import pytest
from playwright.async_api import expect

from nodgate_bot.words import Words
from tests.scenarios.chat.kit import gate
from tests.scenarios.console.browser import PHONE, browsing, faults, press, sign_in
from tests.scenarios.console.test_deciding import opened
from tests.scenarios.revisions.kit import REVISABLE, amend
from tests.support.files import CSV, PNG, REPORT
from tests.support.flows import written
from tests.support.rig import workflow

PUBLISH = workflow(
    """
    - name: review
      type: waitForApproval
      with: {message: "## Publish the weekly report?\\n{{ inputs.draft }}", revisable: true, editable: [draft]}
    - name: publish
      type: chat.send
      effect: {irreversible: true}
      with:
        to: ["slack:C0ALL", "connector:group"]
        markdown: "{{ inputs.draft }}"
        files: ["${{ inputs.chart }}", "${{ inputs.figures }}"]
    """,
    "inputs: [{name: draft, type: string}, {name: chart, type: file}, {name: figures, type: file}]",
)
REVISED = REPORT.replace("**12%**", "**11%**").replace("42 位客户", "42 位新客户")
NOTE = "Pears rose 11%. 请核对"


async def ask_to_publish(rig):
    rig.slack.add_channel("C0ALL", "all")
    await rig.start(PUBLISH)
    chart, figures = [
        (await rig.call("POST", f"/api/files?name={name}", data=content)).body["id"]
        for name, content in (("chart.png", PNG), ("产量.csv", CSV))
    ]
    return await rig.run(draft=REPORT, chart=chart, figures=figures)


async def open_as(page, rig, run, person="bob"):
    await page.goto(f"{rig.url}/console{(await opened(rig, run))[0]}")
    await sign_in(page, person)


async def come_back(page):
    """As when the phone is picked up again, which makes the page ask for news at once."""
    await page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


@pytest.mark.parametrize(("language", "scheme"), [("en", "light"), ("zh", "dark")])
async def test_a_report_with_files_goes_through_one_revision_to_both_destinations(lite, language, scheme):
    run, say = await ask_to_publish(lite), Words(language, None)
    async with browsing(lite, PHONE, locale=language, color_scheme=scheme) as page:
        await open_as(page, lite, run)
        shown = await page.locator("main").inner_text()
        assert (shown.count("Pears rose 12%"), "**" in shown, "POST" in shown) == (1, False, False)
        await expect(page.get_by_role("row", name="李子 4.5 -3%")).to_have_css("display", "table-row")
        await page.locator("#files img").scroll_into_view_if_needed()
        assert await page.locator("#files img").evaluate("(image) => image.decode().then(() => image.naturalWidth)") > 0
        async with page.expect_download() as download:
            await press(page, "产量.csv", "link")
        assert (await (await download.value).path()).read_bytes() == CSV
        assert await faults(page) == []

        await press(page, say("request.send-back"))
        await expect(page.get_by_label(say("notes"))).to_be_focused()
        await page.keyboard.insert_text(NOTE)
        await press(page, say("request.send-back"))
        await expect(page.locator("#standing")).to_contain_text(NOTE)
        assert await faults(page) == []

        await amend(lite, run, draft=REVISED)
        await come_back(page)
        await press(page, say("request.later"), "link")
        await expect(page.locator("#changes")).to_be_in_viewport()
        await expect(page.locator("del")).to_have_text([f"{say('request.removed')}12"])
        await expect(page.locator("ins")).to_have_text([f"{say('request.added')}{each}" for each in ("11", "新")])
        await expect(page.get_by_label(say("notes"))).to_have_value("")
        assert await faults(page) == []

        await press(page, say("approve"))
        await expect(page.locator("#standing")).to_contain_text(say("result.succeeded"))
        await expect(page.get_by_role("link", name=say("inbox.next"))).to_be_in_viewport()
        assert await faults(page) == []

    assert "Pears rose 11%" in lite.slack.messages("C0ALL")[0].visible_text
    assert "11%" in lite.wecom.group()[0].content


async def test_the_buttons_follow_the_content_and_stay_within_reach(lite):
    run = await ask_to_publish(lite)
    async with browsing(lite, PHONE) as page:
        await open_as(page, lite, run)
        approve = page.get_by_role("button", name="Approve")

        for share in (0, 0.5, 1):
            await page.evaluate("(share) => scrollTo(0, share * document.body.scrollHeight)", share)
            await expect(approve).to_be_in_viewport(ratio=1)
        await expect(page.locator("#files ~ #buttons")).to_have_count(1)


async def test_a_revision_takes_away_the_buttons_and_leaves_the_text_that_was_being_read(lite):
    await lite.start(REVISABLE)
    run = await lite.run()
    async with browsing(lite, PHONE) as page:
        await open_as(page, lite, run)
        await page.get_by_label("Note").fill(NOTE)

        await amend(lite, run, draft="Sales fell 40%.")

        await expect(page.get_by_role("button", name="Approve")).to_have_count(0)
        await expect(page.locator("main")).not_to_contain_text("fell")
        await expect(page.get_by_label("Note")).to_be_focused()
        await press(page, "Open the newer version", "link")
        await expect(page.locator("ins").first).to_contain_text("fell")
        await expect(page.get_by_label("Note")).to_have_value(NOTE)


async def test_a_note_can_be_copied_after_someone_else_has_decided(lite):
    await lite.start(REVISABLE)
    run = await lite.run()
    async with browsing(lite, PHONE) as page:
        await open_as(page, lite, run)
        await page.get_by_label("Note").fill(NOTE)
        await lite.answer(run, "ann", approved=False)
        await come_back(page)
        await expect(page.locator("#buttons")).to_contain_text("Rejected", use_inner_text=True)

        await page.reload()

        await expect(page.locator("[data-unsent] blockquote")).to_have_text(NOTE)


async def test_a_new_button_takes_no_tap_in_its_first_moment(lite):
    await lite.start(REVISABLE)
    async with browsing(lite, PHONE) as page:
        await open_as(page, lite, await lite.run())

        is_hit = await page.get_by_role("button", name="Approve").evaluate(
            """async (button) => {
              const fresh = button.cloneNode(true);
              button.replaceWith(fresh);
              const { x, y } = fresh.getBoundingClientRect();
              const isHit = () => document.elementFromPoint(x + 20, y + 20) === fresh;
              const atFirst = isHit();
              fresh.getAnimations().forEach((each) => each.finish());
              return [atFirst, isHit()];
            }"""
        )

    assert is_hit == [False, True]


async def test_what_is_typed_outlasts_a_change_of_language_and_a_cancelled_edit(lite):
    await lite.start(REVISABLE)
    async with browsing(lite, PHONE) as page:
        await open_as(page, lite, await lite.run())
        await page.get_by_label("Note").fill(NOTE)
        await press(page, "Edit the request", "link")
        await page.get_by_label("draft").fill("Sales rose 5%.")
        await press(page, "Cancel", "link")
        await page.locator("a[lang=zh-CN]").click()

        await expect(page.get_by_label(Words("zh", None)("notes"))).to_have_value(NOTE)
        await page.locator("#other-ways a").click()
        await expect(page.get_by_label("draft")).to_have_value("Sales rose 5%.")
        await page.locator(".restored button").click()
        await expect(page.get_by_label("draft")).to_have_value("Sales rose 4%.")


async def type_and_approve_too_late(page, rig):
    lines = {"type": "array", "items": {"type": "string"}}
    await rig.start(gate({"lines": lines, "size": {"enum": ["S", "L"]}}), console={"session": "1h"})
    run = await rig.run()
    await open_as(page, rig, run)
    await press(page, "Add an item")
    await page.get_by_role("textbox", name="Item 1").fill("crates")
    await page.get_by_label("L", exact=True).check()
    await page.get_by_label("Note").fill(NOTE)
    await rig.pass_time(3601)
    await press(page, "Approve")
    await expect(page.get_by_role("alert")).to_contain_text("nothing was recorded")
    return run


async def test_what_is_typed_outlasts_the_session_and_is_sent_only_by_a_new_tap(lite):
    async with browsing(lite, PHONE) as page:
        run = await type_and_approve_too_late(page, lite)

        await sign_in(page, "bob")

        await expect(page.get_by_label("Note")).to_have_value(NOTE)
        assert (await lite.settled(run))["status"] == "waiting_for_input"
        assert "password" not in (await page.evaluate("JSON.stringify(sessionStorage)")).lower()
        await press(page, "Approve")
        await expect(page.locator("#standing")).to_contain_text("Approved")
        assert "crates" not in await page.evaluate("JSON.stringify(sessionStorage)")

    (step, *_) = (await lite.settled(run))["stepExecutions"]
    assert step["output"]["response"] == {"approved": True, "lines": ["crates"], "size": "L", "notes": NOTE}


async def test_the_next_person_to_sign_in_gets_nothing_that_was_typed(lite):
    async with browsing(lite, PHONE) as page:
        await type_and_approve_too_late(page, lite)

        await sign_in(page, "lina")

        await expect(page.get_by_label("Note")).to_have_value("")
        assert "crates" not in await page.evaluate("JSON.stringify(sessionStorage)")
        await page.go_back()
        await expect(page.get_by_label("Note")).to_have_value("")


async def test_an_open_page_says_that_its_session_is_over_and_empties_for_the_next_person(lite):
    await lite.start(REVISABLE, console={"session": "1h"})
    run = await lite.run()
    async with browsing(lite, PHONE) as page:
        await open_as(page, lite, run)
        await page.get_by_label("Note").fill(NOTE)
        await lite.pass_time(3601)
        await come_back(page)
        await expect(page.get_by_text("Your session has ended")).to_be_in_viewport()

        await open_as(await page.context.new_page(), lite, run, "lina")

        await expect(page.locator(".who")).to_contain_text("lina")
        await expect(page.get_by_label("Note")).to_have_value("")


async def test_reloading_a_refused_form_sends_nothing_and_keeps_what_was_typed(lite):
    await lite.start(gate({"amount": {"type": "number", "title": "Amount"}}))
    async with browsing(lite, PHONE) as page:
        await open_as(page, lite, await lite.run())
        await page.get_by_label("Amount").fill("1,25")
        await press(page, "Approve")
        await expect(page.get_by_role("link", name="Amount The comma")).to_be_in_viewport()
        assert await faults(page) == []

        response = await page.reload()

        assert (response.request.method, response.status) == ("GET", 200)
        await expect(page.get_by_label("Amount")).to_have_value("1,25")
    assert written(lite) == []
