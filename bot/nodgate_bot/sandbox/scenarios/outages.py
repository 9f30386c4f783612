"""An outage that never ends is retried for a day. Those tries are left out where no check could tell."""

from collections.abc import Sequence

from nodgate_bot.sandbox.replies import Received
from nodgate_bot.sandbox.scenarios.format import Earlier, Scenario
from nodgate_engine.calls import platform_of_app
from nodgate_engine.records import Operation, RunSnapshot

_LATELY = 3700.0
"""Longer than any wait between two tries."""


def hopeless(
    story: Scenario | Earlier, snapshot: RunSnapshot, received: Sequence[Received], now: float
) -> list[Operation]:
    """The calls that wait out an outage, if each further try would go as the last one did."""
    lately = [each for each in received if each.at > now - _LATELY]
    expects = [story.expect, *(answer.expect for answer in story.answers if answer.expect)]
    counts_writes = any(expect.writes is not None for expect in expects)
    if any(each.reply_may_change or (counts_writes and each.is_write and each.fault != "down") for each in lately):
        return []
    return [
        each
        for detail in snapshot.runs
        for each in detail.operations
        if each.state == "pending" and each.tries.retry_until is not None and _follows_the_script(each)
    ]


def _follows_the_script(operation: Operation) -> bool:
    """A chat platform's simulator recovers by itself."""
    return not operation.plan.part and not platform_of_app(operation.plan.call.connector)
