"""The manual points only at things that exist."""

import asyncio
import re

import pytest

from nodgate_engine.workflow.document import Document
from tests.support.paths import ROOT

PAGES = [*ROOT.glob("README*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.md")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files_and_headings_that_exist(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for file, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], heading


def test_the_security_page_names_tests_that_exist():
    named = set(re.findall(r"`(test_\w+)`", (ROOT / "docs/security.md").read_text(encoding="utf-8")))
    written = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("tests/**/*.py"))

    assert len(named) >= 10
    assert {name for name in named if f"def {name}(" not in written} == set()


async def test_the_readmes_own_gateway_publishes_a_report(lite, monkeypatch):
    flow, config = re.findall(r"```yaml\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)
    environment = {
        "SLACK_BOT_TOKEN": lite.slack.bot_token,
        "SLACK_SIGNING_SECRET": lite.slack.signing_secret,
        "NODGATE_AGENT_KEY": lite.key("agent"),
        "WECOM_WEBHOOK_URL": lite.wecom.webhook_url(),
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    lite.write_workflows(report=flow)
    lite.config = Document(config, "README.md").data
    await lite.start(server={"port": 0}, slack={"api_url": lite.slack.api_url})

    lite.reader = "agent"
    run = await lite.run("report", draft="Orders rose 12% this week.")
    await lite.slack.tap("U0ANN", await lite.slack_card(), "approve")

    assert (await lite.finished(run))["outcome"] == "succeeded"
    assert [message.content for message in lite.wecom.group()] == ["Orders rose 12% this week."]
    assert lite.engine.setup.workflows["report"].faults == ()


@pytest.mark.parametrize("readme", ["README.md", "README.zh.md"])
async def test_the_readmes_three_lines_wait_for_a_person(lite, monkeypatch, readme):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / readme).read_text(encoding="utf-8"), re.DOTALL)
    await lite.start()
    monkeypatch.setenv("NODGATE_URL", lite.url)
    monkeypatch.setenv("NODGATE_KEY", lite.key("agent"))
    exec(code, names := {})

    call = asyncio.create_task(asyncio.to_thread(names["refund"], "A1", 4200))
    card = await lite.slack_card()
    assert not call.done()
    await lite.slack.tap("U0ANN", card, "approve")

    assert await call == "Refunded 4200 cents of A1"
