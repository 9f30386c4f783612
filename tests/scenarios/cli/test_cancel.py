"""Cancelling says what came of it, by every route."""

import json

from tests.scenarios.cli.terminal import nodgate
from tests.scenarios.console.kit import signed_in
from tests.scenarios.inbox.kit import started_by, with_expenses
from tests.support.flows import GATED_WRITE
from tests.support.receiver import HANG
from tests.support.rig import eventually


async def test_each_run_is_told_apart_and_a_refusal_stops_none_of_the_others(lite):
    await lite.start(GATED_WRITE)
    finished, waiting = await lite.run(), await lite.run()
    await lite.answer(finished)

    result = await nodgate(lite, "cancel", "run_0", finished, waiting)

    assert (result.exit_code, result.stderr) == (1, "run_0: there is no execution run_0\n")
    assert result.stdout.splitlines() == [
        f"{finished}: It has already finished as succeeded, so nothing was cancelled",
        f"{waiting}: Cancelled",
    ]


async def test_a_run_with_a_write_in_the_air_is_not_called_cancelled(lite):
    lite.other.answer("/act", HANG)
    run = await (await lite.start(GATED_WRITE)).run()
    await lite.resume(run)
    await eventually(lambda: lite.other.writes)

    results = [json.loads((await nodgate(lite, "cancel", run, "--json")).stdout) for _ in range(2)]
    assert [each["result"] for (each,) in results] == ["stopping", "already-ending"]


async def test_without_a_key_the_one_that_started_the_run_is_found_in_the_file(lite):
    await lite.start(GATED_WRITE, api_keys={"second": {"key": lite.key("second"), "scopes": ["run"]}})
    run = await lite.run(key="second")
    lite.write_config(server={"port": int(lite.url.rpartition(":")[2])})

    result = await nodgate(lite, "cancel", run, key=None, NODGATE_URL=None)
    assert (result.exit_code, (await lite.execution(run))["outcome"]) == (0, "cancelled")


async def test_a_person_who_withdraws_too_late_is_told_that_it_has_finished(lite):
    cat = await signed_in(await with_expenses(lite), "cat")
    run = await started_by(cat)
    await lite.answer(run)
    await cat.post(f"/started/{run}/withdraw")
    assert "It has already finished" in (await cat.get(f"/started/{run}")).words
