"""Feishu's own login, against the simulator."""

from types import SimpleNamespace

import pytest
from yarl import URL

from nodgate_bot.console.auth.login import find_visitor
from nodgate_bot.platforms.feishu.login import FeishuLogin
from nodgate_bot.platforms.feishu.settings import FeishuSettings
from tests.scenarios.console.kit import anonymous

IN_FEISHU = {"User-Agent": "Mozilla/5.0 (iPhone) Mobile/15E148 Lark/7.30.5 LarkLocale/zh_CN"}


@pytest.fixture
async def gateway(lite):
    await lite.start(**lite.feishu_config(http=True))
    lite.feishu.login.redirect_urls.add(f"{lite.url}/console/sign-in/feishu/back")
    return lite


async def way_back(browser, holder, path="/sign-in/feishu"):
    """Follows redirects as far as Feishu's answer."""
    feishu = browser.rig.feishu
    feishu.login.holder = holder
    while (location := (await browser.get(path)).location).startswith("/console"):
        path = location.removeprefix("/console")
    assert location.startswith(feishu.base_url)
    async with browser.rig.http.get(location, allow_redirects=False) as reply:
        assert reply.status == 302, await reply.text()
        return reply.headers["Location"].partition("/console")[2]


async def outcome(rig, holder):
    """Who is then signed in, or else why nobody is."""
    browser = anonymous(rig)
    answer = await browser.get(await way_back(browser, holder))
    visitor = await find_visitor(rig.parts, browser.cookie)
    return visitor.actor.principal if visitor else URL(answer.location).query["failed"]


async def test_a_link_opened_inside_feishu_signs_in_unasked(gateway):
    browser = anonymous(gateway, IN_FEISHU)

    answer = await browser.get(await way_back(browser, "ou_lina", "/account"))

    assert answer.location == "/console/account"
    actor = (await find_visitor(gateway.parts, browser.cookie)).actor
    assert (actor.principal, actor.signed_in_with, actor.signed_in_at) == ("lina", "feishu:ou_lina", None)
    assert gateway.feishu.calls_to("authorize")[0].arguments["code_challenge_method"] == "S256"


async def test_an_email_or_a_name_makes_nobody_a_listed_person(lite):
    lite.write_config(people={"ann": {"aliases": ["ann@example.com"]}})
    await lite.start(**lite.feishu_config(http=True))
    lite.feishu.login.redirect_urls.add(f"{lite.url}/console/sign-in/feishu/back")
    lite.feishu.add_user("ou_other", "ann", email="ann@example.com", user_id="ann")

    assert await outcome(lite, "ou_other") == "feishu:ou_other"


async def test_another_tenants_person_is_refused_before_the_directory_is_asked(gateway):
    gateway.feishu.add_user("ou_guest", "Guest", tenant_key="t_other")

    assert await outcome(gateway, "ou_guest") == "not-a-member"
    assert [call for call in gateway.feishu.calls_to("user") if "ou_guest" in call.arguments.values()] == []


async def test_only_active_members_whom_the_app_serves_get_in(gateway):
    for details in ({"is_frozen": True}, {"visible": False}, {"available": False}):
        open_id = gateway.feishu.add_user(f"ou_{next(iter(details))}", "Kim", **details).open_id
        assert await outcome(gateway, open_id) == "not-a-member", details
    assert await outcome(gateway, None) == "declined"


async def test_a_code_works_once_in_its_own_browser_and_for_five_minutes(gateway):
    browsers = [anonymous(gateway) for _ in range(4)]
    used, for_reuse, for_swap, late = [await way_back(each, "ou_ann") for each in browsers]
    await browsers[0].get(used)

    reused = await browsers[1].get(str(URL(for_reuse) % {"code": URL(used).query["code"]}))
    swapped = await browsers[2].get(str(URL(for_swap) % {"code": URL(for_reuse).query["code"]}))
    gateway.clock.ahead += 301
    expired = await browsers[3].get(late)

    assert [URL(each.location).query["failed"] for each in (reused, swapped, expired)] == ["stale"] * 3
    assert [call.result["code"] for call in gateway.feishu.calls_to("user_token")] == [0, 20065, 20049, 20004]


@pytest.mark.parametrize("site", ["feishu.cn", "larksuite.com"])
def test_the_browser_is_sent_to_the_accounts_host_of_the_same_site(site):
    login = FeishuLogin(FeishuSettings(app_id="cli_1", app_secret="s" * 32, api_url=f"https://open.{site}"))
    attempt = SimpleNamespace(redirect_uri="https://gate.example.com/back", state="s1", pkce_query={})

    assert login.destination(attempt).startswith(f"https://accounts.{site}/open-apis/authen/v1/authorize?")
