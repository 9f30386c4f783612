"""A suspended person is shut out everywhere, and what rested on them ends."""

import pytest

from nodgate_bot.cli.offline import local_admin
from nodgate_bot.words import Words
from nodgate_engine.approvals import delegations
from nodgate_engine.errors import Forbidden, Invalid, NotFound
from nodgate_engine.people import Actor, Address
from nodgate_engine.runs import suspend as suspending
from nodgate_engine.runs.start import StartRun, start_run
from tests.scenarios.backup.kit import done
from tests.scenarios.config.edits import lift, pause, reload
from tests.scenarios.console.kit import PASSWORD, anonymous, signed_in
from tests.scenarios.inbox.kit import TAXI, started_by, with_expenses
from tests.scenarios.keys.kit import ending, reinstate, start, suspend
from tests.support.flows import GATED_WRITE, written

WITHDRAWN = ("cancelled", "PersonSuspended")


async def delegate(rig, grantor, to):
    actor = local_admin().actor
    await rig.engine.store.write(lambda tx: delegations.grant(tx, rig.engine.config.rules, actor, grantor, to, 3600))


async def test_their_session_ends_and_they_cannot_sign_in_until_the_lift(lite):
    bob = await signed_in(await lite.start(), "bob")
    assert "1 session was ended" in await done(lite, "suspend", "person", "bob")

    refused = await anonymous(lite).post("/sign-in", name="bob", password=PASSWORD)
    assert (refused.status, "You are suspended" in refused.words) == (403, True)
    await done(lite, "suspend", "person", "bob", "--lift")
    assert ((await bob.get()).status, (await (await signed_in(lite, "bob")).get()).status) == (303, 200)


async def test_their_keys_are_refused_and_what_they_started_is_withdrawn(lite):
    await with_expenses(lite)
    runs = [await started_by(await signed_in(lite, "cat")), await lite.run("report", key="cat")]
    await suspend(lite, "person", "cat")

    assert "belongs to cat, who is suspended" in (await start(lite, "cat")).body["message"]
    assert [await ending(lite, run) for run in runs] == [WITHDRAWN] * 2
    assert (lite.slack.messages("U0CAT"), lite.wecom.cards("Cat")) == ([], [])


async def test_they_start_nothing_from_chat(lite):
    await with_expenses(lite)
    await suspend(lite, "person", "cat")
    cat = lite.engine.principal(Actor.from_chat(Address.of("slack:U0CAT"), "signature"))

    assert await lite.engine.starts.offered(cat) == []
    with pytest.raises(Forbidden, match="you are suspended"):
        await lite.engine.starts.start(cat, "expense", TAXI, "form")


async def test_their_tap_counts_for_nothing_and_they_get_no_card(lite):
    await lite.start(GATED_WRITE)
    await suspend(lite, "person", "bob")
    run = await lite.run()

    await lite.slack.tap("U0BOB", await lite.slack_card(), "approve")

    assert "You are suspended" in (await lite.whisper("U0BOB")).text
    assert (await ending(lite, run), len(lite.wecom.cards("Ann")), lite.wecom.cards("Bob")) == ((None, None), 1, [])


async def test_a_card_that_was_still_queued_for_them_is_not_sent(lite):
    config = (await lite.start(GATED_WRITE)).engine.config

    def start_and_suspend(tx):
        start_run(tx, config, StartRun("test", {}, "agent"))
        bob = suspending.Subject("person", "bob")
        suspending.suspend(tx, config.rules, bob, local_admin().actor, "", by_team_admin=False)

    await lite.engine.store.write(start_and_suspend)
    await lite.settle()
    assert (len(lite.wecom.cards("Ann")), lite.wecom.cards("Bob")) == (1, [])


async def test_a_new_name_does_not_let_them_back_in(lite):
    await lite.start(GATED_WRITE)
    await suspend(lite, "person", "cat")
    people = {"cat": None, "kit": lite.config["people"]["cat"]}
    await reload(lite, people=people, api_keys={"cat": {"person": "kit"}})

    assert (await start(lite, "cat")).status == 403
    await reinstate(lite, "person", "kit")
    assert (await start(lite, "cat")).status == 200


async def test_an_approver_who_is_not_listed_is_suspended_by_their_account(lite):
    await lite.start(GATED_WRITE, policies={"default": {"approvers": ["ann", "slack:U0EVE"]}})
    run = await lite.run()
    await suspend(lite, "person", "slack:U0EVE")
    await lite.slack.tap("U0EVE", await lite.slack_card(), "approve")

    assert await ending(lite, run) == (None, None)
    with pytest.raises(NotFound):
        await suspend(lite, "person", "slakc:U0EVE")


async def test_their_vote_on_an_open_request_is_void(lite):
    await lite.start(GATED_WRITE, policies={"default": {"quorum": 2}})
    run = await lite.run()
    await lite.slack.tap("U0BOB", await lite.slack_card(), "approve")
    await suspend(lite, "person", "bob")
    await reinstate(lite, "person", "bob")

    assert (await lite.answer(run, "ann"))["status"] == "waiting_for_input"
    assert (await lite.answer(run, "bob"))["outcome"] == "succeeded"


@pytest.mark.parametrize("voter", ["bob", "cat"])
async def test_an_approval_in_their_name_that_was_not_acted_on_lapses_for_good(lite, voter):
    run = await (await lite.start(GATED_WRITE)).run()
    await delegate(lite, "bob", "cat")
    await pause(lite)
    await lite.answer(run, voter)
    await suspend(lite, "person", "bob")
    await reinstate(lite, "person", "bob")
    await delegate(lite, "bob", "cat")
    await lift(lite)
    assert ((await lite.execution(run))["status"], written(lite)) == ("waiting_for_input", [])


async def test_their_delegations_end_both_ways(lite):
    await lite.start()
    for pair in (("bob", "cat"), ("ann", "bob"), ("lina", "cat")):
        await delegate(lite, *pair)
    await suspend(lite, "person", "bob")

    assert [each.grantor for each in await lite.engine.store.read(delegations.active)] == ["lina"]
    with pytest.raises(Invalid, match="`bob` is suspended"):
        await delegate(lite, "ann", "bob")


async def test_a_request_that_needs_them_is_cancelled_and_says_why(rig):
    await rig.start(GATED_WRITE, policies={"default": {"approvers": ["ann", "bob"], "quorum": 2}})
    waiting = await rig.run()
    await suspend(rig, "person", "bob")

    ended = [await rig.settled(run) for run in (waiting, await rig.run())]
    assert [(each["outcome"], "is suspended" in each["error"]["message"]) for each in ended] == [("failed", True)] * 2
    assert "已被停用" in Words("zh", None).translate_stored(ended[0]["error"]["message"])


async def test_of_two_admins_who_suspend_each_other_one_is_left(lite):
    await lite.start(people={"bob": {"roles": ["admin"]}})
    ann, bob = (lite.engine.principal(Actor.from_console(name, "password")) for name in ("ann", "bob"))
    await lite.engine.suspensions.suspend(ann, "person", "bob", "")
    with pytest.raises(Forbidden, match="you are suspended"):
        await lite.engine.suspensions.suspend(bob, "person", "ann", "")
