"""The pages for keys and people show each team its own, and let its admins suspend."""

import html
import re
from urllib.parse import unquote_plus

from nodgate_bot.words import Words
from tests.scenarios.console.browser import PHONE, browsing, faults, press, sign_in
from tests.scenarios.console.kit import signed_in
from tests.scenarios.direct import kit as direct
from tests.scenarios.keys.kit import start, suspend
from tests.scenarios.team_admin import kit as teams
from tests.support.flows import GATED_WRITE
from tests.support.rig import PASSWORD_HASH, Rig

ODD = "a/b {c} <i>&钥"
HR = {
    "people": {"dee": {"password_hash": PASSWORD_HASH}},
    "policies": {
        "hr": {
            "approvers": ["lina"],
            "amount": "${{ action.arguments.cents }}",
            "approval_limits": {"lina": 7000},
            "budget": {"amount": 10000, "per": "1d"},
        }
    },
    "api_keys": {"hr-agent": {"key": Rig.key("hr-agent"), "scopes": ["run"], "max_open": 9}},
    "teams": {"hr": {"policies": ["hr"], "api_keys": ["hr-agent"], "roles": {"admin": ["cat"], "auditor": ["dee"]}}},
}


def listed(page):
    return [
        unquote_plus(html.unescape(each)) for each in re.findall(r'roster-item" href="[^"?]*\?name=([^"]*)', page.text)
    ]


async def test_a_team_sees_only_its_keys_and_the_people_who_have_a_part_in_it(lite):
    dee = await signed_in(await lite.start(**HR), "dee")

    assert listed(await dee.get("/admin/keys")) == ["hr-agent"]
    assert listed(await dee.get("/admin/people")) == ["ann", "cat", "dee", "lina"]
    hidden = [await dee.get(path) for path in ("/admin/keys/key?name=agent", "/admin/people/person?name=bob")]
    assert [each.status for each in hidden] == [404, 404]
    assert "hr-agent" not in listed(await (await signed_in(lite, "bob")).get("/admin/keys"))


async def test_a_person_is_shown_without_what_they_do_in_other_teams(lite):
    await lite.start(GATED_WRITE, **HR)
    await lite.run(key="lina")
    page = await (await signed_in(lite, "dee")).get("/admin/people/person?name=lina")
    assert "Approves under hr up to 7000 Keys None Open requests 0" in page.words


async def test_a_key_is_shown_with_its_use_and_its_spending_and_without_its_secret(lite):
    ann = await signed_in(await lite.start(**HR), "ann")
    assert "None recorded" in (await ann.get("/admin/keys?q=hr")).words
    await direct.ask(lite, key="hr-agent")
    await lite.start()

    for page in [await ann.get(path) for path in ("/admin/keys?q=hr", "/admin/keys/key?name=hr-agent")]:
        assert ("1 of at most 9" in page.words, "4200 of 10000" in page.words) == (True, True)
        assert ("None recorded" in page.words, "test-api-key" in page.text) == (False, False)


async def test_each_status_can_be_picked_out(lite):
    ann = await signed_in(await lite.start(api_keys={"agent": {"expires": "2020-01-01"}}), "ann")
    await suspend(lite, "person", "bob", "left in anger")
    lite.wecom.add_user("LiNa", "lina", status=2)
    lite.clock.ahead += 3600
    await start(lite, "lina")

    found = [listed(await ann.get(f"/admin/keys?status={each}")) for each in ("expired", "suspended", "deactivated")]
    assert found == [["agent"], ["bob"], ["lina"]]
    assert "left in anger" in (await ann.get("/admin/people")).words


async def test_a_long_list_is_paged_and_searched(lite):
    people = {f"p{number:03}": {"slack": f"U0P{number:03}"} for number in range(120)}
    ann = await signed_in(await lite.start(people=people), "ann")
    assert [len(listed(await ann.get(f"/admin/people?page={number}"))) for number in (1, 3, 4)] == [50, 24, 0]
    assert listed(await ann.get("/admin/people?q=u0p117")) == ["p117"]


async def test_a_teams_admin_suspends_only_its_keys(lite):
    await lite.start(**HR)
    cat, dee = await signed_in(lite, "cat"), await signed_in(lite, "dee")

    assert (await dee.post("/admin/keys/key/suspend", name="hr-agent")).status == 403
    assert (await cat.post("/admin/keys/key/suspend", name="agent")).status == 404
    assert (await cat.post("/admin/people/person/suspend", name="dee")).status == 403
    assert (await cat.post("/admin/keys/key/suspend", name="hr-agent")).status == 303
    assert [each["team"] for each in await lite.audit("key.suspended")] == ["hr"]


async def test_a_teams_admin_cannot_lift_what_the_gateways_admin_has_imposed(lite):
    cat = await signed_in(await lite.start(**HR), "cat")
    await cat.post("/admin/keys/key/suspend", name="hr-agent")
    assert (await cat.post("/admin/keys/key/lift", name="hr-agent")).status == 303
    await cat.post("/admin/keys/key/suspend", name="hr-agent")
    await suspend(lite, "key", "hr-agent")
    assert (await cat.post("/admin/keys/key/lift", name="hr-agent")).status == 403


async def test_an_admin_cannot_suspend_themselves(lite):
    ann = await signed_in(await lite.start(), "ann")
    refusals = [await ann.post("/admin/people/person/suspend", name=name) for name in ("ann", "slack:u0ann")]
    assert [each.status for each in refusals] == [409, 409]


async def test_a_key_is_suspended_on_a_phone_in_chinese(lite):
    await lite.start(GATED_WRITE, api_keys={ODD: {"key": lite.key("odd"), "scopes": ["run"]}})
    await lite.run(key="odd")
    say = Words("zh", None)
    async with browsing(lite, PHONE, locale="zh") as page:
        await page.goto(f"{lite.url}/console/admin/keys")
        await sign_in(page, "ann")
        async with page.expect_navigation():
            await press(page, ODD, "link")
        await page.get_by_text(say("suspend.open.key")).click()
        assert say("suspend.will.runs", count=1) in await page.locator("main").inner_text()
        assert await faults(page) == []
        async with page.expect_navigation():
            await press(page, say("suspend.button.suspend", name=ODD))
        assert say("suspend.did.runs", count=1) in await page.locator("main").inner_text()
        await page.goto(f"{lite.url}/console/admin/people")
        assert await faults(page) == []
    assert (await start(lite, "odd")).status == 403


async def test_last_use_tells_a_team_only_of_what_was_done_in_it(rig):
    await teams.start(rig)
    bob = "/admin/people/person?name=bob"
    hr, pay, ann = [await signed_in(rig, name) for name in ("cat", "eve", "ann")]
    run = await rig.run("pay-act", key="pay-agent")
    await rig.settle()
    request = (await rig.call("GET", f"/api/workflows/executions/{run}", key="pay-agent")).body["requestId"]
    voter = await signed_in(rig, "bob")
    shown = re.search(r'name="fingerprint" value="(\w+)"', (await voter.get(f"/requests/{request}")).text)[1]
    await voter.post(f"/requests/{request}/decide", choice="approve", fingerprint=shown)

    assert ["None recorded" in (await each.get(bob)).words for each in (hr, pay, ann)] == [True, False, False]
