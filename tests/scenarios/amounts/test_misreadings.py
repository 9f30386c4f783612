"""What an admin, an approver or an auditor could get wrong about amounts is spelt out for them."""

import pytest
from typer.testing import CliRunner

from nodgate_bot.cli import app
from nodgate_bot.cli.offline import local_admin
from tests.scenarios.amounts.kit import DOLLARS, GATE, INPUTS, PAY, PAY_STEP, daily, opened, paying
from tests.scenarios.console.kit import signed_in
from tests.support.flows import flow, post


def checked(rig, **config):
    return CliRunner().invoke(app, ["check", "--config", str(rig.write_config(**config))]).stdout


@pytest.mark.parametrize(
    ("amount", "kind", "advice"),
    [
        ("inputs.cent", "integer", "has no input `cent`; did you mean `cents`?"),
        ("inputs.cents", "string", "its input `cents` is text"),
        ("inputs.cents", "integer", None),
        ("inputs.total | default: inputs.cents", "integer", None),
    ],
)
async def test_check_names_an_amount_that_a_workflow_does_not_give(lite, amount, kind, advice):
    (lite.folder / "workflows" / "report.yaml").unlink()
    lite.write_workflows(pay=flow(GATE, PAY_STEP, top=f"inputs: {{properties: {{cents: {{type: {kind}}}}}}}"))
    said = checked(lite, policies=paying(amount="${{ " + amount + " }}"))
    assert advice in said if advice else "`pay`" not in said


async def test_check_names_a_key_that_was_left_out_of_every_team(lite):
    assert "in no team" not in checked(lite)
    team = {"workflows": ["*"], "policies": ["default"], "connectors": ["group"], "api_keys": ["ann"]}
    said = checked(lite, teams={"all": team})
    assert "`agent` is in no team" in said
    assert "`ann` is in no team" not in said


async def test_an_auditor_sees_what_the_amount_that_they_typed_comes_to(lite):
    ann = await signed_in(await lite.start(policies=paying(amount_format=DOLLARS)), "ann")
    assert "5,000 means $50.00 or more." in (await ann.get("/admin/decisions?min=5,000")).words
    assert " means " not in (await ann.get("/admin/decisions")).words


async def test_a_policy_with_an_automatic_budget_is_not_said_to_approve_everything(lite):
    ann = await signed_in(await lite.start(policies=paying(mode="auto", auto_budget=daily(5))), "ann")
    for page in ("/admin", "/admin/policies"):
        assert "by itself · only within its budget" in (await ann.get(page)).words


async def test_the_inbox_gives_a_value_once_though_two_writes_send_it(lite):
    hold = post("hold", '{cents: "${{ inputs.cents }}"}')
    bob = await signed_in(await lite.start(flow(GATE, hold, PAY_STEP, top=INPUTS)), "bob")
    await lite.settled(await lite.run(cents=77))
    assert (await bob.get()).words.count("cents: 77") == 1


async def test_a_batch_does_not_list_a_pause_as_a_vote(lite):
    bob = await signed_in(await lite.start(PAY, policies=paying()), "bob")
    ids = [(await opened(lite, cents))["id"] for cents in (1, 2)]
    await lite.engine.admin.pause_writes(local_admin(), "")
    page = (await bob.get(f"/batch?id={ids[0]}&id={ids[1]}")).words
    assert "State ⏸" in page
    assert "Who has voted" not in page
