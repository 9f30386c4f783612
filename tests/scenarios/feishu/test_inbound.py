"""Only a fresh tap that Feishu sent, for our app and from our organisation, reaches a request."""

import asyncio
import json

import pytest

from nodgate_bot.platforms.feishu import inbound
from nodgate_bot.platforms.feishu.taps import Taps
from nodgate_bot.sandbox.feishu import envelopes
from tests.scenarios.chat.kit import ask, gate, policy
from tests.support.rig import eventually

TRANSPORTS = pytest.mark.parametrize("http", [True, False], ids=["callback", "long connection"])


async def approval(rig, *, http=True):
    """Ann's tap on Approve, not yet sent."""
    await ask(rig, gate(), **rig.feishu_config(http=http), **policy(notify=["feishu:oc_ops"]))
    card = await rig.feishu_card()
    return lambda: rig.feishu.tap_event("ou_ann", card, 0)


def changed(event, **header):
    return event | {"header": event["header"] | header}


async def reasons(rig):
    return [entry["reason"] for entry in await rig.audit("caller.refused")]


async def test_the_address_is_verified_with_our_token_only(lite):
    await lite.start(**lite.feishu_config(http=True))
    assert await lite.feishu.verify_url()

    lite.feishu.verification_token = "another"
    assert not await lite.feishu.verify_url()


async def test_a_callback_that_fails_a_check_decides_nothing_and_only_the_log_says_why(lite):
    tap, feishu = await approval(lite), lite.feishu
    microseconds = int(lite.clock() * 1e6)
    old_kind = {"open_id": "ou_ann", "open_message_id": "om_1", "action": tap()["event"]["action"]}
    good = feishu.envelope(tap())
    attempts = [
        ("malformed", good._replace(body=b"\xff")),
        ("bad signature", good._replace(headers={})),
        ("bad signature", feishu.envelope(tap(), encrypt_key="another")),
        ("not encrypted", envelopes.sign(feishu.encrypt_key, json.dumps(tap()).encode(), "1", "n")),
        ("wrong token", feishu.envelope(changed(tap(), token="another"))),
        ("stale", feishu.envelope(changed(tap(), create_time=str(microseconds - 310 * 10**6)))),
        ("stale", feishu.envelope(changed(tap(), create_time=str(microseconds + 360 * 10**6)))),
        ("stale", feishu.envelope(changed(tap(), create_time=None))),
        ("remove `card.action.trigger_v1`", good._replace(body=json.dumps(old_kind).encode())),
    ]

    replies = [await feishu.post(envelope) for _, envelope in attempts]

    assert {(reply.status, reply.json["message"]) for reply in replies} == {(403, "refused")}
    logged = " ".join(await reasons(lite))
    assert [reason for reason, _ in attempts if reason not in logged] == []
    assert (await feishu.post(good._replace(body=bytes(inbound.LARGEST_BODY + 1)))).status == 413
    assert await lite.audit("request.approved") == []
    # The timestamp is only hashed, whatever its format.
    assert (await feishu.post(envelopes.sign(feishu.encrypt_key, good.body, "last Tuesday", "n"))).ok
    assert len(await lite.audit("request.approved")) == 1


@TRANSPORTS
async def test_a_tap_counts_only_for_our_app_and_from_our_organisation(lite, http):
    tap, feishu = await approval(lite, http=http), lite.feishu
    abroad, nowhere = tap(), tap()
    abroad["event"]["operator"]["tenant_key"] = "t_abroad"
    del nowhere["event"]["operator"]["tenant_key"]
    all_abroad = changed(abroad, tenant_key="t_abroad", event_id="another")

    for event in (changed(tap(), app_id="cli_other"), changed(tap(), event_type="card.action.trigger_v1")):
        assert not (await feishu.deliver(event)).ok
    for event in (abroad, nowhere, all_abroad, changed(tap(), tenant_key="t_abroad")):
        assert (await feishu.deliver(event)).toast_type != "success"
    assert (await feishu.deliver(changed(tap(), event_type="contact.user.updated_v3"))).reply.json == {}

    assert await lite.audit("request.approved") == []
    assert (await feishu.deliver(tap())).toast_type == "success"
    assert len(await lite.audit("request.approved")) == 1  # before the answer


async def test_a_repeated_event_gets_the_first_answer_and_is_not_acted_on(lite):
    event = (await approval(lite))()
    ann = lite.feishu.users["ou_ann"]
    ann.is_frozen = True
    refused = await lite.feishu.deliver(event)
    ann.is_frozen = False
    lite.engine.core.directory.forget()

    repeated = await lite.feishu.deliver(event)

    assert (repeated.ok, repeated.toast) == (True, refused.toast)
    assert await lite.audit("request.approved") == []


async def test_no_tap_counts_until_feishu_has_said_which_organisation_is_ours(lite):
    lite.feishu.scopes.remove("tenant:tenant:readonly")
    event = (await approval(lite))()

    assert (await lite.feishu.deliver(event)).reply.status == 503
    assert "tenant:tenant:readonly" in (await lite.parts.platforms["feishu"].states())["feishu"]
    lite.feishu.scopes.add("tenant:tenant:readonly")
    assert (await lite.feishu.deliver(event)).toast_type == "success"


async def test_a_slow_decision_is_answered_in_time_with_no_promise_and_goes_on(lite, monkeypatch):
    tap = await approval(lite, http=False)
    may_go_on, answer = asyncio.Event(), Taps.answer

    async def slow(taps, tapped):
        await may_go_on.wait()
        return await answer(taps, tapped)

    monkeypatch.setattr(inbound, "ANSWER_WITHIN", 0.01)
    monkeypatch.setattr(Taps, "answer", slow)

    assert (await lite.feishu.deliver(tap())).toast_type == "warning"
    may_go_on.set()
    await eventually(lambda: lite.audit("request.approved"))


async def test_without_a_key_there_is_no_callback_and_readyz_shows_the_connection(lite):
    await lite.start(**lite.feishu_config())
    await lite.feishu.connected()

    assert (await lite.call("POST", "/feishu/callback", key=None)).status in (401, 404)
    assert '"feishu_socket": "ok"' in json.dumps((await lite.call("GET", "/readyz", key=None)).body)
