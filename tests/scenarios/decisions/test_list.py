"""The auditor's page finds decisions by every filter, and only her teams'."""

import html
import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from sqlalchemy import select

from nodgate_bot.console.pages import decisions
from nodgate_engine.store import tables
from tests.scenarios.console.kit import signed_in
from tests.scenarios.decisions.kit import DAY, HR, audited, decided, decided_in_hr, listed, sheet
from tests.scenarios.direct.kit import ask, decide


async def test_each_filter_finds_its_decisions_newest_first(rig):
    cat = await audited(rig)
    rig.other.answer("/pay", 200, 422)
    large = await decided(rig, "lina", cents=2**53 + 1)
    failed = await decided(rig, cents=2**53, extra={"onBehalfOf": ["ann"]})
    await rig.call("POST", "/api/delegations", {"delegate": "cat", "for": "1h"}, key="lina")
    refused = await decided(rig, "cat", approved=False, cents=49.9)
    await ask(rig)
    direct = await decide(rig)
    await rig.run()  # still open

    expected = {
        "": [direct, refused, failed, large],
        "person=李娜": [refused, large],
        "person=LINA&part=approver": [large],
        "person=lina&part=delegator": [refused],
        "person=ann": [failed],
        "person=ann&part=approver": [],
        "person=agent&outcome=rejected": [refused],
        "person=%25": [],
        "workflow=refund": [direct],
        "workflow=test&outcome=approved": [failed, large],
        "outcome=unsuccessful": [failed],
        "outcome=unfinished": [direct],
        f"min={2**53 + 1}": [large],
        f"min=4,201&max={2**53}": [failed],
        f"min={2**53}.5&max={2**53 + 1}.0000001": [large],
        "min=４９.９&max=49.90": [refused],
    }
    assert {query: await listed(cat, query) for query in expected} == expected


async def test_dates_are_whole_days_in_the_gateways_zone(lite):
    zone = ZoneInfo("Asia/Shanghai")
    midnight = datetime.now(zone).replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(days=2)
    lite.clock.ahead = midnight.timestamp() - lite.clock() - 60
    cat = await audited(lite, timezone=zone.key)
    before = await decided(lite)
    await lite.pass_time(120)
    after = await decided(lite)
    eve, day = (midnight - timedelta(days=1)).date(), midnight.date()

    assert await listed(cat, f"from={eve}&to={eve}") == [before]
    assert await listed(cat, f"from={day}&to={day}") == [after]
    assert "whole days in Asia/Shanghai" in (await cat.get("/admin/decisions")).words
    assert (await sheet(cat))[0]["Decided (Asia/Shanghai)"].startswith(f"{day} 00:01:")


async def test_a_bad_filter_says_what_is_wrong_and_downloads_nothing(lite):
    cat = await audited(lite, people={"ann": {"name": "张伟"}, "bob": {"name": "张伟"}})
    complaints = {
        "from=2030-02-30": "From is not a date",
        "to=yesterday": "To is not a date",
        "from=2030-02-02&to=2030-02-01": "From is later than To",
        "min=1e9": "Least amount is not an amount",
        "max=49,90": "Greatest amount is not an amount",
        "min=2&max=1": "Least amount is more than Greatest amount",
        "outcome=fine": "by-people",
        "person=张伟": "type one of these: ann, bob",
    }
    for query, complaint in complaints.items():
        for path in ("/admin/decisions", "/admin/decisions.csv"):
            answer = await cat.get(f"{path}?{query}")
            assert (answer.status, complaint in answer.words) == (400, True), (path, query)


async def test_pages_follow_each_other_and_keep_the_filter(lite, monkeypatch):
    monkeypatch.setattr(decisions, "_PAGE_SIZE", 2)
    cat = await audited(lite)
    made = [await decided(lite, person) for person in ("bob", "lina", "bob", "bob")]

    first = await cat.get("/admin/decisions?person=bob")
    older = html.unescape(re.search(r'rel="next" href="[^?]*\?([^"]*)"', first.text)[1])

    assert "3 decisions" in first.words
    assert await listed(cat, "person=bob") + await listed(cat, older) == [made[3], made[2], made[0]]


async def test_an_auditor_finds_nothing_of_another_team(lite):
    cat = await audited(lite, **HR)
    own, other = await decided(lite), await decided_in_hr(lite)
    lina, ann = await signed_in(lite, "lina"), await signed_in(lite, "ann")

    assert [await listed(each) for each in (cat, lina, ann)] == [[own], [other], [other, own]]
    assert [await listed(ann, f"team={team}") for team in ("hr", "(none)")] == [[other], [own]]
    assert [[row["Request"] for row in await sheet(each)] for each in (cat, lina)] == [[own], [other]]
    assert "raise-salary" not in (await cat.get("/admin/decisions")).text
    for path in (f"/requests/{other}/evidence", "/admin/decisions?team=hr", "/admin/decisions.csv?team=hr"):
        assert (await cat.get(path)).status == 404, path
    assert "/evidence" in (await lina.get(f"/requests/{other}")).text
    assert "/evidence" not in (await lina.get(f"/requests/{own}")).text  # which she sees only as an approver


async def test_an_automatic_approval_is_nobodys_vote(lite):
    policy = {"approvers": ["ann"], "mode": "auto"}
    cat = await audited(lite, policies={"bob": policy}, routing=[{"when": "inputs.cents: 1", "policy": "bob"}])
    request = (await lite.settled(await lite.run(cents=1)))["requests"][0]["id"]

    found = [await listed(cat, query) for query in ("outcome=automatic", "outcome=by-people", "person=bob")]

    assert found == [[request], [], []]
    assert [(row["Outcome"], row["Approved by"]) for row in await sheet(cat)] == [("Approved automatically", "")]


async def test_an_approval_that_lapsed_is_kept_apart_so_that_a_sum_counts_the_payment_once(rig):
    cat = await audited(rig)
    await ask(rig)
    lapsed = await decide(rig)
    await rig.start(policies={"default": {"approvers": ["bob", "lina"]}})
    action = (await rig.call("GET", f"/api/approvals/{lapsed}")).body["action"]
    assert (await rig.call("POST", f"/api/approvals/{lapsed}/claim", {"action": action})).status == 409
    again = await decide(rig)

    assert [await listed(cat, f"outcome={each}") for each in ("lapsed", "approved")] == [[lapsed], [again]]
    assert [row["Outcome"] for row in await sheet(cat)] == ["Approved", "Approved, then lapsed"]
    assert len(await rig.rows(select(tables.decisions))) == 2


async def test_after_retention_a_decision_is_still_found_and_summed(lite):
    await audited(lite, retention="1d")
    request = await decided(lite, "lina", notes="PRIVATE", title="PRIVATE", memo="PRIVATE", cents=49.9)
    await lite.pass_time(2 * DAY)

    (row,) = await sheet(await signed_in(lite, "cat"), "person=李娜&min=49.9&workflow=test")

    assert (row["Request"], row["Amount"], row["Approved by"]) == (request, "49.9", "李娜")
    assert (row["Record"], "PRIVATE" in str(row)) == ("Texts removed by retention", False)


async def test_an_approval_that_a_pause_holds_up_says_so(lite):
    cat = await audited(lite)
    ann = await signed_in(lite, "ann")
    assert (await ann.post("/admin/switches/writes", to="off", reason="Audit")).status == 303
    await decided(lite)

    assert "writes are paused" in (await sheet(cat))[0]["Result"]
