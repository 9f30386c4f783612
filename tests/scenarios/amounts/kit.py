"""A policy with an amount, and the ways to ask under it."""

from nodgate_engine.approvals import budgets
from tests.scenarios.direct.kit import ask
from tests.support.flows import flow, post

DAY = 86400
DOLLARS = {"currency": "$", "decimals": 2}
GATE = "- {name: review, type: waitForApproval, timeout: 9d, with: {message: Pay?, editable: [cents]}}"
PAY_STEP = post("pay", '{cents: "${{ inputs.cents }}"}')
INPUTS = "inputs: {properties: {cents: {}}}"
PAY = flow(GATE, PAY_STEP, top=INPUTS)


def paying(**settings):
    return {"default": {"amount": "${{ inputs.cents }}"} | settings}


def daily(amount):
    return {"amount": amount, "per": "1d"}


def refund(cents):
    return {"name": "refund", "arguments": {"cents": cents}}


async def ask_for(rig, cents, **more):
    return await ask(rig, refund(cents), **{"timeout": "9d"} | more)


async def opened(rig, cents, **more):
    """A direct approval that was not refused."""
    answer = await ask_for(rig, cents, **more)
    assert answer.status == 201, answer.body
    return answer.body


async def vote(rig, approval, person="bob", approved=True):
    return await rig.resume(approval["executionId"], person, extra={"requestId": approval["id"]}, approved=approved)


async def approved(rig, cents, person="bob", **more):
    approval = await opened(rig, cents, **more)
    assert (await vote(rig, approval, person)).status == 200
    return approval


async def claim(rig, approval):
    return await rig.call("POST", f"/api/approvals/{approval['id']}/claim", {"action": approval["action"]})


async def amend(rig, run, cents, key="agent"):
    return await rig.call("POST", f"/api/workflows/executions/{run}/amend", {"inputs": {"cents": cents}}, key=key)


async def cancel(rig, run):
    assert (await rig.call("POST", f"/api/workflows/executions/{run}/cancel")).status == 200
    return await rig.finished(run)


async def used(rig, caller="agent"):
    """What the caller has used of the default policy's first budget."""
    found = await rig.engine.store.read(lambda tx: budgets.spending(tx, rig.engine.config.rules, caller))
    return found[0].used.amount
