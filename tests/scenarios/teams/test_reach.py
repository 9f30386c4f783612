"""What a team's runs, keys and people can use: its own policies, roles, connectors and workflows."""

import json

import pytest

from nodgate_engine.people import Actor
from tests.scenarios.cli.terminal import nodgate
from tests.scenarios.console.kit import signed_in
from tests.scenarios.direct.kit import ask
from tests.scenarios.teams import hr
from tests.scenarios.teams.hr import GATE, paths_called, policies_asked, write
from tests.support.rig import workflow

STRICT = {"strict": {"approvers": ["cat"]}}


async def test_default_means_the_teams_first_policy(lite):
    await hr.start(lite, connectors={"hris": {"requires_policy": "default"}})
    run = await lite.run("hr-raise", key="hr-agent")
    asked = [(await ask(lite, key="hr-agent", **named)).body["policy"] for named in ({}, {"policy": "default"})]

    assert (await lite.answer(run, "cat"))["outcome"] == "succeeded"
    assert (await policies_asked(lite, run), asked) == ([("hr", "approved")], ["hr", "hr"])


async def test_a_direct_approval_cannot_name_another_teams_policy(lite):
    await hr.start(lite)

    real, unreal = await ask(lite, policy="hr"), await ask(lite, policy="xx")

    assert (real.status, real.body["message"].replace("hr", "xx")) == (403, unreal.body["message"])


async def test_a_routing_rule_is_tried_only_in_the_team_of_its_policy(lite):
    rules = [
        {"when": "action.arguments.cents > 100", "policy": "big"},
        {"when": "action.arguments.grade > 7", "policy": "strict"},
    ]
    policies = STRICT | {"big": {"approvers": ["ann"]}}
    await hr.start(lite, routing=rules, policies=policies, teams={"hr": {"policies": ["hr", "strict"]}})

    async def policy(key, **arguments):
        return (await ask(lite, {"name": "pay", "arguments": arguments}, key=key)).body.get("policy")

    assert [await policy("agent", cents=500), await policy("agent", cents=5)] == ["big", "default"]
    assert [await policy("hr-agent", grade=9), await policy("hr-agent", grade=1, cents=500)] == ["strict", "hr"]


@pytest.mark.parametrize(("role", "expected"), [("operator", {"lina"}), ("finance", {"ann", "cat"})])
async def test_a_role_with_powers_means_only_the_teams_own_holders(lite, role, expected):
    await hr.start(
        lite,
        people={"ann": {"roles": ["admin", "finance"]}},
        policies={"hr": {"approvers": [f"role:{role}"]}},
        teams={"hr": {"roles": {"finance": ["cat"]}}},
    )
    await lite.run("hr-raise", key="hr-agent")

    people = {name: lite.engine.principal(Actor.from_console(name, "password")) for name in lite.config["people"]}
    assert {name for name, each in people.items() if (await lite.engine.inbox.page(each)).cards} == expected


async def test_an_approver_from_outside_decides_in_the_console_and_never_with_their_own_teams_key(lite):
    await hr.start(lite, policies={"hr": {"approvers": ["bob"]}})
    run = await lite.run("hr-raise", key="hr-agent")
    (request,) = (await lite.settled(run))["requests"]
    bob = await signed_in(lite, "bob")

    assert (await lite.resume(run, "bob")).status == 404
    assert (await lite.call("GET", "/api/requests", key="bob")).body["total"] == 0
    assert (await bob.get(f"/runs/{run}")).status == 404
    page = await bob.get(f"/requests/{request['id']}")
    assert (page.status, f"/runs/{run}" in page.text) == (200, False)
    await bob.post(f"/requests/{request['id']}/decide", choice="approve", fingerprint=request["fingerprint"])
    assert (await lite.settled(run))["outcome"] == "succeeded"


async def test_the_account_page_names_a_role_in_a_team(lite):
    await hr.start(lite)

    assert "operator · hr" in (await (await signed_in(lite, "lina")).get("/account")).words


async def test_a_key_delegates_only_under_its_own_teams_policies(lite):
    await hr.start(lite, policies={"hr": {"approvers": ["cat", "bob"]}})

    lent = await lite.call("POST", "/api/delegations", {"delegate": "ann", "for": "1h"}, key="bob")

    assert lent.body["policies"] == ["default"]


async def test_a_key_cannot_change_a_delegation_that_reaches_into_another_team(lite):
    await hr.start(lite, policies={"hr": {"approvers": ["cat", "bob"]}})
    await (await signed_in(lite, "bob")).post(
        "/account/delegations/grant", delegate="ann", days=1, policy=["hr", "default"]
    )
    (seen,) = (await lite.call("GET", "/api/delegations", key="bob")).body["results"]

    replaced = await lite.call("POST", "/api/delegations", {"delegate": "ann", "for": "1h"}, key="bob")
    ended = await lite.call("DELETE", f"/api/delegations/{seen['id']}", key="bob")

    assert (seen["policies"], replaced.status, ended.status) == (["default"], 403, 403)


async def test_a_catch_all_under_starters_opens_no_teams_workflow(lite):
    await hr.start(lite, starters={"*": ["bob"], "hr-r*": ["role:operator"]})

    async def offered(name):
        principal = lite.engine.principal(Actor.from_console(name, "password"))
        return [each.id for each in await lite.engine.starts.offered(principal)]

    assert (await offered("bob"), await offered("lina")) == (["report"], ["hr-raise"])


COMPUTED = {
    "other": "- {name: read, type: http, connector-id: '{{ inputs.name }}', with: {path: /salaries}}\n",
    "group": GATE + "- {name: tell, type: chat.send, with: {to: ['connector:{{ inputs.name }}'], markdown: Done}}\n",
    "report": GATE + "- {name: child, type: workflow.execute, with: {workflow-id: '{{ inputs.name }}'}}\n",
}


@pytest.mark.parametrize("name", COMPUTED)
async def test_a_computed_name_cannot_reach_another_team(lite, name):
    await hr.start(lite, COMPUTED[name])

    ended = await lite.settled(await lite.run("hr-raise", key="hr-agent", extra={"inputs": {"name": name}}))

    assert (ended["outcome"], ended["requests"], paths_called(lite)) == ("failed", [], [])
    assert "there is no" in ended["error"]["message"]


async def test_a_gate_cannot_announce_itself_through_another_teams_connector(lite):
    gate = GATE.replace("with: {", "with: {channels: {slack: {connector-id: '{{ inputs.name }}'}}, ")
    await hr.start(lite, gate + write())

    ended = await lite.settled(await lite.run("hr-raise", key="hr-agent", extra={"inputs": {"name": "group"}}))

    assert (ended["outcome"], lite.wecom.group()) == ("failed", [])


async def test_a_lookup_cannot_go_through_another_teams_connector(lite):
    verdict = "succeeded-when: 'response.status: 200'"
    lookup = ", reconcile: {connector-id: '{{ inputs.name }}', with: {path: /salaries}, " + verdict + "}"
    await hr.start(lite, GATE + write(more=lookup))
    lite.other.answer("/hris/pay", 500)

    await lite.answer(await lite.run("hr-raise", key="hr-agent", extra={"inputs": {"name": "other"}}), "cat")
    await lite.pass_time(60)

    assert paths_called(lite) == ["/hris/pay"]


async def test_every_team_may_post_through_the_chat_app(lite):
    await hr.start(lite, GATE + "- {name: tell, type: chat.send, with: {to: ['slack:C0OPS'], markdown: Done}}\n")

    assert (await lite.answer(await lite.run("hr-raise", key="hr-agent"), "cat"))["outcome"] == "succeeded"


async def test_a_scheduled_run_and_a_trial_belong_to_their_team(lite):
    nightly = workflow(GATE).replace("{type: manual}", "{type: scheduled, with: {every: 1m}}")
    lite.write_workflows(**{"hr-nightly": nightly})
    await hr.start(lite)
    admin = lite.engine.principal(Actor.from_command_line("admin"))
    await lite.engine.admin.start_trial(admin, "hr", "Does this arrive?", 600)
    await lite.pass_time(61)

    async def listed(key):
        found = await lite.call("GET", "/api/workflows/executions", key=key)
        return {(each["workflowId"], each["status"]) for each in found.body["results"]}

    assert await listed("hr-monitor") == {("hr-nightly", "waiting_for_input"), ("nodgate-doctor", "waiting_for_input")}
    assert await listed("monitor") == set()


async def test_with_the_file_at_hand_commands_take_a_key_of_the_right_team(lite):
    await hr.start(lite)
    other = await lite.run("report")
    lite.write_config(server={"port": int(lite.url.rpartition(":")[2])})

    async def command(*arguments):
        result = await nodgate(lite, *arguments, "--json", key=None, NODGATE_URL=None)
        return json.loads(result.stdout)

    run = (await command("run", "hr-raise"))["id"]

    assert [(await command("show", each))["executedBy"] for each in (run, other)] == ["hr-agent", "agent"]
    assert [each["id"] for each in (await command("list"))["results"]] == [run, other]
    assert [each["id"] for each in (await command("list", "--size", 1, "--page", 2))["results"]] == [other]
