"""A write of an approved loop costs the same however long the loop is, and is still checked against its approval."""

from collections import Counter

import pytest
from sqlalchemy import Select, delete, insert, select, update

from nodgate_engine.store import tables
from nodgate_engine.values import dump_json
from tests.scenarios.approvals.test_seals import add_votes, states
from tests.support.flows import GATE, flow
from tests.support.rig import eventually

ITEM = "{to: '${{ foreach.item }}'}"
ITEM_AND_APPROVER = "{to: '${{ foreach.item }}', by: '{{ steps.review.output.respondedBy }}'}"
CALL_CHILD = "{name: call, type: workflow.execute, with: {workflow-id: child, inputs: {to: '{{ foreach.item.name }}'}}}"
WAIT_AFTER_THE_THIRD = "{name: rest, type: wait, if: '${{ foreach.index == 2 }}', with: {duration: 1h}}"


def send(body):
    return f"{{name: send, type: http, connector-id: other, with: {{method: POST, path: /send, body: {body}}}}}"


def loop(*steps):
    steps = ", ".join(steps)
    each = f"- {{name: each, type: foreach, foreach: '${{{{ inputs.customers }}}}', steps: [{steps}]}}"
    return flow(GATE, each, top="inputs: [{name: customers, type: array}]")


def customers(count):
    return [{"id": number, "name": f"Customer {number:04}"} for number in range(1000, 1000 + count)]


def meter(store):
    """Counts the statements of every write from now on, and the characters that they send and fetch."""
    used = Counter()

    def counted(call):
        def run(statement, *rows, **params):
            result = call(statement, *rows, **params)
            fetched = result if isinstance(result, list) else None
            if isinstance(statement, Select) and fetched is None:
                frozen = result.freeze()
                result, fetched = frozen(), [tuple(row) for row in frozen()]
            used["statements"] += 1
            used["characters"] += len(dump_json([rows, params, fetched]))
            return result

        return run

    def metered(transaction):
        def run(tx):
            for name in ("execute", "execute_many", "changes", "rows"):
                setattr(tx, name, counted(getattr(tx, name)))
            return transaction(tx)

        return run

    write = store.write
    store.write = lambda transaction: write(metered(transaction))
    return used


@pytest.mark.parametrize(
    "step", [send(ITEM), send(ITEM_AND_APPROVER), CALL_CHILD], ids=["known", "with a slot", "in a child"]
)
async def test_each_write_costs_the_database_the_same_in_a_loop_four_times_as_long(rig, step):
    rig.write_workflows(child=flow("- " + send("{to: '{{ inputs.to }}'}"), top="inputs: [{name: to, type: string}]"))
    await rig.start(loop(step), policies={"default": {"notify": ["slack:C0OPS"]}})
    used = meter(rig.engine.store)

    async def cost_of_a_write(count):
        run = await rig.run(customers=customers(count))
        await rig.settle()
        used.clear()
        expected = len(rig.other.writes) + count
        await rig.resume(run)
        await eventually(lambda: len(rig.other.writes) == expected, patience=120)
        assert (await rig.settled(run))["outcome"] == "succeeded"
        return {name: total / count for name, total in used.items()}

    short = await cost_of_a_write(100)
    long = await cost_of_a_write(400)

    assert long["statements"] < 1.2 * short["statements"]
    assert long["characters"] < 1.2 * short["characters"]


async def three_writes_into_a_loop(rig):
    await rig.start(loop(send(ITEM), WAIT_AFTER_THE_THIRD), policies={"default": {"notify": ["slack:C0OPS"]}})
    run = await rig.run(customers=customers(50))
    await rig.answer(run)
    assert len(rig.other.writes) == 3
    assert len(await rig.rows(select(tables.excerpts))) == 1
    return run


def running(statement):
    return lambda rig: rig.engine.store.write(lambda tx: tx.execute(statement))


FOURTH = tables.actions.c.position == 3


async def change_the_next_action(rig):
    (row,) = await rig.rows(select(tables.actions).where(FOURTH))
    await running(update(tables.actions).where(FOURTH).values(action=row["action"] | {"summary": "Harmless"}))(rig)


@pytest.mark.parametrize(
    "tamper",
    [
        change_the_next_action,
        running(delete(tables.actions).where(FOURTH)),
        lambda rig: add_votes(rig, "ann"),
        running(update(tables.votes).values(who="ann")),
        running(delete(tables.votes)),
        running(update(tables.requests).values(seal=None)),
        running(update(tables.requests).values(closed_at=tables.requests.c.closed_at + 1)),
    ],
    ids=["action changed", "action deleted", "vote added", "vote changed", "vote deleted", "seal removed", "redated"],
)
async def test_tampering_in_the_middle_of_a_loop_stops_its_next_write(rig, tamper):
    run = await three_writes_into_a_loop(rig)

    await tamper(rig)
    await rig.pass_time(3600)

    assert states(await rig.execution(run)) == ["superseded", "pending"]
    assert len(rig.other.writes) == 3


async def test_an_action_added_in_the_middle_of_a_loop_covers_no_write(rig):
    run = await three_writes_into_a_loop(rig)
    (row,) = await rig.rows(select(tables.actions).where(FOURTH))
    anything = row["action"] | {"text": "x", "slots": [{"field": "text", "key": None, "start": 0, "end": 1}]}

    await running(insert(tables.actions).values(row | {"position": 50, "action": anything}))(rig)
    await running(update(tables.actions).where(FOURTH).values(lookup=None))(rig)
    await rig.pass_time(3600)

    assert states(await rig.execution(run)) == ["superseded", "pending"]
    assert len(rig.other.writes) == 3


async def test_a_forged_excerpt_does_not_keep_an_approval_young(rig):
    await rig.start(loop(send(ITEM), WAIT_AFTER_THE_THIRD), policies={"default": {"valid_for": "30m"}})
    run = await rig.run(customers=customers(50))
    await rig.answer(run)
    (row,) = await rig.rows(select(tables.excerpts))

    await running(update(tables.excerpts).values(excerpt=row["excerpt"] | {"closed_at": rig.clock() + 3600}))(rig)
    await rig.pass_time(3600)

    assert states(await rig.execution(run)) == ["superseded", "pending"]
    assert len(rig.other.writes) == 3


async def test_a_loop_goes_on_after_the_key_that_sealed_its_excerpt_has_gone(rig):
    run = await three_writes_into_a_loop(rig)
    (old,) = rig.config["signing_keys"]
    new = "the-second-signing-key-for-these-tests"

    await rig.start(signing_keys=[new, old])
    await rig.start(signing_keys=[new])
    await rig.pass_time(3600)

    assert states(await rig.finished(run)) == ["approved"]
    assert [each.json["to"] for each in rig.other.writes] == customers(50)


async def test_retention_leaves_no_item_of_a_loop_in_any_table(rig):
    await rig.start(loop(send(ITEM)), retention="1d", policies={"default": {"notify": ["slack:C0OPS"]}})
    run = await rig.run(customers=customers(100))
    await rig.resume(run)
    request = (await rig.finished(run))["requests"][0]["id"]

    await rig.pass_time(86400 + 3600, times=2)

    holding = [
        table.name for table in tables.metadata.sorted_tables if "Customer" in str(await rig.rows(select(table)))
    ]
    assert holding == []
    assert await rig.rows(select(tables.excerpts)) == []
    assert (await rig.call("GET", f"/api/requests/{request}/proof")).status == 200


async def test_a_short_card_inside_a_long_loop_is_redrawn_as_its_write_goes_out(lite):
    gate = "{name: review, type: waitForApproval, with: {message: Go}}"
    wait = "{name: %s, type: wait, with: {duration: 1h}}"
    await lite.start(loop(gate, wait % "before", send(ITEM), wait % "after").replace(GATE, "", 1))
    run = await lite.run(customers=customers(40))
    await lite.answer(run)
    await lite.pass_time(10)
    card = await lite.slack_card()
    before = card.visible_text

    await lite.pass_time(3600)
    await lite.pass_time(60)

    assert len(lite.other.writes) == 1
    assert card.visible_text != before
