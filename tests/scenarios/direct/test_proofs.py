import asyncio
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

import nodgate
from nodgate.proofs import InvalidProof, Verifier
from tests.scenarios.direct.kit import client_of, decide
from tests.support.flows import GATE, flow, post
from tests.support.rig import Clock

ARGUMENTS = {"to": "张三", "account": 2**60 + 1, "rate": 1.0, "pin": "90210-secret", "raw": {"$integer": "1"}}


async def claimed(rig):
    deciding = asyncio.create_task(decide(rig))
    async with nodgate.approval("pay", ARGUMENTS, secret="pin", client=client_of(rig)) as grant:
        await deciding
        return grant.proof


async def published(rig):
    return (await rig.call("GET", "/.well-known/jwks.json", key=None)).body


async def test_a_claims_proof_holds_only_for_its_action_issuer_policy_time_and_key(lite):
    await lite.start()
    proof, jwks, issuer = await claimed(lite), await published(lite), lite.engine.config.public_url

    def check(proof=proof, name="pay", arguments=ARGUMENTS, issuer=issuer, **more):
        return Verifier(issuer, **{"policy": ["default", "large"], "keys": jwks} | more).claim(proof, name, arguments)

    claims, header = jwt.decode(proof, options={"verify_signature": False}), jwt.get_unverified_header(proof)
    assert (check().id, check().approvers) == (claims["jti"], ("bob",))
    named = {"kid": header["kid"], "typ": header["typ"]}
    for change, problem in [
        ({"name": "refund"}, "another action"),
        ({"arguments": ARGUMENTS | {"account": 2**60}}, "another action"),
        ({"arguments": ARGUMENTS | {"account": {"$integer": str(2**60 + 1)}}}, "another action"),
        ({"arguments": ARGUMENTS | {"pin": "other"}}, "another action"),
        ({"arguments": {"rate": object()}}, "not a JSON object"),
        ({"issuer": "https://other.example"}, "issued by"),
        ({"policy": "not-default"}, "policy not-default"),
        ({"clock": lambda: time.time() + 400}, "expired"),
        ({"clock": lambda: time.time() - 400}, "clocks differ"),
        ({"keys": {"keys": []}}, "not one of the gateway's"),
        ({"proof": jwt.encode(claims, Ed25519PrivateKey.generate(), "EdDSA", named)}, "signature"),
        ({"proof": jwt.encode(claims, jwks["keys"][0]["x"], "HS256", named)}, "signature"),
        ({"proof": jwt.encode(claims, None, "none", named)}, "signature"),
        ({"proof": None}, "no proof"),
        *(({"proof": junk}, "malformed") for junk in ("a.b.c", "证明", "W10.W10.", "\ud800", "x" * 10**6)),
    ]:
        with pytest.raises(InvalidProof, match=problem):
            check(**change)


async def test_a_writes_proof_holds_only_for_its_request_and_is_no_claim(lite):
    await lite.start(flow(GATE, post("pay", "{cents: 1200}").replace("/pay", '"/pay?dry=0"')))
    await lite.answer(await lite.run())
    (write,) = lite.other.writes
    verifier = Verifier(lite.engine.config.public_url, policy="default", keys=await published(lite))
    request = {"proof": write.headers["Nodgate-Proof"], "method": write.method, "url": write.url, "body": write.body}

    assert verifier.write(**request).id == write.headers["Idempotency-Key"]
    for change, problem in [
        ({"method": "PUT"}, "another method"),
        ({"url": write.url.replace("/pay", "/refund")}, "another address"),
        ({"url": write.url.replace("dry=0", "dry=1")}, "another query"),
        ({"body": write.body + b" "}, "another body"),
        ({"proof": await claimed(lite)}, "not a nodgate-write"),
    ]:
        with pytest.raises(InvalidProof, match=problem):
            verifier.write(**request | change)


async def test_fetched_keys_follow_a_rotation_are_not_fetched_for_every_proof_and_lapse(lite):
    await lite.start(server={"public_url": "https://gate.example"})
    old, old_keys = await claimed(lite), await published(lite)
    await lite.start(signing_keys=["a-second-signing-key", *lite.config["signing_keys"]])
    await lite.start(signing_keys=["a-second-signing-key"])
    new, clock = await claimed(lite), Clock()
    lite.other.answer("/.well-known/jwks.json", old_keys, await published(lite), 503)
    verifier = Verifier("https://gate.example/", policy="default", keys=lite.other.url, clock=clock, leeway=3600)

    def check(proof):
        return asyncio.to_thread(verifier.claim, proof, "pay", ARGUMENTS)

    await check(old)
    with pytest.raises(InvalidProof, match="not one of the gateway's"):
        await check(new)
    assert len(lite.other.received) == 1 and "Authorization" not in lite.other.received[0].headers
    clock.ahead += 6
    await check(new)
    clock.ahead += 301
    with pytest.raises(InvalidProof, match="could not be fetched"):
        await check(new)
