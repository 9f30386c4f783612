"""Elastic's published workflows that have only portable steps, with every address turned to the stand-in."""

import re

import pytest

from tests.support import needs

_ADDRESS = re.compile(r"https?://[\w.<>-]+|__(?:ES|KIBANA)_URL__")
PENDING = {"hits": {"hits": [{"_id": "7", "_source": {"case_id": "c1"}}]}}


@pytest.mark.parametrize(
    ("name", "inputs", "calls", "first"),
    [
        ("ip-reputation-check", {"ip_address": "192.0.2.1"}, 2, "/api/v2/check?ipAddress=192.0.2.1&"),
        ("manually-run-rules", {"ruleids": ["a", "b"]}, 2, "/"),
        ("post-to-slack-blocks", {}, 1, "/api/chat.postMessage"),
        ("servicenow-create-record", {}, 1, "/api/now/table/incident"),
        ("url-threat-scan", {"target_url": "page"}, 3, "/api/v1/scan/"),
        ("approval-monitor", {}, 6, "/approval-requests/_search"),
    ],
)
async def test_a_portable_sample_runs_to_its_end(lite, name, inputs, calls, first):
    other = lite.other
    source = _ADDRESS.sub(other.url, needs.published_sample(f"elastic/{name}.yaml").read_text(encoding="utf-8"))
    if name in ("servicenow-create-record", "approval-monitor"):  # they write with no gate and no connector
        source = re.sub(r"(?m)^( +)type: http$", r"\g<0>\n\1connector-id: other", source)
    other.answer("/approval-requests/_search", PENDING)
    other.answer("/s/__KIBANA_SPACE__/api/cases/c1/comments/_find", {"comments": [{"comment": "APPROVED"}]})
    await lite.start(
        source.replace("REPLACE_WITH_CONNECTOR_ID", "other"), allowed_hosts=[other.url.removeprefix("http://")]
    )
    run = await lite.run(**inputs)
    await lite.pass_time(31)

    execution = await lite.execution(run)
    assert {step["status"] for step in execution["stepExecutions"]} == {"completed"}, execution["error"]
    assert (execution["outcome"], len(other.received)) == ("succeeded", calls)
    assert other.received[0].path.startswith(first)
