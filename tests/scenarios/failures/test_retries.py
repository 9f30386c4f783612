"""What each kind of answer means, and when a write is sent again."""

import pytest

from tests.scenarios.failures.kit import cancel, open_cases, outcome_of, reconcile, rested
from tests.support.flows import flow, post, written
from tests.support.receiver import LOSE_REPLY


async def test_retry_after_and_the_bound_hold_across_a_restart_under_one_key(rig):
    rig.other.answer("/act", (429, {}, {"Retry-After": "1000"}), 503)
    await rig.start(flow(post("act", extra="on-failure: {retry: {max-attempts: 2, delay: 1s}}")))
    run = await rig.run()
    await rig.settle()
    await rig.start()
    await rig.pass_time(900)
    assert written(rig) == ["/act"]

    assert ((await rested(rig, run))["outcome"], written(rig)) == ("failed", ["/act"] * 3)
    assert len({each.headers["Idempotency-Key"] for each in rig.other.writes}) == 1


async def test_backoff_grows_up_to_its_longest_delay(lite):
    lite.other.answer("/act", 503)
    retry = "{max-attempts: 4, delay: 100s, strategy: exponential, max-delay: 300s}"
    await lite.start(flow(post("act", extra=f"on-failure: {{retry: {retry}}}")))
    await lite.run()
    for sent, wait in enumerate((100, 200, 300, 300), start=1):
        await lite.pass_time(wait - 50)
        assert len(written(lite)) == sent
        await lite.pass_time(50)
        assert len(written(lite)) == sent + 1


@pytest.mark.parametrize(
    ("replies", "sent"), [((429, 429, 200), 3), ((429, 503, 200), 2), ((400, 200), 1), ((LOSE_REPLY, 200), 1)]
)
async def test_a_retry_condition_also_binds_a_write_that_was_found_absent(lite, replies, sent):
    lite.other.answer("/act", *replies)
    lite.other.answer("/status", 404)
    retry = "on-failure: {retry: {max-attempts: 5, condition: 'error.details.status: 429'}}"
    execution = await outcome_of(lite, flow(post("act", extra=f"{retry}, {reconcile()}")))

    assert (len(written(lite)), execution["outcome"]) == (sent, "succeeded" if sent == 3 else "failed")


@pytest.mark.parametrize(("reply", "sent"), [(400, ["/act", "/other", "/next"]), (500, ["/act"])])
async def test_fallback_and_continue_pass_a_refusal_but_never_an_unknown_write(lite, reply, sent):
    lite.other.answer("/act", reply)
    handling = f"on-failure: {{retry: {{max-attempts: 3}}, continue: true, fallback: [{post('other')[2:]}]}}"
    await outcome_of(lite, flow(post("act", extra=handling), post("next")))

    assert (written(lite), len(await open_cases(lite))) == (sent, int(reply == 500))


@pytest.mark.parametrize(
    ("effect", "replies", "outcome", "sent"),
    [
        ("succeeded-when: 'response.status: 409'", [409], "succeeded", 1),
        ("succeeded-when: 'response.data.state: done'", [{"state": "maybe"}], None, 1),
        ("refused-when: 'response.data.ok: false'", [{"ok": False}], "failed", 1),
        ("refused-when: 'response.status: 500'", [500], "failed", 1),
        ("on-unknown: resend", [LOSE_REPLY, 200], "succeeded", 2),
        ("on-unknown: resend", [LOSE_REPLY, 400], None, 2),
        ("on-unknown: move-on", [LOSE_REPLY], "succeeded", 1),
        ("read-only: true", [500, 200], "succeeded", 2),
    ],
)
async def test_effect_overrides_what_an_answer_means(lite, effect, replies, outcome, sent):
    lite.other.answer("/act", *replies)
    execution = await outcome_of(lite, flow(post("act", extra=f"effect: {{{effect}}}")))

    assert (execution["outcome"], len(written(lite))) == (outcome, sent)
    assert len(await open_cases(lite)) == (outcome is None)


async def test_a_write_found_absent_after_its_run_was_cancelled_is_not_sent_again(lite):
    lite.other.answer("/act", LOSE_REPLY, 200)
    lite.other.answer("/status", 404)
    await lite.start(flow(post("act", extra=reconcile(extra="retry: {max-attempts: 1, delay: 100s}"))))
    run = await lite.run()
    await lite.settle()
    await cancel(lite, run)

    assert ((await rested(lite, run))["operations"][0]["status"], written(lite)) == ("cancelled", ["/act"])


async def test_a_write_that_lands_after_a_first_absent_is_not_sent_again(lite):
    lite.other.answer("/act", LOSE_REPLY)
    lite.other.answer("/status", 404, {"state": "done"})
    execution = await outcome_of(lite, flow(post("act", extra=reconcile())))

    assert (execution["outcome"], written(lite)) == ("succeeded", ["/act"])


async def test_a_lookup_gives_up_when_its_retry_condition_says_so(lite):
    lite.other.answer("/act", LOSE_REPLY)
    lite.other.answer("/status", 503, 403)
    retry = "retry: {max-attempts: 9, condition: 'error.details.status: 503'}"
    await outcome_of(lite, flow(post("act", extra=reconcile(extra=retry))))

    assert (len(lite.other.received), len(await open_cases(lite))) == (3, 1)


@pytest.mark.parametrize("path", ["/jobs/{{ operation.receipt.data.id }}", "/jobs/?id={{ operation.receipt.data.id }}"])
async def test_a_lookup_with_its_id_missing_is_no_proof_of_absence(lite, path):
    lite.other.answer("/act", LOSE_REPLY, 200)
    lite.other.answer("/jobs/", 404)
    await outcome_of(lite, flow(post("act", extra=reconcile(path))))

    assert ([each.path for each in lite.other.received], len(await open_cases(lite))) == (["/act"], 1)


@pytest.mark.parametrize(
    "address",
    [
        "path: '/items/{{ steps.make.output.data.id }}'",
        "path: /items, query: {id: '{{ steps.make.output.data.id }}'}",
        "path: /items, query: {id: '${{ steps.make.output.data.id }}'}",
    ],
)
async def test_a_write_with_its_id_missing_never_addresses_the_collection(lite, address):
    delete = f"- {{name: drop, type: http, connector-id: other, with: {{method: DELETE, {address}}}}}"
    execution = await outcome_of(lite, flow(post("make"), delete))

    assert (execution["outcome"], written(lite)) == ("failed", ["/make"])
