"""Turns a run's values, and what someone types, into words that can be compared."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from nodgate_engine.files import File
from nodgate_engine.values import as_text

_MASKED_SECRET = re.compile(r"\[secret( [0-9a-f]{32})?\]")


def words_in(value: Any) -> list[str]:
    """Each word of the texts and numbers in a value, once. Keys, booleans and nulls would match most runs."""
    text = " ".join(_texts(value)).replace("\0", " ")
    return list(dict.fromkeys(unicodedata.normalize("NFKC", text).casefold().split()))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        is_file = value.keys() == File.model_fields.keys()  # its digest would match any short number
        yield from _texts(value["name"] if is_file else list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, str):
        yield _MASKED_SECRET.sub("", value)
    elif value is not None and not isinstance(value, bool):
        yield as_text(value)
