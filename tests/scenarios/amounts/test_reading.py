"""The gateway reads the amount at the gate, and freezes it."""

import json

from sqlalchemy import update

from nodgate_engine import proofs
from nodgate_engine.store import tables
from tests.scenarios.amounts.kit import (
    DAY,
    DOLLARS,
    GATE,
    INPUTS,
    PAY,
    PAY_STEP,
    amend,
    approved,
    ask_for,
    claim,
    daily,
    opened,
    paying,
    used,
)
from tests.scenarios.cli.terminal import nodgate
from tests.scenarios.direct.kit import ask
from tests.support.flows import flow, post, written


async def test_an_amount_that_is_no_number_from_zero_up_is_refused(lite):
    await lite.start(policies=paying(amount="${{ action.arguments.cents }}"))
    faults = [(None, "missing"), (-1, "negative"), ("100", "text"), ([1], "a list"), (10**50, "50 digits")]

    for cents, words in [*faults, (True, "as a number"), (1e-60, "50 digits")]:
        answer = await ask_for(lite, cents)
        assert answer.status == 400, cents
        assert "`action.arguments.cents`" in answer.body["message"]
        assert words in answer.body["message"]
    for number in ("NaN", "Infinity", "1e999"):
        body = f'{{"title": "Pay?", "action": {{"name": "pay", "arguments": {{"cents": {number}}}}}}}'
        headers = {"Content-Type": "application/json"}
        assert (await lite.call("POST", "/api/approvals", data=body, headers=headers)).status == 400
    assert (await ask(lite, {"name": "pay"})).status == 400
    assert (await ask(lite, {"name": "pay", "arguments": {"cents": 5}, "secret": ["cents"]})).status == 400
    assert await lite.rows(tables.runs.select()) == []


async def test_a_filter_cannot_make_a_missing_amount_into_zero(lite):
    await lite.start(policies=paying(amount="{{ inputs.euros | times: 100 }}"))

    assert (await ask_for(lite, 5)).status == 400
    assert (await ask(lite, {"name": "pay", "arguments": {"euros": 5}})).body["amount"] == "500"


async def test_a_data_step_cannot_make_a_missing_amount_into_zero(lite):
    total = '- {name: add, type: data.set, with: {total: "${{ inputs.cents | plus: 0 }}"}}'
    await lite.start(flow(total, GATE, PAY_STEP, top=INPUTS), policies=paying(amount="${{ variables.total }}"))

    assert (await lite.finished(await lite.run()))["error"]["type"] == "AmountError"
    assert (await lite.settled(await lite.run(cents=7)))["requests"][0]["amount"] == "7"


async def test_a_workflow_with_a_bad_amount_fails_with_nothing_sent(lite):
    await lite.start(PAY, policies=paying(mode="auto"))

    execution = await lite.finished(await lite.run(cents=-5))

    assert (execution["outcome"], execution["requests"], written(lite)) == ("failed", [], [])
    assert "`inputs.cents`, and that is negative" in execution["error"]["message"]


async def test_the_amount_is_in_every_record_of_the_approval(lite):
    receiver = {"url": f"{lite.other.url}/events", "secret": "whsec_" + "c2VjcmV0" * 6, "events": ["request.opened"]}
    await lite.start(policies=paying(), receivers={"books": receiver})
    huge = 10**30 + 1

    approval = await approved(lite, huge)

    await lite.settle()
    signed = (await lite.call("GET", f"/api/requests/{approval['id']}/proof")).body["proof"]
    proof = proofs.verified(signed, proofs.APPROVAL, lite.engine.config.signer.jwks())
    (request,) = (await lite.execution(approval["executionId"]))["requests"]
    entries = [*await lite.audit("request.opened"), *await lite.audit("request.approved")]
    records = [approval, request, proof, lite.other.writes[0].json["data"], *entries]
    assert [record["amount"] for record in records] == [str(huge)] * 6


async def test_an_amount_that_is_lowered_in_the_database_voids_the_approval(lite):
    await lite.start(policies=paying())
    approval = await approved(lite, 900)
    (row,) = await lite.rows(tables.requests.select())

    forged = update(tables.requests).values(intent=row["intent"] | {"amount": "9"})
    await lite.engine.store.write(lambda tx: tx.execute(forged))

    assert (await lite.call("GET", f"/api/requests/{approval['id']}/proof")).status == 409
    assert (await claim(lite, approval)).status == 409


async def test_an_amendment_reads_the_amount_again(lite):
    await lite.start(PAY, policies=paying())
    run = await lite.run(cents=100)

    assert (await amend(lite, run, "much")).status == 409
    assert (await amend(lite, run, 250)).status == 200

    requests = (await lite.execution(run))["requests"]
    assert [(each["amount"], each["status"]) for each in requests] == [("100", "superseded"), ("250", "pending")]


async def test_retention_keeps_what_a_budget_needs(lite):
    await lite.start(PAY, policies=paying(mode="auto", budget={"amount": 100, "per": "30d"}), retention="1d")
    run = await lite.run(cents=70)

    await lite.pass_time(2 * DAY)

    execution = await lite.execution(run)
    assert (bool(execution["prunedAt"]), execution["requests"][0]["amount"], await used(lite)) == (True, "70", 70)


async def test_explain_shows_the_amount_with_who_is_above_their_limit(lite):
    settings = {"amount_format": DOLLARS, "approval_limits": {"ann": 500}, "budget": daily(2000)}
    await lite.start(PAY, policies=paying(**settings))

    said = (await nodgate(lite, "policy", "explain", "test", "--inputs", json.dumps({"cents": 900}))).output
    without = (await nodgate(lite, "policy", "explain", "test")).output

    assert "Amount: $9.00, from ${{ inputs.cents }}" in said
    assert "Budget up to $20.00 per 1d for each caller" in said
    assert "needs 1 of: bob, lina\n  Above their limit, so they can only reject: ann ($5.00)" in said
    assert "The run would fail here: the policy `default` takes its amount from `inputs.cents`" in without


async def test_a_new_amount_expression_asks_again(lite):
    await lite.start(policies=paying())
    approval = await opened(lite, 3)

    await lite.start(policies=paying(amount="${{ inputs.cents | times: 100 }}"))

    requests = (await lite.settled(approval["executionId"]))["requests"]
    assert [each["amount"] for each in requests] == ["3", "300"]


async def test_an_amount_is_not_read_from_the_mask_of_a_secret(lite):
    await lite.start(policies=paying(amount="${{ action.arguments.to | size }}"))
    mail = {"name": "mail", "arguments": {"to": [f"reader-{number}" for number in range(90)], "pin": "1234"}}

    refused = await ask(lite, mail | {"secret": ["to"]})

    assert (refused.status, "`to` is secret" in refused.body.get("message", "")) == (400, True)
    assert (await ask(lite, mail | {"secret": ["pin"]})).body["amount"] == "90"


async def test_a_workflow_is_told_that_it_has_no_action_to_read(lite):
    await lite.start(PAY, policies=paying(amount="${{ action.arguments.cents }}"))

    assert "write `inputs.NAME`" in (await lite.finished(await lite.run(cents=5)))["error"]["message"]


async def test_a_number_that_is_typed_into_a_form_cannot_outgrow_the_amount(lite):
    def form(policy):
        fields = "{approved: {type: boolean}, cents: {type: integer}, why: {type: string}}"
        return f"- {{name: fill, type: waitForInput, with: {{policy: {policy}, schema: {{properties: {fields}}}}}}}"

    def pay(value):
        return post("pay", f'{{cents: "${{{{ {value} }}}}"}}')

    keep = '- {name: keep, type: data.set, with: {cents: "${{ steps.fill.output.response.cents }}"}}'
    lite.write_workflows(
        own=flow(form("default"), pay("steps.fill.output.cents"), top=INPUTS),
        later=flow(GATE, form("plain"), keep, pay("variables.cents"), top=INPUTS),
        text=flow(form("default"), pay("steps.fill.output.why"), top=INPUTS),
        unlimited=flow(form("plain"), pay("steps.fill.output.cents"), top=INPUTS),
        earlier=flow(form("plain"), GATE, pay("steps.fill.output.cents"), top=INPUTS),
    )
    await lite.start(policies=paying(approval_limits={"ann": 50}) | {"plain": {"approvers": ["bob"]}})

    for name in ("own", "later"):
        error = (await lite.settled(await lite.run(name, cents=40)))["error"] or {}
        assert (error.get("type"), "`cents` from the form `fill`" in error.get("message", "")) == ("AmountError", True)
    for name in ("text", "unlimited", "earlier"):
        run = await lite.run(name, cents=40)
        await lite.answer(run, approved=True, cents=30, why="rent")
        assert (await lite.settled(run))["error"] is None
