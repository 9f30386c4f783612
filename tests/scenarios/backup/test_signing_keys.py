"""A database starts only with its own signing key, and each way out that the refusal names works."""

import json

import pytest

from nodgate_bot.config import load_config
from nodgate_bot.config.loading import key_file
from nodgate_engine.errors import Conflict, Invalid
from nodgate_engine.store import switches
from nodgate_engine.workflow.document import BadFile
from tests.scenarios.backup.kit import SPARE, back_up, done, lift, restore
from tests.scenarios.cli.terminal import nodgate
from tests.support.flows import GATED_WRITE, written
from tests.upgrades import scene
from tests.upgrades.test_upgrades import lay_down

OWN, NEW = "first-signing-key-for-tests", "the-next-secret-of-at-least-32-characters"


async def waiting(rig, **config):
    await rig.start(GATED_WRITE, **config)
    run, card = await rig.run(), await rig.slack_card()
    await rig.settle()
    return run, card


async def as_released(rig):
    """The last release recorded no key ids."""
    await rig.engine.store.write(lambda tx: switches.put(tx, switches.SIGNING_KEY_IDS, None))


@pytest.mark.parametrize("ids_recorded", [True, False])
async def test_a_lost_generated_key_is_not_replaced_and_can_be_put_back(rig, ids_recorded):
    run, card = await waiting(rig, signing_keys=None)
    if not ids_recorded:
        await as_released(rig)
    file = key_file(rig.parts.config)
    key = file.read_text()
    file.unlink()

    with pytest.raises(Conflict, match=r"nodgate\.key is missing; put that key back.*`nodgate replace-key`"):
        await rig.start()
    assert "is missing" in str((await nodgate(rig, "audit", "checkpoint")).exception)
    assert "is missing" in (await nodgate(rig, "doctor", COLUMNS="999")).output
    await back_up(rig)
    assert not file.exists()

    file.write_text(key)
    await rig.start()
    await rig.slack.tap("U0BOB", card, "approve")
    assert (await rig.finished(run))["outcome"] == "succeeded"


async def test_a_wrong_key_is_refused_and_so_is_dropping_the_key_that_still_signs(rig):
    run, card = await waiting(rig)

    with pytest.raises(Conflict, match=r"id is cd98771f, and the configuration gives [0-9a-f]{8}; put that key back"):
        await rig.start(signing_keys=[NEW])
    await rig.start(signing_keys=[OWN, NEW])
    with pytest.raises(Conflict, match="id is cd98771f"):
        await rig.start(signing_keys=[NEW])

    await rig.start(signing_keys=[NEW, OWN])
    await rig.slack.tap("U0BOB", card, "approve")
    assert (await rig.finished(run))["outcome"] == "succeeded"
    await rig.start(signing_keys=[NEW])
    with pytest.raises(Conflict):
        await rig.start(signing_keys=[OWN])


@pytest.mark.parametrize("new_keys", [None, [NEW]], ids=["generated", "configured"])
async def test_a_key_that_is_lost_for_good_is_replaced_on_record_and_earlier_votes_count(rig, new_keys):
    run, _ = await waiting(rig, policies={"default": {"quorum": 2}})
    await rig.answer(run, "ann")
    assert "nothing was replaced" in str((await nodgate(rig, "replace-key")).exception)
    await rig.stop()
    rig.write_config(signing_keys=new_keys)

    await done(rig, "replace-key")
    await rig.start()

    (entry,) = await rig.audit("keys.replaced")
    assert (entry["lost"], entry["keys"], entry["actor"]["via"]) == ("cd98771f", [rig.engine.config.keys[0].id], "cli")
    await rig.answer(run)
    assert written(rig) == []
    await lift(rig)
    assert written(rig) == ["/act"]


async def test_a_backup_is_restored_only_with_its_key_or_on_the_word_that_it_is_lost(rig):
    await waiting(rig)
    file = await back_up(rig)
    await rig.stop()
    rig.write_config(database=SPARE, signing_keys=None)

    assert "nodgate restore --replace-key" in str((await nodgate(rig, "restore", file)).exception)
    assert [*rig.folder.glob("restored.db"), *rig.folder.glob("nodgate.key")] == []

    await restore(rig, file, "--replace-key")
    assert [entry["lost"] for entry in await rig.audit("keys.replaced")] == ["cd98771f"]


async def test_a_released_database_starts_with_its_own_key_and_from_then_on_with_no_other(rig, monkeypatch):
    folder = scene.RELEASED / "0001"
    await lay_down(folder, rig)
    rig.clock.ahead = json.loads((folder / "facts.json").read_text(encoding="utf-8"))["recorded_at"] - rig.clock()
    with pytest.raises(Conflict, match=r"nodgate\.key is missing"):
        await rig.start(signing_keys=None)
    rig.write_config(signing_keys=[OWN])

    await scene.start(rig, monkeypatch.setenv)

    assert await rig.audit("backup.restored") == []
    with pytest.raises(Conflict, match="id is cd98771f"):
        await rig.start(signing_keys=[NEW])


async def test_a_short_key_is_refused_at_its_line(lite):
    path = lite.write_config(signing_keys=["fifteen-letters"])
    line = next(at for at, text in enumerate(path.read_text().splitlines(), 1) if "fifteen" in text)

    code, _, refusal = await lite.cli("check")
    assert code == 1
    assert f"nodgate.yml:{line}:" in refusal
    assert "at least 16 characters; make one with" in refusal
    assert "fifteen-letters" not in refusal
    with pytest.raises(Invalid, match=r"`signing_keys\.1` is short"):
        await lite.start(signing_keys=[NEW, "x"])
    (lite.folder / "nodgate.key").write_text("x\n")
    with pytest.raises(BadFile, match=r"nodgate\.key:1: .*at least 16"):
        load_config(lite.write_config(signing_keys=None))


async def test_a_short_key_is_retired_without_losing_its_cards(rig, monkeypatch):
    with monkeypatch.context() as released:
        released.setattr("nodgate_bot.config.loading.SHORTEST_KEY", 1)
        released.setattr("nodgate_bot.assembly.SHORTEST_KEY", 1)
        run, card = await waiting(rig, signing_keys=["x"])
        await as_released(rig)

    for _ in range(2):
        await rig.start(signing_keys=[NEW, "x"])
    await rig.slack.tap("U0BOB", card, "approve")

    assert (await rig.finished(run))["outcome"] == "succeeded"
    await restore(rig, await back_up(rig))
    await rig.start(signing_keys=[NEW])
