"""Schema 0003 moves votes and actions into tables, and vouches for nothing that was forged before."""

import json

import pytest
from sqlalchemy import select

from nodgate_engine.errors import Conflict
from nodgate_engine.store import tables
from tests.scenarios.approvals.test_seals import states, vote_of, wake
from tests.support.flows import written
from tests.upgrades import scene
from tests.upgrades.test_upgrades import lay_down

SEALED = scene.RELEASED / "0002"
FACTS = json.loads((SEALED / "facts.json").read_text(encoding="utf-8"))


async def upgrade(rig, monkeypatch, edits=""):
    await lay_down(SEALED, rig, edits)
    rig.clock.ahead = FACTS["recorded_at"] - rig.clock() + 1
    await scene.start(rig, monkeypatch.setenv)


def forged_approval(votes):
    ballot = f"""replace(ballot, '"votes":[]', '"votes":{json.dumps(votes)}')"""
    return f"UPDATE requests SET state = 'approved', closed_at = created_at, ballot = {ballot} WHERE state = 'pending';"


@pytest.mark.parametrize(
    "edits",
    [
        forged_approval([vote_of("ann")]),
        forged_approval([vote_of("ann")])
        + "UPDATE requests SET seal = NULL; DELETE FROM switches WHERE name = 'sealed';",
        forged_approval([vote_of("ann"), vote_of("ann")]),
        forged_approval([vote_of("ann") | {"who": None}]),
        "UPDATE requests SET intent = replace(intent, '周报', 'forged') WHERE state = 'pending';",
    ],
    ids=["a vote", "a vote with no seals", "two votes by one person", "half a vote", "an action"],
)
async def test_the_upgrade_seals_nothing_that_was_forged(rig, monkeypatch, edits):
    await upgrade(rig, monkeypatch, edits)
    waiting = FACTS["waiting"]

    await rig.resume(waiting)

    assert states(await wake(rig, waiting)) == ["superseded", "pending"]
    assert "http://shop.invalid/publish" not in written(rig)
    assert waiting in [entry["run"] for entry in await rig.audit("request.altered")]


async def test_the_upgrade_moves_votes_and_actions_and_leaves_every_seal_as_it_was(rig, monkeypatch):
    dump = (SEALED / "database.sql").read_text(encoding="utf-8")

    await upgrade(rig, monkeypatch)

    stored = await rig.rows(select(tables.requests))
    assert [row["seal"] in dump for row in stored] == [True] * 4
    assert not any("votes" in row["ballot"] or "actions" in row["intent"] for row in stored)
    assert [(row["who"], row["note"]) for row in await rig.rows(select(tables.votes).order_by("at"))] == [
        ("bob", "看过了"),
        ("bob", ""),
        ("bob", ""),
    ]
    assert len(await rig.rows(select(tables.actions))) == 6


@pytest.mark.parametrize(
    ("edits", "table"),
    [
        (f"DELETE FROM runs WHERE id = '{FACTS['waiting']}';", "requests"),
        ("UPDATE operations SET state = 'done';", "operations"),
    ],
    ids=["an orphan", "an unknown state"],
)
async def test_a_database_that_breaks_the_new_rules_is_refused_with_the_query_that_finds_why(
    rig, monkeypatch, edits, table
):
    with pytest.raises(Conflict, match=rf"cannot be upgraded, and is unchanged.*SELECT \* FROM {table} WHERE NOT"):
        await upgrade(rig, monkeypatch, edits)


async def test_a_backup_of_schema_0002_restores_with_its_votes(rig, monkeypatch):
    await lay_down(SEALED, rig)
    rig.write_config()
    file = rig.folder / "backup.db"
    assert (await rig.cli("backup", file))[0] == 0
    rig.write_config(database="sqlite:///restored.db")

    assert (await rig.cli("restore", file, "--moved"))[0] == 0

    rig.clock.ahead = FACTS["recorded_at"] - rig.clock() + 1
    await scene.start(rig, monkeypatch.setenv)
    assert (await rig.call("GET", f"/api/requests/{FACTS['proved']}/proof")).status == 200
    assert states(await rig.answer(FACTS["waiting"])) == ["approved"]
