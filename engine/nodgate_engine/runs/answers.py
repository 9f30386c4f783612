"""What the gates' answers make of a run: its outcome, and which of its writes a no takes back."""

from collections.abc import Sequence
from typing import get_args

from nodgate_engine.errors import StepError
from nodgate_engine.runs.checkpoint import Checkpoint, Decline, Ending, GateVerdict, Grant, LoopAnswer
from nodgate_engine.workflow.definition import Definition

_BEST_FIRST = get_args(GateVerdict)


def note_iteration(definition: Definition, checkpoint: Checkpoint, path: tuple[str | int, ...]) -> None:
    """Note the answer of an iteration's gates as it ends, however it does.

    Values are replaced and never changed in place, as a preview shares them with the real run.
    """
    grant = _deciding_grant(definition, [each for each in checkpoint.grants if each.path == path])
    if grant is None:
        return
    at = _gate_position(checkpoint, grant)
    outermost_loop = str(path[0])
    verdicts = [grant.verdict]
    if checkpoint.last_loop and checkpoint.last_loop.loop == outermost_loop:
        verdicts.append(checkpoint.last_loop.verdict)
    checkpoint.last_loop = LoopAnswer(loop=outermost_loop, verdict=min(verdicts, key=_BEST_FIRST.index), at=at)
    if grant.verdict != "approved":
        begins = checkpoint.iterations.get(str(path[-2]), at)
        checkpoint.declines += (Decline(begins=begins, at=at, ends=checkpoint.positions),)


def ending(definition: Definition, checkpoint: Checkpoint) -> Ending:
    """How a run that has reached its last step ends. Its last gate decides, and a loop's gates count as one."""
    grant = _deciding_grant(definition, [each for each in checkpoint.grants if not each.path])
    at = _gate_position(checkpoint, grant) if grant else 0
    if grant and grant.verdict != "approved":
        checkpoint.declines += (Decline(begins=0, at=at, ends=checkpoint.positions),)
        return Ending(status="completed", outcome=grant.verdict)

    loop = checkpoint.last_loop
    is_only_a_form = grant is not None and not definition.gate(grant.step).is_approval
    if loop and loop.verdict != "approved" and (loop.at > at or is_only_a_form):
        return Ending(status="completed", outcome=loop.verdict)
    if checkpoint.skipped:
        names = ", ".join(f"`{name}`" for name in dict.fromkeys(checkpoint.skipped))
        error = StepError("StepSkipped", f"the run went on to its end, but an admin skipped {names}").error
        return Ending(status="completed", outcome="failed", error=error, compensate=False)
    return Ending(status="completed", outcome="succeeded", compensate=False)


def is_answer_to_a_no(checkpoint: Checkpoint, position: int) -> bool:
    """Whether the step at this position ran because a gate was declined."""
    return any(each.at < position <= each.ends for each in checkpoint.declines)


def was_declined(checkpoint: Checkpoint, position: int) -> bool:
    """Whether the step at this position led up to a gate that was declined."""
    return any(each.begins < position < each.at for each in checkpoint.declines)


def position_of_first_no(checkpoint: Checkpoint) -> int | None:
    """Of the earliest gate that was not approved, among those whose scope the run is still in."""
    declined = (grant for grant in checkpoint.grants if grant.verdict != "approved")
    return min((_gate_position(checkpoint, grant) for grant in declined), default=None)


def _deciding_grant(definition: Definition, grants: Sequence[Grant]) -> Grant | None:
    """The last, except that filling in a form does not make up for a no."""
    approvals = [each for each in grants if definition.gate(each.step).is_approval]
    if approvals and approvals[-1].verdict != "approved":
        return approvals[-1]
    return grants[-1] if grants else None


def _gate_position(checkpoint: Checkpoint, grant: Grant) -> int:
    """A gate that could not ask has none of its own, and stands for all that was done."""
    return checkpoint.positions if grant.position is None else grant.position
