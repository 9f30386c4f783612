"""Alerts, events, figures and audit entries stay inside their team."""

import json
from functools import partial

import pytest
from sqlalchemy import select

from nodgate_bot.cli.offline import local_admin
from nodgate_engine.approvals import delegations
from nodgate_engine.people import Actor
from nodgate_engine.records import SearchQuery
from nodgate_engine.store import tables
from tests.scenarios.console.kit import signed_in
from tests.scenarios.integrations.kit import WHSEC
from tests.scenarios.team_admin.kit import approve, ask, execution, start
from tests.support.receiver import LOSE_REPLY

# Alerts


def alerted(rig):
    slack = [each for each in ("U0ANN", "U0BOB", "U0CAT", "U0EVE", "C0OPS") if rig.slack.messages(each)]
    return {*slack, *(each for each in ("Ann", "Bob", "Cat", "LiNa") if rig.wecom.inbox(each))}


@pytest.mark.parametrize(
    ("team", "settings", "told"),
    [
        ("hr", {}, {"U0CAT", "Cat", "LiNa"}),
        ("hr", {"notify": ["slack:U0CAT"]}, {"U0CAT"}),
        ("pay", {"roles": None}, {"U0ANN", "Ann"}),
    ],
    ids=["its staff", "its own setting", "the gateway's admins for a team without staff"],
)
async def test_a_case_alerts_its_own_team(lite, team, settings, told):
    lite.other.answer(f"/{team}", LOSE_REPLY)
    await start(lite, cases={"notify": ["slack:C0OPS"]}, teams={team: settings})
    await approve(lite, team)
    assert alerted(lite) == told


# Events


def receivers(rig):
    return {name: {"url": f"{rig.other.url}/{name}", "secret": WHSEC} for name in ("hr-feed", "feed")}


def runs_told(rig, path):
    return {each.json["data"]["executionId"] for each in rig.other.received if each.path == path}


async def test_a_receiver_gets_only_its_teams_events(lite):
    await start(lite, receivers=receivers(lite), teams={"hr": {"receivers": ["hr-feed"]}})
    runs = {team: (await approve(lite, team))[0] for team in ("hr", "pay", "")}

    assert runs_told(lite, "/hr-feed") == {runs["hr"]}
    assert runs_told(lite, "/feed") == {runs[""]}
    assert await lite.rows(select(tables.outbox)) == []


async def test_a_waiting_event_does_not_follow_its_receiver_to_another_team(lite):
    lite.other.answer("/hr-feed", 503)
    await start(lite, receivers=receivers(lite), teams={"hr": {"receivers": ["hr-feed"]}})
    await ask(lite, "hr")
    await lite.stop()
    lite.other.received.clear()

    await lite.start(teams={"hr": {"receivers": None}, "pay": {"receivers": ["hr-feed"]}})
    await lite.pass_time(700)

    assert len(await lite.rows(select(tables.outbox))) == 1
    assert runs_told(lite, "/hr-feed") == set()


# Figures


def principal(rig, name):
    return rig.engine.principal(Actor.from_console(name, method="password"))


async def test_figures_count_only_the_readers_teams(rig):
    await start(rig)
    for team in ("hr", "pay", "pay", ""):
        await ask(rig, team)

    async def figures(name):
        overview = await rig.engine.admin.overview(principal(rig, name), [0])
        tallies = await rig.engine.admin.tallies(principal(rig, name), 3600)
        return overview.history.overall.asked, {each.policy: each.asked for each in tallies}

    assert await figures("lina") == (1, {"hr-rule": 1})
    assert await figures("bob") == (1, {"default": 1})
    assert await figures("ann") == (4, {"default": 1, "hr-rule": 1, "pay-rule": 2})
    assert "pay-rule" not in (await (await signed_in(rig, "lina")).get("/admin")).text


async def test_a_policy_that_changes_team_leaves_its_figures_behind(lite):
    await start(lite, policies={"spare": {"approvers": ["ann"]}})
    await approve(lite, "pay")
    await lite.start(teams={"hr": {"policies": ["hr-rule", "pay-rule"]}, "pay": {"policies": ["spare"]}})

    assert (await lite.engine.admin.overview(principal(lite, "lina"), [0])).history.overall.asked == 0


async def test_a_teams_admin_sets_the_modes_of_its_policies_only(lite):
    await start(lite, policies={"hr-rule": {"mode": "auto"}, "pay-rule": {"mode": "auto"}})
    cat = await signed_in(lite, "cat")

    for policy in ("pay-rule", "pay-rul", "default"):
        refusal = await cat.post("/admin/mode", policy=policy, mode="manual")
        assert refusal.status == 404
    assert (await cat.post("/admin/mode", policy="hr-rule", mode="manual")).status == 303
    assert [(each["team"], each["policy"]) for each in await lite.audit("policy.mode_set")] == [("hr", "hr-rule")]


async def test_a_request_to_loosen_a_policy_belongs_to_its_team_and_outlasts_a_restart(lite):
    await start(lite)
    await (await signed_in(lite, "cat")).post("/admin/mode", policy="hr-rule", mode="auto")
    card = await lite.slack_card("C0HR")
    await lite.start()

    assert await lite.rows(select(tables.runs.c.team)) == [{"team": "hr"}]
    await lite.slack.tap("U0BOB", card, "approve")
    assert [each["after"] for each in await lite.audit("policy.mode_set")] == ["auto"]


async def test_a_teams_admin_sees_and_retries_only_its_undelivered_cards(rig):
    lost = {f"{team}-rule": {"notify": [f"slack:C0GONE{team.upper()}"]} for team in ("hr", "pay")}
    await start(rig, policies=lost)
    for team in ("hr", "pay"):
        await rig.run(f"{team}-act", key=f"{team}-agent")
    await rig.settle()
    ids = {row["address"]: row["id"] for row in await rig.rows(select(tables.deliveries))}
    cat = await signed_in(rig, "cat")

    page = (await cat.get("/admin/deliveries")).text
    assert [address for address in ids if address in page] == ["slack:C0GONEHR"]
    assert (await cat.post("/admin/deliveries/retry", id=ids["slack:C0GONEPAY"])).status == 404
    assert (await cat.post("/admin/deliveries/retry", id=ids["slack:C0GONEHR"])).status == 303


async def test_a_key_scrapes_only_its_teams_metrics(rig):
    await start(rig)
    await rig.engine.admin.pause_writes(local_admin(), "", "hr")
    for team in ("hr", "pay", "pay"):
        await ask(rig, team)

    async def scraped(key):
        return (await rig.call("GET", "/metrics", key=key)).body

    own = await scraped("hr-agent")
    assert {"nodgate_waiting_requests 1.0", "nodgate_writes_paused 1.0"} <= set(own.splitlines())
    assert "nodgate_waiting_requests 0.0" in await scraped("bob")
    for limited in (own, await scraped("bob")):
        assert "team=" not in limited
        assert "nodgate_decisions" not in limited
    for whole in (await scraped(None), await scraped("ann")):
        assert "nodgate_waiting_requests 3.0" in whole
        assert "nodgate_writes_paused 0.0" in whole
        assert 'nodgate_team_waiting_requests{team="pay"} 2.0' in whole


# The audit log


async def test_an_auditor_reads_only_their_teams_entries(rig):
    await start(rig)
    runs = {team: (await approve(rig, team))[0] for team in ("hr", "pay", "")}
    for team in ("hr", "pay", None):
        await rig.engine.admin.pause_writes(local_admin(), f"for {team}", team)

    def write_others(tx):
        tx.audit("made.up", None, reason="for the gateway's admins", nested={"run": None, "team": "hr"})
        tx.audit("only.pay", None, team="pay")

    await rig.engine.store.write(write_others)
    log = rig.engine.audit

    async def seen(name):
        reader = principal(rig, name)
        found = [json.loads(row["body"]) for row in (await log.search(reader, SearchQuery(), most=500)).entries]
        assert (await log.verify(reader)).entries == len(found)
        assert await log.recent_kinds(reader) == {each["kind"] for each in found}
        return {each["run"] for each in found} - {None}, {each.get("reason") for each in found if not each["run"]}

    assert await seen("lina") == ({runs["hr"]}, {"for hr"})
    assert await seen("bob") == ({runs[""]}, {"for None"})
    assert (await seen("ann"))[0] == set(runs.values())
    assert "for the gateway's admins" in (await seen("ann"))[1]


async def test_a_delegation_under_one_teams_policy_is_in_that_teams_log(lite):
    await start(lite)
    for delegate, policy in (("lina", "hr-rule"), ("cat", "pay-rule")):
        await lite.engine.store.write(
            partial(
                delegations.grant,
                rules=lite.engine.config.rules,
                actor=local_admin().actor,
                grantor="bob",
                delegate=delegate,
                seconds=60,
                policies=[policy],
            )
        )

    found = await lite.engine.audit.search(principal(lite, "lina"), SearchQuery("delegation"), most=5)
    assert [json.loads(row["body"])["policies"] for row in found.entries] == [["hr-rule"]]


async def test_a_search_for_another_teams_run_finds_nothing(lite):
    await start(lite)
    run, _ = await approve(lite, "pay")
    request = (await execution(lite, "pay", run))["requests"][0]["id"]

    for name, finds in (("lina", False), ("eve", True)):
        page = await (await signed_in(lite, name)).get(f"/admin/audit?run={run}")
        assert (request in page.text) is finds
