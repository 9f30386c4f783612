"""Events reach their receivers, signed, whatever happens in between."""

import json
import re
from base64 import b64encode

import pytest
from sqlalchemy import select, update
from standardwebhooks import Webhook, WebhookVerificationError
from structlog.testing import capture_logs

from nodgate_bot.assembly import assembled
from nodgate_bot.cli.offline import local_admin
from nodgate_bot.config import load_config
from nodgate_bot.config.redaction import Redactor
from nodgate_bot.reload.reloader import Reloader
from nodgate_engine.ports import EVENT_TYPES
from nodgate_engine.store import tables
from nodgate_engine.workflow.document import BadFile
from tests.scenarios.direct.kit import ask
from tests.scenarios.integrations.kit import WHSEC, code_in, settings_in, snippets
from tests.support.flows import GATE, GATED_WRITE, PAYMENT, flow, post
from tests.support.paths import ROOT
from tests.support.receiver import HANG, LOSE_REPLY
from tests.support.rig import eventually

NEXT_WHSEC = "whsec_" + b64encode(b"the next secret of that receiver").decode()


def receiver(rig, path="/events", **more):
    return {"url": rig.other.url + path, "secret": WHSEC} | more


def got(rig, path="/events"):
    return [each for each in rig.other.received if each.path == path]


def types(rig, path="/events"):
    return sorted(each.json["type"] for each in got(rig, path))


async def test_the_standard_verifier_accepts_a_runs_events_under_each_secret(rig):
    rig.other.answer("/order", {"cents": 4200})
    await rig.start(PAYMENT, receivers={"all": receiver(rig, secret=[WHSEC, NEXT_WHSEC])})
    run = await rig.run(memo="房租")
    await rig.answer(run, approved=True, notes="好")

    assert types(rig) == ["operation.succeeded", "request.approved", "request.opened", "run.finished"]
    for secret in (WHSEC, NEXT_WHSEC):
        events = [Webhook(secret).verify(each.body, dict(each.headers)) for each in got(rig)]
    data = {event["type"]: event["data"] for event in events}
    opened, (paid,) = data["request.opened"], got(rig, "/pay")
    assert [json.loads(action["text"]) for action in opened["actions"]] == [paid.json]
    assert opened["fingerprint"] == (await rig.audit("request.approved"))[0]["fingerprint"]
    assert [(vote["by"], vote["note"]) for vote in data["request.approved"]["votes"]] == [("bob", "好")]
    assert data["operation.succeeded"]["requestIds"] == [opened["requestId"]]
    assert await rig.rows(select(tables.outbox)) == []
    page = (ROOT / "docs/reference/events.md").read_text(encoding="utf-8")
    fields = {*(name for each in data.values() for name in each), *opened["actions"][0], *EVENT_TYPES}
    assert fields - set(re.findall(r"`([\w.]+)`", page)) == set()


async def test_the_manuals_receiver_takes_the_types_and_policies_that_it_names(lite, monkeypatch):
    monkeypatch.setenv("LEDGER_URL", f"{lite.other.url}/events")
    monkeypatch.setenv("LEDGER_SECRET", WHSEC)
    lite.write_workflows(other=flow(GATE.replace("?}", "?, policy: other}"), post("act")))
    await lite.start(GATED_WRITE, policies={"other": {"approvers": ["bob"]}}, **settings_in("reference/events.md"))
    await lite.answer(await lite.run("other"))
    run = await lite.run()
    await lite.answer(run)

    receive, seen = code_in("reference/events.md")["receive"], {}
    for each in got(lite) * 2:
        receive(WHSEC, each.headers, each.body, seen)
    events = sorted(seen.values(), key=lambda event: event["type"])
    assert [(each["type"], each["data"]["executionId"]) for each in events] == [
        ("request.approved", run),
        ("run.finished", run),
    ]
    sample = json.loads(snippets("reference/events.md", "json")[0])
    assert events[1] == sample | {"timestamp": events[1]["timestamp"], "data": sample["data"] | {"executionId": run}}
    with pytest.raises(WebhookVerificationError):
        receive(NEXT_WHSEC, each.headers, each.body, seen)


async def test_a_receiver_that_was_down_gets_the_same_event_signed_afresh_after_a_restart(rig):
    rig.other.answer("/events", LOSE_REPLY, (307, {}, {"Location": f"{rig.other.url}/elsewhere"}), 204)
    await rig.start(GATED_WRITE, receivers={"all": receiver(rig)})
    await rig.run()
    await rig.settle()
    await rig.start()
    await rig.pass_time(20, times=3)

    first, _, last = got(rig)
    assert (first.body, first.headers["webhook-id"]) == (last.body, last.headers["webhook-id"])
    assert int(last.headers["webhook-timestamp"]) > int(first.headers["webhook-timestamp"])
    assert Webhook(WHSEC).verify(last.body, dict(last.headers))["type"] == "request.opened"
    assert got(rig, "/elsewhere") == []


async def test_a_receiver_that_hangs_holds_up_no_other(lite):
    lite.other.answer("/slow", HANG)
    quiet = {"default": {"notify": []}}
    await lite.start(GATED_WRITE, policies=quiet, receivers={"slow": receiver(lite, "/slow"), "all": receiver(lite)})
    for _ in range(70):
        await lite.run()

    await eventually(lambda: len(got(lite)) == 70, patience=10)
    assert len(got(lite, "/slow")) == 32
    lite.other.release.set()
    await eventually(lambda: len(got(lite, "/slow")) == 70)


async def test_giving_up_is_audited_and_names_no_address(lite):
    lite.other.answer("/a-key-in-the-path-of-it", LOSE_REPLY)
    await lite.start(receivers={"gone": receiver(lite, "/a-key-in-the-path-of-it", events=["request.opened"])})
    with capture_logs() as lines:
        await ask(lite)
        await lite.pass_time(71 * 3600)
        assert await lite.audit("event.abandoned") == []
        await lite.pass_time(3600, times=2)

    (entry,) = await lite.audit("event.abandoned")
    assert (entry["receiver"], entry["type"], entry["tries"]) == ("gone", "request.opened", len(lite.other.received))
    assert await lite.rows(select(tables.outbox)) == []
    assert "a-key-in" not in str([entry, lines])
    redact = Redactor(lite.parts.config)
    assert redact(f"/a-key-in-the-path-of-it {WHSEC[6:]}") == "/[redacted] [redacted]"


async def test_a_change_that_is_rolled_back_makes_no_event(rig):
    await rig.start(
        receivers={"all": receiver(rig)},
        routing=[{"when": "action.name: refund", "policy": "other"}],
        policies={"other": {"approvers": ["bob"]}},
    )
    assert (await ask(rig, policy="default")).status == 403  # found only once the request has been opened
    await rig.settle()
    assert got(rig) == []


async def test_a_reload_adds_a_receiver_and_a_command_makes_events_with_no_gateway_serving(lite):
    lite.other.answer("/act", LOSE_REPLY)
    await lite.start(GATED_WRITE)
    assert not lite.engine.config.receivers
    path = lite.write_config(receivers={"all": receiver(lite, events=["case.opened", "request.cancelled"])})
    await Reloader(lite.parts, path, lite.parts.config).reload("signal")
    await lite.answer(await lite.run())
    run = await lite.run()
    assert [each.json["data"]["why"] for each in got(lite)] == ["unknown"]

    await lite.stop()
    async with assembled(load_config(path), lite.clock, create=False) as offline:
        await offline.engine.runs.cancel(local_admin(), run)
    await lite.start()
    await lite.settle()
    assert types(lite) == ["case.opened", "request.cancelled"]


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"secret": "whsec_short"}, "24 bytes"),
        ({"events": ["request.open"]}, "request.opened"),
        ({"policies": ["defualt"]}, "no policy `defualt`"),
    ],
)
def test_a_faulty_receiver_is_refused_with_the_fix(tmp_path, change, says):
    given = {"url": "http://127.0.0.1/", "secret": WHSEC} | change
    config = {"policies": {"default": {"approvers": ["slack:U1"]}}, "receivers": {"a": given}}
    (tmp_path / "nodgate.yml").write_text(json.dumps(config))
    with pytest.raises(BadFile, match=says) as refusal:
        load_config(tmp_path / "nodgate.yml")
    assert given["secret"] not in str(refusal.value)


async def test_an_event_that_was_altered_in_the_database_is_not_signed(rig):
    rig.other.answer("/events", 503)
    await rig.start(GATED_WRITE, receivers={"all": receiver(rig, events=["request.opened"])})
    await rig.settled(await rig.run())
    forged = update(tables.outbox).values(body='{"type": "request.approved"}')
    assert await rig.engine.store.write(lambda tx: tx.changes(forged)) == 1

    await rig.pass_time(60)

    assert set(types(rig)) == {"request.opened"}
    assert [each["problem"] for each in await rig.audit("event.abandoned")] == ["it was altered in the database"]
