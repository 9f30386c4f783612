"""Works out the value of a step that has no effect, and so can be worked out again."""

import re
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from nodgate_engine.errors import StepError
from nodgate_engine.expressions import Pending
from nodgate_engine.runs.context import Place
from nodgate_engine.values import check_json, dump_json, parse_json
from nodgate_engine.workflow.steps import Console, DataFilter, DataMap, DataSet, ParseJson, Pure, data
from nodgate_engine.workflow.steps.data import NestedMap

if TYPE_CHECKING:
    from nodgate_engine.runs.interpreter import Interpreter

_ONE_EXPRESSION = re.compile(r"\{\{(?:(?!\{\{|\}\}).)*\}\}", re.DOTALL)
_LARGEST_OUTPUT = 10 * 1024 * 1024
_LONGEST_WORK = 5.0


def compute(interpreter: "Interpreter", step: Pure, place: Place) -> Any:
    value = _value(interpreter, step, place)
    try:
        check_json(value)  # a loop can wrap a value in itself until the checkpoint cannot be stored
    except ValueError as error:
        raise StepError("LimitError", f"the output of step `{step.name}` cannot be kept: {error}") from None
    if isinstance(step, DataSet):
        interpreter.checkpoint.variables.update(value)
    return value


def _value(interpreter: "Interpreter", step: Pure, place: Place) -> Any:
    match step:
        case Console():
            return interpreter.render(step.with_.message, place)
        case DataSet():
            return interpreter.render(step.with_, place)
        case ParseJson():
            source = interpreter.render(_typed(step.source), place)
            return _parsed(source, step.name) if isinstance(source, str) else source
        case DataMap() | DataFilter():
            items = list_of(interpreter, step.items, step.name, place)
            if isinstance(items, Pending):
                return Pending(f"{step.name}.output")
            return (_mapped if isinstance(step, DataMap) else _filtered)(interpreter, step, items, place)  # type: ignore[arg-type]


def list_of(interpreter: "Interpreter", written: Any, step: str, place: Place) -> list[Any] | Pending:
    value = interpreter.render(_typed(written), place)
    value = _parsed(value, step) if isinstance(value, str) else value
    if not isinstance(value, list | Pending):
        found = "nothing" if value is None else f"a {type(value).__name__}"
        raise StepError("ValidationError", f"step `{step}` needs a list, and its expression gives {found}")
    return value


def _typed(written: Any) -> Any:
    """Where a value is wanted rather than text, a whole `{{ x }}` keeps its type."""
    return "$" + written.strip() if isinstance(written, str) and _ONE_EXPRESSION.fullmatch(written.strip()) else written


def _parsed(text: str, step: str) -> Any:
    try:
        return parse_json(text)
    except ValueError as error:
        raise StepError("ValidationError", f"step `{step}` was given text that is not JSON: {error}") from None


class _Work:
    """Each template is bounded by itself, but there may be millions of items, and this holds a transaction."""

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
    return _Work(step).each(items, place)


def _mapped(interpreter: "Interpreter", step: DataMap, items: list[Any], place: Place) -> list[Any]:
    work = _Work(step)
    return [_field(interpreter, work, step.with_.fields, inside) for inside in work.each(items, place)]


def _field(interpreter: "Interpreter", work: _Work, written: Any, place: Place) -> Any:
    if not any(data.nested_maps_in(written)):
        value = interpreter.render(written, place)
        work.count(value)
        return value
    if isinstance(written, list):
        return [_field(interpreter, work, each, place) for each in written]
    if data.MAP_KEY in written:
        return _nested(interpreter, work, written, place)
    work.count(list(written))
    return {key: _field(interpreter, work, each, place) for key, each in written.items()}


def _nested(interpreter: "Interpreter", work: _Work, written: dict[str, Any], place: Place) -> list[Any] | Pending:
    nested = _nested_map(work, written)
    items = list_of(interpreter, nested.items, work.step, place)
    if isinstance(items, Pending):
        return Pending(f"{work.step}.output")
    places = work.each(items, place, nested.item, nested.index)
    return [_field(interpreter, work, nested.fields, inside) for inside in places]


def _nested_map(work: _Work, written: dict[str, Any]) -> NestedMap:
    try:
        return NestedMap.of(written)
    except ValueError as error:  # in a stored definition
        raise StepError("ValidationError", f"in step `{work.step}`, {error}") from None


def _filtered(interpreter: "Interpreter", step: DataFilter, items: list[Any], place: Place) -> list[Any] | Pending:
    answers = [interpreter.test(step.with_.condition, inside) for inside in item_places(step, items, place)]
    if None in answers:
        return Pending(f"{step.name}.output")
    return [item for item, kept in zip(items, answers, strict=True) if kept][: step.with_.limit]
