"""An agent attaches files, hears a reviewer's note and revises."""

from base64 import b64encode
from contextlib import asynccontextmanager

import pytest
from mcp import Client

from nodgate_bot.mcp.workflows import workflow_server
from tests.scenarios.direct.kit import decide, pending
from tests.scenarios.mcp.kit import answer, asked, gateway_of, status, text, tickets_of
from tests.scenarios.revisions.kit import NOTE, WITH_FILES, request_changes
from tests.support.files import CSV, PNG

CHART = {"name": "chart.png", "base64": b64encode(PNG).decode()}


@asynccontextmanager
async def served(rig, files_from=None):
    await rig.start(WITH_FILES)
    with tickets_of(rig) as tickets:
        async with Client(workflow_server(gateway_of(rig), tickets, 0.1, files_from)) as client:
            yield client


async def files(rig):
    return {file["name"]: file["size"] for file in (await pending(rig))["question"]["files"]}


async def test_an_agent_is_told_the_note_and_revises(lite):
    async with served(lite) as client:
        run = (await asked(client, {"draft": "First"}, "test")).structured_content["run"]
        await request_changes(lite, run)

        told = await answer(client, {"run": run}, "nodgate_status")
        assert (status(told), told.is_error) == ("changes-requested", True)
        assert NOTE in text(told)
        assert "nodgate_revise" in text(told)

        revision = {"run": run, "inputs": {"draft": "Second", "chart": CHART}}
        await asked(client, revision, "nodgate_revise")
        assert await files(lite) == {"chart.png": len(PNG)}
        await decide(lite)
        assert status(await answer(client, {"run": run}, "nodgate_status")) == "succeeded"
    assert [each.json for each in lite.other.writes] == [{"text": "Second"}]


async def test_a_run_that_nobody_sent_back_is_not_revised(lite):
    async with served(lite) as client:
        run = (await asked(client, {"draft": "First"}, "test")).structured_content["run"]
        result = await asked(client, {"run": run, "inputs": {"draft": "Second"}}, "nodgate_revise")
    assert "changed nothing" in text(result)
    assert await lite.audit("request.amended") == []


async def test_content_is_attached_and_a_repeated_call_starts_no_second_run(lite):
    arguments = {"chart": CHART, "tables": [{"name": "sales.csv", "text": CSV.decode()}]}
    async with served(lite) as client:
        tool = next(each for each in (await client.list_tools()).tools if each.name == "test")
        first, second = [(await asked(client, arguments, "test")).structured_content["run"] for _ in range(2)]
    assert tool.input_schema["properties"]["tables"]["items"]["properties"].keys() == {"name", "text", "base64"}
    assert (first, await files(lite)) == (second, {"chart.png": len(PNG), "sales.csv": len(CSV)})


@pytest.mark.parametrize("chart", ["chart.png", {"name": "a"}, {"name": "a", "base64": "%%"}, CHART | {"text": "x"}])
async def test_a_file_that_is_filled_in_wrongly_is_refused(lite, chart):
    async with served(lite) as client:
        result = await answer(client, {"chart": chart}, "test")
    assert (status(result), "`chart`" in text(result)) == ("refused", True)


async def test_no_local_file_is_read_by_default(lite):
    (lite.folder / "chart.png").write_bytes(PNG)
    async with served(lite) as client:
        result = await answer(client, {"chart": {"path": str(lite.folder / "chart.png")}}, "test", past=["unavailable"])
    assert (status(result), "--files-from" in text(result)) == ("refused", True)


async def test_only_visible_files_in_the_allowed_folder_are_read(lite):
    folder = lite.folder / "out"
    folder.mkdir()
    outside = lite.folder / "private.txt"
    for path in (outside, folder / ".env", folder / "chart.png"):
        path.write_bytes(PNG)
    (folder / "link.png").symlink_to(outside)
    async with served(lite, folder) as client:
        for path in ("../private.txt", str(outside), "link.png", ".env", "missing.png", "\0"):
            result = await answer(client, {"chart": {"path": path}}, "test", past=["unavailable"])
            assert status(result) == "refused", path
        await asked(client, {"chart": {"path": "chart.png"}}, "test")
    assert await files(lite) == {"chart.png": len(PNG)}
