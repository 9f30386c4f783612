import re

import pytest

from tests.scenarios.console.kit import anonymous, signed_in
from tests.scenarios.console.scene import REPORT
from tests.support.flows import flow, post, written


async def opened(rig, run):
    request = (await rig.settled(run))["requests"][-1]
    return f"/requests/{request['id']}", {"fingerprint": request["fingerprint"]}


async def decide(rig, run, person, choice="approve", **fields):
    path, shown = await opened(rig, run)
    browser = await signed_in(rig, person) if isinstance(person, str) else person
    return await browser.post(f"{path}/decide", shown | fields, choice=choice)


@pytest.mark.parametrize(
    "switch", [{"external_resume": {"enabled": False}}, {"policies": {"default": {"external_resume": False}}}]
)
async def test_with_external_resume_off_the_job_completes_through_the_console_and_nothing_in_chat(rig, switch):
    await rig.start()
    run = await rig.run("report")
    card, phone = await rig.slack_card(), await rig.wecom_card("Bob")
    await rig.start(**switch)

    await rig.slack.tap("U0BOB", card, "approve", stale=True)
    await rig.wecom.tap("Bob", phone, 0, stale=True)
    assert (await rig.settled(run))["status"] == "waiting_for_input"
    fresh_run = await rig.run("report")
    fresh = await rig.slack_card(index=1)
    assert not {"approve", "reject", "respond"} & fresh.buttons.keys()
    assert f"{rig.url}/console{(await opened(rig, fresh_run))[0]}" in str(fresh.blocks)

    assert (await decide(rig, run, "bob", **{"f.notes": "好的"})).status == 303
    assert (await rig.finished(run))["outcome"] == "succeeded"
    assert [message.content for message in rig.wecom.group()] == ["Sales rose 4%.\n-- bob: 好的"]
    (entry,) = await rig.audit("request.approved")
    assert (entry["actor"]["principal"], entry["actor"]["via"]) == ("bob", "console")


async def test_the_link_on_a_card_decides_nothing_and_leads_through_sign_in_to_its_request(lite):
    await lite.start(REPORT)
    run = await lite.run()
    path, _ = await opened(lite, run)

    assert (await anonymous(lite).get(path)).location == f"/console/sign-in?next={path}"
    assert "Orders rose 12% to 4180." in (await (await signed_in(lite, "lina")).get(path)).words
    assert (await lite.settled(run))["status"] == "waiting_for_input"


async def test_a_page_drawn_before_an_amendment_approves_nothing(rig):
    await rig.start(REPORT)
    run = await rig.run()
    old_path, old = await opened(rig, run)
    await rig.call("POST", f"/api/workflows/executions/{run}/amend", {"inputs": {"draft": "Orders fell 12% to 4180."}})
    path, _ = await opened(rig, run)
    bob = await signed_in(rig, "bob")

    answers = [await bob.post(f"{each}/decide", old, choice="approve") for each in (old_path, path)]

    assert [answer.status for answer in answers] == [409, 409]
    assert f'href="/console{path}"' in answers[0].text
    assert re.search(r"<del>.*rose</del><ins>.*fell</ins>", answers[1].text)
    assert ((await rig.settled(run))["status"], written(rig)) == ("waiting_for_input", [])


async def test_a_form_sent_twice_writes_once_and_one_with_no_choice_not_at_all(lite):
    await lite.start(REPORT)
    run = await lite.run()

    statuses = [(await decide(lite, run, "bob", choice)).status for choice in ("", "approve", "approve", "reject")]

    assert (statuses, (await lite.finished(run))["outcome"], written(lite)) == (
        [200, 303, 303, 409],
        "succeeded",
        ["/news"],
    )


async def test_a_requester_reads_their_request_and_can_neither_approve_nor_edit_it(lite):
    await lite.start(REPORT)
    run = await lite.run(extra={"on_behalf_of": "cat"})
    cat, (path, shown) = await signed_in(lite, "cat"), await opened(lite, run)

    assert "You count as asking for this" in (await cat.get(path)).words
    assert (await decide(lite, run, cat)).status == 409
    assert (await cat.post(f"{path}/edit", shown | {"f.draft": "mine"})).status == 409
    assert [request["status"] for request in (await lite.settled(run))["requests"]] == ["pending"]


async def test_a_delegate_sees_the_request_and_whose_vote_they_hold(lite):
    await lite.start(REPORT)
    run = await lite.run()
    await lite.call("POST", "/api/delegations", {"delegate": "cat", "for": "1h"}, key="bob")
    cat = await signed_in(lite, "cat")

    assert "Publish the weekly report?" in (await cat.get()).words
    assert "You vote in place of bob." in (await cat.get((await opened(lite, run))[0])).words


async def test_a_policy_can_demand_a_recent_sign_in(rig):
    await rig.start(REPORT, policies={"default": {"signed_in_within": "5m"}})
    run, bob = await rig.run(), await signed_in(rig, "bob")
    await rig.pass_time(301)

    assert "approve" not in (await rig.slack_card()).buttons
    assert (await rig.resume(run)).status == 403
    stale = await decide(rig, run, bob)
    assert (stale.status, "again=1" in stale.text, written(rig)) == (409, True, [])

    assert (await decide(rig, run, "bob")).status == 303
    assert (await rig.finished(run))["outcome"] == "succeeded"


async def test_a_wrong_answer_is_marked_and_what_was_typed_is_kept(lite):
    schema = "{properties: {amount: {type: integer, maximum: 10}, why: {type: string}}, required: [amount]}"
    gate = f"- {{name: ask, type: waitForInput, with: {{message: How much?, schema: {schema}}}}}"
    await lite.start(flow(gate, post("pay", '{amount: "${{ steps.ask.output.response.amount }}"}')))
    run = await lite.run()

    wrong = await decide(lite, run, "bob", **{"f.amount": "11", "f.why": "a long story"})
    assert (wrong.status, "a long story" in wrong.text, 'aria-invalid="true"' in wrong.text) == (400, True, True)

    await decide(lite, run, "bob", **{"f.amount": "7"})
    await lite.finished(run)
    assert [each.json for each in lite.other.writes] == [{"amount": 7}]


async def test_the_inbox_and_the_runs_are_paged_and_runs_can_be_searched(rig):
    await rig.start(REPORT, policies={"default": {"notify": []}})
    for number in range(26):
        await rig.run(title=f"Report {number}." if number else '周报 "100%"')
    ann = await signed_in(rig, "ann")

    async def titles(path):
        answer = await ann.get(path)
        return answer.text.count('<a class="item"'), re.findall(
            r'href="/console([^"]*(?:after|page)=[^"]*)"', answer.text
        )

    count, (more,) = await titles("")
    assert (count, (await titles(more))[0]) == (20, 6)
    count, (more,) = await titles("/runs")
    assert (count, (await titles(more))[0]) == (25, 1)
    searches = ("q=周报", 'q="100%25"', "q=Report _", "q=REPORT 25", "state=rejected")
    assert [(await titles(f"/runs?{each}"))[0] for each in searches] == [1, 1, 0, 1, 0]
