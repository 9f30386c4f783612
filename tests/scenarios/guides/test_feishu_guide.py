"""The guide to Feishu does what it says, in both languages."""

import asyncio
import re

import pytest
from typer.testing import CliRunner

from nodgate_bot.cli import app
from nodgate_bot.platforms.feishu.scopes import SCOPES
from tests.scenarios.guides.kit import blocks, settings, text_of
from tests.scenarios.people.kit import add_finance

PAGES = ("docs/guides/feishu.md", "docs/guides/feishu.zh.md")
REPORT = """
name: Tell the team
triggers: [{type: manual}]
steps:
  - {name: review, type: waitForApproval, with: {message: "Tell them?"}}
  - {name: tell, type: chat.send, with: {to: ["connector:team-group"], markdown: "We shipped."}}
"""


@pytest.mark.parametrize("page", PAGES)
async def test_a_department_member_approves_in_the_group_and_the_webhook_gets_the_report(lite, monkeypatch, page):
    feishu = lite.feishu
    add_finance(lite)
    variables = {
        "FEISHU_APP_ID": feishu.app_id,
        "FEISHU_APP_SECRET": feishu.app_secret,
        "FEISHU_GROUP_URL": feishu.webhook_url(secret="the-groups-secret"),
        "FEISHU_GROUP_SECRET": "the-groups-secret",
        "NODGATE_AGENT_KEY": lite.key("agent"),
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    (lite.folder / "workflows" / "report.yaml").unlink()
    lite.config = settings(page) | settings(page, 1)
    lite.reader = "agent"
    await lite.start(REPORT, server={"port": 0}, feishu={"api_url": feishu.api_url})

    run = await lite.run()
    await lite.feishu_card("ou_ann")
    await feishu.tap("ou_cat", await lite.feishu_card("oc_ops"))

    assert (await lite.settled(run))["outcome"] == "succeeded"
    assert "We shipped" in feishu.group()[0].text


async def test_its_command_prints_the_id_that_its_file_has(lite):
    path = lite.write_config(**lite.feishu_config())
    (command,) = {block for page in PAGES for block in blocks(page, "sh")}

    printed = await asyncio.to_thread(CliRunner().invoke, app, [*command.split()[1:], f"--config={path}"])

    assert f"feishu:{settings(PAGES[0])['people']['ann']['feishu']} is a person" in printed.stdout


@pytest.mark.parametrize("page", PAGES)
def test_it_lists_the_scopes_that_init_asks_for(page):
    assert set(re.findall(r"`((?:im|contact|tenant):[\w.:]+)`", text_of(page))) == set(SCOPES)
