"""Works out which writes a no takes back, both to show that on the card and to do it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from nodgate_engine.approvals import requests
from nodgate_engine.cards import Action
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import Operation
from nodgate_engine.runs import answers, records
from nodgate_engine.runs.checkpoint import Ending
from nodgate_engine.runs.context import released_within
from nodgate_engine.store import Tx
from nodgate_engine.workflow.definition import Definition
from nodgate_engine.workflow.steps import Gate, Loop

if TYPE_CHECKING:
    from nodgate_engine.runs.runner import Runner


def writes_to_compensate(runner: "Runner", ending: Ending, everything: Sequence[Operation]) -> set[str]:
    """The ids of the writes that should not stand once the run has ended."""
    state = runner.checkpoint
    writes = {each.id for each in everything if each.plan.is_write and not each.plan.undoes}
    first_no = answers.first_no(state)
    if not writes or ending.forced or (ending.status != "completed" and first_no is None and not state.declines):
        return writes
    positions = _positions(runner)

    def follows_a_no(write: Operation) -> bool:
        position = positions.get(write.id, 0)
        cut_short = ending.status != "completed" and first_no is not None and position > first_no
        return cut_short or answers.is_answer_to_a_no(state, position)

    # A workflow may answer a no with the very call that is the compensation.
    made = [each for each in everything if each.id in writes and each.state == "succeeded" and follows_a_no(each)]
    writes -= _undone_by_hand(made, everything, positions)
    if ending.status != "completed":
        return writes
    if ending.compensate:
        return {each for each in writes if not answers.is_answer_to_a_no(state, positions.get(each, 0))}
    return {each for each in writes if answers.was_declined(state, positions.get(each, 0))}


def _undone_by_hand(made: list[Operation], everything: Sequence[Operation], positions: dict[str, int]) -> set[str]:
    """Each of these writes that is the compensation of an earlier one, and the latest such write."""
    undos = {each.plan.undoes.operation: each.plan.call for each in everything if each.plan.undoes}
    found = set()
    for write in sorted(made, key=lambda each: positions.get(each.id, 0)):
        at = positions.get(write.id, 0)
        earlier = [each for each, call in undos.items() if call == write.plan.call and positions.get(each, 0) < at]
        if earlier:
            latest = max(earlier, key=lambda each: positions.get(each, 0))
            found |= {latest, write.id}
            del undos[latest]
    return found


def show_compensations(runner: "Runner") -> None:
    """Put on the open request's card the compensations that a no or a timeout would send."""
    tx, state = runner.tx, runner.checkpoint
    if state.asking is None or not (state.compensations or state.awaited_by):
        return
    request, positions = requests.latest(tx, state.asking.request_id), _positions(runner)
    if request.state != "pending":
        return
    iteration, may_go_on = _iteration(runner), _may_be_asked_further(runner, state.asking.step)
    actions = []
    for undo, position in _registered(tx, runner.run.id, positions):
        if answers.is_answer_to_a_no(state, position) or answers.was_declined(state, position):
            continue  # that has been decided already
        if iteration is None or position > iteration or state.asking.again:
            actions += _actions(tx, undo, conditional=may_go_on and not state.asking.again)
        elif not _loop_has_a_yes(runner):  # it is undone if every other iteration is declined too
            actions += _actions(tx, undo, conditional=True)
    if iteration is None or state.asking.again or not _loop_has_a_yes(runner):
        actions += _in_callers(runner, conditional=not state.asking.again and (may_go_on or iteration is not None))
    routed = {(each.method, each.where, each.text) for each in request.intent.on_decline}
    actions = [each for each in actions if (each.method, each.where, each.text) not in routed]
    if actions != request.ballot.undoes:
        request.ballot.undoes = actions
        requests.save_if_unchanged(tx, request, "pending")


def _in_callers(runner: "Runner", *, conditional: bool) -> list[Action]:
    """A child that is declined fails the step that waits for it, and so, unless that is handled, its caller."""
    tx, run, actions = runner.tx, runner.run, []
    while run.checkpoint.awaited_by:
        launch = operations.load(tx, run.checkpoint.awaited_by)
        run = records.load(tx, launch.run_id)
        conditional |= _may_survive(records.definition_of(tx, run, runner.setup.workflows), launch.step)
        for undo, _ in _registered(tx, run.id, {})[::-1]:
            actions += _actions(tx, undo, conditional=conditional, through=f"{run.workflow_id} > ")
    return actions


def _may_survive(definition: Definition, name: str) -> bool:
    around = (step for step in definition.by_name.values() if any(each.name == name for each in step.family))
    return definition.settings.on_failure is not None or any(step.on_failure for step in around)


def _positions(runner: "Runner") -> dict[str, int]:
    steps = [*records.steps_of(runner.tx, runner.run), *runner.finished_steps]
    return {step.operation: step.position for step in steps if step.operation}


def _registered(tx: Tx, run_id: str, positions: dict[str, int]) -> list[tuple[Operation, int]]:
    """Each compensation that is ready to be sent, with its write's position, the latest first."""
    undos = [(each, each.plan.undoes) for each in operations.of_run(tx, run_id) if each.state == "registered"]
    found = [(each, positions.get(undoing.operation, 0)) for each, undoing in undos if undoing]
    return sorted(found, key=lambda pair: -pair[1])


def _actions(tx: Tx, undo: Operation, *, conditional: bool, through: str = "") -> list[Action]:
    step, undoing = through + undo.step, undo.plan.undoes
    if undo.plan.child and undoing and undoing.result:
        inner = [each for each, _ in _registered(tx, undoing.result["executionId"], {})][::-1]
        if found := [a for each in inner for a in _actions(tx, each, conditional=conditional, through=f"{step} > ")]:
            return found
    shown = undo.plan.call.model_dump(include={"connector", "target", "method", "where", "headers", "text", "mentions"})
    return [Action(step=step, operation_id=undo.id, undo="undoing", slots=(), conditional=conditional, **shown)]


def _loops(runner: "Runner") -> list[str]:
    """Those that the run is in, from the outermost."""
    live = [step.name for _, step in sorted(runner.checkpoint.live.items())]
    return [name for name in live if isinstance(runner.definition.by_name.get(name), Loop)]


def _iteration(runner: "Runner") -> int | None:
    state, loops = runner.checkpoint, _loops(runner)
    return state.iterations.get(loops[-1], state.positions) if loops else None


def _loop_has_a_yes(runner: "Runner") -> bool:
    answer = runner.checkpoint.last_loop
    return answer is not None and answer.verdict == "approved" and answer.loop in _loops(runner)


def _may_be_asked_further(runner: "Runner", gate: str) -> bool:
    """Whether a no may lead to another gate, whose yes would let the run succeed after all."""
    return any(
        gate in released_within(step, [gate])
        and any(isinstance(each, Gate) and each.is_approval and each.name != gate for each in step.family)
        for step in runner.definition.by_name.values()
        if gate not in (each.name for each in step.family)
    )
