"""A batch that holds several kinds of request, or a few that are unlike the rest."""

import re

import pytest
from playwright.async_api import expect

from tests.scenarios.console.browser import PHONE, browsing, faults, press, sign_in
from tests.scenarios.console.kit import signed_in
from tests.scenarios.inbox.kit import QUIET, REFUND, asked, below_console, section, values
from tests.support.rig import workflow

FARE = workflow(
    """
    - {name: review, type: waitForApproval, with: {message: "Pay this fare?\\nA ride home."}}
    - name: reimburse
      type: http
      connector-id: other
      with: {method: POST, path: /fares, body: "${{ inputs.fare }}"}
    """,
    "inputs: {properties: {fare: {type: object}}}",
)
USUAL = {"yuan": 40, "account": "6222-0001", "reason": "taxi"}


async def fares(rig, *changes):
    """A fare for each, less the fields that it sets to None."""
    rig.write_workflows(refund=REFUND)
    await rig.start(FARE, policies=QUIET)
    bodies = ({name: value for name, value in (USUAL | each).items() if value is not None} for each in changes)
    return [(await asked(rig, fare=body))["id"] for body in bodies]


async def all_together(rig):
    bob = await signed_in(rig, "bob")
    await bob.get()
    return await bob.get(below_console(await bob.get("/batch?top=1")))


def ticked(page):
    return re.findall(r'name="pick" value="(\w+) [^>]* checked>', page.text)


async def test_a_request_of_another_kind_is_set_apart_unticked(lite):
    ids = await fares(lite, {"yuan": 31}, {"yuan": 42})
    await asked(lite, "refund")

    page = await all_together(lite)

    assert ("reason taxi" in section(page, "common"), "reason taxi" in section(page, "ready")) == (True, False)
    assert ("parcel was lost" in section(page, "ready-2"), ticked(page)) == (True, ids)


async def test_what_cannot_be_undone_is_not_ticked_unasked(lite):
    await lite.start(REFUND, policies=QUIET)
    await asked(lite), await asked(lite)

    page = await all_together(lite)

    assert (ticked(page), "2 are not ticked" in page.words) == ([], True)


@pytest.mark.parametrize(
    ("odd", "shown"),
    [
        ({"yuan": 9800}, "yuan 9800 Far above the rest"),
        ({"yuan": -45}, "yuan -45 Far below the rest"),
        ({"yuan": "9,800"}, "yuan 9,800 Unlike the rest"),
        ({"account": "6222-9999"}, "account 6222-9999 Unlike the rest"),
        ({"reason": None}, "reason (empty) Unlike the rest"),
        ({"tip": 5}, "tip 5 Unlike the rest"),
    ],
)
async def test_an_outlier_comes_first_marked_and_unticked(lite, odd, shown):
    *usual, outlier = await fares(lite, *({"yuan": each} for each in (30, 38.5, 47, 60)), odd)

    page = await all_together(lite)

    assert (values(page, "pick")[0].split()[0], ticked(page)) == (outlier, usual)
    assert shown in section(page, "ready")


@pytest.mark.parametrize(
    ("changes", "sums"),
    [
        ([{"yuan": 0.1}, {"yuan": "0.20"}], "yuan 0.30 from 0.1 to 0.20"),
        ([{"yuan": 10**30}, {"yuan": 1}], f"yuan {10**30 + 1:,} from 1 to {10**30:,}"),
        ([{"order_id": 17}, {"order_id": 18}], "yuan 80 40 each"),
        ([{"currency": "EUR"}, {"currency": "CNY"}], "yuan 40 EUR 40 each yuan 40 CNY 40 each"),
        ([{}, {"yuan": "a lot"}], None),
    ],
)
async def test_quantities_are_added_up_exactly(lite, changes, sums):
    await fares(lite, *changes)

    common = section(await all_together(lite), "common")

    assert common.partition("The same in all")[0] == (f"Total of all 2 {sums} " if sums else "")


async def test_the_bar_warns_while_something_irreversible_is_ticked(lite):
    await fares(lite, {}, {}, {"yuan": 9800})
    await asked(lite, "refund")
    async with browsing(lite, PHONE) as page:
        await page.goto(f"{lite.url}/console")
        await sign_in(page, "lina")
        await press(page, "Review all together", "link")
        warning = page.locator(".bar").get_by_text("cannot be undone")

        await page.get_by_label("Select all").check()
        await expect(page.locator(".bar button")).to_have_text(["Reject 3", "Approve 3"])
        await expect(warning).to_be_hidden()
        await page.get_by_role("checkbox", name="Refund").check()
        await expect(warning).to_be_in_viewport()
        assert await faults(page) == []
