"""What lies between the pages: reloads, proxies, other sites, and answers that come too late."""

import re

from nodgate_bot.console.app import PAGES
from tests.scenarios.config.test_reloading import BROKEN, readiness, start
from tests.scenarios.console.kit import anonymous, signed_in
from tests.scenarios.console.scene import MARK, REPORT, set_scene
from tests.scenarios.console.test_admin import CHAT, WRITES, through_slack
from tests.scenarios.console.test_deciding import opened
from tests.scenarios.console.test_every_route import a_form_for_anything, everything_stored
from tests.support.rig import CHEAP_HASHER, PASSWORD, PASSWORD_HASH


async def test_with_external_resume_off_a_chat_sign_in_can_stop_things_and_use_no_other_power_of_its_role(lite):
    scene = await set_scene(lite)
    await signed_in(lite, "ann")
    ann = await through_slack(lite)
    assert [(await ann.post(path, to="off")).status for path in (CHAT, WRITES)] == [303, 303]
    form, before = await a_form_for_anything(lite, scene) | {"to": "on"}, await everything_stored(lite)

    guarded = [page for page in PAGES if page.method == "POST" and page.action]
    statuses = {path: (await ann.post(path, form)).status for page in guarded for path in scene.paths(page)}

    assert statuses == dict.fromkeys(statuses, 403)
    assert await everything_stored(lite) == before


async def test_undoing_an_edit_to_the_configuration_brings_no_session_back(lite):
    reloader = await start(lite)
    ann, bob = await signed_in(lite, "ann"), await signed_in(lite, "bob")

    for password_hash in (CHEAP_HASHER.hash("another"), PASSWORD_HASH):
        lite.write_config(people={"bob": {"password_hash": password_hash}})
        await reloader.reload("files")

    assert [(await each.get("/account")).status for each in (ann, bob)] == [200, 303]


async def test_readiness_gives_the_place_of_a_fault_and_nothing_that_the_file_says(lite):
    reloader = await start(lite)
    lite.write_workflows(test=BROKEN)
    lite.write_config(policies={"default": {"approvers": ["anne"]}})
    await reloader.reload("files")

    assert re.fullmatch(r"nodgate\.yml:\d+ test\.yaml:3", " ".join((await readiness(lite))["problems"]))


async def test_a_form_on_another_site_cannot_replace_the_cookie(lite):
    await lite.start()
    # The browser keeps a Lax cookie out of such a post, and would store a new one from the answer.
    elsewhere = anonymous(lite, {"Sec-Fetch-Site": "cross-site"})

    for page in (page for page in PAGES if page.method == "POST"):
        await elsewhere.send("POST", page.path.replace("{id}", "any"), data={})

    assert elsewhere.cookies == {}


async def test_a_search_takes_whatever_a_keyboard_types(lite):
    await lite.start(REPORT)
    titles = ("周报\u3000草稿", "10\u00a0000", "👩\u200d💻")
    for title in titles:
        await lite.run(title=title)
    ann = await signed_in(lite, "ann")

    for title in titles:
        assert (await ann.get(f"/runs?q={title}%09")).text.count('<a class="item"') == 1
        assert (await ann.get(f"/admin/audit?text={title}")).status == 200


async def test_what_was_typed_is_handed_back_when_it_comes_too_late(lite):
    await lite.start(REPORT, policies={"default": {"signed_in_within": "5m"}})
    path, shown = await opened(lite, await lite.run())
    bob = await signed_in(lite, "bob")
    await lite.pass_time(301)

    for action, field in (("decide", "f.notes"), ("edit", "f.draft")):
        late = await bob.post(f"{path}/{action}", shown | {field: "<b>a long story"}, choice="approve")
        assert (late.status, "&lt;b&gt;a long story" in late.text) == (409, True), action
    assert await lite.audit("request.amended") == await lite.audit("request.approved") == []


async def test_behind_a_prefix_every_address_and_cookie_stays_below_it(lite):
    scene = await set_scene(lite, MARK, server={"public_url": "https://gate.example.com/tools/gate/"})
    root, ann = "/tools/gate/console", anonymous(lite)

    turned_away = await ann.get("/runs")
    assert turned_away.location == f"{root}/sign-in?next=/runs"
    assert f"Path={root};" in turned_away.headers["Set-Cookie"]
    assert (await ann.post("/sign-in", name="ann", password=PASSWORD, next="/runs")).location == f"{root}/runs"
    for path in scene.every_view:
        answer = await ann.get(path)
        addresses = re.findall(r'\b(?:href|src|action)="([^"#][^"]*)"', answer.text) or [answer.location]
        assert [each for each in addresses if not each.startswith(root)] == [], path
