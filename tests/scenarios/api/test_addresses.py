"""The gateway under a path prefix, and the links that it gives out."""

import pytest

from tests.support.flows import flow
from tests.support.rig import output_of


@pytest.mark.parametrize("prefix", ["/tools/gate", "/审批"])
async def test_a_proxy_may_strip_the_prefix_or_keep_it(lite, prefix):
    public = f"https://gate.example{prefix}"
    await lite.start(server={"public_url": f"{public}/"})
    root = lite.url
    for index, base in enumerate((root, root + prefix)):
        lite.point_at(base)
        run = await lite.run("report")
        await lite.slack.tap("U0ANN", await lite.slack_card(index=index), "approve")

        assert (await lite.finished(run))["url"] == f"{public}/console/runs/{run}"
        assert (await lite.call("GET", "/openapi.json")).body["servers"] == [{"url": public}]
        assert (await lite.call("GET", "/api/workflows", key=None)).status == 401
        async with lite.http.get(f"{base}/console/runs/{run}", allow_redirects=False) as page:
            assert "Content-Security-Policy" in page.headers


async def test_a_workflows_links_lead_to_the_console_and_hold_no_token(lite):
    links = '["{{ execution.url }}", "{{ context.hitl.externalFormLink }}", "{{ context.hitl.externalQueryLink }}&a=1"]'
    await lite.start(flow(f"- {{name: say, type: data.set, with: {{links: {links}}}}}"))
    run = await lite.run()
    page = f"{lite.url}/console/runs/{run}"
    assert output_of(await lite.finished(run), "say")["links"] == [page, page, f"{page}?from=link&a=1"]
