"""Who can download a file, and that a browser never runs one."""

from urllib.parse import unquote

import aiohttp
import pytest
from sqlalchemy import delete, update

from nodgate_engine.store import tables
from tests.scenarios.console.kit import signed_in
from tests.scenarios.files.kit import (
    LARGE,
    QUIET,
    WITH_FILES,
    alter,
    asked_with,
    digest,
    download,
    fetch,
    uploaded,
)
from tests.support.files import CSV, PNG

PAGE = b"<html><script>document.title = 'ran'</script>"
SVG = b"<svg xmlns='http://www.w3.org/2000/svg' onload='alert(1)'/>"
GIF = b"GIF89a\1\0\1\0\0\0\0;"
JPEG = b"\xff\xd8\xff\xe0\0\x10JFIF\0"


async def in_console(rig, request, file, person="lina"):
    cookie = {"Cookie": f"nodgate={(await signed_in(rig, person)).cookie}"} if person else {}
    return await fetch(rig, f"/console/requests/{request}/files/{file}", cookie)


async def test_a_file_is_for_those_who_may_see_its_request(rig):
    keys = {
        "stranger": {"key": rig.key("stranger"), "scopes": ["run", "read"]},
        "decider": {"key": rig.key("decider"), "scopes": ["decide"], "person": "lina"},
    }
    await rig.start(WITH_FILES, api_keys=keys, **QUIET)
    _, request, file = await asked_with(rig)

    by_key = {"agent": 200, "monitor": 200, "lina": 200, "decider": 200, "cat": 404, "stranger": 404, "nobody": 401}
    by_person = {"lina": 200, "ann": 200, "cat": 404, None: 303}

    assert {key: (await download(rig, request, file, key)).status for key in by_key} == by_key
    assert {name: (await in_console(rig, request, file, name)).status for name in by_person} == by_person
    assert (await in_console(rig, request, file)).body == PNG


async def test_a_request_of_others_looks_like_one_that_does_not_exist(lite):
    await lite.start(WITH_FILES, **QUIET)
    _, request, file = await asked_with(lite)

    assert (await download(lite, request, file, "cat")).body == (await download(lite, "req_0", file, "cat")).body


async def test_a_request_leads_to_no_file_but_its_own(lite):
    await lite.start(WITH_FILES, **QUIET)
    _, request, _ = await asked_with(lite)
    anns = await uploaded(lite, CSV, key="ann")
    await lite.run(key="ann", chart=anns)

    assert [(await download(lite, request, file)).status for file in (anns, "%00")] == [404, 404]


async def test_the_apis_description_lists_each_type_that_a_download_has(lite):
    await lite.start(WITH_FILES, **QUIET)
    served = set()
    for content in (PNG, GIF, JPEG, CSV):
        _, request, file = await asked_with(lite, content)
        served.add((await download(lite, request, file)).headers["Content-Type"])

    route = (await lite.call("GET", "/openapi.json")).body["paths"]["/api/requests/{id}/files/{fileId}"]

    assert set(route["get"]["responses"]["200"]["content"]) == served


@pytest.mark.parametrize("get", [download, in_console])
async def test_only_what_its_bytes_show_to_be_an_image_is_served_as_one(lite, get):
    await lite.start(WITH_FILES, **QUIET)
    anything = ("application/octet-stream", "attachment")

    for content, name, expected in [
        (PNG, "chart.html", ("image/png", "inline")),
        (GIF, "a", ("image/gif", "inline")),
        (JPEG, "a", ("image/jpeg", "inline")),
        (PAGE, "chart.png", anything),
        (b"GIF89a" + PAGE, "chart.gif", anything),
        (SVG, "chart.svg", anything),
    ]:
        _, request, file = await asked_with(lite, content, name)
        headers = (await get(lite, request, file)).headers
        assert (headers["Content-Type"], headers["Content-Disposition"].partition(";")[0]) == expected, name
        assert headers["X-Content-Type-Options"] == "nosniff"
        assert {"default-src 'none'", "sandbox"} <= set(headers["Content-Security-Policy"].split("; "))
        assert headers["Cache-Control"] == "no-store"


async def test_a_name_stays_text_in_the_header(lite):
    await lite.start(WITH_FILES, **QUIET)
    name = '周报"; filename=a.exe; %22.csv'
    _, request, file = await asked_with(lite, CSV, name)

    _, plain, whole = (await download(lite, request, file)).headers["Content-Disposition"].split("; ")

    assert plain == 'filename="____ filename_a.exe_ _22.csv"'
    assert unquote(whole.removeprefix("filename*=UTF-8''")) == name


@pytest.mark.parametrize("get", [download, in_console])
async def test_the_download_of_an_altered_file_does_not_complete(rig, get):
    await rig.start(WITH_FILES, **QUIET)
    _, request, file = await asked_with(rig, LARGE)
    await alter(rig, file, b"!" + LARGE[1:])

    with pytest.raises(aiohttp.ClientPayloadError):
        await get(rig, request, file)


async def test_the_download_of_a_file_that_lost_a_chunk_does_not_complete(lite):
    await lite.start(WITH_FILES, **QUIET)
    _, request, file = await asked_with(lite, LARGE)
    await lite.engine.store.write(lambda tx: tx.execute(delete(tables.file_chunks).filter_by(position=2)))

    with pytest.raises(aiohttp.ClientPayloadError):
        await download(lite, request, file)


async def test_a_small_altered_file_is_refused_with_the_reason(lite):
    await lite.start(WITH_FILES, **QUIET)
    _, request, file = await asked_with(lite, CSV)
    await alter(lite, file, CSV.replace(b"9.0", b"1.0"))

    answer = await download(lite, request, file)

    assert (answer.status, b"was changed or removed in the database" in answer.body) == (409, True)


async def test_changing_the_requests_digest_too_does_not_get_an_altered_file_served(lite):
    await lite.start(WITH_FILES, **QUIET)
    _, request, file = await asked_with(lite, CSV)
    other = CSV.replace(b"9.0", b"1.0")
    await alter(lite, file, other)
    (row,) = await lite.rows(tables.requests.select())
    row["question"]["files"][0]["sha256"] = digest(other)
    await lite.engine.store.write(lambda tx: tx.execute(update(tables.requests).values(question=row["question"])))

    assert (await download(lite, request, file)).status == 409
