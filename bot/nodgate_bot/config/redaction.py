"""Removes the configuration's secrets from text that came from elsewhere: replies, errors and log lines."""

import json
import re
from collections.abc import Iterable
from html import escape
from typing import Any
from urllib.parse import quote, quote_plus

from yarl import URL

from nodgate_bot.config.credentials import secrets_of
from nodgate_bot.config.shape import Config
from nodgate_engine.expressions.masks import MASK
from nodgate_engine.values import dump_json

__all__ = ["MASK", "Redactor"]

# Shorter values are more likely to be ordinary words in someone's data than secrets.
_SHORTEST = 8
_LONG = 16
# So is a password such as `postgres`, which is masked in logs alone.
_PLAIN_WORD = re.compile(r"[A-Za-z][a-z]{,10}")
_IN_A_QUERY = re.compile(r"(?<=access_token=)[^&\s\"'\\]+")


class Redactor:
    def __init__(self, config: Config) -> None:
        values = {value for value in secrets_of(config) if len(value) >= _SHORTEST}
        self._long = [value for value in values if len(value) >= _LONG]
        self._in_logs = _pattern(_spellings(values))
        self._spellings = _spellings(value for value in values if not _PLAIN_WORD.fullmatch(value))
        self._in_data = _pattern(self._spellings)
        self._in_json = {dump_json(each)[1:-1] for each in self._spellings}

    def __call__(self, line: str) -> str:
        """For logs and reports, in which masking too much harms nothing."""
        return _IN_A_QUERY.sub(MASK, self._in_logs.sub(MASK, line))

    def finds_a_long_secret(self, text: str) -> bool:
        """A short one could be there by chance, which must not disable a workflow."""
        return any(secret in text for secret in self._long)

    def within(self, value: Any) -> Any:
        """For data: text, or parsed JSON, whose text may have spelt a secret with any escapes."""
        text = dump_json(value)
        return self._masked(value) if any(each in text for each in self._in_json) else value

    def _masked(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._masked(key): self._masked(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self._masked, value))
        if isinstance(value, int) and str(value) in self._spellings:
            return MASK
        return self._in_data.sub(MASK, value) if isinstance(value, str) else value


def _pattern(spellings: set[str]) -> re.Pattern[str]:
    """A short number is a secret only where it stands alone: it may be a part of an amount or an id."""
    each = (
        rf"(?<![0-9A-Za-z]){text}(?![0-9A-Za-z])" if text.isdecimal() and len(text) < _LONG else re.escape(text)
        for text in sorted(spellings, key=len, reverse=True)
    )
    return re.compile("|".join(each) or "(?!)")


def _spellings(secrets: Iterable[str]) -> set[str]:
    found = set()
    for secret in secrets:
        found |= {secret, escape(secret, quote=False), quote(secret), quote(secret, safe=""), quote_plus(secret)}
        found |= {json.dumps(secret, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False)}
        found.add(URL.build(query={"": secret}).raw_query_string[1:])
    return found
