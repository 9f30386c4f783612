"""A change to `people` holds for requests that are already open."""

import pytest

from tests.scenarios.config.edits import reload
from tests.scenarios.console.kit import signed_in
from tests.support.flows import GATED_WRITE, written


async def test_a_requester_who_is_renamed_is_barred_by_an_alias_of_the_old_name(rig):
    approvers = {"default": {"approvers": ["role:finance", "ann"]}}
    entry = {"slack": "U0EVE", "roles": ["finance"]}
    await rig.start(GATED_WRITE, people={"eve": entry}, policies=approvers)
    run = await rig.run(extra={"onBehalfOf": "eve"})
    card = await rig.slack_card()

    await reload(rig, people={"eve": None, "evelyn": entry | {"aliases": ["eve"]}})
    await rig.slack.tap("U0EVE", card, "approve")

    assert ((await rig.settled(run))["status"], written(rig)) == ("waiting_for_input", [])


@pytest.mark.parametrize(
    ("people", "outcome"),
    [({"ann": None}, "cancelled"), ({"ann": {"roles": None}}, "cancelled"), ({"cat": None}, None)],
    ids=["removed", "no admin", "someone else"],
)
async def test_a_request_to_loosen_a_policy_ends_with_the_admin_who_made_it(rig, people, outcome):
    await rig.start(policies={"default": {"approvers": ["bob", "lina"]}})
    await (await signed_in(rig, "ann")).post("/admin/mode", policy="default", mode="auto")
    (started,) = await rig.audit("run.started")

    await reload(rig, people=people)

    assert (await rig.settled(started["run"]))["outcome"] == outcome
