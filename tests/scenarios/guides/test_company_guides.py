"""The guides to teams and amounts do what they say."""

from tests.scenarios.guides.kit import settings

TEAMS = "docs/guides/teams.md"
AMOUNTS = "docs/guides/limit-amounts.md"


async def ask(rig, name, key="agent", **arguments):
    body = {"title": "Go ahead?", "action": {"name": name, "arguments": arguments}}
    return await rig.call("POST", "/api/approvals", body, key=key)


async def test_a_teams_request_goes_to_its_own_policy_and_no_other_key_sees_it(lite, reader):
    await reader.serve(settings(TEAMS))

    asked = await ask(lite, "hr.raise", key="hr-agent")

    assert (asked.status, asked.body["policy"]) == (201, "hr")
    assert (await lite.call("GET", f"/api/approvals/{asked.body['id']}")).status == 404
    assert (await ask(lite, "refund", key="hr-agent")).status == 403


async def test_small_amounts_are_automatic_then_people_decide_then_the_budget_refuses(lite, reader):
    await reader.serve(settings(AMOUNTS))

    answers = [await ask(lite, "refund", cents=cents) for cents in (50_000, 1, 1_949_999, 1)]

    assert [each.status for each in answers] == [201, 201, 201, 403]
    assert [each.body["status"] for each in answers[:3]] == ["approved", "pending", "pending"]
    assert "$19,499.99" in str((await lite.slack_card(index=1)).blocks)
