"""Proofs, checked with a stock JOSE library that the gateway does not use."""

from hashlib import sha256

import jwt
import pytest

from tests.support.flows import GATE, flow, post

SOURCE = flow(post("before"), GATE, post("pay", "{cents: 1200, to: 张三}").replace("/pay", '"/pay?dry=0"'))


def check_proof(proof, jwks, method, url, body):
    header = jwt.get_unverified_header(proof)
    claims = jwt.decode(proof, jwt.PyJWKSet.from_dict(jwks)[header["kid"]], algorithms=["EdDSA"], leeway=60)
    address, _, query = url.partition("?")
    got = {
        "htm": method,
        "htu": address,
        "query_sha256": sha256(query.encode()).hexdigest(),
        "body_sha256": sha256(body).hexdigest(),
    }
    if header["typ"] != "nodgate-write+jwt" or any(claims[name] != value for name, value in got.items()):
        raise jwt.InvalidTokenError("this proof is for another request")
    return claims


async def published_keys(rig):
    return (await rig.call("GET", "/.well-known/jwks.json", key=None)).body


async def test_a_covered_write_carries_a_proof_that_fails_when_one_byte_changes(rig):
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
