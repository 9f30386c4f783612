"""One word for what has become of a call, or of a step."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, get_args

from nodgate_engine.operations.progress import Progress

Mark = Literal[
    "undo-failed",
    "undo-unknown",
    "doubt",
    "failed",
    "timed_out",
    "stands",
    "paused",
    "retrying",
    "undoing",
    "awaited",
    "unclaimed",
    "waiting_for_input",
    "waiting_for_child",
    "waiting",
    "running",
    "rejected",
    "expired",
    "skipped",
    "undone",
    "not-sent",
    "withheld",
    "cancelled",
    "completed",
    "approved",
    "unreached",
]
"""Those that most need a look come first."""
MARKS: tuple[Mark, ...] = get_args(Mark)
STANDING: tuple[Mark, ...] = ("undo-failed", "stands")
UNCERTAIN: tuple[Mark, ...] = ("undo-unknown", "doubt")

_RANKS = {mark: rank for rank, mark in enumerate(MARKS)}


class Circumstances(NamedTuple):
    """What a mark depends on that is the same for every call of one step."""

    is_child: bool
    by_caller: bool
    irreversible: bool
    """Its compensation is only a notice."""
    is_unwanted: bool
    """It is a write, and the run has gone wrong."""
    is_paused: bool


def worst(marks: Iterable[Mark]) -> Mark:
    return min(marks, key=_RANKS.__getitem__)


def of_call(call: Progress, undo: Progress | None, step: Circumstances) -> Mark:
    if call.is_in_doubt:
        if call.state != "accepted":
            return "doubt"
        return "waiting_for_child" if step.is_child else "awaited"
    if undo and (mark := _of_undo(undo, step)):
        return mark
    if call.state == "succeeded":
        return "stands" if step.is_unwanted else "completed"
    if call.state == "pending" and step.is_paused:
        return "paused"
    if call.state == "pending" and step.by_caller:
        return "unclaimed"
    if call.state == "pending" and call.tries.get("retry_until"):
        return "retrying"
    if call.state in ("pending", "sending"):
        return "running"
    return call.state if call.state in ("failed", "skipped") else "not-sent"


def _of_undo(undo: Progress, step: Circumstances) -> Mark | None:
    """None unless it has been tried."""
    if undo.state in ("unknown", "skipped", "pending") and undo.is_in_doubt:
        return "undo-unknown"
    if undo.state in ("registered", "cancelled", "skipped"):
        return None
    if step.irreversible:
        return "stands"
    if undo.state == "succeeded":
        return "undone"
    return "undo-failed" if undo.state == "failed" else "undoing"
