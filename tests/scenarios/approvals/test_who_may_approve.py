"""Promise 3, and the policy's say in it."""

import json

import pytest

from nodgate_bot.sandbox.wecom import Tag
from tests.support.flows import GATE, GATED_WRITE, flow, post, written

TWO = {"default": {"quorum": 2}}


def only(*approvers, **more):
    return {"default": {"approvers": list(approvers), **more}}


async def refusals(rig):
    return [entry["reason"] for entry in await rig.audit("decision.refused")]


async def test_one_person_in_slack_in_wecom_and_by_api_is_one_vote(rig):
    await rig.start(GATED_WRITE, policies=TWO)
    run = await rig.run()
    card = await rig.slack_card()

    await rig.slack.tap("U0ANN", card, "approve")
    await rig.wecom.tap("ANN", await rig.wecom_card("Ann"), 0)
    assert (await rig.resume(run, "ann")).status == 409

    assert (await rig.settled(run))["status"] == "waiting_for_input"
    assert "ann approved\n1 more" in card.visible_text
    await rig.wecom.tap("LiNa", await rig.wecom_card("LiNa"), 0)
    execution = await rig.settled(run)
    assert [vote["by"] for vote in execution["requests"][0]["votes"]] == ["ann", "lina"]
    assert written(rig) == ["/act"]


async def test_one_rejection_ends_the_request(lite):
    await lite.start(GATED_WRITE, policies=TWO)
    run = await lite.run()
    await lite.answer(run, "ann")

    assert (await lite.answer(run, "bob", approved=False))["outcome"] == "rejected"


async def test_the_actor_comes_from_the_key_and_never_from_the_body(rig):
    await rig.start(GATED_WRITE, policies=only("ann"))
    run = await rig.run()

    assert (await rig.resume(run, "cat", extra={"actor": "ann", "person": "ann"})).status == 400
    answer = await rig.resume(run, "cat", approved=True, respondedBy="ann", actor="ann")

    assert (answer.status, await refusals(rig)) == (403, ["not-approver"])


@pytest.mark.parametrize(
    "asking",
    [
        {"key": "ann"},
        {"extra": {"on_behalf_of": "ann"}},
        {"extra": {"on_behalf_of": ["cat", "wecom:ANN"]}},
        {"extra": {"on_behalf_of": "U0ANN"}},
        {"extra": {"metadata": {"on_behalf_of": "Ann"}}},
        {"key": "ann", "extra": {"on_behalf_of": "cat"}},
    ],
)
async def test_the_requesters_own_tap_is_refused_and_another_approver_can_still_decide(rig, asking):
    await rig.start(GATED_WRITE)
    run = await rig.run(**asking)
    card = await rig.slack_card()

    await rig.slack.tap("U0ANN", card, "approve")
    assert "someone else must approve" in (await rig.whisper("U0ANN")).visible_text
    await rig.slack.tap("U0BOB", card, "approve")

    assert [vote["by"] for vote in (await rig.settled(run))["requests"][0]["votes"]] == ["bob"]


async def test_a_policy_can_allow_self_approval(lite):
    await lite.start(GATED_WRITE, policies={"default": {"self_approval": True}})
    assert (await lite.answer(await lite.run(key="bob"), "bob"))["outcome"] == "succeeded"


@pytest.mark.parametrize("kind", [{"guest": True}, {"bot": True}, {"deleted": True}, {"team": "T0OTHER"}])
async def test_guests_bots_outsiders_and_deactivated_accounts_never_count_even_when_listed(lite, kind):
    lite.slack.add_user("U0ODD", "odd", **kind)
    await lite.start(GATED_WRITE, policies=only("ann", "slack:U0ODD"))
    run = await lite.run()
    payload = lite.slack.tap_payload("U0ANN", await lite.slack_card(), "approve")

    await lite.slack.send(payload | {"user": {"id": "U0ODD"}})

    assert (await lite.settled(run))["status"] == "waiting_for_input"
    assert await refusals(lite) == ["ineligible"]


async def test_a_disabled_wecom_member_does_not_count(lite):
    await lite.start(GATED_WRITE)
    await lite.run()
    card = await lite.wecom_card("LiNa")
    lite.wecom.users["LiNa"].status = 2

    await lite.wecom.tap("LiNa", card, 0)

    assert await refusals(lite) == ["ineligible"]


async def test_an_unreachable_directory_says_so_and_decides_nothing(lite):
    await lite.start(GATED_WRITE)
    run = await lite.run()
    card = await lite.slack_card()
    lite.slack.faults.add("users.info", "http", status=500)

    await lite.slack.tap("U0ANN", card, "approve")
    assert "directory cannot be reached" in (await lite.whisper("U0ANN")).visible_text
    assert (await lite.settled(run))["status"] == "waiting_for_input"

    await lite.slack.tap("U0ANN", card, "approve")
    assert (await lite.settled(run))["outcome"] == "succeeded"


@pytest.mark.parametrize(
    "entry", ["role:finance", "slack-group:S0FIN", "wecom-tag:7", "wecom-tag:8", "wecom-department:3"]
)
async def test_roles_groups_tags_and_departments_give_their_members_a_card_and_a_vote(lite, entry):
    lite.slack.groups["S0FIN"] = ["U0CAT"]
    lite.wecom.add_user("Cat", "cat", departments=(3,))
    lite.wecom.tags.update({7: Tag("finance", ["cat"], []), 8: Tag("by department", [], [3])})
    await lite.start(GATED_WRITE, policies=only(entry), people={"cat": {"roles": ["finance"]}})
    run = await lite.run()

    assert (await lite.resume(run, "bob")).status == 403
    await lite.wecom.tap("Cat", await lite.wecom_card("Cat"), 0)

    assert (await lite.settled(run))["outcome"] == "succeeded"
    assert (await lite.audit("request.approved"))[0]["entitled_as"] == entry
    assert lite.wecom.cards("Bob") == []


async def test_two_unlisted_accounts_on_different_platforms_are_not_taken_for_two_people(lite):
    await lite.start(GATED_WRITE, policies=only("slack:U0EVE", "wecom:Eve", "ann", quorum=2))
    run = await lite.run()
    await lite.slack.tap("U0EVE", await lite.slack_card(), "approve")
    await lite.wecom.tap("Eve", await lite.wecom_card("Eve"), 0)

    assert await refusals(lite) == ["unlinked"]
    assert [vote["by"] for vote in (await lite.answer(run, "ann"))["requests"][0]["votes"]] == ["U0EVE", "ann"]


async def test_a_group_that_is_too_small_fails_the_gate_on_entry(lite):
    lite.slack.add_user("U0GUEST", "guest", guest=True)
    lite.slack.groups["S0FIN"] = ["U0CAT", "U0GUEST"]
    await lite.start(GATED_WRITE, policies=only("slack-group:S0FIN", quorum=2))

    execution = await lite.settled(await lite.run())

    assert "cannot be met" in execution["error"]["message"]
    assert lite.slack.messages("C0OPS") == []


async def test_a_request_waits_for_the_directory_to_come_back_before_asking_a_group(lite):
    lite.slack.groups["S0FIN"] = ["U0CAT"]
    lite.slack.faults.add("usergroups.users.list", "http", status=500, times=2)
    await lite.start(GATED_WRITE, policies=only("slack-group:S0FIN", notify=["slack:approvers"]))
    await lite.run()
    await lite.settle()
    assert lite.slack.messages("U0CAT") == []

    await lite.pass_time(5, times=2)

    assert len(lite.slack.messages("U0CAT")) == 1


def staged(*stages):
    all_stages = [{"name": f"s{number}", "approvers": names} for number, names in enumerate(stages)]
    return {"default": {"approvers": None, "stages": all_stages}}


async def test_stages_are_asked_in_order(rig):
    await rig.start(GATED_WRITE, policies=staged(["ann"], ["lina"]))
    run = await rig.run()
    await rig.settle()
    assert (rig.wecom.cards("LiNa"), (await rig.resume(run, "lina")).status) == ([], 403)

    await rig.answer(run, "ann")
    assert written(rig) == []
    await rig.wecom.tap("LiNa", await rig.wecom_card("LiNa"), 0)

    assert (await rig.settled(run))["outcome"] == "succeeded"


async def test_someone_whom_a_later_stage_needs_cannot_spend_their_vote_on_an_earlier_one(lite):
    await lite.start(GATED_WRITE, policies=staged(["ann", "bob"], ["ann"]))
    run = await lite.run()

    assert ((await lite.resume(run, "ann")).status, await refusals(lite)) == (403, ["needed-later"])
    await lite.answer(run, "bob")
    assert (await lite.answer(run, "ann"))["outcome"] == "succeeded"


@pytest.mark.parametrize("policies", [only("ann", "slack:U0ANN", "role:admin", quorum=2), staged(["ann"], ["ann"])])
async def test_a_policy_that_can_never_be_met_is_an_error_at_start_up(lite, policies):
    with pytest.raises(Exception, match=r"nodgate.yml:\d+: this policy can never be met"):
        await lite.start(policies=policies)


ROUTED = {
    "policies": {"large": {"approvers": ["ann", "bob"], "quorum": 2}, "strict": {"approvers": ["cat"]}},
    "routing": [
        {"when": "inputs.amount > 10000", "policy": "large"},
        {"when": "inputs.amount > 5000", "policy": "strict"},
    ],
}


@pytest.mark.parametrize(("amount", "policy"), [(10001, "large"), (10000, "strict"), (5, "default")])
async def test_the_first_matching_rule_picks_the_policy(lite, amount, policy):
    await lite.start(GATED_WRITE, **ROUTED)
    assert (await lite.execution(await lite.run(amount=amount)))["requests"][0]["policy"] == policy


async def test_a_rule_does_not_replace_a_policy_that_the_gate_names(lite):
    await lite.start(flow("- {name: review, type: waitForApproval, with: {policy: large}}"), **ROUTED)
    assert (await lite.execution(await lite.run(amount=6000)))["requests"][0]["policy"] == "large"


async def test_explain_says_who_would_be_asked_and_why(lite):
    lite.write_workflows(test=GATED_WRITE)
    lite.write_config(**ROUTED)
    arguments = ("policy", "explain", "test", "--inputs", json.dumps({"amount": 12000}), "--on-behalf-of", "bob")

    code, out, _ = await lite.cli(*arguments)

    assert code == 0
    assert "uses policy `large`: routing rule 1 matches: inputs.amount > 10000" in out
    assert "needs 2 of: ann\n  Barred as requesters: bob" in out
    assert "cannot be met" in out


# The connector's name is a template, so that only the check at the moment of sending can see it.
SNEAKY = post("act").replace("connector-id: other", 'connector-id: "{{ inputs.via }}"')


@pytest.mark.parametrize(
    "steps",
    [
        [SNEAKY],
        [GATE, SNEAKY],
        [SNEAKY[:-1] + ", effect: {read-only: true}}"],
        ["- {name: review, type: waitForInput, with: {policy: money}}", SNEAKY],
        ['- {name: review, type: waitForApproval, if: "inputs.x: 1", with: {policy: money}}', SNEAKY],
    ],
)
async def test_no_workflow_can_step_around_a_connectors_policy(rig, steps):
    guarded = {"connectors": {"other": {"requires_policy": "money"}}, "policies": {"money": {"approvers": ["bob"]}}}
    await rig.start(flow(*steps), **guarded)
    run = await rig.run(via="other")
    if (await rig.settled(run))["requestId"]:
        await rig.answer(run)

    assert ((await rig.execution(run))["error"]["type"], written(rig)) == ("PolicyError", [])

    await rig.start(flow("- {name: review, type: waitForApproval, with: {policy: money}}", SNEAKY))
    assert (await rig.answer(await rig.run(via="other")))["outcome"] == "succeeded"


async def test_under_a_quorum_the_first_approvers_values_stand_and_the_others_see_them(lite):
    gate = """- {name: review, type: waitForInput, with: {schema: {properties: {
        approved: {type: boolean}, amount: {type: number, default: 5000},
        to: {type: string}, notes: {type: string}}}}}"""
    await lite.start(flow(gate, post("act", '{amount: "${{ steps.review.output.amount }}"}')), policies=TWO)
    run = await lite.run()
    await lite.answer(run, "ann", approved=True, amount=100, notes="less")
    assert "ann approved: amount = 100; less" in (await lite.slack_card()).visible_text

    for other in ({"amount": 5000}, {"to": "me"}):
        assert (await lite.resume(run, "bob", approved=True, **other)).status == 400
    await lite.answer(run, "bob", approved=True, amount=100, notes="agreed")

    assert [each.json for each in lite.other.writes] == [{"amount": 100}]


async def test_a_lent_vote_cannot_leave_a_later_stage_without_anyone(lite):
    stages = [{"approvers": ["ann", "cat"], "quorum": 2}, {"approvers": ["bob", "cat"]}]
    await lite.start(GATED_WRITE, policies={"default": {"approvers": None, "stages": stages}})
    await lite.call("POST", "/api/delegations", {"delegate": "bob", "for": "1h"}, key="ann")
    run = await lite.run()

    assert ((await lite.resume(run, "bob")).status, await refusals(lite)) == (403, ["needed-later"])
    for person in ("ann", "cat", "bob"):
        await lite.answer(run, person)
    assert written(lite) == ["/act"]


@pytest.mark.parametrize(("after", "status"), [("1h", "waiting_for_input"), ("30d", "failed")])
async def test_an_escalation_helps_to_meet_a_policy_only_if_it_comes_in_time(lite, after, status):
    await lite.start(GATED_WRITE, policies=only("ann", escalate={"after": after, "to": ["bob"]}))
    assert (await lite.settled(await lite.run(key="ann")))["status"] == status
