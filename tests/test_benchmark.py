from benchmarks import contenders, report
from benchmarks.race import Plan, race


async def test_the_benchmark_takes_nodgate_through_whole_cycles(tmp_path):
    plan = Plan(rounds=1, cycles=4, in_flight=2, idle_cycles=1, folder=tmp_path)

    results = await race(contenders.load(["nodgate"], None), plan)

    assert "| nodgate, SQLite |" in report.markdown(results, plan)
