"""The engine's problems with a value, reworded for someone who is filling in a form.

The engine writes for programmers, and quotes the value: `11 is greater than the maximum of 10`. Beside a field, the
value is in view, and what helps is what to do: `Enter 10 or less.`
"""

from nodgate_bot.words import Sentence, Words
from nodgate_engine.messages import Message

_PHRASES = {
    "is required": "form.required",
    "must have at least {limit} characters": "form.min-length",
    "must have at most {limit} characters": "form.max-length",
    "must have at least {limit} items": "form.min-items",
    "must have at most {limit} items": "form.max-items",
    "must have at least {limit} fields": "form.min-fields",
    "must have at most {limit} fields": "form.max-fields",
    "must have at least {limit} items of the kind that is asked for": "form.min-contains",
    "must have at most {limit} items of the kind that is asked for": "form.max-contains",
    "has more items than are allowed": "form.extra-items",
    "has a field that is not allowed": "form.extra-fields",
    "has an item more than once": "form.repeated",
    "these fields are not allowed: {names}": "form.not-these",
    "{value} is less than the minimum of {limit}": "form.minimum",
    "{value} is greater than the maximum of {limit}": "form.maximum",
    "{value} is less than or equal to the minimum of {limit}": "form.above",
    "{value} is greater than or equal to the maximum of {limit}": "form.below",
    "{value} is not a multiple of {step}": "form.multiple",
    "{value} is not {kind}": "form.kind",
    "{value} is not one of {choices}": "form.one-of",
    "{expected} was expected": "form.exactly",
    "is not a valid {format}; write it like {example}": "form.format",
    "{value} does not match {pattern}": "form.pattern",
    "{name} is a required property": "form.lacks",
    "{value} fits none of the allowed forms": "form.no-fit",
    "{value} does not fit exactly one of the allowed forms": "form.no-single-fit",
    "{value} is not allowed": "form.not-allowed",
}
"""The phrase for each of the engine's sentences."""


def problem_text(problem: str, words: Words) -> Sentence:
    """One of the engine's problems with an answer, as it is shown beside its field."""
    template, values = (problem.template, problem.values) if isinstance(problem, Message) else (problem, {})
    if template not in _PHRASES:
        return words.translate(problem)
    return words(_PHRASES[template], count=values.get("limit"), **values)
