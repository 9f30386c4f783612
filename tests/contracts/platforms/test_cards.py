"""What a card must say and let its reader do, on every platform and transport."""

from tests.scenarios.chat.kit import assert_undecided, policy
from tests.support.files import CSV, PNG, REPORT
from tests.support.rig import eventually, workflow

ANN_ALONE = policy(approvers=["ann"])
WEEKLY = workflow(
    """
    - name: review
      type: waitForApproval
      with: {message: "## Publish the report?\\n{{ inputs.draft }}", revisable: true, editable: [draft]}
    - name: publish
      type: chat.send
      with: {to: ["connector:all-hands", "connector:farm"], markdown: "{{ inputs.draft }}"}
    """,
    "inputs: [{name: draft, type: string}, {name: chart, type: file, required: false},"
    " {name: table, type: file, required: false}]",
)
REFUND = workflow(
    """
    - name: review
      type: waitForApproval
      timeout: 1h
      with: {message: "Refund this order?\\nThe crate arrived broken."}
    - name: refund
      type: http
      connector-id: other
      effect: {cost: 129 USD, irreversible: true}
      with:
        method: POST
        path: /refunds/A-17
        headers: {X-Desk: north}
        body: {cents: 12900, by: "{{ steps.review.output.respondedBy }}"}
    """
)


async def ask_to_refund(chat, **config):
    await chat.start(REFUND, **config or ANN_ALONE)
    run = await chat.rig.run()
    await chat.rig.settle()
    return run


async def start_weekly(chat, **config):
    wecom = chat.rig.wecom
    groups = {name: {"type": "wecom-webhook", "url": wecom.webhook_url()} for name in ("all-hands", "farm")}
    await chat.start(WEEKLY, connectors=groups, **config or ANN_ALONE)


async def ask_to_publish(chat, **config):
    await start_weekly(chat, **config)
    run = await chat.rig.run(draft=REPORT)
    await chat.rig.settle()
    return run


async def ask_with_files(chat):
    async def upload(name, content):
        return (await chat.rig.call("POST", f"/api/files?name={name}", data=content)).body["id"]

    await start_weekly(chat)
    return await chat.rig.run(draft=REPORT, chart=await upload("chart.png", PNG), table=await upload("tons.csv", CSV))


async def amend(chat, run, key, draft):
    reply = await chat.rig.call("POST", f"/api/workflows/executions/{run}/amend", {"inputs": {"draft": draft}}, key=key)
    assert reply.status == 200, reply.body
    await chat.rig.settle()


def can_approve(chat, person="ann"):
    return any("approve" in chat.tokens(person, card) for card in chat.cards(person))


async def test_a_report_that_goes_to_two_places_is_shown_once_and_formatted(chat):
    await ask_to_publish(chat)
    screen = chat.screen("ann")
    assert [screen.count(words) for words in ("cold storage", "east pump", "42 位客户")] == [1, 1, 1]
    assert not [marks for marks in ("**", "＊＊", "##", "＃＃", "```") if marks in screen]
    assert "all-hands" in screen
    assert "farm on" in screen
    assert chat.live_text("ann") == []


async def test_a_card_says_where_it_goes_what_it_costs_and_that_it_cannot_be_undone(chat):
    await ask_to_refund(chat)
    for fact in ("other › refunds › A-17", "cents: 12900", "129 USD", "Cannot be undone"):
        assert fact in chat.screen("ann")


async def test_the_method_the_address_the_usual_headers_and_the_fingerprint_are_one_tap_away(chat):
    run = await ask_to_refund(chat)
    (request,) = (await chat.rig.execution(run))["requests"]
    technical = ("POST", f"{chat.rig.other.url}/refunds/A-17", "application/json", request["fingerprint"])
    assert not [each for each in technical if each in chat.screen("ann")]
    assert "north" in chat.screen("ann")

    details = await chat.details("ann", chat.cards("ann")[-1])

    assert all(each in details for each in technical)
    await assert_undecided(chat.rig, run)


async def test_a_request_for_changes_reaches_the_caller_and_the_next_card_leads_with_what_changed(chat):
    run = await ask_to_publish(chat)
    await chat.request_changes("ann", chat.cards("ann")[-1], "It is the west pump")
    assert (await chat.rig.settled(run))["changesRequested"] == {"by": "ann", "note": "It is the west pump"}
    await chat.told("ann", "changes requested|sent back")

    await amend(chat, run, "agent", REPORT.replace("east pump", "west pump"))

    newest = chat.cards("ann")[-1].visible_text
    assert "east → west" in newest.partition("cold storage")[0]
    assert chat.screen("ann").rpartition("What changed")[2].count("cold storage") <= 1
    assert "Repair the west pump" in chat.screen("ann")
    await chat.tap("ann", chat.cards("ann")[-1], "approve")
    assert (await chat.rig.settled(run))["outcome"] == "succeeded"


async def test_an_edited_request_names_its_editor(chat):
    run = await ask_to_publish(chat, **policy(approvers=["ann", "bob"]))
    await amend(chat, run, "bob", "Pears fell.")
    assert "edited by bob" in chat.screen("ann").lower()


async def test_files_come_before_the_buttons(chat):
    hold = chat.hold_next_file()
    run = await ask_with_files(chat)
    if hold is None:  # this transport carries no files
        await chat.rig.settle()
        assert not can_approve(chat)
        return
    await eventually(lambda: hold.hits)
    assert not can_approve(chat)

    hold.release()
    await chat.rig.settle()

    assert chat.files("ann") == [PNG, CSV]
    await chat.tap("ann", chat.cards("ann")[-1], "approve")
    assert (await chat.rig.settled(run))["outcome"] == "succeeded"


async def test_a_file_that_cannot_be_shown_leads_to_the_console_and_not_to_approve(chat):
    chat.refuse_files()
    run = await ask_with_files(chat)
    request = (await chat.rig.settled(run))["requestId"]
    assert f"{chat.rig.url}/console/requests/{request}" in chat.screen("ann")
    assert not can_approve(chat)
    assert (await chat.rig.answer(run, "ann"))["outcome"] == "succeeded"


async def test_a_no_and_an_expiry_say_that_nothing_was_sent(chat):
    await ask_to_refund(chat)
    await chat.tap("ann", chat.cards("ann")[-1], "reject")
    await chat.rig.pass_time(5)
    await chat.told("ann", "Rejected · Not sent")

    await chat.rig.run()
    await chat.rig.pass_time(3601)

    assert "Expired with no decision · Not sent" in chat.screen("ann")


async def test_after_a_tap_the_reader_is_told_the_outcome_with_its_real_values(chat):
    await ask_to_refund(chat)
    await chat.tap("ann", chat.cards("ann")[-1], "approve")
    await chat.rig.pass_time(5, times=2)
    await chat.told("ann", "Approved · sent")
    assert "by: ann" in chat.screen("ann")


async def test_a_delegated_vote_names_both_people(chat):
    run = await ask_to_refund(chat)
    lent = await chat.rig.call("POST", "/api/delegations", {"delegate": "bob", "for": "2h"}, key="ann")
    assert lent.status < 300, lent.body
    await chat.rig.answer(run, "bob")
    await chat.rig.pass_time(5)
    assert "bob (for ann) approved" in chat.screen("ann")
