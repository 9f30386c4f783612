"""A write that is begun in the transaction of the decision that releases it gets every check of a queued one."""

from nodgate_engine import engine
from nodgate_engine.operations import pausing
from nodgate_engine.store import queue
from tests.support.receiver import HANG
from tests.support.rig import workflow

PAY = workflow("""
- {name: review, type: waitForApproval, with: {message: Pay?}}
- {name: pay, type: http, connector-id: other, with: {method: POST, path: /pay}}
""")


async def waiting(rig, **config):
    await rig.start(PAY, **config)
    run = await rig.run()
    card = await rig.slack_card()
    await rig.settle()
    return run, card


async def test_a_quick_write_is_over_before_the_tap_is_acknowledged(rig, monkeypatch):
    monkeypatch.setattr(engine, "_HEAD_START", 20)
    run, card = await waiting(rig)
    monkeypatch.setattr(queue, "claim", lambda *_: [])

    assert (await rig.slack.tap("U0ANN", card, "approve")).ok

    assert len(rig.other.writes) == 1
    assert (await rig.execution(run))["outcome"] == "succeeded"


async def test_a_slow_write_does_not_hold_up_the_acknowledgement(rig):
    rig.other.answer("/pay", HANG)
    run, card = await waiting(rig)

    assert (await rig.slack.tap("U0ANN", card, "approve")).ok

    assert [operation["status"] for operation in (await rig.execution(run))["operations"]] == ["sending"]


async def test_it_waits_while_writes_are_paused(rig):
    run, card = await waiting(rig)
    await rig.engine.store.write(lambda tx: pausing.pause(tx, "ann", "a drill"))

    await rig.slack.tap("U0ANN", card, "approve")

    assert [operation["status"] for operation in (await rig.settled(run))["operations"]] == ["pending"]
    assert rig.other.writes == []


async def test_it_is_withheld_if_its_target_has_changed_since_the_card(rig):
    run, card = await waiting(rig)
    await rig.start(connectors={"other": {"url": f"{rig.other.url}/elsewhere"}})

    await rig.slack.tap("U0ANN", card, "approve")

    assert (await rig.settled(run))["status"] == "waiting_for_input"
    assert rig.other.writes == []


async def test_the_decision_is_acknowledged_while_a_check_still_waits_for_the_network(rig):
    run, card = await waiting(rig, directory={"max_age": "0s"})
    rig.slack.faults.add("users.info", "hold").release()
    second_look = rig.slack.faults.add("users.info", "hold")

    assert (await rig.slack.tap("U0ANN", card, "approve")).ok

    await second_look.reached()
    assert rig.other.writes == []
    second_look.release()
    assert (await rig.finished(run))["outcome"] == "succeeded"
