"""Schemathesis against a gateway's own `/openapi.json`, with the ids of things that exist."""

import asyncio
import json
import os
import sys
from collections import Counter

from sqlalchemy import select

from fuzz.watch import Watch
from nodgate_engine.store import tables
from tests.scenarios.files.kit import uploaded
from tests.scenarios.integrations.kit import OA_SECRET
from tests.support.flows import GATE, PAYMENT, flow, post
from tests.support.paths import ROOT
from tests.support.receiver import LOSE_REPLY
from tests.support.rig import Rig

_EACH = 12
_ACTION = {"name": "refund", "arguments": {}}
_FORM = """- name: review
  type: waitForInput
  with: {schema: {type: object, properties: {approved: {type: boolean}, cents: {type: integer}}}}"""


async def _made(rig, path, body):
    answer = await rig.call("POST", path, body, key="ann")
    assert answer.status < 300, answer.body
    return answer.body


async def _approval(rig, stage, file):
    approval = await _made(rig, "/api/approvals", {"title": "Refund", "action": _ACTION, "files": [file]})
    if stage > 0:
        await rig.answer(approval["executionId"])
    if stage > 1:
        await _made(rig, f"/api/approvals/{approval['id']}/claim", {"action": _ACTION})
    return approval["id"]


async def _seed(rig):
    """A file of every approval, and ids in several states, by the start of the paths that take them."""
    rig.other.answer("/order", {"cents": 4200})
    rig.other.answer("/lost", LOSE_REPLY)
    rig.write_workflows(lost=flow(GATE, post("lost")), form=flow(_FORM))
    await rig.start(
        PAYMENT,
        policies={"default": {"notify": ["slack:C0OPS"], "systems": ["oa"]}},
        systems={"oa": {"secret": OA_SECRET}},
        people={"bob": {"systems": {"oa": "E-bob"}}},
    )
    for _ in range(_EACH):
        await rig.answer(await rig.run("lost"))
    cases = (await rig.call("GET", "/api/cases")).body["results"]
    file = await uploaded(rig, key="ann")
    approvals = [await _approval(rig, number % 3, file) for number in range(_EACH)]
    # An answer closes its request, so that route needs more of them.
    forms = [(await rig.execution(await rig.run("form")))["requestId"] for _ in range(4 * _EACH)]
    lent = await _made(rig, "/api/delegations", {"delegate": "cat", "for": "1d"})
    return file, {
        "/api/workflows/workflow": ["report", "test"],
        "/api/workflows/executions": [await rig.run() for _ in range(_EACH)] + [cases[0]["executionId"]],
        "/api/approvals": approvals,
        "/api/requests": approvals + forms,
        "/api/delegations": [lent["id"]],
        "/api/cases": [case["id"] for case in cases],
        "/api/operations": [case["operation"]["id"] for case in cases],
    }


def _settings(file, ids):
    lines = ["[parameters]", '"query.wait" = 0.01']  # a long poll is no hang
    lines += [f'"path.fileId" = "{file}"']
    for number, (path, values) in enumerate(ids.items()):
        lines += [f"[dictionaries.ids{number}]", f"values = {json.dumps(values)}"]
        lines += ["[[operations]]", f'include-path-regex = "^{path}/"']
        lines += [f'parameters = {{ "path.id" = {{ dictionary = "ids{number}", probability = 0.9 }} }}']
    return "\n".join(lines)


def _statuses(report):
    entries = json.loads(report.read_text())["log"]["entries"]
    return dict(sorted(Counter(entry["response"]["status"] for entry in entries).items()))


async def campaign(folder, examples, seed, paths):
    """Whether it found nothing."""
    with Watch() as watch:
        async with Rig(folder, "sqlite:///nodgate.db") as rig:
            (folder / "schemathesis.toml").write_text(_settings(*await _seed(rig)))
            fingerprints = {row["id"]: row["fingerprint"] for row in await rig.rows(select(tables.requests))}
            (folder / "signing.json").write_text(json.dumps({"secret": OA_SECRET, "fingerprints": fingerprints}))
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", "schemathesis.cli", "run", f"{rig.url}/openapi.json", f"--url={rig.url}"),
                f"--header=Authorization: Bearer {rig.key('ann')}",
                "--checks=not_a_server_error,content_type_conformance,response_schema_conformance",
                *("--phases=fuzzing", f"--max-examples={examples}", f"--seed={seed}", f"--include-path-regex={paths}"),
                *("--request-timeout=10", "--max-redirects=0", "--report-har-path=calls.har"),
                cwd=folder,
                env=os.environ
                | {"NO_PROXY": "*", "no_proxy": "*", "SCHEMATHESIS_HOOKS": str(ROOT / "fuzz/signing.py")},
            )
            await process.wait()
            await rig.settle()
        print("Answers by status:", _statuses(folder / "calls.har"))
        watch.check()
    return process.returncode == 0
