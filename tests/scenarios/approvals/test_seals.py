"""Writing to the database is not enough to approve anything."""

import copy

import pytest
from sqlalchemy import delete, insert, select, update

from nodgate_engine.approvals import deliveries
from nodgate_engine.jobs import queue
from nodgate_engine.operations import send
from nodgate_engine.store import switches, tables
from nodgate_engine.values import sha256
from tests.scenarios.console.kit import anonymous, signed_in
from tests.scenarios.direct.kit import REFUND, ask
from tests.support.flows import GATE, flow, post, written

PAY = flow(GATE, post("pay", "{cents: 100}"))
TWO = {"default": {"quorum": 2}}


async def edit(rig, table, change):
    """Change the table's first row, as someone with a database client would."""
    row = (await rig.rows(select(table).order_by(*table.primary_key)))[0]
    this = [column == row[column.name] for column in table.primary_key]
    changed = copy.deepcopy(row)
    change(changed)
    await rig.engine.store.write(lambda tx: tx.execute(update(table).where(*this).values(changed)))


def vote_of(name):
    actor = {"principal": name, "via": "api", "credential": name}
    seat = {"who": name, "name": name, "seat": name, "basis": name, "stage": 0}
    return {"actor": actor, **seat, "approved": True, "answer": {"approved": True}, "note": "", "nonce": None, "at": 1}


async def add_votes(rig, *names):
    request = (await rig.rows(select(tables.requests).order_by(tables.requests.c.id)))[0]["id"]
    rows = [{"request_id": request, "position": 10 + index, **vote_of(name)} for index, name in enumerate(names)]
    await rig.engine.store.write(lambda tx: tx.execute_many(insert(tables.votes), rows))


async def forge_approval(rig, **also):
    await add_votes(rig, "ann", "bob")
    await edit(rig, tables.requests, lambda row: row.update(state="approved", closed_at=row["created_at"], **also))


async def wake(rig, run):
    await rig.engine.store.write(lambda tx: queue.enqueue(tx, "wake", run))
    return await rig.settled(run)


async def pause(rig, switch=send.pause_writes):
    await rig.engine.store.write(lambda tx: switch(tx, None, "test"))
    await rig.settle()


def states(execution):
    return [request["status"] for request in execution["requests"]]


@pytest.mark.parametrize("seal", ["kept", "removed"])
async def test_an_approval_written_into_the_database_gives_no_write_and_no_proof(rig, seal):
    await rig.start(PAY, policies=TWO)
    run = await rig.run()
    request = (await rig.settled(run))["requestId"]
    await forge_approval(rig, **({"seal": None} if seal == "removed" else {}))
    await rig.start()

    assert (await rig.call("GET", f"/api/requests/{request}/proof")).status == 409
    assert states(await wake(rig, run)) == ["superseded", "pending"]
    assert written(rig) == []
    assert len(await rig.audit("request.altered")) == 1


async def test_a_real_vote_does_not_make_a_forged_one_count(rig):
    await rig.start(PAY, policies=TWO)
    run = await rig.run()
    card = await rig.slack_card()
    await add_votes(rig, "ann")

    await rig.slack.tap("U0BOB", card, "approve")

    assert states(await rig.settled(run)) == ["superseded", "pending"]
    assert await rig.audit("request.approved") == []
    assert (await rig.rows(select(tables.requests).order_by(tables.requests.c.id)))[0]["seal"] is None
    assert "had been altered" in (await rig.slack_card(index=1)).visible_text
    await rig.answer(run, "ann")
    assert written(rig) == []
    assert (await rig.answer(run, "bob"))["outcome"] == "succeeded"


async def test_a_card_drawn_from_an_altered_request_has_no_buttons(rig):
    await rig.start(PAY)
    request = (await rig.settled(await rig.run()))["requestId"]
    card = await rig.slack_card()
    await edit(rig, tables.requests, lambda row: row["question"].update(title="Something harmless?"))

    await rig.engine.store.write(lambda tx: deliveries.redraw(tx, request))
    await rig.settle()

    assert ("Something harmless?" in card.visible_text, card.buttons) == (True, {})


async def test_a_forged_approval_cannot_be_claimed(rig):
    await rig.start()
    asked = (await ask(rig)).body
    await forge_approval(rig)
    await wake(rig, asked["executionId"])

    claim = await rig.call("POST", f"/api/approvals/{asked['id']}/claim", {"action": REFUND})

    assert (claim.status, claim.body["reason"]) == (409, "status")


@pytest.mark.parametrize(
    ("table", "change"),
    [
        (tables.operations, lambda row: row["plan"]["call"].update(bodies=['{"cents": 999}'])),
        (tables.requests, lambda row: row["intent"]["values"].update(more=1)),
        (tables.actions, lambda row: row["action"].update(summary="Harmless")),
        (tables.actions, lambda row: row.update(sent_on="decline")),
        (tables.votes, lambda row: row["answer"].update(notes="forged")),
        (tables.votes, lambda row: row.update(name="ann")),
        (tables.votes, lambda row: row.update(nonce="0" * 16)),
    ],
    ids=["the write", "the values", "the action", "its kind", "the answer", "the voter", "the nonce"],
)
async def test_what_is_changed_between_the_approval_and_the_write_is_not_sent(rig, table, change):
    await rig.start(PAY)
    run = await rig.run()
    await pause(rig)
    await rig.answer(run)
    await edit(rig, table, change)

    await pause(rig, send.resume_writes)

    assert (await rig.settled(run))["outcome"] in (None, "failed")
    assert written(rig) == []


async def copy_the_action(rig):
    (row,) = await rig.rows(select(tables.actions))
    await rig.engine.store.write(lambda tx: tx.execute(insert(tables.actions), **row | {"position": 1}))


@pytest.mark.parametrize(
    "tamper",
    [
        lambda rig: add_votes(rig, "ann"),
        lambda rig: rig.engine.store.write(lambda tx: tx.execute(delete(tables.votes))),
        copy_the_action,
        lambda rig: rig.engine.store.write(lambda tx: tx.execute(delete(tables.actions))),
    ],
    ids=["a vote added", "a vote deleted", "an action added", "an action deleted"],
)
async def test_a_row_added_or_deleted_after_the_approval_is_noticed(rig, tamper):
    await rig.start(PAY)
    run = await rig.run()
    await pause(rig)
    await rig.answer(run)
    await tamper(rig)

    await pause(rig, send.resume_writes)

    assert states(await rig.settled(run)) == ["superseded", "pending"]
    assert len(await rig.audit("request.altered")) == 1
    assert written(rig) == []


async def test_one_runs_approval_does_not_serve_another(rig):
    await rig.start(PAY)
    first, second = await rig.run(), await rig.run()
    approved = (await rig.answer(first))["requests"][0]["id"]
    table = tables.runs
    (row,) = await rig.rows(select(table).where(table.c.id == second))
    row["checkpoint"]["asking"]["request_id"] = approved
    moved = update(table).where(table.c.id == second).values(checkpoint=row["checkpoint"])
    await rig.engine.store.write(lambda tx: tx.execute(moved))

    assert (await wake(rig, second))["outcome"] == "failed"
    assert written(rig) == ["/pay"]


async def test_a_mode_a_delegation_or_a_session_written_into_the_database_counts_for_nothing(rig):
    await rig.start(PAY)
    await signed_in(rig, "ann")
    (session,) = await rig.rows(select(tables.sessions))
    intruder = anonymous(rig)
    await intruder.get("/sign-in")

    def forge(tx):
        switches.put(tx, "mode:default", "auto")
        tx.execute(insert(tables.delegations), id="d", grantor="ann", delegate="cat", policies=[], ends_at=tx.now + 99)
        tx.execute(insert(tables.sessions), **session | {"digest": sha256(intruder.cookie)})

    await rig.engine.store.write(forge)
    run = await rig.run()

    assert states(await rig.settled(run)) == ["pending"]
    assert (await rig.resume(run, "cat")).status == 403
    assert (await intruder.get()).location.startswith("/console/sign-in")


async def test_votes_and_proofs_outlive_the_key_that_sealed_them(rig):
    await rig.start(PAY, policies=TWO)
    done, half = await rig.run(), await rig.run()
    for run, person in ((done, "ann"), (done, "bob"), (half, "ann")):
        await rig.answer(run, person)
    (old,), new = rig.config["signing_keys"], "the-second-signing-key-for-these-tests"

    await rig.start(signing_keys=[new, old])
    await rig.start(signing_keys=[new])

    request = (await rig.execution(done))["requests"][0]["id"]
    assert (await rig.call("GET", f"/api/requests/{request}/proof")).status == 200
    assert states(await rig.answer(half, "bob")) == ["approved"]
