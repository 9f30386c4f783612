"""Above someone's approval limit, their yes does not count."""

import json

from tests.scenarios.amounts.kit import DOLLARS, GATE, INPUTS, PAY, PAY_STEP, approved, claim, opened, paying, vote
from tests.scenarios.config.edits import lift, pause, reload
from tests.scenarios.console.kit import signed_in
from tests.scenarios.direct.kit import pending, state_of
from tests.scenarios.integrations.kit import send, signed
from tests.scenarios.integrations.test_signed_answers import TRUSTED
from tests.support.flows import flow, written

ANN_TO_500 = paying(approval_limits={"ann": 500})
CLERKS_TO_500 = paying(approval_limits={"role:clerk": 500})
OWN_CARDS = ["slack:approvers", "wecom:approvers"]


async def refusals(rig):
    return [entry["reason"] for entry in await rig.audit("decision.refused")]


async def delegate(rig, grantor, to):
    assert (await rig.call("POST", "/api/delegations", {"delegate": to, "for": "1d"}, key=grantor)).status == 201


def labels(wecom_card):
    return [button["text"] for button in wecom_card.card["button_list"]]


async def test_a_yes_counts_up_to_the_limit_itself(lite):
    await lite.start(policies=ANN_TO_500)

    assert (await vote(lite, await opened(lite, 500), "ann")).status == 200
    assert (await vote(lite, await opened(lite, 500.01), "ann")).status == 403


async def test_a_yes_above_the_limit_counts_by_no_route(lite):
    await lite.start(policies=ANN_TO_500)
    approval = await opened(lite, 501)
    browser = await signed_in(lite, "ann")
    fingerprint = approval["fingerprint"]
    decision = {"requestId": approval["id"], "fingerprint": fingerprint, "approved": True}

    await lite.slack.tap("U0ANN", await lite.slack_card(), "approve")
    by_api = await vote(lite, approval, "ann")
    in_batch = await lite.call("POST", "/api/requests/decide", {"decisions": [decision]}, key="ann")
    page = await browser.post(f"/requests/{approval['id']}/decide", choice="approve", fingerprint=fingerprint)

    told = [(await lite.whisper("U0ANN")).visible_text, by_api.body["message"], json.dumps(in_batch.body), page.words]
    assert all("above your approval limit" in each for each in told)
    assert await refusals(lite) == ["over-limit"] * 4
    assert (await state_of(lite, approval["id"]))["status"] == "pending"


async def test_an_outside_system_cannot_assert_a_yes_above_the_limit(lite):
    lite.write_config(**TRUSTED)
    await lite.start(policies=paying(approval_limits={"bob": 500}))
    await opened(lite, 501)

    assert await send(lite, *signed(lite, await pending(lite))) == (403, "over-limit")


async def test_someone_above_their_limit_may_still_reject(lite):
    await lite.start(policies=ANN_TO_500)
    approval = await opened(lite, 501)

    await lite.wecom.tap("Ann", await lite.wecom_card("Ann"), 0)

    assert (await state_of(lite, approval["id"]))["status"] == "rejected"


async def test_nobody_is_offered_an_approve_that_cannot_work(lite):
    await lite.start(policies=paying(approval_limits={"ann": 500}, notify=OWN_CARDS))
    await delegate(lite, "ann", "cat")
    approval = await opened(lite, 501)

    for slack_id, wecom_id, may_approve in [("U0ANN", "Ann", False), ("U0CAT", "Cat", False), ("U0BOB", "Bob", True)]:
        card = await lite.slack_card(slack_id)
        page = await (await signed_in(lite, wecom_id.lower())).get(f"/requests/{approval['id']}")
        offered = [
            '"action_id": "approve"' in json.dumps(card.blocks),
            "同意" in labels(await lite.wecom_card(wecom_id)),
            'value="approve"' in page.text,
            "above your approval limit" not in card.visible_text,
        ]
        assert offered == [may_approve] * 4, slack_id


async def test_a_form_opened_from_a_shared_card_offers_no_approve(lite):
    await lite.start(policies=ANN_TO_500)
    await opened(lite, 501)
    card = await lite.slack_card()

    await lite.slack.tap("U0ANN", card, "respond")

    modal = await lite.slack.until(lambda: lite.slack.modal("U0ANN"))
    (decision,) = [block["element"] for block in modal.blocks if block["block_id"] == "approved"]
    assert [option["text"]["text"] for option in decision["options"]] == ["No"]
    assert '"action_id": "approve"' in json.dumps(card.blocks)


async def test_a_form_above_the_limit_cannot_be_answered(lite):
    form = "- {name: fill, type: waitForInput, with: {message: Why?, schema: {properties: {why: {type: string}}}}}"
    await lite.start(flow(form, PAY_STEP, top=INPUTS), policies=paying(approval_limits={"ann": 5}, notify=OWN_CARDS))
    run = await lite.run(cents=6)

    assert (await lite.resume(run, "ann", why="rent")).status == 403
    assert "someone else must answer it" in (await lite.slack_card("U0ANN")).visible_text


async def test_the_lowest_of_a_persons_limits_wins(lite):
    limits = {"ann": 900, "role:clerk": 500, "bob": 100}
    clerk = {"roles": ["clerk"]}
    await lite.start(policies=paying(approval_limits=limits), people={"ann": clerk, "bob": clerk})

    assert (await vote(lite, await opened(lite, 501), "ann")).status == 403
    assert (await vote(lite, await opened(lite, 101), "bob")).status == 403


async def test_a_delegate_has_the_lower_of_the_two_limits(lite):
    await lite.start(policies=paying(approvers=["ann", "bob"], approval_limits={"ann": 500, "cat": 100}))
    await delegate(lite, "ann", "lina")
    await delegate(lite, "bob", "cat")

    tries = [("lina", 501), ("lina", 500), ("cat", 101), ("cat", 100)]
    statuses = [(await vote(lite, await opened(lite, cents), person)).status for person, cents in tries]

    assert statuses == [403, 200, 403, 200]


async def test_an_escalation_lifts_no_limit(lite):
    escalate = {"after": "1h", "to": ["cat"]}
    await lite.start(policies=paying(escalate=escalate, approval_limits={"cat": 500}))
    approval = await opened(lite, 501)

    await lite.pass_time(3601)

    assert ((await vote(lite, approval, "cat")).status, await refusals(lite)) == (403, ["over-limit"])


async def test_a_request_that_nobody_could_approve_says_so(lite):
    await lite.start(PAY, policies=paying(approvers=["ann"], approval_limits={"ann": 500}, amount_format=DOLLARS))

    approval = await opened(lite, 501)
    execution = await lite.finished(await lite.run(cents=501))

    assert approval["status"] == "cancelled"
    for reason in (approval["reason"], execution["error"]["message"]):
        assert "too few people may approve $5.01, as it is above their limits" in reason


async def test_an_open_request_ends_once_a_new_role_leaves_nobody_to_approve_it(lite):
    policies = paying(approvers=["ann"], approval_limits={"role:clerk": 500})
    await lite.start(policies=policies, people={"cat": {"roles": ["clerk"]}})
    approval = await opened(lite, 501)

    await reload(lite, people={"ann": {"roles": ["clerk"]}})

    assert "above their limits" in (await lite.settled(approval["executionId"]))["error"]["message"]


async def test_the_only_person_whose_limit_serves_a_later_stage_is_kept_for_it(lite):
    stages = [{"approvers": ["bob", "lina"]}, {"approvers": ["ann", "bob"]}]
    await lite.start(policies=paying(approvers=None, stages=stages, approval_limits={"ann": 500}))

    assert (await vote(lite, await opened(lite, 500), "bob")).status == 200
    assert (await vote(lite, await opened(lite, 501), "bob")).status == 403
    assert await refusals(lite) == ["needed-later"]


async def test_a_limit_that_is_lowered_after_the_approval_stops_the_claim(lite):
    await lite.start(policies=ANN_TO_500)
    approval = await approved(lite, 400, "ann")

    await reload(lite, policies=paying(approval_limits={"ann": 300}))

    assert (await claim(lite, approval)).status == 409


async def test_a_role_that_is_gained_after_the_approval_stops_the_write(lite):
    await lite.start(flow(GATE, PAY_STEP, top=INPUTS), policies=CLERKS_TO_500, people={"cat": {"roles": ["clerk"]}})
    await pause(lite)
    run = await lite.run(cents=501)
    await lite.answer(run, "lina")

    await reload(lite, people={"lina": {"roles": ["clerk"]}})
    await lift(lite)

    requests = (await lite.execution(run))["requests"]
    assert ([each["status"] for each in requests], written(lite)) == (["superseded", "pending"], [])


async def test_someone_with_a_limit_cannot_agree_to_loosen_the_policy(lite):
    await lite.start(policies=paying(approval_limits={"bob": 500}))
    await (await signed_in(lite, "ann")).post("/admin/mode", policy="default", mode="auto", reason="faster")
    (opening,) = await lite.audit("request.opened")

    assert (await lite.resume(opening["run"], "bob")).status == 403
    assert (await lite.resume(opening["run"], "lina")).status == 200


async def test_a_second_account_that_is_not_linked_lifts_no_limit(lite):
    policies = paying(approvers=["lina", "slack:U0DAN"], approval_limits={"lina": 500}, notify=["slack:C0OPS"])
    lite.slack.add_user("U0DAN", "Dan")  # who may be Lina, as she is listed with no Slack account
    await lite.start(policies=policies)
    approvals = [await opened(lite, 501)]
    await lite.slack.tap("U0DAN", await lite.slack_card(), "approve")
    approvals.append(await opened(lite, 500))
    await lite.slack.tap("U0DAN", await lite.slack_card(index=1), "approve")
    await lite.settle()

    assert [(await state_of(lite, each["id"]))["status"] for each in approvals] == ["pending", "approved"]
    assert await refusals(lite) == ["unlinked"]
