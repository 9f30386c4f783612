"""A flood's card leads to its requests, a batch at a time."""

from tests.scenarios.console.kit import signed_in
from tests.scenarios.floods.kit import PAYMENT, cancel, flood, folded_cards, on_slack, page_of
from tests.scenarios.inbox.kit import below_console, next_page, section, values


async def follow(browser, path):
    path = below_console(await browser.get(path))
    return path, await browser.get(path)


def picks(page):
    return values(page, "pick")


async def test_the_page_lists_that_flood_s_requests_of_every_workflow_and_no_others(rig):
    rig.write_workflows(rent=PAYMENT.replace("/pay", "/rent"))
    await on_slack(rig, cards=1)
    _, *folded = await flood(rig, 2) + await flood(rig, 1, "rent")
    await flood(rig, 2, key="cat")
    bob = await signed_in(rig, "bob")

    _, page = await follow(bob, page_of(folded_cards(rig)[0]))

    assert {each.split()[0] for each in picks(page)} == {(await rig.execution(run))["requestId"] for run in folded}
    assert "2 requests from agent still wait for you" in section(page, "flood")
    assert next_page(page) is None


async def test_more_than_one_batch_is_decided_in_turn_and_what_was_passed_over_comes_again(lite):
    await on_slack(lite, cards=1)
    await flood(lite, 104)
    bob = await signed_in(lite, "bob")
    (card,) = folded_cards(lite)

    path, first = await follow(bob, page_of(card))
    assert len(picks(first)) == 100
    answered = await bob.get(below_console(await bob.post(path, choice="reject", pick=picks(first)[:98])))
    assert "5 requests from agent" in section(answered, "flood")
    path, second = await follow(bob, next_page(answered))
    assert len(picks(second)) == 3
    answered = await bob.get(below_console(await bob.post(path, choice="approve", pick=picks(second))))
    _, third = await follow(bob, next_page(answered))

    assert sorted(picks(third)) == sorted(picks(first)[98:])
    await lite.settle()
    assert len(lite.other.writes) == 3


async def test_a_settled_flood_s_page_says_how_each_ended(lite):
    await on_slack(lite, cards=1)
    await cancel(lite, await flood(lite, 3))

    _, page = await follow(await signed_in(lite, "lina"), page_of(folded_cards(lite)[0]))

    assert section(page, "ended").count("Cancelled") == 2


async def test_to_someone_with_no_part_in_it_a_flood_does_not_exist(rig):
    await on_slack(rig, cards=1)
    await flood(rig, 2)
    cat = await signed_in(rig, "cat")
    path = page_of(folded_cards(rig)[0])

    for each in (path, f"{path}&id=req_1", "/batch?flood=flood_1"):
        assert (await cat.get(each)).status == 404
    assert (await cat.get("/batch?flood=%00")).status in (400, 404)
