"""Removes the configuration's secrets from text that came from elsewhere: replies, errors and log lines."""

import json
import re
from base64 import b64encode
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qs, quote, quote_plus, unquote, urlsplit

from pydantic import BaseModel, SecretStr
from yarl import URL

from nodgate_bot.config.shape import Config, ConnectorSettings

MASK = "[redacted]"
# Shorter values are more likely to be ordinary words in someone's data than secrets.
_SHORTEST = 8
_ORDINARY_NAMES = re.compile(r"accept.*|content-.*|user-agent|.*version", re.IGNORECASE)
_IN_A_QUERY = r"(?<=access_token=)[^&\s\"'\\]+"


class Redactor:
    def __init__(self, config: Config) -> None:
        values = {value for value in _secrets(config) if len(value) >= _SHORTEST}
        self._long = [value for value in values if len(value) >= 2 * _SHORTEST]
        spellings = {spelling for value in values for spelling in _spellings(value)}
        self._pattern = re.compile("|".join([*map(re.escape, sorted(spellings, key=len, reverse=True)), _IN_A_QUERY]))

    def __call__(self, text: str) -> str:
        return self._pattern.sub(MASK, text)

    def finds_a_long_secret(self, text: str) -> bool:
        """A short one could be there by chance, which must not disable a workflow."""
        return any(secret in text for secret in self._long)

    def within(self, value: Any) -> Any:
        """For parsed JSON, whose text may have spelt a secret with any escapes."""
        if isinstance(value, dict):
            return {self(key): self.within(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.within(item) for item in value]
        if isinstance(value, int) and self._pattern.fullmatch(str(value)):
            return MASK
        return self(value) if isinstance(value, str) else value


def basic_credentials(url: URL) -> str | None:
    """The user and password in an address, as an `Authorization: Basic` header carries them."""
    return b64encode(f"{url.user or ''}:{url.password or ''}".encode()).decode() if url.user or url.password else None


def _spellings(secret: str) -> tuple[str, ...]:
    in_json = (json.dumps(secret, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False))
    in_url = (
        quote(secret),
        quote(secret, safe=""),
        quote_plus(secret),
        URL.build(query={"": secret}).raw_query_string[1:],
    )
    return (secret, *in_json, *in_url)


def _secrets(config: Config) -> Iterator[str]:
    database = urlsplit(config.database.get_secret_value())
    yield from (
        database.password or "",
        unquote(database.password or ""),
        *parse_qs(database.query).get("password", ()),
    )
    yield from _marked_secret([value for name, value in config if name not in ("database", "connectors")])
    for connector in config.connectors.values():
        yield from _connector_secrets(connector)
    for receiver in config.receivers.values():
        yield from _address_secrets(URL(receiver.url.get_secret_value()))
        yield from (secret.get_secret_value().removeprefix("whsec_") for secret in receiver.secret)


def _marked_secret(value: object) -> Iterator[str]:
    if isinstance(value, SecretStr):
        yield value.get_secret_value()
    elif isinstance(value, BaseModel | dict):
        yield from _marked_secret(list(dict(value).values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _marked_secret(item)


def _address_secrets(url: URL) -> Iterator[str]:
    yield from (url.password or url.user or "", basic_credentials(url) or "")
    yield from (value for name, value in url.query.items() if not _ORDINARY_NAMES.fullmatch(name))
    # A long last part of a path is how Slack and others put a key in an address.
    yield from (part for part in url.parts if len(part) >= 16)


def _connector_secrets(connector: ConnectorSettings) -> Iterator[str]:
    yield from _address_secrets(URL(connector.url.get_secret_value()))
    for name, secret in connector.headers.items():
        if not _ORDINARY_NAMES.fullmatch(name):
            yield from (secret.get_secret_value(), secret.get_secret_value().rpartition(" ")[2])
