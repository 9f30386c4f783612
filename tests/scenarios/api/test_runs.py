"""Starting, reading, listing, answering and cancelling runs."""

import asyncio

import pytest
from kibana import Kibana, NotFoundError

from tests.support.rig import output_of, workflow

RUN = "/api/workflows/workflow/test/run"
LIST = "/api/workflows/workflow/test/executions"
ONE_GATE = workflow("- {name: gate, type: waitForApproval}", "inputs: [{name: n, type: number}]")
TWO_GATES = workflow("- {name: first, type: waitForApproval}\n- {name: second, type: waitForApproval}")


async def test_a_run_is_read_in_kibanas_shape_and_answered_once_as_the_keys_person(lite):
    await lite.start(ONE_GATE)
    run = await lite.run()
    waiting = await lite.execution(run)
    live = {"status": "waiting_for_input", "outcome": None, "finishedAt": None, "executedBy": "agent", "yaml": ONE_GATE}
    assert waiting.items() >= live.items()

    reply = await lite.resume(run, approved=True, respondedBy="ann")

    assert reply.body == {"success": True, "executionId": run, "message": "Workflow resume scheduled"}
    done = await lite.execution(run)
    assert (done["status"], done["outcome"]) == ("completed", "succeeded")
    assert output_of(done, "gate")["respondedBy"] == "bob"
    assert (await lite.resume(run)).status == 409
    bare = await lite.call("GET", f"/api/workflows/executions/{run}?includeOutput=false")
    assert output_of(bare.body, "gate") is None


async def test_each_refusal_has_its_status_and_the_one_error_body(lite):
    lite.write_workflows(off=workflow("- {name: a, type: console}", "enabled: false"))
    await lite.start(ONE_GATE)
    run = f"/api/workflows/executions/{await lite.run()}"
    for status, method, path, body, key, says in [
        (404, "POST", "/api/workflows/workflow/tset/run", {"inputs": {}}, "bob", "did you mean `test`"),
        (400, "POST", "/api/workflows/workflow/off/run", {"inputs": {}}, "bob", "enabled: true"),
        (400, "POST", RUN, {}, "bob", "`inputs`"),
        (400, "POST", RUN, {"inputs": {"n": "1"}}, "bob", "`n`"),
        (400, "POST", f"{run}/resume", {}, "bob", "`input`"),
        (403, "POST", f"{run}/resume", {"input": {"approved": True}}, "cat", ""),
        (405, "GET", f"{run}/resume", None, "bob", "/openapi.json"),
        (404, "GET", f"{run}x", None, "bob", ""),
        (404, "POST", f"{run}x/resume", {"input": {}}, "bob", ""),
        (404, "POST", f"{run}x/cancel", None, "bob", ""),
        (404, "GET", "/api/workflows/workflow/none/executions", None, "bob", "`none`"),
        (400, "GET", f"{LIST}?size=101", None, "bob", "`size`"),
        (400, "GET", f"{LIST}?page=0", None, "bob", "`page`"),
        (400, "GET", f"{LIST}?statuses=done", None, "bob", "completed"),
    ]:
        answer = await lite.call(method, path, body, key=key)
        assert (answer.status, answer.body["statusCode"]) == (status, status), path
        assert answer.body.keys() == {"statusCode", "error", "message"}
        assert says in answer.body["message"]
    assert (await lite.call("GET", run)).body["status"] == "waiting_for_input"


async def test_cancelling_takes_the_starting_key_or_operate_and_leaves_a_finished_run_alone(lite):
    await lite.start(ONE_GATE)
    own, others, finished = await lite.run(), await lite.run(key="ann"), await lite.run()
    await lite.resume(finished)

    async def cancel(run, key):
        answer = await lite.call("POST", f"/api/workflows/executions/{run}/cancel", key=key)
        return answer.status, (await lite.execution(run))["outcome"]

    assert await cancel(others, "agent") == (403, None)
    assert await cancel(others, "bob") == await cancel(own, "agent") == (200, "cancelled")
    assert await cancel(finished, "agent") == (200, "succeeded")
    assert (await lite.resume(own)).status == 409


async def test_a_resume_that_names_no_request_answers_only_the_first(lite):
    await lite.start(TWO_GATES)
    run = await lite.run()
    first = (await lite.execution(run))["requestId"]
    assert (await lite.resume(run)).status == 200

    assert (await lite.resume(run)).status == 409
    assert (await lite.resume(run, extra={"requestId": first})).status == 409
    step = (await lite.execution(run))["stepExecutions"][-1]["id"]
    assert (await lite.resume(run, extra={"stepExecutionId": step})).status == 200


async def test_whoever_a_run_is_for_cannot_approve_it_and_no_name_is_dropped(lite):
    await lite.start(ONE_GATE)
    for extra in ({"onBehalfOf": "bob"}, {"on_behalf_of": ["slack:U0BOB"]}, {"metadata": {"on_behalf_of": "bob"}}):
        assert (await lite.resume(await lite.run(extra=extra))).status == 403
    for names in ([*"abcdefghijklmnopqrst", "bob"], {"name": "bob"}):
        assert (await lite.call("POST", RUN, {"inputs": {}, "metadata": {"on_behalf_of": names}})).status == 400


async def test_simultaneous_repeats_of_an_idempotency_key_start_one_run(rig):
    await rig.start(ONE_GATE)

    def start(n=1, key="agent"):
        return rig.call("POST", RUN, {"inputs": {"n": n}}, key=key, headers={"Idempotency-Key": "once"})

    answers = await asyncio.gather(*(start() for _ in range(12)))

    assert len({answer.body["workflowExecutionId"] for answer in answers}) == 1
    assert (await start(n=2)).status == 409
    assert (await start(key="ann")).body != answers[0].body
    assert (await rig.call("GET", LIST, key="monitor")).body["total"] == 2


async def test_lists_are_paged_newest_first_and_filtered(rig):
    await rig.start(ONE_GATE)
    old, middle, new = await rig.run(), await rig.run(key="ann"), await rig.run()
    await rig.resume(old)

    async def listed(path):
        page = (await rig.call("GET", path, key="monitor")).body
        return [each["id"] for each in page["results"]], page["total"]

    assert await listed(f"{LIST}?size=2") == ([new, middle], 3)
    assert await listed(f"{LIST}?size=2&page=2") == ([old], 3)
    assert await listed(f"{LIST}?page=9") == ([], 3)
    assert await listed(f"{LIST}?statuses=completed&statuses=failed") == ([old], 1)
    assert await listed(f"{LIST}?executedBy=ann") == ([middle], 1)
    assert await listed("/api/workflows?size=1&page=2") == (["test"], 2)


async def test_the_kibana_client_works_unchanged(lite):
    await lite.start(ONE_GATE)

    def use():
        with Kibana(lite.url, api_key=lite.key("agent")) as agent, Kibana(lite.url, api_key=lite.key("bob")) as bob:
            api = agent.workflows
            assert api.get_all(enabled=[True], query="Test")["total"] == 1
            assert api.get(id="test")["yaml"] == ONE_GATE
            kept, dropped = (api.run(id="test", inputs={"n": n})["workflowExecutionId"] for n in (1, 2))
            assert bob.workflows.resume_execution(execution_id=kept, input={"approved": True})["success"]
            api.cancel_execution(execution_id=dropped)
            assert api.get_execution(execution_id=kept, include_output=True)["status"] == "completed"
            found = api.get_executions(workflow_id="test", statuses=["cancelled", "failed"], omit_step_runs=True)
            assert [each["id"] for each in found["results"]] == [dropped]
            with pytest.raises(NotFoundError):
                api.get_execution(execution_id="none")

    await asyncio.to_thread(use)
