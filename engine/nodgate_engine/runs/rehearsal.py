"""Walks the steps that a gate covers without doing anything, to find the writes that its card must show."""

from collections.abc import Iterable
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from typing import Any

from nodgate_engine.cards import Action
from nodgate_engine.errors import StepError
from nodgate_engine.expressions import Path, Pending, foresee, rehearse, render
from nodgate_engine.ports import Connectors
from nodgate_engine.runs.records import Frame, Grant
from nodgate_engine.runs.scope import Place
from nodgate_engine.runs.walker import End, Walker
from nodgate_engine.workflow.steps import BaseStep, Condition, DataSet, Gate, Http, Steps

_MOST_STEPS = 20_000
_MOST_TEXT = 4 * 1024 * 1024


class TooMuchToShow(Exception):
    """Not a StepError, which the workflow's own failure handling could swallow."""


class Rehearsal(Walker):
    def __init__(self, real: Walker, connectors: Connectors, grant: Grant, answer: dict[str, Any]) -> None:
        """Goes on from where `real` stands, as if the gate had given this answer."""
        state = real.checkpoint
        copy = state.model_copy(
            update={
                "steps": state.steps | {grant.step: {"output": answer}},
                "variables": dict(state.variables),
                "cursor": deepcopy(state.cursor),
                "choices": {},
                "grants": [*(other for other in state.grants if other.step != grant.step), grant],
            }
        )
        super().__init__(real.definition, copy, {**real.fixed, "now": Pending("now")})
        self._connectors = connectors
        self._grant = grant
        self._answer = answer
        self._steps_left = _MOST_STEPS
        self._text_left = _MOST_TEXT
        self.actions: list[Action] = []
        self.covered: dict[str, None] = {}
        self.reads: set[Path] = set()

    def play(self) -> None:
        with suppress(End):
            self.walk()

    def test(self, condition: Condition, place: Place) -> bool | None:
        return foresee(condition, self.context(place))

    def render(self, value: Any, place: Place) -> Any:
        return rehearse(value, self.context(place))

    def perform(self, step: BaseStep, frame: Frame, place: Place) -> None:
        if frame["guard"] is None:
            frame["guard"] = True
            with suppress(StepError, End):
                super().perform(step, frame, replace(place, maybe=True))
            self.blur([step])
        else:
            super().perform(step, frame, place)
        if step.name != self._grant.step and (isinstance(step, Http | Gate) or step.on_failure):
            self._rehearse_failure(step, place)

    def _rehearse_failure(self, step: BaseStep, place: Place) -> None:
        """A fallback may write too, and after `continue` later steps may look at the error."""
        handling = self.handling(step, place)
        if not handling.fallback and handling.continue_ is False:
            return
        error = Pending(f"{step.name}.error")
        self.checkpoint.steps[step.name] = {"output": Pending(f"{step.name}.output"), "error": error}
        released = place.released | {step.name}
        self.either(
            [handling.fallback],
            replace(place, names=place.names | {"error": error}, released=released, in_fallback=True),
        )

    def either(self, blocks: list[Steps], place: Place) -> None:
        for block in blocks:
            with suppress(StepError, End):
                self.block(block, {}, replace(place, maybe=True))
            self.blur(block)

    def blur(self, steps: Iterable[BaseStep]) -> None:
        """Forget what these steps would give, as they may not run."""
        for member in (member for step in steps for member in step.family):
            if member.name == self._grant.step:
                continue
            name = member.name
            self.checkpoint.steps[name] = {key: Pending(f"{name}.{key}") for key in ("output", "error", "input")}
            if isinstance(member, DataSet):
                self.checkpoint.variables.update({key: Pending(key) for key in member.with_})

    def call(self, step: Http, frame: Frame, place: Place) -> Any:
        frame["kept"] = {"input": Pending(f"{step.name}.input")}
        if step.is_write:
            self._show(step, place)
        return Pending(f"{step.name}.output")

    def _show(self, step: Http, place: Place) -> None:
        context = self.context(place)
        call = self._connectors.prepare(step.connector_id, step.type, step.with_.request, context)
        self._text_left -= len(call.text) + len(call.where)
        if self._text_left < 0:
            raise TooMuchToShow("the writes that it covers hold more than 4 MiB of text")
        action = Action(
            step=step.name,
            operation_id=self.operation_id(step, place),
            summary=str(render(step.effect.summary, context)),
            cost=str(render(step.effect.cost, context)),
            undo="irreversible" if step.effect.irreversible else "none",
            conditional=place.maybe,
            repeated=place.repeated,
            **call.model_dump(include={"connector", "target", "method", "where", "headers", "text", "mentions"}),
        )
        self.actions.append(action)

    def gate(self, step: Gate, frame: Frame, place: Place) -> Any:
        return self._answer if step.name == self._grant.step else Pending(f"{step.name}.output")

    def began(self, step: BaseStep, frame: Frame) -> None:
        self._steps_left -= 1
        if self._steps_left < 0:
            raise TooMuchToShow(f"it covers more than {_MOST_STEPS:,} runs of steps")
        self.covered[step.name] = None
        self.reads |= step.reads

    def finished(self, step: BaseStep, frame: Frame, output: Any) -> None:
        """A rehearsal leaves no record."""

    def failed(self, step: BaseStep, frame: Frame) -> None:
        """A rehearsal leaves no record."""

    def withheld(self, step: BaseStep, frame: Frame, gates: set[str]) -> None:
        """A rehearsal leaves no record."""
