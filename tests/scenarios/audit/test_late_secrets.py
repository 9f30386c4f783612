"""A secret that a run holds all the same is masked in the API and in alerts."""

import json

from tests.scenarios.audit.test_masking import EDITABLE, GUARDED, SECRET
from tests.scenarios.direct.kit import ask, decide
from tests.scenarios.failures.kit import the_case
from tests.scenarios.workflows.kit import step
from tests.support.flows import GATE, flow


async def test_the_api_masks_a_value_that_became_a_secret(rig):
    rig.other.answer("/act", (500, {"echo": SECRET}, {}))
    await rig.start(EDITABLE)
    run, waiting = [await rig.run(memo=f"use {SECRET}") for _ in range(2)]
    await rig.answer(run)
    await rig.start(**GUARDED)
    case, runs = await the_case(rig), "/api/workflows/executions"

    for path in (f"{runs}/{waiting}?includeInput=true", f"{runs}/{run}", f"/api/cases/{case['id']}"):
        said = str((await rig.call("GET", path, key="bob")).body)
        assert (SECRET in said, "[redacted]" in said) == (False, True), path


async def test_only_its_caller_gets_back_the_action_that_it_is_to_carry_out(lite):
    await lite.start()
    action = {"name": "refund", "arguments": {"memo": SECRET}}
    path = f"/api/approvals/{(await ask(lite, action=action)).body['id']}"
    await lite.start(**GUARDED)

    own, other = [(await lite.call("GET", path, key=key)).body["action"] for key in ("agent", "monitor")]

    assert (own, other["arguments"]) == (action, {"memo": "[redacted]"})


async def test_an_alert_masks_a_secret_in_what_went_wrong(rig):
    await rig.start(cases={"notify": ["slack:C0OPS"]}, **GUARDED)
    asked = (await ask(rig)).body
    await decide(rig)
    path = f"/api/approvals/{asked['id']}"
    assert (await rig.call("POST", f"{path}/claim", {"action": asked["action"]})).status == 200

    await rig.call("POST", f"{path}/outcome", {"outcome": "unknown", "reason": f"curl -u {SECRET} hung"})

    await the_case(rig)
    said = str([(each.blocks, each.text) for each in rig.slack.messages("C0OPS")])
    assert (SECRET in said, "[redacted]" in said) == (False, True)


async def test_escaping_for_wecom_does_not_disguise_a_secret(lite):
    secret, memo = "Zq7_hunter2*9f[K3]x", "{{ inputs.memo | remove: '~' }}"
    params = {"method": "POST", "body": {"msgtype": "markdown", "markdown": {"content": memo}}}
    tell = step("tell", "http", "connector-id: group", f"with: {json.dumps(params)}")
    await lite.start(flow(GATE, tell), connectors={"other": {"headers": {"Authorization": secret}}})

    execution = await lite.settled(await lite.run(memo=f"{secret[:4]}~{secret[4:]}"))

    assert (execution["outcome"], lite.slack.messages("C0OPS")) == ("failed", [])
