"""A registered system's signed answer decides once, and only as far as it is trusted."""

import asyncio
import hmac

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from sqlalchemy import select

from nodgate_bot.cli.offline import local_actor
from nodgate_bot.config import load_config
from nodgate_bot.reload.reloader import Reloader
from nodgate_engine.approvals import chat_switch
from nodgate_engine.operations import send as operation_send
from nodgate_engine.store import tables
from nodgate_engine.workflow.document import BadFile
from tests.scenarios.direct.kit import ask, pending
from tests.scenarios.integrations.kit import OA_SECRET, WHSEC, code_in, send, settings_in, signed
from tests.support.flows import GATED_WRITE, flow, written

TRUSTED = {
    "systems": {"oa": {"secret": OA_SECRET}},
    "people": {name: {"systems": {"oa": f"E-{name}"}} for name in ("ann", "bob", "cat")},
    "policies": {"default": {"systems": ["oa"]}},
}


async def waiting(rig, source=GATED_WRITE, key="agent", **changes):
    rig.write_config(**TRUSTED)
    await rig.start(source, **changes)
    await rig.run(key=key)
    return await pending(rig)


async def test_a_signed_answer_works_once_and_is_audited_as_an_assertion(rig):
    request = await waiting(rig)
    message = signed(rig, request, note="同意")

    answers = await asyncio.gather(*(send(rig, *message) for _ in range(5)))
    assert sorted(answers) == [(200, "approved"), *[(401, "replayed")] * 4]
    await rig.settle()
    await rig.start(server={"public_url": rig.url})
    base = rig.parts.config.public_url
    assert await send(rig, *message) == (401, "replayed")
    assert await send(rig, *signed(rig, request, base=base)) == (200, "approved")
    assert await send(rig, *signed(rig, request, base=base, approved=False)) == (409, "closed")
    (entry,) = await rig.audit("request.approved")
    assert (entry["person"], entry["reason"], entry["actor"]["via"]) == ("bob", "同意", "system")
    assert entry["actor"]["asserted"] == {"system": "oa", "account": "E-bob", "external_id": "T1"}
    assert written(rig) == ["/act"]

    await rig.pass_time(3601)
    assert await send(rig, *message) == (401, "stale")
    await send(rig, *signed(rig, request, base=base))
    assert len(await rig.rows(select(tables.nonces))) == 1


async def test_an_altered_stale_or_loosely_signed_answer_decides_nothing_and_is_audited_sparingly(lite):
    request = await waiting(lite)
    await lite.run()
    path, body, headers = signed(lite, request, approved=False)
    _, yes, yes_headers = signed(lite, request)
    other = (await lite.rows(select(tables.requests).where(tables.requests.c.id != request["id"])))[0]
    now = int(lite.clock())
    refused = {
        "bad-signature": [
            (path, yes, headers),
            (path, yes, headers | {"Content-Digest": yes_headers["Content-Digest"]}),
            (path.replace(request["id"], other["id"]), body, headers),
            (f"{path}?more", body, headers),
            (path, body, {}),
            (path, body, headers | {"Signature-Input": "sig=(("}),
            signed(lite, request, base="https://another.example"),
            signed(lite, request, system="nobody"),
            signed(lite, request, sign=lambda text: hmac.digest(b"another secret", text, "sha256")),
            signed(lite, request, covers=["@method", "@target-uri"]),
            signed(lite, request, covers=["@method", "content-digest"]),
            signed(lite, request, covers=["@target-uri", "content-digest"]),
        ],
        "stale": [
            signed(lite, request, params=params)
            for params in ({"created": now - 301}, {"created": now + 120}, {"created": None}, {"expires": now - 1})
        ],
        "bad-nonce": [signed(lite, request, params={"nonce": nonce}) for nonce in (None, "short", "x" * 129)],
    }
    for reason, messages in refused.items():
        assert [await send(lite, *message) for message in messages] == [(401, reason)] * len(messages)

    assert [entry["reason"] for entry in await lite.audit("caller.refused")] == list(refused)
    assert await send(lite, path, body, headers) == (200, "rejected")


async def test_the_actor_must_be_a_listed_person_who_may_vote_on_that_fingerprint(lite):
    request = await waiting(lite, key="ann")
    for answer, verdict in [
        ({"actor": "bob"}, (403, "unknown-actor")),
        ({"actor": "slack:U0BOB"}, (403, "unknown-actor")),
        ({"actor": "E-cat"}, (403, "not-approver")),
        ({"actor": "E-ann"}, (403, "requester")),
        ({"fingerprint": "0" * 64}, (409, "wrong-fingerprint")),
        ({"fingerprint": None}, (400, None)),
        ({"approved": "false"}, (400, None)),
    ]:
        assert await send(lite, *signed(lite, request, **answer)) == verdict
    assert (await pending(lite))["id"] == request["id"]
    assert await lite.rows(select(tables.votes)) == []


async def test_one_person_has_one_vote_wherever_they_cast_it(lite):
    request = await waiting(lite, policies={"default": {"quorum": 2}})
    assert await send(lite, *signed(lite, request)) == (200, "pending")
    assert await send(lite, *signed(lite, request, externalId="T2")) == (409, "already-voted")
    assert (await lite.resume(request["run_id"], "bob")).status == 409
    assert await send(lite, *signed(lite, request, actor="E-ann")) == (200, "approved")


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"policies": {"default": {"systems": []}}}, "untrusted-system"),
        ({"external_resume": {"enabled": False}, "console": {"chat_sign_in_decides": True}}, "switched-off"),
        ({"policies": {"default": {"external_resume": False}}}, "switched-off"),
        ({"policies": {"default": {"signed_in_within": "5m"}}}, "switched-off"),
    ],
)
async def test_a_system_answers_only_where_the_configuration_lets_it(lite, changes, reason):
    request = await waiting(lite, receivers={"oa": {"url": lite.other.url, "secret": WHSEC}}, **changes)
    assert await send(lite, *signed(lite, request)) == (403, reason)
    await lite.settle()
    assert [each.json["data"]["systems"] for each in lite.other.received] == [[]]


async def test_an_answer_refused_by_the_consoles_switch_cannot_be_played_once_it_is_lifted(lite):
    request = await waiting(lite)
    message, store = signed(lite, request), lite.engine.store
    await store.write(lambda tx: chat_switch.turn_off(tx, local_actor(), "incident"))
    assert await send(lite, *message) == (403, "switched-off")
    await store.write(lambda tx: chat_switch.lift(tx, lite.engine.config.rules, local_actor(), "over"))
    assert await send(lite, *message) == (401, "replayed")
    assert await send(lite, *signed(lite, request)) == (200, "approved")


async def test_a_no_is_never_taken_for_a_filled_form(lite):
    form = "- {name: ask, type: waitForInput, with: {message: Which, schema: {properties: {size: {type: string}}}}}"
    request = await waiting(lite, flow(form))
    assert await send(lite, *signed(lite, request, approved=False)) == (409, "not-an-approval")


@pytest.mark.parametrize(
    "change", [{"policies": {"default": {"systems": []}}}, {"people": {"bob": {"systems": {"oa": "E-another"}}}}]
)
async def test_trust_is_checked_again_before_the_write(lite, change):
    request = await waiting(lite)
    await lite.engine.store.write(lambda tx: operation_send.pause_writes(tx, local_actor(), "wait"))
    assert await send(lite, *signed(lite, request)) == (200, "approved")
    await Reloader(lite.parts, lite.write_config(**change), lite.parts.config).reload("signal")
    await lite.engine.store.write(lambda tx: operation_send.resume_writes(tx, local_actor(), "go"))
    await lite.settle()
    assert written(lite) == []
    assert (await pending(lite))["version"] == 2


async def test_an_ed25519_key_signs_the_public_address_and_is_no_shared_secret(lite):
    key = Ed25519PrivateKey.generate()
    pem = key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    systems = {"oa": {"secret": None, "public_key": pem.decode()}}
    request = await waiting(lite, systems=systems, server={"public_url": "https://gate.example/审批/"})
    base = "https://gate.example/%E5%AE%A1%E6%89%B9"

    as_hmac = signed(lite, request, base=base, sign=lambda text: hmac.digest(pem, text, "sha256"))
    assert await send(lite, *as_hmac) == (401, "bad-signature")
    assert await send(lite, *signed(lite, request, sign=key.sign)) == (401, "bad-signature")
    for kept_by_the_proxy in ("", "/审批"):
        path, body, headers = signed(lite, request, base=base, sign=key.sign)
        assert await send(lite, kept_by_the_proxy + path, body, headers) == (200, "approved")


async def test_the_manuals_system_approves_a_direct_approval(lite, monkeypatch):
    monkeypatch.setenv("OA_SECRET", OA_SECRET)
    await lite.start(
        receivers={"oa": {"url": lite.other.url, "secret": WHSEC}}, **settings_in("guides/outside-approvals.md")
    )
    await ask(lite)
    await lite.settle()
    opened = lite.other.received[0].json["data"]

    approve = code_in("guides/outside-approvals.md")["approve"]
    taken = await asyncio.to_thread(approve, lite.url, OA_SECRET, opened, "E1001", "T1")
    assert taken == {"requestId": opened["requestId"], "status": "approved", "repeated": False}
    paths = (await lite.call("GET", "/openapi.json")).body["paths"]
    assert paths["/api/requests/{id}/answer"]["post"]["security"] == [{"signature": []}]


async def test_a_faulty_system_is_refused_with_the_fix(lite):
    sound = lite.config
    for change, says in [
        ({"systems": {"oa": {"secret": "short"}}}, "32 characters"),
        ({"systems": {"oa": {"secret": None}}}, "either `secret`"),
        ({"systems": {"oa": {"secret": None, "public_key": "AAAA"}}}, "Ed25519 public key"),
        ({"systems": {"erp": {"secret": OA_SECRET}}}, "same key"),
        ({"policies": {"default": {"systems": ["erp"]}}}, "no system `erp`"),
        ({"people": {"ann": {"systems": {"oa": "E-bob"}}}}, "one person's"),
    ]:
        lite.config = sound
        lite.write_config(**TRUSTED)
        with pytest.raises(BadFile, match=says):
            load_config(lite.write_config(**change))
