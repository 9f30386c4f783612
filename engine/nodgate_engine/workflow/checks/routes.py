"""Follows every route through a workflow, to find which gates can have been answered at each step."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from nodgate_engine.expressions import ExpressionError, Pending, foresee, rehearse, render
from nodgate_engine.workflow.definition import Definition
from nodgate_engine.workflow.steps import (
    BaseStep,
    Condition,
    Fail,
    Gate,
    If,
    Loop,
    LoopControl,
    OnFailure,
    Output,
    Parallel,
    Steps,
    Switch,
    Unusable,
)

_TIMED_OUT = {
    "error": {"type": "TimeoutError", "message": Pending("message")},
    "output": {"approved": False, "response": {"approved": False}, "respondedBy": "system", "channel": "timeout"},
}


@dataclass(frozen=True)
class Cover:
    """How a run can stand on reaching a step."""

    policies: frozenset[str | None] = frozenset()
    """Those that the gates before it name, and None for a form."""
    unasked: bool = True
    """A run can get here with nobody's answer."""
    asked_when: frozenset[Condition] = frozenset()
    """Conditions under which a gate has asked."""
    unanswered: frozenset[str] = frozenset()
    """Gates after whose timeout the run goes on, to the steps that read their answer."""
    timed_out: bool = False
    """This is such a step."""

    @property
    def has_gap(self) -> bool:
        return self.unasked or self.timed_out

    def under(self, outer: "Cover") -> "Cover":
        """In a child, whose caller stood so."""
        return replace(self if outer.has_gap else outer, policies=self.policies | outer.policies)

    def __or__(self, other: "Cover") -> "Cover":
        return Cover(
            self.policies | other.policies,
            self.unasked or other.unasked,
            self.asked_when & other.asked_when,
            self.unanswered | other.unanswered,
            self.timed_out or other.timed_out,
        )


class Routes:
    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self._sharing_a_fallback: list[Cover] = []
        self._out_of_scope: set[str] = set()
        self._covers: dict[int, Cover] = {}
        self._block(definition.steps, Cover())
        if shared := definition.settings.on_failure:
            self._block(shared.fallback, _any_of(self._sharing_a_fallback or [Cover(unasked=False)]))

    def cover_of(self, step: BaseStep) -> Cover:
        return self._covers[id(step)]

    def _block(self, steps: Steps, cover: Cover) -> Cover:
        for step in steps:
            cover = self._step(step, cover)
        return cover

    def _step(self, step: BaseStep, before: Cover) -> Cover:
        guard = step.guard if isinstance(step.guard, str | bool) else None
        here = self._covers[id(step)] = before if guard is None else self._under(step, guard, True, before)
        after = self._inside(step, here)
        after = self._failure(step, here, after)
        return after if guard is None else self._joined(guard, after, self._under(step, guard, False, before), before)

    def _inside(self, step: BaseStep, here: Cover) -> Cover:
        if isinstance(step, Gate):
            policy = (step.with_.policy or "default") if step.is_approval else None
            return replace(here, policies=here.policies | {policy}, unasked=False, timed_out=False)
        if isinstance(step, Output | Fail | LoopControl):
            return replace(here, unasked=False)  # no route goes on from here
        if isinstance(step, If):
            then, otherwise = (
                self._block(body, self._under(step, step.condition, answer, here))
                for body, answer in ((step.steps, True), (step.else_, False))
            )
            return self._joined(step.condition, then, otherwise, here)
        ends = [self._block(body, self._entry(step, index, here)) for index, (_, body) in enumerate(step.bodies())]
        if isinstance(step, Unusable):  # its own fault is reported, and should cause no others
            asks = step.type.startswith("waitFor") or not all(end.unasked for end in ends)
            return replace(_any_of(ends), unasked=here.unasked and not asks)
        if isinstance(step, Loop):
            self._out_of_scope.update(member.name for member in step.family)
        if isinstance(step, Loop | Parallel) or not ends:
            return here
        return replace(_any_of(ends), timed_out=here.timed_out)

    def _failure(self, step: BaseStep, here: Cover, after: Cover) -> Cover:
        handling = step.on_failure if isinstance(step.on_failure, OnFailure) else None
        # A gate that fails has no answer. After any other step's failure, the gates inside it withhold or cover.
        failed = here if isinstance(step, Gate) else after
        if handling is None and step.takes_default_handling:
            self._sharing_a_fallback.append(failed)
            handling = self._definition.settings.on_failure
        elif handling:
            failed = self._block(handling.fallback, failed)
        if handling is None or handling.continue_ is False:
            return after
        unanswered = {gate.name for gate in step.gates_in_scope if here.unasked}
        return replace(after, policies=after.policies | failed.policies, unanswered=after.unanswered | unanswered)

    @staticmethod
    def _joined(condition: Condition, then: Cover, otherwise: Cover, before: Cover) -> Cover:
        asked_when = before.asked_when if then.unasked or not before.unasked else before.asked_when | {condition}
        return replace(then | otherwise, asked_when=asked_when, timed_out=before.timed_out)

    def _under(self, step: BaseStep, condition: Condition, answer: bool, cover: Cover) -> Cover:
        """Of the routes on which a condition gives this answer."""

        def possible(gates: dict[str, Any]) -> bool:
            with suppress(ExpressionError):
                return foresee(condition, self._context(step, gates)) in (answer, None)
            return True

        unasked = cover.unasked and not (answer and condition in cover.asked_when) and possible({})
        timed_out = any(possible({name: _TIMED_OUT}) for name in cover.unanswered & _steps_read(step))
        return replace(cover, unasked=unasked, timed_out=cover.timed_out or timed_out)

    def _entry(self, step: BaseStep, index: int, cover: Cover) -> Cover:
        """Of the routes into one of a step's bodies."""
        if not isinstance(step, Switch):
            return cover

        def possible(gates: dict[str, Any]) -> bool:
            with suppress(ExpressionError):
                values = rehearse([step.expression, *(case.match for case in step.cases)], self._context(step, gates))
                if not any(isinstance(value, Pending) for value in values):
                    wanted, *matches = (render("{{ value }}", {"value": value}) for value in values)
                    return index == [*matches, wanted].index(wanted)
            return True

        timed_out = any(possible({name: _TIMED_OUT}) for name in cover.unanswered & _steps_read(step))
        return replace(cover, unasked=cover.unasked and possible({}), timed_out=cover.timed_out or timed_out)

    def _context(self, step: BaseStep, gates: dict[str, Any]) -> dict[str, Any]:
        """All is unknown, except that no gate in scope has asked but these."""
        steps, read = self._definition.by_name, _steps_read(step)
        in_scope = {name for name in read - self._out_of_scope if isinstance(steps.get(name), Gate)}
        others = {name: Pending(name) for name in read - in_scope}
        return {str(path[0]): Pending(str(path[0])) for path in step.steering} | {"steps": others | gates}


def _steps_read(step: BaseStep) -> set[str]:
    with suppress(ExpressionError):
        return {str(path[1]) for path in step.steering if path[0] == "steps" and path[1:]}
    return set()


def _any_of(covers: Iterable[Cover]) -> Cover:
    return reduce(Cover.__or__, covers)
