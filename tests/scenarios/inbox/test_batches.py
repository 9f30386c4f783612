"""Several requests answered together, through the API and in the console."""

import asyncio
import html
import re

import pytest

from tests.scenarios.console.kit import signed_in
from tests.scenarios.inbox.kit import (
    QUIET,
    REFUND,
    WITH_A_FORM,
    asked,
    below_console,
    open_request,
    refund,
    section,
    upload,
    values,
)
from tests.scenarios.revisions.kit import amend, sent_back
from tests.support.files import CSV, PNG
from tests.support.flows import GATE, flow, post, written

FRESH = {"fresh": {"approvers": ["bob"], "signed_in_within": "5m", "notify": []}}
SHORT_NOTE = refund(
    gate="type: waitForInput",
    more=", schema: {properties: {approved: {type: boolean}, reason: {type: string, maxLength: 9}}}",
)


def decision(request, approved=True, **more):
    return {"requestId": request["id"], "fingerprint": request["fingerprint"], "approved": approved} | more


async def decide(rig, *decisions, key="bob"):
    answer = await rig.call("POST", "/api/requests/decide", {"decisions": decisions}, key=key)
    assert answer.status == 200, answer.body
    await rig.settle()
    return answer.body["results"]


def outcomes(results):
    return [(each["recorded"], each["reason"], each["status"]) for each in results]


def refunded(rig):
    return sorted(each.json["order"] for each in rig.other.writes)


def address(*requests):
    return "/batch?" + "&".join(f"id={each['id']}" for each in requests)


async def test_each_decision_has_its_own_result_and_its_own_audit_entry(rig):
    await rig.start(REFUND, policies=QUIET)
    yes, no, changed, closed = [await asked(rig, order=name) for name in ("yes", "no", "changed", "closed")]
    await amend(rig, changed["run"], order="dearer")
    await rig.answer(closed["run"], "ann", approved=False)

    results = await decide(rig, decision(changed), decision(yes, note="Fine"), decision(closed), decision(no, False))

    assert outcomes(results) == [
        (False, "changed", "superseded"),
        (True, "decided", "approved"),
        (False, "closed", "rejected"),
        (True, "decided", "rejected"),
    ]
    assert refunded(rig) == ["yes"]
    assert (await rig.execution(changed["run"]))["status"] == "waiting_for_input"
    (entry,) = await rig.audit("request.approved")
    assert (entry["fingerprint"], entry["reason"]) == (yes["fingerprint"], "Fine")


async def test_another_requests_fingerprint_decides_nothing(lite):
    await lite.start(REFUND, policies=QUIET)
    one, other = await asked(lite), await asked(lite)

    results = await decide(lite, decision(one, fingerprint=other["fingerprint"]))

    assert (outcomes(results), refunded(lite)) == ([(False, "changed", "pending")], [])


async def test_a_batch_sent_twice_at_once_runs_each_action_once(rig):
    await rig.start(REFUND, policies=QUIET)
    batch = [decision(await asked(rig, order=name)) for name in "abc"]

    one, other = await asyncio.gather(decide(rig, *batch), decide(rig, *batch))

    assert outcomes(one) == outcomes(other) == [(True, "decided", "approved")] * 3
    assert (sum(each["repeated"] for each in one + other), refunded(rig)) == (3, ["a", "b", "c"])


async def test_a_no_after_ones_own_yes_is_not_called_recorded(lite):
    await lite.start(REFUND, policies=QUIET)
    request = await asked(lite)

    results = await decide(lite, decision(request), decision(request, False))

    assert outcomes(results) == [(True, "decided", "approved"), (False, "closed", "approved")]


async def test_a_batch_gives_no_right_that_a_single_answer_lacks(lite):
    lite.write_workflows(fresh=refund(policy="fresh"), pair=refund(policy="pair"))
    run = await sent_back(lite, policies=QUIET | FRESH | {"pair": {"approvers": ["ann", "bob"], "quorum": 2}})
    requests = [await asked(lite, key="bob"), await asked(lite, "fresh"), await open_request(lite, run)]
    requests.append(await asked(lite, "pair"))

    results = await decide(lite, *map(decision, requests))

    assert [each["reason"] for each in results] == ["requester", "sign-in-again", "being-revised", "counted"]
    assert ({each["status"] for each in results}, lite.other.writes) == ({"pending"}, [])


async def test_a_request_with_a_form_can_be_rejected_but_not_approved_with_its_defaults(lite):
    await lite.start(WITH_A_FORM, policies=QUIET)
    request = await asked(lite)

    results = await decide(lite, decision(request), decision(request, False))

    assert outcomes(results) == [(False, "needs-form", "pending"), (True, "decided", "rejected")]


async def test_someone_elses_request_looks_like_one_that_does_not_exist(lite):
    await lite.start(REFUND, policies=QUIET)
    request = await asked(lite, order="private")

    real, unreal = await decide(lite, decision(request), decision(request, requestId="req_0"), key="cat")
    page = await (await signed_in(lite, "cat")).get(address(request))

    assert real | {"requestId": "req_0"} == unreal
    assert ("private" in page.text, "No request is selected" in page.words) == (False, True)


@pytest.mark.parametrize(
    ("fault", "count"),
    [({"fingerprint": None}, 1), ({"approved": "true"}, 1), ({"requestId": "\x00"}, 1), ({"input": {}}, 1), ({}, 100)],
)
async def test_a_malformed_or_oversized_batch_is_refused_whole(lite, fault, count):
    await lite.start(REFUND, policies=QUIET)
    sound = decision(await asked(lite))
    faulty = {name: value for name, value in (sound | fault).items() if value is not None}

    answer = await lite.call("POST", "/api/requests/decide", {"decisions": [sound] + [faulty] * count}, key="bob")

    assert (answer.status, await lite.audit("request.approved")) == (400, [])


async def test_what_is_common_is_shown_once_and_what_differs_in_each_row(lite):
    await lite.start(REFUND, policies=QUIET)
    requests = [await asked(lite, order=name) for name in ("A-17", "B-23")]

    page = await (await signed_in(lite, "bob")).get(address(*requests))

    common, rows = section(page, "common"), section(page, "ready")
    assert [each in common for each in ("currency EUR", "parcel was lost", "undone", "A-17")] == [True] * 3 + [False]
    assert [each in rows for each in ("order A-17", "order B-23", "currency EUR", "parcel")] == [True] * 2 + [False] * 2


async def test_a_file_is_common_only_if_its_bytes_are(lite):
    await lite.start(REFUND, policies=QUIET)
    one, twin, other = [await asked(lite, photo=await upload(lite, "proof.png", each)) for each in (PNG, PNG, CSV)]
    bob = await signed_in(lite, "bob")

    def downloads(page, name):
        markup = re.search(rf'<section id="{name}".*?</section>', page.text, re.DOTALL)[0]
        return re.findall(r'href="/console/requests/(\w+)/files/', markup)

    alike, unlike = await bob.get(address(one, twin)), await bob.get(address(one, other))

    assert (downloads(alike, "common"), downloads(alike, "ready")) == ([one["id"]], [])
    assert (downloads(unlike, "common"), downloads(unlike, "ready")) == ([], [one["id"], other["id"]])


async def test_the_ticked_requests_are_decided_and_one_that_changed_says_so(rig):
    await rig.start(REFUND, policies=QUIET)
    requests = [await asked(rig, order=name) for name in ("yes", "changed", "unticked")]
    bob = await signed_in(rig, "bob")
    path = below_console(await bob.get("/batch?top=1"))
    picks = values(await bob.get(path), "pick")
    await amend(rig, requests[1]["run"], order="dearer")

    for _ in range(2):
        assert below_console(await bob.post(path, choice="approve", pick=picks[:2], note="已核对")) == path
    await rig.settle()
    page = await bob.get(path)

    assert (refunded(rig), " checked>" in page.text) == (["yes"], False)
    assert "1 answered by you · 1 to decide · 1 left open" in page.words
    assert ("has changed" in section(page, "left-open"), "已核对" in section(page, "answered")) == (True, True)
    assert (await open_request(rig, requests[1]["run"]))["id"] in page.text


async def test_what_cannot_be_answered_here_is_left_open_with_its_reason(lite):
    lite.write_workflows(form=WITH_A_FORM, fresh=refund(policy="fresh"))
    await lite.start(REFUND, policies=QUIET | FRESH)
    requests = [await asked(lite, "form"), await asked(lite, "fresh"), await asked(lite, why="word " * 5000)]
    bob = await signed_in(lite, "bob")
    await lite.pass_time(600)

    page = await bob.get(address(*requests))

    reasons = ("form to fill in", "recent sign-in", "Too long to compare")
    assert [each in section(page, "left-open") for each in reasons] == [True] * 3
    assert 'value="approve"' not in page.text
    again = html.unescape(re.search(r'href="/console(/sign-in\?[^"]*again[^"]*)"', page.text)[1])
    assert values(await bob.get(again), "next") == [address(*requests)]


async def test_a_note_that_one_request_refuses_is_kept_with_the_reason(lite):
    lite.write_workflows(short=SHORT_NOTE)
    await lite.start(REFUND, policies=QUIET)
    path = address(await asked(lite, order="plain"), await asked(lite, "short"))
    bob = await signed_in(lite, "bob")

    page = await bob.post(path, choice="approve", pick=values(await bob.get(path), "pick"), note="Checked twice")
    await lite.settle()

    assert (page.status, refunded(lite)) == (400, ["plain"])
    assert ("at most 9" in section(page, "ready"), "Checked twice</textarea>" in page.text) == (True, True)


async def test_a_request_with_a_form_or_a_long_text_can_be_rejected_in_the_console(lite):
    lite.write_workflows(form=WITH_A_FORM, fresh=refund(policy="fresh"))
    await lite.start(REFUND, policies=QUIET | FRESH)
    requests = [await asked(lite, "form"), await asked(lite, why="word " * 5000), await asked(lite, "fresh")]
    bob = await signed_in(lite, "bob")
    await lite.pass_time(600)
    page = await bob.get(address(*requests))
    picks = values(page, "pick")
    assert ([each.split()[0] for each in picks], " checked>" in page.text) == ([r["id"] for r in requests[:2]], False)

    below_console(await bob.post(address(*requests), choice="reject", pick=picks, note="Not ours"))

    assert [(await lite.settled(each["run"]))["outcome"] for each in requests] == ["rejected", "rejected", None]


async def test_a_no_is_offered_for_a_long_request_only_with_all_that_it_would_send(lite):
    notice = post("notice", '{text: "{{ inputs.no }}"}', "if: 'steps.review.output.approved: false'")
    inputs = "inputs: [{name: yes_, type: string}, {name: 'no', type: string}]"
    await lite.start(flow(GATE, post("act", '{text: "{{ inputs.yes_ }}"}'), notice, top=inputs), policies=QUIET)
    short, long = [await asked(lite, yes_="word " * 5000, no=text) for text in ("So sorry", "sorry " * 5000)]
    bob = await signed_in(lite, "bob")

    page = await bob.get(address(short, long))

    assert [each.split()[0] for each in values(page, "pick")] == [short["id"]]
    assert "If rejected, 1. text So sorry" in section(page, "left-open")
    await bob.post(address(short, long), choice="reject", pick=values(page, "pick"))
    await lite.settle()
    assert written(lite) == ["/notice"]


@pytest.mark.parametrize(
    "call",
    [
        'connector-id: other, with: {method: POST, path: /pay, headers: {X-Account: "{{ inputs.to }}"}}',
        'connector-id: other, with: {method: POST, path: /pay, body: {to: "{{ inputs.order }}"},'
        ' headers: {X-Account: "{{ inputs.to }}"}}',
    ],
    ids=["nothing else differs", "an argument differs too"],
)
async def test_a_difference_in_a_detail_is_not_folded_away(lite, call):
    inputs = "inputs: [{name: to, type: string}, {name: order, type: string}]"
    await lite.start(flow(GATE, f"- {{name: pay, type: http, {call}}}", top=inputs), policies=QUIET)
    requests = [await asked(lite, to=to, order=order) for to, order in (("ours", "A"), ("theirs", "B"))]

    page = await (await signed_in(lite, "bob")).get(address(*requests))

    unfolded = re.sub(r"<details>.*?</details>", "", page.text, flags=re.DOTALL)
    assert ("theirs" in unfolded, "Exactly as above" in unfolded) == (True, False)
