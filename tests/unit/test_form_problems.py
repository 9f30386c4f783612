"""What someone is told who has filled in a form wrongly."""

import re

import pytest

from nodgate_bot.console.forms import Form
from nodgate_bot.platforms.form_problems import problem_text
from nodgate_bot.platforms.forms import Field, Shape, TextBox, UnreadableError
from nodgate_bot.words import Words
from nodgate_engine.workflow import schemas
from tests.unit.test_forms import Page, many, record

ENGLISH, CHINESE = Words("en", None), Words("zh", None)
ONE = {"const": 1}
BROKEN = {
    "minLength": ({"minLength": 2}, "1"),
    "maxLength": ({"maxLength": 1}, "12"),
    "minItems": ({"minItems": 1}, []),
    "maxItems": ({"maxItems": 1}, [1, 2]),
    "minProperties": ({"minProperties": 1}, {}),
    "maxProperties": ({"maxProperties": 0}, {"1": 1}),
    "contains": ({"contains": ONE}, [2]),
    "minContains": ({"contains": ONE, "minContains": 2}, [1]),
    "maxContains": ({"contains": ONE, "maxContains": 1}, [1, 1]),
    "items": ({"prefixItems": [ONE], "items": False}, [1, 2]),
    "unevaluatedItems": ({"unevaluatedItems": False}, [1]),
    "unevaluatedProperties": ({"unevaluatedProperties": False}, {"1": 1}),
    "additionalProperties": ({"additionalProperties": False}, {"1": 1}),
    "propertyNames": ({"propertyNames": {"maxLength": 1}}, {"12": 1}),
    "uniqueItems": ({"uniqueItems": True}, [1, 1]),
    "minimum": ({"minimum": 1}, 0),
    "maximum": ({"maximum": 1.5}, 2),
    "exclusiveMinimum": ({"exclusiveMinimum": 1}, 1),
    "exclusiveMaximum": ({"exclusiveMaximum": 1}, 1),
    "multipleOf": ({"multipleOf": 5}, 1),
    "type": ({"type": ["integer", "array"]}, "1"),
    "enum": ({"enum": [1, 2]}, 3),
    "const": (ONE, 2),
    "format": ({"format": "date"}, "1"),
    "pattern": ({"pattern": "^[0-9]$"}, "12"),
    "required": ({"required": ["1"]}, {}),
    "dependentRequired": ({"dependentRequired": {"1": ["2"]}}, {"1": 1}),
    "dependentSchemas": ({"dependentSchemas": {"1": {"required": ["2"]}}}, {"1": 1}),
    "then": ({"if": ONE, "then": False}, 1),
    "anyOf": ({"anyOf": [ONE]}, 2),
    "oneOf": ({"oneOf": [ONE, ONE]}, 1),
    "not": ({"not": ONE}, 1),
}


@pytest.mark.parametrize(("schema", "value"), BROKEN.values(), ids=BROKEN)
def test_every_keyword_has_a_sentence_for_a_form_in_each_language(schema, value):
    (problem,) = schemas.problems(record({"it": schema}), {"it": value}).values()

    assert problem_text(problem, ENGLISH) != problem
    assert not re.search("[A-Za-z]", problem_text(problem, CHINESE))


def read_number(typed, kind="number"):
    return TextBox(Field("n", Shape.of({"type": kind}, {})), kind, ENGLISH).read(typed)


@pytest.mark.parametrize(
    ("typed", "kind", "value"),
    [
        ("1,250", "integer", 1250),
        ("-12,345,678.5", "number", -12345678.5),
        ("１，２５０", "integer", 1250),
        ("１。５", "number", 1.5),
        ("\u22123", "integer", -3),
    ],
)
def test_a_number_is_read_as_people_write_it(typed, kind, value):
    assert read_number(typed, kind) == value


@pytest.mark.parametrize("typed", ["1,25", "0,250", "1,2500", "1.250,5", "1250,000", ",5", "1,"])
def test_a_comma_that_may_be_a_decimal_one_is_not_guessed_at(typed):
    with pytest.raises(UnreadableError, match="The comma makes this unclear"):
        read_number(typed)


def test_all_problems_come_at_once_under_their_labels():
    price = {"type": "number", "title": "Price", "maximum": 1000}
    fields = {
        "count": {"type": "integer", "title": "How many"},
        "lines": many(record({"price": price}), title="Lines"),
        "card": {"type": "string"},
        "holder": {"type": "string", "title": "Card holder"},
    }
    form = Form(record(fields, "count", dependentRequired={"card": ["holder"]}), ENGLISH)
    typed = {"f.count": "few", "f.lines": "0", "f.lines.0.price": "1,250", "f.card": "4111"}

    form.check(form.read(Page(form).typing(typed)))

    assert [(each.label, each.text) for each in form.labelled_problems] == [
        ("How many", "Write a whole number, such as 42."),
        ("Lines › Item 1 › Price", "Enter 1,000 or less."),
        ("Card holder", "This is required."),
    ]
