"""Promise 6: an outcome that is not known is called unknown, on a run's page and on a case's."""

from sqlalchemy import update

from nodgate_engine.store import tables
from tests.scenarios.config.edits import pause
from tests.scenarios.failures.kit import obeyed, the_case, undo
from tests.scenarios.operators.kit import page
from tests.support.flows import flow, post
from tests.support.receiver import LOSE_REPLY

HOLD = "on-failure: {hold: true}"


async def test_a_write_that_waits_to_be_resent_may_have_taken_effect(lite):
    lite.other.answer("/act", LOSE_REPLY, *[503] * 20)
    await lite.start(flow(post("act")), connectors={"other": {"idempotent": True}})
    run = await lite.run()
    await lite.pass_time(5, times=3)

    retrying = await page(lite, f"/runs/{run}")
    await pause(lite)
    paused = await page(lite, f"/runs/{run}")

    assert ["act Outcome not known" in each.words for each in (retrying, paused)] == [True, True]
    assert "goes on" in paused.words


async def test_skipping_a_write_in_doubt_does_not_settle_it(lite):
    lite.other.answer("/act", LOSE_REPLY)
    lite.other.answer("/last", 422)
    await lite.start(flow(post("act"), post("last", extra=HOLD)))
    await lite.run()
    case = await the_case(lite)

    await obeyed(lite, case, "skip", "ann", reason="it is harmless")

    words = (await page(lite, f"/cases/{case['id']}")).words
    assert ("still not known" in words, "nothing was sent" in words) == (True, False)
    assert (await the_case(lite))["effects"]["terminate"].endswith("May be in effect: “act”.")

    as_earlier_releases_left_it = update(tables.cases).values(settlement=None)
    await lite.engine.store.write(lambda tx: tx.execute(as_earlier_releases_left_it))
    assert "still not known" in (await page(lite, "/cases?state=closed")).words


async def test_a_write_whose_undoing_is_in_doubt_is_not_said_to_stay(lite):
    lite.other.answer("/undo-pay", LOSE_REPLY)
    lite.other.answer("/last", 422)
    await lite.start(flow(post("pay", extra=undo("pay")), post("last")))
    await lite.run()

    effect = (await the_case(lite))["effects"]["terminate"]

    assert (effect.endswith("May be in effect: “pay”."), "Stays in effect" in effect) == (True, False)
