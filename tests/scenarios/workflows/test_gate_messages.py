"""A gate's message keeps its Markdown for cards, and stays plain text for the API."""

import json

import pytest

from nodgate_bot.sandbox.slack.text import nodes, visible_texts
from tests.scenarios.direct.kit import ask
from tests.scenarios.workflows.kit import step
from tests.support.flows import flow

SECRET = "sk_live_Zq7hunter29fK3x"


def gate(message):
    return flow(step("review", "waitForApproval", f"with: {json.dumps({'message': message})}"))


def shown(card):
    return "\n".join(visible_texts(card.blocks))


def in_bold(card):
    return [node["text"] for node in nodes(card.blocks) if node.get("type") == "text" and "style" in node]


async def test_a_card_draws_the_message_that_the_api_gives_as_text(rig):
    await rig.start(gate("## Publish for {{ inputs.who }}?\n{{ inputs.draft }}"))
    run = await rig.run(who="*all*", draft="Pears rose **12%**")

    card = await rig.slack_card()

    (request,) = (await rig.execution(run))["requests"]
    assert (request["title"], request["evidence"]) == ("Publish for *all*?", "Pears rose **12%**")
    assert "12%" in in_bold(card)
    assert shown(card).count("Publish for *all*?") == 1


@pytest.mark.parametrize(
    ("draft", "title"),
    [
        ("# Week *33*\n\nbody", "Week 33"),
        ("**注意：**本周\nbody", "注意：本周"),
        ("| a | b |\n|---|---|\n| 1 | body |", "Test"),
        ("```\nbody\n```", "Test"),
        ("*" * 490 + "a" + "*" * 490 + "\nbody", "*" * 139 + "…"),
    ],
    ids=["heading", "bold", "table", "code", "deep"],
)
async def test_a_message_that_is_one_document_gets_a_title_without_marks(lite, draft, title):
    await lite.start(gate("{{ inputs.draft }}"))
    run = await lite.run(draft=draft)

    (request,) = (await lite.execution(run))["requests"]
    assert request["title"] == title
    assert shown(await lite.slack_card()).count("body") == 1


async def test_a_direct_approvals_message_is_a_document_but_not_its_title_or_arguments(lite):
    await lite.start()
    action = {"name": "delete", "arguments": {"path": "**/__init__"}}
    await ask(lite, title="# of __init__ files", message="All **nine**", action=action)

    card = await lite.slack_card()

    assert "nine" in in_bold(card)
    assert shown(card).count("# of __init__ files") == 1
    assert "**/__init__" in shown(card)


async def test_a_channels_own_message_is_drawn_too(lite):
    channels = {"slack_api": {"channels": ["C0NEWS"], "message": "For news:\n{{ inputs.draft }}"}}
    lite.slack.add_channel("C0NEWS", "news")
    await lite.start(
        flow(step("form", "waitForInput", f"with: {json.dumps({'message': 'Go?', 'channels': channels})}"))
    )
    await lite.run(draft="All **nine**")

    assert "nine" in in_bold(await lite.slack_card("C0NEWS"))


@pytest.mark.parametrize(
    ("first", "second"),
    [(SECRET[:9], SECRET[9:]), (SECRET.replace("_", "\\_"), ""), (SECRET.replace("Z", "&#90;"), "")],
    ids=["in two values", "escaped", "with an entity"],
)
async def test_drawing_a_message_does_not_spell_a_secret(lite, first, second):
    message = "Go?\n{{ inputs.first }}{{ inputs.second }}" if second else "Go?\n{{ inputs.first }}"
    await lite.start(gate(message), connectors={"other": {"headers": {"Authorization": SECRET}}})
    await lite.run(first=first, second=second)

    text = (await lite.slack_card()).visible_text

    assert (SECRET in text, "[redacted]" in text) == (False, True)


async def test_what_changed_does_not_spell_a_secret_that_was_taken_out(lite):
    await lite.start(gate("Go?\n{{ inputs.draft }}"), connectors={"other": {"headers": {"Authorization": SECRET}}})
    escaped = SECRET.replace("_", "\\_")
    run = await lite.run(draft=f"The export works with {escaped} now.")
    await lite.settle()
    await lite.call("POST", f"/api/workflows/executions/{run}/amend", {"inputs": {"draft": "The export works now."}})

    text = (await lite.slack_card(index=1)).visible_text

    assert (SECRET in text, "[redacted]" in text) == (False, True)


@pytest.mark.parametrize(
    ("params", "spelt"),
    [
        ({"body": "${{ inputs.raw }}"}, json.dumps({"key": SECRET}).replace("_", "\\u005f")),
        (
            {"body": "${{ inputs.raw }}", "headers": {"Content-Type": "application/x-www-form-urlencoded"}},
            "key=" + SECRET.replace("_", "%5f"),
        ),
    ],
    ids=["JSON", "a form"],
)
async def test_decoding_an_argument_does_not_spell_a_secret(lite, params, spelt):
    asking = step("review", "waitForApproval", "with: {message: Go}")
    sending = step("send", "http", "connector-id: other", f"with: {json.dumps({'method': 'POST'} | params)}")
    await lite.start(flow(asking, sending), connectors={"other": {"headers": {"Authorization": SECRET}}})
    await lite.run(raw=spelt)

    text = (await lite.slack_card()).visible_text

    assert (SECRET in text, "[redacted]" in text) == (False, True)
