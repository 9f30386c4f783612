"""Runs a workflow's steps from a checkpoint: order, conditions, gates' scopes and failure handling.

Each step notes how far it has got in a frame, so a walk can stop anywhere and a later one goes on from there.
The same walk runs a workflow (`runner`) and previews it for a card (`rehearsal`), so the two cannot drift apart.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from nodgate_engine.errors import StepError
from nodgate_engine.expressions import ExpressionError, Pending, evaluate, render, rendering
from nodgate_engine.operations.records import operation_id
from nodgate_engine.runs import loops
from nodgate_engine.runs.checkpoint import Checkpoint, Frame, Grant, LeaveIteration
from nodgate_engine.runs.context import Place, released_by, released_within
from nodgate_engine.runs.data_steps import compute
from nodgate_engine.workflow.definition import Definition
from nodgate_engine.workflow.steps import (
    BaseStep,
    Condition,
    Fail,
    Gate,
    Group,
    If,
    Loop,
    LoopControl,
    OnFailure,
    Output,
    Parallel,
    Pure,
    Remote,
    Steps,
    Switch,
    Wait,
)

_NO_HANDLING = OnFailure()
_NOT_APPROVED = {"approved": False, "response": {"approved": False}}


class Interpreter(ABC):
    def __init__(self, definition: Definition, checkpoint: Checkpoint, fixed: Mapping[str, Any]) -> None:
        self.definition = definition
        self.checkpoint = checkpoint
        self.fixed = fixed
        """The part of the context that does not change during the walk."""

    def walk(self) -> None:
        self.block(self.definition.steps, self.checkpoint.cursor, Place())

    def context(self, place: Place) -> dict[str, Any]:
        state = self.checkpoint
        values = {"inputs": state.inputs, "variables": state.variables, "steps": state.steps}
        return {**self.fixed, **values, rendering.REDACTED: state.may_hold_masks, **place.names}

    def operation_id(self, step: BaseStep, place: Place) -> str:
        where = (self.checkpoint.epoch, *place.path, *place.failures, step.name)
        return operation_id(str(self.fixed["execution"]["id"]), *where)

    def block(self, steps: Steps, frame: Frame, place: Place) -> None:
        while (index := frame.get("at", 0)) < len(steps):
            self.step(steps[index], frame.setdefault("step", {}), place)
            frame.clear()
            frame["at"] = index + 1

    def step(self, step: BaseStep, frame: Frame, place: Place) -> None:
        if "error" not in frame:
            try:
                return self._guarded(step, frame, place)
            except LeaveIteration:
                self.finished(step, frame, None)
                raise
            except StepError as failure:
                frame["error"] = failure.error
            except ExpressionError as failure:
                frame["error"] = StepError("ExpressionError", f"step `{step.name}`: {failure}").error
            self._note_failure(step, frame, place)
        return self._recover(step, frame, place)

    def handling(self, step: BaseStep, place: Place) -> OnFailure:
        inherits = step.takes_default_handling and place.takes_defaults
        return step.on_failure or (self.definition.settings.on_failure if inherits else None) or _NO_HANDLING

    def in_fallback(self, step: BaseStep, error: Any, place: Place) -> Place:
        return replace(
            place,
            names=place.names | {"error": error},
            released=place.released | released_by(step, self._rejected()) | {step.name},
            failures=(*place.failures, step.name),
            takes_defaults=False,
        )

    def end_iteration(self, step: Loop, place: Place) -> None:
        self.leave_scope(place.path)

    def leave_scope(self, path: tuple[str | int, ...]) -> None:
        """The gates inside these iterations cover nothing more."""
        self.checkpoint.grants = [grant for grant in self.checkpoint.grants if grant.path[: len(path)] != path]

    def _recover(self, step: BaseStep, frame: Frame, place: Place) -> None:
        handling, inside = self.handling(step, place), self.in_fallback(step, frame["error"], place)
        try:
            self.block(handling.fallback, frame.setdefault("fallback", {}), inside)
        except StepError as failure:
            self._refuse_unasked(handling.fallback, failure.error, place)
            raise
        try:
            carry_on = self.test(handling.continue_, inside)
        except ExpressionError as error:
            raise StepError("ExpressionError", f"`continue` of step `{step.name}`: {error}") from None
        if carry_on is False:
            raise StepError.of(frame["error"])

    def _note_failure(self, step: BaseStep, frame: Frame, place: Place) -> None:
        self.checkpoint.steps[step.name] = {"error": frame["error"]} | frame.get("kept", {})
        for loop in (member for member in step.family if isinstance(member, Loop)):
            self.leave_scope((*place.path, loop.name))
        self._refuse_unasked([step], frame["error"], place)
        self.failed(step, frame)

    def _refuse_unasked(self, failed: Iterable[BaseStep], error: Any, place: Place) -> None:
        """A gate that was never passed says no, or `continue` and `else` would walk past it."""
        answered = {grant.step for grant in self.checkpoint.grants}
        for gate in (gate for step in failed for gate in step.gates_in_scope if gate.name not in answered):
            self.checkpoint.grants.append(Grant(step=gate.name, verdict="failed", path=place.path))
            self.checkpoint.steps[gate.name] = {"error": error, "output": _NOT_APPROVED}

    def _rejected(self) -> set[str]:
        return {grant.step for grant in self.checkpoint.grants if grant.verdict == "rejected"}

    def _guarded(self, step: BaseStep, frame: Frame, place: Place) -> None:
        released = released_by(step, self._rejected())
        if "guard" not in frame:
            refused = {grant.step for grant in self.checkpoint.grants if grant.verdict != "approved"} - place.released
            if refused and not refused <= released_within(step, self._rejected()):
                return self.withheld(step, frame, refused)
            frame["guard"] = step.guard is None or self.test(step.guard, place)
            if step.guard is not None:
                self.checkpoint.choices[f"if {step.name}"] = frame["guard"]
            if frame["guard"] is False:
                return None
            if (still := refused - released) and not step.has_steps:
                return self.withheld(step, frame, still)
            self.began(step, frame)
        if released:
            place = replace(place, released=place.released | released)
        return self.perform(step, frame, place)

    def perform(self, step: BaseStep, frame: Frame, place: Place) -> None:
        output = self._compound(step, frame, place) if step.has_steps else self._simple(step, frame, place)
        self.checkpoint.steps[step.name] = {"output": output} | frame.get("kept", {})
        self.finished(step, frame, output)

    def _simple(self, step: BaseStep, frame: Frame, place: Place) -> Any:
        match step:
            case Pure():
                return compute(self, step, place)
            case Remote():
                return self.call(step, frame, place)
            case Gate():
                return self.gate(step, frame, place)
            case Wait():
                self.wait(step, frame, place)
            case Output() | Fail():
                self.end(step, frame, place)
            case LoopControl():
                raise LeaveIteration(and_the_loop=step.type == "loop.break")
        return None

    def _compound(self, step: BaseStep, frame: Frame, place: Place) -> Any:
        match step:
            case If() | Switch():
                self._branch(step, frame, place)
            case Group():
                self.block(step.steps, frame.setdefault("body", {}), place)
            case Loop() | Parallel():
                return self.repeat(step, frame, place)
        return None

    def repeat(self, step: Loop | Parallel, frame: Frame, place: Place) -> Any:
        if isinstance(step, Parallel):
            return loops.fan_out(self, step, frame, place)
        loops.repeat(self, step, frame, place)
        return None

    def _branch(self, step: If | Switch, frame: Frame, place: Place) -> None:
        if "way" not in frame:
            frame["way"] = self.checkpoint.choices[step.name] = self.way(step, place)
        bodies = [body for _, body in step.bodies()]
        if frame["way"] is None:
            self.either(bodies, place)
        else:
            self.block(bodies[frame["way"]], frame.setdefault("body", {}), place)

    def way(self, step: If | Switch, place: Place) -> int | None:
        """Which of the step's bodies is to run."""
        if isinstance(step, If):
            answer = self.test(step.condition, place)
            return None if answer is None else int(not answer)
        values = self.render([step.expression, *(case.match for case in step.cases)], place)
        if any(isinstance(value, Pending) for value in values):
            return None
        wanted, *matches = (render("{{ value }}", {"value": value}) for value in values)
        return matches.index(wanted) if wanted in matches else len(matches)

    def test(self, condition: Condition, place: Place) -> bool | None:
        """None, in a rehearsal only, when the answer is not known yet."""
        return evaluate(condition, self.context(place))

    def render(self, value: Any, place: Place) -> Any:
        return rendering.keeping_masks(render, value, self.context(place))

    def either(self, blocks: list[Steps], place: Place) -> None:
        raise StepError("ExpressionError", "a condition has no answer")

    @abstractmethod
    def call(self, step: Remote, frame: Frame, place: Place) -> Any: ...

    @abstractmethod
    def gate(self, step: Gate, frame: Frame, place: Place) -> Any: ...

    @abstractmethod
    def wait(self, step: Wait, frame: Frame, place: Place) -> None: ...

    @abstractmethod
    def end(self, step: Output | Fail, frame: Frame, place: Place) -> None:
        """Raises End."""

    @abstractmethod
    def began(self, step: BaseStep, frame: Frame) -> None: ...

    @abstractmethod
    def finished(self, step: BaseStep, frame: Frame, output: Any) -> None: ...

    @abstractmethod
    def failed(self, step: BaseStep, frame: Frame) -> None: ...

    @abstractmethod
    def withheld(self, step: BaseStep, frame: Frame, gates: set[str]) -> None: ...
