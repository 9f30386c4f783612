"""What a no makes of a run: its outcome, and which of its writes are compensated."""

from collections.abc import Sequence
from typing import get_args

from nodgate_engine.approvals import requests
from nodgate_engine.cards import Action
from nodgate_engine.errors import StepError
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import Operation
from nodgate_engine.runs import records
from nodgate_engine.runs.checkpoint import Checkpoint, Decline, Ending, GateVerdict, Grant, LoopAnswer, OpenGate
from nodgate_engine.runs.context import released_within
from nodgate_engine.runs.interpreter import LiveInterpreter
from nodgate_engine.store import Tx
from nodgate_engine.workflow.definition import Definition
from nodgate_engine.workflow.steps import Gate, Loop

_BEST_FIRST = get_args(GateVerdict)


# The outcome that the gates' answers give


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


def ending_from_answers(definition: Definition, checkpoint: Checkpoint) -> Ending:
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


def _is_answer_to_a_no(checkpoint: Checkpoint, position: int) -> bool:
    """Whether the step at this position ran because a gate was declined."""
    return any(each.at < position <= each.ends for each in checkpoint.declines)


def _was_declined(checkpoint: Checkpoint, position: int) -> bool:
    """Whether the step at this position led up to a gate that was declined."""
    return any(each.begins < position < each.at for each in checkpoint.declines)


def _position_of_first_no(checkpoint: Checkpoint) -> int | None:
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


# The writes to compensate when a run ends


def writes_to_compensate(interpreter: LiveInterpreter, ending: Ending, everything: Sequence[Operation]) -> set[str]:
    """The ids of the writes that should not stand once the run has ended."""
    checkpoint = interpreter.checkpoint
    writes = {each.id for each in everything if each.plan.is_write and not each.plan.undoes}
    cut_short = ending.status != "completed"
    first_no = _position_of_first_no(checkpoint)
    nobody_said_no = first_no is None and not checkpoint.declines
    if not writes or ending.forced or (cut_short and nobody_said_no):
        return writes
    positions = _positions_of_operations(interpreter)

    def follows_a_no(write: Operation) -> bool:
        position = positions.get(write.id, 0)
        if cut_short and first_no is not None and position > first_no:
            return True
        return _is_answer_to_a_no(checkpoint, position)

    # A workflow may answer a no with the very call that is the compensation.
    made = [each for each in everything if each.id in writes and each.state == "succeeded" and follows_a_no(each)]
    writes -= _undone_by_own_steps(made, everything, positions)
    if cut_short:
        return writes
    if ending.compensate:
        return {each for each in writes if not _is_answer_to_a_no(checkpoint, positions.get(each, 0))}
    return {each for each in writes if _was_declined(checkpoint, positions.get(each, 0))}


def _undone_by_own_steps(made: list[Operation], everything: Sequence[Operation], positions: dict[str, int]) -> set[str]:
    """Pairs that cancel out: a write in `made`, and the latest earlier write whose compensation is that same call."""
    compensations = {each.plan.undoes.operation: each.plan.call for each in everything if each.plan.undoes}

    def position(operation_id: str) -> int:
        return positions.get(operation_id, 0)

    found = set()
    for write in sorted(made, key=lambda each: position(each.id)):
        same_call = (each for each, call in compensations.items() if call == write.plan.call)
        earlier = [each for each in same_call if position(each) < position(write.id)]
        if earlier:
            latest = max(earlier, key=position)
            found |= {latest, write.id}
            del compensations[latest]
    return found


def _positions_of_operations(interpreter: LiveInterpreter) -> dict[str, int]:
    steps = [*records.steps_of(interpreter.tx, interpreter.run), *interpreter.finished_steps]
    return {each: step.position for step in steps for each in step.all_operations}


# The compensations that an open request's card shows


def show_compensations(interpreter: LiveInterpreter) -> None:
    """Put on the open request's card the compensations that a no or a timeout would send."""
    checkpoint = interpreter.checkpoint
    if checkpoint.asking is None or not (checkpoint.compensations or checkpoint.awaited_by):
        return
    request = requests.latest(interpreter.tx, checkpoint.asking.request_id)
    if request.state != "pending":
        return
    shown_already = {(each.method, each.where, each.text) for each in request.intent.on_decline}
    sent_by_a_no = _compensations_of_a_no(interpreter, checkpoint.asking)
    actions = [each for each in sent_by_a_no if (each.method, each.where, each.text) not in shown_already]
    if actions != request.ballot.undoes:
        request.ballot.undoes = actions
        requests.save_if_unchanged(interpreter.tx, request, "pending")


def _compensations_of_a_no(interpreter: LiveInterpreter, gate: OpenGate) -> list[Action]:
    """A no to a gate that asks again ends the run. Otherwise it undoes its own iteration, or the whole run."""
    checkpoint = interpreter.checkpoint
    loops = _loops_under_way(interpreter)
    ends_only_its_iteration = bool(loops) and not gate.again
    iteration_began = checkpoint.iterations.get(loops[-1], checkpoint.positions) if loops else 0
    may_be_overruled = not gate.again and _may_lead_to_another_gate(interpreter.definition, gate.step)
    best = checkpoint.last_loop
    loop_has_a_yes = best is not None and best.verdict == "approved" and best.loop in loops

    actions = []
    for undo, position in _registered(interpreter.tx, interpreter.run.id, _positions_of_operations(interpreter)):
        if _is_answer_to_a_no(checkpoint, position) or _was_declined(checkpoint, position):
            continue  # that has been decided already
        if not ends_only_its_iteration or position > iteration_began:
            actions += _as_actions(interpreter.tx, undo, conditional=may_be_overruled)
        elif not loop_has_a_yes:  # it is undone if every other iteration is declined too
            actions += _as_actions(interpreter.tx, undo, conditional=True)
    if not (ends_only_its_iteration and loop_has_a_yes):
        actions += _compensations_in_callers(interpreter, conditional=may_be_overruled or ends_only_its_iteration)
    return actions


def _compensations_in_callers(interpreter: LiveInterpreter, *, conditional: bool) -> list[Action]:
    """A child that is declined fails the step that waits for it, and so, unless that is handled, its caller."""
    tx = interpreter.tx
    run = interpreter.run
    actions = []
    while run.checkpoint.awaited_by:
        launch = operations.load(tx, run.checkpoint.awaited_by)
        run = records.load(tx, launch.run_id)
        conditional |= _may_handle_failure(records.definition_of(tx, run, interpreter.config.workflows), launch.step)
        for undo, _ in reversed(_registered(tx, run.id, {})):
            actions += _as_actions(tx, undo, conditional=conditional, through=f"{run.workflow_id} > ")
    return actions


def _registered(tx: Tx, run_id: str, positions: dict[str, int]) -> list[tuple[Operation, int]]:
    """Each compensation that is ready to be sent, with its write's position, the latest first."""
    found = [
        (each, positions.get(each.plan.undoes.operation, 0))
        for each in operations.of_run(tx, run_id)
        if each.state == "registered" and each.plan.undoes
    ]
    return sorted(found, key=lambda pair: -pair[1])


def _as_actions(tx: Tx, undo: Operation, *, conditional: bool, through: str = "") -> list[Action]:
    """A compensation as a card shows it. That of a step which called a child is shown as the child's own."""
    step = through + undo.step
    undoing = undo.plan.undoes
    if undo.plan.child and undoing and undoing.result:
        in_child = []
        for each, _ in reversed(_registered(tx, undoing.result["executionId"], {})):
            in_child += _as_actions(tx, each, conditional=conditional, through=f"{step} > ")
        if in_child:
            return in_child
    shown = undo.plan.call.model_dump(include={"connector", "target", "method", "where", "headers", "text", "mentions"})
    return [Action(step=step, operation_id=undo.id, undo="undoing", slots=(), conditional=conditional, **shown)]


def _loops_under_way(interpreter: LiveInterpreter) -> list[str]:
    """Their names, from the outermost."""
    live = [step.name for _, step in sorted(interpreter.checkpoint.live.items())]
    return [name for name in live if isinstance(interpreter.definition.by_name.get(name), Loop)]


def _may_handle_failure(definition: Definition, step_name: str) -> bool:
    around = (step for step in definition.by_name.values() if any(each.name == step_name for each in step.family))
    return definition.settings.on_failure is not None or any(step.on_failure for step in around)


def _may_lead_to_another_gate(definition: Definition, gate: str) -> bool:
    """Whether a no may lead to another gate, whose yes would let the run succeed after all."""
    for step in definition.by_name.values():
        holds_the_gate = any(each.name == gate for each in step.family)
        runs_after_a_no = not holds_the_gate and gate in released_within(step, [gate])
        if runs_after_a_no and any(isinstance(each, Gate) and each.is_approval for each in step.family):
            return True
    return False
