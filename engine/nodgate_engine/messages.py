"""Sentences for people that can be shown in another language."""

from collections.abc import Mapping


class Message(str):
    """An English sentence that keeps its template and values.

    Logs and the API use it as the string that it is. A page or a card looks `template` up in its reader's catalogue.
    """

    template: str
    values: Mapping[str, object]


def message(template: str, /, **values: object) -> Message:
    """Mark a sentence for translation, as in `message("there is no run {run}", run=run_id)`.

    The template must be a literal, so that Babel can extract it. A value may itself be a message.
    """
    sentence = Message(template.format(**values))
    sentence.template = template
    sentence.values = values
    return sentence
