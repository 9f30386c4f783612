"""A team's admin turns chat off for their own team."""

import pytest

from nodgate_bot.cli.offline import local_admin
from nodgate_engine.approvals import delegations, external_resume
from nodgate_engine.errors import Forbidden
from nodgate_engine.people import Actor
from tests.scenarios.backup.kit import done
from tests.scenarios.console.kit import signed_in
from tests.scenarios.console.test_admin import through_slack
from tests.scenarios.keys.kit import suspend
from tests.scenarios.team_admin.kit import CHAT, WRITES, approve, ask, execution, start, written


async def turn_off(rig, team):
    await rig.engine.admin.turn_external_resume_off(local_admin(), "", team)
    await rig.settle()


async def test_only_that_teams_buttons_stop_even_after_a_restart(rig):
    await start(rig)
    _, card = await ask(rig, "hr")
    _, other = await ask(rig, "pay")
    old_tap = rig.slack.tap_payload("U0BOB", card, "approve")

    await (await signed_in(rig, "cat")).post(CHAT, to="off", team="hr")
    await rig.settle()
    assert not card.buttons
    await rig.start()
    await rig.slack.send(old_tap)
    await rig.slack.tap("U0BOB", other, "approve")
    await rig.settle()

    assert written(rig) == ["/pay"]


async def test_only_that_teams_votes_from_chat_are_void_and_stay_so(lite):
    await start(lite, quorum=2)
    runs = {team: (await approve(lite, team))[0] for team in ("hr", "pay")}
    cat = await signed_in(lite, "cat")

    await cat.post(CHAT, to="off", team="hr")
    await cat.post(CHAT, to="on", team="hr")
    await lite.settle()

    latest = {team: (await execution(lite, team, run))["requests"][-1] for team, run in runs.items()}
    assert {team: len(request["votes"]) for team, request in latest.items()} == {"hr": 0, "pay": 1}
    assert lite.slack.messages("C0HR")[-1].buttons


async def test_an_approval_from_chat_that_a_pause_held_is_not_sent(lite):
    await start(lite)
    await lite.engine.admin.pause_writes(local_admin(), "")
    await approve(lite, "hr")
    await approve(lite, "pay")

    await turn_off(lite, "hr")
    await lite.engine.admin.resume_writes(local_admin(), "")
    await lite.settle()

    assert written(lite) == ["/pay"]


async def test_a_teams_switch_does_not_lift_the_gateways(lite):
    await start(lite)
    await turn_off(lite, None)
    cat = await signed_in(lite, "cat")
    await cat.post(CHAT, to="off", team="hr")
    await cat.post(CHAT, to="on", team="hr")

    _, card = await ask(lite, "hr")
    assert not card.buttons
    assert "It is off for the whole gateway" in (await cat.get("/admin/switches")).words


async def test_the_command_line_throws_a_teams_switch(lite):
    await start(lite)
    await done(lite, "external-resume", "off", "--team", "hr")
    assert list(await lite.engine.store.read(external_resume.teams_off)) == ["hr"]

    await done(lite, "external-resume", "on", "--team", "hr")
    assert await lite.engine.store.read(external_resume.teams_off) == {}


async def test_a_sign_in_through_chat_loses_its_powers_in_that_team_only(lite):
    await start(lite)
    runs = {team: (await ask(lite, team))[0] for team in ("hr", "pay")}
    await lite.engine.admin.pause_writes(local_admin(), "", "hr")
    await turn_off(lite, "hr")
    ann = await through_slack(lite)

    assert (await ann.post(CHAT, to="on", team="hr")).status == 403
    assert (await ann.post(WRITES, to="on", team="hr")).status == 403
    assert (await ann.post(f"/runs/{runs['hr']}/cancel")).status == 403
    assert (await ann.post(f"/runs/{runs['pay']}/cancel")).status == 303


async def test_delegations_made_through_chat_end_only_if_they_reach_that_team(lite):
    await start(lite, policies={"pay-rule": {"approvers": ["bob"]}})
    ann = await through_slack(lite)
    assert (await ann.post("/account/delegations/grant", delegate="lina", days="1")).status == 303

    await turn_off(lite, "pay")
    assert len(await lite.engine.store.read(delegations.active)) == 1
    await turn_off(lite, "hr")
    assert await lite.engine.store.read(delegations.active) == []


async def test_a_team_in_which_someone_has_no_vote_does_not_stop_them_delegating(lite):
    await start(lite, policies={"pay-rule": {"approvers": ["bob"]}})
    await turn_off(lite, "pay")
    ann = await through_slack(lite)
    assert (await ann.post("/account/delegations/grant", delegate="lina", days="1")).status == 303


async def test_a_sign_in_through_chat_cannot_start_that_teams_workflows(lite):
    await start(lite, starters={"hr-*": "ann", "pay-*": "ann"})
    await turn_off(lite, "hr")
    ann = await through_slack(lite)

    assert [(await ann.get(f"/start/{team}-act")).status for team in ("hr", "pay")] == [403, 200]
    assert "hr-act" not in (await ann.get("/start")).text


@pytest.mark.parametrize(("kind", "name"), [("key", "hr-agent"), ("person", "bob")])
async def test_a_sign_in_through_chat_lifts_no_suspension_that_guards_the_team(lite, kind, name):
    await start(lite)
    suspensions = lite.engine.suspensions
    ann = Actor(principal="ann", via="console", credential="password")
    through_chat = lite.engine.principal(ann.model_copy(update={"signed_in_with": "slack:U0ANN"}))
    await suspend(lite, kind, name)
    await suspend(lite, "key", "pay-agent")
    await lite.engine.admin.turn_external_resume_off(local_admin(), "", "hr")

    with pytest.raises(Forbidden, match="sign in another way"):
        await suspensions.lift(through_chat, kind, name, "")
    assert await suspensions.lift(through_chat, "key", "pay-agent", "")
    assert await suspensions.lift(lite.engine.principal(ann), kind, name, "")
