"""Runs the steps that repeat: `foreach`, `while` and `parallel`."""

from dataclasses import replace
from typing import Any

from nodgate_engine.errors import StepError
from nodgate_engine.expressions import lookup
from nodgate_engine.runs import declines
from nodgate_engine.runs.checkpoint import BlockFrame, BranchFrame, Frame
from nodgate_engine.runs.context import Place
from nodgate_engine.runs.data_steps import list_of
from nodgate_engine.runs.interpreter import End, Interpreter, LeaveIteration, Suspend
from nodgate_engine.workflow.steps import DataSet, Foreach, Gate, Group, Loop, Parallel, Steps, While

_MOST_BRANCHES = 100


def repeat(interpreter: Interpreter, step: Loop | Parallel, frame: Frame, place: Place) -> Any:
    """Run the step's iterations or branches, and return its output."""
    if isinstance(step, Parallel):
        return _run_parallel(interpreter, step, frame, place)
    _run_loop(interpreter, step, frame, place)
    return None


def _run_loop(interpreter: Interpreter, step: Loop, frame: Frame, place: Place) -> None:
    if frame.index is None:
        items = list_of(interpreter, step.foreach, step.name, place) if isinstance(step, Foreach) else None
        if isinstance(items, list) and len(items) > step.max_iterations.limit:
            _reach_limit(step)  # before the first item, rather than half-way through them
        frame.index = 0
        frame.items = items
    while True:
        if frame.body is None:
            if not _has_iteration(interpreter, step, frame.index, frame.items, place):
                return
            _forget_last_iteration(interpreter, step)
            frame.body = BlockFrame()
        inside = _enter_iteration(interpreter, step, frame.index, frame.items, place)
        if not _run_iteration(interpreter, step, frame.body, inside):
            return
        frame.index += 1
        frame.body = None


def _has_iteration(interpreter: Interpreter, step: Loop, index: int, items: Any, place: Place) -> bool:
    if isinstance(step, While):
        is_first = index == 0  # the body runs before the condition is first tested
        goes_on = is_first or interpreter.test(step.condition, _enter_iteration(interpreter, step, index, None, place))
    else:
        goes_on = index < len(items)
    if not goes_on:
        return False
    if index >= step.max_iterations.limit:
        _reach_limit(step)
        return False
    return True


def _forget_last_iteration(interpreter: Interpreter, step: Loop) -> None:
    checkpoint = interpreter.checkpoint
    for member in step.family:
        checkpoint.choices.pop(member.name, None)
        if member is not step:
            checkpoint.guards.pop(member.name, None)
        if isinstance(member, Gate):  # an answer never reaches another iteration
            checkpoint.steps.pop(member.name, None)
    # Replaced rather than changed, as a preview shares it with the real run.
    checkpoint.iterations = checkpoint.iterations | {step.name: checkpoint.positions}


def _run_iteration(interpreter: Interpreter, step: Loop, body: BlockFrame, inside: Place) -> bool:
    """False if a `loop.break` ended the loop."""
    goes_on = True
    try:
        interpreter.block(step.body, body, inside)
    except LeaveIteration as leaving:
        goes_on = not leaving.and_the_loop
    except (End, StepError):
        declines.note_iteration(interpreter.definition, interpreter.checkpoint, inside.path)
        raise
    declines.note_iteration(interpreter.definition, interpreter.checkpoint, inside.path)
    interpreter.end_iteration(step, inside)
    return goes_on


def _reach_limit(step: Loop) -> None:
    if step.max_iterations.on_limit == "fail":
        limit = step.max_iterations.limit
        raise StepError("LimitError", f"loop `{step.name}` is over its limit of {limit:,} iterations")


def _enter_iteration(
    interpreter: Interpreter, step: Loop | Parallel, index: int, items: list[Any] | None, place: Place
) -> Place:
    """The place inside an iteration. Its item can also be read under the step's name."""
    names: dict[str, Any] = {}
    if isinstance(step, While):
        names["while"] = {"iteration": index}
    if items is not None:
        names["foreach"] = {"item": items[index], "index": index, "total": len(items), "items": items}
        interpreter.checkpoint.steps[step.name] = names["foreach"]
    return replace(place, path=(*place.path, step.name, index), names=place.names | names)


def _run_parallel(interpreter: Interpreter, step: Parallel, frame: Frame, place: Place) -> dict[str, Any]:
    if frame.branches is None:
        items = None if step.branches else list_of(interpreter, step.foreach, step.name, place)
        count = len(items) if isinstance(items, list) else len(step.branches)
        if count > _MOST_BRANCHES:
            raise StepError("LimitError", f"step `{step.name}` has more than {_MOST_BRANCHES} items; use `foreach`")
        frame.items = items
        frame.branches = [BranchFrame() for _ in range(count)]
    waiting = 0
    failing_fast = False
    for index, branch in enumerate(frame.branches):
        has_begun = branch.body is not None
        may_begin = waiting < step.concurrency and not failing_fast
        if branch.result is None and (has_begun or may_begin):
            _run_branch(interpreter, step, branch, index, frame.items, place)
            if branch.result is None:
                waiting += 1
        if step.mode == "fail-fast" and branch.result and branch.result["status"] == "failed":
            failing_fast = True
    if waiting:
        raise Suspend
    return _gather(interpreter, step, frame.branches)


def _run_branch(
    interpreter: Interpreter, step: Parallel, branch: BranchFrame, index: int, items: Any, place: Place
) -> None:
    """Set the branch's result, unless it has to wait. It sees its own outputs and variables, and no other branch's."""
    checkpoint = interpreter.checkpoint
    arm = step.arms[index if step.branches else 0]
    own_steps = {member.name: member for each in arm for member in each.family}
    outer_steps = checkpoint.steps
    outer_variables = checkpoint.variables
    checkpoint.steps = {name: entry for name, entry in outer_steps.items() if name not in own_steps} | branch.steps
    checkpoint.variables = outer_variables | branch.variables
    branch.body = branch.body or BlockFrame()
    try:
        inside = _enter_iteration(interpreter, step, index, items, place)
        interpreter.block(arm, branch.body, replace(inside, takes_defaults=False))
        branch.result = {"status": "completed", "output": lookup(checkpoint.steps, (_last_step(arm), "output"))}
    except StepError as failure:
        branch.result = {"status": "failed", "error": failure.error}
    except Suspend:
        pass
    finally:
        branch.steps = {name: checkpoint.steps[name] for name in own_steps if name in checkpoint.steps}
        setters = [member for name, member in own_steps.items() if isinstance(member, DataSet) and name in branch.steps]
        names_set = [name for setter in setters for name in setter.with_ if name in checkpoint.variables]
        branch.variables = {name: checkpoint.variables[name] for name in names_set}
        checkpoint.steps = outer_steps
        checkpoint.variables = outer_variables


def _last_step(arm: Steps) -> str:
    return _last_step(arm[-1].steps) if isinstance(arm[-1], Group) else arm[-1].name


def _gather(interpreter: Interpreter, step: Parallel, branches: list[BranchFrame]) -> dict[str, Any]:
    """Bring the ended branches' variables and outputs into the run, and return the step's output."""
    checkpoint = interpreter.checkpoint
    keys = [branch.name for branch in step.branches] or [str(index) for index in range(len(branches))]
    results = [
        {"index": index, "key": key, **(branch.result or {"status": "skipped"})}
        for index, (key, branch) in enumerate(zip(keys, branches, strict=True))
    ]
    for branch in branches:  # in the file's order, whichever finished first, so that a preview gets the same
        checkpoint.variables.update(branch.variables)
    failures = [result["error"] for result in results if result["status"] == "failed"]
    if failures and step.mode == "fail-fast":
        raise StepError.of(failures[0])
    output = {
        "results": results,
        "total": len(results),
        "succeeded": len(results) - len(failures),
        "failed": len(failures),
        "status": "failed" if failures else "completed",
    }
    if step.branches:
        for branch in branches:
            checkpoint.steps.update(branch.steps)
        output["branches"] = dict(zip(keys, results, strict=True))
    return output
