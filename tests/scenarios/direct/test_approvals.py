import asyncio
import json

import jwt
import pytest
from sqlalchemy import select

from nodgate_engine.operations import send
from nodgate_engine.store import tables
from tests.scenarios.direct.kit import REFUND, ask, decide, edit, state_of
from tests.scenarios.failures.kit import give, open_cases
from tests.support.rig import workflow

STRICT = {"strict": {"approvers": ["ann"], "notify": []}, "lax": {"approvers": ["cat"], "mode": "auto"}}
LARGE = [{"when": "action.name: refund AND action.arguments.cents > 10000", "policy": "strict"}]


async def claim(rig, approval_id, action=REFUND, key="agent"):
    return await rig.call("POST", f"/api/approvals/{approval_id}/claim", {"action": action}, key=key)


async def tell(rig, approval_id, outcome, key="agent", **more):
    return await rig.call("POST", f"/api/approvals/{approval_id}/outcome", {"outcome": outcome} | more, key=key)


def refund(**changes):
    return REFUND | {"arguments": REFUND["arguments"] | changes}


async def shown(rig):
    await rig.settle()
    return json.dumps((await rig.slack_card()).blocks, ensure_ascii=False)


async def test_a_tap_ends_the_long_poll_and_the_card_follows_the_claim_to_its_outcome(rig):
    await rig.start()
    asked = await ask(rig, message="The parcel was lost. {{ 6 | times: 7 }}")
    assert (asked.status, asked.body["status"], len(asked.body["fingerprint"])) == (201, "pending", 64)
    approval = asked.body["id"]
    card = await shown(rig)
    assert all(each in card for each in ("Runs refund", "4200", "{{ 6 | times: 7 }}"))
    assert (await rig.call("GET", f"/api/approvals/{approval}?wait=0.05")).body["status"] == "pending"

    poll = asyncio.create_task(rig.call("GET", f"/api/approvals/{approval}?wait=60"))
    await rig.slack.tap("U0BOB", await rig.slack_card(), "approve")
    assert (await asyncio.wait_for(poll, 30)).body["status"] == "approved"
    assert "waiting for the program" in await shown(rig)

    proof = (await claim(rig, approval)).body["proof"]
    keys = jwt.PyJWKSet.from_dict((await rig.call("GET", "/.well-known/jwks.json")).body)
    claims = jwt.decode(proof, keys.keys[0], algorithms=["EdDSA"], leeway=60)
    assert (claims["action"], claims["approvals"][0]["fingerprint"]) == ("refund", asked.body["fingerprint"])
    assert "Claimed" in await shown(rig)

    done = (await tell(rig, approval, "succeeded", result={"id": 7})).body
    assert (done["outcome"], done["result"]) == ("succeeded", {"id": 7})
    assert "done, according to the program that ran it" in await shown(rig)
    assert (await rig.finished(done["executionId"]))["outcome"] == "succeeded"
    assert (await tell(rig, approval, "failed")).status == 409


async def test_twenty_simultaneous_claims_give_one_proof(rig):
    await rig.start()
    await ask(rig)
    approval = await decide(rig)

    answers = await asyncio.gather(*(claim(rig, approval) for _ in range(20)))

    assert sorted(answer.status for answer in answers) == [200] + [409] * 19
    assert len(await rig.audit("operation.accepted")) == 1


async def test_a_claim_needs_approval_the_same_caller_and_the_same_action(rig):
    await rig.start()
    approval = (await ask(rig)).body["id"]
    refusals = [await claim(rig, approval)]
    await decide(rig)
    others = (refund(cents=4201), refund(cents="4200"), refund(extra=None), REFUND | {"name": "charge"})
    refusals += [await claim(rig, approval, other) for other in others]
    refusals.append(await claim(rig, approval, key="cat"))

    assert [(each.status, each.body["reason"]) for each in refusals] == [
        (409, reason) for reason in ("status", *["action"] * 4, "caller")
    ]
    assert (await tell(rig, approval, "succeeded")).status == 409
    assert (await claim(rig, approval, {"arguments": {"cents": 4200.0, "order": "A1"}, "name": "refund"})).status == 200
    assert (await tell(rig, approval, "succeeded", key="cat")).status == 409


@pytest.mark.parametrize("ending", ["rejected", "expired", "unclaimed", "cancelled", "withdrawn after approval"])
async def test_nothing_is_claimed_after_it_has_ended(rig, ending):
    await rig.start()
    approval = (await ask(rig, timeout="1h")).body["id"]
    if ending in ("rejected", "unclaimed", "withdrawn after approval"):
        await decide(rig, ending != "rejected", "Too much")
    if ending in ("expired", "unclaimed"):
        await rig.pass_time(3601)
    elif ending != "rejected":
        await rig.call("POST", f"/api/approvals/{approval}/cancel")

    status = {"unclaimed": "expired", "withdrawn after approval": "cancelled"}.get(ending, ending)
    assert ((await state_of(rig, approval))["status"], (await claim(rig, approval)).status) == (status, 409)
    await rig.settle()
    assert await rig.rows(select(tables.work)) == []


async def test_an_overdue_approval_is_not_claimed_even_before_its_timer_has_run(lite):
    await lite.start()
    await ask(lite, timeout="1h")
    approval = await decide(lite)
    await lite.engine.worker.stop()
    lite.clock.ahead += 3601

    assert (await claim(lite, approval)).status == 409


@pytest.mark.parametrize("lapse", ["age", "voter", "policy"])
async def test_authority_is_checked_again_at_the_claim(rig, lapse):
    await rig.start(policies={"default": {"valid_for": "10m"}})
    approval = (await ask(rig)).body["id"]
    await decide(rig)
    if lapse == "age":
        await rig.pass_time(601)
    else:
        await rig.start(
            **{"api_keys": {"bob": None}} if lapse == "voter" else {"policies": {"default": {"valid_for": "9m"}}}
        )

    assert (await claim(rig, approval)).body["reason"] == "lapsed"
    old = await state_of(rig, approval)
    assert (old["status"], await decide(rig, person="ann")) == ("superseded", old["supersededBy"])
    assert [(await claim(rig, each)).status for each in (approval, old["supersededBy"])] == [409, 200]


async def test_the_pause_holds_a_claim_back_without_spending_it(lite):
    await lite.start()
    await ask(lite)
    approval = await decide(lite)
    await lite.engine.store.write(lambda tx: send.pause_writes(tx, "ann", ""))
    assert (await claim(lite, approval)).body["reason"] == "paused"

    await lite.engine.store.write(lambda tx: send.resume_writes(tx, "ann", ""))
    assert (await claim(lite, approval)).status == 200


@pytest.mark.parametrize("how", ["silence", "unknown"])
async def test_a_claim_without_an_outcome_becomes_a_case_that_is_never_run_again(rig, how):
    await rig.start()
    await ask(rig, reportWithin="5m")
    approval = await decide(rig)
    await claim(rig, approval)
    await (rig.pass_time(301) if how == "silence" else tell(rig, approval, "unknown"))

    (case,) = await open_cases(rig)
    assert case["commands"] == ["resolve", "terminate"]
    assert "outcome unknown" in await shown(rig)
    assert (await rig.call("POST", f"/api/approvals/{approval}/cancel")).status == 409
    await (
        tell(rig, approval, "succeeded")
        if how == "silence"
        else give(rig, case, "resolve", outcome="succeeded", evidence="7")
    )
    assert (await open_cases(rig), (await state_of(rig, approval))["outcome"]) == ([], "succeeded")
    assert (await claim(rig, approval)).status == 409


async def test_asking_again_with_the_same_key_finds_the_first_request(rig):
    await rig.start()
    once = {"Idempotency-Key": "call-1"}

    answers = await asyncio.gather(*(ask(rig, headers=once) for _ in range(5)))

    assert len({answer.body["id"] for answer in answers}) == 1
    assert (await ask(rig, refund(cents=1), headers=once)).status == 409
    assert (await ask(rig, headers=once, key="cat")).body["id"] != answers[0].body["id"]


async def test_a_key_without_the_read_scope_sees_only_its_own_and_a_workflows_request_is_no_approval(lite):
    await lite.start(api_keys={"cat": {"scopes": ["run"]}})
    approval = (await ask(lite)).body["id"]
    request = (await lite.settled(await lite.run("report")))["requestId"]

    assert (await lite.call("GET", f"/api/approvals/{approval}", key="cat")).status == 404
    assert (await claim(lite, request)).status == 404


async def test_a_caller_cannot_choose_a_weaker_policy_than_the_rules_give(lite):
    await lite.start(policies=STRICT, routing=LARGE, api_keys={"agent": {"policies": ["lax", "strict"]}})
    large = refund(cents=20000)

    assert (await ask(lite, policy="lax", key="cat")).status == 403
    assert [(await ask(lite, large, policy=name)).status for name in ("lax", "default")] == [403, 403]
    assert (await ask(lite, large | {"secret": ["cents"]})).status == 403
    assert await lite.rows(select(tables.runs)) == []
    assert (await ask(lite, large)).body["policy"] == "strict"
    assert (await ask(lite, policy="lax")).body["status"] == "approved"


async def test_an_edit_is_routed_afresh_and_only_the_edited_action_can_be_claimed(lite):
    mild = {"mild": {"approvers": ["bob"]}}
    await lite.start(policies=STRICT | mild, routing=LARGE, api_keys={"agent": {"policies": ["mild"]}})
    first = (await ask(lite, policy="mild", editable=["cents"])).body["id"]

    await edit(lite, "bob", cents=20000)
    second = await decide(lite, person="ann")

    assert ((await state_of(lite, first))["supersededBy"], (await state_of(lite, second))["policy"]) == (
        second,
        "strict",
    )
    assert [(await claim(lite, second, each)).status for each in (REFUND, refund(cents=20000))] == [409, 200]


async def test_a_secret_argument_is_stored_and_shown_nowhere_and_still_binds_across_a_key_rotation(rig):
    await rig.start()
    secret, once = "hunter2-秘密-correct-horse", {"Idempotency-Key": "k"}
    action = refund(token=secret) | {"secret": ["token"]}
    asked = (await ask(rig, action, message=f"With {secret}", headers=once)).body
    assert asked["action"] != (await ask(rig, action, key="cat")).body["action"]
    assert (await ask(rig, refund(token=secret, url=f"x?{secret}") | {"secret": ["token"]})).status == 400
    await decide(rig)
    await rig.start(signing_keys=["a-newer-signing-key-for-tests", *rig.config["signing_keys"]])

    assert (await ask(rig, action, message=f"With {secret}", headers=once)).body["id"] == asked["id"]
    guesses = (refund(token=secret + "x"), asked["action"], action)
    assert [(await claim(rig, asked["id"], each)).status for each in guesses] == [409, 409, 200]
    stored = [await rig.rows(select(table)) for table in tables.metadata.tables.values()]
    assert "hunter2" not in f"{stored} {await shown(rig)} {asked}"


@pytest.mark.parametrize("name", ["{{ x }}: [a] #b", '退款 "1" \\', "null"])
async def test_any_name_or_argument_stays_text(lite, name):
    await lite.start()
    action = {"name": name, "arguments": {name: "⟦x⟧ ${{ inputs }}\0", "size": 2**70, "": [{}]}}

    asked = await ask(lite, action, title=f"# {name}\n*x*", editable=[name])

    assert (asked.body["action"], asked.body["title"]) == (action, f"# {name} *x*")
    assert (await claim(lite, await decide(lite), action)).status == 200


async def test_a_wrong_question_is_refused_with_its_fix(lite):
    await lite.start(workflow("- {name: act, type: claim}"))
    for action, more, says in [
        (REFUND | {"secrets": ["cents"]}, {}, "action.secrets"),
        (REFUND | {"secret": ["cent"]}, {}, "not one of the arguments"),
        (REFUND, {"editable": ["cent"]}, "not one of the arguments"),
        (REFUND | {"secret": ["cents"]}, {"editable": ["cents"]}, "could not see it"),
        ({"name": "a\nb"}, {}, "one line"),
        (REFUND, {"timeout": 5}, "such as 30s"),
    ]:
        answer = await ask(lite, action, **more)
        assert (answer.status, says in answer.body["message"]) == (400, True), answer.body
    assert "no step type `claim`" in lite.engine.config.workflows["test"].errors[0].message


async def test_a_long_poll_is_answered_when_the_gateway_stops(lite):
    await lite.start()
    approval = (await ask(lite)).body["id"]
    poll = asyncio.create_task(lite.call("GET", f"/api/approvals/{approval}?wait=60"))
    for _ in range(2):  # by the time that later calls are answered, the poll has arrived
        await lite.call("GET", f"/api/approvals/{approval}")
    assert not poll.done()

    await lite.stop()

    assert (await poll).body["status"] == "pending"


async def test_a_map_cannot_be_claimed_in_place_of_the_large_integer_that_it_spells(lite):
    await lite.start()
    approved = {"name": "pay", "arguments": {"account": 2**60}}
    approval = (await ask(lite, approved)).body["id"]
    await decide(lite)

    async def claim(account):
        body = {"action": approved | {"arguments": {"account": account}}}
        return (await lite.call("POST", f"/api/approvals/{approval}/claim", body)).status

    assert [await claim({"$integer": str(2**60)}), await claim(2**60)] == [409, 200]
