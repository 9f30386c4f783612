"""A Feishu card that a release posted, and its notes on that card, as later releases find them."""

import json

import pytest

from nodgate_bot.sandbox.feishu.tenant import Message
from tests.scenarios.chat.downtime import DAY
from tests.scenarios.feishu.card_kit import buttons, press
from tests.upgrades import scene
from tests.upgrades.test_upgrades import FOLDERS, lay_down

each_release = pytest.mark.parametrize(
    "folder", [each for each in FOLDERS if each.name >= "0006"], ids=lambda folder: folder.name
)


async def reopen(rig, folder, setenv, after):
    facts = json.loads((folder / "facts.json").read_text(encoding="utf-8"))
    await lay_down(folder, rig)
    rig.clock.ahead = facts["recorded_at"] - rig.clock() + after
    card = Message(**facts["feishu_card"])
    rig.feishu.sent[card.message_id] = card
    while rig.feishu.new_id("om_") < card.message_id:
        pass  # so that the simulator does not issue its id again
    await scene.start(rig, setenv)
    return facts["in_feishu"], card


@each_release
async def test_a_stored_card_decides_and_shows_the_outcome(rig, folder, monkeypatch):
    run, card = await reopen(rig, folder, monkeypatch.setenv, after=1)

    await press(rig, "bob", card, "approve")

    execution = await rig.finished(run)
    await rig.pass_time(1)
    assert (execution["outcome"], len(execution["requests"])) == ("succeeded", 1)
    assert (rig.feishu.cards("oc_ops"), buttons(card)) == ([card], {})


@each_release
async def test_a_stored_card_is_renewed_on_time(lite, folder, monkeypatch):
    run, card = await reopen(lite, folder, monkeypatch.setenv, after=13 * DAY)
    await lite.settle()
    _, fresh = lite.feishu.cards("oc_ops")

    await press(lite, "bob", fresh, "approve")

    assert (await lite.finished(run))["outcome"] == "succeeded"
    assert buttons(card) == {}
