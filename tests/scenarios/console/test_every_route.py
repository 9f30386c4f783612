"""These walk the route table, so a new page is covered from the day it is added."""

from sqlalchemy import select

from nodgate_bot.console.app import PAGES
from nodgate_engine.store import tables
from tests.scenarios.console.kit import anonymous, signed_in
from tests.scenarios.console.scene import MARK, set_scene

OWN_SIGN_IN = ("console.signed_in", "console.signed_out", "caller.refused")
OWN_DOWNLOADS = ("decisions.downloaded", "evidence.downloaded")


async def everything_stored(rig):
    """All but the visitor's own comings, goings and downloads."""
    await rig.settle()
    left_out = ("sessions", "sign_in_trips", "windows", "audit", "audit_head")
    stored = {
        name: await rig.rows(select(table)) for name, table in tables.metadata.tables.items() if name not in left_out
    }
    others = await rig.rows(select(tables.sessions).where(tables.sessions.c.person != "cat"))
    return stored | {
        "sessions": others,
        "audit": [each for each in await rig.audit() if each["kind"] not in OWN_SIGN_IN + OWN_DOWNLOADS],
    }


async def a_form_for_anything(rig, scene):
    (lent,) = await rig.rows(select(tables.delegations))
    return {
        "choice": "approve",
        "fingerprint": scene.fingerprint,
        "f.draft": "changed",
        "command": "terminate",
        "version": 1,
        "reason": "because",
        "mode": "auto",
        "policy": "default",
        "person": "ann",
        "id": lent["id"],
    }


async def test_signed_out_or_as_the_wrong_person_every_route_leaks_nothing_and_changes_nothing(rig):
    scene = await set_scene(rig)
    await signed_in(rig, "ann")
    await signed_in(rig, "cat")
    form, before = await a_form_for_anything(rig, scene), await everything_stored(rig)

    for page in PAGES:
        for path in scene.paths(page):
            for browser in (anonymous(rig), await signed_in(rig, "cat")):
                is_cat = browser.cookie is not None
                answer = await (browser.get(path) if page.method == "GET" else browser.post(path, form))
                secrets = {MARK, scene.fingerprint[:12], scene.run, scene.held_run, scene.request, scene.case}
                assert [each for each in secrets if each in answer.text and each not in path] == [], path
                assert answer.status < 500, path
                if not is_cat and page.access != "anyone":
                    assert answer.location.startswith("/console/sign-in"), path
                elif page.action:
                    assert answer.status == 403, path

    assert await everything_stored(rig) == before


async def test_only_signing_in_and_static_files_are_open_to_anyone():
    assert {page.path.split("/")[1] for page in PAGES if page.access == "anyone"} == {"sign-in", "static"}


async def test_a_request_of_others_looks_like_one_that_does_not_exist(lite):
    scene = await set_scene(lite)
    cat = await signed_in(lite, "cat")

    real, unreal = await cat.get(f"/requests/{scene.request}"), await cat.get("/requests/req_0")

    assert (real.status, real.words) == (404, unreal.words)


async def test_for_an_admin_neither_a_get_nor_a_forged_post_changes_anything(lite):
    scene = await set_scene(lite)
    ann = await signed_in(lite, "ann")
    form, before = await a_form_for_anything(lite, scene), await everything_stored(lite)
    query = "&".join(f"{name}={value}" for name, value in (form | {"csrf": await ann.csrf()}).items())

    for page in PAGES:
        for path in scene.paths(page):
            assert (await ann.get(f"{path}?{query}")).status < 500
            if page.method == "POST":
                others_token = await ann.post(path, form, csrf=await anonymous(lite).csrf())
                elsewhere = await ann.send("POST", path, data=query, headers={"Sec-Fetch-Site": "same-site"})
                assert (others_token.status, elsewhere.status) == (403, 403), path

    assert await everything_stored(lite) == before


async def test_every_page_shows_markup_as_text_and_cannot_be_framed_or_cached(lite):
    scene = await set_scene(lite)
    ann, showing = await signed_in(lite, "ann"), set()

    for path in scene.every_view:
        for language in ("en", "zh"):
            answer = await ann.get(f"{path}?lang={language}")
            assert answer.status in (200, 303), path
            assert "<img src=x" not in answer.text and "<script>" not in answer.text, path
            assert "frame-ancestors 'none'" in answer.headers["Content-Security-Policy"]
            assert "unsafe" not in answer.headers["Content-Security-Policy"]
            assert answer.headers["Cache-Control"] == "no-store"
            showing |= {path} if f"{MARK} {{{{ 6*7 }}}}" in answer.words else set()

    assert showing >= {"", "/runs", f"/requests/{scene.request}", f"/runs/{scene.held_run}", f"/cases/{scene.case}"}


async def test_odd_addresses_and_bodies_get_a_page_rather_than_a_crash(rig):
    scene = await set_scene(rig)
    ann = await signed_in(rig, "ann")

    for path in scene.every_view:
        for odd in ("%00", "%ff", "9" * 30, "-1", "%27%25_"):
            query = "&".join(f"{name}={odd}" for name in ("q", "page", "state", "after", "run", "done", "lang", "path"))
            assert (await ann.get(f"{path}?{query}")).status < 500, (path, odd)
    for page in (page for page in PAGES if page.method == "POST" and "sign-out" not in page.path):
        path, token = scene.paths(page)[0], f"csrf={await ann.csrf()}".encode()
        names = (await a_form_for_anything(rig, scene)).keys()
        for body in (b"\xff", token, token + b"".join(f"&{name}=%00".encode() for name in names), b"a&" * 9000):
            assert (await ann.send("POST", path, data=body)).status < 500, (path, body[:80])
