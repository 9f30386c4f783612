"""A person starts a workflow from Slack's command or Home."""

import pytest
from sqlalchemy import select

from nodgate_engine.store import tables
from tests.scenarios.config.edits import reload
from tests.scenarios.console.kit import signed_in
from tests.scenarios.inbox.kit import expense, links, turn_chat_off, with_expenses
from tests.scenarios.revisions.kit import in_slack

TAXI = {"what": "Taxi", "euros": "12.5"}


async def runs(rig):
    return [row["id"] for row in await rig.rows(select(tables.runs))]


async def home_of(rig, user):
    await rig.slack.open_home(user)
    return await rig.slack.until(lambda: rig.slack.homes.get(user))


async def open_form(rig, user="U0CAT"):
    await rig.slack.command(user, "/approvals", "start expense")
    return rig.slack.modal(user)


async def test_a_run_started_from_home_is_that_persons_in_the_console_too(rig):
    await with_expenses(rig)

    await rig.slack.tap("U0CAT", await home_of(rig, "U0CAT"), "start")
    await rig.slack.submit("U0CAT", TAXI)

    (run,) = await runs(rig)
    assert "has started" in rig.slack.modal("U0CAT").visible_text
    assert links(await (await signed_in(rig, "cat")).get("/history/asked")) == [f"/started/{run}"]
    await rig.answer(run)
    assert [each.json for each in rig.other.writes] == [{"euros": 12.5, "what": "Taxi"}]


async def test_a_member_of_a_group_who_is_not_listed_starts_and_hears_the_outcome(lite):
    lite.slack.groups["S0SALES"] = ["U0EVE"]
    policies = {"default": {"approvers": ["bob", "slack:U0EVE"]}}
    await open_form(await with_expenses(lite, starters={"expense": "slack-group:S0SALES"}, policies=policies), "U0EVE")
    await lite.slack.submit("U0EVE", TAXI)
    (run,) = await runs(lite)

    await lite.slack.tap("U0EVE", await lite.slack_card(), "approve")
    assert "someone else must approve" in (await lite.whisper("U0EVE")).visible_text
    await lite.answer(run, approved=False)

    assert "Rejected" in (await lite.slack_card("U0EVE")).visible_text
    (asked,) = await lite.engine.inbox.asked(in_slack(lite, "U0EVE"), skip=0, most=5)
    assert asked.is_own


async def test_the_command_lists_only_what_that_person_may_start(lite):
    await with_expenses(lite)

    for user in ("U0CAT", "U0BOB"):
        await lite.slack.command(user, "/approvals")
        await lite.slack.command(user, "/approvals", "Start")
    (cats_inbox, cats), (bobs_inbox, bobs) = lite.slack.private("U0CAT"), lite.slack.private("U0BOB")

    assert ["/approvals start" in each.visible_text for each in (cats_inbox, bobs_inbox)] == [True, False]
    assert ["Expense" in each.visible_text for each in (cats, bobs, await home_of(lite, "U0BOB"))] == [
        True,
        False,
        False,
    ]
    await lite.slack.tap("U0CAT", cats, "start")
    assert list(lite.slack.modal("U0CAT").inputs) == ["what", "euros", "kind", "filed"]


async def test_a_long_list_with_long_names_fits_and_leads_to_the_console(lite):
    source = expense().replace("name: Expense", "name: " + "费" * 100).replace("Get back", "<!channel> 报销 " * 200)
    lite.write_workflows(**{f"form-{number}": source for number in range(14)})
    await with_expenses(lite, starters={"*": ["cat"]})

    await lite.slack.command("U0CAT", "/approvals", "start")

    for surface in (await lite.whisper("U0CAT"), await home_of(lite, "U0CAT")):
        assert ("All workflows" in surface.visible_text, list(surface.pinged)) == (True, [])


async def test_problems_are_shown_beside_their_fields(lite):
    modal = await open_form(await with_expenses(lite))

    await lite.slack.submit("U0CAT", {"what": "x" * 81, "euros": "0"})

    assert (set(modal.errors), await runs(lite)) == ({"what", "euros"}, [])


async def test_a_form_sent_twice_starts_one_run(lite):
    await open_form(await with_expenses(lite))
    payload = lite.slack.submit_payload("U0CAT", TAXI)

    replies = [await lite.slack.send(payload) for _ in range(2)]

    assert (replies[0].json, len(await runs(lite))) == (replies[1].json, 1)


async def test_a_workflow_that_needs_a_file_leads_to_the_console(lite):
    modal = await open_form(await with_expenses(lite, expense(receipt_is_required=True)))

    assert (modal.inputs, "submit" in modal.body) == ({}, False)
    assert f"{lite.url}/console/start/expense" in str(modal.blocks)


@pytest.mark.parametrize("loss", ["right", "chat", "membership"])
async def test_an_open_form_starts_nothing_once_its_footing_has_gone(lite, loss):
    await open_form(await with_expenses(lite, directory={"max_age": "0s"}))
    if loss == "right":
        await reload(lite, starters={"expense": ["bob"]})
    elif loss == "chat":
        await turn_chat_off(lite)
    else:
        lite.slack.users["U0CAT"].guest = True

    await lite.slack.submit("U0CAT", TAXI)

    said = "external resume is off" if loss == "chat" else "that you may start"
    assert (said in lite.slack.modal("U0CAT").visible_text, await runs(lite)) == (True, [])


async def test_while_the_directory_is_down_the_form_keeps_what_was_typed(lite):
    modal = await open_form(await with_expenses(lite, directory={"max_age": "0s"}))
    lite.slack.faults.add("users.info", "error", None, code="service_unavailable")

    await lite.slack.submit("U0CAT", TAXI)

    assert (list(modal.errors), await runs(lite)) == (["what"], [])


async def test_a_form_whose_workflow_has_changed_is_drawn_again(lite):
    await open_form(await with_expenses(lite))
    lite.write_workflows(expense=expense().replace("Amount in euros", "Amount in cents"))
    await reload(lite)

    await lite.slack.submit("U0CAT", TAXI)

    assert ("Amount in cents" in lite.slack.modal("U0CAT").visible_text, await runs(lite)) == (True, [])
