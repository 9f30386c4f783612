"""What counts as a voter's note."""

import pytest
from sqlalchemy import select

from nodgate_engine.store import tables
from tests.scenarios.chat.kit import gate, policy

FIELDS = {"reference": {"type": "string"}, "notes": {"type": "string"}}


@pytest.mark.parametrize(
    ("second", "note"),
    [({}, ""), ({"reference": "INV-7"}, ""), ({"notes": "Checked"}, "Checked")],
    ids=["nothing", "the same values", "a note"],
)
async def test_what_the_first_approver_typed_is_not_the_second_one_s_note(lite, second, note):
    await lite.start(gate(FIELDS), **policy(quorum=2))
    run = await lite.run()

    await lite.answer(run, "ann", approved=True, reference="INV-7")
    await lite.answer(run, "bob", approved=True, **second)

    votes = await lite.rows(select(tables.votes).order_by(tables.votes.c.position))
    assert [vote["note"] for vote in votes] == ["INV-7", note]
