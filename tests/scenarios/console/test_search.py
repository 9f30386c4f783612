"""Finding a run by what it was asked, by whom, who answered, and when."""

import re
from datetime import UTC, datetime
from urllib.parse import urlencode

from sqlalchemy import delete, select

from nodgate_engine.jobs import queue
from nodgate_engine.search import entries
from nodgate_engine.store import tables
from tests.scenarios.console.kit import signed_in

SHIP = """
name: Ship
triggers:
  - type: manual
    inputs:
      properties: {order: {}, more: {}, pin: {type: string, writeOnly: true}}
steps:
  - {name: ask, type: waitForApproval, with: {message: Send the parcel?, editable: [order]}}
  - {name: send, type: http, connector-id: other, with: {method: POST, body: {order: "${{ inputs.order }}"}}}
"""
DAY = 86400


async def found(browser, **query):
    page = await browser.get(f"/runs?{urlencode(query)}")
    assert page.status == 200, page.words
    return re.findall(r'class="item" href="/console/runs/(\w+)"', page.text)


async def test_a_run_is_found_by_any_value_of_its_inputs_and_by_nothing_around_them(rig):
    await rig.start(SHIP)
    long_text = "filler " * 3000 + "needle"
    wanted = await rig.run(order="B-2001", more=[{"city": "上海市浦东", "cents": 12950, "text": long_text}])
    other = await rig.run(order="50%_off", more={"gift": None, "wrap": True}, pin="hunter2")
    bob = await signed_in(rig, "bob")

    for words in ("B-2001", "b-2001", "２００１", "浦东", "12950", "needle", "parcel 2001", wanted):
        assert await found(bob, q=words) == [wanted], words
    assert await found(bob, q="%_") == [other]
    assert await found(bob, q="parcel") == [other, wanted]
    assert await found(bob, q=(await rig.execution(other))["requestId"]) == [other]
    for words in ("null", "true", "city", "hunter2", "2001 off"):
        assert await found(bob, q=words) == [], words


async def test_a_direct_approval_is_found_by_its_arguments_but_not_by_a_secret_one(lite):
    await lite.start()
    action = {"name": "refund", "arguments": {"order": "B-2001", "token": "hunter2hunter2"}, "secret": ["token"]}
    asked = await lite.call("POST", "/api/approvals", {"title": "Refund?", "action": action})
    assert asked.status == 201, asked.body
    bob = await signed_in(lite, "bob")

    assert [len(await found(bob, q=words)) for words in ("B-2001", "refund", "hunter2", "secret")] == [1, 1, 0, 0]


async def test_a_run_is_found_by_who_asked_and_who_answered(rig):
    await rig.start(SHIP)
    for_ann = await rig.run(order="A", extra={"onBehalfOf": ["ann"]})
    by_lina = await rig.run(order="B", key="lina")
    await rig.answer(for_ann, "lina")
    bob = await signed_in(rig, "bob")

    assert await found(bob, requester="Ann") == await found(bob, requester="agent") == [for_ann]
    assert await found(bob, requester="lina") == [by_lina]
    assert await found(bob, approver="lina") == [for_ann]
    assert await found(bob, q="lina") == [by_lina, for_ann]
    assert await found(bob, approver="lin") == await found(bob, approver="ann") == []


async def test_dates_are_whole_days_in_the_gateways_time_zone(lite):
    await lite.start(SHIP, timezone="Asia/Shanghai")
    lite.clock.ahead += datetime(2040, 3, 1, 15, 50, tzinfo=UTC).timestamp() - lite.clock()
    before_midnight = await lite.run(order="A")
    lite.clock.ahead += 1200
    after_midnight = await lite.run(order="B")
    bob = await signed_in(lite, "bob")

    assert await found(bob, to="2040-03-01") == [before_midnight]
    assert await found(bob, **{"from": "2040-03-02", "to": "2040-03-02"}) == [after_midnight]
    assert (await bob.get("/runs?from=yesterday")).status == 400


async def test_an_amended_input_is_found(lite):
    await lite.start(SHIP)
    run = await lite.run(order="B-2001")
    amended = await lite.call("POST", f"/api/workflows/executions/{run}/amend", {"inputs": {"order": "C-7"}})
    assert amended.status == 200, amended.body

    assert await found(await signed_in(lite, "bob"), q="c-7") == [run]


async def test_a_search_stays_inside_the_team(lite):
    teams = {"hr": {"workflows": ["hr-*"], "policies": ["hr"], "api_keys": ["hr"], "roles": {"operator": ["lina"]}}}
    lite.write_workflows(**{"hr-ask": SHIP.rpartition("  - {name: send")[0].replace(", editable: [order]", "")})
    key = {"key": lite.key("hr"), "scopes": ["run"]}
    await lite.start(SHIP, teams=teams, policies={"hr": {"approvers": ["ann"]}}, api_keys={"hr": key})
    ours = await lite.run(order="B-2001")
    theirs = await lite.run("hr-ask", key="hr", order="B-2001")

    for name, runs in {"bob": [ours], "lina": [theirs], "ann": [theirs, ours]}.items():
        browser = await signed_in(lite, name)
        assert await found(browser, q="B-2001") == await found(browser) == runs


async def test_retention_takes_the_inputs_out_of_the_search(lite):
    await lite.start(SHIP, retention="1d")
    run = await lite.run(order="B-2001")
    await lite.answer(run, "lina")
    await lite.pass_time(2 * DAY)
    bob = await signed_in(lite, "bob")

    assert await lite.rows(select(tables.search_entries.c.words)) == [{"words": "test"}]
    assert await found(bob, approver="lina") == [run]


async def test_runs_of_an_earlier_release_are_added_by_a_job_and_the_page_says_so_meanwhile(rig):
    await rig.start(SHIP)
    runs = [await rig.run(order=f"B-{number}", pin="hunter2") for number in range(27)]
    await rig.answer(runs[0], "lina")

    def as_after_the_migration(tx):
        tx.execute(delete(tables.search_entries).where(tables.search_entries.c.run_id != runs[3]))
        queue.enqueue(tx, entries.CATCH_UP_JOB, "", at=tx.now + 60)

    await rig.engine.store.write(as_after_the_migration)
    bob = await signed_in(rig, "bob")
    assert "still being added" in (await bob.get("/runs?q=B-")).words
    await rig.pass_time(60)

    assert await found(bob, q="B-") + await found(bob, q="B-", page=2) == runs[::-1]
    assert (await found(bob, approver="lina"), await found(bob, q="hunter2")) == ([runs[0]], [])
    assert "still being added" not in (await bob.get("/runs?q=B-")).words


async def test_a_run_is_listed_with_its_amount_and_found_by_it_as_its_card_writes_it(lite):
    policy = {"amount": "${{ inputs.more }}", "amount_format": {"currency": "$", "decimals": 2}}
    await lite.start(SHIP, policies={"default": policy})
    wanted = await lite.run(order="A", more=4200050)
    await lite.run(order="B", more=100)
    await lite.settle()
    bob = await signed_in(lite, "bob")

    assert "$42,000.50" in (await bob.get("/runs")).words
    for words in ("42,000.50", "$42,000.50", "42000.50", "4200050"):
        assert await found(bob, q=words) == [wanted], words
