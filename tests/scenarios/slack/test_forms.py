"""Modals made from a gate's schema, and the Edit control."""

import json

import pytest

from nodgate_engine.approvals import lifecycle
from tests.scenarios.chat.kit import ask, assert_undecided, gate, policy
from tests.support.rig import output_of

FIELDS = {
    "text": {"type": "string", "maxLength": 5},
    "count": {"type": "integer", "minimum": 1},
    "rate": {"type": "number", "maximum": 1},
    "urgent": {"type": "boolean"},
    "size": {"enum": [1, "large"]},
    "teams": {"type": "array", "items": {"enum": ["a", "b"]}, "maxItems": 1},
    "day": {"type": "string", "format": "date"},
    "extra": {"type": "object"},
}
INPUTS = {"amount": {"type": "integer", "maximum": 500}, "memo": {"type": "string"}, "payee": {"type": "string"}}
PAYMENT = {"amount": 100, "memo": "rush", "payee": "acme"}


async def open_form(rig, source, button="respond", **options):
    run = await ask(rig, source, **options)
    await rig.slack.tap("U0ANN", await rig.slack_card(), button)
    return run, rig.slack.modal("U0ANN")


async def response(rig, run):
    return output_of(await rig.settled(run), "review")["response"]


async def test_each_kind_of_field_shows_its_error_beside_it_and_arrives_typed(lite):
    run, form = await open_form(lite, gate(FIELDS))
    await lite.slack.submit("U0ANN", {"approved": "true", "extra": "{"})
    assert list(form.errors) == ["extra"]
    assert form.errors["extra"].startswith("This is not valid JSON: ")
    wrong = {"text": "too long", "count": 0, "rate": 1.5, "teams": ["a", "b"], "day": "2027-02-30", "extra": "[]"}
    await lite.slack.submit("U0ANN", {"approved": "true"} | wrong)
    assert form.errors.keys() == wrong.keys()
    await assert_undecided(lite, run)

    right = {"text": "好", "count": 2, "rate": 0.5, "teams": ["b"], "day": "2027-02-28"}
    await lite.slack.submit("U0ANN", right | {"approved": "true", "urgent": "false", "size": "1", "extra": '{"a": 1}'})

    assert lite.slack.modal("U0ANN") is None
    assert await response(lite, run) == right | {"approved": True, "urgent": False, "size": 1, "extra": {"a": 1}}


async def test_one_tap_reject_skips_the_required_fields(lite):
    run, form = await open_form(lite, gate({"ticket": {"type": "string"}}, ["ticket"]), "reject")
    assert (form, (await lite.settled(run))["outcome"]) == (None, "rejected")


async def test_a_required_field_that_is_left_empty_says_so_beside_it(lite):
    _, form = await open_form(lite, gate({"ticket": {"type": "string"}}, ["ticket"]), "approve")
    await lite.slack.submit("U0ANN")
    assert form.errors == {"ticket": "This is required."}


async def test_a_rejection_that_needs_a_reason_opens_the_form_on_reject(lite):
    rule = {"if": {"properties": {"approved": {"const": False}}}, "then": {"required": ["reason"]}}
    run, _ = await open_form(lite, gate({"reason": {"type": "string"}}, schema=rule), "reject")
    await lite.slack.submit("U0ANN", {"reason": "Wrong account"})
    assert (await lite.settled(run))["outcome"] == "rejected"


async def test_a_default_that_was_cleared_does_not_come_back(lite):
    defaults = {"text": "hi", "teams": ["a"], "count": 3}
    run, form = await open_form(lite, gate({name: FIELDS[name] | {"default": each} for name, each in defaults.items()}))
    assert not form.inputs["count"]["optional"]
    await lite.slack.submit("U0ANN", {"approved": "true", "text": "", "teams": []})
    assert await response(lite, run) == {"approved": True, "text": "", "teams": [], "count": 3}


async def test_a_default_that_its_input_cannot_hold_is_left_out_and_the_decision_is_never_preselected(lite):
    fields = {"day": FIELDS["day"] | {"default": "next month"}, "count": FIELDS["count"] | {"default": "many"}}
    _, form = await open_form(lite, gate(fields | {"approved": {"type": "boolean", "default": True}}))
    assert not [key for block in form.inputs.values() for key in block["element"] if key.startswith("initial")]


async def test_a_form_that_is_no_approval_has_one_button_and_keeps_its_required_fields(lite):
    fields = {f"field{number}": {"type": "string"} for number in range(60)}
    run, form = await open_form(lite, gate(fields, ["field59"], approval=False))
    card = await lite.slack_card()
    assert list(card.buttons) == ["respond"]
    assert not form.inputs["field59"]["optional"]
    await lite.slack.submit("U0ANN", {"field59": "last"})
    assert await response(lite, run) == {"field59": "last"}
    assert "Answered · sent" in card.visible_text


async def test_a_form_left_open_too_long_asks_to_confirm(lite):
    run, form = await open_form(lite, None)
    await lite.pass_time(3700)
    await lite.slack.submit("U0ANN", {"approved": "true"})
    assert "too old" in form.visible_text
    await assert_undecided(lite, run)
    await lite.slack.submit("U0ANN", {"approved": "true"})
    assert (await lite.settled(run))["outcome"] == "succeeded"


async def test_a_form_submitted_after_the_decision_says_who_decided(lite):
    run, form = await open_form(lite, None)
    await lite.answer(run, approved=False)
    await lite.slack.submit("U0ANN", {"approved": "true"})
    assert "bob rejected" in form.visible_text


async def test_a_form_that_slack_does_not_open_is_reported(lite):
    lite.slack.faults.add("views.open", "error", code="expired_trigger_id")
    await open_form(lite, None)
    assert "tap again" in (await lite.whisper("U0ANN")).visible_text


async def test_an_edit_retires_the_card_and_someone_else_approves_the_new_values(lite):
    run, form = await open_form(lite, gate(inputs=INPUTS, editable=["amount", "memo"]), "edit", inputs=PAYMENT)
    assert list(form.inputs) == ["amount", "memo"]
    for values, problem in (({}, "nothing was changed"), ({"amount": "1,900"}, "500 or less")):
        await lite.slack.submit("U0ANN", values)
        assert problem in form.errors["amount"]

    await lite.slack.submit("U0ANN", {"amount": 80, "memo": ""})
    await lite.settle()
    old, new = lite.slack.messages("C0OPS")
    assert lite.slack.modal("U0ANN") is None
    assert "Replaced" in old.visible_text
    assert "amount changed: 100 → 80" in new.visible_text
    await lite.slack.tap("U0BOB", old, "approve", stale=True)
    await lite.slack.tap("U0ANN", new, "approve")
    await assert_undecided(lite, run)
    await lite.slack.tap("U0BOB", new, "approve")
    await lite.settle()
    assert [write.json for write in lite.other.writes] == [{"amount": 80, "memo": "", "payee": "acme"}]


@pytest.mark.parametrize(("change", "said"), [({"quorum": 2}, "has changed"), ({"external_resume": False}, "off")])
async def test_an_edit_that_was_not_made_says_so(lite, monkeypatch, change, said):
    _, form = await open_form(lite, gate(inputs=INPUTS, editable=["amount"]), "edit", inputs=PAYMENT)
    monkeypatch.setattr(lifecycle, "review_open_requests", lambda *_: None)  # the form arrives before that does
    await lite.start(**policy(**change))
    await lite.slack.submit("U0ANN", {"amount": 80})
    assert said in form.visible_text
    assert await lite.audit("request.amended") == []


@pytest.mark.parametrize(
    ("items", "default"), [({"type": "boolean"}, [True, False]), ({"enum": ["a", "b"]}, ["a", "b", "a"])]
)
async def test_a_list_that_may_repeat_an_option_is_shown_and_typed(lite, items, default):
    run, form = await open_form(lite, gate({"route": {"type": "array", "items": items, "default": default}}))
    assert json.loads(form.inputs["route"]["element"]["initial_value"]) == default

    await lite.slack.submit("U0ANN", {"approved": "true", "route": json.dumps(default * 2)})

    assert (await response(lite, run))["route"] == default * 2


async def test_fields_that_could_each_be_a_note_keep_their_own_labels(lite):
    _, form = await open_form(lite, gate({name: {"type": "string"} for name in ("reason", "notes", "comment")}))

    assert [each["label"]["text"] for each in form.inputs.values()][1:] == ["reason", "Note", "comment"]


async def test_a_form_with_too_many_rules_to_merge_still_has_its_own_fields(lite):
    rules = [{"if": {"properties": {"state": {"const": number}}}, "then": {}} for number in range(60)]
    run, _ = await open_form(lite, gate({"state": {"type": "string"}}, ["state"], schema={"allOf": rules}))

    await lite.slack.submit("U0ANN", {"approved": "true", "state": "open"})

    assert (await response(lite, run))["state"] == "open"


async def test_a_modal_that_an_earlier_release_opened_is_drawn_again_rather_than_misread(lite):
    run, form = await open_form(
        lite, gate({"env": {"oneOf": [{"const": "prod"}, {"const": "test"}], "default": "prod"}})
    )
    form.inputs["env"]["element"] = {"type": "plain_text_input", "action_id": "value"}

    await lite.slack.submit("U0ANN", {"approved": "true", "env": '"test"'})
    await assert_undecided(lite, run)
    await lite.slack.submit("U0ANN", {"approved": "true", "env": "test"})

    assert (await response(lite, run))["env"] == "test"


async def test_a_blank_in_a_form_that_was_opened_before_the_first_vote_does_not_agree_to_that_vote_s_value(lite):
    run, form = await open_form(lite, gate(FIELDS), **policy(quorum=2))
    await lite.answer(run, "bob", approved=True, count=4000)

    await lite.slack.submit("U0ANN", {"approved": "true"})
    assert "bob has answered first" in form.visible_text
    assert "count = 4000" in form.visible_text

    await lite.slack.submit("U0ANN")
    assert (await response(lite, run))["count"] == 4000


async def test_a_later_approver_s_form_does_not_start_with_a_default_that_the_first_one_changed(lite):
    run, _ = await open_form(lite, gate({"days": {"type": "integer", "default": 1}}), **policy(quorum=2))
    await lite.answer(run, "bob", approved=True, days=30)
    await lite.slack.tap("U0ANN", await lite.slack_card(), "respond")

    await lite.slack.submit("U0ANN", {"approved": "true"})

    assert (await response(lite, run))["days"] == 30
