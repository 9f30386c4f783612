"""The database itself refuses a second vote, an unknown state and an orphan."""

from typing import get_args

import pytest
from sqlalchemy import select, text

from nodgate_engine.cards import RequestState
from nodgate_engine.operations.records import State
from nodgate_engine.store import tables
from tests.support.flows import GATED_WRITE

COPY_THE_VOTE = (
    "INSERT INTO votes SELECT {request}, 1, {who}, {seat}, name, actor, basis, stage, approved, answer, note, nonce, at"
    " FROM votes"
)
REFUSED = {
    "a second vote by one person": COPY_THE_VOTE.format(request="request_id", who="who", seat="'ann'"),
    "a second vote for one person": COPY_THE_VOTE.format(request="request_id", who="'ann'", seat="seat"),
    "a vote on no request": COPY_THE_VOTE.format(request="'req_none'", who="who", seat="seat"),
    "an action of no request": "UPDATE actions SET request_id = 'req_none'",
    "a delivery of no request": "UPDATE deliveries SET request_id = 'req_none'",
    "a request of no run": "UPDATE requests SET run_id = 'run_none'",
    "an operation of no run": "UPDATE operations SET run_id = 'run_none'",
    "an unknown state of a request": "UPDATE requests SET state = 'done'",
    "an unknown state of an operation": "UPDATE operations SET state = 'done'",
}


async def test_the_database_refuses_what_the_rules_forbid(rig):
    await rig.start(GATED_WRITE)
    await rig.answer(await rig.run())

    async def run(statement):
        await rig.engine.store.write(lambda tx: tx.changes(text(statement)))

    for statement in REFUSED.values():
        with pytest.raises(Exception, match=r"(?i)constraint"):
            await run(statement)

    await run(COPY_THE_VOTE.format(request="request_id", who="'ann'", seat="'ann'"))
    assert len(await rig.rows(select(tables.votes))) == 2


def test_the_tables_know_every_state_that_the_code_has():
    assert set(tables.requests.c.state.type.values) == set(get_args(RequestState))
    assert set(tables.operations.c.state.type.values) == set(get_args(State))
