"""What a route does not take is refused, and what Kibana's clients send is honoured."""

import asyncio
import re

import pytest
from kibana import BadRequestError, Kibana

from nodgate_bot.api.app import ROUTES
from tests.support.flows import GATE, GATED_WRITE, flow, post

EVERYTHING = {"bob": {"scopes": ["run", "read-all", "decide", "operate"]}}


async def test_every_route_refuses_an_unknown_field_and_an_unknown_query_parameter(lite):
    await lite.start(GATED_WRITE, api_keys=EVERYTHING)

    for route in ROUTES:
        path = re.sub(r"\{\w+\}", "test", route.path)
        field = await lite.call(route.method, path, {"dryRun": True}, key="bob")
        parameter = await lite.call(route.method, f"{path}?dryRun=true", key="bob")

        assert (field.status, parameter.status) == (400, 400), route
        assert route.takes_file or "`dryRun`: there is no such field" in field.body["message"]
        assert "`dryRun`: there is no such query parameter" in parameter.body["message"]


async def test_a_refused_call_has_no_effect_and_is_told_what_the_route_takes(lite):
    await lite.start(GATED_WRITE)

    dry = await lite.call("POST", "/api/workflows/workflow/test/run", {"inputs": {}, "dryRun": True})
    assert dry.body["message"].endswith("this route takes `inputs`, `metadata`, `onBehalfOf`")
    await lite.settle()
    assert lite.slack.messages("C0OPS") == []

    run = await lite.run()
    assert (await lite.call("POST", f"/api/workflows/executions/{run}/cancel", {"dryRun": True})).status == 400
    assert (await lite.resume(run, extra={"fingerPrint": "0"})).status == 400
    assert (await lite.settled(run))["status"] == "waiting_for_input"
    for query in ("startedSince=2030-01-01", "size=1&size=2", "executionTypes=prod"):
        assert (await lite.call("GET", f"/api/workflows/executions?{query}")).status == 400, query


async def test_the_description_says_that_bodies_are_closed(lite):
    await lite.start()
    schemas = (await lite.call("GET", "/openapi.json")).body["components"]["schemas"]

    assert schemas["RunBody"]["additionalProperties"] is False
    assert "additionalProperties" not in schemas["Execution"]


async def test_each_filter_of_the_kibana_client_is_honoured(lite):
    await lite.start(GATED_WRITE)
    await lite.run()

    def use():
        with Kibana(lite.url, api_key=lite.key("agent")) as client:
            api = client.workflows
            everything = {"query": "test", "size": 5, "page": 1, "enabled": [True, False]}
            assert api.get_all(**everything)["total"] == 1
            assert api.get_all(**everything, created_by=["ann"])["total"] == 0
            assert api.get_all(**everything, tags=["hr"])["total"] == 0
            everything = {"workflow_id": "test", "omit_step_runs": True, "page": 1, "size": 5}
            everything |= {"statuses": ["waiting_for_input"], "execution_types": ["production"]}
            assert api.get_executions(**everything, executed_by=["agent", "bob"])["total"] == 1
            for narrower in ({"executed_by": ["bob"]}, {"execution_types": ["test"]}, {"statuses": ["failed"]}):
                assert api.get_executions(**everything | narrower)["total"] == 0
            with pytest.raises(BadRequestError):
                api.get_executions(workflow_id="test", statuses=["done"])

    await asyncio.to_thread(use)


async def test_a_misspelt_input_does_not_give_way_to_the_default(lite):
    top = "inputs: [{name: cents, type: number, default: 120000}]"
    await lite.start(flow(GATE, post("pay", "{cents: '${{ inputs.cents }}'}"), top=top))
    run = await lite.run(team="ops")  # a name that is like no other passes, as in Kibana
    for path in ("workflow/test/run", f"executions/{run}/amend"):
        answer = await lite.call("POST", f"/api/workflows/{path}", {"inputs": {"cent": 5}})
        assert (answer.status, "did you mean `cents`?" in answer.body["message"]) == (400, True)
