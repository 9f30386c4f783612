"""The kinds of value that the configuration's sections share.

They are outside `config/` because the platforms' settings use them, and `config/` is built from those.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from typing import TYPE_CHECKING, Annotated, Any, Literal
from zoneinfo import available_timezones

from pydantic import AfterValidator, BeforeValidator, SecretStr
from yarl import URL

from nodgate_bot.words import languages
from nodgate_engine.workflow import signed_list

if TYPE_CHECKING:
    Language = str
else:
    Language = Literal[languages()]  # each catalogue in locales/

LOOPBACK = ("localhost", "127.0.0.1", "::1")


def matching(pattern: str, advice: str) -> Callable[[Any], Any]:
    """A validator that refuses, with the advice, any text or secret that the pattern does not match whole."""

    def check(value: str | SecretStr) -> str | SecretStr:
        if not re.fullmatch(pattern, value.get_secret_value() if isinstance(value, SecretStr) else value):
            raise ValueError(advice)
        return value

    return check


def web_address(value: str | SecretStr) -> str | SecretStr:
    try:
        url = URL(value.get_secret_value() if isinstance(value, SecretStr) else value)
        if url.scheme in ("http", "https") and url.host:
            return value
    except ValueError:
        pass  # its message would repeat the address, which may hold a secret
    raise ValueError("write a whole address, such as https://host.example/path")


def known_zone(name: Any) -> Any:
    if isinstance(name, str) and name not in available_timezones():
        raise ValueError("write an IANA time zone, such as Asia/Shanghai")
    return name


def calendar_day(text: Any) -> Any:
    """Left to itself, pydantic would read a number as seconds since 1970, and take a time of midnight for a day."""
    if text is None or type(text) is date:
        return text
    with suppress(ValueError):
        if isinstance(text, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            return date.fromisoformat(text)
    raise ValueError("write a day of the calendar with no time, such as 2030-06-30")


def workflow_signer(text: str) -> str:
    signed_list.public_key(text)
    return text


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


ONE_OR_MORE = BeforeValidator(_listed, json_schema_input_type=str | list[str])
Secret = Annotated[
    SecretStr,
    AfterValidator(
        matching(r"(?! )[^\x00-\x1f\x7f]+(?<! )", "give it a value, on one line and with no space around it")
    ),
]
WebAddress = Annotated[str, AfterValidator(web_address)]
Name = Annotated[str, AfterValidator(matching(r"[^:\x00-\x1f]{1,100}", "a name has 1 to 100 characters and no `:`"))]
Host = Annotated[
    str,
    AfterValidator(
        matching(
            r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|[\w.%]*:[\w.%]*:[\w:.%]*",
            "write a host name or an IP address alone, such as 127.0.0.1",
        )
    ),
]
HEADER_NAME = r"[A-Za-z0-9!#$%&'*+.^_`|~-]+"
HeaderName = Annotated[str, AfterValidator(matching(HEADER_NAME, "a header's name has no space, colon or accent"))]
