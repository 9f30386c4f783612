"""The examples in the README, the quick start and the guides run as printed, against the simulators."""

import asyncio
import shutil

import pytest

from nodgate_bot.app import serving
from nodgate_bot.reload.files import load_at_start
from tests.scenarios.guides.kit import blocks, settings
from tests.support.paths import ROOT
from tests.support.ports import free_port
from tests.support.receiver import LOSE_REPLY
from tests.support.rig import eventually

QUICK_START = "docs/quickstart.md"
TWO_APPROVERS = "docs/guides/require-two-approvers.md"
BY_AMOUNT = "docs/guides/route-by-amount.md"
AGENTS_TOOL = "docs/guides/gate-an-agents-tool.md"
CHAT_OFF = "docs/guides/switch-chat-off.md"
CASE = "docs/guides/settle-a-case.md"
REPORT = "docs/guides/review-a-report.md"
FIND_RUN = "RUN=$(nodgate list --mine | grep -o 'run_[0-9a-f]*')"


def refund_workflow():
    return blocks(BY_AMOUNT, "yaml")[1]


async def approve_in_slack(rig, name, card=0):
    await rig.slack.tap(f"U0{name.upper()}", await rig.slack_card(index=card), "approve")
    await rig.settle()


async def latest_run(rig):
    async def runs():
        return (await rig.call("GET", "/api/workflows/executions", key=rig.reader)).body["results"]

    return (await eventually(runs, patience=60))[0]["id"]


async def voters(rig, run):
    return [vote["by"] for vote in (await rig.settled(run))["requests"][-1]["votes"]]


@pytest.fixture
async def agent(lite, monkeypatch):
    """A gateway, and the environment of a program that asks it."""
    await lite.start()
    monkeypatch.setenv("NODGATE_URL", lite.url)
    monkeypatch.setenv("NODGATE_KEY", lite.key("agent"))


@pytest.mark.usefixtures("agent")
@pytest.mark.parametrize("readme", ["README.md", "README.zh.md"])
async def test_the_readmes_function_waits_for_a_person(lite, readme):
    (code,) = blocks(readme, "python")
    names = {}
    exec(code, names)

    call = asyncio.create_task(asyncio.to_thread(names["refund"], "A1", 4200))
    await lite.slack_card()
    assert not call.done()
    await approve_in_slack(lite, "ann")

    assert await call == "Refunded 4200 cents of A1"


@pytest.fixture
async def first_gateway(lite, reader, monkeypatch):
    """The gateway that `nodgate init` writes, with the files that the quick start adds. Its keys are in `.env`."""
    monkeypatch.delenv("NODGATE_AGENT_KEY")
    port = free_port()
    lite.url = f"http://127.0.0.1:{port}"
    await reader.type(f"nodgate init --mode console --name ann --port {port}")
    workflow, connector = blocks(QUICK_START, "yaml")
    lite.write_workflows(report=workflow)
    with (lite.folder / "nodgate.yml").open("a", encoding="utf-8") as file:
        file.write(connector)
    with (lite.folder / ".env").open("a", encoding="utf-8") as file:
        file.write(f"BLOG_URL={lite.other.url}\nBLOG_TOKEN=a-token-for-the-blog\n")
    (lite.folder / "shop.py").write_text(*blocks("README.md", "python"), encoding="utf-8")
    async with serving(await load_at_start(lite.folder / "nodgate.yml")):
        yield


@pytest.mark.usefixtures("first_gateway")
async def test_the_quick_starts_program_asks_with_one_key_and_is_approved_with_the_other(reader):
    asking, _, _ = blocks(QUICK_START, "sh")[2].partition("nodgate approve RUN")
    approving = f"for try in $(seq 30); do {FIND_RUN} && break; done; nodgate approve $RUN; wait"

    assert "Refunded 4200 cents of A1" in await reader.type(asking + approving, typed="y\n")


@pytest.mark.usefixtures("first_gateway")
async def test_the_quick_starts_workflow_publishes_with_the_connectors_credentials(lite, reader):
    run = await reader.type(". ./.env; " + blocks(QUICK_START, "sh")[3])
    assert lite.other.writes == []

    await reader.type(f". ./.env; NODGATE_KEY=$NODGATE_ADMIN_KEY nodgate approve --yes {run}")

    (post,) = await eventually(lambda: lite.other.writes)
    assert (post.path, post.json) == ("/posts", {"text": "Orders rose 12%."})
    assert post.headers["Authorization"] == "Bearer a-token-for-the-blog"


async def test_a_command_runs_only_after_two_different_people_approve(lite, reader):
    await reader.serve(settings(TWO_APPROVERS))
    command = asyncio.create_task(reader.type(*blocks(TWO_APPROVERS, "sh")))
    run = await latest_run(lite)

    await approve_in_slack(lite, "ann")
    await approve_in_slack(lite, "ann")
    assert await voters(lite, run) == ["ann"]
    assert not command.done()

    await approve_in_slack(lite, "cat")
    assert await command == "deployed\n"


async def test_the_only_finance_approver_cannot_approve_the_team_lead_stage(lite, reader):
    await reader.serve(settings(TWO_APPROVERS) | settings(TWO_APPROVERS, 1))
    command = asyncio.create_task(reader.type(*blocks(TWO_APPROVERS, "sh")))
    run = await latest_run(lite)

    await approve_in_slack(lite, "bob")
    assert await voters(lite, run) == []

    await approve_in_slack(lite, "ann")
    await approve_in_slack(lite, "bob", card=-1)
    assert await command == "deployed\n"


async def test_the_routing_guides_commands_explain_a_large_refund_and_start_a_small_one(lite, reader):
    await reader.serve(settings(BY_AMOUNT), refund=refund_workflow())

    printed = await reader.type(*blocks(BY_AMOUNT, "sh"))
    await approve_in_slack(lite, "ann")

    assert "bob" in printed
    assert "ann" not in printed.split()
    assert [write.json for write in lite.other.writes] == [{"cents": 4200}]


@pytest.mark.parametrize(
    ("cents", "approver", "other"), [(10_000, "ann", "bob"), (10_001, "bob", "ann"), (-5, "bob", "ann")]
)
async def test_the_amount_decides_who_approves_a_refund(lite, reader, cents, approver, other):
    await reader.serve(settings(BY_AMOUNT), refund=refund_workflow())
    await lite.run("refund", cents=cents)

    await approve_in_slack(lite, other)
    assert lite.other.writes == []

    await approve_in_slack(lite, approver)
    assert [write.json for write in lite.other.writes] == [{"cents": cents}]


async def test_small_refunds_need_nobody_in_the_mode_auto(lite, reader):
    config = settings(BY_AMOUNT)
    config["policies"]["small"]["mode"] = "auto"
    await reader.serve(config, refund=refund_workflow())

    await lite.run("refund", cents=4200)
    await lite.run("refund", cents=50_000)
    await lite.settle()

    assert [write.json for write in lite.other.writes] == [{"cents": 4200}]


def run_the_agent():
    """The task gives what the guide's program prints."""
    printed = []

    def program():
        exec(blocks(AGENTS_TOOL, "python")[0], {"print": printed.append})
        return printed

    return asyncio.create_task(asyncio.to_thread(program))


@pytest.mark.usefixtures("agent")
async def test_an_agents_tool_runs_with_the_value_that_an_approver_edited(lite):
    program = run_the_agent()
    path = f"/api/workflows/executions/{await latest_run(lite)}/amend"
    await lite.slack_card()

    await lite.call("POST", path, {"inputs": {"cents": 100}}, key="ann")
    await approve_in_slack(lite, "bob", card=1)

    assert await program == ["Refunded 100 cents of A1"]


@pytest.mark.usefixtures("agent")
async def test_an_agent_is_told_who_rejected_its_tool_and_why(lite):
    program = run_the_agent()

    await lite.answer(await latest_run(lite), "bob", approved=False, notes="Already refunded")

    assert await program == ["bob said no: Already refunded"]


async def test_with_chat_off_a_posted_card_decides_nothing_and_the_approvers_key_does(lite, reader):
    payments = {"connectors": settings(BY_AMOUNT)["connectors"]}
    chat_on = {"external_resume": {"enabled": True}}
    await reader.serve(settings(CHAT_OFF) | payments | chat_on, refund=refund_workflow())
    await lite.stop()
    await lite.spawn()  # only `nodgate serve` watches its files
    run = await lite.run("refund", cents=4200)
    card = await lite.slack_card()

    lite.write_config(external_resume=settings(CHAT_OFF)["external_resume"])
    await eventually(lambda: "approve" not in card.buttons)
    await lite.slack.tap("U0ANN", card, "approve", stale=True)
    await lite.whisper("U0ANN")
    assert (await lite.execution(run))["requests"][-1]["votes"] == []

    printed = await reader.type(*blocks(CHAT_OFF, "sh"), typed="y\n", RUN=run)
    assert run in printed
    assert (await lite.finished(run))["outcome"] == "succeeded"
    assert len(lite.other.writes) == 1


@pytest.fixture
async def case(lite, reader):
    """The id of the case that a refund with a lost reply opens."""
    await reader.serve(settings(CASE), refund=refund_workflow())
    lite.other.answer("/refunds", LOSE_REPLY, 200)
    await lite.run("refund", cents=4200)
    await approve_in_slack(lite, "ann")
    (opened,) = (await lite.call("GET", "/api/cases", key="ann")).body["results"]
    return opened["id"]


async def test_an_operator_finds_and_reads_the_case(reader, case):
    printed = await reader.type(blocks(CASE, "sh")[0], CASE=case)

    assert case in printed
    assert "/refunds" in printed


@pytest.mark.parametrize(
    ("block", "outcome", "sends"),
    [(1, "succeeded", 1), (2, "succeeded", 2), (3, "cancelled", 1)],
    ids=["it is there", "it is not there", "it is no longer wanted"],
)
async def test_each_way_to_settle_the_case_closes_it(lite, reader, case, block, outcome, sends):
    await reader.type(blocks(CASE, "sh")[block], CASE=case, NODGATE_KEY=lite.key("ann"))

    assert (await lite.finished(await latest_run(lite)))["outcome"] == outcome
    assert len(lite.other.writes) == sends
    assert (await lite.call("GET", f"/api/cases/{case}", key="ann")).body["status"] == "closed"


async def test_review_a_report(lite, reader):
    samples = ROOT / "examples" / "report"
    shutil.copytree(samples, lite.folder, dirs_exist_ok=True)
    lite.slack.add_channel("C0TEAM", "team")
    await reader.serve(settings(REPORT), **{"weekly-report": (samples / "weekly-report.yaml").read_text("utf-8")})
    start, revise = blocks(REPORT, "sh")

    run = (await reader.type(f"{start}echo $RUN")).strip()
    await lite.settle()
    await lite.slack.tap("U0ANN", await lite.slack_card(), "changes")
    await lite.slack.submit("U0ANN", {"note": "The table gives 12%."})
    assert "The table gives 12%." in await reader.type(revise, RUN=run, NODGATE_KEY=lite.key("agent"))
    await lite.settle()
    await approve_in_slack(lite, "ann", card=1)

    assert (await lite.finished(run))["outcome"] == "succeeded"
    report, *_ = lite.slack.messages("C0TEAM")
    assert "Orders rose 12%" in report.visible_text
    assert [file.filename for reply in report.replies for file in reply.files] == ["orders.png", "orders.csv"]
    assert [each.msgtype for each in lite.wecom.group()] == ["markdown_v2", "image", "file", "text"]
