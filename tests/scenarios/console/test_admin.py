"""The Admin pages: figures, switches, the audit log, delegations and lost cards."""

import asyncio
import html
import re
import secrets

import pytest
from sqlalchemy import update
from sqlalchemy.util import await_only

from nodgate_bot.config import load_config
from nodgate_bot.console.auth import login
from nodgate_engine import audit
from nodgate_engine.access import GATEWAY
from nodgate_engine.approvals import delegations, modes, queries
from nodgate_engine.sessions import Session
from nodgate_engine.store import tables
from nodgate_engine.values import sha256
from tests.scenarios.chat.kit import ask, assert_undecided, gate, policy
from tests.scenarios.console.kit import anonymous, signed_in

CHAT, WRITES, DELEGATE = "/admin/switches/external-resume", "/admin/switches/writes", "/account/delegations/grant"
AUDITOR = {"people": {"cat": {"roles": ["auditor"]}}}
SENSITIVE = {"policies": {"vault": {"approvers": ["ann"], "signed_in_within": "5m"}}}


async def through_slack(rig):
    """Ann's browser, with the session that a sign-in with Slack leaves."""
    config, browser, now = load_config(rig.folder / "nodgate.yml"), anonymous(rig), rig.clock()
    browser.cookies["nodgate"] = secrets.token_urlsafe(32)
    who = ("ann", "oidc:slack", "slack:U0ANN")
    session = Session(sha256(browser.cookie), *who, login.credentials(config, *who), None, "", "", now, now + 3600)
    await rig.engine.sign_in.begin_session(GATEWAY, login.session_check(config), session, "")
    return browser


async def actors(rig, kind):
    return [(entry["actor"]["principal"], entry["actor"]["via"]) for entry in await rig.audit(kind)]


def numbers(page):
    return [int(seq) for seq in re.findall(r'<div class="row" id="entry-(\d+)"', page.text)]


def older(page):
    link = re.search(r'rel="next" href="/console([^"]+)"', page.text)
    return link and html.unescape(link[1])


async def test_external_resume_off_takes_the_buttons_refuses_old_tokens_and_outlasts_a_restart(rig):
    run = await ask(rig)
    card, ann = await rig.slack_card(), await signed_in(rig, "ann")
    old_tap = rig.slack.tap_payload("U0BOB", card, "approve")

    assert (await ann.post(CHAT, to="off", reason="Slack 账号泄露 <b>")).status == 303
    await rig.settle()
    assert not card.buttons
    await rig.slack.send(old_tap)
    assert "switched off" in (await rig.whisper("U0BOB")).visible_text

    await rig.start()
    await rig.slack.send(old_tap)
    await assert_undecided(rig, run)
    assert [entry["reason"] for entry in await rig.audit("decision.refused")] == ["switched-off"] * 2
    assert "Slack 账号泄露 &lt;b&gt;" in (await ann.get("/admin/switches")).text
    assert await actors(rig, "external_resume.turned_off") == [("ann", "console")]

    await ann.post(CHAT, to="on")
    await rig.settle()
    await rig.slack.tap("U0BOB", card, "approve")
    assert (await rig.settled(run))["outcome"] == "succeeded"


async def test_external_resume_cannot_be_turned_on_against_the_file(lite):
    await ask(lite, external_resume={"enabled": False})
    ann = await signed_in(lite, "ann")
    page = await ann.get("/admin/switches")
    assert "The configuration file turns it off" in page.words
    assert CHAT not in page.text
    assert (await ann.post(CHAT, to="on")).status == 409
    await lite.settle()
    assert not (await lite.slack_card()).buttons
    assert await lite.audit("external_resume.turned_on") == []


async def test_a_pause_holds_an_approved_write_until_it_is_lifted(lite):
    run = await ask(lite, gate())
    ann = await signed_in(lite, "ann")
    for bad in ({"to": "maybe"}, {"to": "off", "reason": "x" * 501}):
        assert (await ann.post(WRITES, bad)).status == 400
    await ann.post(WRITES, to="off", reason="Incident")
    await lite.answer(run)
    assert lite.other.writes == []
    assert "All writes are paused" in (await ann.get("/admin")).words
    await ann.post(WRITES, to="on")
    assert (await lite.settled(run))["outcome"] == "succeeded"
    assert await actors(lite, "writes.paused") == await actors(lite, "writes.resumed") == [("ann", "console")]


@pytest.mark.parametrize("trusted", [False, True])
async def test_a_chat_sign_in_is_no_way_round_external_resume_being_off(lite, trusted):
    await lite.start(console={"chat_sign_in_decides": trusted}, **policy(mode="auto"))
    ann, status = await through_slack(lite), 303 if trusted else 403
    assert (await ann.post(CHAT, to="off")).status == 303
    assert (await ann.post("/admin/mode", policy="default", mode="manual")).status == 303

    assert ("cannot turn it on" in (await ann.get("/admin/switches")).words) != trusted
    for mode in ("sampled", "auto", "config"):
        assert (await ann.post("/admin/mode", policy="default", mode=mode)).status == status
    assert (await ann.post(DELEGATE, delegate="cat", days=1)).status == status
    assert (await ann.post(CHAT, to="on")).status == status
    kinds = ("policy.mode_set", "request.opened", "delegation.granted", "external_resume.turned_on")
    assert [len(await lite.audit(kind)) for kind in kinds] == ([1, 3, 1, 1] if trusted else [1, 0, 0, 0])


async def test_a_chat_sign_in_cannot_lend_under_a_policy_that_is_closed_to_chat(lite):
    await lite.start(policies={"vault": {"approvers": ["ann"], "external_resume": False}})
    ann = await through_slack(lite)
    assert (await ann.post(DELEGATE, delegate="cat", days=1)).status == 403
    assert (await ann.post(DELEGATE, delegate="cat", days=1, policy="default")).status == 303


async def test_an_old_sign_in_or_a_key_cannot_hand_over_a_policy_that_wants_a_recent_one(lite):
    await lite.start(**SENSITIVE)
    ann = await signed_in(lite, "ann")
    await lite.pass_time(301)
    for policies in ([], ["default", "vault"]):
        refused = await ann.post(DELEGATE, delegate="cat", days=3, policy=policies)
        assert (refused.status, "needs a more recent sign-in" in refused.words) == (403, True)
        assert 'value="cat" selected' in refused.text
    assert (await ann.post("/admin/mode", policy="vault", mode="auto")).status == 403
    assert (await lite.call("POST", "/api/delegations", {"delegate": "cat", "for": "1d"}, key="ann")).status == 403
    assert await lite.audit("delegation.granted") == await lite.audit("policy.mode_set") == []

    assert (await ann.post(DELEGATE, delegate="cat", days=3, policy="default")).status == 303
    assert (await (await signed_in(lite, "ann")).post(DELEGATE, delegate="cat", days=3)).status == 303


async def test_a_lent_vote_counts_and_only_its_owner_or_an_admin_ends_it(lite):
    run = await ask(lite)
    ann, bob, cat = [await signed_in(lite, name) for name in ("ann", "bob", "cat")]
    for bad in ({"delegate": "bob"}, {"delegate": "nobody"}, {"days": "91"}, {"policy": "none"}):
        assert (await bob.post(DELEGATE, {"delegate": "cat", "days": 7} | bad)).status == 400
    for delegate in ("cat", "lina"):
        await bob.post(DELEGATE, delegate=delegate, days=7)
    first, second = await lite.engine.store.read(delegations.active)
    assert "cat votes for bob" in (await cat.get("/account/delegations")).words
    assert "lina votes for bob" not in (await cat.get("/account/delegations")).words
    assert "lina votes for bob" in (await ann.get("/admin/delegations")).words
    assert (await lite.answer(run, "cat"))["outcome"] == "succeeded"

    await cat.post("/account/delegations/end", id=first.id)
    assert await lite.engine.store.read(delegations.active) == [first, second]
    assert (await lite.call("DELETE", f"/api/delegations/{first.id}", key="ann")).status == 403
    await bob.post("/account/delegations/end", id=first.id)
    await ann.post("/admin/delegations/end", id=second.id)
    assert await lite.engine.store.read(delegations.active) == []
    assert await actors(lite, "delegation.revoked") == [("bob", "console"), ("ann", "console")]


async def test_an_auditor_reads_and_changes_nothing(lite):
    await ask(lite, **AUDITOR)
    cat, bob = await signed_in(lite, "cat"), await signed_in(lite, "bob")
    await bob.post(DELEGATE, delegate="lina", days=1)
    (lent,), before = await lite.engine.store.read(delegations.active), await lite.audit()
    for path in ("/admin", "/admin/audit", "/admin/audit/verify", "/admin/delegations"):
        page = await cat.get(path)
        assert (page.status, 'method="post"' in page.text, (await bob.get(path)).status) == (200, False, 403)
    for path in ("/admin/mode", CHAT, WRITES, "/admin/delegations/end", "/admin/deliveries/retry"):
        assert (await cat.post(path, to="off", policy="default", mode="auto", id=lent.id)).status == 403
    assert await lite.audit() == before


async def test_the_figures_count_each_request_on_its_day_and_stop_at_a_bound(rig, monkeypatch):
    await rig.start(gate(), console={"session": "30d"}, policies={"default": {"notify": []}})
    await rig.answer(await rig.run(), approved=False)
    await rig.pass_time(2 * 86400)
    run = await rig.run()
    await rig.pass_time(120)
    await rig.answer(run)
    ann = await signed_in(rig, "ann")
    await rig.engine.store.write(lambda tx: modes.set_mode(tx, rig.engine.config.rules, "default", "auto"))
    assert (await rig.settled(await rig.run()))["outcome"] == "succeeded"

    day, week = await ann.get("/admin?period=24h"), await ann.get("/admin?period=7d")
    assert "Requests 2 Approval rate 100% Median time to decide 2 min" in day.words
    assert "Requests 3 Approval rate 50% Median time to decide 1 min" in week.words
    assert re.search(r"\d\d-\d\d 1 0 0 1 0% ", week.words)
    assert "Overrides the file" in week.words
    assert "Only the newest" not in week.words

    monkeypatch.setattr(queries, "_PAGE", 1)
    monkeypatch.setattr(queries, "MOST_COUNTED", 2)
    cut = (await ann.get("/admin?period=7d")).words
    assert "Only the newest 2 requests" in cut
    assert "Requests 2 Approval rate 100%" in cut


async def test_the_log_is_searched_by_kind_run_person_and_text(rig):
    first = await ask(rig)
    second = await rig.run("report")
    await rig.answer(second, approved=True, notes='涨了 4% "Fine" <script>')
    await rig.slack.tap("U0ANN", await rig.slack_card(), "reject")
    await rig.settle()
    ann = await signed_in(rig, "ann")
    entries = dict(enumerate(await rig.audit(), 1))

    async def found(query):
        return [entries[seq] for seq in numbers(await ann.get(f"/admin/audit?{query}"))]

    assert await found(f"run={first}") == [entry for entry in reversed(entries.values()) if entry["run"] == first]
    assert await found("kind=request.rejected") == await rig.audit("request.rejected")
    assert await found("kind=request&person=slack:U0ANN") == await rig.audit("request.rejected")
    (approval,) = await found('text=涨了 4%25 "fine"')
    assert await found("text=涨%25Fine") == await found("text=涨_ 4") == []
    page = await ann.get("/admin/audit?kind=request.approved&lang=zh")
    assert f'href="/console/runs/{second}"' in page.text
    assert f'href="/console/requests/{approval["request"]}"' in page.text
    assert "<script>" not in page.text
    assert "<script>" in page.words


async def test_paging_a_long_log_misses_nothing_and_each_search_is_bounded(lite, monkeypatch):
    await lite.start()
    await lite.engine.store.write(lambda tx: [tx.audit("test.filler", None, n=f"<{n}>") for n in range(100)])
    ann, seen, path = await signed_in(lite, "ann"), [], "/admin/audit"
    monkeypatch.setattr(audit, "SEARCH_SPAN", 60)
    while path:
        page = await ann.get(path)
        seen, path = seen + numbers(page), older(page)
    assert seen == list(range(len(await lite.audit()), 0, -1))
    page = await ann.get("/admin/audit?text=<3>")
    assert (numbers(page), "Searched back to entry" in page.words) == ([], True)
    assert len(numbers(await ann.get(older(page)))) == 1


async def test_verification_names_an_edited_entry_which_can_still_be_read(lite):
    await ask(lite)
    ann = await signed_in(lite, "ann")
    assert f"All {len(await lite.audit())} entries" in (await ann.get("/admin/audit/verify")).words
    for body in ("not JSON", '{"at": 1, "actor": [], "request": "../x"}'):
        edit = update(tables.audit).where(tables.audit.c.seq == 2).values(body=body)
        await lite.engine.store.write(lambda tx, edit=edit: tx.changes(edit))
        assert "broken at entry 2" in (await ann.get("/admin/audit/verify")).words
        assert numbers(await ann.get("/admin/audit?before=3")) == [2, 1]


async def test_a_long_verification_holds_up_no_write_and_runs_once_at_a_time(lite, monkeypatch):
    await lite.start()
    ann, begun, go_on = await signed_in(lite, "ann"), asyncio.Event(), asyncio.Event()

    def slow(tx, checkpoints, verify=audit.verify):
        tx.rows(tables.audit_head.select())
        begun.set()
        await_only(go_on.wait())
        return verify(tx, checkpoints)

    monkeypatch.setattr(audit, "verify", slow)
    checking = asyncio.create_task(ann.get("/admin/audit/verify"))
    await begun.wait()
    try:
        assert (await ann.post(WRITES, to="off")).status == 303
        assert (await asyncio.wait_for(ann.get("/admin/audit/verify"), 10)).status == 429
    finally:
        go_on.set()
    assert "is intact" in (await checking).words


async def test_lost_cards_are_listed_with_the_cause_and_can_be_tried_again(rig):
    rig.slack.channels["C0OPS"].member = False
    await ask(rig, **policy(notify=["slack:C0OPS"]))
    ann = await signed_in(rig, "ann")
    page = await ann.get("/admin/deliveries")
    assert "Failed slack:C0OPS" in page.words
    assert "invite the bot" in page.words
    (lost,) = re.findall(r'name="id" value="([^"]+)"', page.text)

    rig.slack.channels["C0OPS"].member = True
    rig.slack.faults.add("chat.postMessage", "http", status=429, retry_after=300)
    await rig.settled(await rig.run("report"))
    assert "Still trying slack:C0OPS" in (await ann.get("/admin/deliveries")).words
    await rig.pass_time(301)
    assert (await ann.post("/admin/deliveries/retry", id=lost)).status == 303
    await rig.pass_time(2)
    assert len(rig.slack.messages("C0OPS")) == 2
    assert "No card has failed" in (await ann.get("/admin/deliveries")).words
    assert [(await ann.post("/admin/deliveries/retry", id=each)).status for each in (lost, "x", "\0")] == [
        303,
        404,
        404,
    ]
    assert await actors(rig, "card.retried") == [("ann", "console")]


@pytest.mark.parametrize("where", ["console", "file"])
async def test_turning_external_resume_off_ends_a_delegation_made_through_a_chat_account(rig, where):
    await rig.start()
    await (await through_slack(rig)).post(DELEGATE, delegate="cat", days=1)
    await (await signed_in(rig, "bob")).post(DELEGATE, delegate="cat", days=1)

    if where == "console":
        await (await signed_in(rig, "ann")).post(CHAT, to="off")
    else:
        await rig.start(**policy(external_resume=False))

    left = (await rig.call("GET", "/api/delegations", key="monitor")).body["results"]
    assert [each["grantor"] for each in left] == ["bob"]
    assert (await (await signed_in(rig, "ann")).get("/admin/audit")).status == 200
