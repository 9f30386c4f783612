"""WeCom's own login, against the simulator."""

from yarl import URL

from nodgate_bot.console.auth.login import find_visitor
from tests.scenarios.console.kit import anonymous

IN_WECOM = {"User-Agent": "Mozilla/5.0 (iPhone) wxwork/4.1.20 MicroMessenger/7.0.1"}


async def way_back(browser, holder, path):
    """Follows redirects as far as WeCom's answer."""
    rig = browser.rig
    rig.wecom.login.holder = holder
    while (location := (await browser.get(path)).location).startswith("/console"):
        path = location.removeprefix("/console")
    assert location.startswith(rig.wecom.base_url)
    async with rig.http.get(location, headers=browser.headers, allow_redirects=False) as reply:
        assert reply.status == 302, await reply.text()
        return reply.headers["Location"].partition("/console")[2]


async def scanned(rig, holder):
    browser = anonymous(rig)
    await browser.get(await way_back(browser, holder, "/sign-in/wecom"))
    return browser


async def test_a_link_opened_inside_wecom_signs_in_unasked_but_not_after_signing_out(lite):
    browser = anonymous(await lite.start(), IN_WECOM)

    answer = await browser.get(await way_back(browser, "lina", "/account"))

    assert answer.location == "/console/account"
    actor = (await find_visitor(lite.parts, browser.cookie)).actor
    assert (actor.principal, actor.credential, actor.signed_in_with) == ("lina", "wecom", "wecom:LiNa")
    assert actor.signed_in_at is None
    assert "WeCom · iPhone" in (await browser.get("/account")).words
    after = (await browser.post("/account/sign-out")).location
    assert (await browser.get(after.removeprefix("/console"))).status == 200


async def test_elsewhere_an_unlisted_member_scans_a_code_and_has_no_roles(lite):
    assert "Scan a code" in (await anonymous(await lite.start()).get("/sign-in")).words

    visitor = await find_visitor(lite.parts, (await scanned(lite, "Eve")).cookie)

    assert (visitor.actor.principal, visitor.person.roles) == ("wecom:Eve", ())


async def test_those_who_are_not_active_members_are_refused_and_do_not_loop(lite):
    lite.wecom.users["Bob"].status, lite.wecom.users["Cat"].visible = 2, False
    await lite.start()

    for holder in ("an outsider", "wwLinked/Ann", "Bob", "Cat"):
        browser = anonymous(lite, IN_WECOM)
        answer = await browser.get(await way_back(browser, holder, "/account"))
        assert "Only active, full members" in (await browser.get(answer.location.removeprefix("/console"))).words
    assert await lite.audit("console.signed_in") == []


async def test_a_code_works_once_and_for_five_minutes(lite):
    await lite.start()
    first, second, third = (anonymous(lite) for _ in range(3))
    used, unused, late = [await way_back(each, "Ann", "/sign-in/wecom") for each in (first, second, third)]
    await first.get(used)

    assert "failed=stale" in (await second.get(str(URL(unused) % {"code": URL(used).query["code"]}))).location
    lite.clock.ahead += 301
    assert "failed=stale" in (await third.get(late)).location


async def test_a_session_pauses_while_the_directory_is_down_and_ends_when_the_member_leaves(lite):
    browser = await scanned(await lite.start(directory={"max_age": "0s"}), "Ann")

    lite.wecom.faults.add("user/get", "error", code=-1)
    assert (await browser.get("/account")).status == 303
    assert (await browser.get("/account")).status == 200
    lite.wecom.users["Ann"].status = 5
    assert (await browser.get("/account")).status == 303
    lite.wecom.users["Ann"].status = 1
    assert (await browser.get("/account")).status == 303
