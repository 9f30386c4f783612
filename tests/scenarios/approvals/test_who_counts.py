"""A vote counts only from someone who is still here, is nobody else, and was heard while chat could decide."""

import pytest
from sqlalchemy import insert, select

from nodgate_engine.approvals import delegations
from nodgate_engine.operations import send
from nodgate_engine.store import tables
from tests.scenarios.console.kit import anonymous, signed_in
from tests.scenarios.direct.kit import ask
from tests.support.flows import GATED_WRITE, PAYMENT, written
from tests.support.rig import PASSWORD

RUN = "/api/workflows/workflow/test/run"
APPROVE, REJECT = 0, 1  # the buttons of a WeCom card
UNCACHED = {"max_age": "0s"}


def states(execution):
    return [request["status"] for request in execution["requests"]]


async def pause(rig, switch=send.pause_writes):
    await rig.engine.store.write(lambda tx: switch(tx, None, "test"))
    await rig.settle()


async def works(rig, name):
    return (await rig.call("GET", "/api/requests", key=name)).status == 200


async def test_a_deactivated_account_stops_every_credential_of_its_person(rig):
    await rig.start(GATED_WRITE)
    run, session = await rig.run(), await signed_in(rig, "bob")
    card = await rig.wecom_card("Bob")
    rig.slack.users["U0BOB"].deleted = True
    await rig.pass_time(31)

    by_key = await rig.resume(run, "bob")
    assert (by_key.status, "`slack:U0BOB` is deactivated" in by_key.body["message"]) == (403, True)
    assert (await rig.call("POST", RUN, {"inputs": {}}, key="bob")).status == 403
    assert (await session.get()).location.startswith("/console/sign-in")
    assert (await anonymous(rig).post("/sign-in", name="bob", password=PASSWORD)).status == 403
    await rig.wecom.tap("Bob", card, APPROVE)
    assert states(await rig.settled(run)) == ["pending"]


async def test_a_vote_by_key_lapses_when_its_person_is_deactivated_before_the_write(rig):
    await rig.start(GATED_WRITE, directory=UNCACHED)
    run = await rig.run()
    await pause(rig)
    await rig.answer(run, "bob")
    rig.wecom.users["Bob"].status = 5
    await pause(rig, send.resume_writes)

    assert (states(await rig.settled(run)), written(rig)) == (["superseded", "pending"], [])


async def test_the_last_known_status_stands_while_the_directory_is_down_and_across_a_restart(rig):
    await rig.start(directory=UNCACHED)
    rig.slack.users["U0BOB"].deleted = True
    assert (await works(rig, "ann"), await works(rig, "bob")) == (True, False)

    rig.slack.faults.add("users.info", "error", None, code="service_unavailable")
    await rig.start()

    assert [await works(rig, name) for name in ("ann", "bob", "cat")] == [True, False, True]
    rig.slack.users["U0BOB"].deleted = False
    rig.slack.faults.clear()
    assert await works(rig, "bob")


async def test_an_account_that_is_deleted_has_left_and_one_that_was_never_there_or_never_used_has_not(lite):
    await lite.start(directory=UNCACHED, people={"ann": {"wecom": "Misspelt"}})
    lite.wecom.users["Cat"].status = 4
    assert [await works(lite, name) for name in ("ann", "bob", "cat")] == [True, True, True]
    del lite.wecom.users["Bob"]
    assert not await works(lite, "bob")


def one_unlisted_account(**policy):
    """Bob's WeCom account is an approver, and nothing says that it is his."""
    approvers = {"approvers": ["bob", "wecom:Bob", "lina"], **policy}
    return {"people": {"bob": {"wecom": None}}, "policies": {"default": approvers}}


@pytest.mark.parametrize("first", ["slack", "wecom"])
async def test_one_human_does_not_meet_a_quorum_of_two_with_an_unlisted_account(rig, first):
    await rig.start(GATED_WRITE, **one_unlisted_account(quorum=2))
    run = await rig.run()
    taps = {
        "slack": (rig.slack, "U0BOB", await rig.slack_card(), "approve"),
        "wecom": (rig.wecom, "Bob", await rig.wecom_card("Bob"), APPROVE),
    }
    for platform, *tap in (taps.pop(first), *taps.values()):
        await platform.tap(*tap)

    def told():
        said = rig.slack.private("U0BOB") if first == "wecom" else rig.wecom.inbox("Bob")
        return any("wecom:Bob" in each.visible_text for each in said)

    assert states(await rig.settled(run)) == ["pending"]
    await (rig.slack if first == "wecom" else rig.wecom).until(told, timeout=20)
    # Lina has a WeCom account of her own, so she is not its owner.
    assert (await rig.answer(run, "lina"))["outcome"] == "succeeded"


async def test_two_votes_that_can_no_longer_be_told_apart_release_nothing(rig):
    await rig.start(GATED_WRITE, policies={"default": {"approvers": ["bob", "wecom:Eve", "lina"], "quorum": 2}})
    run = await rig.run()
    await pause(rig)
    await rig.answer(run, "bob")
    await rig.wecom.tap("Eve", await rig.wecom_card("Eve"), APPROVE)
    assert states(await rig.settled(run)) == ["approved"]

    await rig.start(people={"bob": {"wecom": None}})
    await pause(rig, send.resume_writes)

    assert (states(await rig.settled(run)), written(rig)) == (["superseded", "pending"], [])


async def test_a_requester_does_not_approve_with_an_unlisted_account_and_can_reject_with_it(rig):
    await rig.start(GATED_WRITE, **one_unlisted_account())
    run, card = await rig.run(key="bob"), await rig.wecom_card("Bob")

    await rig.wecom.tap("Bob", card, APPROVE)
    assert states(await rig.settled(run)) == ["pending"]
    await rig.wecom.tap("Bob", card, REJECT)
    assert (await rig.settled(run))["outcome"] == "rejected"


async def test_someone_named_as_a_requester_still_hears_and_can_reject(rig):
    await rig.start(GATED_WRITE)
    run = await rig.run(extra={"onBehalfOf": "ann"})
    card = await rig.wecom_card("Ann")
    assert [each["executionId"] for each in (await rig.call("GET", "/api/requests", key="ann")).body["results"]] == [
        run
    ]

    await rig.wecom.tap("Ann", card, APPROVE)
    assert states(await rig.settled(run)) == ["pending"]
    await rig.wecom.tap("Ann", card, REJECT)

    assert ((await rig.settled(run))["outcome"], written(rig)) == ("rejected", [])


async def test_a_requester_rejects_in_the_console_and_so_can_an_approvers_delegate(lite):
    await lite.start(GATED_WRITE)
    own, anns = await lite.run(key="cat"), await lite.run(extra={"onBehalfOf": "ann"})
    request = (await lite.settled(own))["requests"][0]
    cat, path = await signed_in(lite, "cat"), f"/requests/{request['id']}"
    page = (await cat.get(path)).text
    assert ('value="reject"' in page, 'value="approve"' in page) == (True, False)
    await cat.post(f"{path}/decide", choice="reject", fingerprint=request["fingerprint"])
    assert (await lite.settled(own))["outcome"] == "rejected"

    assert (await lite.resume(anns, "cat", approved=False)).status == 403
    await lite.call("POST", "/api/delegations", {"delegate": "cat", "for": "1h"}, key="ann")
    assert (await lite.resume(anns, "cat")).status == 403
    assert (await lite.answer(anns, "cat", approved=False))["outcome"] == "rejected"


@pytest.mark.parametrize("name", ["anne", "octocat", "slack:U0NOBODY", "role:admin", "slack-group:S0FIN", "\0"])
async def test_a_name_that_bans_nobody_is_refused(lite, name):
    await lite.start(PAYMENT)
    lite.other.answer("/order", {"cents": 100})
    run = await lite.run()
    await lite.settle()
    answers = [
        await lite.call("POST", RUN, {"inputs": {}, "onBehalfOf": ["ann", name]}),
        await lite.call("POST", RUN, {"inputs": {}, "metadata": {"on_behalf_of": name}}),
        await lite.call("POST", f"/api/workflows/executions/{run}/amend", {"inputs": {}, "onBehalfOf": name}),
        await ask(lite, onBehalfOf=name),
    ]
    assert [(each.status, "`aliases`" in each.body["message"]) for each in answers] == [(400, True)] * 4
    assert len(await lite.rows(select(tables.requests))) == 1


@pytest.mark.parametrize(("name", "account"), [("OctoCat", "U0ANN"), ("U0EVE", "U0EVE"), ("slack:U0EVE", "U0EVE")])
async def test_an_alias_or_an_unlisted_account_names_a_requester(lite, name, account):
    approvers = {"default": {"approvers": ["ann", "bob", "slack:U0EVE"]}}
    await lite.start(GATED_WRITE, people={"ann": {"aliases": "octocat"}}, policies=approvers)
    run = await lite.run(extra={"onBehalfOf": name})

    await lite.slack.tap(account, await lite.slack_card(), "approve")

    assert "someone else must approve" in (await lite.whisper(account)).visible_text
    assert states(await lite.settled(run)) == ["pending"]


async def off_and_on_in_the_console(rig):
    ann = await signed_in(rig, "ann")
    for to in ("off", "on"):
        assert (await ann.post("/admin/switches/external-resume", to=to)).status == 303


async def off_and_on_in_the_file(rig):
    for enabled in (False, True):
        await rig.start(policies={"default": {"external_resume": enabled}})


@pytest.mark.parametrize("off_and_on", [off_and_on_in_the_console, off_and_on_in_the_file])
async def test_turning_external_resume_off_voids_chat_votes_that_were_not_acted_on_for_good(rig, off_and_on):
    await rig.start(GATED_WRITE, policies={"default": {"quorum": 2}})
    await pause(rig)
    runs = {}
    for index, (name, taps) in enumerate({"half": ["U0BOB"], "whole": ["U0BOB", "U0ANN"], "by key": []}.items()):
        runs[name] = await rig.run()
        for user in taps:
            await rig.slack.tap(user, await rig.slack_card(index=index), "approve")
    await rig.answer(runs["by key"], "bob")

    await off_and_on(rig)
    await pause(rig, send.resume_writes)

    assert {name: states(await rig.settled(run)) for name, run in runs.items()} == {
        "half": ["superseded", "pending"],
        "whole": ["superseded", "pending"],
        "by key": ["pending"],
    }
    assert written(rig) == []
    await rig.slack.tap("U0ANN", await rig.slack_card(index=2), "approve")
    assert (await rig.settled(runs["by key"]))["outcome"] == "succeeded"


@pytest.mark.parametrize("ended", [0, 1])
async def test_delegating_twice_makes_one_delegation(rig, ended):
    await rig.start(GATED_WRITE)
    made = [
        await rig.call("POST", "/api/delegations", {"delegate": "cat", "for": each}, key="ann") for each in ("1h", "2d")
    ]
    assert (await rig.call("GET", "/api/delegations", key="ann")).body["results"] == [made[1].body]

    assert (await rig.call("DELETE", f"/api/delegations/{made[ended].body['id']}", key="ann")).status == 200

    assert (await rig.resume(await rig.run(), "cat")).status == 403


async def test_ending_a_delegation_ends_its_stored_twin(rig):
    await rig.start(GATED_WRITE)
    made = (await rig.call("POST", "/api/delegations", {"delegate": "cat", "for": "1h"}, key="ann")).body
    twin = (await rig.rows(select(tables.delegations)))[0] | {"id": "dlg_twin"}
    await rig.engine.store.write(
        lambda tx: tx.execute(insert(tables.delegations), **twin | {"seal": delegations.seal_row(tx, twin)})
    )

    await rig.call("DELETE", f"/api/delegations/{made['id']}", key="ann")

    assert (await rig.resume(await rig.run(), "cat")).status == 403
