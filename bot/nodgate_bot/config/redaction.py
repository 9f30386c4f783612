"""Removes the configuration's secrets from text that came from elsewhere: replies, errors and log lines."""

import json
import re
from collections.abc import Iterator
from urllib.parse import quote, urlsplit

from pydantic import BaseModel, SecretStr
from yarl import URL

from nodgate_bot.config.shape import Config, ConnectorSettings

MASK = "[redacted]"
# Shorter values are more likely to be ordinary words in someone's data than secrets.
_SHORTEST = 8
_ORDINARY_HEADERS = re.compile(r"accept.*|content-.*|user-agent|.*-version", re.IGNORECASE)
_IN_A_QUERY = r"(?<=access_token=)[^&\s\"']+"


class Redactor:
    def __init__(self, config: Config) -> None:
        values = {value for value in _secrets(config) if len(value) >= _SHORTEST}
        spellings = values | {quote(value, safe="") for value in values} | {json.dumps(value)[1:-1] for value in values}
        self._pattern = re.compile("|".join([*map(re.escape, sorted(spellings, key=len, reverse=True)), _IN_A_QUERY]))

    def __call__(self, text: str) -> str:
        return self._pattern.sub(MASK, text)


def _secrets(config: Config) -> Iterator[str]:
    yield urlsplit(config.database.get_secret_value()).password or ""
    yield from (key.get_secret_value() for key in config.signing_keys)
    for section in (config.slack, config.wecom, *config.api_keys.values()):
        if isinstance(section, BaseModel):
            yield from (value.get_secret_value() for _, value in section if isinstance(value, SecretStr))
    for connector in config.connectors.values():
        yield from _connector_secrets(connector)


def _connector_secrets(connector: ConnectorSettings) -> Iterator[str]:
    url = URL(connector.url.get_secret_value())
    yield from (url.password or "", *url.query.values())
    # A long last part of a path is how Slack and others put a key in an address.
    yield from (part for part in url.parts if len(part) >= 16)
    for name, secret in connector.headers.items():
        if not _ORDINARY_HEADERS.fullmatch(name):
            yield from (secret.get_secret_value(), secret.get_secret_value().rpartition(" ")[2])
