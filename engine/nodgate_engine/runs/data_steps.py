"""Works out the output of a data step. It has no effect outside the run, so it can be worked out again."""

import re
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from nodgate_engine.errors import StepError
from nodgate_engine.expressions import Pending
from nodgate_engine.runs.context import Evaluator, Place
from nodgate_engine.values import check_json, dump_json, parse_json
from nodgate_engine.workflow.steps import Console, DataFilter, DataMap, DataSet, ParseJson, Pure, data
from nodgate_engine.workflow.steps.data import NestedMap

_ONE_EXPRESSION = re.compile(r"\{\{(?:(?!\{\{|\}\}).)*\}\}", re.DOTALL)
_LARGEST_OUTPUT = 10 * 1024 * 1024
_LONGEST_WORK = 5.0


def compute(evaluator: Evaluator, step: Pure, place: Place) -> Any:
    value = _value(evaluator, step, place)
    try:
        check_json(value)  # a loop can wrap a value in itself until the checkpoint cannot be stored
    except ValueError as error:
        raise StepError("LimitError", f"the output of step `{step.name}` cannot be kept: {error}") from None
    if isinstance(step, DataSet):
        evaluator.checkpoint.variables.update(value)
    return value


def _value(evaluator: Evaluator, step: Pure, place: Place) -> Any:
    match step:
        case Console():
            return evaluator.render(step.with_.message, place)
        case DataSet():
            return evaluator.render(step.with_, place)
        case ParseJson():
            source = evaluator.render(_typed(step.source), place)
            return _parsed(source, step.name) if isinstance(source, str) else source
        case DataMap() | DataFilter():
            items = list_of(evaluator, step.items, step.name, place)
            if isinstance(items, Pending):
                return Pending(f"{step.name}.output")
            if isinstance(step, DataMap):
                return _mapped(evaluator, step, items, place)
            return _filtered(evaluator, step, items, place)


def list_of(evaluator: Evaluator, written: Any, step: str, place: Place) -> list[Any] | Pending:
    """The list that a step goes through. Text is read as JSON."""
    value = evaluator.render(_typed(written), place)
    if isinstance(value, str):
        value = _parsed(value, step)
    if not isinstance(value, list | Pending):
        found = "nothing" if value is None else f"a {type(value).__name__}"
        raise StepError("ValidationError", f"step `{step}` needs a list, and its expression gives {found}")
    return value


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

    Each template is bounded by itself, but there may be millions of items, and the step holds a transaction.
    """

    def __init__(self, step: Pure) -> None:
        self.step = step.name
        self._deadline = time.thread_time() + _LONGEST_WORK
        self._size = 0

    def each(self, items: list[Any], place: Place, item: str = "item", index: str = "index") -> Iterator[Place]:
        for at, value in enumerate(items):
            if time.thread_time() > self._deadline:
                raise StepError("LimitError", f"step `{self.step}` took more than 5 s; give it fewer items")
            yield replace(place, names=place.names | {item: value, index: at})

    def count(self, output: Any) -> None:
        self._size += len(dump_json(output))
        if self._size > _LARGEST_OUTPUT:
            raise StepError("LimitError", f"the output of step `{self.step}` is over the limit of 10 MiB")


def item_places(step: DataMap | DataFilter, items: list[Any], place: Place) -> Iterator[Place]:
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
    answers = [evaluator.test(step.with_.condition, inside) for inside in item_places(step, items, place)]
    if None in answers:
        return Pending(f"{step.name}.output")
    return [item for item, kept in zip(items, answers, strict=True) if kept][: step.with_.limit]
