"""The order saga between a rig and a shop, and the operator's side of the API."""

from pathlib import Path

SAGA = (Path(__file__).parent / "order-fulfilment.yaml").read_text(encoding="utf-8")
# No test may depend on a charge being answered within two real seconds.
SAGA = SAGA.replace("timeout: 2s", "timeout: 20s")
FULFILLED = ["reserve", "charge", "ship"]
UNWOUND = ["reserve", "charge", "refund", "release"]


def undo(name, extra=""):
    return f"compensate: {{with: {{method: POST, path: /undo-{name}}}, {extra}}}"


def reconcile(path="/status", extra="retry: {max-attempts: 1}"):
    return (
        f"reconcile: {{with: {{path: '{path}'}}, succeeded-when: 'response.data.state: done', "
        f"failed-when: 'response.data.state: failed', absent-when: 'response.status: 404', {extra}}}"
    )


async def open_shop(rig, shop, source=SAGA, **config):
    connectors = {
        "inventory": {"type": "http", "url": shop.base_url, "idempotent": True},
        "payments": {"type": "http", "url": shop.base_url, "requires_policy": "payments"},
        "shipping": {"type": "http", "url": shop.base_url},
        "wecom-http": {"type": "wecom-webhook", "url": rig.wecom.webhook_url()},
    }
    policies = {"payments": {"approvers": ["ann", "bob"], "notify": ["slack:C0OPS"]}}
    await rig.start(source, connectors=connectors, policies=policies, **config)


async def ask(rig, shop, order="A1"):
    shop.add_order(order, 4200)
    run = await rig.run(order=order)
    await rest(rig)
    return run


async def approve(rig, run):
    request = (await rig.execution(run))["requestId"]
    assert (await rig.resume(run, extra={"requestId": request})).status == 200


async def fulfil(rig, shop, order="A1"):
    run = await ask(rig, shop, order)
    await approve(rig, run)
    return await rested(rig, run)


async def rest(rig, horizon=400):
    """Skip every backoff that ends within the horizon, until nothing more happens."""
    await rig.settle(horizon)


async def rested(rig, run, horizon=400):
    await rest(rig, horizon)
    return await rig.execution(run)


async def outcome_of(rig, source, **inputs):
    await rig.start(source)
    return await rested(rig, await rig.run(**inputs))


async def open_cases(rig, run=None):
    answer = await rig.call("GET", "/api/cases" + (f"?executionId={run}" if run else ""), key="bob")
    assert answer.status == 200, answer.body
    return answer.body["results"]


async def the_case(rig):
    await rest(rig)
    (case,) = await open_cases(rig)
    return case


async def give(rig, case, command, person="bob", headers=None, **body):
    path = f"/api/cases/{case['id']}/commands"
    return await rig.call("POST", path, {"command": command} | body, key=person, headers=headers)


async def obeyed(rig, case, command, person="bob", **body):
    """The run, once the command has had its whole effect."""
    answer = await give(rig, case, command, person, **body)
    assert answer.status == 200, answer.body
    return await rested(rig, case["executionId"])


async def cancel(rig, run):
    answer = await rig.call("POST", f"/api/workflows/executions/{run}/cancel", {})
    assert answer.status == 200, answer.body


async def crash(rig):
    """Restart as if the process had died: what is in the air is never recorded."""
    for _, task in list(rig.engine.worker._running.values()):
        task.cancel()
    await rig.stop()
    rig.clock.ahead += 61  # past the dead worker's leases, while no send can be overtaken by the leap
    await rig.start()
