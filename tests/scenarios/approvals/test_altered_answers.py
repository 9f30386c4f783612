"""An approval that was written into the database moves no run, whatever else is edited with it."""

from nodgate_engine.operations import send
from nodgate_engine.store import tables
from tests.scenarios.approvals.test_seals import PAY, TWO, add_votes, edit, forge_approval, pause, states, wake
from tests.support.flows import GATE, flow, written


async def test_a_forged_approval_does_not_pass_a_gate_that_has_no_write(rig):
    await rig.start(flow(GATE), policies=TWO)
    run = await rig.run()
    await rig.settle()
    await forge_approval(rig)

    execution = await wake(rig, run)

    assert (execution["outcome"], states(execution)) == (None, ["superseded", "pending"])


async def test_a_write_is_checked_though_its_row_says_that_it_has_begun(rig):
    await rig.start(PAY)
    run = await rig.run()
    await pause(rig)
    await rig.answer(run)
    await add_votes(rig, "ann")
    await edit(rig, tables.operations, lambda row: row["tries"].update(part=-1))

    await pause(rig, send.resume_writes)

    assert written(rig) == []
