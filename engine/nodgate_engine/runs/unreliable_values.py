"""Keeps a policy from deciding by a value that a data step made out of a missing or mistyped one."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

from nodgate_engine.approvals.policy import Rules
from nodgate_engine.errors import StepError
from nodgate_engine.expressions import ExpressionError, Path, Pending, condition_reads, evaluate_strict, template_reads
from nodgate_engine.expressions.conditions import strict_problem
from nodgate_engine.runs.checkpoint import Checkpoint, UnreliableValue
from nodgate_engine.runs.context import Evaluator, Place, overlaps
from nodgate_engine.runs.data_steps import item_places, list_of
from nodgate_engine.workflow.steps import Child, DataFilter, DataMap, DataSet, Gate, Pure, data
from nodgate_engine.workflow.steps.data import NestedMap

_DERIVED = [("variables",), ("steps",)]


def note_unreliable(evaluator: Evaluator, rules: Rules, step: Pure | Child, place: Place) -> None:
    """Note which of the step's values are unreliable. Call before it runs, as it may overwrite what it reads."""
    if not _could_reach_a_policy(evaluator, rules):
        return
    at = ("steps", step.name, "input" if isinstance(step, Child) else "output")
    found = [((*at, *field), reason) for field, reason in _Search(evaluator, step).fields(place).items()]
    written: list[Path] = [at]
    if isinstance(step, DataSet):
        found += [(("variables", *path[3:]), reason) for path, reason in found]
        written += [("variables", key) for key in step.with_]
    checkpoint = evaluator.checkpoint
    still_there = [(path, reason) for path, reason in checkpoint.doubts if not overlaps([path], written)]
    checkpoint.doubts = still_there + found


def among_child_inputs(checkpoint: Checkpoint, step: str) -> list[UnreliableValue]:
    """The unreliable values that a step gives to a child run, by their paths in the child."""
    given = ("steps", step, "input")
    return [(("inputs", *path[3:]), reason) for path, reason in checkpoint.doubts if path[:3] == given]


def policy_context(evaluator: Evaluator, rules: Rules, gate: Gate, place: Place) -> dict[str, Any]:
    """The context without its unreliable values. Raises StepError if the gate's routing depends on one."""
    checkpoint = evaluator.checkpoint
    context = _without_unreliable(evaluator.context(place), checkpoint)
    if not _unreliable(checkpoint):
        return context
    for number, rule in enumerate(rules.routing, 1):
        if (gate.with_.policy or "default") not in rule.instead_of:
            continue
        matches = rule.matches(number, context)
        if matches is None:
            reason = _reason(checkpoint, condition_reads(rule.when))
            raise StepError("PolicyError", f"routing rule {number} cannot be applied: {reason}")
        if matches:
            break
    return context


def _could_reach_a_policy(evaluator: Evaluator, rules: Rules) -> bool:
    """Whether any rule reads what data steps make, in this run or as the inputs of a child."""
    conditions = [*(rule.when for rule in rules.routing), *(each.auto_when for each in rules.policies.values())]
    reads = [path for condition in conditions if condition for path in condition_reads(condition)]
    if overlaps(reads, _DERIVED):
        return True
    steps = evaluator.definition.by_name.values()
    return overlaps(reads, [("inputs",)]) and any(isinstance(step, Child) for step in steps)


class _Search:
    """Finds the fields of what a step gives that are unreliable. An empty path stands for all of it."""

    def __init__(self, evaluator: Evaluator, step: Pure | Child) -> None:
        self._evaluator = evaluator
        self._step = step
        self._checkpoint = evaluator.checkpoint
        self._context = _without_unreliable(evaluator.context(Place()), self._checkpoint)

    def fields(self, place: Place) -> dict[tuple[str, ...], str]:
        step = self._step
        if isinstance(step, DataMap):
            return dict(self._in_items((), NestedMap(step.items, "item", "index", step.with_.fields), place))
        given = step.with_.inputs if isinstance(step, Child) else next(step.templates())[1]
        found = dict(self._in_value((), given, place))
        if isinstance(step, DataFilter) and not found:
            return dict(self._in_filter(step, place))
        return found

    def _in_value(self, at: tuple[str, ...], written: Any, place: Place) -> Iterator[UnreliableValue]:
        if isinstance(self._step, DataMap) and isinstance(written, dict) and data.MAP_KEY in written:
            with suppress(ValueError):  # the step itself reports it
                yield from self._in_items(at, NestedMap.of(written), place)
        elif isinstance(written, dict):
            for key, value in written.items():
                yield from self._in_value((*at, key), value, place)
        elif isinstance(written, list):
            for value in written:
                yield from self._in_value(at, value, place)
        else:
            reason = strict_problem(written, self._context | place.names)
            if reason is not None:
                yield at, reason or _reason(self._checkpoint, template_reads(written))

    def _in_items(self, at: tuple[str, ...], each: NestedMap, place: Place) -> Iterator[UnreliableValue]:
        for _, reason in self._in_value(at, each.items, place):  # then so is all that is made from the list
            yield at, reason
            return
        for inside in self._places(each.items, place):
            named = {each.item: inside.names["item"], each.index: inside.names["index"]}
            yield from self._in_value(at, each.fields, replace(place, names=place.names | named))

    def _in_filter(self, step: DataFilter, place: Place) -> Iterator[UnreliableValue]:
        condition = step.with_.condition
        places = self._places(step.items, place) if isinstance(condition, str) else ()
        try:
            if any(evaluate_strict(str(condition), self._context | inside.names) is None for inside in places):
                yield (), _reason(self._checkpoint, condition_reads(condition))
        except ExpressionError as error:
            yield (), str(error)

    def _places(self, written: Any, place: Place) -> Iterator[Place]:
        items = list_of(self._evaluator, written, self._step.name, place)
        return item_places(cast("DataMap | DataFilter", self._step), items if isinstance(items, list) else [], place)


def _unreliable(checkpoint: Checkpoint) -> list[UnreliableValue]:
    inherited = checkpoint.parent.doubts if checkpoint.parent else []
    return [*checkpoint.doubts, *inherited]


def _reason(checkpoint: Checkpoint, reads: Iterable[Path]) -> str:
    roots = [path[:2] for path in reads]
    return next(
        (reason for path, reason in _unreliable(checkpoint) if overlaps([path], roots)),
        "a value that it reads is missing",
    )


def _without_unreliable(context: dict[str, Any], checkpoint: Checkpoint) -> dict[str, Any]:
    for path, _ in _unreliable(checkpoint):
        context = _blanked(context, path)
    return context


def _blanked(value: Any, path: tuple[str, ...]) -> Any:
    """The value with a placeholder at this path, which leads through every item of a list."""
    if not path:
        return Pending("in doubt")
    if isinstance(value, list):
        return [_blanked(item, path) for item in value]
    with suppress(KeyError, TypeError):
        return value | {path[0]: _blanked(value[path[0]], path[1:])}
    return value
