"""What waits for a person: its order, its total, its pages and its filters."""

import re

import pytest

from nodgate_engine.approvals import inbox, requests
from tests.scenarios.cli.terminal import nodgate
from tests.scenarios.console.kit import signed_in
from tests.scenarios.inbox.kit import QUIET, REFUND, asked, below_console, links, next_page, refund, waiting
from tests.scenarios.revisions.kit import amend, sent_back

TWO_STAGES = {"stages": [{"approvers": ["ann"]}, {"approvers": ["bob"]}], "notify": []}


def ids(found):
    return [each["id"] for each in found["results"]]


async def every_page(rig, person="bob", size=2):
    pages = [await waiting(rig, person, f"?size={size}")]
    while pages[-1]["more"]:
        pages.append(await waiting(rig, person, f"?size={size}&after={pages[-1]['next']}"))
    return pages


async def test_the_most_urgent_request_leads_however_late_it_came(rig):
    rig.write_workflows(urgent=refund("7m", policy="second"))
    await rig.start(REFUND, policies=QUIET | {"second": {"approvers": ["bob"], "notify": []}})
    earlier = [await asked(rig, order=f"A-{number}") for number in range(22)]
    urgent = await asked(rig, "urgent")
    bob = await signed_in(rig, "bob")

    first = await bob.get()
    second = await bob.get(next_page(first))

    assert links(first) + links(second) == [f"/requests/{each['id']}" for each in (urgent, *earlier)]
    assert ("23 requests" in first.words, "21–23" in second.words, next_page(second)) == (True, True, None)


async def test_the_api_pages_past_a_request_that_has_been_decided_meanwhile(rig):
    await rig.start(REFUND, policies=QUIET)
    all_five = [await asked(rig) for _ in range(5)]
    first = await waiting(rig, query="?size=2")

    await rig.answer(all_five[1]["run"])
    rest = await waiting(rig, query=f"?after={first['next']}")

    assert ids(first) + ids(rest) == [each["id"] for each in all_five]
    assert [(each["total"], each["more"]) for each in (first, rest)] == [(5, True), (4, False)]


@pytest.mark.parametrize("query", ["?size=0", "?size=101", "?after=req_0", "?after=%00", "?page=2"])
async def test_a_bad_page_is_refused_by_name(lite, query):
    answer = await (await lite.start()).call("GET", f"/api/requests{query}", key="bob")

    assert (answer.status, f"`{query[1:].partition('=')[0]}`" in answer.body["message"]) == (400, True)


async def test_the_total_counts_only_what_waits_for_that_person(rig):
    rig.write_workflows(staged=refund(policy="staged"), pair=refund(policy="pair"))
    pair = {"approvers": ["ann", "bob"], "quorum": 2, "notify": []}
    await rig.start(REFUND, policies=QUIET | {"staged": TWO_STAGES, "pair": pair})
    at_first_stage, at_second_stage = await asked(rig, "staged"), await asked(rig, "staged")
    unanswered, half_answered = await asked(rig, "pair"), await asked(rig, "pair")
    await rig.answer(at_second_stage["run"], "ann")
    await rig.answer(half_answered["run"], "bob")
    bobs_own = await asked(rig, key="bob")

    found = {name: await waiting(rig, name) for name in ("ann", "bob", "cat")}

    assert ids(found["ann"]) == [each["id"] for each in (at_first_stage, unanswered, half_answered, bobs_own)]
    assert ids(found["bob"]) == [at_second_stage["id"], unanswered["id"]]
    assert [each["total"] for each in found.values()] == [4, 2, 0]


async def test_a_request_that_was_sent_back_waits_for_nobody_until_it_is_revised(lite):
    run = await sent_back(lite)
    untouched = await asked(lite)
    assert ids(await waiting(lite, "ann")) == [untouched["id"]]

    await amend(lite, run, draft="Better.")

    assert (await waiting(lite, "ann"))["total"] == 2


async def test_past_the_limit_on_counting_every_request_is_still_reached_in_order(rig, monkeypatch):
    monkeypatch.setattr(inbox, "MOST_COUNTED", 3)
    rig.write_workflows(staged=refund(policy="staged"))
    await rig.start(REFUND, policies=QUIET | {"staged": TWO_STAGES})
    for _ in range(4):
        await asked(rig, "staged")  # none of which is Bob's yet
    bobs = [await asked(rig) for _ in range(5)]

    pages = await every_page(rig)

    assert [each for page in pages for each in ids(page)] == [each["id"] for each in bobs]
    assert not pages[0]["totalIsExact"]


async def test_only_one_page_of_whole_requests_is_loaded(lite, monkeypatch):
    await lite.start(REFUND, policies=QUIET)
    for _ in range(6):
        await lite.run()
    await lite.settle()
    loaded, load_many = [], requests.load_many
    monkeypatch.setattr(requests, "load_many", lambda tx, wanted: loaded.extend(wanted) or load_many(tx, wanted))

    found = await waiting(lite, query="?size=2")

    assert (loaded, found["total"]) == (ids(found), 6)


async def test_rows_with_one_title_show_only_what_differs(lite):
    await lite.start(REFUND, policies=QUIET)
    for order in ("A-17", "B-23"):
        await lite.run(order=order)

    page = await (await signed_in(lite, "bob")).get()

    assert ("order: A-17" in page.words, "order: B-23" in page.words, "EUR" in page.words) == (True, True, False)


@pytest.mark.parametrize("repeats", [20, 2000])
async def test_long_texts_that_begin_alike_are_shown_where_they_part(lite, repeats):
    await lite.start(REFUND, policies=QUIET)
    for city in ("Lyon", "杭州"):
        await lite.run(why="The parcel was lost. " * repeats + f"Last seen in {city}.")

    page = await (await signed_in(lite, "bob")).get()

    assert ("Last seen in Lyon." in page.words, "Last seen in 杭州." in page.words) == (True, True)


async def test_filters_narrow_the_list(rig):
    rig.write_workflows(urgent=refund("7m"))
    await rig.start(REFUND, policies=QUIET)
    soon, anns, odd = await asked(rig, "urgent"), await asked(rig, key="ann"), await asked(rig, order="周 100%")
    bob = await signed_in(rig, "bob")
    expected = {
        "within=hour": [soon],
        "workflow=test": [anns, odd],
        "caller=ann": [anns],
        "q=PARCEL 周": [odd],
        "q=100%25": [odd],
        "q=A_0": [],
        "workflow=test&within=hour": [],
    }

    found = {query: links(await bob.get(f"?{query}")) for query in expected}

    assert found == {query: [f"/requests/{each['id']}" for each in wanted] for query, wanted in expected.items()}


async def test_next_leads_to_the_most_urgent_other_request_or_else_to_the_inbox(lite):
    await lite.start(REFUND, policies=QUIET)
    first, second = await asked(lite), await asked(lite)
    bob = await signed_in(lite, "bob")
    assert below_console(await bob.get(f"/next?after={first['id']}")) == f"/requests/{second['id']}"

    await lite.answer(first["run"])

    assert below_console(await bob.get(f"/next?after={second['id']}")) == ""


async def test_the_lists_in_chat_have_the_same_order_with_the_same_excerpts(lite):
    lite.write_workflows(urgent=refund("7m"))
    await lite.start(REFUND, policies=QUIET)
    await lite.run(order="LATER")
    await lite.run("urgent", order="SOON")

    await lite.slack.command("U0BOB", "/approvals")
    await lite.wecom.say("Bob", "approvals")

    in_wecom = await lite.wecom.until(lambda: lite.wecom.inbox("Bob"))
    for text in ((await lite.whisper("U0BOB")).visible_text, in_wecom[0].visible_text):
        assert text.index("SOON") < text.index("LATER")


async def test_the_command_line_pages_through_what_waits(lite):
    await lite.start(REFUND, policies=QUIET)
    runs = [await lite.run() for _ in range(5)]

    pages = [await nodgate(lite, "list", "--mine", "--size", 2, "--page", page, key="bob") for page in (1, 2, 3, 4)]

    assert [re.findall(r"run_\w+", each.stdout) for each in pages] == [runs[:2], runs[2:4], runs[4:], []]
    assert ["has the next" in each.stderr for each in pages] == [True, True, False, False]
    assert "Nothing is waiting" not in pages[-1].stdout
