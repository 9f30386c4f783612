"""A reply that the database could not take outlives the process that heard it."""

import pytest

from nodgate_engine.errors import Unavailable
from tests.scenarios.failures.kit import crash, open_cases, rested
from tests.scenarios.failures.test_known_outcomes import CHARGED, InTheAir
from tests.support.flows import written
from tests.support.rig import eventually, output_of


def held(rig):
    return list(rig.folder.glob(".nodgate-*.reply"))


async def answered_during_an_outage(rig, monkeypatch, reply=CHARGED):
    write, store = await InTheAir(rig).send(reply), rig.engine.store
    commit = store.write

    async def away(transaction):
        if "_record" in repr(transaction):
            raise Unavailable("the database is away")
        return await commit(transaction)

    monkeypatch.setattr(store, "write", away)
    write.let_land()
    await eventually(lambda: held(rig), patience=5)
    return write


@pytest.mark.parametrize(
    ("reply", "outcome", "sent"),
    [
        (CHARGED, "succeeded", ["/act", "/next"]),
        (422, "failed", ["/act"]),
        (503, "succeeded", ["/act", "/act", "/next"]),
    ],
)
async def test_the_next_start_records_it(rig, monkeypatch, reply, outcome, sent):
    write = await answered_during_an_outage(rig, monkeypatch, reply)
    assert held(rig)[0].stat().st_mode & 0o077 == 0

    await crash(rig)

    execution = await rested(rig, write.run)
    assert (execution["outcome"], written(rig), await rig.audit("case.opened"), held(rig)) == (outcome, sent, [], [])
    assert reply != CHARGED or output_of(execution, "act")["data"] == {"id": "c1"}


async def test_its_file_goes_once_the_database_is_back_and_a_stale_one_changes_nothing(rig, monkeypatch):
    write = await answered_during_an_outage(rig, monkeypatch)
    (file,) = held(rig)
    text = file.read_text()
    monkeypatch.undo()
    await rig.finished(write.run)
    await eventually(lambda: not held(rig))

    file.write_text(text)
    await rig.start()

    assert (written(rig), await open_cases(rig), held(rig)) == (["/act", "/next"], [], [])


async def test_a_torn_file_leaves_the_outcome_unknown(lite, monkeypatch):
    await answered_during_an_outage(lite, monkeypatch)
    held(lite)[0].write_text('{"operation')

    await crash(lite)

    await lite.settle(400)
    assert [case["errorClass"] for case in await open_cases(lite)] == ["unknown"]
