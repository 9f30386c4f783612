"""Each key sees and changes only what is its own, or its person's."""

import pytest

from nodgate_bot.config import load_config
from nodgate_engine.errors import Invalid
from nodgate_engine.people import Actor
from tests.scenarios.direct.kit import ask
from tests.scenarios.failures.kit import open_cases, rested
from tests.support.flows import GATED_WRITE, PAYMENT, written

RUNS = "/api/workflows/executions"


def key(rig, name, *scopes, **more):
    return {name: {"key": rig.key(name), "scopes": list(scopes), **more}}


async def listed(rig, name, path=RUNS):
    return [each["id"] for each in (await rig.call("GET", path, key=name)).body["results"]]


async def test_each_caller_and_person_sees_only_what_is_theirs(rig):
    await rig.start(GATED_WRITE, api_keys=key(rig, "other", "run", "read") | key(rig, "bare", "run"))
    runs = {name: await rig.run(key=name) for name in ("agent", "other", "bare")}
    request = (await rig.settled(runs["agent"]))["requestId"]
    await rig.answer(runs["agent"])
    direct = (await ask(rig)).body
    # lina approves under the policy, bob is an operator, and cat is neither.
    readers = {"agent": 200, "monitor": 200, "lina": 200, "bob": 200, "other": 404, "bare": 404, "cat": 404}

    for path in (f"{RUNS}/{runs['agent']}", f"/api/requests/{request}/proof", f"/api/approvals/{direct['id']}"):
        assert {name: (await rig.call("GET", path, key=name)).status for name in readers} == readers, path
    for path in (RUNS, "/api/workflows/workflow/test/executions"):
        assert await listed(rig, "other", path) == [runs["other"]]
        assert await listed(rig, "bare", path) == [runs["bare"]]
        assert await listed(rig, "cat", path) == []
    assert await listed(rig, "other", f"{RUNS}?executedBy=agent") == []
    for name in ("monitor", "lina", "bob"):
        assert set(await listed(rig, name)) == {*runs.values(), direct["executionId"]}
    assert (await rig.call("GET", f"{RUNS}/{runs['bare']}", key="bare")).status == 200


async def test_a_refused_read_says_the_same_as_a_read_of_nothing(lite):
    await lite.start(GATED_WRITE)
    run = await lite.run()
    theirs, nothing = [await lite.call("GET", f"{RUNS}/{each}", key="cat") for each in (run, "run_0")]
    assert theirs.body["message"].replace(run, "run_0") == nothing.body["message"]


async def in_doubt(rig, **keys):
    await rig.start(GATED_WRITE, api_keys=keys)
    rig.other.answer("/act", 502)
    run = await rig.run()
    await rig.answer(run)
    await rested(rig, run)
    (case,) = await open_cases(rig)
    return run, case


async def test_read_shows_only_the_cases_of_its_own_runs(rig):
    _, case = await in_doubt(rig, **key(rig, "stranger", "run", "read"), **key(rig, "lina", "read"))
    for name, sees in {"agent": True, "monitor": True, "bob": True, "stranger": False, "lina": False}.items():
        assert await listed(rig, name, "/api/cases") == [case["id"]] * sees, name
        assert (await rig.call("GET", f"/api/cases/{case['id']}", key=name)).status == (200 if sees else 404)


async def test_read_shows_only_its_persons_delegations(lite):
    await lite.start()
    made = await lite.call("POST", "/api/delegations", {"delegate": "cat", "for": "1d"}, key="lina")
    for name, sees in {"lina": 1, "cat": 1, "ann": 1, "monitor": 1, "bob": 0, "agent": 0}.items():
        assert await listed(lite, name, "/api/delegations") == [made.body["id"]] * sees, name


@pytest.mark.parametrize("name", ["bank", "other"])
async def test_a_key_reports_only_on_its_own_connectors_writes(rig, name):
    own = key(rig, "bank", "report", connectors="other") | key(rig, "other", "report")
    foreign = key(rig, "courier", "report", connectors="group") | key(rig, "any", "report") | key(rig, "ops", "operate")
    run, case = await in_doubt(rig, **own, **foreign)
    path = f"/api/operations/{case['operation']['id']}/outcome"

    for stranger in foreign:
        refused = await rig.call("POST", path, {"outcome": "succeeded"}, key=stranger)
        assert (refused.status, "`connectors`" in refused.body["message"]) == (403, True)
    assert (await rested(rig, run))["outcome"] is None

    assert (await rig.call("POST", path, {"outcome": "succeeded"}, key=name)).status == 200
    assert (await rig.finished(run))["outcome"] == "succeeded"


async def test_amending_anothers_request_takes_the_scope_decide(rig):
    await rig.start(PAYMENT, api_keys=key(rig, "anns-agent", "run", person="ann"))
    rig.other.answer("/order", {"cents": 100})
    run = await rig.run()
    first = (await rig.settled(run))["requestId"]
    amend = ("POST", f"{RUNS}/{run}/amend", {"inputs": {"memo": "mine"}})

    assert (await rig.call(*amend, key="anns-agent")).status == 403
    assert (await rig.settled(run))["requestId"] == first
    assert (await rig.call(*amend, key="ann")).status == 200


async def test_no_key_can_be_named_after_the_schedules(lite):
    with pytest.raises(Invalid, match="give this key another name"):
        load_config(lite.write_config(api_keys=key(lite, "schedule", "run")))


@pytest.mark.parametrize("choice", ["approve", "reject"])
async def test_an_edit_with_a_deciding_token_decides_nothing(rig, choice):
    await rig.start(PAYMENT)
    rig.other.answer("/order", {"cents": 100})
    run = await rig.run()
    token = (await rig.slack_card()).buttons[choice]["value"]
    bob = Actor(principal="slack:U0BOB", via="slack", credential="signature")

    assert (
        await rig.engine.requests.edit_from_card(rig.engine.principal(bob), token, {"memo": "less"})
    ).code == "bad-token"
    assert (await rig.settled(run))["status"] == "waiting_for_input"
    assert written(rig) == []


async def test_the_command_line_reads_with_the_key_that_sees_most_and_says_if_none_sees_all(lite):
    await lite.start(GATED_WRITE)
    own, theirs = await lite.run(), await lite.run(key="cat")
    lite.write_config(server={"port": int(lite.url.rpartition(":")[2])})
    code, out, err = await lite.cli("list")
    assert (code, own in out, theirs in out, err) == (0, True, True, "")

    lite.write_config(api_keys=dict.fromkeys(("monitor", "ann", "bob")))
    code, out, err = await lite.cli("list")
    assert (code, own in out, theirs in out, "no key has `read-all`" in err) == (0, True, False, True)
