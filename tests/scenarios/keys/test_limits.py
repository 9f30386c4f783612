"""A key is held to its workflows, actions, policy, cap and last day."""

import asyncio
from collections import Counter
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.scenarios.cli.terminal import nodgate
from tests.scenarios.config.edits import lift, pause, reload
from tests.scenarios.direct import kit as direct
from tests.scenarios.keys.kit import RUN, ending, start
from tests.scenarios.replicas.conftest import on_postgres
from tests.support.flows import GATE, GATED_WRITE, flow, post, written

POLICIES = {name: {"approvers": ["bob"]} for name in ("pinned", "strict", "hr")}
LARGE = {"when": "action.arguments.cents > 5000", "policy": "strict"}
WEEK_LONG = flow(GATE.replace("with:", "timeout: 7d, with:"), post("act"))


def agent(**limits):
    return {"api_keys": {"agent": limits}}


def day(rig, ahead, zone=UTC):
    return (datetime.fromtimestamp(rig.clock(), zone) + timedelta(days=ahead)).date()


async def test_a_key_sees_and_starts_only_its_workflows(lite):
    lite.write_workflows(tests=GATED_WRITE)
    await lite.start(GATED_WRITE, **agent(workflows="tests*"))

    assert [each["id"] for each in (await lite.call("GET", "/api/workflows")).body["results"]] == ["tests"]
    assert [(await lite.call("GET", "/api/workflows/workflow/test")).status, (await start(lite)).status] == [404, 404]
    assert "`report`" not in (await lite.call("POST", RUN.replace("test", "reprot"), {"inputs": {}})).body["message"]
    assert await lite.run("tests")
    assert (await direct.ask(lite)).status == 201


async def test_a_key_asks_only_for_its_actions(lite):
    await lite.start(GATED_WRITE, **agent(actions=["refund-*"]))

    refused = await direct.ask(lite)
    assert (refused.status, "the key's `actions`" in refused.body["message"]) == (403, True)
    assert (await direct.ask(lite, direct.REFUND | {"name": "refund-small"})).status == 201
    assert (await start(lite)).status == 200


async def test_a_workflow_that_the_key_may_start_runs_its_children(lite):
    lite.write_workflows(child=flow(post("act")))
    parent = flow(GATE, "- {name: launch, type: workflow.execute, with: {workflow-id: child}}")
    await lite.start(parent, **agent(workflows="test"))
    assert ((await lite.answer(await lite.run()))["outcome"], written(lite)) == ("succeeded", ["/act"])


async def test_narrowing_a_key_withdraws_only_what_it_may_no_longer_ask_for(lite):
    await lite.start(GATED_WRITE)
    lost, kept, action = await lite.run(), await lite.run("report"), (await direct.ask(lite)).body["executionId"]
    await reload(lite, **agent(workflows="report", actions=[]))
    endings = [await ending(lite, run) for run in (lost, kept, action)]
    assert endings == [("cancelled", "KeyLimited"), (None, None), ("cancelled", "KeyLimited")]


async def test_the_default_policy_stands_in_wherever_default_is_meant(lite):
    await lite.start(GATED_WRITE, policies=POLICIES, **agent(default_policy="pinned"))
    await lite.run()

    assert (await direct.pending(lite))["policy"] == "pinned"
    asked = [await direct.ask(lite, policy=named) for named in (None, "default", "pinned")]
    assert [each.body["policy"] for each in asked] == ["pinned"] * 3
    assert (await direct.ask(lite, key="cat")).body["policy"] == "default"


@pytest.mark.parametrize("instead_of", ["default", "hr", "pinned"])
async def test_the_default_policy_gives_way_to_a_routing_rule(lite, instead_of):
    teams = {"hr": {"policies": ["hr", "pinned", "strict"], "api_keys": ["agent"]}}
    routing = [LARGE | {"instead_of": [instead_of]}]
    await lite.start(policies=POLICIES, teams=teams, routing=routing, **agent(default_policy="pinned"))
    large = {"name": "refund", "arguments": {"cents": 9000}}

    assert (await direct.ask(lite, large)).body["policy"] == "strict"
    assert (await direct.ask(lite, large, policy="pinned")).status == 403


@on_postgres
async def test_max_open_is_exact_across_replicas(fleet):
    fleet.write_workflows(test=GATED_WRITE)
    replicas = [await fleet.add(**agent(max_open=5)), await fleet.add()]

    async def status(replica):
        headers = {"Authorization": f"Bearer {fleet.key('agent')}"}
        async with fleet.http.post(replica.url + RUN, json={"inputs": {}}, headers=headers) as reply:
            return reply.status

    assert Counter(await asyncio.gather(*map(status, replicas * 15))) == {200: 5, 429: 25}


async def test_max_open_counts_approvals_too_and_frees_a_place_when_one_ends(lite):
    await lite.start(GATED_WRITE, **agent(max_open=2))
    run = await lite.run()
    await direct.ask(lite)

    refused = await direct.ask(lite)
    assert (refused.status, "`max_open`" in refused.body["message"]) == (429, True)
    assert (await start(lite, "cat")).status == 200
    await lite.answer(run)
    assert (await start(lite)).status == 200


async def test_a_key_works_to_the_end_of_its_last_day_and_its_runs_end_with_it(lite):
    zone = ZoneInfo("Asia/Shanghai")
    last = day(lite, 1, zone)
    await lite.start(WEEK_LONG, timezone=zone.key, **agent(expires=str(last)))
    await lite.pass_time(datetime.combine(last, time(23, 58), zone).timestamp() - lite.clock())
    run = await lite.run()

    await lite.pass_time(180)

    refused = await lite.call("GET", "/api/workflows")
    assert (refused.status, f"expired at the end of {last} (Asia/Shanghai)" in refused.body["message"]) == (403, True)
    assert await ending(lite, run) == ("cancelled", "KeyExpired")


async def test_a_vote_cast_with_a_key_lapses_when_the_key_expires(lite):
    await lite.start(WEEK_LONG, api_keys={"bob": {"expires": str(day(lite, 1))}})
    run = await lite.run()
    await pause(lite)
    await lite.answer(run)
    await lite.pass_time(2 * 86400)
    await lift(lite)
    assert ((await lite.execution(run))["status"], written(lite)) == ("waiting_for_input", [])


async def check(rig, **changes):
    result = await nodgate(rig, "check", "--config", rig.write_config(**changes))
    return result.exit_code, result.stdout + str(result.exception)


async def test_check_warns_of_a_key_that_has_expired_or_soon_will(lite):
    lite.url = ""
    days = {"agent": -1, "bob": 12, "cat": 30}
    code, said = await check(lite, api_keys={name: {"expires": str(day(lite, ahead))} for name, ahead in days.items()})
    assert (code, "`agent` expired at" in said, "`bob` expires at" in said, "`cat`" in said) == (0, True, True, False)


@pytest.mark.parametrize(
    ("limits", "exit_code", "words"),
    [
        ({"workflows": "reprot"}, 0, "did you mean `report`?"),
        ({"expires": 1900022400}, 1, "such as 2030-06-30"),
        ({"expires": "2030-02-30"}, 1, "such as 2030-06-30"),
        ({"expires": "2030-06-30T00:00:00Z"}, 1, "with no time"),
        ({"max_open": 0}, 1, "max_open"),
        ({"default_policy": "defualt"}, 1, "did you mean `default`?"),
        ({"default_policy": "hr"}, 1, "team"),
    ],
)
async def test_check_names_a_bad_limit(lite, limits, exit_code, words):
    lite.url = ""
    code, said = await check(lite, policies=POLICIES, teams={"hr": {"policies": ["hr"]}}, **agent(**limits))
    assert (code, words in said) == (exit_code, True), said
