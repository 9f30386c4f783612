"""What a person decided and asked for, and that nobody else's shows."""

from nodgate_bot.console.pages import history
from tests.scenarios.console.kit import signed_in
from tests.scenarios.inbox.kit import (
    QUIET,
    REFUND,
    WITH_A_FORM,
    asked,
    links,
    next_page,
    open_request,
    started_by,
    with_expenses,
)
from tests.scenarios.revisions.kit import NOTE, REVISABLE, amend, request_changes
from tests.support.flows import flow, post


async def page_of(rig, name, path="/history"):
    await rig.settle()
    return await (await signed_in(rig, name)).get(path)


async def delegate(rig, to):
    return (await rig.call("POST", "/api/delegations", {"delegate": to, "for": "1h"}, key="bob")).body["id"]


async def test_a_decision_shows_its_values_and_what_came_of_it(rig):
    await rig.start(WITH_A_FORM, policies=QUIET)
    request = await asked(rig)
    await rig.answer(request["run"], "lina", approved=True, cents=1250, notes="Only the postage")

    page = await page_of(rig, "lina")

    assert [
        each for each in ("You approved", "Amount 1250", "Only the postage", "sent") if each not in page.words
    ] == []
    assert links(page) == [f"/requests/{request['id']}"]


async def test_history_is_paged_newest_first(rig, monkeypatch):
    monkeypatch.setattr(history, "_PAGE", 2)
    await rig.start(REFUND, policies=QUIET)
    requests = [await asked(rig, extra={"onBehalfOf": ["lina"]}) for _ in range(5)]
    for request in reversed(requests):
        await rig.answer(request["run"], "lina", approved=False)
    lina = await signed_in(rig, "lina")

    for path, newest_first in (("/history", requests), ("/history/asked", requests[::-1])):
        pages = [await lina.get(path)]
        while following := next_page(pages[-1]):
            pages.append(await lina.get(following))
        assert [each for page in pages for each in links(page)] == [f"/requests/{each['id']}" for each in newest_first]
        assert len(pages) == 3


async def test_what_a_delegate_did_is_in_both_histories_and_still_opens_afterwards(rig):
    await rig.start(REVISABLE, policies=QUIET)
    rejected, returned = await asked(rig), await asked(rig)
    delegation = await delegate(rig, "cat")
    await rig.answer(rejected["run"], "cat", approved=False)
    await request_changes(rig, returned["run"], "cat")
    await rig.call("DELETE", f"/api/delegations/{delegation}", key="bob")

    cats, bobs = await page_of(rig, "cat"), await page_of(rig, "bob")

    assert all(each in cats.words for each in ("You rejected for bob", "You requested changes for bob", NOTE))
    assert all(each in bobs.words for each in ("cat rejected for you", "cat requested changes for you"))
    assert [(await page_of(rig, "cat", each)).status for each in links(cats)] == [200, 200]


async def test_each_person_sees_only_their_own_even_an_admin(rig):
    await rig.start(REFUND, policies=QUIET)
    await rig.answer((await asked(rig, key="cat"))["run"], "bob")

    found = {
        name: [len(links(await page_of(rig, name, path))) for path in ("/history", "/history/asked")]
        for name in ("ann", "bob", "cat")
    }

    assert found == {"ann": [0, 0], "bob": [1, 0], "cat": [0, 1]}


async def test_a_policys_automatic_votes_are_not_those_of_a_person_with_its_name(lite):
    source = REFUND.replace("policy: default", "policy: cat")
    await lite.start(source, policies={"cat": {"approvers": ["bob"], "mode": "auto"}})
    request = await asked(lite)

    assert links(await page_of(lite, "cat")) == []
    assert (await page_of(lite, "cat", f"/requests/{request['id']}")).status == 404


async def test_a_revised_run_is_listed_once_by_its_latest_request(rig):
    await rig.start(REFUND, policies=QUIET)
    run = await rig.run(extra={"onBehalfOf": ["cat"]})
    await amend(rig, run, order="A-2")

    assert links(await page_of(rig, "cat", "/history/asked")) == [f"/requests/{(await open_request(rig, run))['id']}"]


async def test_inputs_that_no_card_shows_stay_with_the_program_that_gave_them(lite):
    await lite.start(REFUND, policies=QUIET)
    await lite.run(extra={"onBehalfOf": ["cat"]}, score="fraud risk 9")

    page = await page_of(lite, "cat", "/history/asked")

    assert (len(links(page)), "fraud risk" in page.text) == (1, False)


async def test_a_run_that_one_started_shows_what_was_entered_even_without_a_gate(rig):
    await with_expenses(rig, flow(post("pay"), top="inputs: [{name: what, type: string}]"))
    run = await started_by(await signed_in(rig, "cat"), {"f.what": "Taxi"})

    page = await page_of(rig, "cat", "/history/asked")

    assert (links(page), "what Taxi" in page.words, "Succeeded" in page.words) == ([f"/started/{run}"], True, True)


async def test_history_follows_an_account_that_is_listed_later(lite):
    await lite.start(REFUND, policies={"default": {"approvers": ["slack:U0EVE"], "notify": ["slack:C0OPS"]}})
    await lite.run()
    await lite.slack.tap("U0EVE", await lite.slack_card(), "reject")
    await lite.settle()

    await lite.start(people={"cat": {"slack": "U0EVE"}})

    assert "You rejected" in (await page_of(lite, "cat")).words


async def test_past_retention_the_entries_still_open_but_what_was_entered_has_gone(lite):
    await with_expenses(lite, retention="1d")
    await lite.answer(await started_by(await signed_in(lite, "cat")), approved=True, notes="Taxi is fine")
    await lite.pass_time(86400, times=2)

    for name, path in (("bob", "/history"), ("cat", "/history/asked")):
        listing = await page_of(lite, name, path)
        (entry,) = [await page_of(lite, name, each) for each in links(listing)]
        assert (entry.status, "Approved" in listing.words, "Taxi" in listing.text + entry.text) == (200, True, False)
