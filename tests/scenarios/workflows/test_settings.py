"""A run's deadline, concurrency groups and schedules."""

from datetime import datetime

import pytest

from nodgate_engine.workflow.definition import Schedule
from tests.scenarios.workflows.kit import HOUR
from tests.support.flows import GATE, flow, post, written

WAITING = "waiting_for_input"


def grouped(keys):
    return flow(GATE, post("act"), top=f'settings: {{concurrency: {{key: "{{{{ inputs.host }}}}", {keys}}}}}')


async def statuses(rig, runs):
    return [(await rig.settled(run))["status"] for run in runs]


async def test_the_runs_deadline_closes_its_request_and_is_not_caught(lite):
    await lite.start(flow(GATE, post("act"), top="settings: {timeout: 1h, on-failure: {continue: true}}"))
    run = await lite.run()
    await lite.pass_time(HOUR)

    assert (await statuses(lite, [run]), (await lite.resume(run)).status, written(lite)) == (["timed_out"], 409, [])


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [("drop", [WAITING, "skipped"]), ("cancel-in-progress", ["cancelled", WAITING]), ("queue", [WAITING, "queued"])],
)
async def test_a_second_run_of_a_group_follows_the_strategy(rig, strategy, expected):
    await rig.start(grouped(f"strategy: {strategy}"))
    runs = [await rig.run(host=host) for host in "aab"]

    assert await statuses(rig, runs) == [*expected, WAITING]


async def test_a_queue_admits_in_order_across_a_restart_and_skips_overflow_and_expiry(rig):
    await rig.start(grouped("strategy: queue, queue-size: 2, queue-ttl: 1h"))
    runs = [await rig.run(host="a") for _ in range(4)]
    await rig.start()
    await rig.answer(runs[0])
    assert await statuses(rig, runs) == ["completed", WAITING, "queued", "skipped"]

    await rig.pass_time(HOUR)
    assert await statuses(rig, runs) == ["completed", WAITING, "skipped", "skipped"]


@pytest.mark.parametrize("form", ["every: 1d", "rrule: {freq: DAILY, dtstart: '%s'}"])
async def test_a_restart_does_not_move_a_schedule_and_missed_times_give_one_run(rig, form):
    form = form.replace("%s", datetime.fromtimestamp(rig.clock() - 60).astimezone().isoformat())
    await rig.start(flow(post("act")).replace("type: manual", f"type: scheduled, with: {{{form}}}"))
    await rig.pass_time(23 * HOUR)
    await rig.start()
    assert written(rig) == []
    await rig.pass_time(HOUR)
    assert written(rig) == ["/act"]

    await rig.stop()
    rig.clock.ahead += 100 * HOUR
    await rig.start()
    await rig.settle()
    assert written(rig) == ["/act", "/act"]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"freq": "DAILY", "byhour": [18, 9], "byminute": [30]}, "2026-03-28T18:30Z"),
        ({"freq": "DAILY", "byhour": [9], "tzid": "Europe/Berlin"}, "2026-03-29T07:00Z"),
        ({"freq": "WEEKLY", "byweekday": ["TU"]}, "2026-03-31T00:00Z"),
        ({"freq": "MONTHLY", "bymonthday": [-1]}, "2026-03-31T00:00Z"),
        ({"freq": "DAILY", "dtstart": "2026-05-01T12:00Z", "byhour": [9]}, "2026-05-02T09:00Z"),
    ],
)
def test_a_recurrence_gives_the_next_time_in_its_zone(rule, expected):
    now = datetime.fromisoformat("2026-03-28T12:00Z").timestamp()

    assert (
        Schedule.model_validate({"rrule": rule}).next_after(now, None) == datetime.fromisoformat(expected).timestamp()
    )
