"""What the visitor has decided, and what they have asked for."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from aiohttp import web

from nodgate_bot.console.visit import Visit
from nodgate_bot.platforms.card_parts import one_line
from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.excerpts import excerpts
from nodgate_bot.platforms.forms import Field, Shape, answer_fields
from nodgate_bot.words import Words
from nodgate_engine.cards import Card
from nodgate_engine.records import Asked, Decided
from nodgate_engine.values import as_text

_PAGE = 20
_MOST_VALUES = 12
_LONGEST_VALUE = 200


class Value(NamedTuple):
    label: str
    text: str


class _Entry(NamedTuple):
    subject: Decided | Asked
    text: CardText | None
    excerpt: str
    values: list[Value]


async def show_decided(visit: Visit) -> web.Response:
    found = await visit.engine.inbox.decided(visit.principal, skip=_skipped(visit), most=_PAGE + 1)
    shown = found[:_PAGE]
    lines = excerpts([each.card for each in shown], visit.say)
    entries = [
        _Entry(each, CardText(each.card, visit.say), line, _brief(answer_values(each.card, each.values, visit.say)))
        for each, line in zip(shown, lines, strict=True)
    ]
    return visit.page("history/decided.html", entries=entries, more=len(found) > _PAGE)


async def show_asked(visit: Visit) -> web.Response:
    found = await visit.engine.inbox.asked(visit.principal, skip=_skipped(visit), most=_PAGE + 1)
    shown = found[:_PAGE]
    lines = iter(excerpts([each.card for each in shown if each.card], visit.say))
    entries = []
    for each in shown:
        excerpt = next(lines) if each.card else ""
        entered = _input_values(visit, each)
        answers = answer_values(each.card, each.answers, visit.say) if each.card else []
        text = CardText(each.card, visit.say) if each.card else None
        entries.append(_Entry(each, text, "" if entered else excerpt, _brief(entered) + _brief(answers)))
    return visit.page("history/asked.html", entries=entries, more=len(found) > _PAGE)


def answer_values(card: Card, values: Mapping[str, Any], say: Words) -> list[Value]:
    return labelled(answer_fields(card.question), values, say)


def labelled(fields: list[Field], values: Mapping[str, Any], say: Words) -> list[Value]:
    """The values of a form as they were entered, under the labels and the options' titles that it had."""
    known = {field.name: field for field in fields}
    unknown = Shape({}, {})
    entered = ((known.get(name) or Field(name, unknown), value) for name, value in values.items())
    return [Value(field.label(say), _spelt(field.shape, value, say)) for field, value in entered]


def _spelt(shape: Shape, value: Any, say: Words) -> str:
    if title := next((choice.title for choice in shape.choices if choice.value == value), ""):
        return title
    if isinstance(value, bool):
        return say("yes" if value else "no")
    if isinstance(value, dict) and {"id", "name", "sha256"} <= value.keys():  # a file
        return as_text(value["name"])
    if isinstance(value, list) and not any(isinstance(each, list) for each in value):
        return ", ".join(_spelt(shape.item, each, say) for each in value)
    return as_text(value)


def _input_values(visit: Visit, asked: Asked) -> list[Value]:
    workflow = visit.engine.config.workflows.get(asked.run.workflow_id)
    schema = workflow.definition.input_schema if workflow and workflow.definition else {}
    return input_values(schema, asked.inputs, visit.say)


def input_values(schema: dict[str, Any], inputs: dict[str, Any], say: Words) -> list[Value]:
    fields = [Field(name, shape) for name, shape in Shape.of(schema, schema).properties.items()]
    in_order = {field.name: inputs[field.name] for field in fields if field.name in inputs} | inputs
    return labelled(fields, in_order, say)


def _brief(values: list[Value]) -> list[Value]:
    """For a list, from which the entry's own page is one tap away."""
    return [Value(label, one_line(text[: 4 * _LONGEST_VALUE], _LONGEST_VALUE)) for label, text in values[:_MOST_VALUES]]


def _skipped(visit: Visit) -> int:
    return (visit.page_number - 1) * _PAGE
