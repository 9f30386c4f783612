"""The running total agrees with adding every share up."""

import random
from decimal import Decimal
from fractions import Fraction

from sqlalchemy import func, insert, select

from nodgate_engine.approvals import budget_ledger as ledger
from nodgate_engine.approvals.budget_ledger import GIVEN_BACK, WHILE_OPEN, Account, Share
from nodgate_engine.store import tables
from tests.scenarios.amounts.kit import opened

ACCOUNT = Account("default", "agent", "budget")
AMOUNTS = ["0", "0.1", "0.2", "7", "1" + "0" * 45 + "1", "0." + "0" * 40 + "3"]


async def request_ids(rig, count):
    """Copies of one request's row, for shares to belong to."""
    await rig.start()
    await opened(rig, 1)
    (row,) = await rig.rows(tables.requests.select())
    rows = [row | {"id": f"req_{n}", "version": n + 2, "state": "cancelled"} for n in range(count)]
    await rig.engine.store.write(lambda tx: tx.execute_many(insert(tables.requests), rows))
    return [each["id"] for each in rows]


async def test_the_total_is_exact_through_any_changes_of_shares_or_period(rig):
    unused = await request_ids(rig, 300)
    chance = random.Random(7)
    shares = {}

    def turn(tx, now):
        for _ in range(10):
            share = Share(unused.pop(), ACCOUNT, Decimal(chance.choice(AMOUNTS)), chance.choice([now, WHILE_OPEN]))
            ledger.add(tx, share, "gate")
            shares[share.request_id] = share
        for moved in chance.sample(list(shares), 5):
            shares[moved] = shares[moved]._replace(counts_from=chance.choice([now, GIVEN_BACK]))
            ledger.save(tx, shares[moved])
        since = now - chance.choice([1, 5, 100])
        inside = [Fraction(each.amount) for each in shares.values() if each.counts_from > since]
        for found in (ledger.total_under_lock(tx, ACCOUNT, since), ledger.total(tx, ACCOUNT, since)):
            assert (Fraction(found.amount), found.shares) == (sum(inside), len(inside))

    for now in range(30):
        await rig.engine.store.write(lambda tx, now=now: turn(tx, float(now)))


async def test_a_check_leaves_the_next_one_no_shares_to_read(rig):
    ids = await request_ids(rig, 100)

    def fill(tx):
        for each in ids:
            ledger.add(tx, Share(each, ACCOUNT, Decimal(1), 5.0), "gate")
        ledger.total_under_lock(tx, ACCOUNT, 0.0)

    await rig.engine.store.write(fill)

    outside = select(func.count().label("shares")).where(~tables.budget_shares.c.is_in_total)
    assert await rig.rows(outside) == [{"shares": 0}]
