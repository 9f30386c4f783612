"""The audit log's export and page, and the API's lists, take dates."""

import csv
import hashlib
import io
import json
import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import text

from nodgate_bot.cli.offline import local_admin
from nodgate_engine import audit
from nodgate_engine.errors import Conflict, Invalid
from nodgate_engine.periods import Period
from nodgate_engine.records import ExportOptions
from tests.scenarios.console.kit import signed_in
from tests.scenarios.decisions.kit import DAY, HR, audited, decided, decided_in_hr, verify
from tests.support.receiver import LOSE_REPLY


def today(rig):
    return str(datetime.fromtimestamp(rig.clock(), UTC).date())


async def three_days(rig, each_day=decided, **config):
    """What was made at about noon on each of three days, by day."""
    rig.clock.ahead = DAY * 1.5 - rig.clock() % DAY
    await audited(rig, **config)
    made = {}
    for _ in range(3):
        await rig.pass_time(DAY)
        made[today(rig)] = await each_day(rig)
    return made


async def exported(rig, **options):
    out = io.StringIO()
    await rig.engine.audit.export(local_admin(), ExportOptions(**options), out)
    return out.getvalue()


def key_of(rig):
    return rig.engine.config.signer.fingerprints()[0]


async def test_a_dated_export_has_that_days_entries_and_can_be_checked(lite):
    day, request = list((await three_days(lite)).items())[1]

    code, file, _ = await lite.cli("audit", "export", "--from", day, "--to", day)

    *lines, _ = file.splitlines()
    entries = [json.loads(line) for line in lines]
    assert (code, len(entries)) == (0, sum(each["at"].startswith(day) for each in await lite.audit()))
    assert {each["request"] for each in entries if "request" in each} == {request}
    for entry, line in zip(entries, lines, strict=True):
        hashed = f"{entry['previous']}\n{entry['seq']}\n{{{line.split(',', 3)[3]}"
        assert hashlib.sha256(hashed.encode()).hexdigest() == entry["hash"]
    code, said = verify(lite, "\ufeff" + file.replace("\n", "\r\n"), "--fingerprint", key_of(lite))
    assert (code, f"all {len(entries)} entries from {day}T00:00:00.000Z" in said) == (0, True), said


async def test_an_export_that_has_lost_gained_or_changed_a_line_fails(lite):
    await audited(lite)
    await decided(lite)
    file = await exported(lite, signed=True)
    lines = file.splitlines(keepends=True)
    edits = [lines[1:], lines[:-1], lines[:-2] + lines[-1:], lines + lines[:1], [file.replace("bob", "ann")]]
    edits.append([file.replace('{"export":', '{"export":1,"kind":"request.approved","export":')])

    assert verify(lite, file, "--fingerprint", key_of(lite))[0] == 0
    assert [verify(lite, "".join(each), "--fingerprint", key_of(lite))[0] for each in edits] == [1] * len(edits)


async def test_a_part_of_a_broken_log_is_not_signed(lite):
    await audited(lite)
    await decided(lite)
    await lite.engine.store.write(lambda tx: tx.execute(text("UPDATE audit SET body = replace(body, 'bob', 'ann')")))

    with pytest.raises(Conflict, match="the log is broken at entry"):
        await exported(lite, period=Period(0, None))


async def test_a_teams_export_has_only_that_teams_entries(rig):
    await audited(rig, **HR)
    _, own = await decided(rig), await decided_in_hr(rig)

    file = await exported(rig, team="hr")
    rows = csv.DictReader(io.StringIO((await exported(rig, team="hr", form="csv"))[1:], newline=""))

    assert set(re.findall(r"req_\w+", file)) == {row["request"] for row in rows} - {""} == {own}
    assert "entries of the team hr" in verify(rig, file, "--fingerprint", key_of(rig))[1]
    with pytest.raises(Invalid, match="there is no team `rh`; the configuration has hr"):
        await exported(rig, team="rh")


async def test_the_logs_page_goes_straight_to_an_old_day(rig, monkeypatch):
    monkeypatch.setattr(audit, "SEARCH_SPAN", 12)
    made = await three_days(rig)
    cat = await signed_in(rig, "cat")

    for day, request in made.items():
        page = await cat.get(f"/admin/audit?from={day}&to={day}")
        assert (set(re.findall(r"req_\w+", page.text)), 'rel="next"' in page.text) == ({request}, False)


async def test_the_apis_lists_take_dates(lite):
    async def a_case_and_an_open_request(rig):
        rig.other.answer("/pay", LOSE_REPLY)
        held, cancelled = await rig.run(), await rig.run()
        await rig.answer(held)
        await rig.call("POST", f"/api/workflows/executions/{cancelled}/cancel")
        body = {"title": "Go?", "action": {"name": "go", "arguments": {"cents": 1}}, "timeout": "7d"}
        waiting = (await rig.call("POST", "/api/approvals", body)).body["executionId"]
        return held, cancelled, waiting

    day, (held, cancelled, waiting) = list((await three_days(lite, a_case_and_an_open_request)).items())[1]

    async def runs_in(path, name, field="id"):
        answer = await lite.call("GET", f"{path}?{name}After={day}&{name}Before={day}T23:00:00Z", key="ann")
        assert answer.status == 200, answer.body
        return [each[field] for each in answer.body["results"]]

    assert await runs_in("/api/workflows/executions", "started") == [waiting, cancelled, held]
    assert await runs_in("/api/workflows/workflow/test/executions", "finished") == [cancelled]
    assert await runs_in("/api/requests", "created", "executionId") == [waiting]
    assert await runs_in("/api/cases", "opened", "executionId") == [held]
    refused = await lite.call("GET", "/api/workflows/executions?startedAfter=soon")
    assert (refused.status, "`startedAfter` is not a date" in refused.body["message"]) == (400, True)


def test_a_day_on_which_the_clocks_change_is_whole():
    start, end = Period.read("2030-10-27", "2030-10-27", ZoneInfo("Europe/Berlin"))

    assert (end - start) / 3600 == 25


def test_a_time_keeps_its_offset_even_if_an_address_turned_the_plus_into_a_space():
    assert Period.read("2030-01-01T08:00:00 08:00", "", None) == Period.read("2030-01-01", "", None)
