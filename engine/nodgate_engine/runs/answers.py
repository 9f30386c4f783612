"""What the gates' answers make of a run: its outcome, and which of its writes a no takes back."""

from collections.abc import Sequence
from typing import get_args

from nodgate_engine.errors import StepError
from nodgate_engine.runs.checkpoint import Checkpoint, Decline, Ending, GateVerdict, Grant, LoopAnswer
from nodgate_engine.workflow.definition import Definition

_BEST_FIRST = get_args(GateVerdict)


def note_iteration(definition: Definition, state: Checkpoint, path: tuple[str | int, ...]) -> None:
    """Call as an iteration ends, however it does. Nothing is changed in place, as a rehearsal shares the values."""
    grant = _deciding(definition, [each for each in state.grants if each.path == path])
    if grant is None:
        return
    at, loop = _position(state, grant), str(path[0])
    earlier = [state.last_loop.verdict] if state.last_loop and state.last_loop.loop == loop else []
    state.last_loop = LoopAnswer(loop=loop, verdict=min([grant.verdict, *earlier], key=_BEST_FIRST.index), at=at)
    if grant.verdict != "approved":
        state.declines += (Decline(begins=state.iterations.get(str(path[-2]), at), at=at, ends=state.positions),)


def ending(definition: Definition, state: Checkpoint) -> Ending:
    """For a run that has reached its end. Its last gate decides, and a loop's gates count as one."""
    grant, loop = _deciding(definition, [each for each in state.grants if not each.path]), state.last_loop
    verdict, at = (grant.verdict, _position(state, grant)) if grant else ("approved", 0)
    if verdict != "approved":
        state.declines += (Decline(begins=0, at=at, ends=state.positions),)
    elif loop and (loop.at > at or (grant and not definition.gate(grant.step).is_approval)):
        verdict = loop.verdict
    if verdict != "approved":
        return Ending(status="completed", outcome=verdict)
    if state.skipped:
        names = ", ".join(f"`{name}`" for name in dict.fromkeys(state.skipped))
        error = StepError("StepSkipped", f"the run went on to its end, but an admin skipped {names}").error
        return Ending(status="completed", outcome="failed", error=error, compensate=False)
    return Ending(status="completed", outcome="succeeded", compensate=False)


def is_answer_to_a_no(state: Checkpoint, position: int) -> bool:
    return any(each.at < position <= each.ends for each in state.declines)


def first_no(state: Checkpoint) -> int | None:
    """The position of the earliest gate that was not approved, of those whose scope the run is still in."""
    return min((_position(state, each) for each in state.grants if each.verdict != "approved"), default=None)


def was_declined(state: Checkpoint, position: int) -> bool:
    return any(each.begins < position < each.at for each in state.declines)


def _deciding(definition: Definition, grants: Sequence[Grant]) -> Grant | None:
    """The last, except that filling in a form does not make up for a no."""
    approvals = [each for each in grants if definition.gate(each.step).is_approval]
    if approvals and approvals[-1].verdict != "approved":
        return approvals[-1]
    return grants[-1] if grants else None


def _position(state: Checkpoint, grant: Grant) -> int:
    """A gate that could not ask has none of its own, and stands for all that was done."""
    return int(grant.step_run.rpartition("-")[2]) if grant.step_run else state.positions
