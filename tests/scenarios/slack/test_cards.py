"""What is Slack's own about a card: its blocks, its files, and the buttons that open modals."""

import pytest

from tests.scenarios.chat.kit import ask, assert_undecided, copies, gate, policy
from tests.support.files import CSV, PNG, REPORT
from tests.support.rig import workflow

WEEKLY = workflow(
    """
    - name: review
      type: waitForApproval
      timeout: 100h
      with: {message: "## Publish?\\n{{ inputs.draft }}", revisable: true, editable: [draft]}
    - name: publish
      type: chat.send
      with: {to: ["connector:group"], markdown: "{{ inputs.draft }}"}
    """,
    "inputs: [{name: draft, type: string}, {name: chart, type: file, required: false},"
    " {name: table, type: file, required: false}]",
)
AMOUNT = gate(
    inputs={"amount": {"type": "integer", "maximum": 500}, "rate": {"type": "number"}}, editable=["amount", "rate"]
)


def kinds(message):
    return [block["type"] for block in message.blocks]


async def ask_with_files(rig, **config):
    async def upload(name, content):
        return (await rig.call("POST", f"/api/files?name={name}", data=content)).body["id"]

    await rig.start(WEEKLY, **config)
    run = await rig.run(draft=REPORT, chart=await upload("chart.png", PNG), table=await upload("tons.csv", CSV))
    await rig.settle()
    return run, await rig.slack_card()


# Blocks


async def test_a_report_is_one_card_with_its_table_and_its_links(lite):
    await ask(lite, WEEKLY, inputs={"draft": REPORT})
    card = await lite.slack_card()
    assert (kinds(card).count("table"), card.replies, card.pinged, card.fetched) == (1, [], [], [])
    assert ("dashboard (farm.example)", "https://farm.example/d?week=33&view=all") in card.hyperlinks


async def test_a_second_table_goes_in_the_thread_as_a_table(lite):
    await ask(lite, WEEKLY, inputs={"draft": f"{REPORT}\n| Barn | Crates |\n|---|---|\n| North | 12 |"})
    card = await lite.slack_card()
    assert [kinds(each).count("table") for each in (card, *card.replies)] == [1, 1]
    assert "North" in card.replies[0].visible_text


async def test_if_slack_refuses_the_blocks_the_same_words_go_as_plain_text(lite):
    lite.slack.faults.add("chat.postMessage", "error", code="invalid_blocks")
    await ask(lite, WEEKLY, inputs={"draft": REPORT})
    card = await lite.slack_card()
    assert not {"rich_text", "table"} & set(kinds(card))
    assert "李子 | 4.5 | -3%" in card.visible_text
    assert "approve" in card.buttons


async def test_a_long_plan_shows_both_ends_and_its_middle_is_in_the_thread(lite):
    plan = "```\n" + "".join(f"create server {number};\n" for number in range(100)) + "destroy the database\n```"
    await ask(lite, gate(message="Apply?\n{{ inputs.plan }}").replace("${{ inputs }}", "go"), inputs={"plan": plan})
    card = await lite.slack_card()
    for words in ("create server 0;", "⋯ 85 lines between ⋯", "destroy the database"):
        assert words in card.visible_text
    assert card.replies[0].visible_text.count("create server") == 85


# Files


async def test_an_image_is_on_the_card_and_each_file_is_in_its_thread_once(lite):
    run, card = await ask_with_files(lite)
    assert "image" in kinds(card)
    assert "tons.csv (34 B)" in card.visible_text

    await lite.answer(run)

    assert [file.content for reply in card.replies for file in reply.files] == [PNG, CSV]
    assert "image" in kinds(card)


async def test_an_image_that_slack_cannot_draw_yet_is_left_to_the_thread(lite):
    lite.slack.faults.add("chat.update", "error", code="invalid_blocks")
    _, card = await ask_with_files(lite)
    assert ("image" in kinds(card), "table" in kinds(card), "approve" in card.buttons) == (False, True, True)


async def test_a_refused_file_is_reported_with_its_fix_and_approve_comes_once_that_is_made(lite):
    lite.slack.scopes.remove("files:write")
    run, card = await ask_with_files(lite)
    assert list(card.buttons) == ["reject", "changes"]
    assert "reinstall the app" in (await copies(lite, run))["slack:C0OPS"]["problem"]

    lite.slack.scopes.add("files:write")
    await lite.start()
    await lite.settle()

    assert "approve" in card.buttons
    assert len(lite.slack.messages("C0OPS")) == 1


async def test_uploads_that_keep_failing_do_not_leave_the_card_waiting(lite):
    lite.slack.faults.add("files.getUploadURLExternal", "http", None, status=502)
    _, card = await ask_with_files(lite)
    await lite.pass_time(60, times=4)
    assert list(card.buttons) == ["reject", "changes"]
    assert [button.get("style") for button in card.links] == ["primary"]


async def test_an_old_button_on_a_card_without_its_files_brings_no_approve_either(lite):
    lite.slack.scopes.remove("files:write")
    _, card = await ask_with_files(lite)
    await lite.pass_time(3700)
    await lite.slack.tap("U0ANN", card, "reject")
    assert list((await lite.whisper("U0ANN")).buttons) == ["reject", "changes"]


async def test_a_form_from_a_card_without_its_files_can_only_reject(lite):
    lite.slack.scopes.remove("files:write")
    rule = {"if": {"properties": {"approved": {"const": False}}}, "then": {"required": ["reason"]}}
    await lite.start(gate({"reason": {"type": "string"}}, schema=rule, inputs={"table": {"type": "file"}}))
    await lite.run(table=(await lite.call("POST", "/api/files?name=tons.csv", data=CSV)).body["id"])
    await lite.settle()

    await lite.slack.tap("U0ANN", await lite.slack_card(), "reject")

    options = lite.slack.modal("U0ANN").inputs["approved"]["element"]["options"]
    assert [option["value"] for option in options] == ["false"]


# Details


@pytest.mark.parametrize("config", [{}, {"external_resume": {"enabled": False}}], ids=["chat decides", "it does not"])
async def test_anyone_who_sees_the_card_gets_its_details_open_or_settled(lite, config):
    run = await ask(lite, gate(), **config)
    card = await lite.slack_card()
    await lite.slack.tap("U0EVE", card, "details")
    assert f"POST {lite.other.url}/pay" in lite.slack.modal("U0EVE").visible_text

    await lite.answer(run, approved=False)
    await lite.slack.tap("U0CAT", card, "details")

    assert run in lite.slack.modal("U0CAT").visible_text
    assert await lite.audit("decision.refused") == []


@pytest.mark.parametrize("elsewhere", ["slack:C0HR", "slack:approvers", None])
async def test_details_are_only_those_of_a_card_in_the_same_conversation(lite, elsewhere):
    lite.slack.add_channel("C0HR", "hr")
    await ask(lite, gate(), **policy(approvers=["ann"], notify=["slack:C0OPS", *filter(None, [elsewhere])]))
    other = elsewhere and await lite.slack_card("C0HR" if "HR" in elsewhere else "U0ANN")
    value = other.metadata["event_payload"]["delivery_id"] if other else "req_1\x00"

    await lite.slack.tap("U0EVE", await lite.slack_card(), "details", value=value)

    assert "no longer here" in (await lite.whisper("U0EVE")).visible_text
    assert lite.slack.modal("U0EVE") is None


# Request changes


async def test_a_card_that_was_sent_back_says_who_asked_for_what_and_can_only_be_rejected(lite):
    await ask(lite, WEEKLY, inputs={"draft": "Pears rose."})
    card = await lite.slack_card()
    await lite.slack.tap("U0ANN", card, "changes")
    await lite.slack.submit("U0ANN", {"note": "  "})
    assert list(lite.slack.modal("U0ANN").errors) == ["note"]

    await lite.slack.submit("U0ANN", {"note": "By how much?"})
    await lite.settle()

    assert "Changes requested\nann requested changes: By how much?" in card.visible_text
    assert list(card.buttons) == ["reject"]
    await lite.slack.tap("U0BOB", card, "changes", stale=True)
    assert "Wait for the revised one" in (await lite.whisper("U0BOB")).visible_text


async def test_the_form_for_a_note_can_send_the_request_back_with_it(lite):
    run = await ask(lite, gate({"amount": {"type": "number"}, "notes": {"type": "string"}}, ["amount"], revisable=True))
    await lite.slack.tap("U0ANN", await lite.slack_card(), "respond")
    await lite.slack.submit("U0ANN", {"approved": "changes"})
    assert list(lite.slack.modal("U0ANN").errors) == ["notes"]

    await lite.slack.submit("U0ANN", {"approved": "changes", "amount": "many", "notes": "数字不对，先别发"})

    assert (await lite.settled(run))["changesRequested"] == {"by": "ann", "note": "数字不对，先别发"}


@pytest.mark.parametrize(("revisable", "choices"), [(True, ["true", "false", "changes"]), (False, ["true", "false"])])
async def test_the_form_offers_to_send_back_only_what_can_be_revised(lite, revisable, choices):
    await ask(lite, gate({"notes": {"type": "string"}}, revisable=revisable))
    await lite.slack.tap("U0ANN", await lite.slack_card(), "respond")
    (decision,) = (each["element"] for each in lite.slack.modal("U0ANN").blocks if each.get("block_id") == "approved")
    assert (decision["type"], [each["value"] for each in decision["options"]]) == ("radio_buttons", choices)


async def test_a_replaced_card_no_longer_shows_the_report(lite):
    run = await ask(lite, WEEKLY, inputs={"draft": REPORT})
    await lite.call("POST", f"/api/workflows/executions/{run}/amend", {"inputs": {"draft": f"{REPORT}\nMore."}})
    await lite.settle()
    assert [each.visible_text.count("cold storage") for each in lite.slack.messages("C0OPS")] == [0, 1]


@pytest.mark.parametrize(("quorum", "button"), [(1, "approve"), (2, "approve"), (1, "reject")])
async def test_a_second_tap_is_told_that_the_first_counted(lite, quorum, button):
    await ask(lite, gate(), **policy(quorum=quorum))
    card = await lite.slack_card()
    payload = lite.slack.tap_payload("U0ANN", card, button)
    await lite.slack.send(payload)
    await lite.settle()

    await lite.slack.send(payload)

    said = (await lite.whisper("U0ANN", quorum - 1)).visible_text
    assert "is recorded" in said or "is counted" in said


# Edit


async def test_edit_is_not_offered_if_nobody_would_be_left_to_approve(lite):
    await ask(lite, AMOUNT, inputs={"amount": 1}, **policy(approvers=["ann"]))
    assert "edit" not in (await lite.slack_card()).buttons


async def test_someone_without_whom_it_could_not_be_approved_is_told_so_before_they_type(lite):
    stages = [{"name": "team", "approvers": ["bob", "lina"]}, {"name": "finance", "approvers": ["ann"]}]
    stages[0]["approvers"].append("ann")
    await ask(lite, AMOUNT, inputs={"amount": 1}, **policy(approvers=None, stages=stages))
    await lite.slack.tap("U0ANN", await lite.slack_card(), "edit")
    assert "You cannot edit this" in (await lite.whisper("U0ANN")).visible_text
    assert lite.slack.modal("U0ANN") is None


async def test_a_text_too_long_for_a_modal_is_edited_in_the_console(lite):
    await ask(lite, WEEKLY, inputs={"draft": "Pears rose. " * 300})
    await lite.slack.tap("U0ANN", await lite.slack_card(), "edit")
    assert (await lite.whisper("U0ANN")).links
    assert lite.slack.modal("U0ANN") is None


async def test_an_edit_warns_first_and_gives_all_its_errors_at_once(lite):
    run = await ask(lite, AMOUNT, inputs={"amount": 1, "rate": 1})
    await lite.slack.tap("U0ANN", await lite.slack_card(), "edit")
    form = lite.slack.modal("U0ANN")
    assert "someone else must approve" in form.visible_text

    await lite.slack.submit("U0ANN", {"amount": "1,250", "rate": "much"})

    assert form.errors == {"amount": "Enter 500 or less.", "rate": "Write a number, such as 1,250.5"}
    await assert_undecided(lite, run)
