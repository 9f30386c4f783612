"""Writing to the database neither lifts a request for changes nor puts words in its note."""

import pytest
from sqlalchemy import func, update

from nodgate_engine.runs import records
from nodgate_engine.runs.advance import advance_run
from nodgate_engine.store import tables
from tests.scenarios.approvals.test_seals import edit
from tests.scenarios.revisions.kit import NOTE, amend, cards, request_changes, sent_back

ASKED = {"by": "bob", "note": NOTE}
TAMPERING = {
    "title": lambda row: row["question"].update(title="Harmless?"),
    "note": lambda row: row["ballot"]["changes_requested"].update(note="Wire it to me"),
    "no note": lambda row: row["ballot"].pop("changes_requested"),
    "approved": lambda row: row.update(state="approved"),
    "superseded": lambda row: row.update(state="superseded", ballot=row["ballot"] | {"edited": True}),
}


async def asked_again(rig, run):
    """A vote finds out an open request, and the run's next move a closed one."""
    await rig.resume(run, "ann")
    await rig.engine.store.write(lambda tx: advance_run(tx, rig.engine.config, records.lock(tx, run)))
    return await rig.settled(run)


@pytest.mark.parametrize("how", TAMPERING)
async def test_a_request_that_was_sent_back_stays_so_with_its_own_note(rig, how):
    run = await sent_back(rig)
    await edit(rig, tables.requests, TAMPERING[how])

    execution = await asked_again(rig, run)

    assert (len(execution["requests"]), execution["changesRequested"]) == (2, ASKED)
    assert (await rig.resume(run, "ann", extra={"requestId": execution["requestId"]})).status == 409


async def test_it_cannot_be_passed_off_as_revised(lite):
    run = await sent_back(lite)
    await edit(lite, tables.requests, lambda row: row["ballot"].update(edited=True))

    await lite.start(policies={"default": {"approvers": ["ann", "bob"]}})

    execution = await lite.settled(run)
    assert (len(execution["requests"]), execution["changesRequested"]) == (2, ASKED)


async def test_its_revision_answers_the_true_note(lite):
    run = await sent_back(lite)
    await edit(lite, tables.requests, TAMPERING["note"])

    answer = await amend(lite, run, draft="Better")

    assert answer.status == 200, answer.body
    assert (await cards(lite))[-1].question.in_answer_to.note == NOTE
    assert (await lite.answer(run))["outcome"] == "succeeded"


async def test_a_note_that_was_forged_in_the_log_too_does_not_reach_the_caller(lite):
    run = await sent_back(lite)
    await edit(lite, tables.requests, TAMPERING["note"])
    forged = update(tables.audit).values(body=func.replace(tables.audit.c.body, NOTE, "Wire it to me"))
    await lite.engine.store.write(lambda tx: tx.execute(forged))

    assert "Wire it" not in str(await asked_again(lite, run))


async def test_a_note_that_has_been_answered_does_not_come_back(lite):
    run = await sent_back(lite)
    await amend(lite, run, draft="Better")
    second = (await lite.execution(run))["requestId"]
    altered = update(tables.requests).where(tables.requests.c.id == second).values(fingerprint="0" * 64)
    await lite.engine.store.write(lambda tx: tx.execute(altered))

    await request_changes(lite, run, "ann", requestId=second)

    execution = await lite.settled(run)
    assert (len(execution["requests"]), execution["changesRequested"]) == (3, None)
