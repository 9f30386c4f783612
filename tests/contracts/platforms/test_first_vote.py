"""On every platform, a tap agrees to the first approver's values only if its card showed them."""

import pytest

from tests.contracts.platforms.drivers import WeComApp
from tests.contracts.platforms.test_conformance import ask
from tests.scenarios.chat.kit import gate, policy
from tests.support.rig import eventually, output_of

SIZE = {"title": "Size", "oneOf": [{"const": 1, "title": "Small"}, {"const": 2, "title": "Large"}]}
FORM = gate({"size": SIZE, "ref": {"type": "string", "title": "Invoice"}})


def approving(chat, person):
    """The token on the newest Approve button that they have."""
    return chat.tokens(person, chat.cards(person)[-1]).get("approve")


@pytest.mark.parametrize("ref", ["INV-7", "long " * 60 + "end"], ids=["short", "long"])
async def test_a_tap_from_before_the_first_vote_is_told_its_values_and_the_next_tap_agrees(chat, ref):
    run = await ask(chat, FORM, **policy(quorum=2))
    card = chat.cards("bob")[-1]
    unaware = approving(chat, "bob")
    await chat.rig.answer(run, "ann", approved=True, size=2, ref=ref)

    await chat.tap("bob", card, "approve", token=unaware)

    assert (await chat.rig.settled(run))["status"] == "waiting_for_input"
    await chat.told("bob", "ann has answered first")
    await chat.told("bob", f'Size = Large; Invoice = "{ref}"')
    await eventually(lambda: len(approving(chat, "bob") or "") > len(unaware))  # it has the vote's mark

    await chat.tap("bob", chat.cards("bob")[-1], "approve")

    assert output_of(await chat.rig.settled(run), "review")["response"] == {"approved": True, "size": 2, "ref": ref}


async def test_no_tap_agrees_to_values_that_chat_has_no_room_for(chat):
    run = await ask(chat, FORM, **policy(quorum=2))
    card = chat.cards("bob")[-1]
    token = approving(chat, "bob")
    await chat.rig.answer(run, "ann", approved=True, ref="长" * 9000)

    for _ in range(2):
        await chat.tap("bob", card, "approve", token=approving(chat, "bob") or token)
        await chat.told("bob", "too long to show here|could not be shown")

    assert (await chat.rig.settled(run))["status"] == "waiting_for_input"


async def test_a_no_from_before_the_first_vote_counts(chat):
    run = await ask(chat, FORM, **policy(quorum=2))
    card = chat.cards("bob")[-1]
    unaware = chat.tokens("bob", card)["reject"]
    await chat.rig.answer(run, "ann", approved=True, size=2)

    await chat.tap("bob", card, "reject", token=unaware)

    assert (await chat.rig.settled(run))["outcome"] == "rejected"


# Cards that nothing redraws


async def test_a_drop_down_moves_from_its_default_to_the_first_approver_s_choice(lite):
    chat = WeComApp(lite)
    run = await ask(chat, gate({"env": {"enum": ["test", "live"], "default": "test"}}), **policy(quorum=2))
    await lite.answer(run, "ann", approved=True, env="live")

    for status in ("waiting_for_input", "completed"):
        await chat.tap("bob", chat.cards("bob")[-1], "approve")
        assert (await lite.settled(run))["status"] == status

    assert output_of(await lite.settled(run), "review")["response"]["env"] == "live"


@pytest.mark.parametrize(("ref", "is_shown"), [("INV-7", True), ("long " * 60, False)], ids=["short", "long"])
async def test_a_note_s_card_agrees_only_to_values_that_it_shows(lite, ref, is_shown):
    chat = WeComApp(lite)
    run = await ask(chat, gate({"ref": {"type": "string"}, "notes": {"type": "string"}}), **policy(quorum=2))
    await lite.answer(run, "ann", approved=True, ref=ref)
    await lite.wecom.tap("Bob", chat.cards("bob")[-1], 2)
    await lite.wecom.say("Bob", "Checked")
    await eventually(lambda: len(chat.cards("bob")) == 2)
    assert (ref in chat.cards("bob")[-1].visible_text) == is_shown

    if not is_shown:
        await chat.tap("bob", chat.cards("bob")[-1], "approve")
        assert (await lite.settled(run))["status"] == "waiting_for_input"
        await eventually(lambda: len(chat.cards("bob")) == 3)
    await chat.tap("bob", chat.cards("bob")[-1], "approve")

    response = output_of(await lite.settled(run), "review")["response"]
    assert response == {"approved": True, "ref": ref, "notes": "Checked"}
