"""What a backup holds, and what `backup` and `restore` refuse."""

import sqlite3
from contextlib import closing
from pathlib import Path

from filelock import FileLock
from sqlalchemy import text

from nodgate_engine import backup
from nodgate_engine.store import tables
from tests.scenarios.backup.kit import SPARE, back_up, restore
from tests.scenarios.cli.terminal import nodgate
from tests.scenarios.console.kit import signed_in
from tests.support.flows import GATED_WRITE


async def refusal(rig, *arguments):
    return str((await nodgate(rig, *arguments)).exception)


async def test_a_backup_is_private_holds_no_session_and_overwrites_nothing(lite):
    await lite.start(GATED_WRITE)
    browser = await signed_in(lite, "ann")
    file = await back_up(lite)
    content = file.read_bytes()

    assert file.stat().st_mode & 0o777 == 0o600
    assert "already exists" in await refusal(lite, "backup", file)
    assert "No such file" in await refusal(lite, "backup", lite.folder / "nowhere" / "b.db")
    assert "not empty" in await refusal(lite, "restore", file)
    await lite.stop()
    await restore(lite, file)
    assert ((await browser.get()).status, await lite.rows(tables.sessions.select())) == (303, [])
    assert file.read_bytes() == content


async def test_a_backup_that_fails_at_its_last_step_leaves_no_file(lite, monkeypatch):
    def disk_full(*_):
        raise OSError(28, "No space left on device")

    await lite.start()
    (folder := lite.folder / "backups").mkdir()
    monkeypatch.setattr(Path, "rename", disk_full)

    assert "No space left" in await refusal(lite, "backup", folder / "b.db")
    assert list(folder.iterdir()) == []


async def test_a_backup_removes_what_a_killed_one_left_and_spares_one_under_way(lite):
    await lite.start()
    killed, under_way = (lite.folder / f".nodgate-partial-{name}" for name in ("killed", "under-way"))
    for folder in (killed, under_way):
        folder.mkdir()
        (folder / "backup").write_text("Pay 100")

    with FileLock(under_way / "lock"):
        await back_up(lite)

    assert list(lite.folder.glob(".nodgate-partial-*")) == [under_way]


async def test_a_damaged_newer_or_tampered_backup_is_refused_before_any_database_is_made(lite):
    await lite.start()
    await lite.run("report", draft="Pay 100")
    await lite.settle()
    good, bad = (await back_up(lite)).read_bytes(), lite.folder / "bad.db"
    await lite.engine.store.write(lambda tx: tx.execute(text("UPDATE audit SET body = body || ' ' WHERE seq = 2")))
    assert "broken at entry 2" in await refusal(lite, "backup", lite.folder / "tampered.db")
    await lite.stop()
    lite.write_config(database=SPARE)

    for content in (b"", b"not a database", good[: len(good) // 2], good.replace(b"Pay 100", b"Pay 900")):
        bad.write_bytes(content)
        assert "is damaged" in await refusal(lite, "restore", bad)
    assert "broken at entry 2" in await refusal(lite, "restore", lite.folder / "tampered.db")
    assert "No such file" in await refusal(lite, "restore", lite.folder / "missing.db")
    bad.write_bytes(good)
    with closing(sqlite3.connect(bad)) as file, file:
        file.execute("UPDATE alembic_version SET version_num = '9999'")
    with backup._connected(bad) as file:
        label = file.exec_driver_sql("SELECT label FROM backup").scalar()
        file.exec_driver_sql("UPDATE backup SET digest = ?", (backup._digest(file, label),))
    assert "a newer nodgate" in await refusal(lite, "restore", bad)
    assert not (lite.folder / "restored.db").exists()
