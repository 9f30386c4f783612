"""An approval is of its files' bytes, and its proof and the audit log say which."""

import jwt
import pytest
from sqlalchemy import update

from nodgate.proofs import InvalidProof, Verifier
from nodgate_bot.platforms.feishu.bridge.gateway import reason_not_to_show
from nodgate_engine.store import tables
from nodgate_engine.values import fingerprint
from tests.scenarios.direct.kit import REFUND, ask, decide
from tests.scenarios.files.kit import INPUTS, LARGE, QUIET, WITH_FILES, alter, asked_with, digest, uploaded
from tests.scenarios.integrations.kit import WHSEC
from tests.support.files import CSV, PNG
from tests.support.flows import GATE, flow, post


async def verifier(rig):
    keys = (await rig.call("GET", "/.well-known/jwks.json")).body
    return Verifier(rig.engine.config.public_url, policy="default", keys=keys)


async def claim(rig, approval):
    return await rig.call("POST", f"/api/approvals/{approval}/claim", {"action": REFUND})


async def test_the_fingerprint_covers_a_file_that_no_step_reads(lite):
    await lite.start(**QUIET)
    await ask(lite, files=[await uploaded(lite)])
    (row,) = await lite.rows(tables.requests.select())
    actions = [each["action"] for each in await lite.rows(tables.actions.select())]

    assert row["intent"]["file_digests"] == [digest(PNG)]
    assert row["fingerprint"] == fingerprint(row["intent"] | {"actions": actions, "on_decline": []})


async def test_the_audit_log_says_which_bytes_were_approved(lite):
    await lite.start(WITH_FILES, **QUIET)
    run, _, _ = await asked_with(lite)

    await lite.answer(run)

    listing = [entry["kind"] for entry in await lite.audit() if entry.get("files_sha256") == [digest(PNG)]]
    assert listing == ["request.opened", "request.approved"]


async def test_a_receiver_checks_a_file_against_a_claims_proof(lite):
    await lite.start(**QUIET)
    await ask(lite, files=[await uploaded(lite), await uploaded(lite, LARGE)])
    proof = (await verifier(lite)).claim((await claim(lite, await decide(lite))).body["proof"], **REFUND)
    (lite.folder / "plan").write_bytes(LARGE)

    proof.require_file(PNG)
    proof.require_file(lite.folder / "plan")
    with pytest.raises(InvalidProof, match="not one of the files"):
        proof.require_file(PNG + b" ")


@pytest.mark.parametrize("memo", ["", "long " * 5000], ids=["small", "read as an excerpt"])
async def test_a_writes_proof_lists_the_files(lite, memo):
    await lite.start(flow(GATE, post("first"), post("second", "'{{ inputs.memo }}'"), top=INPUTS), **QUIET)

    await lite.answer(await lite.run(chart=await uploaded(lite), memo=memo))

    check = (await verifier(lite)).write
    proofs = [check(each.headers["Nodgate-Proof"], each.method, each.url, each.body) for each in lite.other.writes]
    assert [proof.files for proof in proofs] == [{digest(PNG)}] * 2


async def test_the_proof_still_lists_the_files_that_retention_has_removed(rig):
    await rig.start(WITH_FILES, retention="1d", **QUIET)
    run, request, _ = await asked_with(rig)
    await rig.answer(run)
    await rig.pass_time(2 * 86400)
    assert (await rig.execution(run))["prunedAt"]

    proof = (await rig.call("GET", f"/api/requests/{request}/proof")).body["proof"]

    assert jwt.decode(proof, options={"verify_signature": False})["files_sha256"] == [digest(PNG)]


async def test_no_proof_is_given_for_a_digest_that_was_changed_in_the_database(lite):
    await lite.start(WITH_FILES, **QUIET)
    run, request, _ = await asked_with(lite)
    await lite.answer(run)
    (row,) = await lite.rows(tables.requests.select())
    intent = row["intent"] | {"file_digests": [digest(CSV)]}
    await lite.engine.store.write(lambda tx: tx.execute(update(tables.requests).values(intent=intent)))

    assert (await lite.call("GET", f"/api/requests/{request}/proof")).status == 409


async def test_an_approval_whose_file_was_altered_cannot_be_claimed(rig):
    await rig.start(**QUIET)
    file = await uploaded(rig, LARGE)
    await ask(rig, files=[await uploaded(rig), file])
    approval = await decide(rig)
    await alter(rig, file, LARGE[:-1] + b"!")

    refused = await claim(rig, approval)

    assert (refused.status, refused.body["reason"]) == (409, "file")
    assert [entry["reason"] for entry in await rig.audit("claim.refused")] == ["file"]


async def test_a_system_that_asks_elsewhere_hears_of_the_files(lite):
    await lite.start(WITH_FILES, receivers={"all": {"url": f"{lite.other.url}/events", "secret": WHSEC}}, **QUIET)

    _, _, file = await asked_with(lite)

    (opened,) = (each.json["data"] for each in lite.other.received)
    assert opened["files"] == [{"id": file, "name": "chart.png", "size": len(PNG), "sha256": digest(PNG)}]
    assert "it has files" in reason_not_to_show(opened, "")
