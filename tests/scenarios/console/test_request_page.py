"""What a request's page says and offers."""

import re

import pytest

from tests.scenarios.chat.kit import gate
from tests.scenarios.console.kit import signed_in
from tests.scenarios.console.scene import REPORT, set_scene
from tests.scenarios.console.test_deciding import decide, opened
from tests.scenarios.revisions.kit import REVISABLE, amend
from tests.support.flows import GATE, flow, post

EDITABLE = gate(inputs={"memo": {"type": "string", "default": "rent"}}, editable=["memo"])


async def page_of(rig, run, person="bob", below=""):
    return await (await signed_in(rig, person)).get((await opened(rig, run))[0] + below)


@pytest.mark.parametrize(
    ("policy", "warning"),
    [
        ({"approvers": ["ann", "bob"]}, "someone else must approve"),
        ({"approvers": ["bob"], "self_approval": True}, "must be approved afresh"),
        ({"approvers": ["bob"]}, None),
        ({"approvers": ["ann", "bob"], "quorum": 2}, None),
        (
            {
                "approvers": None,
                "stages": [{"name": "a", "approvers": ["bob"]}, {"name": "b", "approvers": ["ann", "lina"]}],
            },
            None,
        ),
        ({"approvers": ["slack-group:S0ONE"]}, None),
    ],
)
async def test_edit_is_offered_only_if_enough_others_are_left_to_approve(lite, policy, warning):
    lite.slack.groups["S0ONE"] = ["U0BOB"]
    await lite.start(EDITABLE, policies={"default": policy})
    run = await lite.run()

    page, form = await page_of(lite, run), await page_of(lite, run, below="/edit")
    path, shown = await opened(lite, run)
    tried = await (await signed_in(lite, "bob")).post(f"{path}/edit", shown | {"f.memo": "deposit"})

    offered = warning is not None
    assert ("Edit the request" in page.words, form.status == 200, tried.status == 303) == (offered,) * 3
    assert not offered or (warning in page.words and warning in form.words)


async def test_an_input_that_a_call_has_already_used_is_not_offered_for_editing(lite):
    source = flow(
        '- {name: name, type: data.set, with: {path: "/orders/{{ inputs.order }}"}}',
        '- {name: load, type: http, connector-id: other, with: {path: "/x", query: {at: "{{ variables.path }}"}}}',
        "- {name: review, type: waitForApproval, with: {message: Pay?, editable: [order, memo]}}",
        post("pay", '{order: "{{ inputs.order }}", memo: "{{ inputs.memo }}"}'),
        top="inputs: [{name: order, type: string, default: A1}, {name: memo, type: string, default: rent}]",
    )
    await lite.start(source)

    form = await page_of(lite, await lite.run(), below="/edit")

    assert re.findall(r'name="(f\.\w+)"', form.text) == ["f.memo"]


async def test_an_unreadable_number_does_not_hide_the_other_problems(lite):
    fields = {
        "amount": {"type": "number", "title": "金额"},
        "code": {"type": "string", "title": "编号", "minLength": 4},
    }
    await lite.start(gate(fields | {"day": {"type": "string", "title": "日期"}}, ["day"]))
    run, bob = await lite.run(), await signed_in(lite, "bob", {"Accept-Language": "zh"})

    yes, no = [
        await decide(lite, run, bob, each, **{"f.amount": "1,25", "f.code": "A"}) for each in ("approve", "reject")
    ]

    listed = [re.findall(r'<li><a href="#f\.\w+"><strong>(\w+)', each.text) for each in (yes, no)]
    assert listed == [["金额", "编号", "日期"], ["金额", "编号"]]


async def test_all_problems_with_a_command_come_at_once(lite):
    scene = await set_scene(lite)

    page = await (await signed_in(lite, "ann")).post(f"/cases/{scene.case}/command", command="resolve", result="{")

    assert re.findall(r'<li><a href="#([\w-]+)"', page.text) == ["outcome", "evidence", "resolve-result"]


async def test_requesting_changes_needs_a_note_and_nothing_else_of_the_form(lite):
    await lite.start(gate({"amount": {"type": "number"}}, ["amount"], revisable=True))
    run = await lite.run()

    empty = await decide(lite, run, "bob", "changes", **{"f.amount": "many"})
    sent = await decide(lite, run, "bob", "changes", **{"f.amount": "many", "f.notes": "Which amount?"})

    assert (empty.status, "Write what should change" in empty.words, "Write a number" in empty.words) == (
        400,
        True,
        False,
    )
    assert (sent.status, (await lite.settled(run))["changesRequested"]["note"]) == (303, "Which amount?")


async def test_a_form_with_no_note_gets_a_box_for_what_should_change(lite):
    await lite.start(gate({"amount": {"type": "number"}}, approval=False, revisable=True))
    run = await lite.run()
    assert 'name="note"' in (await page_of(lite, run)).text

    await decide(lite, run, "bob", "changes", note="Ask finance")

    assert (await lite.settled(run))["changesRequested"]["note"] == "Ask finance"


async def test_every_change_in_a_long_text_is_marked_word_by_word(lite):
    before = " ".join(f"word{number}" for number in range(500))
    await lite.start(REVISABLE)
    run = await lite.run(draft=before)
    await amend(lite, run, draft=re.sub(r"word(\d*9)\b", r"字\1", before))

    text = (await page_of(lite, run)).text

    assert re.findall(r"<del><span[^>]*>[^<]*</span>(\w+)</del>", text) == [f"word{each}" for each in range(9, 500, 10)]


async def test_a_delegated_vote_names_both_people(lite):
    await lite.start(REPORT)
    run = await lite.run()
    await lite.call("POST", "/api/delegations", {"delegate": "cat", "for": "1h"}, key="bob")
    await decide(lite, run, "cat")

    assert re.search(r"<strong>cat\b[^<]*\bbob\b", (await page_of(lite, run, "ann")).text)


async def test_a_settled_page_shows_the_values_that_were_sent(lite):
    await lite.start(flow(GATE, post("log", '{by: "{{ steps.review.output.respondedBy }}"}')))
    run = await lite.run()
    assert "by ⟦" in (await page_of(lite, run)).words

    await lite.answer(run, "lina")

    words = (await page_of(lite, run)).words
    assert ("by lina" in words, "⟦" in words) == (True, False)


async def test_an_open_page_is_drawn_again_only_when_the_request_has_changed(lite):
    await lite.start(REPORT)
    run, bob = await lite.run(), await signed_in(lite, "bob")
    path, _ = await opened(lite, run)
    stamp = {"X-Refresh": re.search(r'data-stamp="(\w+)"', (await bob.get(path)).text)[1]}
    assert (await bob.get(path, headers=stamp)).status == 204

    await lite.answer(run, "ann")

    assert "Approved" in (await bob.get(path, headers=stamp)).words
