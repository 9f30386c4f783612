"""The pages for workflows and policies."""

import pytest

from nodgate_bot.sandbox.wecom import Department
from tests.scenarios.console.browser import PHONE, browsing, faults, sign_in
from tests.scenarios.console.kit import signed_in
from tests.support.flows import GATE, flow, post
from tests.support.rig import workflow

REFUND = workflow("""
    - {name: load, type: http, connector-id: other, with: {path: /orders}}
    - {name: review, type: waitForApproval, timeout: 2h, with: {message: Refund?}}
    - name: large
      type: if
      condition: "steps.load.output.data.cents > 5"
      steps:
        - name: each
          type: foreach
          foreach: "${{ steps.load.output.data.lines }}"
          steps:
            - {name: pay, type: http, connector-id: bank, with: {method: POST, path: /token-in-a-path}}
      else:
        - {name: tell, type: chat.send, with: {to: ["slack:C0OPS"], markdown: Too small}}
""")
PAYMENTS = {
    "stages": [
        {"name": "Leads", "approvers": ["bob", "slack-group:S0FIN", "slack:U0EVE"], "quorum": 2},
        {"name": "Finance", "approvers": ["role:admin", "wecom-department:3"]},
    ],
    "notify": ["slack:C0OPS", "wecom:approvers"],
    "amount": "${{ steps.load.output.data.cents }}",
    "amount_format": {"currency": "$", "decimals": 2},
    "approval_limits": {"bob": 500000},
    "budget": {"amount": 2000000, "per": "1d"},
}


async def start(rig):
    rig.slack.groups["S0FIN"] = ["U0CAT"]
    rig.slack.group_names["S0FIN"] = "<b>Finance"
    rig.wecom.departments[3] = Department("财务部")
    hire = flow(GATE, post("act").replace("other", "hris"))
    rig.write_workflows(refund=REFUND, broken=flow("- {name: a, type: htpp}"), **{"hr-hire": hire, "hr-bad": "a: [\n"})
    return await rig.start(
        people={"bob": {"name": "Bob Okafor"}},
        policies={"payments": PAYMENTS, "hiring": {"approvers": ["lina"], "notify": []}},
        routing=[{"when": "steps.load.output.data.cents > 100", "policy": "payments"}],
        starters={"refund": ["bob"]},
        api_keys={"agent": {"policies": ["payments"]}, "recruiter": {"key": rig.key("recruiter"), "scopes": ["run"]}},
        connectors={
            "bank": {"url": f"{rig.other.url}/secret-place", "requires_policy": ["default", "payments"]},
            "hris": {"url": rig.other.url},
        },
        teams={
            "hr": {
                "workflows": ["hr-*"],
                "policies": ["hiring"],
                "connectors": ["hris"],
                "api_keys": ["recruiter"],
                "roles": {"auditor": ["lina"]},
            }
        },
    )


async def words(rig, path, person="ann"):
    page = await (await signed_in(rig, person)).get(path)
    assert page.status == 200, page.words
    return page.words.replace(" ,", ",").replace(" .", ".")


async def test_a_workflow_is_told_in_words(lite):
    page = await words(await start(lite), "/admin/workflows?id=refund")

    for expected in (
        "review, under the policy default A routing rule or the caller's key may choose instead: payments",
        "Connectors bank, other",
        "Who may start it Bob Okafor The API keys agent,",
        "load Reads from other.",
        "Asks for approval, and waits up to 2 h",
        "pay Write Changes something in bank (POST). Otherwise: tell Write Sends a report to: “#ops” in Slack",
    ):
        assert expected in page
    assert "token-in-a-path" not in page
    assert "secret-place" not in page


async def test_files_that_do_not_load_come_first_with_file_and_line(lite):
    page = await words(await start(lite), "/admin/workflows")

    assert "2 workflow files have errors" in page
    assert page.index("broken.yaml:5: ") < page.index("hr-bad.yaml:2: ") < page.index("hr-hire")
    assert str(lite.folder) not in page


async def test_a_policy_says_who_approves_how_much_where_and_for_what(lite):
    page = await words(await start(lite), "/admin/policies?id=payments")

    for expected in (
        "Stage 1: Leads Any 2 people among these Bob Okafor Slack user group “bFinance” “eve” (Slack)",
        "Role admin: ann WeCom department “财务部”, with its sub-departments",
        "Up to $5,000.00 · Bob Okafor",
        "$20,000.00 for each caller in 1 d",
        "Cards go to “#ops” in Slack Each approver, privately in WeCom",
        "refund, report Routing rule 1, when steps.load.output.data.cents > 100",
        "Direct approvals that name it, from agent Required for writes through bank",
    ):
        assert expected in page


async def test_a_policy_without_cards_says_where_its_requests_wait(lite):
    assert "Approvers find its requests in the console's inbox" in await words(await start(lite), "/admin/policies")


async def test_a_channel_keeps_its_id_without_the_scope_and_is_not_asked_for_again(lite):
    lite.slack.scopes.remove("channels:read")
    await start(lite)

    pages = [await words(lite, "/admin/policies?id=default") for _ in range(2)]

    assert all("C0OPS in Slack" in page for page in pages)
    assert [call.method for call in lite.slack.calls].count("conversations.info") == 1


@pytest.mark.parametrize(
    ("person", "own", "others"),
    [
        ("lina", "hiring", ("refund", "broken", "payments", "agent", "bank")),
        ("bob", "payments", ("hr-", "hiring", "recruiter")),
    ],
)
async def test_staff_see_their_own_teams_alone(lite, person, own, others):
    await start(lite)
    browser = await signed_in(lite, person)

    for path in ("/admin/workflows", "/admin/policies"):
        page = await browser.get(path)
        assert own in page.words
        assert [each for each in others if each in page.text] == []
    elsewhere = "/admin/workflows?id=refund" if person == "lina" else "/admin/policies?id=hiring"
    assert (await browser.get(elsewhere)).status == 404


async def test_an_approver_without_a_role_is_refused(lite):
    browser = await signed_in(await start(lite), "cat")

    assert [(await browser.get(f"/admin/{page}")).status for page in ("workflows", "policies")] == [403, 403]


async def test_both_pages_read_well_on_a_phone_and_in_chinese(lite):
    await start(lite)
    async with browsing(lite, PHONE, locale="zh-CN") as page:
        await page.goto(f"{lite.url}/console/admin/workflows")
        await sign_in(page, "ann")

        for name, said in (("workflows", "无法加载"), ("policies", "企业微信部门 “财务部”（含子部门）")):
            await page.goto(f"{lite.url}/console/admin/{name}")
            assert said in await page.inner_text("main")
            assert await faults(page) == []
