"""Proofs, checked with a stock JOSE library that the gateway does not use, by the code in the manual."""

import re

import jwt
import pytest

from tests.support.flows import GATE, flow, post
from tests.support.needs import ROOT

SOURCE = flow(post("before"), GATE, post("pay", "{cents: 1200, to: 张三}").replace("/pay", '"/pay?dry=0"'))


@pytest.fixture
def check_proof():
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/audit.md").read_text(encoding="utf-8"), re.DOTALL)
    names = {}
    exec(code, names)
    return names["check_proof"]


async def published_keys(rig):
    return (await rig.call("GET", "/.well-known/jwks.json", key=None)).body


async def test_a_covered_write_carries_a_proof_that_fails_when_one_byte_changes(rig, check_proof):
    await rig.start(SOURCE)
    execution = await rig.answer(await rig.run())
    uncovered, write = rig.other.writes
    proof, jwks = write.headers["Nodgate-Proof"], await published_keys(rig)

    claims = check_proof(proof, jwks, write.method, write.url, write.body)

    assert "Nodgate-Proof" not in uncovered.headers
    assert claims["jti"] == write.headers["Idempotency-Key"]
    (approval,) = claims["approvals"]
    assert approval["fingerprint"] == execution["requests"][0]["fingerprint"]
    assert [approver["name"] for approver in approval["approvers"]] == ["bob"]
    for method, url, body in [
        (write.method, write.url, write.body.replace(b"1200", b"1201")),
        ("PUT", write.url, write.body),
        (write.method, write.url.replace("/pay", "/refund"), write.body),
        (write.method, write.url.replace("dry=0", "dry=1"), write.body),
    ]:
        with pytest.raises(jwt.InvalidTokenError):
            check_proof(proof, jwks, method, url, body)


async def test_a_requests_proof_exists_only_once_approved_and_outlives_a_key_rotation(lite):
    await lite.start(SOURCE)
    run = await lite.run()
    path = f"/api/requests/{(await lite.settled(run))['requestId']}/proof"
    assert (await lite.call("GET", path)).status == 409
    await lite.answer(run)
    before = (await lite.call("GET", path)).body["proof"]

    await lite.start(signing_keys=["a-second-signing-key", *lite.config["signing_keys"]])

    after, jwks = (await lite.call("GET", path)).body["proof"], await published_keys(lite)
    key_ids = [jwt.get_unverified_header(proof)["kid"] for proof in (after, before)]
    assert key_ids == [key["kid"] for key in jwks["keys"]]
    assert not any("d" in key for key in jwks["keys"])
    for proof, key_id in zip((after, before), key_ids, strict=True):
        assert jwt.decode(proof, jwt.PyJWKSet.from_dict(jwks)[key_id], algorithms=["EdDSA"])["sub"] == run
