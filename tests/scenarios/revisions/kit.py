"""A report that can be sent back for changes, and what its reviewers and its caller do."""

from sqlalchemy import select

from nodgate_engine.access import Principal
from nodgate_engine.approvals import deliveries, real_values, requests
from nodgate_engine.people import Actor, Address
from nodgate_engine.store import tables
from tests.support.flows import flow, post

INPUTS = "inputs: [{name: draft, type: string, default: Sales rose 4%.}, {name: week, type: number, default: 1}]"
REVIEW = """- name: review
  type: waitForApproval
  with: {message: "Publish?\\n{{ inputs.draft }}", revisable: true, editable: [draft]}"""
REVISABLE = flow(REVIEW, post("publish", '{text: "{{ inputs.draft }}"}'), top=INPUTS)
WITH_FILES = REVISABLE.replace(
    INPUTS,
    "inputs: {properties: {draft: {type: string, default: x},"
    " chart: {type: file}, tables: {type: array, items: {type: file}}}}",
)
NOTE = "Give the figure for 华东 too"


async def request_changes(rig, run, person="bob", note=NOTE, **more):
    path = f"/api/workflows/executions/{run}/request-changes"
    return await rig.call("POST", path, {"note": note} | more, key=person)


async def sent_back(rig, source=REVISABLE, **config):
    """Start the gateway and a run, on which Bob requests changes."""
    await rig.start(source, **config)
    run = await rig.run()
    await rig.settle()
    answer = await request_changes(rig, run)
    assert answer.status == 200, answer.body
    return run


async def amend(rig, run, key="agent", **inputs):
    return await rig.call("POST", f"/api/workflows/executions/{run}/amend", {"inputs": inputs}, key=key)


async def cards(rig):
    """Each request's card in the Slack channel, oldest first, with fresh tokens."""
    await rig.settle()
    config = rig.engine.config
    rows = await rig.rows(select(tables.requests.c.id).order_by(tables.requests.c.id))

    def draw(tx, request_id):
        delivery = next(each for each in deliveries.of_request(tx, request_id) if each.address == "slack:C0OPS")
        request = requests.load(tx, request_id)
        return deliveries.draw(config.rules, config.keys, request, delivery, tx.now, real_values.load(tx, request))

    return await rig.engine.store.read(lambda tx: [draw(tx, row["id"]) for row in rows])


def in_slack(rig, user):
    return Principal.of(rig.engine.config.rules, Actor.from_chat(Address("slack", "", user), "a test"))
