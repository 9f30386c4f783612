import asyncio


async def test_the_limit_on_open_runs_holds_for_simultaneous_calls(rig):
    await rig.start(limits={"open_requests_per_key": 3})
    calls = [rig.call("POST", "/api/workflows/workflow/report/run", {"inputs": {}}) for _ in range(20)]

    assert sorted(answer.status for answer in await asyncio.gather(*calls)) == [200] * 3 + [429] * 17
