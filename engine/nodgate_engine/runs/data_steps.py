"""Works out the outputs of data steps, and which of them are too unreliable for a policy to decide by.

A data step has no effect outside its run, so it can be worked out again. A value is unreliable if the step made it out
of a missing or mistyped one, as when `amount | plus: 0` turns a misspelt amount into zero.
"""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar, cast

from nodgate_engine import long_work
from nodgate_engine.approvals.routing import Routing
from nodgate_engine.errors import StepError
from nodgate_engine.expressions import ExpressionError, Path, Pending, condition_reads, evaluate_strict, template_reads
from nodgate_engine.expressions.conditions import strict_problem
from nodgate_engine.runs.checkpoint import Checkpoint, UnreliableValue
from nodgate_engine.runs.context import Evaluator, Place, overlaps
from nodgate_engine.values import check_json, dump_json, parse_json
from nodgate_engine.workflow.steps import Child, Console, DataFilter, DataMap, DataSet, Gate, ParseJson, PureStep, data
from nodgate_engine.workflow.steps.data import NestedMap, StringifyJson

T = TypeVar("T")
_Step = TypeVar("_Step", bound=PureStep | Child)

_ONE_EXPRESSION = re.compile(r"\{\{(?:(?!\{\{|\}\}).)*\}\}", re.DOTALL)
_LARGEST_OUTPUT = 10 * 1024 * 1024
_LONGEST_WORK = 5.0

_DERIVED = [("variables",), ("steps",)]


def compute(evaluator: Evaluator, step: PureStep, place: Place) -> Any:
    """The step's output. A `data.set` also sets its variables."""
    value = _as_long_work(_checked_value, evaluator, step, place)
    if isinstance(step, DataSet):
        evaluator.checkpoint.variables.update(value)
    return value


def list_of(evaluator: Evaluator, written: Any, step: str, place: Place) -> list[Any] | Pending:
    """The list that a step goes through. Text is read as JSON."""
    value = evaluator.render(_typed(written), place)
    if isinstance(value, str):
        value = _parsed(value, step)
    if not isinstance(value, list | Pending):
        found = "nothing" if value is None else f"a {type(value).__name__}"
        raise StepError("ValidationError", f"step `{step}` needs a list, and its expression gives {found}")
    return value


def note_unreliable(evaluator: Evaluator, routing: Routing, step: PureStep | Child, place: Place) -> None:
    """Note which of the step's values are unreliable. Call before it runs, as it may overwrite what it reads."""
    if not _could_reach_a_policy(evaluator, routing):
        return
    at = ("steps", step.name, "input" if isinstance(step, Child) else "output")
    found = [((*at, *field), reason) for field, reason in _as_long_work(_search, evaluator, step, place).items()]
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


def policy_context(evaluator: Evaluator, routing: Routing, gate: Gate, place: Place) -> dict[str, Any]:
    """The context without its unreliable values. Raises StepError if the gate's routing depends on one."""
    checkpoint = evaluator.checkpoint
    context = _without_unreliable(evaluator.context(place), checkpoint)
    if not _unreliable(checkpoint):
        return context
    for number, rule in routing.replacing(gate.with_.policy):
        matches = rule.matches(number, context)
        if matches is None:
            reason = _reason(checkpoint, condition_reads(rule.when))
            raise StepError("PolicyError", f"routing rule {number} cannot be applied: {reason}")
        if matches:
            break
    return context


def _as_long_work(work: Callable[[Evaluator, _Step, Place], T], evaluator: Evaluator, step: _Step, place: Place) -> T:
    detached = evaluator.detached()
    return long_work.result(
        lambda: (work, step, detached.context(place), _unreliable(detached.checkpoint)),
        lambda: work(detached, step, place),
    )


# Working out a value.


def _checked_value(evaluator: Evaluator, step: PureStep, place: Place) -> Any:
    value = _value(evaluator, step, place)
    try:
        check_json(value)  # a loop can wrap a value in itself until the checkpoint cannot be stored
    except ValueError as error:
        raise StepError("LimitError", f"the output of step `{step.name}` cannot be kept: {error}") from None
    return value


def _value(evaluator: Evaluator, step: PureStep, place: Place) -> Any:
    match step:
        case Console():
            return evaluator.render(step.with_.message, place)
        case DataSet():
            return evaluator.render(step.with_, place)
        case ParseJson():
            source = evaluator.render(_typed(step.source), place)
            return _parsed(source, step.name) if isinstance(source, str) else source
        case StringifyJson():
            source = evaluator.render(_typed(step.source), place)
            written = "${{ source | json: 2 }}" if step.with_.pretty else "${{ source | json }}"
            return evaluator.render(written, replace(place, names=place.names | {"source": source}))
        case DataMap() | DataFilter():
            items = list_of(evaluator, step.items, step.name, place)
            if isinstance(items, Pending):
                return Pending(f"{step.name}.output")
            if isinstance(step, DataMap):
                return _mapped(evaluator, step, items, place)
            return _filtered(evaluator, step, items, place)


def _typed(written: Any) -> Any:
    """Where a value is wanted rather than text, a whole `{{ x }}` keeps its type."""
    if isinstance(written, str) and _ONE_EXPRESSION.fullmatch(written.strip()):
        return "$" + written.strip()
    return written


def _parsed(text: str, step: str) -> Any:
    try:
        return parse_json(text)
    except ValueError as error:
        raise StepError("ValidationError", f"step `{step}` was given text that is not JSON: {error}") from None


class _Budget:
    """Limits the time and the output of one step.

    Each template is bounded by itself, but there may be millions of items.
    """

    def __init__(self, step: PureStep) -> None:
        self.step = step.name
        self._deadline = time.thread_time() + _LONGEST_WORK
        self._size = 0

    def each(self, items: list[Any], place: Place, item: str = "item", index: str = "index") -> Iterator[Place]:
        for at, value in enumerate(items):
            long_work.pace()
            if time.thread_time() > self._deadline:
                raise StepError("LimitError", f"step `{self.step}` took more than 5 s; give it fewer items")
            yield replace(place, names=place.names | {item: value, index: at})

    def count(self, output: Any) -> None:
        self._size += len(dump_json(output))
        if self._size > _LARGEST_OUTPUT:
            raise StepError("LimitError", f"the output of step `{self.step}` is over the limit of 10 MiB")


def _item_places(step: DataMap | DataFilter, items: list[Any], place: Place) -> Iterator[Place]:
    """The place of each item, within the step's limit on time."""
    return _Budget(step).each(items, place)


def _mapped(evaluator: Evaluator, step: DataMap, items: list[Any], place: Place) -> list[Any]:
    budget = _Budget(step)
    return [_field(evaluator, budget, step.with_.fields, inside) for inside in budget.each(items, place)]


def _field(evaluator: Evaluator, budget: _Budget, written: Any, place: Place) -> Any:
    if not any(data.nested_maps_in(written)):
        value = evaluator.render(written, place)
        budget.count(value)
        return value
    if isinstance(written, list):
        return [_field(evaluator, budget, each, place) for each in written]
    if data.MAP_KEY in written:
        return _nested(evaluator, budget, written, place)
    budget.count(list(written))
    return {key: _field(evaluator, budget, each, place) for key, each in written.items()}


def _nested(evaluator: Evaluator, budget: _Budget, written: dict[str, Any], place: Place) -> list[Any] | Pending:
    nested = _nested_map(budget, written)
    items = list_of(evaluator, nested.items, budget.step, place)
    if isinstance(items, Pending):
        return Pending(f"{budget.step}.output")
    places = budget.each(items, place, nested.item, nested.index)
    return [_field(evaluator, budget, nested.fields, inside) for inside in places]


def _nested_map(budget: _Budget, written: dict[str, Any]) -> NestedMap:
    try:
        return NestedMap.of(written)
    except ValueError as error:  # in a stored definition
        raise StepError("ValidationError", f"in step `{budget.step}`, {error}") from None


def _filtered(evaluator: Evaluator, step: DataFilter, items: list[Any], place: Place) -> list[Any] | Pending:
    answers = [evaluator.test(step.with_.condition, inside) for inside in _item_places(step, items, place)]
    if None in answers:
        return Pending(f"{step.name}.output")
    return [item for item, kept in zip(items, answers, strict=True) if kept][: step.with_.limit]


# Finding unreliable values.


def _could_reach_a_policy(evaluator: Evaluator, routing: Routing) -> bool:
    """Whether any rule reads what data steps make, in this run or as the inputs of a child."""
    reads = [path for condition in routing.conditions() for path in condition_reads(condition)]
    reads += template_reads([policy.amount for policy in routing.rules.policies.values()])
    if overlaps(reads, _DERIVED):
        return True
    steps = evaluator.definition.by_name.values()
    return overlaps(reads, [("inputs",)]) and any(isinstance(step, Child) for step in steps)


def _search(evaluator: Evaluator, step: PureStep | Child, place: Place) -> dict[tuple[str, ...], str]:
    return _Search(evaluator, step).fields(place)


class _Search:
    """Finds the fields of what a step gives that are unreliable. An empty path stands for all of it."""

    def __init__(self, evaluator: Evaluator, step: PureStep | Child) -> None:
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
        if isinstance(step, StringifyJson) and found:  # text has no fields
            return {(): next(iter(found.values()))}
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
        return _item_places(cast("DataMap | DataFilter", self._step), items if isinstance(items, list) else [], place)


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
