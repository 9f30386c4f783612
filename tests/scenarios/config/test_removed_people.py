"""Removing someone takes effect whatever still names them."""

import pytest

from nodgate_bot.config import load_config
from nodgate_engine.workflow.document import BadFile
from tests.scenarios.config.edits import lift, on_reload_and_restart, pause, readiness, reload, restart, works
from tests.scenarios.console.kit import signed_in
from tests.scenarios.monitoring.kit import scrape
from tests.support.flows import GATED_WRITE, written

BOB_GONE = {"people": {"bob": None}}


def policy(**settings):
    return {"policies": {"default": settings}}


@on_reload_and_restart
async def test_their_key_session_account_and_requests_end_though_a_key_and_a_policy_name_them(rig, edit):
    await rig.start(GATED_WRITE)
    browser, theirs = await signed_in(rig, "bob"), await rig.run(key="bob")
    await rig.settle()
    await edit(rig, **BOB_GONE)
    assert (await rig.settled(theirs))["outcome"] == "cancelled"
    cards, run = len(rig.slack.messages("C0OPS")), await rig.run()
    await rig.slack.tap("U0BOB", await rig.slack_card(index=cards), "approve")

    assert ((await rig.settled(run))["status"], written(rig)) == ("waiting_for_input", [])
    assert (await works(rig, "bob"), (await browser.get()).status) == (False, 303)
    assert (await rig.answer(run, "ann"))["outcome"] == "succeeded"
    assert ((await readiness(rig))["config"], (await scrape(rig))["disabled_entries"]) == ("2 disabled", 2)
    page = await (await signed_in(rig, "ann")).get()
    assert "api_keys.bob is disabled, as bob has been removed" in page.words
    assert "policies.default names bob" in page.words

    await edit(rig, api_keys={"bob": None}, **policy(approvers=["ann", "lina"]))
    assert "config" not in await readiness(rig)


@on_reload_and_restart
@pytest.mark.parametrize(
    "settings",
    [
        {"approvers": ["bob"]},
        {"approvers": ["ann", "bob"], "quorum": 2},
        {"approvers": ["role:operator"]},
        {"approvers": ["role:admin", "role:operator"], "quorum": 2},
        {"approvers": None, "stages": [{"approvers": ["ann"]}, {"approvers": ["bob"]}]},
        {"approvers": ["bob"], "mode": "auto"},
    ],
    ids=["alone", "quorum", "role", "role-quorum", "stage", "automatic"],
)
async def test_a_policy_that_is_left_short_withholds(lite, edit, settings):
    await lite.start(GATED_WRITE, **policy(**settings))
    await edit(lite, **BOB_GONE)
    execution = await lite.settled(await lite.run())

    assert (execution["outcome"], written(lite)) == ("failed", [])
    assert "cannot be met" in execution["error"]["message"]
    assert "policies.default has too few approvers left" in (await (await signed_in(lite, "ann")).get()).words


@on_reload_and_restart
async def test_a_role_that_others_still_hold_keeps_its_quorum(lite, edit):
    await lite.start(people={"cat": {"roles": ["operator"]}}, **policy(approvers=["role:operator"], quorum=2))
    await edit(lite, **BOB_GONE)
    assert not await works(lite, "bob")
    assert (await lite.settled(await lite.run("report")))["outcome"] == "failed"


@on_reload_and_restart
@pytest.mark.parametrize("entry", ["bob", "role:operator", "slack:U0BOB", "slack-group:S0OPS"])
async def test_their_vote_is_not_acted_on_and_they_cannot_vote_again(rig, edit, entry):
    rig.slack.groups["S0OPS"] = ["U0BOB"]
    await rig.start(GATED_WRITE, **policy(approvers=["ann", entry]))
    await pause(rig)
    run = await rig.run()
    await rig.slack.tap("U0BOB", await rig.slack_card(), "approve")
    assert (await rig.settled(run))["requests"][0]["status"] == "approved"
    await edit(rig, **BOB_GONE)
    await lift(rig)
    await rig.slack.tap("U0BOB", await rig.slack_card(index=1), "approve")

    assert [each["status"] for each in (await rig.settled(run))["requests"]] == ["superseded", "pending"]
    assert written(rig) == []
    assert (await rig.answer(run, "ann"))["outcome"] == "succeeded"


async def test_an_account_counts_again_once_someone_has_it(lite):
    await lite.start(GATED_WRITE, api_keys={"bob": None}, **policy(approvers=["ann", "slack:U0BOB"]))
    await reload(lite, **BOB_GONE)
    assert (await readiness(lite))["config"] == "1 disabled"
    await reload(lite, people={"robert": {"slack": "U0BOB"}})
    run = await lite.run()
    await lite.slack.tap("U0BOB", await lite.slack_card(), "approve")
    assert (await lite.finished(run))["outcome"] == "succeeded"


@on_reload_and_restart
@pytest.mark.parametrize("removed", ["bob", "cat"])
async def test_a_delegation_ends_and_does_not_come_back_with_the_name(rig, edit, removed):
    await rig.start(GATED_WRITE)
    assert (await rig.call("POST", "/api/delegations", {"delegate": "cat", "for": "1d"}, key="bob")).status == 201
    person = rig.config["people"][removed]
    await edit(rig, people={removed: None})
    await edit(rig, people={removed: person})
    assert (await rig.resume(await rig.run(), "cat")).status == 403
    assert len(await rig.audit("delegation.revoked")) == 1


@on_reload_and_restart
async def test_a_policy_a_connector_and_a_system_can_be_removed_while_still_named(lite, edit):
    await lite.start(
        GATED_WRITE,
        policies={"large": {"approvers": ["cat"]}, "default": {"systems": ["erp"], "notify": ["connector:group"]}},
        routing=[{"when": "workflow.id: test", "policy": "large"}],
        api_keys={"agent": {"policies": ["large"]}},
        systems={"erp": {"secret": "s" * 32}},
        people={"bob": {"systems": {"erp": "b1"}}},
    )
    await edit(lite, policies={"large": None}, connectors={"group": None}, systems={"erp": None})

    config = lite.parts.config
    assert ("large" in config.policies, "group" in config.connectors, config.systems) == (False, False, {})
    assert lite.engine.config.rules.person_behind("erp", "b1") is None
    assert ((await lite.settled(await lite.run()))["outcome"], written(lite)) == ("failed", [])
    assert (await readiness(lite))["config"] == "4 disabled"


async def test_a_name_that_never_existed_stops_a_start_and_check_refuses_both_kinds(rig):
    with pytest.raises(BadFile, match="there is no person `bob`"):
        await restart(rig, **BOB_GONE)
    await restart(rig, people={"bob": {}})
    with pytest.raises(BadFile, match="no person `anne`; did you mean `ann`") as refusal:
        await restart(rig, **BOB_GONE, **policy(approvers=["anne", "bob"]))
    assert "`bob`" not in str(refusal.value)
    with pytest.raises(BadFile, match="there is no person `bob`"):
        load_config(rig.write_config(**policy(approvers=["ann", "bob"])))


async def test_serve_and_the_brake_start_on_such_a_file(lite):
    await lite.start()
    await lite.stop()
    await lite.spawn(**BOB_GONE)
    assert (await works(lite, "bob"), await works(lite, "ann")) == (False, True)
    assert (await lite.cli("pause"))[0] == 0
    assert (await lite.cli("backup", lite.folder / "nightly.db"))[0] == 0
    assert (await lite.cli("list"))[0] == 0
    assert "names something that has been removed" in (await lite.cli("doctor"))[1]
    assert (await lite.cli("check"))[0] == 1
    assert "`api_keys.bob` is disabled" in (lite.folder / "gateway.log").read_text()
