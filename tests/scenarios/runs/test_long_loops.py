"""What is read and written for one write of an approved loop does not grow with the loop."""

from collections import Counter

import pytest
from sqlalchemy import select

from nodgate_engine.approvals import deliveries, requests
from nodgate_engine.operations import records as operations
from nodgate_engine.runs import operation_updates
from nodgate_engine.store import tables
from nodgate_engine.values import dump_json
from tests.scenarios.failures.kit import obeyed, rested, the_case
from tests.scenarios.workflows.kit import ITEM, SEND_ITEM, each, pause
from tests.support.flows import GATE, flow, post
from tests.support.receiver import HANG
from tests.support.rig import eventually

ITEMS = list(range(12))
UNDONE_ITEM = post("act", ITEM, f"compensate: {{with: {{method: POST, path: /undo, body: {ITEM}}}}}")


@pytest.fixture(autouse=True)
def short_progress(monkeypatch):
    """So that a dozen writes make a long loop."""
    monkeypatch.setattr(operation_updates, "MOST_CARD_ENTRIES", 4)


def loop_of(step):
    return each(step, items='"${{ inputs.items }}"')


def watched(monkeypatch, module, name, note=lambda: None):
    """A list that gains an entry each time the function is called."""
    notes = []
    original = getattr(module, name)

    def noting(*arguments, **options):
        notes.append(note())
        return original(*arguments, **options)

    monkeypatch.setattr(module, name, noting)
    return notes


async def approved(rig, items=ITEMS):
    run = await rig.run(items=items)
    assert (await rig.resume(run)).status == 200
    return run


async def on_the_card(rig, run):
    """The card's result, and how many of its writes are in each state."""
    (request,) = await rig.engine.store.read(lambda tx: requests.of_run(tx, run))
    return request.progress.result, Counter(state for _, state in request.progress.steps.values())


def undone_items(rig):
    return [write.json["item"] for write in rig.other.writes if write.path == "/undo"]


async def test_what_each_write_rewrites_is_no_larger_late_in_a_longer_loop(lite):
    await lite.start(flow(GATE, loop_of(SEND_ITEM)))

    async def rewritten(items, done):
        lite.other.received.clear()
        lite.other.answer("/act", *[200] * done, HANG)
        run = await approved(lite, [f"{number:0300}" for number in range(items)])
        await eventually(lambda: len(lite.other.writes) > done)
        (row,) = await lite.rows(
            select(tables.runs.c.checkpoint, tables.requests.c.progress)
            .join(tables.requests, tables.requests.c.run_id == tables.runs.c.id)
            .where(tables.runs.c.id == run)
        )
        return len(dump_json(row))

    early_in_a_short_loop = await rewritten(items=30, done=5)
    late_in_a_long_loop = await rewritten(items=120, done=20)

    lite.other.answer("/act", 400)
    lite.other.release.set()
    assert late_in_a_long_loop < early_in_a_short_loop * 1.05


async def test_the_card_of_a_long_loop_shows_every_write(rig):
    await rig.start(flow(GATE, loop_of(SEND_ITEM)))

    run = await approved(rig)

    await rig.finished(run)
    assert await on_the_card(rig, run) == ("succeeded", {"succeeded": 12})


async def test_the_card_of_a_long_loop_is_not_drawn_for_each_write(lite, monkeypatch):
    await lite.start(flow(GATE, loop_of(SEND_ITEM)))
    redraws = watched(monkeypatch, deliveries, "redraw")

    await lite.finished(await approved(lite))

    assert len(redraws) == 2  # for the approval, and for the outcome


async def test_a_long_card_is_drawn_as_soon_as_a_write_is_held(lite, monkeypatch):
    lite.other.answer("/act", *[200] * 9, 500)
    await lite.start(flow(GATE, loop_of(SEND_ITEM)))
    writes_when_drawn = watched(monkeypatch, deliveries, "redraw", lambda: len(lite.other.writes))

    run = await approved(lite)

    await the_case(lite)
    assert await on_the_card(lite, run) == ("unknown", {"succeeded": 9, "unknown": 1})
    assert writes_when_drawn[-1] == 10


async def test_a_long_card_is_drawn_when_its_run_leaves_the_loop_to_wait(lite, monkeypatch):
    await lite.start(flow(GATE, loop_of(SEND_ITEM), pause("1h")))
    writes_when_drawn = watched(monkeypatch, deliveries, "redraw", lambda: len(lite.other.writes))

    await lite.settled(await approved(lite))

    assert writes_when_drawn[-1] == 12


async def test_a_long_loop_is_undone_latest_first(rig):
    rig.other.answer("/act", *[200] * 11, 400)
    await rig.start(flow(GATE, loop_of(UNDONE_ITEM)))

    run = await approved(rig)

    assert (await rig.finished(run))["outcome"] == "compensated"
    assert undone_items(rig) == ITEMS[10::-1]
    assert await on_the_card(rig, run) == ("compensated", {"undone": 11, "failed": 1})


async def test_undoing_a_loop_does_not_read_all_its_operations_for_each(lite, monkeypatch):
    lite.other.answer("/act", *[200] * 11, 400)
    await lite.start(flow(GATE, loop_of(UNDONE_ITEM)))
    run = await lite.run(items=ITEMS)
    await lite.settle()
    readings = watched(monkeypatch, operations, "of_run")

    await lite.resume(run)

    await eventually(lambda: len(undone_items(lite)) == 11)
    assert len(readings) <= 3


async def test_a_compensation_that_fails_holds_up_the_rest_until_it_is_settled(lite):
    lite.other.answer("/act", *[200] * 11, 400)
    lite.other.answer("/undo", 200, 200, 400, 200)
    await lite.start(flow(GATE, loop_of(UNDONE_ITEM)))
    await approved(lite)
    case = await the_case(lite)
    assert undone_items(lite) == [10, 9, 8]

    execution = await obeyed(lite, case, "retry")

    assert execution["outcome"] == "compensated"
    assert undone_items(lite) == [10, 9, 8, *ITEMS[8::-1]]


async def test_the_writes_of_a_long_loop_that_stand_are_all_shown_as_not_undone(rig):
    rig.other.answer("/act", *[200] * 11, 400)
    await rig.start(flow(GATE, loop_of(SEND_ITEM)))

    run = await approved(rig)

    await rested(rig, run)
    assert await on_the_card(rig, run) == ("failed", {"not-undone": 11, "failed": 1})
