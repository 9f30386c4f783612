"""The hash-chained log, its checkpoints and its exports."""

import csv
import hashlib
import io
import json

import pytest
from sqlalchemy import select, text

from nodgate_engine import audit
from nodgate_engine.store import tables
from nodgate_engine.store.transaction import GENESIS, link
from tests.support.flows import GATED_WRITE


async def with_history(rig, note="ok"):
    await rig.start(GATED_WRITE, policies={"default": {"notify": []}})
    return await rig.answer(await rig.run(), "bob", approved=True, notes=note)


async def tamper(rig, *statements):
    await rig.engine.store.write(lambda tx: [tx.execute(text(statement)) for statement in statements] and None)


async def test_a_decision_record_binds_who_agreed_to_what(rig):
    execution = await with_history(rig, "checked")
    (request,) = execution["requests"]

    (record,) = await rig.audit("request.approved")

    assert record | {"at": 0, "policy_hash": 0} == {
        "at": 0,
        "kind": "request.approved",
        "run": execution["id"],
        "request": request["id"],
        "step": "review",
        "fingerprint": request["fingerprint"],
        "policy": "default",
        "expires_at": request["expiresAt"],
        "definition_hash": hashlib.sha256(GATED_WRITE.encode()).hexdigest(),
        "policy_hash": 0,
        "state_version": 0,
        "actions": [
            {
                "operation": execution["operations"][0]["id"],
                "summary": "",
                "method": "POST",
                "where": f"{rig.other.url}/act (other)",
            }
        ],
        "actor": {"principal": "bob", "via": "api", "credential": "bob"},
        "person": "bob",
        "roles": ["operator"],
        "entitled_as": "bob",
        "on_behalf_of": None,
        "stage": 0,
        "decision": "approve",
        "reason": "checked",
        "problem": None,
    }
    assert record["policy_hash"] == rig.engine.config.rules.policies["default"].hash


@pytest.mark.parametrize(
    ("statements", "bad_entry"),
    [
        ([], None),
        (["UPDATE audit SET body = replace(body, 'bob', 'ann') WHERE seq = 3"], 3),
        (["UPDATE audit SET kind = 'request.rejected' WHERE seq = 3"], 3),
        (["DELETE FROM audit WHERE seq = 2"], 2),
        (["DELETE FROM audit WHERE seq > 5"], 6),
        ([f"UPDATE audit SET seq = {to} WHERE seq = {at}" for at, to in ((4, 99), (5, 4), (99, 5))], 4),
    ],
)
async def test_verify_finds_an_edited_removed_or_reordered_entry(rig, statements, bad_entry):
    await with_history(rig)
    await tamper(rig, *statements)

    assert (await rig.engine.store.read(audit.verify)).bad_entry == bad_entry


async def test_a_checkpoint_kept_elsewhere_finds_a_tail_cut_by_someone_who_knows_the_format(lite):
    await with_history(lite)
    kept = lite.folder / "checkpoints.txt"
    kept.write_text("\ufeff" + (await lite.cli("audit", "checkpoint"))[1], encoding="utf-8", newline="\r\n")
    await lite.start(signing_keys=["a-second-signing-key", *lite.config["signing_keys"]])
    assert (await lite.cli("audit", "verify", "--checkpoint", kept))[0] == 0

    await tamper(
        lite,
        "DELETE FROM audit WHERE seq > 2",
        "UPDATE audit_head SET seq = 2, hash = (SELECT hash FROM audit WHERE seq = 2)",
    )

    assert (await lite.engine.store.read(audit.verify)).bad_entry is None
    code, out, _ = await lite.cli("audit", "verify", "--checkpoint", kept)
    assert (code, "entry 3: the log has been cut off" in out) == (1, True)


async def test_a_checkpoint_finds_a_log_that_was_rewritten_whole(lite):
    await with_history(lite)
    rows = await lite.rows(select(tables.audit).order_by("seq"))
    claims, head = {"seq": rows[-1]["seq"], "hash": rows[-1]["hash"]}, GENESIS
    for row in rows:
        head = link(head, row["seq"], row["body"].replace("bob", "ann"))
        await tamper(
            lite, f"UPDATE audit SET body = replace(body, 'bob', 'ann'), hash = '{head}' WHERE seq = {row['seq']}"
        )
    await tamper(lite, f"UPDATE audit_head SET hash = '{head}'")

    assert (await lite.engine.store.read(audit.verify)).bad_entry is None
    assert (await lite.engine.store.read(lambda tx: audit.verify(tx, [claims]))).bad_entry == len(rows)


async def test_exports_can_be_checked_elsewhere_and_open_in_a_spreadsheet_as_text(lite):
    note = '=HYPERLINK("x"), 已核对\nsecond line'
    await with_history(lite, note)

    previous = "0" * 64
    for line in (await lite.cli("audit", "export"))[1].split("\n")[:-1]:
        entry, body = json.loads(line), "{" + line.split(",", 2)[2]
        previous = hashlib.sha256(f"{previous}\n{entry['seq']}\n{body}".encode()).hexdigest()
        assert entry["hash"] == previous
    assert entry["seq"] == 7

    sheet = (await lite.cli("audit", "export", "--format", "csv"))[1]
    assert sheet.startswith("\ufeff")
    (row,) = [row for row in csv.DictReader(io.StringIO(sheet[1:], newline="")) if row["kind"] == "request.approved"]
    assert (row["person"], row["reason"], json.loads(row["entry"])["reason"]) == ("bob", f"'{note}", note)


async def test_refused_traffic_is_counted_without_filling_the_disk(lite):
    await lite.start(GATED_WRITE, policies={"default": {"notify": []}})
    run = await lite.run()
    for _ in range(60):
        await lite.slack.send({"type": "block_actions"}, secret="wrong")
        await lite.resume(run, "cat")
    await lite.pass_time(61)
    await lite.slack.send({"type": "block_actions"}, secret="wrong")

    assert [entry["left_out"] for entry in await lite.audit("caller.refused")] == [0, 59]
    assert len(await lite.audit("decision.refused")) == 30
