"""Files through retention, backups, a change of key, and several replicas."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from nodgate_bot.app import serving
from nodgate_bot.config import load_config
from tests.scenarios.backup.kit import back_up, restore
from tests.scenarios.backup.test_retention import tables_holding
from tests.scenarios.cli.terminal import nodgate
from tests.scenarios.direct.kit import REFUND, ask, decide
from tests.scenarios.files.kit import LARGE, QUIET, WITH_FILES, asked_with, download, start, stored, uploaded
from tests.support.files import CSV, PNG

DAY = 86400
PATIENT = WITH_FILES.replace("type: waitForApproval,", "type: waitForApproval, timeout: 30d,")


async def test_retention_leaves_neither_a_files_bytes_nor_its_name(rig):
    await rig.start(WITH_FILES, retention="1d", **QUIET)
    run, _, _ = await asked_with(rig, CSV, "salaries.csv")
    replaced = {"inputs": {"chart": await uploaded(rig, LARGE, "salaries-2.csv")}}
    await rig.call("POST", f"/api/workflows/executions/{run}/amend", replaced)
    await rig.answer(run)
    await ask(rig, files=[await uploaded(rig, CSV, "salaries-3.csv")])
    await decide(rig, approved=False)
    assert len(await stored(rig)) == 3

    await rig.pass_time(2 * DAY)

    assert (await stored(rig), await tables_holding(rig, "salaries")) == (set(), [])


async def test_a_file_stays_until_the_last_run_that_uses_it_is_pruned(rig):
    await rig.start(PATIENT, retention="1d", **QUIET)
    first, old_request, file = await asked_with(rig)
    second = await rig.run(chart=file)
    await rig.answer(first)

    await rig.pass_time(2 * DAY)

    request = (await rig.settled(second))["requestId"]
    assert [(await download(rig, each, file)).status for each in (old_request, request)] == [404, 200]
    third = await rig.run(chart=file)
    await rig.answer(second)
    await rig.answer(third)
    await rig.pass_time(2 * DAY)
    assert await stored(rig) == set()


async def test_a_file_that_is_taken_up_just_as_it_expires_is_either_refused_or_whole(rig):
    await rig.start(WITH_FILES, **QUIET)
    files = [await uploaded(rig) for _ in range(10)]
    rig.clock.ahead += 3599.9
    rig.engine.worker.wake()

    answers = await asyncio.gather(*(start(rig, {"chart": file}) for file in files))

    await rig.pass_time(1)
    assert {answer.status for answer in answers} <= {200, 400}
    assert await stored(rig) == {file for file, answer in zip(files, answers, strict=True) if answer.status == 200}


async def test_a_restored_request_has_its_file(rig):
    await rig.start(WITH_FILES, **QUIET)
    run, _, file = await asked_with(rig, LARGE)

    await restore(rig, await back_up(rig))

    assert (await download(rig, (await rig.settled(run))["requestId"], file)).body == LARGE


async def test_files_are_restored_into_postgresql(lite, spare_postgres):
    await lite.start(WITH_FILES, **QUIET)
    _, request, file = await asked_with(lite, LARGE)

    await restore(lite, await back_up(lite), "--moved", into=spare_postgres)

    assert (await download(lite, request, file)).body == LARGE


async def test_a_backup_with_a_damaged_file_is_refused(lite):
    await lite.start()
    await uploaded(lite)
    backup = await back_up(lite)
    with closing(sqlite3.connect(backup)) as database, database:
        database.execute("UPDATE file_chunks SET content = ?", (PNG[:-1] + b"!",))
    await lite.stop()
    lite.write_config(database="sqlite:///restored.db")

    assert "is damaged" in str((await nodgate(lite, "restore", backup)).exception)


async def test_an_approval_with_a_file_outlives_its_signing_key(lite):
    await lite.start(**QUIET)
    file = await uploaded(lite)
    await ask(lite, files=[file])
    approval = await decide(lite)
    (old,), new = lite.config["signing_keys"], "the-next-secret-of-at-least-32-characters"

    await lite.start(signing_keys=[new, old])
    await lite.start(signing_keys=[new])

    assert (await download(lite, approval, file)).body == PNG
    assert (await lite.call("POST", f"/api/approvals/{approval}/claim", {"action": REFUND})).status == 200


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
async def test_a_file_uploaded_to_one_replica_is_used_on_another(rig):
    await rig.start(WITH_FILES, **QUIET)
    file = await uploaded(rig, LARGE)

    async with serving(load_config(rig.write_config()), rig.clock) as other:
        rig.point_at(other.url)
        request = (await rig.settled(await rig.run(chart=file)))["requestId"]

        assert (await download(rig, request, file)).body == LARGE
