from xml.etree import ElementTree

import pytest

from benchmarks import chart, cloning, report, targets, waiting
from benchmarks.contender import Contender
from benchmarks.contenders.nodgate import ON_POSTGRES, ON_SQLITE
from benchmarks.driver import Round
from benchmarks.race import interleave
from benchmarks.stage import Plan, staged
from benchmarks.targets import Results
from benchmarks.waiting import Idle, Waiting


async def test_the_benchmark_takes_nodgate_through_whole_cycles_and_approves_a_clone(tmp_path):
    plan = Plan(rounds=1, cycles=4, in_flight=2, idle_cycles=1, folder=tmp_path)
    async with staged(plan) as stage, stage.installed(ON_SQLITE) as installed, stage.driving(installed) as driver:
        original = await driver.leave_one_waiting()
        (rounds,) = await interleave({"nodgate": driver}, plan)
        clones = cloning.clone(installed.site, original.run_id, 3, 60)
        await waiting.approve_clone(stage, driver.server, clones[1], original)

    assert len(original.writes) == 1
    assert "| nodgate, SQLite |" in report.markdown(Results(plan, {ON_SQLITE: rounds}), "chart.svg")
    assert "nodgate, SQLite" in ElementTree.fromstring(chart.svg({ON_SQLITE: rounds})).itertext()


def test_nodgate_is_judged_against_the_best_peer_and_never_the_ceiling():
    def other(kind, on_postgres=False):
        return Contender(kind, ON_SQLITE.prepare, "", (), kind, on_postgres)

    race = {
        ON_SQLITE: [Round(300, 1, 90, 4, 0)],
        ON_POSTGRES: [Round(120, 1, 301, 6, 0)],
        other("peer"): [Round(101, 1, 1, 5, 0)],
        other("peer", on_postgres=True): [Round(60, 1, 1, 9, 0)],
        other("ceiling"): [Round(900, 1, 1, 1, 0)],
    }

    verdicts = [(row.meets_must, row.meets_aim) for row in targets.rows(Results(Plan(), race))]

    missed, must, both, skipped = (False, False), (True, False), (True, True), (None, None)
    assert verdicts == [missed, must, must, missed, both, missed, skipped, skipped, skipped]


@pytest.mark.parametrize(
    ("count", "ready", "verdict"),
    [(300, 2, (None, None)), (10**5, 2, (True, None)), (10**5, 4, (False, False)), (10**6, 2, (True, True))],
)
def test_few_waiting_runs_prove_nothing_about_many(count, ready, verdict):
    results = Results(Plan(waiting=count), waiting=Waiting(Idle(100, 0, 2), Idle(101, 0, ready), {}))

    (row,) = [row for row in targets.rows(results) if "waiting runs" in row.measure]

    assert (row.meets_must, row.meets_aim) == verdict
