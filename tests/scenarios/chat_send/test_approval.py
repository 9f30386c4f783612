"""A report is a write like any other: what is sent is what was shown, where it was shown to go."""

import pytest
from sqlalchemy import select, update

from nodgate_engine import proofs
from nodgate_engine.runs import records
from nodgate_engine.store import tables
from nodgate_engine.uploads.records import CHUNK
from tests.scenarios.backup.kit import lift, pause
from tests.scenarios.chat_send import kit
from tests.scenarios.chat_send.kit import FILES, GATE, approve, published, send, start, upload
from tests.scenarios.failures.kit import rested
from tests.support.files import CSV, PNG


def files_shown(rig):
    in_slack = [file for message in rig.slack.messages("C0ALL") for reply in message.replies for file in reply.files]
    return in_slack + [each.media for each in (*rig.wecom.group(), *rig.wecom.inbox("LiNa")) if each.media]


async def test_a_no_sends_nothing(lite):
    run = await kit.ask_for_everything(lite)

    assert (await lite.answer(run, approved=False))["outcome"] == "rejected"
    assert (kit.in_slack(lite), kit.in_group(lite)) == ([], [])


@pytest.mark.parametrize("content", [PNG, CSV * 20_000], ids=["an image", "several chunks"])
async def test_a_file_whose_stored_bytes_were_altered_is_never_sent(rig, content):
    await start(rig, GATE, send([*kit.BOTH, "wecom:LiNa"], files=FILES))
    run = await rig.run(chart=await upload(rig, "chart", content))
    await pause(rig)
    await approve(rig, run)
    chunks = tables.file_chunks
    altered = content[:CHUNK][:-1] + b"!"
    await rig.engine.store.write(lambda tx: tx.execute(update(chunks).where(chunks.c.position == 0), content=altered))
    await lift(rig)

    ended = await rig.execution(run)
    assert ended["outcome"] == "failed"
    assert ended["error"]["message"].count("was changed or removed") == 3
    assert (kit.in_slack(rig), kit.in_group(rig), rig.wecom.inbox("LiNa")) == ([], [], [])


async def test_a_file_that_is_altered_once_its_report_has_begun_is_not_sent_either(lite):
    await start(lite, GATE, send("connector:group", files=FILES))
    run = await lite.run(chart=await upload(lite, "chart.png", PNG))
    held = lite.wecom.faults.add("webhook/send", "hold")
    await approve(lite, run)
    await held.reached()
    await lite.engine.store.write(lambda tx: tx.execute(update(tables.file_chunks), content=PNG[:-1] + b"!"))
    held.release()

    assert "was changed or removed" in (await rested(lite, run))["error"]["message"]
    assert kit.in_group(lite) == ["markdown_v2"]


async def test_a_report_that_leaves_with_its_approval_has_its_files_checked_too(lite):
    await start(lite, GATE, send("slack:C0ALL", files=FILES))
    run = await lite.run(chart=await upload(lite, "chart.png", PNG))
    await lite.settle()
    await lite.engine.store.write(lambda tx: tx.execute(update(tables.file_chunks), content=PNG[:-1] + b"!"))

    assert (await published(lite, run))["outcome"] == "failed"
    assert kit.in_slack(lite) == []


async def test_a_file_that_was_swapped_after_the_approval_is_asked_for_again(rig):
    await start(rig, GATE, {"name": "later", "type": "wait", "with": {"duration": "1h"}}, send(files=FILES))
    run = await rig.run(table=await upload(rig, "t.csv", CSV))
    other = await rig.run(table=await upload(rig, "t.csv", CSV + b"Plums,0\r\n"))
    await rig.answer(run)

    def swap(tx):
        swapped = records.lock(tx, run)
        swapped.checkpoint.inputs = records.load(tx, other).checkpoint.inputs
        records.save(tx, swapped)

    await rig.engine.store.write(swap)
    await rig.pass_time(3601)

    assert (await rig.execution(run))["status"] == "waiting_for_input"
    assert (kit.in_slack(rig), kit.in_group(rig)) == ([], [])


async def test_a_file_that_the_caller_swaps_voids_the_first_request(lite):
    await start(lite, GATE, send(files=FILES))
    run = await lite.run(table=await upload(lite, "t.csv", CSV))
    first = (await lite.settled(run))["requestId"]
    revised = CSV + b"Plums,0\r\n"
    body = {"inputs": {"table": await upload(lite, "t.csv", revised)}}
    assert (await lite.call("POST", f"/api/workflows/executions/{run}/amend", body)).status == 200

    assert (await lite.resume(run, extra={"requestId": first})).status == 409
    await published(lite, run)
    assert [file.content for file in files_shown(lite)] == [revised] * 2


async def test_a_moved_webhook_is_asked_for_again_without_repeating_the_other_destination(rig):
    await start(rig, GATE, send())
    run = await rig.run()
    await rig.start(connectors={"group": {"url": rig.wecom.webhook_url("elsewhere")}})

    assert (await published(rig, run))["status"] == "waiting_for_input"
    assert (kit.in_slack(rig), rig.wecom.group("elsewhere")) == (["text"], [])
    assert [action.where for action in (await kit.latest_request(rig, run)).intent.actions] == ["connector:group"]

    assert (await published(rig, run))["outcome"] == "succeeded"
    assert (kit.in_slack(rig), len(rig.wecom.group("elsewhere"))) == (["text"], 1)
    assert await kit.shown_states(rig, run) == {"connector:group": "succeeded"}


async def test_an_approval_that_grew_too_old_sends_nothing_until_it_is_renewed(lite):
    run = await kit.ask_for_everything(lite, policies={"default": {"valid_for": "1h"}})
    await pause(lite)
    await approve(lite, run)
    await lite.pass_time(3601)
    await lift(lite)
    assert (kit.in_slack(lite), kit.in_group(lite)) == ([], [])

    await published(lite, run)
    assert (kit.in_slack(lite), kit.in_group(lite)) == (kit.ALL_IN_SLACK, kit.ALL_IN_GROUP)
    assert await kit.shown_states(lite, run) == dict.fromkeys(kit.BOTH, "succeeded")


async def test_a_part_that_was_altered_in_the_first_operation_is_not_sent(lite):
    await start(lite, GATE, send("connector:group", files=FILES, mention="ann"))
    run = await lite.run(table=await upload(lite, "t.csv", CSV))
    held = lite.wecom.faults.add("webhook/upload_media", "hold")
    await approve(lite, run)
    await held.reached()
    first, _ = await lite.rows(select(tables.operations).order_by(tables.operations.c.id))
    first["plan"]["call"]["parts"][-1]["message"]["text"]["mentioned_list"] = ["@all"]
    edit = update(tables.operations).where(tables.operations.c.id == first["id"]).values(plan=first["plan"])
    await lite.engine.store.write(lambda tx: tx.execute(edit))
    held.release()

    assert "altered in the database" in (await rested(lite, run))["error"]["message"]
    assert kit.in_group(lite) == ["markdown_v2", "file"]


async def test_the_rest_of_a_report_does_not_follow_a_webhook_that_has_moved(lite):
    await start(lite, GATE, send("connector:group", mention="all"))
    run = await lite.run()
    lite.wecom.faults.add("webhook/send", "hold").release()
    lite.wecom.faults.add("webhook/send", "error", code=45009)
    await lite.answer(run)
    await lite.start(connectors={"group": {"url": lite.wecom.webhook_url("elsewhere")}})

    assert "has changed" in (await rested(lite, run))["error"]["message"]
    assert (kit.in_group(lite), lite.wecom.group("elsewhere")) == (["markdown_v2"], [])


@pytest.mark.parametrize(
    ("step", "change"),
    [
        (send("slack:C0ALL", mention="cat"), {"people": {"cat": {"slack": "U0EVE"}}}),
        (send("wecom:LiNa"), {"wecom": {"agent_id": 1000099}}),
    ],
    ids=["the mentioned account", "the sending app"],
)
async def test_people_are_asked_again_after_a_change_to(lite, step, change):
    await start(lite, GATE, step)
    run = await lite.run()
    await lite.start(**change)

    assert (await published(lite, run))["status"] == "waiting_for_input"
    assert (kit.in_slack(lite), lite.wecom.inbox("LiNa")) == ([], [])


async def test_with_no_gate_only_a_destination_that_allows_it_gets_the_report(lite):
    await start(lite, send("${{ inputs.other.to }}"), connectors={"group": {"unapproved_writes": True}})

    ended = await rested(lite, await lite.run(other={"to": [*kit.BOTH, "wecom:LiNa", "connector:hook"]}))

    assert ended["error"]["message"].count("no gate covers") == 3
    assert (kit.in_group(lite), kit.in_slack(lite), lite.wecom.inbox("LiNa")) == (["markdown_v2"], [], [])


async def test_the_authors_own_notice_needs_no_gate_through_an_app(lite):
    await start(lite, send(["slack:C0ALL", "wecom:LiNa"], markdown="Run {{ execution.id }} has begun."))

    assert (await rested(lite, await lite.run()))["outcome"] == "succeeded"


async def test_a_report_that_a_no_chooses_is_sent_whole(lite):
    on_a_no = {"if": "${{ steps.review.output.approved == false }}"}
    await start(lite, GATE, send("connector:group", mention="ann", step=on_a_no))

    await lite.answer(await lite.run(), approved=False)
    assert kit.in_group(lite) == ["markdown_v2", "text"]


async def test_a_parents_gate_covers_its_childs_report(lite):
    lite.write_workflows(child=kit.source(send(files=FILES)))
    call = {"workflow-id": "child", "inputs": {"table": "${{ inputs.table }}"}}
    await start(lite, GATE, {"name": "delegate", "type": "workflow.execute", "with": call})

    ended = await published(lite, await lite.run(table=await upload(lite, "t.csv", CSV)))
    assert (ended["outcome"], [file.content for file in files_shown(lite)]) == ("succeeded", [CSV, CSV])


async def test_every_part_carries_the_proof_of_its_approval(lite):
    connectors = {"group": {"url": f"{lite.other.url}/cgi-bin/webhook/send"}}
    lite.other.answer("/cgi-bin/webhook/send", {"errcode": 0})
    await start(lite, GATE, send("connector:group", mention="all"), connectors=connectors)
    run = await lite.run()
    ended = await published(lite, run)

    jwks = lite.engine.config.signer.jwks()
    claims = [proofs.verified(each.headers["Nodgate-Proof"], proofs.WRITE, jwks) for each in lite.other.writes]
    request = await kit.latest_request(lite, run)
    assert [each["jti"] for each in claims] == [each["id"] for each in ended["operations"]]
    assert [each["approvals"][0]["fingerprint"] for each in claims] == [request.fingerprint] * 2


async def test_retention_leaves_nothing_of_a_report(lite):
    run = await kit.ask_for_everything(lite, retention="1d")
    await published(lite, run)

    async def stored():
        return str([await lite.rows(select(table)) for table in (tables.operations, tables.step_runs, tables.actions)])

    words = ("east pump", "产量", "U0ANN")
    before = await stored()
    await lite.pass_time(86400, times=2)
    after = await stored()
    assert [(word in before, word in after) for word in words] == [(True, False)] * 3


@pytest.mark.parametrize("lapse", ["age", "voter"])
async def test_the_rest_of_a_report_is_not_sent_once_its_approval_has_lapsed(lite, lapse):
    await start(lite, GATE, send("connector:group", mention="all"), policies={"default": {"valid_for": "1h"}})
    run = await lite.run()
    held = lite.wecom.faults.add("webhook/send", "hold")
    await approve(lite, run)
    await held.reached()
    await pause(lite)
    held.release()

    if lapse == "age":
        await lite.pass_time(3601)
    else:
        await lite.settle()
        await lite.start(api_keys={"bob": None})
    await lift(lite)

    ended = await lite.finished(run)
    assert (ended["outcome"], ended["error"]["type"]) == ("failed", "ApprovalError")
    assert kit.in_group(lite) == ["markdown_v2"]
