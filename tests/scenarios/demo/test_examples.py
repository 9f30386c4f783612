"""Each example, played through the demo's own scenarios and switches, and judged by the other system's ledger."""

import json
import re
import shutil

import aiohttp
import pytest

from nodgate_bot.app import serving
from nodgate_bot.config import load_config
from nodgate_bot.config.loading import surroundings
from nodgate_bot.sandbox.demo.scenarios import (
    CHANNEL_ID,
    CLASSIFICATION,
    ESCALATION,
    ISOLATION,
    LAPTOP,
    LINA,
    MAYA,
    NOOR,
    REPORT,
    SAGA,
    SCENARIOS,
)
from nodgate_engine.workflow.catalog import load_folder
from tests.support.paths import ROOT
from tests.support.rig import eventually

CASE = "A case is open for an operator"
LOOKED_UP = "Sent, and confirmed by a lookup"
KEYS = {"AGENT_KEY": "made-up-agent-key-1", "MAYA_KEY": "made-up-maya-key-2"}


async def start(stage, scenario, *switches, **inputs):
    await stage.start(scenario, scenario.sample | inputs, [scenario.switches[name] for name in switches])


async def slack_card(stage, index=0):
    slack = stage.platforms.slack
    return (await slack.until(lambda: [card for card in slack.messages(CHANNEL_ID)[index:] if card.buttons], 20))[0]


async def approve(stage, index=0):
    await stage.platforms.slack.tap(MAYA.slack, await slack_card(stage, index), "approve")


async def choose_in_wecom(stage, person, text, button=0):
    wecom = stage.platforms.wecom
    (card,) = await wecom.until(lambda: wecom.cards(person.wecom), 20)
    (option,) = (each["id"] for each in card.card["button_selection"]["option_list"] if each["text"] == text)
    assert (await wecom.tap(person.wecom, card, button, selected=option)).ok


async def ending(stage, clock):
    """The timeline once the run has ended or become a case. The pauses between retries are skipped."""

    async def told():
        clock.ahead += 0.2
        stage.engine.worker.wake()
        story = await stage.story()
        return story if story[-1].title.startswith(("Run ", CASE)) else None

    return await eventually(told)


def actions(stage):
    return [line["action"] for line in (stage.ledger() or {"lines": []})["lines"]]


@pytest.fixture
def config(tmp_path, monkeypatch):
    for name, value in KEYS.items():
        monkeypatch.setenv(name, value)
    folder = shutil.copytree(
        ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("*.db*", "*.key", "node_modules")
    )
    with (folder / "nodgate.yml").open("a", encoding="utf-8") as file:
        file.write("server: {port: 0}\n")
    return load_config(folder / "nodgate.yml")


async def test_every_example_is_in_the_demo_and_the_readme_and_loads_with_no_warning(config, stage):
    readme = (ROOT / "examples" / "README.md").read_text(encoding="utf-8")
    assert {name: each.faults for name, each in stage.engine.config.workflows.items()} == dict.fromkeys(SCENARIOS, ())
    assert [each.faults for each in load_folder(config.workflows, surroundings(config)).values()] == [()] * 4
    assert re.findall(r"/([\w-]+)\.yaml", readme) == list(SCENARIOS)


async def test_the_readmes_requests_decide_a_run_with_no_chat_platform(config):
    readme = (ROOT / "examples" / "README.md").read_text(encoding="utf-8")
    question, answer = map(json.loads, re.findall(r"'(\{.*\})'", readme))
    async with serving(config) as gateway, aiohttp.ClientSession(f"{gateway.url}/api/workflows/") as http:

        async def api(key, path, body=None):
            headers = {"Authorization": f"Bearer {KEYS[key]}"}
            async with http.request("POST" if body else "GET", path, json=body, headers=headers) as response:
                assert response.ok, await response.text()
                return await response.json()

        async def field(name):
            return (await api("AGENT_KEY", f"executions/{run}"))[name]

        run = (await api("AGENT_KEY", "workflow/classify-ticket/run", question))["workflowExecutionId"]
        await eventually(lambda: field("requestId"))
        await api("MAYA_KEY", f"executions/{run}/resume", answer)
        assert await eventually(lambda: field("outputs")) == {"queue": "security", "decided_by": "maya"}


@pytest.mark.parametrize(
    ("scenario", "switches", "ledger", "notices", "last_events"),
    [
        (REPORT, "lose-reply", "", 1, [CASE]),
        (ISOLATION, "busy", "isolate", 1, ["Sent", "Sent", "Run succeeded"]),
        (ISOLATION, "lose-reply", "isolate", 1, [LOOKED_UP, "Sent", "Run succeeded"]),
        (ISOLATION, "lose-reply lookup-down", "isolate", 0, [CASE]),
        (ESCALATION, "busy", "roll-back", 0, ["Sent", "Run succeeded"]),
        (ESCALATION, "refused", "", 0, ["Failed", "Run failed"]),
        (SAGA, "lose-reply", "reserve charge ship", 1, [LOOKED_UP, "Sent", "Sent", "Run succeeded"]),
        (SAGA, "lose-reply lookup-down", "reserve charge", 0, [CASE]),
        (SAGA, "shipping-refuses", "reserve charge refund release", 0, ["Undone", "Undone", "Run compensated"]),
    ],
    ids=lambda value: getattr(value, "workflow", None),
)
async def test_an_approved_run_meets_its_faults(stage, clock, scenario, switches, ledger, notices, last_events):
    await start(stage, scenario, *switches.split())
    await approve(stage)

    titles = [event.title for event in await ending(stage, clock)]
    assert titles[-len(last_events) :] == last_events
    assert actions(stage) == ledger.split()
    assert len(stage.platforms.wecom.group()) == notices


async def test_a_refused_refund_becomes_a_case_and_the_next_run_starts_clean(stage, clock):
    await start(stage, SAGA, "shipping-refuses", "refund-refused")
    await approve(stage)

    story = await ending(stage, clock)
    assert "Could not be undone" in [event.title for event in story]
    assert story[-1].detail.startswith("compensation-failed")
    assert "refund" not in actions(stage)
    await start(stage, SAGA)
    assert actions(stage) == []


async def test_a_host_that_was_given_another_job_is_not_isolated_on_the_old_approval(stage):
    await start(stage, ISOLATION)
    await slack_card(stage)
    stage.platforms.fleet.roles[LAPTOP] = "door controller"
    await approve(stage)

    assert "door controller" in json.dumps((await slack_card(stage, 1)).blocks)
    assert actions(stage) == []


async def test_a_ticket_goes_to_a_person_only_when_confidence_is_low(stage, clock):
    await start(stage, CLASSIFICATION, confidence=0.8)
    assert (await ending(stage, clock))[-1].detail == "queue: billing · decided_by: the agent"
    assert stage.platforms.slack.messages(CHANNEL_ID) == []

    await start(stage, CLASSIFICATION, "slack-refuses", confidence=0.79)
    await choose_in_wecom(stage, LINA, "security")
    *_, answer, last = await ending(stage, clock)
    assert (answer.title, last.detail) == ("Answered by Li Na", "queue: security · decided_by: Li Na")
    assert stage.platforms.slack.messages(CHANNEL_ID) == []


@pytest.mark.parametrize(
    ("choice", "button", "done", "last"),
    [
        ("roll back", 0, ["roll-back"], "Run succeeded"),
        ("restart", 0, ["restart"], "Run succeeded"),
        ("restart", 1, [], "Run rejected"),
    ],
)
async def test_an_unanswered_gate_goes_to_the_person_on_call_whose_answer_decides_the_run(
    stage, clock, choice, button, done, last
):
    await start(stage, ESCALATION)
    await slack_card(stage)
    clock.ahead += 21
    stage.engine.worker.wake()
    await choose_in_wecom(stage, NOOR, choice, button)

    titles = [event.title for event in await ending(stage, clock)]
    assert "Request expired" in titles
    assert any(title.endswith("by Noor Haddad") for title in titles)
    assert titles[-1] == last
    assert actions(stage) == done
