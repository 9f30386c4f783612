"""The CSV of decisions says who approved and what was sent, and is never short without saying so."""

import asyncio

import aiohttp
import pytest
from sqlalchemy import update

from nodgate_engine import spreadsheet
from nodgate_engine.decisions import records
from nodgate_engine.errors import Unavailable
from nodgate_engine.services import decisions
from nodgate_engine.store import tables
from tests.scenarios.audit.test_masking import GUARDED, SECRET
from tests.scenarios.console.kit import signed_in
from tests.scenarios.decisions.kit import DAY, PAY, audited, decided, evidence, sheet
from tests.scenarios.failures.kit import undo
from tests.support.flows import GATE, flow, post


async def test_a_row_says_who_approved_for_whom_through_what_and_what_was_sent(rig):
    cat = await audited(rig)
    await rig.call("POST", "/api/delegations", {"delegate": "cat", "for": "1h"}, key="lina")
    await decided(
        rig, "cat", notes="已核对", extra={"onBehalfOf": ["ann"]}, title="=1+1", cents=10**20 + 1, memo="房租"
    )

    (row,) = await sheet(cat)

    expected = {
        "Title": "'=1+1",
        "Amount": "100000000000000000001",
        "Approved by": "cat",
        "On behalf of": "李娜",
        "Through": "the API",
        "Asked for": "ann",
        "Asked by": "agent",
        "Result": "sent",
    }
    assert {name: row[name] for name in expected} == expected
    assert row["Votes"].endswith("已核对")
    assert row["Sent"].startswith(f"POST {rig.other.url}/pay (other)\n") and "房租" in row["Sent"]


async def test_what_was_sent_has_a_childs_writes_and_their_undoing_also_after_retention(lite):
    lite.write_workflows(child=flow(post("reserve", extra=undo("reserve"))))
    lite.other.answer("/ship", 422)
    launch = "- {name: launch, type: workflow.execute, with: {workflow-id: child}}"
    cat = await audited(lite, flow(GATE, launch, post("ship")), retention="1d")
    await decided(lite, cents=1)

    def outcomes(rows):
        return [line.partition(":")[0] for line in rows[0]["Result of each write"].splitlines()]

    before = await sheet(cat)
    await lite.pass_time(2 * DAY)
    after = await sheet(await signed_in(lite, "cat"))

    assert outcomes(before) == outcomes(after) == ["launch", "reserve", "To undo reserve", "ship", "To undo launch"]
    assert "/ship (other): failed" in before[0]["Result of each write"]


async def test_a_rejection_lists_only_what_the_no_sent(lite):
    tell = post("tell", extra="if: 'steps.review.output.approved: false'")
    pay = post("pay", extra="if: 'steps.review.output.approved: true'")
    cat = await audited(lite, flow(GATE, pay, tell))
    await decided(lite, approved=False, cents=1)

    (row,) = await sheet(cat)

    assert (row["Rejected by"], row["Approved by"]) == ("bob", "")
    assert ("/tell" in row["Sent"], "/pay" in row["Sent"]) == (True, False)


async def test_a_value_that_became_a_secret_is_masked_in_both_downloads(lite):
    cat = await audited(lite)
    request = await decided(lite, notes=SECRET, title=SECRET, memo=SECRET)
    await lite.start(**GUARDED)

    for text in (str(await sheet(cat)), await evidence(cat, request)):
        assert (SECRET in text, "[redacted]" in text) == (False, True)


async def test_a_write_only_input_is_masked_also_in_a_version_that_was_amended(rig):
    source = PAY.replace("memo: {default: rent}", "memo: {type: string, writeOnly: true}")
    cat = await audited(rig, source)
    run = await rig.run(memo="first-hunter2")
    await rig.settle()
    await rig.call("POST", f"/api/workflows/executions/{run}/amend", {"inputs": {"memo": "second-hunter2"}})
    first, second = (await rig.answer(run))["requests"]

    for text in (str(await sheet(cat)), await evidence(cat, first["id"]), await evidence(cat, second["id"])):
        assert ("hunter2" in text, "[secret]" in text) == (False, True)


async def test_a_row_that_was_altered_in_the_database_says_so(lite):
    cat = await audited(lite)
    await decided(lite)
    await lite.engine.store.write(lambda tx: tx.execute(update(tables.votes).values(who="ann", seat="ann")))

    assert (await sheet(cat))[0]["Record"] == "Not as the gateway sealed it"


async def test_the_download_has_every_page_and_counts_its_rows_in_its_name(lite, monkeypatch):
    monkeypatch.setattr(decisions, "_IDS_AT_A_TIME", 3)
    monkeypatch.setattr(decisions, "_RECORDS_AT_A_TIME", 2)
    cat = await audited(lite)
    made = [await decided(lite) for _ in range(5)]

    assert [row["Request"] for row in await sheet(cat)] == made[::-1]
    assert "-5-rows.csv" in (await cat.get("/admin/decisions.csv")).headers["Content-Disposition"]


async def test_a_download_that_fails_half_way_says_so_and_breaks(lite, monkeypatch):
    cat = await audited(lite)
    await decided(lite)

    def away(*_, **__):
        raise Unavailable("the database is away")

    monkeypatch.setattr(records, "load", away)
    url, cookie = f"{lite.url}/console/admin/decisions.csv", {"Cookie": f"nodgate={cat.cookie}"}
    async with lite.http.get(url, headers=cookie) as response:
        with pytest.raises(aiohttp.ClientPayloadError):
            await response.read()
    reader, writer = await asyncio.open_connection(response.url.host, response.url.port)
    writer.write(f"GET {response.url.path} HTTP/1.0\r\nCookie: {cookie['Cookie']}\r\n\r\n".encode())  # as a proxy may
    received = await reader.read()
    writer.close()

    assert received.splitlines()[-1].startswith(b'"INCOMPLETE')


async def test_each_download_is_in_the_audit_log(lite):
    cat = await audited(lite)
    request = await decided(lite)

    await sheet(cat, "person=bob")
    await evidence(cat, request)

    (listing,), (single,) = await lite.audit("decisions.downloaded"), await lite.audit("evidence.downloaded")
    assert (listing["actor"]["principal"], listing["filter"], listing["team"]) == ("cat", {"person": "bob"}, "")
    assert (single["actor"]["principal"], single["request"]) == ("cat", request)


@pytest.mark.parametrize(
    "text",
    [
        "=A1",
        " +1",
        "-2",
        "@x",
        "＝1",
        "\t=1",
        "007",
        "1" * 20,
        "1e5",
        "3-4",
        "$5",
        "(5)",
        "#N/A",
        "TRUE",
        "Mar-1",
        "三月一日",
    ],
)
def test_what_a_spreadsheet_would_convert_is_marked_as_text(text):
    assert spreadsheet.text_cell(text) == f"'{text}"


@pytest.mark.parametrize("text", ["", "Pay 5?", "李娜", "May I?", "张三", '{"a": 1}', "0a" * 32])
def test_ordinary_text_is_left_as_it_is(text):
    assert spreadsheet.text_cell(text) == text


def test_a_cell_too_long_for_a_spreadsheet_is_cut_and_says_so():
    cell = spreadsheet.text_cell("a" + "😀" * 20_000)

    assert len(cell.encode("utf-16-le")) // 2 < 32_767
    assert cell.endswith("😀… [cut: 4001 more characters]")
