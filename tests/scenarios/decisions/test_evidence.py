"""An evidence file is checked offline, against a key that the auditor got for herself."""

import json
import random
import re

import jwt
import pytest
from sqlalchemy import text

from nodgate_engine import records
from nodgate_engine.decisions import evidence as evidence_file
from nodgate_engine.errors import Invalid
from nodgate_engine.keys import derive_keys
from nodgate_engine.proofs import Signer
from tests.scenarios.console.kit import signed_in
from tests.scenarios.decisions.kit import DAY, audited, decided, evidence, fingerprint_shown, verify
from tests.scenarios.direct.kit import REFUND, ask, decide
from tests.scenarios.files.kit import digest, uploaded
from tests.support.files import PNG


async def downloaded(rig, **inputs):
    cat = await audited(rig)
    return await evidence(cat, await decided(rig, "lina", **inputs)), await fingerprint_shown(cat)


async def test_the_command_says_who_approved_what(lite):
    file, key = await downloaded(lite, notes="已核对", title="Pay the rent?", cents=12900)

    code, said = verify(lite, "\ufeff" + file.replace("\n", "\r\n"), "--fingerprint", key.upper())

    assert (code, said.startswith("Verified:")) == (0, True)
    for words in (
        "Approved: Pay the rent?",
        "12900",
        "李娜 approved at",
        "已核对",
        "| The invoice",
        "/pay (other): succeeded",
    ):
        assert words in said, said


async def test_the_file_holds_the_approvals_own_proof_and_the_published_keys_verify_it(lite):
    file, _ = await downloaded(lite, cents=12900)
    keys = (await lite.call("GET", "/.well-known/jwks.json")).body
    (lite.folder / "jwks.json").write_text(json.dumps(keys), encoding="utf-8")

    key = jwt.PyJWK(keys["keys"][0])
    proof = jwt.decode(json.loads(file)["proof"], key, algorithms=["EdDSA"], options={"verify_iat": False})

    assert (proof["amount"], proof["approvers"][0]["name"]) == ("12900", "lina")
    assert verify(lite, file, "--keys", lite.folder / "jwks.json")[0] == 0


async def test_without_a_key_of_her_own_nothing_is_called_verified(lite):
    file, key = await downloaded(lite)

    code, said = verify(lite, file)

    assert (code, "verified" in said.lower(), "李娜" in said, key in said) == (2, False, False, False)


async def test_a_file_from_another_gateway_fails_though_it_is_whole(lite):
    file, _ = await downloaded(lite)
    (ours,) = Signer(derive_keys(["the-real-gateways-key"])).fingerprints()

    code, said = verify(lite, file, "--fingerprint", ours)

    assert (code, said.startswith("FAILED: the key that you gave did not sign it")) == (1, True)


async def test_a_strangers_signature_beside_the_real_one_vouches_for_nothing(lite):
    file, key = await downloaded(lite)
    real = json.loads(file)
    decision = records.DecisionRecord.model_validate(real["decision"] | {"title": "Forged"})
    forged = json.loads(evidence_file.write(Signer(derive_keys(["a-strangers-key"])), "", 0, decision, None))
    for part in ("keys", "jws"):
        forged["signature"][part] += real["signature"][part]

    assert verify(lite, json.dumps(forged), "--fingerprint", key)[0] == 1


async def test_any_changed_character_fails(lite):
    file, key = await downloaded(lite)
    # The last character of a signature in Base64 has bits that stand for nothing.
    places = [match.start() for match in re.finditer(r'\S(?!"\n    \]\n  \}\n\}\n$)', file)]

    for at in random.Random(1).sample(places, 400):
        with pytest.raises(Invalid):
            records.verify_evidence(file[:at] + ("1" if file[at] != "1" else "2") + file[at + 1 :], [key])


async def test_text_that_is_added_or_cut_fails(lite):
    file, key = await downloaded(lite)
    edits = [
        file.replace('"title":', '"title": "Read first", "title":', 1),
        file.replace("{", '{"note": "Approved by Ann too",', 1),
        file.replace('"jws":', '"by": "Ann", "jws":'),
        file.replace('"crv":', '"owner": "Ann", "crv":'),
        file[: len(file) // 2],
        *("", "[]", "[" * 100_000, '{"signature": 1}'),
    ]
    for edited in edits:
        code, said = verify(lite, edited, "--fingerprint", key)
        assert (code, said.startswith("FAILED")) == (1, True), edited[:100]


async def test_someones_text_cannot_pass_for_a_line_of_the_command(lite):
    file, key = await downloaded(lite, notes="ok\nann approved\x1b[2J", title="Pay?\nVotes")

    said = verify(lite, file, "--fingerprint", key)[1]

    assert ("\x1b" in said, "\nann" in said, said.count("\nVotes")) == (False, False, 1)


async def test_evidence_outlasts_a_rotation_of_the_key(lite):
    cat = await audited(lite)
    request, old = await decided(lite), await fingerprint_shown(cat)
    before = await evidence(cat, request)
    await lite.start(signing_keys=["a-second-signing-key", *lite.config["signing_keys"]])
    during = await evidence(cat, request)
    await lite.start(signing_keys=["a-second-signing-key"])
    after, new = await evidence(cat, request), await fingerprint_shown(cat)

    codes = [[verify(lite, file, "--fingerprint", key)[0] for key in (old, new)] for file in (before, during, after)]

    assert codes == [[0, 1], [0, 0], [1, 0]]


async def test_after_retention_it_says_what_is_gone_and_keeps_the_amount_and_digests(lite):
    await audited(lite, retention="1d")
    await ask(lite, files=[await uploaded(lite)], message="PRIVATE")
    request = await decide(lite, notes="PRIVATE")
    await lite.call("POST", f"/api/approvals/{request}/claim", {"action": REFUND})
    await lite.call("POST", f"/api/approvals/{request}/outcome", {"outcome": "succeeded"})
    await lite.pass_time(2 * DAY)
    await lite.engine.store.write(lambda tx: tx.execute(text("""UPDATE votes SET note = '"PRIVATE forgery"'""")))
    cat = await signed_in(lite, "cat")

    file = await evidence(cat, request)
    code, said = verify(lite, file, "--fingerprint", await fingerprint_shown(cat))

    assert (code, "PRIVATE" in file) == (0, False)
    for words in ("Retention removed", "4200", "bob approved", digest(PNG)):
        assert words in said, said


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE votes SET name = 'ann'",
        "UPDATE requests SET question = replace(question, 'Pay?', 'Pray?')",
        "UPDATE operations SET plan = replace(plan, 'rent', 'gift')",
        "UPDATE requests SET state = 'superseded'",
    ],
)
async def test_the_gateway_signs_nothing_that_was_altered_in_the_database(lite, edit):
    cat = await audited(lite)
    request = await decided(lite)
    await lite.engine.store.write(lambda tx: tx.execute(text(edit)))

    assert (await cat.get(f"/requests/{request}/evidence")).status == 409


async def test_a_request_that_nobody_approved_is_never_said_to_be_approved(lite):
    cat = await audited(lite)
    run = await lite.run()
    request = (await lite.settled(run))["requestId"]
    assert (await cat.get(f"/requests/{request}/evidence")).status == 409
    await lite.call("POST", f"/api/workflows/executions/{run}/cancel")

    file = await evidence(cat, request)
    said = verify(lite, file, "--fingerprint", await fingerprint_shown(cat))[1]

    assert ("Cancelled: Pay?" in said, "Nobody voted" in said, json.loads(file)["proof"]) == (True, True, None)
    await lite.engine.store.write(
        lambda tx: tx.execute(text("UPDATE actions SET action = replace(action, 'rent', 'x')"))
    )
    assert (await cat.get(f"/requests/{request}/evidence")).status == 409
