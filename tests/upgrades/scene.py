"""What a release's fixture holds. `python -m tests.upgrades.scene` records one for the present schema.

A recorded folder is never edited or recorded again: it stands for what users have on their disks.
"""

import asyncio
import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.scenarios.direct.kit import ask
from tests.scenarios.failures.kit import open_cases, undo
from tests.scenarios.files.kit import WITH_FILES, uploaded
from tests.scenarios.revisions.kit import INPUTS, REVIEW, request_changes
from tests.support.files import CSV, REPORT
from tests.support.flows import GATE, flow, post
from tests.support.rig import Rig, merge_config

RELEASED = Path(__file__).with_name("released")
SECRET_ACTION = {"name": "rotate", "arguments": {"token": "an-argument-kept-secret"}, "secret": ["token"]}
GROUP = "http://group.invalid/send"
CUSTOMERS = [f"Customer {number} " + "of long standing " * 12 for number in range(40)]
"""Enough for a run's large values, a request's excerpt and archived progress to be stored."""
LONG_DRAFT = '本周 "harvest" report, row by row.\n' * 200
"""Long enough to be stored apart from the rows that hold it."""

_OF_A_FEISHU_CARD = ("message_id", "place", "chat_id", "msg_type", "content", "sent_at")
_REST = "{name: rest, type: wait, if: '${{ foreach.index == 35 }}', with: {duration: 12h}}"
_GREET = post("greet", "{to: '{{ foreach.item }}'}").removeprefix("- ")
_LOOP = f"- {{name: each, type: foreach, foreach: '${{{{ inputs.customers }}}}', steps: [{_GREET}, {_REST}]}}"
_SEND = '- {name: send, type: chat.send, with: {to: "connector:group", markdown: "{{ inputs.draft }}"}}'
_LONG_GATE = "- {name: review, type: waitForApproval, timeout: 30d, with: {message: Order it, policy: in-feishu}}"
_WORKFLOWS = {
    "in-feishu": flow(_LONG_GATE, post("order")),
    "reviewed": flow(REVIEW, _SEND, top=INPUTS),
    "loop": flow(GATE, _LOOP, top="inputs: [{name: customers, type: array}]"),
    "waiting": flow(GATE, post("publish", "{text: 周报}")),
    "long": flow(GATE, post("archive", "{text: '{{ inputs.draft }}'}"), top=INPUTS),
    "attached": WITH_FILES,
    "doubtful": flow(GATE, post("notify")),
    "saga": flow(GATE, post("reserve", extra=undo("reserve")), post("charge", extra=undo("charge")), post("ship")),
}


async def start(rig, setenv):
    """An approval covers its connector's address, so that is a fixed name, reached with the rig's receiver as proxy."""
    setenv("http_proxy", rig.other.url)
    setenv("no_proxy", "127.0.0.1")
    server = {"public_url": "http://gate.invalid"}
    connectors = {"other": {"url": "http://shop.invalid"}, "group": {"url": GROUP}}
    budgeted = {"amount": "${{ inputs.cents }}", "budget": {"amount": 100, "per": "1d"}}
    rig.config = merge_config(rig.config, rig.feishu_config(http=True))
    policies = {
        "default": {"notify": ["slack:C0OPS"]},
        "pay": {"approvers": ["bob"], "notify": [], **budgeted},
        "in-feishu": {"approvers": ["bob"], "notify": ["feishu:oc_ops"]},
    }
    await rig.start(
        server=server,
        connectors=connectors,
        wecom=None,
        policies=policies,
        teams={"pay": {"policies": ["pay"], "api_keys": ["payer"]}},
        api_keys={"payer": {"key": rig.key("payer"), "scopes": ["run"]}},
    )


async def pay(rig, cents):
    return await ask(rig, {"name": "pay", "arguments": {"cents": cents}}, key="payer")


async def _record(rig):
    rig.write_workflows(**_WORKFLOWS)
    await start(rig, os.environ.__setitem__)
    waiting = await rig.run("waiting")
    card = await rig.slack_card()
    rig.other.answer("/notify", 500)
    doubtful = await rig.run("doubtful")
    proved = (await rig.answer(doubtful, approved=True, notes="看过了"))["requests"][0]["id"]
    rig.other.answer("/ship", 422)
    rig.other.answer("/undo-reserve", (503, {}, {"Retry-After": "200"}))
    saga = await rig.run("saga")
    await rig.answer(saga)
    direct = (await ask(rig, SECRET_ACTION)).body
    await rig.answer(direct["executionId"])
    loop = await rig.run("loop", customers=CUSTOMERS)
    await rig.answer(loop)
    file = await uploaded(rig, CSV, "收成.csv")
    attached = await rig.settled(await rig.run("attached", chart=file))
    report, sent_back = [await rig.run("reviewed", draft=REPORT) for _ in range(2)]
    await rig.settle()
    await request_changes(rig, sent_back)
    long = await rig.run("long", draft=LONG_DRAFT)
    payment = (await pay(rig, 60.5)).body["id"]
    in_feishu = await rig.run("in-feishu")
    await rig.settle()
    (feishu_card,) = rig.feishu.cards("oc_ops")
    (case,) = await open_cases(rig)
    code, checkpoint, _ = await rig.cli("audit", "checkpoint")
    assert code == 0
    return {
        "recorded_at": rig.clock(),
        "waiting": waiting,
        "card": {name: getattr(card, name) for name in ("channel", "ts", "text", "blocks")},
        "case": case["id"],
        "doubtful": doubtful,
        "saga": saga,
        "loop": loop,
        "attached": {"run": attached["id"], "request": attached["requestId"], "file": file},
        "report": report,
        "sent_back": sent_back,
        "direct": direct["id"],
        "payment": payment,
        "long": long,
        "in_feishu": in_feishu,
        "feishu_card": {name: getattr(feishu_card, name) for name in _OF_A_FEISHU_CARD},
        "proved": proved,
        "proof": (await rig.call("GET", f"/api/requests/{proved}/proof")).body["proof"],
        "checkpoint": checkpoint,
        "audit": await rig.audit(),
    }


async def _main():
    with TemporaryDirectory() as name:
        async with Rig(Path(name), "sqlite:///nodgate.db") as rig:
            facts = await _record(rig)
        with closing(sqlite3.connect(Path(name) / "nodgate.db")) as database:
            folder = RELEASED / database.execute("SELECT version_num FROM alembic_version").fetchone()[0]
            folder.mkdir(parents=True)
            (folder / "database.sql").write_text("\n".join(database.iterdump()) + "\n", encoding="utf-8")
        (folder / "facts.json").write_text(json.dumps(facts, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


if __name__ == "__main__":
    asyncio.run(_main())
