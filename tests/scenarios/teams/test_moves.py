"""Stored runs follow their workflow, key or policy from team to team, and never fall open."""

from sqlalchemy import select

from nodgate_engine.runs import moves
from nodgate_engine.store import tables
from tests.scenarios.config.edits import lift, pause, reload, reload_text, reloader, works
from tests.scenarios.console.kit import signed_in
from tests.scenarios.direct.kit import ask
from tests.scenarios.teams import hr
from tests.scenarios.teams.hr import GATE, TEAM, paths_called, policies_asked, team_of, write
from tests.support.rig import workflow


async def before_teams(rig):
    rig.write_workflows(**{"hr-raise": workflow(GATE + write())})
    await rig.start(**hr.without_teams(rig))


async def add_team(rig, **changes):
    await reload(rig, teams={"hr": TEAM | changes})
    rig.reader = "hr-monitor"
    await rig.settle()


async def finished_run(rig):
    run = await rig.run("hr-raise", key="hr-agent")
    await rig.answer(run, "cat")
    return run


async def test_history_moves_into_a_new_team(rig, monkeypatch):
    monkeypatch.setattr(moves, "_BATCH", 2)
    await before_teams(rig)
    moving = [await rig.run("hr-raise", key="hr-agent") for _ in range(3)]
    moving.append((await ask(rig, key="hr-agent")).body["executionId"])
    staying = [await rig.run("report"), (await ask(rig)).body["executionId"]]
    for run in (*moving, *staying):
        await rig.answer(run, approved=False)

    await add_team(rig)

    expected = dict.fromkeys(moving, "hr") | dict.fromkeys(staying, "")
    assert {run: await team_of(rig, run) for run in expected} == expected
    assert {row["run_id"]: row["team"] for row in await rig.rows(select(tables.decisions))} == expected


async def test_a_request_under_the_old_default_is_put_to_the_teams_policy(rig):
    await before_teams(rig)
    run = await rig.run("hr-raise", key="hr-agent")
    old = (await rig.settled(run))["requestId"]

    await add_team(rig)

    assert await policies_asked(rig, run) == [("default", "superseded"), ("hr", "pending")]
    assert (await (await signed_in(rig, "bob")).get(f"/requests/{old}")).status == 404
    assert (await rig.answer(run, "cat"))["outcome"] == "succeeded"


async def test_an_approval_under_the_old_default_sends_nothing(lite):
    await before_teams(lite)
    await pause(lite)
    run = await lite.run("hr-raise", key="hr-agent")
    await lite.answer(run, "bob")

    await add_team(lite)
    await lift(lite)

    assert (paths_called(lite), (await policies_asked(lite, run))[-1]) == ([], ("hr", "pending"))


async def test_a_request_that_moves_with_its_policy_keeps_waiting(lite):
    lite.write_workflows(**{"hr-raise": workflow(GATE.replace("with: {", "with: {policy: hr, ") + write())})
    await lite.start(**hr.without_teams(lite))
    run = await lite.run("hr-raise", key="hr-agent")

    await add_team(lite)
    await lite.answer(run, "cat")

    assert (await policies_asked(lite, run), paths_called(lite)) == ([("hr", "approved")], ["/hris/pay"])


async def test_a_run_whose_key_is_left_outside_the_team_is_withdrawn(lite):
    await before_teams(lite)
    run = await lite.run("hr-raise", key="agent")

    await add_team(lite)

    assert (await lite.execution(run))["error"]["type"] == "KeyLimited"


async def test_an_approved_write_is_not_sent_through_a_connector_that_has_left_the_team(lite):
    await hr.start(lite)
    await pause(lite)
    run = await lite.run("hr-raise", key="hr-agent")
    await lite.answer(run, "cat")

    await add_team(lite, connectors=[])
    await lift(lite)

    assert ((await lite.execution(run))["outcome"], paths_called(lite)) == ("failed", [])


async def test_runs_follow_a_renamed_team(lite):
    await hr.start(lite)
    runs = [await finished_run(lite), await lite.run("hr-raise", key="hr-agent")]

    await reload(lite, teams={"hr": None, "people": TEAM})

    assert [await team_of(lite, run) for run in runs] == ["people", "people"]
    assert (await lite.answer(runs[1], "cat"))["outcome"] == "succeeded"


async def test_the_runs_of_a_removed_workflow_or_key_stay_in_their_team(lite):
    await hr.start(lite)
    runs = [await finished_run(lite), (await ask(lite, key="hr-agent")).body["executionId"]]
    (lite.folder / "workflows/hr-raise.yaml").unlink()

    await reload(lite, api_keys={"hr-agent": None}, teams={"hr": {"workflows": [], "api_keys": ["hr-monitor"]}})

    assert [await team_of(lite, run) for run in runs] == ["hr", "hr"]


async def test_the_history_of_a_removed_team_is_for_the_gateways_admin_alone(lite):
    await hr.start(lite, teams={"sales": {}})
    run = await finished_run(lite)

    await reload(lite, teams={"hr": None})

    seen = [(await (await signed_in(lite, name)).get(f"/runs/{run}")).status for name in ("ann", "bob", "lina")]
    assert seen == [200, 404, 403]


async def test_without_teams_again_everything_is_as_before(lite):
    await hr.start(lite)
    run = await finished_run(lite)

    await lite.start(teams=None)

    assert await team_of(lite, run) == ""


# A file that is refused


async def refuse(rig, **changes):
    await reload(rig, oops=1, **changes)
    assert rig.parts.config_faults


async def test_a_refused_file_takes_a_teams_role_away_and_grants_none(lite):
    await hr.start(lite)

    await refuse(lite, teams={"hr": {"roles": {"operator": ["cat"]}}})

    assert [(await (await signed_in(lite, name)).get("/runs")).status for name in ("lina", "cat")] == [403, 403]


async def test_a_refused_file_stops_a_key_that_has_left_its_team_and_moves_nothing(lite):
    await hr.start(lite)
    run = await lite.run("hr-raise", key="hr-agent")

    await refuse(lite, teams={"hr": {"workflows": [], "api_keys": ["hr-agnet", "cat", "agent"]}})

    assert [await works(lite, key) for key in ("hr-monitor", "hr-agent")] == [False, True]
    assert (await lite.call("GET", f"/api/workflows/executions/{run}", key="monitor")).status == 404


async def test_a_misspelt_teams_section_changes_nothing(lite):
    await hr.start(lite)
    before = lite.engine.config.rules.teams
    reloader(lite)

    await reload_text(lite, (lite.folder / "nodgate.yml").read_text().replace('"teams"', '"taems"'))

    assert (lite.engine.config.rules.teams, await works(lite, "hr-agent")) == (before, True)


async def test_a_refused_file_tightens_a_keys_limits_and_loosens_none(lite):
    limits = {"workflows": ["hr-*"], "actions": ["pay"], "max_open": 5, "expires": "2999-01-01"}
    await hr.start(lite, api_keys={"hr-agent": limits})

    edited = {"workflows": ["hr-r*", "report"], "actions": None, "max_open": 9, "expires": "2998-01-01"}
    await refuse(lite, api_keys={"hr-agent": edited})

    key = lite.engine.config.rules.key_rights["hr-agent"]
    assert (key.workflows, key.actions, key.max_open, key.expires.year) == (("hr-r*",), ("pay",), 5, 2998)


async def test_a_refused_file_tightens_amounts_and_loosens_none(lite):
    amounts = {
        "amount": "${{ inputs.cents }}",
        "approval_limits": {"ann": 10, "lina": 10, "role:operator": 7},
        "budget": {"amount": 100, "per": "1d"},
    }
    await lite.start(policies={"default": amounts})

    edited = {"approval_limits": {"ann": 5, "lina": None}, "budget": {"amount": 900, "count": 3, "per": "1h"}}
    await refuse(lite, policies={"default": edited}, people={"bob": {"roles": []}})

    policy = lite.engine.config.rules.policies["default"]
    assert policy.approval_limits == {"ann": 5, "lina": 10, "role:operator": 7, "bob": 7}
    assert (policy.budget.amount, policy.budget.count, policy.budget.per) == (100, 3, 86400)


async def test_what_a_team_still_lists_after_its_removal_is_a_leftover(lite):
    await hr.start(lite, policies={"default": {"approvers": ["ann"]}})

    await reload(lite, people={"lina": None}, api_keys={"lina": None, "hr-agent": None})

    assert lite.parts.config_faults == ()
    assert {(each.entry, each.name) for each in lite.parts.leftovers} == {
        ("teams.hr", "lina"),
        ("teams.hr", "hr-agent"),
    }


async def test_default_never_falls_to_a_teams_second_policy(lite):
    await hr.start(lite, policies={"lax": {"approvers": ["cat"]}}, teams={"hr": {"policies": ["hr", "lax"]}})

    await reload(lite, policies={"hr": None})

    assert (await ask(lite, key="hr-agent")).status == 400
