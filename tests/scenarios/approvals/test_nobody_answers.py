"""Reminders, escalation, delegation, and telling the requester."""

from tests.support.flows import GATED_WRITE, written

HOUR = 3600


async def lend(rig, grantor, delegate, length="2h", **more):
    return await rig.call("POST", "/api/delegations", {"delegate": delegate, "for": length, **more}, key=grantor)


async def test_reminders_outlast_a_restart_and_go_only_to_those_who_have_not_voted(rig):
    await rig.start(GATED_WRITE, policies={"default": {"quorum": 2, "remind": {"every": "4h"}}})
    run = await rig.run()
    await rig.answer(run, "ann")
    await rig.start()

    await rig.pass_time(4 * HOUR)

    assert [len(rig.wecom.cards(userid)) for userid in ("Ann", "Bob")] == [1, 2]
    reminder = await rig.slack_card(index=1)
    assert "Reminder" in reminder.visible_text
    await rig.slack.tap("U0BOB", reminder, "approve")
    await rig.pass_time(8 * HOUR)
    assert [message.buttons for message in rig.slack.messages("C0OPS")] == [{}, {}]
    assert written(rig) == ["/act"]


async def test_escalation_brings_in_further_people_only_after_its_time(rig):
    await rig.start(GATED_WRITE, policies={"default": {"escalate": {"after": "12h", "to": ["cat"]}}})
    run = await rig.run()
    await rig.pass_time(11 * HOUR)
    assert ((await rig.resume(run, "cat")).status, rig.slack.messages("U0CAT")) == (403, [])

    await rig.pass_time(HOUR)
    await rig.slack.tap("U0CAT", await rig.slack_card("U0CAT"), "approve")

    assert (await rig.settled(run))["outcome"] == "succeeded"


async def test_the_requester_is_told_the_result_once_it_is_known(lite):
    await lite.start(GATED_WRITE)
    run = await lite.run(extra={"on_behalf_of": "cat"})
    await lite.answer(run)

    (told,) = lite.slack.messages("U0CAT")
    assert ("Approved · sent" in told.visible_text, told.buttons) == (True, {})


async def test_a_delegate_is_asked_and_votes_in_the_grantors_place_until_the_time_is_up(rig):
    await rig.start(GATED_WRITE)
    assert (await lend(rig, "ann", "cat")).status == 201
    run, later = await rig.run(), await rig.run()

    await rig.wecom_card("Cat")
    assert (await rig.answer(run, "cat"))["outcome"] == "succeeded"
    assert (await rig.audit("request.approved"))[0]["on_behalf_of"] == "ann"
    await rig.pass_time(2 * HOUR)
    assert (await rig.resume(later, "cat")).status == 403


async def test_a_delegation_cannot_be_chained(lite):
    await lite.start(GATED_WRITE, policies={"default": {"approvers": ["ann"]}})
    await lend(lite, "ann", "bob")
    await lend(lite, "bob", "cat")

    assert (await lite.resume(await lite.run(), "cat")).status == 403


async def test_a_delegation_cannot_beat_a_quorum(lite):
    await lite.start(GATED_WRITE, policies={"default": {"approvers": ["ann", "bob"], "quorum": 2}})
    await lend(lite, "ann", "cat")
    first = await lite.run()
    await lite.answer(first, "cat")
    assert (await lite.resume(first, "ann")).status == 409

    second = await lite.run()
    await lite.answer(second, "ann")
    assert (await lite.resume(second, "cat")).status == 403

    await lend(lite, "bob", "cat")
    assert (await lite.resume(first, "cat")).status == 409
    assert written(lite) == []


async def test_a_delegation_cannot_beat_the_ban_on_self_approval(lite):
    await lite.start(GATED_WRITE)
    await lend(lite, "ann", "cat")

    for requester in ("ann", "cat"):
        assert (await lite.resume(await lite.run(key=requester), "cat")).status == 403


async def test_a_delegation_holds_only_for_its_policies_and_while_its_grantor_is_active(lite):
    await lite.start(GATED_WRITE, policies={"other": {"approvers": ["ann"]}}, directory={"max_age": "0s"})
    run = await lite.run()
    await lend(lite, "ann", "cat", policies=["other"])
    assert (await lite.resume(run, "cat")).status == 403

    await lend(lite, "bob", "cat")
    lite.slack.users["U0BOB"].deleted = True
    assert (await lite.resume(run, "cat")).status == 403


async def test_only_its_grantor_revokes_a_delegation_and_none_lasts_for_ever(lite):
    await lite.start(GATED_WRITE)
    assert (await lend(lite, "ann", "cat", "91d")).status == 400
    path = f"/api/delegations/{(await lend(lite, 'ann', 'cat')).body['id']}"

    assert (await lite.call("DELETE", path, key="bob")).status == 403
    assert (await lite.call("DELETE", path, key="ann")).status == 200
    assert (await lite.resume(await lite.run(), "cat")).status == 403


async def test_delegations_from_the_command_line_reach_a_running_gateway(lite):
    await lite.start(GATED_WRITE)
    run = await lite.run()

    assert (await lite.cli("delegation", "add", "ann", "cat", "--for", "1d"))[0] == 0

    assert [each["executionId"] for each in (await lite.call("GET", "/api/requests", key="cat")).body["results"]] == [
        run
    ]
