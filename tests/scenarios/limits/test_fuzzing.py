"""A fixed slice of `make fuzz`: the same targets and changes, without the guidance of coverage."""

import asyncio

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from fuzz.mutating import mutate
from fuzz.targets import TARGETS
from fuzz.watch import Watch


@pytest.mark.parametrize("name", TARGETS)
async def test_a_changed_input_is_refused_or_understood_and_never_an_error(lite, name):
    target, loop = TARGETS[name](), asyncio.get_running_loop()
    with Watch() as watch:
        seeds = await target.prepare(lite)

        @settings(max_examples=12, derandomize=True, deadline=None, database=None, phases=[Phase.generate])
        @given(st.sampled_from(seeds), st.randoms(use_true_random=True))
        def survives(seed, random):
            asyncio.run_coroutine_threadsafe(target.feed(mutate(seed, random)), loop).result()
            watch.check()

        await asyncio.to_thread(survives)


async def test_a_slack_event_from_no_possible_user_is_refused_before_it_is_acknowledged(lite):
    await lite.start()
    for user in ([], "ann:x"):
        event = {"type": "app_home_opened", "user": user}
        reply = await lite.slack.send({"type": "event_callback", "team_id": lite.slack.team_id, "event": event})

        assert reply.status == 400
