"""What a voter filled in, in the words of the form that they saw."""

from typing import Any

from nodgate_bot.platforms.forms import Field, Picker, answer_fields
from nodgate_bot.words import Words
from nodgate_engine.cards import Question, ShownVote
from nodgate_engine.values import dump_json


def said_with(vote: ShownVote, question: Question, words: Words) -> str:
    """The values to which others must agree, and then the note."""
    fields = {field.name: field for field in answer_fields(question)} if vote.terms else {}
    parts = [_term(name, value, fields.get(name), words) for name, value in vote.terms.items()]
    return words("vote.between-terms").join([*parts, vote.note] if vote.note else parts)


def _term(name: str, value: Any, field: Field | None, words: Words) -> str:
    """What was typed stays JSON, whose quotes keep a text from passing for a further field."""
    if field is None:
        return f"{name} = {dump_json(value)}"
    picker = Picker(field, words)
    picked = [picker.labels[key] for key in picker.keys_of(value) or ()]
    return f"{field.label(words)} = {words('comma').join(picked) or dump_json(value)}"
