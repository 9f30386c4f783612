"""What the approver sees of the form from which a person started a run."""

from tests.scenarios.console.kit import signed_in
from tests.scenarios.inbox.kit import QUIET, asked, open_request, section, started_by, with_expenses
from tests.scenarios.revisions.kit import amend
from tests.support.rig import workflow

PURCHASE = workflow(
    """
    - name: review
      type: waitForApproval
      with: {message: "Buy this?\\nBecause {{ inputs.why }}", revisable: true}
    - name: order
      type: http
      connector-id: other
      with: {method: POST, path: /orders, body: {amount: "${{ inputs.amount }}", copies: 2}}
    """,
    """
    inputs:
      additionalProperties: true
      properties:
        amount: {type: number, title: Price}
        why: {type: string, title: Reason}
        boxes: {type: integer, title: Boxes}
        needed_by: {type: string, title: Needed by}
        pin: {type: string, title: Door code, writeOnly: true}
    """,
)
FILLED = {"f.amount": "1200", "f.why": "we ran out", "f.boxes": "2", "f.pin": "hunter2"}


async def purchase(rig, fields=FILLED):
    run = await started_by(await signed_in(rig, "cat"), fields)
    await rig.settle()
    return await open_request(rig, run)


async def page_of(rig, request):
    return await (await signed_in(rig, "bob")).get(f"/requests/{request['id']}")


async def test_each_answer_is_shown_once_under_its_title(lite):
    await with_expenses(lite, PURCHASE, policies=QUIET)

    page = await page_of(lite, await purchase(lite))

    assert section(page, "entered") == "Also entered in the form Boxes 2 Door code (hidden)"
    assert ("Price 1200" in section(page, "action"), page.words.count("we ran out")) == (True, 1)
    assert "hunter2" not in page.text


async def test_a_programs_inputs_are_not_shown(lite):
    await with_expenses(lite, PURCHASE, policies=QUIET)

    page = await page_of(lite, await asked(lite, "expense", amount=1, why="x", needed_by="private"))

    assert (section(page, "entered"), "private" in page.text) == ("", False)


async def test_a_batch_compares_the_answers_too(lite):
    await with_expenses(lite, PURCHASE, policies=QUIET)
    requests = [await purchase(lite, FILLED | {"f.needed_by": day}) for day in ("Monday", "Friday")]

    page = await (await signed_in(lite, "bob")).get("/batch?" + "&".join(f"id={each['id']}" for each in requests))

    assert ("Needed by Friday" in section(page, "ready"), "hunter2" in page.text) == (True, False)


async def test_a_change_has_the_inputs_title_and_words_for_empty(lite):
    await with_expenses(lite, PURCHASE, policies=QUIET)
    run = (await asked(lite, "expense", amount=1200, why="none", pin="hunter2"))["run"]
    await amend(lite, run, amount=900, needed_by="2027-01-05", why="", pin="hunter3")
    await lite.settle()

    page = await page_of(lite, await open_request(lite, run))

    lines = ["Price changed: 1200 → 900", "Needed by changed: (empty) → 2027-01-05", "Reason changed: none → (empty)"]
    assert [each in section(page, "changes") for each in [*lines, "Door code has changed"]] == [True] * 4
    assert "hunter" not in page.text
