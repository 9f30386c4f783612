"""Cancels a run at someone's word, and says what came of that."""

from typing import Literal, NamedTuple

from nodgate_engine.people import Actor
from nodgate_engine.runs.advance import cancel_run
from nodgate_engine.runs.context import EngineConfig
from nodgate_engine.runs.records import Run
from nodgate_engine.store import Tx

CancelResult = Literal[
    "cancelled",
    "stopping",  # it waits for a call that is under way, or compensates
    "already-ending",
    "already-finished",
]


class Cancellation(NamedTuple):
    result: CancelResult
    run: Run
    """As it stands afterwards."""


def cancel(tx: Tx, config: EngineConfig, run: Run, actor: Actor) -> Cancellation:
    """Call with the run locked."""
    if run.finished_at is not None:
        return Cancellation("already-finished", run)
    if run.checkpoint.ending:
        return Cancellation("already-ending", run)
    cancel_run(tx, config, run, actor)
    return Cancellation("stopping" if run.finished_at is None else "cancelled", run)
