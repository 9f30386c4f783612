"""Keeps a policy from deciding by a value that a data step made out of a missing or mistyped one."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

from nodgate_engine.approvals.policy import Rules
from nodgate_engine.errors import StepError
from nodgate_engine.expressions import ExpressionError, Path, Pending, condition_reads, evaluate_strict, template_reads
from nodgate_engine.expressions.conditions import strict_problem
from nodgate_engine.runs.checkpoint import Checkpoint
from nodgate_engine.runs.context import Place, overlaps
from nodgate_engine.runs.data_steps import item_places, list_of
from nodgate_engine.runs.interpreter import Interpreter
from nodgate_engine.workflow.steps import Child, DataFilter, DataMap, DataSet, Gate, Pure, data
from nodgate_engine.workflow.steps.data import NestedMap

_Doubt = tuple[tuple[str, ...], str]
_DERIVED = [("variables",), ("steps",)]


def note_unreliable(interpreter: Interpreter, rules: Rules, step: Pure | Child, place: Place) -> None:
    """Call before the step is worked out, as it may overwrite what it reads."""
    reads = _policy_reads(rules)
    calls = overlaps(reads, [("inputs",)]) and any(
        isinstance(each, Child) for each in interpreter.definition.by_name.values()
    )
    if not calls and not overlaps(reads, _DERIVED):
        return
    state, at = interpreter.checkpoint, ("steps", step.name, "input" if isinstance(step, Child) else "output")
    found = [((*at, *field), reason) for field, reason in _Search(interpreter, step).doubts(place).items()]
    written: list[Path] = [at]
    if isinstance(step, DataSet):
        found += [(("variables", *path[3:]), reason) for path, reason in found]
        written += [("variables", key) for key in step.with_]
    state.doubts = [doubt for doubt in state.doubts if not overlaps([doubt[0]], written)] + found


def doubts_for_child(state: Checkpoint, step: str) -> list[_Doubt]:
    return [(("inputs", *path[3:]), reason) for path, reason in state.doubts if path[:3] == ("steps", step, "input")]


def policy_context(interpreter: Interpreter, rules: Rules, gate: Gate, place: Place) -> dict[str, Any]:
    """The context, less what is in doubt. Raises StepError if the gate's routing hangs on that."""
    state = interpreter.checkpoint
    context = _without_doubts(interpreter.context(place), state)
    for number, rule in enumerate(rules.routing if _all(state) else (), 1):
        matches = (gate.with_.policy or "default") in rule.instead_of and rule.matches(number, context)
        if matches is None:
            reason = _reason(state, condition_reads(rule.when))
            raise StepError("PolicyError", f"routing rule {number} cannot be applied: {reason}")
        if matches:
            break
    return context


def _policy_reads(rules: Rules) -> list[Path]:
    conditions = [*(rule.when for rule in rules.routing), *(each.auto_when for each in rules.policies.values())]
    return [path for condition in conditions if condition for path in condition_reads(condition)]


class _Search:
    """Finds the fields of what a step gives that are in doubt. An empty path stands for all of it."""

    def __init__(self, interpreter: Interpreter, step: Pure | Child) -> None:
        self._walker, self._step, self._state = interpreter, step, interpreter.checkpoint
        self._context = _without_doubts(interpreter.context(Place()), self._state)

    def doubts(self, place: Place) -> dict[tuple[str, ...], str]:
        step = self._step
        if isinstance(step, DataMap):
            return dict(self._in_items((), NestedMap(step.items, "item", "index", step.with_.fields), place))
        given = step.with_.inputs if isinstance(step, Child) else next(step.templates())[1]
        found = dict(self._in_value((), given, place))
        return dict(self._in_filter(step, place)) if isinstance(step, DataFilter) and not found else found

    def _in_value(self, at: tuple[str, ...], written: Any, place: Place) -> Iterator[_Doubt]:
        if isinstance(self._step, DataMap) and isinstance(written, dict) and data.MAP_KEY in written:
            with suppress(ValueError):  # the step itself reports it
                yield from self._in_items(at, NestedMap.of(written), place)
        elif isinstance(written, dict):
            for key, value in written.items():
                yield from self._in_value((*at, key), value, place)
        elif isinstance(written, list):
            for value in written:
                yield from self._in_value(at, value, place)
        elif (reason := strict_problem(written, self._context | place.names)) is not None:
            yield at, reason or _reason(self._state, template_reads(written))

    def _in_items(self, at: tuple[str, ...], each: NestedMap, place: Place) -> Iterator[_Doubt]:
        if in_list := next(self._in_value(at, each.items, place), None):
            yield at, in_list[1]
            return
        for inside in self._places(each.items, place):
            named = {each.item: inside.names["item"], each.index: inside.names["index"]}
            yield from self._in_value(at, each.fields, replace(place, names=place.names | named))

    def _in_filter(self, step: DataFilter, place: Place) -> Iterator[_Doubt]:
        condition = step.with_.condition
        places = self._places(step.items, place) if isinstance(condition, str) else ()
        try:
            if any(evaluate_strict(str(condition), self._context | inside.names) is None for inside in places):
                yield (), _reason(self._state, condition_reads(condition))
        except ExpressionError as error:
            yield (), str(error)

    def _places(self, written: Any, place: Place) -> Iterator[Place]:
        items = list_of(self._walker, written, self._step.name, place)
        return item_places(cast("DataMap | DataFilter", self._step), items if isinstance(items, list) else [], place)


def _all(state: Checkpoint) -> list[_Doubt]:
    return [*state.doubts, *((tuple(path), reason) for path, reason in (state.parent or {}).get("doubts", ()))]


def _reason(state: Checkpoint, reads: Iterable[Path]) -> str:
    roots = [path[:2] for path in reads]
    return next((reason for path, reason in _all(state) if overlaps([path], roots)), "a value that it reads is missing")


def _without_doubts(context: dict[str, Any], state: Checkpoint) -> dict[str, Any]:
    for path, _ in _all(state):
        context = _blanked(context, path)
    return context


def _blanked(value: Any, path: tuple[str, ...]) -> Any:
    """A path leads through every item of a list."""
    if not path:
        return Pending("in doubt")
    if isinstance(value, list):
        return [_blanked(item, path) for item in value]
    with suppress(KeyError, TypeError):
        return value | {path[0]: _blanked(value[path[0]], path[1:])}
    return value
