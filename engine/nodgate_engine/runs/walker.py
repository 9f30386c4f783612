"""Walks a workflow from a checkpoint: order, conditions, gates' scopes and failure handling.

Each step notes how far it has got in a frame, so a walk can stop anywhere and a later one goes on from there.
The same walk runs a workflow (`runner`) and previews it for a card (`rehearsal`), so the two cannot drift apart.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from nodgate_engine.errors import StepError
from nodgate_engine.expressions import ExpressionError, evaluate, render
from nodgate_engine.operations.records import operation_id
from nodgate_engine.runs.records import Checkpoint, Ending, Frame, Grant
from nodgate_engine.runs.scope import Place, released_by, released_within
from nodgate_engine.workflow.definition import Definition
from nodgate_engine.workflow.steps import (
    BaseStep,
    Condition,
    Console,
    DataSet,
    Gate,
    Http,
    If,
    OnFailure,
    Steps,
)


class Suspend(Exception):
    """The walk must wait for something outside it."""


class End(Exception):
    """The run is over, wherever it has got to."""

    def __init__(self, ending: Ending) -> None:
        self.ending = ending


class Walker(ABC):
    def __init__(self, definition: Definition, checkpoint: Checkpoint, fixed: Mapping[str, Any]) -> None:
        self.definition = definition
        self.checkpoint = checkpoint
        self.fixed = fixed
        """The part of the context that does not change during the walk."""

    def walk(self) -> None:
        self.block(self.definition.steps, self.checkpoint.cursor, Place())

    def context(self, place: Place) -> dict[str, Any]:
        state = self.checkpoint
        return {
            **self.fixed,
            "inputs": state.inputs,
            "variables": state.variables,
            "steps": state.steps,
            **place.names,
        }

    def operation_id(self, step: BaseStep, place: Place) -> str:
        return operation_id(self.fixed["execution"]["id"], self.checkpoint.epoch, *place.path, step.name)

    def block(self, steps: Steps, frame: Frame, place: Place) -> None:
        while (index := frame.get("at", 0)) < len(steps):
            self.step(steps[index], frame.setdefault("step", {}), place)
            frame.clear()
            frame["at"] = index + 1

    def step(self, step: BaseStep, frame: Frame, place: Place) -> None:
        if "error" not in frame:
            try:
                return self._guarded(step, frame, place)
            except StepError as failure:
                frame["error"] = failure.error
            except ExpressionError as failure:
                frame["error"] = StepError("ExpressionError", f"step `{step.name}`: {failure}").error
            self._note_failure(step, frame, place)
        return self.recover(step, frame, place)

    def handling(self, step: BaseStep, place: Place) -> OnFailure:
        inherits = step.takes_default_handling and not place.in_fallback
        return step.on_failure or (self.definition.settings.on_failure if inherits else None) or OnFailure()

    def recover(self, step: BaseStep, frame: Frame, place: Place) -> None:
        handling = self.handling(step, place)
        names, released = place.names | {"error": frame["error"]}, place.released | released_by(step)
        inside = replace(place, names=names, released=released | {step.name}, in_fallback=True)
        self.block(handling.fallback, frame.setdefault("fallback", {}), inside)
        try:
            carry_on = self.test(handling.continue_, inside)
        except ExpressionError as error:
            raise StepError("ExpressionError", f"`continue` of step `{step.name}`: {error}") from None
        if carry_on is False:
            raise StepError.of(frame["error"])

    def _note_failure(self, step: BaseStep, frame: Frame, place: Place) -> None:
        self.checkpoint.steps[step.name] = {"error": frame["error"]} | frame.get("kept", {})
        # A gate that was never passed says no, or `continue` would walk past it.
        answered = {grant.step for grant in self.checkpoint.grants}
        for gate in step.gates_in_scope:
            if gate.name not in answered:
                self.checkpoint.grants.append(Grant(step=gate.name, verdict="failed", path=place.path))
        self.failed(step, frame)

    def _guarded(self, step: BaseStep, frame: Frame, place: Place) -> None:
        if "guard" not in frame:
            refused = {grant.step for grant in self.checkpoint.grants if grant.verdict != "approved"} - place.released
            if refused and not refused <= released_within(step):
                return self.withheld(step, frame, refused)
            frame["guard"] = step.guard is None or self.test(step.guard, place)
            if step.guard is not None:
                self.checkpoint.choices[f"if {step.name}"] = frame["guard"]
            if frame["guard"] is False:
                return None
            if (still := refused - released_by(step)) and not step.has_steps:
                return self.withheld(step, frame, still)
            self.began(step, frame)
        if step.steering:
            place = replace(place, released=place.released | released_by(step))
        return self.perform(step, frame, place)

    def perform(self, step: BaseStep, frame: Frame, place: Place) -> None:
        output: Any = None
        match step:
            case Console() | DataSet():
                output = self.compute(step, place)
            case If():
                self.branch(step, frame, place)
            case Http():
                output = self.call(step, frame, place)
            case Gate():
                output = self.gate(step, frame, place)
        self.checkpoint.steps[step.name] = {"output": output} | frame.get("kept", {})
        self.finished(step, frame, output)

    def compute(self, step: Console | DataSet, place: Place) -> Any:
        """A step that only works out a value, and so can be worked out again."""
        if isinstance(step, Console):
            return self.render(step.with_.message, place)
        values = self.render(step.with_, place)
        self.checkpoint.variables.update(values)
        return values

    def branch(self, step: If, frame: Frame, place: Place) -> None:
        if "way" not in frame:
            frame["way"] = self.checkpoint.choices[step.name] = self.test(step.condition, place)
        if frame["way"] is None:
            self.either([step.steps, step.else_], place)
        else:
            self.block(step.steps if frame["way"] else step.else_, frame.setdefault("body", {}), place)

    def test(self, condition: Condition, place: Place) -> bool | None:
        """None, in a rehearsal only, when the answer is not known yet."""
        return evaluate(condition, self.context(place))

    def render(self, value: Any, place: Place) -> Any:
        return render(value, self.context(place))

    def either(self, blocks: list[Steps], place: Place) -> None:
        raise StepError("ExpressionError", "a condition has no answer")

    @abstractmethod
    def call(self, step: Http, frame: Frame, place: Place) -> Any: ...

    @abstractmethod
    def gate(self, step: Gate, frame: Frame, place: Place) -> Any: ...

    @abstractmethod
    def began(self, step: BaseStep, frame: Frame) -> None: ...

    @abstractmethod
    def finished(self, step: BaseStep, frame: Frame, output: Any) -> None: ...

    @abstractmethod
    def failed(self, step: BaseStep, frame: Frame) -> None: ...

    @abstractmethod
    def withheld(self, step: BaseStep, frame: Frame, gates: set[str]) -> None: ...
