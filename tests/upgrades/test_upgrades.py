import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import asyncpg
import jwt
import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, create_engine, insert, select, text
from sqlalchemy.ext.asyncio import create_async_engine

from nodgate_bot.sandbox.slack import Message
from nodgate_engine import store
from nodgate_engine.errors import Conflict
from nodgate_engine.services.database import open_database
from nodgate_engine.store.tables import participants
from tests.scenarios.failures.kit import give, open_cases, rested
from tests.scenarios.files.kit import download
from tests.scenarios.revisions.kit import NOTE, amend
from tests.support.files import CSV
from tests.support.flows import written
from tests.upgrades import scene

FOLDERS = sorted(scene.RELEASED.glob("*"))


async def lay_down(folder, rig, edits="", schema=None):
    """The database as that release left it, after any SQL in `edits`. PostgreSQL gets the same rows and schema."""
    file = rig.folder / "nodgate.db"
    with closing(sqlite3.connect(file)) as database:
        database.executescript((folder / "database.sql").read_text(encoding="utf-8") + edits)
    if rig.database.startswith("sqlite"):
        return

    def copy(target):
        config = Config(attributes={"connection": target})
        config.set_main_option("script_location", str(Path(store.__file__).with_name("migrations")))
        command.upgrade(config, schema or folder.name)
        source, tables = create_engine(f"sqlite:///{file}"), MetaData()
        with source.connect() as connection:
            tables.reflect(connection)
            for table in tables.sorted_tables:
                target.execute(table.delete())
                for row in connection.execute(select(table)).mappings():
                    target.execute(insert(table), dict(row))
        source.dispose()

    engine = create_async_engine("postgresql+asyncpg://", async_creator=lambda: asyncpg.connect(rig.database))
    async with engine.begin() as connection:
        await connection.run_sync(copy)
    await engine.dispose()


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
async def test_what_a_release_stored_opens_whole_and_goes_on(rig, folder, monkeypatch):
    facts = json.loads((folder / "facts.json").read_text(encoding="utf-8"))
    await lay_down(folder, rig)
    rig.clock.ahead = facts["recorded_at"] - rig.clock() + 1
    card = rig.slack.publish(Message(**facts["card"]))
    await scene.start(rig, monkeypatch.setenv)  # with none of the workflow files: runs keep their own text

    assert (await rig.audit())[: len(facts["audit"])] == facts["audit"]
    keys = jwt.PyJWKSet.from_dict((await rig.call("GET", "/.well-known/jwks.json")).body)
    proofs = (facts["proof"], (await rig.call("GET", f"/api/requests/{facts['proved']}/proof")).body["proof"])
    then, now = (jwt.decode(each, keys.keys[0], algorithms=["EdDSA"], options={"verify_iat": False}) for each in proofs)
    assert then.items() <= now.items()

    await rig.slack.tap("U0BOB", card, "approve")
    assert (await rig.finished(facts["waiting"]))["outcome"] == "succeeded"
    assert (await rested(rig, facts["saga"]))["outcome"] == "compensated"
    (case,) = await open_cases(rig)
    assert case["id"] == facts["case"]
    await give(rig, case, "resolve", outcome="succeeded", evidence="Ticket 7")
    assert (await rig.finished(facts["doubtful"]))["outcome"] == "succeeded"
    claim = await rig.call("POST", f"/api/approvals/{facts['direct']}/claim", {"action": scene.SECRET_ACTION})

    assert claim.status == 200
    assert written(rig) == ["http://shop.invalid/publish", "http://shop.invalid/undo-reserve"]
    assert "Approved" in card.visible_text
    (rig.folder / "checkpoint").write_text(facts["checkpoint"], encoding="utf-8")
    assert (await rig.cli("audit", "verify", "--checkpoint", rig.folder / "checkpoint"))[0] == 0


@pytest.mark.parametrize("folder", FOLDERS[2:], ids=lambda folder: folder.name)
async def test_a_long_loop_that_a_release_left_half_done_finishes_on_its_approval(rig, folder, monkeypatch):
    facts = json.loads((folder / "facts.json").read_text(encoding="utf-8"))
    await lay_down(folder, rig)
    rig.clock.ahead = facts["recorded_at"] - rig.clock() + 12 * 3600
    await scene.start(rig, monkeypatch.setenv)

    execution = await rig.finished(facts["loop"])

    assert (execution["outcome"], len(execution["requests"])) == ("succeeded", 1)
    assert [each.json["to"] for each in rig.other.writes if each.path.endswith("/greet")] == scene.CUSTOMERS[36:]


@pytest.mark.parametrize("folder", FOLDERS[3:], ids=lambda folder: folder.name)
async def test_a_request_that_a_release_left_waiting_with_a_file_still_has_it(rig, folder, monkeypatch):
    facts = json.loads((folder / "facts.json").read_text(encoding="utf-8"))
    attached = facts["attached"]
    await lay_down(folder, rig)
    rig.clock.ahead = facts["recorded_at"] - rig.clock() + 2 * 3600  # past the time at which an unused file expires
    await scene.start(rig, monkeypatch.setenv)

    execution = await rig.answer(attached["run"])

    assert (execution["outcome"], len(execution["requests"])) == ("succeeded", 1)
    assert (await download(rig, attached["request"], attached["file"])).body == CSV


@pytest.mark.parametrize("folder", FOLDERS[3:], ids=lambda folder: folder.name)
async def test_reports_that_a_release_left_waiting_or_sent_back_are_published(rig, folder, monkeypatch):
    facts = json.loads((folder / "facts.json").read_text(encoding="utf-8"))
    await lay_down(folder, rig)
    rig.clock.ahead = facts["recorded_at"] - rig.clock() + 1
    await scene.start(rig, monkeypatch.setenv)
    rig.other.answer("/send", {"errcode": 0}, {"errcode": 0})

    waiting = await rig.answer(facts["report"])
    assert (await rig.execution(facts["sent_back"]))["changesRequested"]["note"] == NOTE
    await amend(rig, facts["sent_back"], draft="Pears **fell**.")
    revised = await rig.answer(facts["sent_back"])

    assert [(each["outcome"], len(each["requests"])) for each in (waiting, revised)] == [
        ("succeeded", 1),
        ("succeeded", 2),
    ]
    first, second = (each.json["markdown_v2"]["content"] for each in rig.other.writes if each.path == scene.GROUP)
    assert ("Pears rose **12%**" in first, second) == (True, "Pears **fell**.")


@pytest.mark.parametrize("folder", FOLDERS[2:3], ids=lambda folder: folder.name)
async def test_the_requesters_of_earlier_requests_join_the_history(rig, folder):
    (request, *_) = re.findall(r"req_\w+", (folder / "database.sql").read_text(encoding="utf-8"))
    ballot = 'json_set(ballot, \'$.requesters\', json(\'["ann", "cat", "ann"]\'))'
    await lay_down(folder, rig, f"UPDATE requests SET ballot = {ballot} WHERE id = '{request}';")

    async with open_database(rig.database, create=False, if_older="upgrade") as database:
        rows = await database.store.read(lambda tx: tx.rows(select(participants)))

    assert {(row["request_id"], row["person"], row["part"]) for row in rows} == {
        (request, name, "requester") for name in ("ann", "cat")
    }


async def test_an_older_release_refuses_a_newer_database_and_changes_nothing(rig):
    await rig.start()
    await rig.engine.store.write(lambda tx: tx.execute(text("UPDATE alembic_version SET version_num = '9999'")))

    for _ in range(2):
        with pytest.raises(Conflict, match=r"a newer nodgate wrote this database \(schema 9999\); upgrade"):
            await rig.start()


async def test_only_serve_upgrades_a_database_and_a_backup_keeps_its_schema(rig):
    await lay_down(FOLDERS[0], rig)
    rig.write_config()
    files = [rig.folder / name for name in ("before.db", "after.db")]

    assert (await rig.cli("backup", files[0]))[0] == 0
    for arguments in (("pause",), ("policy", "explain", "report"), ("restore", files[0])):
        code, _, said = await rig.cli(*arguments)
        assert (code, "an earlier nodgate wrote this database" in said) == (1, True), said
    assert "an earlier release wrote it" in (await rig.cli("doctor"))[1]
    assert (await rig.cli("backup", files[1]))[0] == 0

    for file in files:
        with closing(sqlite3.connect(file)) as backup:
            assert backup.execute("SELECT version_num FROM alembic_version").fetchall() == [("0001",)]
            assert backup.execute("SELECT count(*) FROM runs").fetchone() > (0,)
    rig.write_config(database="sqlite:///restored.db")
    assert (await rig.cli("restore", files[0]))[0] == 0


@pytest.mark.parametrize("folder", [each for each in FOLDERS if each.name >= "0005"], ids=lambda folder: folder.name)
async def test_a_stored_request_stays_its_teams_and_keeps_its_share_of_the_budget(rig, folder, monkeypatch):
    facts = json.loads((folder / "facts.json").read_text(encoding="utf-8"))
    await lay_down(folder, rig)
    rig.clock.ahead = facts["recorded_at"] - rig.clock() + 1
    await scene.start(rig, monkeypatch.setenv)
    path = f"/api/approvals/{facts['payment']}"

    assert (await rig.call("GET", path, key="payer")).body["amount"] == "60.5"
    assert (await rig.call("GET", path, key="monitor")).status == 404
    assert [(await scene.pay(rig, cents)).status for cents in (40, 39.5)] == [403, 201]


@pytest.mark.parametrize("folder", [each for each in FOLDERS if each.name >= "0006"], ids=lambda folder: folder.name)
async def test_a_long_text_that_was_stored_apart_is_sent_whole(rig, folder, monkeypatch):
    facts = json.loads((folder / "facts.json").read_text(encoding="utf-8"))
    await lay_down(folder, rig)
    rig.clock.ahead = facts["recorded_at"] - rig.clock() + 1
    await scene.start(rig, monkeypatch.setenv)

    assert (await rig.answer(facts["long"]))["outcome"] == "succeeded"

    sent = [each.json for each in rig.other.received if each.path.endswith("/archive")]
    assert sent == [{"text": scene.LONG_DRAFT}]
