import gzip
import sys

import pytest

from tests.scenarios.limits import excess


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can cap another process's memory")
async def test_each_limit_is_named_in_its_refusal_by_a_gateway_under_a_memory_cap(lite):
    async with excess.gateway(lite):
        for name, (_, limit) in excess.FILES.items():
            refusal = await lite.call("POST", f"/api/workflows/workflow/{name}/run", {"inputs": {}})
            assert limit in refusal.body["message"], name
        for name, (provoke, limit) in excess.CALLS.items():
            assert limit in await provoke(lite), name

        run = await lite.run("report")
        await lite.slack.tap("U0ANN", await lite.slack_card(index=2), "approve")
        await lite.wecom.until(lite.wecom.group, timeout=20)
        assert (await lite.execution(run))["error"] is None


async def test_no_body_is_unpacked_however_small(lite):
    await lite.start()
    body, headers = gzip.compress(b'{"inputs": {}}'), {"Content-Encoding": "gzip"}
    refusal = await lite.call("POST", "/api/workflows/workflow/report/run", data=body, headers=headers)

    assert (refusal.status, "compressed" in refusal.body["message"]) == (400, True)
