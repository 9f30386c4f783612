"""An operation moves only along the table of legal transitions."""

import re
from typing import get_args

import pytest

from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import TRANSITIONS, IllegalTransition, State
from tests.support.flows import GATED_WRITE
from tests.support.paths import ROOT


async def finished_write(rig):
    await rig.start(GATED_WRITE)
    run = await rig.run()
    await rig.answer(run)
    await rig.finished(run)
    return run


async def states_of(rig, run):
    return [operation["status"] for operation in (await rig.settled(run))["operations"]]


async def test_a_write_that_succeeded_cannot_be_made_pending_again(rig):
    run = await finished_write(rig)

    def send_again(tx):
        (write,) = operations.of_run(tx, run)
        operations.queue_send(tx, write)
        operations.move(tx, write, "pending")

    with pytest.raises(IllegalTransition, match="cannot go from succeeded to pending"):
        await rig.engine.store.write(send_again)

    assert await states_of(rig, run) == ["succeeded"]
    assert len(rig.other.writes) == 1


async def test_saving_an_operation_is_no_way_round_the_table(lite):
    run = await finished_write(lite)

    def save_as_pending(tx):
        (write,) = operations.of_run(tx, run)
        write.state = "pending"
        operations.save(tx, write)

    await lite.engine.store.write(save_as_pending)

    assert await states_of(lite, run) == ["succeeded"]


def test_the_table_has_every_state():
    assert TRANSITIONS.keys() == set(get_args(State))


def test_only_a_pending_operation_can_be_sent():
    assert [state for state, following in TRANSITIONS.items() if "sending" in following] == ["pending"]


def test_every_move_in_the_manuals_diagram_is_in_the_table():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    (diagram,) = (block for block in re.findall(r"```mermaid(.*?)```", page, re.DOTALL) if "registered" in block)

    drawn = set(re.findall(r"(\w+) --> (\w+)", diagram))

    assert {state for move in drawn for state in move} == TRANSITIONS.keys()
    assert drawn <= {(state, to) for state, following in TRANSITIONS.items() for to in following}
