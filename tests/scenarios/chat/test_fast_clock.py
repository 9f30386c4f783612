"""A clock that was eight hours fast for a moment holds nothing up once it is right again."""

from contextlib import contextmanager

import pytest
from sqlalchemy import select
from structlog.testing import capture_logs

from nodgate_engine import sessions
from nodgate_engine.jobs import queue, rate_limits
from nodgate_engine.jobs.leases import Lease
from nodgate_engine.store import switches, tables
from tests.scenarios.chat.kit import keep_only
from tests.scenarios.floods.kit import flood, folded_cards, on_slack
from tests.scenarios.replicas.conftest import on_postgres
from tests.support.flows import GATED_WRITE, flow, post
from tests.support.rig import eventually

HOURS = 8 * 3600


@contextmanager
def fast(rig):
    rig.clock.ahead += HOURS
    try:
        yield
    finally:
        rig.clock.ahead -= HOURS


@pytest.fixture
def noticed():
    """Waits until the gateway has mended what the fast clock stored."""

    async def wait(rig):
        rig.engine.worker.wake()
        await eventually(lambda: any(line["event"] == "clock.set_back" for line in logged))

    with capture_logs() as logged:
        yield wait


async def test_a_window_counts_what_a_fast_clock_stored_for_one_period_more(rig):
    await rig.start()
    await rig.engine.worker.stop()

    def use(tx):
        return rate_limits.reserve(tx, "paced", [(1, 60.0)]), rate_limits.count(tx, "counted", 60)

    with fast(rig):
        await rig.engine.store.write(use)
    wait, counted = await rig.engine.store.write(use)
    assert (round(wait), counted) == (62, 2)
    rig.clock.ahead += 63
    assert await rig.engine.store.write(use) == (0, 1)


@pytest.mark.parametrize("restarts", [False, True])
async def test_a_line_that_formed_under_a_fast_clock_opens_in_its_own_time(rig, restarts, noticed):
    await on_slack(rig)
    rig.slack.faults.add("chat.postMessage", "http", status=429, retry_after=100)
    with fast(rig):
        await flood(rig, 2)
        if restarts:
            await rig.stop()
    if restarts:
        await rig.start()
    await noticed(rig)
    await rig.pass_time(50)
    assert rig.slack.messages("C0OPS") == []

    await rig.pass_time(55)
    await rig.pass_time(2)

    assert len(rig.slack.messages("C0OPS")) == 2


async def test_wecom_s_refusal_of_a_token_is_not_remembered_for_hours(lite, noticed):
    keep_only(lite, "wecom", "wecom:Ann")
    await lite.start(GATED_WRITE)
    await lite.call("GET", "/readyz")
    lite.wecom.faults.add("gettoken", "error", code=45009)
    with fast(lite):
        await lite.settled(await lite.run())
    assert not lite.wecom.cards("Ann")
    await noticed(lite)
    await lite.pass_time(65)
    assert lite.wecom.cards("Ann")


async def test_a_flood_s_card_goes_on_counting(rig, noticed):
    await on_slack(rig)
    with fast(rig):
        await flood(rig, 3)
        await rig.pass_time(1)
    before = folded_cards(rig)[0].visible_text
    await noticed(rig)
    await flood(rig, 2)
    await rig.pass_time(35)
    assert folded_cards(rig)[0].visible_text != before


async def test_a_sign_in_is_barred_no_longer_than_usual(lite, noticed):
    lite.clock.ahead -= lite.clock() % 86400 - 3600  # so that both times are in one day
    await lite.start()

    def guess(tx):
        sessions.count_password_try(tx, lambda *_: True, "ann", "ann", "127.0.0.1")

    with fast(lite), pytest.raises(sessions.TooManyTries):
        for _ in range(100):
            await lite.engine.store.write(guess)
    await noticed(lite)
    with pytest.raises(sessions.TooManyTries):
        await lite.engine.store.write(guess)
    lite.clock.ahead += 3700
    await lite.engine.store.write(guess)


async def test_a_retry_comes_sooner_while_deadlines_keep_their_dates(lite, noticed):
    lite.other.answer("/act", (429, {}, {"Retry-After": "20"}), 200)
    await lite.start(flow(post("act", extra="on-failure: {retry: {max-attempts: 2}}")))
    date = lite.clock() + 2 * HOURS
    for kind in ("request", "wake", "lookup"):
        await lite.engine.store.write(lambda tx, kind=kind: queue.enqueue(tx, kind, "dated", at=date))
    with fast(lite):
        run = await lite.run()
        await lite.settle()
    await noticed(lite)
    await lite.pass_time(25)

    assert (await lite.execution(run))["outcome"] == "succeeded"
    dated = await lite.rows(select(tables.work.c.due_at).where(tables.work.c.subject == "dated"))
    assert [row["due_at"] for row in dated] == [date] * 3


@on_postgres
async def test_a_lease_is_cut_to_its_usual_term(rig):
    await rig.start()
    lease = Lease(rig.engine.store, "one")
    with fast(rig):
        await lease.seek()
    assert await lease.seek()
    stored = await rig.engine.store.read(lambda tx: switches.get(tx, "lease:one"))
    assert float(stored.split()[1]) < rig.clock() + 60
