"""A case is its run's team's. Cat is HR's operator, Lina its admin, and Bob the operator of all that no team has."""

from tests.scenarios.cli.terminal import nodgate
from tests.scenarios.console.kit import signed_in
from tests.scenarios.failures.kit import give, rest
from tests.support.flows import flow, post


async def a_case_in_each_team(rig):
    rig.other.answer("/act", 500)
    rig.write_workflows(hr=flow(post("act")).replace("other", "hris"))
    hr = {
        "workflows": ["hr"],
        "policies": ["hr"],
        "connectors": ["hris"],
        "api_keys": ["cat", "lina"],
        "roles": {"operator": ["cat"], "admin": ["lina"]},
    }
    await rig.start(
        flow(post("act")),
        teams={"hr": hr},
        policies={"hr": {"approvers": ["lina"]}},
        connectors={"hris": {"type": "http", "url": rig.other.url, "unapproved_writes": True}},
    )
    await rig.run("hr", key="cat")
    await rig.run()
    await rest(rig)
    listed = [(await rig.call("GET", "/api/cases", key=key)).body for key in ("cat", "bob")]
    assert [(each["total"], each["results"][0]["workflowId"]) for each in listed] == [(1, "hr"), (1, "test")]
    return [each["results"][0] for each in listed]


async def test_another_teams_case_is_as_one_that_does_not_exist(lite):
    hr, _ = await a_case_in_each_team(lite)
    bob = await signed_in(lite, "bob")

    async def answers(case, operation):
        path = f"/cases/{case}"
        calls = [
            await lite.call("GET", f"/api{path}", key="bob"),
            await lite.call("POST", f"/api{path}/commands", {"command": "terminate"}, key="bob"),
            await lite.call("POST", f"/api{path}/take", {}, key="bob"),
            await lite.call("POST", f"/api{path}/give-back", {}, key="bob"),
            await lite.call("POST", f"/api/operations/{operation}/outcome", {"outcome": "failed"}, key="bob"),
        ]
        pages = [await bob.get(path)]
        pages += [await bob.post(f"{path}/{to}", command="terminate", version=1) for to in ("command", "take")]
        typed = await nodgate(lite, "cases", "terminate", case, key="bob")
        said = [*((each.status, each.body) for each in calls), *((each.status, each.words) for each in pages)]
        return str([*said, typed.exception]).replace(case, "ID").replace(operation, "ID")

    assert await answers(hr["id"], hr["operation"]["id"]) == await answers("case_0", "op_0")
    assert (await bob.get(f"/runs/{hr['executionId']}")).status == 404
    assert (await lite.call("GET", f"/api/cases/{hr['id']}", key="cat")).body == hr


async def test_the_consoles_list_and_count_hold_only_the_visitors_teams(rig):
    cases = await a_case_in_each_team(rig)

    for person, expected in (("cat", [True, False]), ("bob", [False, True]), ("ann", [True, True])):
        shown = await (await signed_in(rig, person)).get("/cases")
        assert [case["id"] in shown.text for case in cases] == expected
        assert f"Cases {sum(expected)} Open" in shown.words


async def test_skipping_takes_an_admin_of_the_cases_own_team(lite):
    hr, other = await a_case_in_each_team(lite)
    await lite.start(people={"lina": {"roles": ["operator"]}})
    lina = await signed_in(lite, "lina")

    elsewhere = await lina.post(f"/cases/{other['id']}/command", command="skip", reason="small", version=1)
    statuses = [(await give(lite, hr, "skip", person, reason="small")).status for person in ("cat", "lina")]

    assert (elsewhere.status, 'value="skip"' in elsewhere.text, statuses) == (403, False, [403, 200])
