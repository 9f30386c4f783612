from urllib.parse import quote

from nodgate_bot.api.app import ROUTES
from tests.support.flows import GATED_WRITE, written


async def test_get_never_decides_anything(rig):
    await rig.start(GATED_WRITE)
    run = await rig.run()
    token = (await rig.slack_card()).buttons["approve"]["value"]
    request = (await rig.settled(run))["requestId"]
    before = await rig.audit()
    paths = {route.path.replace("{id}", subject) for route in ROUTES for subject in (run, request, "test")}

    for path in (*paths, "/slack/events", "/wecom/callback"):
        for method in ("GET", "HEAD"):
            url = f"{rig.url}{path}?approved=true&token={quote(token)}"
            headers = {"Authorization": f"Bearer {rig.key('ann')}"}
            async with rig.http.request(method, url, headers=headers) as response:
                assert response.status < 500

    assert ((await rig.settled(run))["status"], written(rig)) == ("waiting_for_input", [])
    assert [entry for entry in await rig.audit() if entry["kind"] != "caller.refused"] == before
