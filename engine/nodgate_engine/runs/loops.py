"""Walks the steps that repeat: `foreach`, `while` and `parallel`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from nodgate_engine.errors import StepError
from nodgate_engine.expressions import lookup
from nodgate_engine.runs import answers
from nodgate_engine.runs.checkpoint import End, Frame, LeaveIteration, Suspend
from nodgate_engine.runs.context import Place
from nodgate_engine.runs.data_steps import list_of
from nodgate_engine.workflow.steps import DataSet, Foreach, Gate, Group, Loop, Parallel, Steps, While

if TYPE_CHECKING:
    from nodgate_engine.runs.interpreter import Interpreter

_MOST_BRANCHES = 100


def repeat(interpreter: "Interpreter", step: Loop, frame: Frame, place: Place) -> None:
    if "index" not in frame:
        items = list_of(interpreter, step.foreach, step.name, place) if isinstance(step, Foreach) else None
        if isinstance(items, list) and len(items) > step.max_iterations.limit:
            _reach_limit(step)  # before the first item, rather than half-way through them
        frame.update(index=0, items=items)
    while "body" in frame or _begin_iteration(interpreter, step, frame, place):
        inside = _iteration(interpreter, step, frame["index"], frame["items"], place)
        last = False
        try:
            interpreter.block(step.body, frame["body"], inside)
        except LeaveIteration as leaving:
            last = leaving.and_the_loop
        except (End, StepError):
            answers.note_iteration(interpreter.definition, interpreter.checkpoint, inside.path)
            raise
        answers.note_iteration(interpreter.definition, interpreter.checkpoint, inside.path)
        interpreter.end_iteration(step, inside)
        if last:
            return
        frame["index"] += 1
        del frame["body"]


def _begin_iteration(interpreter: "Interpreter", step: Loop, frame: Frame, place: Place) -> bool:
    index = frame["index"]
    if isinstance(step, While):  # the body runs first
        if index and not interpreter.test(step.condition, _iteration(interpreter, step, index, None, place)):
            return False
    elif index >= len(frame["items"]):
        return False
    if index >= step.max_iterations.limit:
        _reach_limit(step)
        return False
    for member in step.family:
        interpreter.checkpoint.choices.pop(member.name, None)
        if member is not step:
            interpreter.checkpoint.choices.pop(f"if {member.name}", None)
        if isinstance(member, Gate):  # an answer never reaches another iteration
            interpreter.checkpoint.steps.pop(member.name, None)
    # Replaced rather than changed, as a rehearsal shares it with the real run.
    interpreter.checkpoint.iterations = interpreter.checkpoint.iterations | {
        step.name: interpreter.checkpoint.positions
    }
    frame["body"] = {}
    return True


def _reach_limit(step: Loop) -> None:
    if step.max_iterations.on_limit == "fail":
        raise StepError(
            "LimitError", f"loop `{step.name}` is over its limit of {step.max_iterations.limit:,} iterations"
        )


def _iteration(
    interpreter: "Interpreter", step: Loop | Parallel, index: int, items: list[Any] | None, place: Place
) -> Place:
    names: dict[str, Any] = {"while": {"iteration": index}} if isinstance(step, While) else {}
    if items is not None:
        names["foreach"] = {"item": items[index], "index": index, "total": len(items), "items": items}
        interpreter.checkpoint.steps[step.name] = names["foreach"]
    return replace(place, path=(*place.path, step.name, index), names=place.names | names)


def fan_out(interpreter: "Interpreter", step: Parallel, frame: Frame, place: Place) -> dict[str, Any]:
    if "branches" not in frame:
        items = None if step.branches else list_of(interpreter, step.foreach, step.name, place)
        count = len(items) if isinstance(items, list) else len(step.branches)
        if count > _MOST_BRANCHES:
            raise StepError("LimitError", f"step `{step.name}` has more than {_MOST_BRANCHES} items; use `foreach`")
        frame.update(items=items, branches=[{} for _ in range(count)])
    running, stopping = 0, False
    for index, branch in enumerate(frame["branches"]):
        if "result" not in branch and ("body" in branch or (running < step.concurrency and not stopping)):
            running += not _walk_branch(interpreter, step, branch, index, frame["items"], place)
        stopping |= step.mode == "fail-fast" and branch.get("result", {}).get("status") == "failed"
    if running:
        raise Suspend
    return _gather(interpreter, step, frame["branches"])


def _walk_branch(
    interpreter: "Interpreter", step: Parallel, branch: Frame, index: int, items: Any, place: Place
) -> bool:
    """False if it has to wait. A branch sees its own outputs and variables, and no other branch's."""
    state, arm = interpreter.checkpoint, step.arms[index if step.branches else 0]
    steps, variables = state.steps, state.variables
    own = {member.name: member for each in arm for member in each.family}
    state.steps = {name: entry for name, entry in steps.items() if name not in own} | branch.get("steps", {})
    state.variables = variables | branch.get("variables", {})
    try:
        inside = replace(_iteration(interpreter, step, index, items, place), takes_defaults=False)
        interpreter.block(arm, branch.setdefault("body", {}), inside)
        branch["result"] = {"status": "completed", "output": lookup(state.steps, (_last(arm), "output"))}
    except StepError as failure:
        branch["result"] = {"status": "failed", "error": failure.error}
    except Suspend:
        return False
    finally:
        branch["steps"] = {name: state.steps[name] for name in own if name in state.steps}
        setters = (member for name, member in own.items() if isinstance(member, DataSet) and name in state.steps)
        branch["variables"] = {
            key: state.variables[key] for setter in setters for key in setter.with_ if key in state.variables
        }
        state.steps, state.variables = steps, variables
    return True


def _last(arm: Steps) -> str:
    return _last(arm[-1].steps) if isinstance(arm[-1], Group) else arm[-1].name


def _gather(interpreter: "Interpreter", step: Parallel, branches: list[Frame]) -> dict[str, Any]:
    keys = [branch.name for branch in step.branches] or list(map(str, range(len(branches))))
    results = [
        {"index": index, "key": key, **branch.get("result", {"status": "skipped"})}
        for index, (key, branch) in enumerate(zip(keys, branches, strict=True))
    ]
    for branch in branches:  # in the file's order, whichever finished first, so that a card can foresee them
        interpreter.checkpoint.variables.update(branch.get("variables", {}))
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
        interpreter.checkpoint.steps.update(
            {name: entry for branch in branches for name, entry in branch["steps"].items()}
        )
        output["branches"] = dict(zip(keys, results, strict=True))
    return output
