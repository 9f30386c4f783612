"""What counts as a voter's note."""

import pytest
from sqlalchemy import select

from nodgate_engine.store import tables
from tests.scenarios.chat.kit import gate, policy
from tests.scenarios.console.kit import signed_in
from tests.scenarios.console.test_deciding import opened

FIELDS = {"reference": {"type": "string"}, "notes": {"type": "string"}}


@pytest.mark.parametrize(
    ("second", "note"),
    [({}, ""), ({"notes": "Checked"}, "Checked")],
    ids=["the same values", "a note"],
)
async def test_what_the_first_approver_typed_is_not_the_second_one_s_note(lite, second, note):
    await lite.start(gate(FIELDS), **policy(quorum=2))
    run = await lite.run()

    await lite.answer(run, "ann", approved=True, reference="INV-7")
    await lite.answer(run, "bob", approved=True, reference="INV-7", **second)

    votes = await lite.rows(select(tables.votes).order_by(tables.votes.c.position))
    assert [vote["note"] for vote in votes] == ["INV-7", note]


async def test_later_approvers_read_the_first_one_s_values_in_the_form_s_own_words(lite):
    fields = {
        "ref": {"type": "string", "title": "Invoice"},
        "size": {"title": "Size", "oneOf": [{"const": 1, "title": "Small"}, {"const": 2, "title": "Large"}]},
        "seals": {"type": "array", "title": "Seals", "items": {"enum": ["公章", "合同章", "法人章"]}},
        "away": {"type": "boolean", "title": "Taken away"},
    }
    await lite.start(gate(fields), **policy(quorum=2))

    run = await lite.run()
    await lite.answer(run, "ann", approved=True, ref="7; Size = 1", size=2, seals=["公章", "合同章"], away=False)

    line = 'ann approved: Invoice = "7; Size = 1"; Size = Large; Seals = 公章, 合同章; Taken away = No'
    assert line in (await lite.slack_card()).visible_text.splitlines()
    path, _ = await opened(lite, run)
    page = await (await signed_in(lite, "bob")).get(path)
    assert "Seals = 公章, 合同章; Taken away = No" in page.words


async def test_a_date_is_not_taken_for_the_reason_of_a_no(lite):
    await lite.start(gate({"due": {"type": "string", "format": "date"}, "why": {"type": "string"}}))

    await lite.answer(await lite.run(), "ann", approved=False, due="2027-01-05", why="Too late")

    assert [vote["note"] for vote in await lite.rows(select(tables.votes))] == ["Too late"]
