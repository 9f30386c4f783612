"""The forms on a card."""

import pytest

from tests.scenarios.chat.kit import assert_undecided, gate, policy
from tests.scenarios.feishu.card_kit import ask, buttons, controls, feishu_alone, press, shown, tap_event
from tests.support.rig import output_of

EVERY_KIND = {
    "reference": {"type": "string", "title": "Reference", "description": "As on the invoice"},
    "count": {"type": "integer", "title": "Count", "maximum": 5000},
    "rate": {"type": "number", "title": "Rate", "default": 1.5},
    "urgent": {"type": "boolean", "title": "Urgent"},
    "size": {"title": "Size", "oneOf": [{"const": 1, "title": "Small"}, {"const": 2, "title": "Large"}]},
    "teams": {"type": "array", "title": "Teams", "items": {"enum": ["a", "b", "c"]}, "default": ["c"]},
    "due": {"type": "string", "format": "date", "title": "Due"},
    "extra": {"type": "object", "title": "Extra", "properties": {"k": {"type": "integer"}}},
    "notes": {"type": "string"},
}
EDITABLE = gate(editable=["memo"], inputs={"memo": {"type": "string", "title": "Memo"}})


async def response(rig, run):
    return output_of(await rig.settled(run), "review")["response"]


async def test_every_kind_of_field_arrives_as_its_value(lite):
    run, card = await ask(lite, gate(EVERY_KIND, ["count"]))
    assert "Count (required)" in shown(card)
    assert "As on the invoice" in shown(card)
    filled = {"Reference": "发票 7", "Count": "１,２５０", "Urgent": "No", "Size": "Large", "Teams": ["a", "c"]}
    filled |= {"Due": "2027-01-15 +0800", "Extra": '{"k": 1}', "Note": "Checked"}

    await press(lite, "ann", card, "approve", filled)

    assert await response(lite, run) == {
        "approved": True,
        "reference": "发票 7",
        "count": 1250,
        "rate": 1.5,
        "urgent": False,
        "size": 2,
        "teams": ["c", "a"],
        "due": "2027-01-15",
        "extra": {"k": 1},
        "notes": "Checked",
    }
    assert "ann approved: Checked" in shown(card)
    assert lite.feishu.warnings == []


async def test_a_fault_in_a_field_is_told_by_its_label_and_stops_a_yes_but_not_a_no(lite):
    run, card = await ask(lite, gate(EVERY_KIND, ["count"]))
    faults = {"": "This is required.", "many": "Write a whole number", "9000": "Enter 5,000 or less."}
    for typed, problem in faults.items():
        assert f"Count: {problem}" in await press(lite, "ann", card, "approve", {"Count": typed})
    odd = tap_event(lite, "ann", card, "approve", {"Count": "1"})
    odd["event"]["action"]["form_value"][controls(card)["Size"]["name"]] = ["0", "1"]
    assert "Size: This answer is not allowed" in (await lite.feishu.deliver(odd)).toast
    await assert_undecided(lite, run)
    assert card.edits == []

    await press(lite, "ann", card, "reject", {"Count": "9000", "Extra": "{", "Note": "Too dear"})

    assert (await lite.settled(run))["outcome"] == "rejected"
    assert "ann rejected: Too dear" in shown(card)


async def test_an_empty_control_is_the_same_whether_it_is_missing_null_or_blank(lite):
    await ask(lite, gate(EVERY_KIND))
    for empty in (None, "", []):
        run = await lite.run()
        await lite.settle()
        card = lite.feishu.cards("oc_ops")[-1]
        event = tap_event(lite, "ann", card, "approve")
        entered = event["event"]["action"]["form_value"]
        entered |= {each["name"]: empty for each in controls(card).values() if each["name"] not in entered}

        await lite.feishu.deliver(event)

        assert await response(lite, run) == {"approved": True, "rate": 1.5, "teams": ["c"]}


async def test_a_question_that_is_no_approval_has_one_button(lite):
    run, card = await ask(lite, gate({"city": {"enum": ["Oslo", "西安"]}}, ["city"], approval=False))
    assert list(buttons(card)) == ["respond"]
    await press(lite, "ann", card, "respond", {"city": "西安"})
    assert await response(lite, run) == {"city": "西安"}


async def test_what_a_card_cannot_ask_leads_to_the_console_and_if_it_is_required_nothing_approves(lite):
    depots = {"title": "Depot", "oneOf": [{"const": at, "title": f"Depot {at}"} for at in range(60)]}
    lite.write_workflows(optional=gate({"depot": depots}))
    _, needing = await ask(lite, gate({"depot": depots}, ["depot"]))
    await lite.run("optional")
    offering = await lite.feishu_card(index=1)

    assert list(buttons(needing)) == ["reject"]
    assert "cannot ask for Depot. To answer, open the console." in shown(needing)
    assert list(buttons(offering)) == ["approve", "reject"]
    assert "To fill in or change Depot, open the console." in shown(offering)


async def test_a_request_for_changes_needs_a_note_and_has_a_box_even_if_the_form_has_none(lite):
    run, card = await ask(lite, gate(revisable=True))
    assert "Write what should change" in await press(lite, "ann", card, "changes")

    await press(lite, "ann", card, "changes", {"What should change?": "Less"})

    assert (await lite.settled(run))["changesRequested"] == {"by": "ann", "note": "Less"}
    assert list(buttons(card)) == ["reject"]


async def test_a_person_edits_on_their_own_card(lite):
    run, card = await ask(lite, EDITABLE, "feishu:approvers", inputs={"memo": "a\u00adb"})
    assert controls(card)["Memo"]["default_value"] == "a‹U+00AD›b"
    assert "nothing" in (await press(lite, "ann", card, "edit")).lower()

    assert "saved" in await press(lite, "ann", card, "edit", {"Memo": "a‹U+00AD›c"})
    await lite.settle()
    await press(lite, "bob", lite.feishu.cards("ou_bob")[-1], "approve")

    assert (await lite.settled(run))["outcome"] == "succeeded"
    assert [write.json for write in lite.other.writes] == [{"memo": "a\u00adc"}]
    assert buttons(card) == {}


@pytest.mark.parametrize("place", ["oc_ops", "ou_eve"])
async def test_whoever_is_only_notified_gets_no_input_that_the_request_does_not_show(lite, place):
    unsent = EDITABLE.replace('"${{ inputs }}"', "{}")
    await feishu_alone(lite, f"feishu:{place}").start(unsent)
    await lite.run(memo="For approvers only")
    card = await lite.feishu_card(place)
    assert "For approvers only" not in str(card.card)
    assert "To edit this request, open the console." in shown(card)


async def test_a_later_approver_reads_the_first_one_s_values_and_is_asked_only_for_a_note(lite):
    run, card = await ask(lite, gate(EVERY_KIND, ["count"]), **policy(quorum=2))
    other_values = tap_event(lite, "bob", card, "approve", {"Count": "8"})
    await press(lite, "ann", card, "approve", {"Count": "7", "Rate": "2", "Teams": ["a"]})
    await lite.settle()
    assert "Count = 7" in shown(card)
    assert list(controls(card)) == ["Note"]
    assert "Count = 7" in (await lite.feishu.deliver(other_values)).toast

    await press(lite, "bob", card, "approve")

    assert await response(lite, run) == {"approved": True, "count": 7, "rate": 2, "teams": ["a"]}


async def test_a_later_approver_cannot_agree_to_values_that_the_card_has_no_room_for(lite):
    fields = {name: {"type": "string"} for name in ("one", "two")}
    _, card = await ask(lite, gate(fields), **policy(quorum=2))
    await press(lite, "ann", card, "approve", {"one": "字" * 1000, "two": "字" * 1000})
    await lite.settle()
    assert list(buttons(card)) == ["reject"]
    assert "could not be shown" in shown(card)


@pytest.mark.parametrize("with_value", [True, False])
async def test_a_blank_on_a_card_from_before_the_first_vote_does_not_agree_to_that_vote_s_value(lite, with_value):
    lite.feishu.submits_value = with_value
    run, card = await ask(lite, gate(EVERY_KIND), **policy(quorum=2))
    unaware = tap_event(lite, "bob", card, "approve")
    await press(lite, "ann", card, "approve", {"Count": "4000"})
    await lite.settle()

    assert "Count = 4000" in (await lite.feishu.deliver(unaware)).toast
    await press(lite, "bob", card, "approve")

    assert (await response(lite, run))["count"] == 4000


async def test_two_who_give_the_same_answer_at_once_both_count(lite):
    run, card = await ask(lite, gate(EVERY_KIND), **policy(quorum=2))
    for tap in [tap_event(lite, person, card, "approve", {"Count": "7"}) for person in ("ann", "bob")]:
        await lite.feishu.deliver(tap)
    assert (await response(lite, run))["count"] == 7


async def test_a_later_approver_can_agree_to_a_value_that_the_form_has_no_field_for(lite):
    run, card = await ask(lite, gate(), **policy(quorum=2))
    await lite.answer(run, "ann", approved=True, ticket=7)
    assert "ticket = 7" in shown(card)

    await press(lite, "bob", card, "approve")

    assert (await response(lite, run))["ticket"] == 7
