"""An edit of `teams` lifts no switch: a pause and a chat switch go along with what leaves the team."""

import pytest

from nodgate_bot.cli.offline import local_admin
from nodgate_engine import pauses
from nodgate_engine.approvals import external_resume
from tests.scenarios.config.edits import reload
from tests.scenarios.console.kit import signed_in
from tests.scenarios.team_admin.kit import WRITES, approve, ask, start, written

HR = {"workflows": ["hr-*"], "policies": ["hr-rule"], "connectors": ["hr"], "api_keys": ["hr-agent"]}
RENAMED = {"hr": None, "people": HR | {"roles": {"admin": ["cat"]}}}
MERGED = {
    "hr": dict.fromkeys(HR, ()),
    "pay": {name: [own, own.replace("hr", "pay")] for name, (own,) in HR.items()},
}


async def paused_with_a_write(rig):
    await start(rig)
    await rig.engine.admin.pause_writes(local_admin(), "salary leak", "hr")
    await approve(rig, "hr")


async def reasons(rig):
    return {team: pause.reason for team, pause in (await rig.engine.store.read(pauses.by_team)).items()}


async def test_a_renamed_team_stays_paused_until_its_admin_lifts_that(rig):
    await paused_with_a_write(rig)

    await rig.start(teams=RENAMED)
    await rig.pass_time(120)
    assert (written(rig), await reasons(rig)) == ([], {"people": "salary leak"})

    await (await signed_in(rig, "cat")).post(WRITES, to="on", team="people")
    await rig.start()
    await rig.settle()
    assert (written(rig), await reasons(rig)) == (["/hr"], {})


@pytest.mark.parametrize(("teams", "heir"), [(MERGED, "pay"), ({"hr": None}, ""), (None, "")])
async def test_the_team_that_takes_over_paused_work_is_paused_and_not_told_the_reason(lite, teams, heir):
    await paused_with_a_write(lite)

    await reload(lite, teams=teams)
    await lite.pass_time(120)

    assert written(lite) == []
    assert "salary" not in (await reasons(lite))[heir]


async def test_an_edit_that_takes_nothing_from_a_paused_team_pauses_no_other(lite):
    await paused_with_a_write(lite)
    await reload(lite, teams={"pay": None})
    assert (await reasons(lite)).keys() == {"hr"}


@pytest.mark.parametrize(("teams", "off"), [(RENAMED, {"people"}), (MERGED, {"hr", "pay"})])
async def test_chat_stays_off_for_what_leaves_the_team(lite, teams, off):
    await start(lite)
    _, card = await ask(lite, "hr")
    tap = lite.slack.tap_payload("U0BOB", card, "approve")
    await lite.engine.admin.turn_external_resume_off(local_admin(), "", "hr")

    await reload(lite, teams=teams)
    await lite.pass_time(1)
    await lite.slack.send(tap)
    await lite.settle()

    assert written(lite) == []
    assert (await lite.engine.store.read(external_resume.teams_off)).keys() == off
