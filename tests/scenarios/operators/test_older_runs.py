"""Runs and cases that earlier releases stored have no loop paths, takers or results."""

import json

from sqlalchemy import select

from nodgate_engine.people import Actor
from nodgate_engine.records import Wanted
from nodgate_engine.store import tables
from tests.upgrades import scene
from tests.upgrades.test_upgrades import FOLDERS, lay_down


async def upgraded(rig, folder, monkeypatch):
    facts = json.loads((folder / "facts.json").read_text(encoding="utf-8"))
    await lay_down(folder, rig)
    rig.clock.ahead = facts["recorded_at"] - rig.clock() + 12 * 3600
    await scene.start(rig, monkeypatch.setenv)
    return facts, rig.engine.principal(Actor.from_command_line("admin"))


async def test_the_first_releases_runs_and_case_can_be_read(lite, monkeypatch):
    facts, admin = await upgraded(lite, FOLDERS[0], monkeypatch)

    runs = [row["id"] for row in await lite.rows(select(tables.runs.c.id))]
    overviews = {run: await lite.engine.overviews.get(admin, run, Wanted(["run.started"])) for run in runs}

    assert [each.case.id for each in overviews[facts["doubtful"]].cases] == [facts["case"]]
    assert [each.mark for each in overviews[facts["doubtful"]].leftovers] == ["doubt"]


async def test_a_loop_that_spans_an_upgrade_has_each_item_once(lite, monkeypatch):
    facts, admin = await upgraded(lite, FOLDERS[2], monkeypatch)
    await lite.finished(facts["loop"])

    (items,) = (await lite.engine.overviews.get(admin, facts["loop"], Wanted([]))).loops.values()

    assert items.counts == {"completed": len(scene.CUSTOMERS)}
