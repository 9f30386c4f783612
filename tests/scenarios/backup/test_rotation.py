"""The manual's steps for changing each kind of key leave no gap."""

import hmac
import json

import jwt

from tests.scenarios.backup.kit import done
from tests.scenarios.cli.terminal import nodgate
from tests.scenarios.direct.kit import REFUND, ask, decide, pending
from tests.scenarios.integrations.kit import OA_SECRET, send, signed
from tests.support.flows import GATED_WRITE, written

NEW = "the-next-secret-of-at-least-32-characters"


async def test_the_generated_signing_key_is_rotated_and_what_it_signed_still_verifies(lite):
    await lite.start(GATED_WRITE, signing_keys=None)
    old = (lite.folder / "nodgate.key").read_text().strip()
    first, early = await lite.run(), await lite.slack_card()
    _, late = await lite.run(), await lite.slack_card(index=1)
    await lite.settle()
    checkpoints, keys = lite.folder / "checkpoints", lite.folder / "keys.json"
    checkpoints.write_text(await done(lite, "audit", "checkpoint"))

    await lite.start(signing_keys=[old, NEW])
    await lite.slack.tap("U0BOB", early, "approve")
    request = (await lite.finished(first))["requests"][0]["id"]
    proof = (await lite.call("GET", f"/api/requests/{request}/proof")).body["proof"]
    await lite.start(signing_keys=[NEW, old])
    await done(lite, "audit", "verify", "--checkpoint", checkpoints)
    keys.write_text(await done(lite, "audit", "keys"))
    await lite.start(signing_keys=[NEW])

    refused = await nodgate(lite, "audit", "verify", "--checkpoint", checkpoints)
    assert (refused.exit_code, "give --keys" in str(refused.exception)) == (1, True)
    await done(lite, "audit", "verify", "--checkpoint", checkpoints, "--keys", keys)
    key = jwt.PyJWKSet.from_dict(json.loads(keys.read_text()))[jwt.get_unverified_header(proof)["kid"]]
    assert jwt.decode(proof, key, algorithms=["EdDSA"])["sub"] == first
    whispers = len(lite.slack.private("U0BOB"))
    await lite.slack.tap("U0BOB", late, "approve")
    confirmation = await lite.whisper("U0BOB", index=whispers)
    await lite.settle()
    assert written(lite) == ["/act"]
    await lite.slack.tap("U0BOB", confirmation, "approve")
    await lite.settle()
    assert written(lite) == ["/act"] * 2


async def test_a_caller_moves_to_its_next_api_key_and_keeps_its_approvals(lite):
    await lite.start(api_keys={"agent": {"key": [lite.key("agent"), lite.key("next")]}})
    once = {"Idempotency-Key": "once"}
    approval = (await ask(lite, headers=once)).body["id"]
    assert (await ask(lite, headers=once, key="next")).body["id"] == approval
    await decide(lite)

    await lite.start(api_keys={"agent": {"key": lite.key("next")}})

    claim = ("POST", f"/api/approvals/{approval}/claim", {"action": REFUND})
    assert [(await lite.call(*claim, key=key)).status for key in ("agent", "next")] == [401, 200]


async def test_an_outside_system_may_sign_with_either_secret_until_the_old_one_is_removed(lite):
    trusted = {"people": {"bob": {"systems": {"oa": "E-bob"}}}, "policies": {"default": {"systems": ["oa"]}}}
    await lite.start(GATED_WRITE, systems={"oa": {"secret": [OA_SECRET, NEW]}}, **trusted)

    async def answer(secret):
        await lite.run()
        message = signed(lite, await pending(lite), sign=lambda text: hmac.digest(secret.encode(), text, "sha256"))
        return (await send(lite, *message))[0]

    assert [await answer(OA_SECRET), await answer(NEW)] == [200, 200]
    await lite.start(systems={"oa": {"secret": NEW}})
    assert [await answer(NEW), await answer(OA_SECRET)] == [200, 401]
