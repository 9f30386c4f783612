"""Passwords and sessions."""

import asyncio
import json

import pytest
from sqlalchemy import select
from typer.testing import CliRunner

from nodgate_bot import passwords
from nodgate_bot.cli import app
from nodgate_bot.config import checks, load_config
from nodgate_bot.console.auth import login
from nodgate_bot.console.auth.login import find_visitor
from nodgate_engine.sessions import sweep
from nodgate_engine.store import tables
from nodgate_engine.values import sha256
from nodgate_engine.workflow.document import BadFile, Document
from tests.scenarios.console.kit import anonymous, signed_in
from tests.support.rig import CHEAP_HASHER, PASSWORD, PASSWORD_HASH, PEOPLE

BEHIND_A_PROXY = {"trusted_proxies": ["127.0.0.1"]}


def coming_from(address):
    return {"X-Forwarded-For": address}


async def attempt(rig, name, password="wrong", address="192.0.2.1"):
    return await anonymous(rig, coming_from(address)).post("/sign-in", name=name, password=password)


async def is_in(browser):
    return (await browser.get("/account")).status == 200


async def test_a_name_is_taken_in_any_case_and_its_wrong_tries_count_together(lite):
    await lite.start()
    assert (await attempt(lite, "Ann ", PASSWORD)).status == 303

    statuses = [(await attempt(lite, name)).status for name in ("ann", "Ann", "aNn", "anN", "ANn", "ANN")]

    assert statuses == [401] * 5 + [429]


async def test_a_password_signs_in_under_a_new_cookie_of_which_only_the_digest_is_kept(rig):
    browser = anonymous(await rig.start())
    await browser.get("/sign-in")
    planted = browser.cookie

    answer = await browser.post("/sign-in", name="ann", password=PASSWORD, next="/runs")

    assert (answer.status, answer.location) == (303, "/console/runs")
    assert await find_visitor(rig.parts, planted) is None
    actor = (await find_visitor(rig.parts, browser.cookie)).actor
    assert (actor.principal, actor.via, actor.credential, actor.signed_in_with) == ("ann", "console", "password", None)
    assert actor.signed_in_at == pytest.approx(rig.clock(), abs=30)
    (row,) = await rig.rows(select(tables.sessions))
    assert row["digest"] == sha256(browser.cookie)
    assert browser.cookie not in json.dumps([row, await rig.audit()])
    assert [entry["actor"]["principal"] for entry in await rig.audit("console.signed_in")] == ["ann"]


async def test_a_sign_in_leads_nowhere_but_the_console(lite):
    await lite.start()
    for elsewhere in ("//example.com", "https://example.com", "/../api", "\\example.com"):
        answer = await anonymous(lite).post("/sign-in", name="ann", password=PASSWORD, next=elsewhere)
        assert answer.location == "/console"


async def test_an_unknown_name_costs_and_reads_the_same_as_a_wrong_password(lite, monkeypatch):
    checked, matches = [], passwords.matches
    monkeypatch.setattr(passwords, "matches", lambda *given: checked.append(given[0]) or matches(*given))
    await lite.start(people={"cat": {"password_hash": None}})

    tries = [("ann", "wrong"), ("typed-a-secret\0", PASSWORD), ("cat", PASSWORD), ("slack:U0ANN", PASSWORD)]
    answers = [await attempt(lite, *each) for each in tries]

    assert {(answer.status, answer.words) for answer in answers} == {(401, answers[0].words)}
    assert checked == [PASSWORD_HASH] * 4
    audited = json.dumps(await lite.audit("caller.refused"))
    assert "sign-in as ann" in audited
    assert "typed-a-secret" not in audited


async def test_guesses_made_at_once_are_limited_and_do_not_lock_the_owner_out(rig):
    await rig.start(server=BEHIND_A_PROXY)

    guesses = await asyncio.gather(*(attempt(rig, "ann", address=f"2001:db8::{n + 1}") for n in range(20)))

    assert sorted(answer.status for answer in guesses) == [401] * 5 + [429] * 15
    await rig.start()
    assert (await attempt(rig, "ann", PASSWORD, "2001:db8::1")).status == 429
    assert (await attempt(rig, "ann", PASSWORD, "192.0.2.2")).status == 303
    rig.clock.ahead += 63
    assert (await attempt(rig, "ann", PASSWORD, "2001:db8::1")).status == 303


async def test_guesses_from_many_addresses_are_limited_but_for_where_the_owner_is_signed_in(lite):
    await signed_in(await lite.start(server=BEHIND_A_PROXY), "ann", coming_from("198.51.100.1"))

    statuses = [(await attempt(lite, "ann", address=f"192.0.2.{n}")).status for n in range(16)]

    assert statuses == [401] * 15 + [429]
    assert (await attempt(lite, "ann", PASSWORD, "198.51.100.1")).status == 303


async def test_one_address_cannot_try_many_names_and_its_counts_are_dropped_later(lite):
    await lite.start()
    assert [(await attempt(lite, f"name{n}")).status for n in range(31)] == [401] * 30 + [429]
    assert len(await lite.audit("caller.refused")) == 2

    lite.clock.ahead += 86400
    await attempt(lite, "ann")
    assert len(await lite.rows(select(tables.windows))) == 3


async def test_right_passwords_use_up_no_limit_and_sessions_expire_and_are_cleaned_up(lite):
    await lite.start(console={"session": "1h"})
    browsers = [await signed_in(lite, "ann") for _ in range(7)]
    lite.clock.ahead += 3500
    assert await is_in(browsers[0])

    lite.clock.ahead += 101

    assert not await is_in(browsers[0])
    await signed_in(lite, "bob")
    assert [row["person"] for row in await lite.rows(select(tables.sessions))] == ["bob"]


async def test_signing_out_ends_one_session_or_all_of_mine_and_nobody_elses(rig):
    await rig.start()
    first, second, third, fourth, bob = [await signed_in(rig, name) for name in ["cat"] * 4 + ["bob"]]
    copied = first.cookie

    await first.post("/account/sign-out")
    await second.post("/account/sign-out", session=sha256(third.cookie))
    await second.post("/account/sign-out", session=sha256(bob.cookie))
    assert await find_visitor(rig.parts, copied) is None
    assert [await is_in(each) for each in (second, third, fourth)] == [True, False, True]
    await second.post("/account/sign-out-everywhere")

    assert [await is_in(each) for each in (second, fourth, bob)] == [False, False, True]
    assert [entry["sessions"] for entry in await rig.audit("console.signed_out")] == [1, 1, 2]


async def test_only_an_admin_sees_and_ends_anyones_sessions(lite):
    await lite.start()
    ann, bob, cat = [await signed_in(lite, name) for name in ("ann", "bob", "cat")]
    assert (await bob.get("/admin/sessions")).status == 403
    assert (await bob.post("/admin/sessions/end", person="cat")).status == 403
    assert 'value="cat"' in (await ann.get("/admin/sessions")).text

    await ann.post("/admin/sessions/end", person="cat")

    assert [await is_in(each) for each in (ann, bob, cat)] == [True, True, False]
    (entry,) = await lite.audit("console.signed_out")
    assert (entry["actor"]["principal"], entry["person"]) == ("ann", "cat")


async def test_a_session_follows_the_configuration_in_force(lite):
    await lite.start()
    ann, bob, cat, lina = [await signed_in(lite, name) for name in PEOPLE]
    changes = {"bob": {"password_hash": CHEAP_HASHER.hash("another")}, "cat": None, "lina": {"wecom": "Eve"}}

    await lite.start(people=changes | {"ann": {"roles": []}}, api_keys={"cat": None})

    assert [await is_in(each) for each in (ann, cat, lina)] == [True, False, False]
    assert (await ann.get("/admin/sessions")).status == 403
    await lite.engine.store.write(lambda tx: sweep(tx, login.session_check(lite.parts.config)))
    await lite.start(people={"bob": {"password_hash": PASSWORD_HASH}})
    assert not await is_in(bob)


async def test_signing_in_again_asks_for_the_password_and_replaces_the_session(lite):
    ann = await signed_in(await lite.start(), "ann")
    earlier = ann.cookie
    lite.clock.ahead += 3000
    assert (await ann.get("/sign-in?next=/runs")).location == "/console/runs"
    page = await ann.get("/sign-in?next=/runs&again=1", headers={"User-Agent": "wxwork/4"})
    assert 'type="password"' in page.text
    assert "/sign-in/wecom" not in page.text

    await ann.post("/sign-in", name="ann", password=PASSWORD, again=1)

    assert (await find_visitor(lite.parts, ann.cookie)).actor.signed_in_at == pytest.approx(lite.clock(), abs=30)
    assert await find_visitor(lite.parts, earlier) is None


async def test_with_no_way_in_the_page_says_what_to_do(lite):
    people = {name: {"password_hash": None} for name in PEOPLE}
    await lite.start(people=people, console={"wecom_login": {"enabled": False}})

    assert "nodgate password" in (await anonymous(lite).get("/sign-in")).words
    assert (await anonymous(lite).get("/sign-in/wecom")).status == 404
    assert (await attempt(lite, "ann", PASSWORD)).status == 401


async def test_the_line_that_the_command_prints_can_be_pasted_and_signs_in(lite):
    def command(*typed):
        return CliRunner().invoke(app, ["password"], input="".join(f"{line}\n" for line in typed))

    assert "12 to 1,024" in str(command("short", "short").exception)
    line = command("${cafe\u0301} 很长的一个密码", "${cafe\u0301} 很长的一个密码").stdout.strip()
    await lite.start(people=Document(f"ann: {{{line}}}", "pasted").data)

    assert (await attempt(lite, "ann", "${caf\u00e9} 很长的一个密码")).status == 303


async def test_faults_in_the_configuration_name_their_fix_and_repeat_no_password(lite):
    provider = {"issuer": "https://login.example", "client_id": "x"}
    same = {"oidc": {"corp": {"email": "A@example.com"}}}
    people = {
        "ann": same,
        "bob": {"oidc": {"corp": {"email": "a@example.com"}}},
        "cat": {"oidc": {"crop": {"subject": "1"}}},
    }
    try:
        config = load_config(lite.write_config(console={"oidc": {"corp": provider}}, people=people))
        found = str(list(checks.sign_in_problems(config)))
    except BadFile as bad:
        found = str(bad)
    assert "already belongs to `ann`" in found
    assert "no provider `crop`" in found

    plain = {"oidc": {"corp": {"issuer": "http://login.example"}}}
    with pytest.raises(BadFile) as refusal:
        load_config(lite.write_config(console=plain, people={"ann": {"password_hash": "my plain password"}}))
    assert "nodgate password" in str(refusal.value)
    assert "https://" in str(refusal.value)
    assert "my plain password" not in str(refusal.value)
