"""A fault between the parts of a report neither repeats nor loses one in silence."""

import pytest

from tests.scenarios.backup.kit import back_up, lift, pause, restore
from tests.scenarios.chat_send import kit
from tests.scenarios.chat_send.kit import ALL_IN_GROUP, ALL_IN_SLACK, GATE, approve, published, send, start
from tests.scenarios.failures.kit import cancel, crash, obeyed, open_cases, rested, the_case
from tests.support.files import REPORT


def after(faults, method, passing, kind, **options):
    """Let so many calls through, and spoil the next."""
    if passing:
        faults.add(method, "hold", passing).release()
    return faults.add(method, kind, **options)


async def ask(rig, **options):
    """With the card already posted, so that faults meet the report."""
    run = await kit.ask_for_everything(rig, **options)
    await rig.settle()
    return run


def everything_arrived_once(rig):
    return (kit.in_slack(rig), kit.in_group(rig)) == (ALL_IN_SLACK, ALL_IN_GROUP)


async def test_a_report_resumes_after_a_passing_fault_at_every_kind_of_part(rig):
    run = await ask(rig)
    faults = [
        after(rig.slack.faults, "chat.postMessage", 1, "http", status=429, retry_after=3),
        rig.slack.faults.add("files.getUploadURLExternal", "lose-reply"),
        rig.slack.faults.add("upload", "http", status=502),
        after(rig.slack.faults, "files.completeUploadExternal", 1, "error", code="service_unavailable"),
        after(rig.wecom.faults, "webhook/send", 1, "error", code=45009),
        after(rig.wecom.faults, "webhook/send", 2, "http", status=503),
        rig.wecom.faults.add("webhook/upload_media", "lose-reply"),
    ]

    assert (await published(rig, run))["outcome"] == "succeeded"
    assert all(fault.hits for fault in faults)
    assert everything_arrived_once(rig)


@pytest.mark.parametrize(
    ("method", "passing", "kind"),
    [
        ("chat.postMessage", 0, "lose-reply"),
        ("chat.postMessage", 1, "drop"),
        ("files.completeUploadExternal", 0, "lose-reply"),
    ],
)
async def test_slack_is_searched_for_a_part_whose_answer_was_lost(rig, method, passing, kind):
    run = await ask(rig)
    fault = after(rig.slack.faults, method, passing, kind)

    assert (await published(rig, run))["outcome"] == "succeeded"
    assert fault.hits
    assert everything_arrived_once(rig)


async def test_a_slack_file_that_cannot_be_found_goes_to_an_operator(lite):
    run = await ask(lite)
    lite.slack.faults.add("files.completeUploadExternal", "drop")
    await approve(lite, run)

    await obeyed(lite, await the_case(lite), "retry", reason="it is not in the thread")
    assert everything_arrived_once(lite)


async def test_a_lost_answer_from_wecom_goes_to_an_operator_while_slack_gets_the_rest(rig):
    run = await ask(rig)
    after(rig.wecom.faults, "webhook/send", 1, "lose-reply")
    await approve(rig, run)

    case = await the_case(rig)
    assert (kit.in_slack(rig), kit.in_group(rig)) == (ALL_IN_SLACK, ["markdown_v2", "image"])
    assert await kit.shown_states(rig, run) == {"slack:C0ALL": "succeeded", "connector:group": "unknown"}

    ended = await obeyed(rig, case, "resolve", outcome="succeeded", evidence="it is in the group")
    assert ended["outcome"] == "succeeded"
    assert everything_arrived_once(rig)


async def test_a_crash_during_a_part_repeats_nothing(rig):
    run = await ask(rig)
    in_slack = after(rig.slack.faults, "chat.postMessage", 1, "hold")
    in_upload = rig.wecom.faults.add("webhook/upload_media", "hold")
    await approve(rig, run)
    await in_slack.reached()
    await in_upload.reached()

    await crash(rig)

    assert (await rested(rig, run))["outcome"] == "succeeded"
    assert everything_arrived_once(rig)


async def test_one_destination_that_refuses_takes_nothing_from_the_other(rig):
    run = await ask(rig)
    after(rig.slack.faults, "files.getUploadURLExternal", 1, "error", code="storage_limit_reached")

    ended = await published(rig, run)

    assert kit.in_group(rig) == ALL_IN_GROUP
    assert kit.in_slack(rig) == ["text", "> chart.png", "text"]
    assert ended["outcome"] == "failed"
    for fact in ("slack:C0ALL", "storage_limit_reached", "part 4 of 5", "did reach connector:group"):
        assert fact in ended["error"]["message"]


async def test_a_held_part_is_retried_from_where_it_stopped(lite):
    run = await ask(lite, step={"on-failure": {"hold": True}})
    after(lite.wecom.faults, "webhook/send", 2, "error", code=93000)
    await approve(lite, run)

    assert (await obeyed(lite, await the_case(lite), "retry"))["outcome"] == "succeeded"
    assert everything_arrived_once(lite)


async def test_a_retry_after_a_migration_does_not_begin_the_report_again(lite):
    run = await ask(lite, step={"on-failure": {"hold": True}})
    after(lite.wecom.faults, "webhook/send", 2, "error", code=93000)
    await approve(lite, run)
    case = await the_case(lite)
    await lite.start((lite.folder / "workflows/test.yaml").read_text() + "\n# edited")
    await obeyed(lite, case, "migrate")

    assert (await obeyed(lite, case, "retry"))["outcome"] == "succeeded"
    assert everything_arrived_once(lite)


async def test_a_skipped_part_ends_its_destination(lite):
    run = await ask(lite, step={"on-failure": {"hold": True}})
    lite.wecom.faults.add("webhook/send", "error", code=93000)
    await approve(lite, run)

    ended = await obeyed(lite, await the_case(lite), "skip", person="ann", reason="the group is gone")
    assert (kit.in_slack(lite), kit.in_group(lite)) == (ALL_IN_SLACK, [])
    assert ended["stepExecutions"][-1]["status"] == "skipped"


@pytest.mark.parametrize(
    ("to", "method", "place"), [("slack:C0ALL", "chat.postMessage", "C0ALL"), ("connector:hook", "webhook", "C0HOOK")]
)
async def test_blocks_that_slack_refuses_go_as_plain_text(lite, to, method, place):
    await start(lite, GATE, send(to))
    run = await lite.run(draft=REPORT)
    await lite.settle()
    lite.slack.faults.add(method, "error", code="invalid_blocks")

    assert (await published(lite, run))["outcome"] == "succeeded"
    plain, _ = lite.slack.messages(place)
    assert not {"table", "rich_text"} & {block["type"] for block in plain.blocks}
    assert all(word in plain.visible_text for word in ("Orchard", "99.91%", "李子", "-3%"))


async def test_a_member_whom_wecom_leaves_out_is_no_success(lite):
    lite.other.answer("/gettoken", {"errcode": 0, "access_token": "token", "expires_in": 7200})
    lite.other.answer("/message/send", {"errcode": 0, "unlicenseduser": "lina"})
    await start(lite, send("wecom:LiNa", markdown="Done."), wecom={"api_url": lite.other.url})

    assert "left the recipient out" in (await rested(lite, await lite.run()))["error"]["message"]


async def test_a_revoked_wecom_token_is_renewed_between_parts(lite):
    await start(lite, GATE, send("wecom:LiNa"))
    await published(lite, await lite.run())
    run = await lite.run()
    lite.wecom.faults.add("message/send", "error", code=42001)

    assert (await published(lite, run))["outcome"] == "succeeded"
    assert len(lite.wecom.inbox("LiNa")) == 2


async def test_a_pause_stops_a_report_between_its_parts(lite):
    run = await ask(lite)
    held = lite.wecom.faults.add("webhook/send", "hold")
    await approve(lite, run)
    await held.reached()
    await pause(lite)
    held.release()
    await lite.settle()
    assert kit.in_group(lite) == ["markdown_v2"]
    assert (await kit.shown_states(lite, run))["connector:group"] == "partial"

    await lift(lite)
    assert everything_arrived_once(lite)


async def test_a_cancelled_report_says_that_it_was_partly_sent(lite):
    run = await ask(lite)
    held = lite.wecom.faults.add("webhook/send", "hold")
    await approve(lite, run)
    await held.reached()
    await cancel(lite, run)
    held.release()

    assert (await rested(lite, run))["outcome"] == "cancelled"
    assert kit.in_group(lite) == ["markdown_v2"]
    assert (await kit.shown_states(lite, run))["connector:group"] == "partial"


async def test_a_restored_run_repeats_no_part_that_the_original_went_on_to_send(lite):
    await start(lite, GATE, send("slack:C0ALL", mention="all"))
    run = await lite.run(draft=REPORT)
    await pause(lite)
    await approve(lite, run)
    await lite.settle()
    backup = await back_up(lite)
    await lift(lite)
    await lite.pass_time(900)

    await restore(lite, backup)
    await lift(lite)

    assert (await rested(lite, run))["outcome"] == "succeeded"
    assert (kit.in_slack(lite), await open_cases(lite)) == (["text", "text", "mention"], [])
