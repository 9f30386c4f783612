"""`nodgate approve` and `reject`."""

import asyncio
import json

import typer

from tests.scenarios.cli.terminal import nodgate
from tests.support.flows import GATED_WRITE, flow, post, written
from tests.support.rig import output_of


def asking(fields):
    return flow(f"- {{name: review, type: waitForInput, with: {{schema: {{properties: {fields}}}}}}}", post("act"))


async def test_approve_shows_the_action_and_acts_only_on_a_yes(lite):
    await lite.start()
    run = await lite.run("report", draft="销售额增长")
    for typed in ("n\n", "\n", ""):
        declined = await nodgate(lite, "approve", run, key="bob", typed=typed)
        assert (declined.exit_code, "| 销售额增长\n    | -- ⟦" in declined.stdout) == (1, True)
    assert (await lite.execution(run))["requests"][0]["votes"] == []

    done = await nodgate(lite, "approve", run, "--note", "fine", key="bob", typed="y\n")

    assert (done.exit_code, (await lite.finished(run))["outcome"]) == (0, "succeeded")
    assert [message.content for message in lite.wecom.group()] == ["销售额增长\n-- bob: fine"]
    told = (await nodgate(lite, "show", run)).stdout
    assert ("Approved by bob through api" in told, "publish: succeeded" in told) == (True, True)
    assert "not waiting" in str((await nodgate(lite, "approve", run, "--yes", key="ann")).exception)


async def test_reject_withholds_the_action(lite):
    await lite.start(GATED_WRITE)
    run = await lite.run()
    done = await nodgate(lite, "reject", run, "--yes", "--json", key="bob")
    assert (done.exit_code, json.loads(done.stdout)["status"]) == (0, "rejected")
    assert ((await lite.finished(run))["outcome"], written(lite)) == ("rejected", [])


async def test_the_actor_is_the_keys_person_and_the_policy_still_applies(lite):
    await lite.start(GATED_WRITE, api_keys={"agent": {"scopes": ["run", "read", "decide"]}})
    run = await lite.run()
    nobody, outsider = [await nodgate(lite, "approve", run, "--yes", key=key) for key in ("agent", "cat")]
    assert (nobody.exit_code, outsider.exit_code, "belongs to no person" in str(nobody.exception)) == (1, 1, True)
    assert (await lite.settled(run))["requests"][0]["votes"] == []


async def test_an_action_that_changes_while_it_is_being_read_is_not_approved(lite, monkeypatch):
    await lite.start()
    run, loop = await lite.run("report"), asyncio.get_running_loop()
    seen = (await lite.execution(run))["requests"][0]["fingerprint"]

    def amend_then_say_yes(*_, **__):
        amend = lite.call("POST", f"/api/workflows/executions/{run}/amend", {"inputs": {"draft": "Something else"}})
        assert asyncio.run_coroutine_threadsafe(amend, loop).result().status == 200

    monkeypatch.setattr(typer, "confirm", amend_then_say_yes)
    overtaken = await nodgate(lite, "approve", run, key="bob")
    pinned = await nodgate(lite, "approve", run, "--yes", "--fingerprint", seen[:12], key="bob")
    unset = await nodgate(lite, "approve", run, "--yes", "--fingerprint", "", key="bob")

    assert "not the open request" in str(overtaken.exception)
    assert ("another fingerprint" in str(pinned.exception), unset.exit_code) == (True, 2)
    assert [each["status"] for each in (await lite.settled(run))["requests"]] == ["superseded", "pending"]


async def test_a_later_approver_is_shown_the_values_that_they_agree_to(lite):
    fields = "{approved: {type: boolean}, days: {type: integer, default: 1}}"
    await lite.start(asking(fields), policies={"default": {"quorum": 2}})
    run = await lite.run()

    first = await nodgate(lite, "approve", run, "days=30", "--yes", key="ann")
    second = await nodgate(lite, "approve", run, key="bob", typed="y\n")

    assert ("needs more" in first.stdout, "Your answer:\n    | days = 30" in second.stdout) == (True, True)
    assert output_of(await lite.finished(run), "review")["response"] == {"approved": True, "days": 30}


async def test_reject_never_submits_a_form_which_would_let_the_run_go_on(lite):
    await lite.start(asking("{days: {type: integer}}"))
    run = await lite.run()
    assert "this is a form" in str((await nodgate(lite, "reject", run, "--yes", key="bob")).exception)
    assert (await lite.settled(run))["status"] == "waiting_for_input"

    await nodgate(lite, "approve", run, "days=2", "--yes", key="bob")
    assert output_of(await lite.finished(run), "review")["response"] == {"days": 2}
