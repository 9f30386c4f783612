"""`/metrics`, read with Prometheus's own parser."""

import asyncio
import re

from ruamel.yaml import YAML
from sqlalchemy import event

from nodgate_bot.monitoring.metrics import OF_THE_DATABASE
from nodgate_engine import gauges
from nodgate_engine.errors import Unavailable
from nodgate_engine.jobs import queue
from nodgate_engine.operations import send
from tests.scenarios.monitoring.kit import scrape
from tests.support.flows import GATED_WRITE
from tests.support.paths import ROOT
from tests.support.receiver import LOSE_REPLY


async def test_gauges_follow_the_database_and_so_outlive_the_process(rig):
    rig.other.answer("/act", LOSE_REPLY)
    await rig.start(GATED_WRITE, policies={"default": {"notify": ["slack:C0OPS", "slack:C0GONE"]}})
    idle = await scrape(rig)
    assert {idle[name] for name in OF_THE_DATABASE} == {0}
    decided = await rig.run()
    await rig.pass_time(1000)
    await rig.run()
    await rig.pass_time(100)
    await rig.run()
    await rig.answer(decided)
    before = await scrape(rig)
    assert (before["decisions_total approved"], before["operations_total unknown"]) == (1, 1)

    await rig.start()
    await rig.settle()
    await rig.engine.worker.stop()
    await rig.engine.store.write(lambda tx: send.pause_writes(tx, "test", "drill"))
    await rig.engine.store.write(lambda tx: queue.enqueue(tx, "wake", "late", at=tx.now - 200))
    after = await scrape(rig)

    assert 100 < after["oldest_waiting_request_age_seconds"] < 200 < after["queue_lag_seconds"] < 300
    counts = ("waiting_requests", "undelivered_cards", "unknown_outcomes", "open_cases", "writes_paused")
    assert [after[name] for name in counts] == [2, 2, 1, 1, 1]
    assert [after[f"up {part}"] for part in ("database", "slack", "wecom", "worker")] == [1, 1, 1, 0]


async def test_a_burst_of_scrapes_reads_once_and_a_lost_database_gives_no_figures(lite, monkeypatch):
    await lite.start()
    reads = []

    def away(tx):
        reads.append(tx)
        raise Unavailable("the database is away")

    assert "open_cases" in await scrape(lite)
    monkeypatch.setattr(gauges, "read", away)
    lite.clock.ahead += 5
    answers = await asyncio.gather(*(scrape(lite, fresh=False) for _ in range(5)))

    assert len(reads) == 1
    assert all(each["up database"] == 0 and "open_cases" not in each for each in answers)


async def test_no_gauge_scans_a_table(lite):
    await lite.start()
    await lite.run("report")
    statements = []

    def plans(tx):
        event.listen(tx.connection, "before_cursor_execute", lambda *call: statements.append(call[2:4]))
        gauges.read(tx)
        explain = tx.connection.exec_driver_sql
        return [row[3] for sql, values in statements[:] for row in explain(f"EXPLAIN QUERY PLAN {sql}", values)]

    scans = [step for step in await lite.engine.store.read(plans) if step.startswith("SCAN")]
    assert scans
    assert not [step for step in scans if not re.search("pending_requests_by_urgency|failed_deliveries|anon", step)]


async def test_nothing_that_a_caller_or_a_file_says_becomes_a_label(lite):
    file = {"name": "WW_verify_private.txt", "content": "x"}
    await lite.start(server={"public_url": "http://127.0.0.1/private"}, wecom={"domain_verification": file})
    for path in ("/private-1", "/WW_verify_private.txt", "/api/cases/private", "/private/api/cases/private"):
        await lite.call("GET", path)
    await lite.call("PROPFIND", "/healthz")

    found = await scrape(lite)

    assert "private" not in str(found)
    count = "http_request_duration_seconds_count "
    assert {name.removeprefix(count): value for name, value in found.items() if name.startswith(count)} == {
        "other 4xx": 2,
        "GET /WW_verify_{code}.txt 2xx": 1,
        "GET /api/cases/{id} 4xx": 2,
    }


async def test_the_example_alerts_and_the_manual_name_metrics_that_exist(lite):
    await lite.start()
    for path in ("/slack/events", "/wecom/callback"):
        await lite.call("POST", path, {})
    found = await scrape(lite)
    names = {name.split()[0] for name in found} - {name for name in found if name.startswith("process_")}
    rules = YAML(typ="safe").load(ROOT / "deploy/alerts.yml")["groups"][0]["rules"]

    for rule in rules:
        named = set(re.findall(r"nodgate_(\w+)", rule["expr"]))
        assert named <= names, rule["alert"]
        assert named or rule["alert"] == "NodgateDown"
        for route in re.findall(r"POST [/\w]+", rule["expr"]):
            assert any(route in name for name in found)
    in_manual = set(re.findall(r"\| `nodgate_(\w+)", (ROOT / "docs/reference/monitoring.md").read_text()))
    assert in_manual == {re.sub("_(bucket|count|sum)$", "", name) for name in names}
