"""Reads a PostgreSQL URL. Each of libpq's parameters is either honoured or refused by name.

No refusal shows a value, as a badly encoded password can end up in any of them.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from urllib.parse import SplitResult, parse_qsl, unquote, urlencode, urlsplit

from nodgate_engine.errors import Invalid

_ENCODE = "the URL cannot be read; percent-encode the password and each parameter's value"
_VERIFY = "remove it, and have the server prove itself with `sslmode=verify-full` and `sslrootcert=system` or a CA file"
_SIGN_IN = "sign in with a password or with `sslcert`"
_TLS_VERSIONS = ("TLSv1.2", "TLSv1.3")

# The driver reads these as libpq does.
_FOR_DRIVER = ("host", "dbname", "database", "user", "password", "passfile", "krbsrvname", "gsslib")
_TEXTS = ("port", "options", "application_name", "fallback_application_name")
_TLS_TEXTS = ("sslrootcert", "sslcrl", "sslcert", "sslkey", "sslpassword")
_NUMBERS = ("connect_timeout", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout")
# Any other setting of the server goes in `options`, so that a misspelt `sslmode` is refused before a password is sent.
_SERVER_SETTINGS = ("search_path", "role", "statement_timeout")
_OWN_SETTINGS = ("idle_in_transaction_session_timeout", "lock_timeout", "client_encoding")
# Only the values that can be honoured.
_CHOICES = {
    "channel_binding": ("disable", "prefer"),
    "client_encoding": ("UTF8", "UTF-8", "utf8", "utf-8", "auto"),
    "gssdelegation": ("0",),
    "gssencmode": ("disable", "prefer"),
    "gsslib": ("gssapi", "sspi"),
    "keepalives": ("0", "1"),
    "load_balance_hosts": ("disable",),
    "max_protocol_version": ("3.0", "3.2", "latest"),
    "min_protocol_version": ("3.0",),
    "replication": ("0", "false", "no", "off"),
    "requiressl": ("0", "1"),
    "ssl": ("true",),
    "ssl_max_protocol_version": _TLS_VERSIONS,
    "ssl_min_protocol_version": ("TLSv1", "TLSv1.1", *_TLS_VERSIONS),
    "sslcertmode": ("allow", "disable"),
    "sslcompression": ("0",),
    "sslmode": ("disable", "allow", "prefer", "require", "verify-ca", "verify-full"),
    "sslnegotiation": ("postgres", "direct"),
    "sslsni": ("1",),
    "target_session_attrs": ("any", "primary", "read-write"),
}
_TAKEN = {*_FOR_DRIVER, *_TEXTS, *_TLS_TEXTS, *_NUMBERS, *_SERVER_SETTINGS, *_CHOICES}
# Each with its fix.
_REFUSED = {
    "hostaddr": "write the address as the host",
    "pgbouncer": "remove it, and use a direct address or a pooler in session mode",
    "require_auth": _VERIFY,
    "requirepeer": "remove it, and keep the socket in a folder that only the server can write to",
    "schema": "write `search_path`",
    "service": "write the service's parameters in the URL",
    "sslcrldir": "join the lists in one file, and name it in `sslcrl`",
    "sslkeylogfile": "remove it",
    **dict.fromkeys(("oauth_issuer", "oauth_client_id", "oauth_client_secret", "oauth_scope"), _SIGN_IN),
    **dict.fromkeys(("scram_client_key", "scram_server_key"), _SIGN_IN),
}
# libpq's variables that bear on security. The driver reads those for the address and the password.
_VARIABLES = {
    "channel_binding": "PGCHANNELBINDING",
    "gssencmode": "PGGSSENCMODE",
    "require_auth": "PGREQUIREAUTH",
    "requirepeer": "PGREQUIREPEER",
    "requiressl": "PGREQUIRESSL",
    "ssl_max_protocol_version": "PGSSLMAXPROTOCOLVERSION",
    "ssl_min_protocol_version": "PGSSLMINPROTOCOLVERSION",
    "sslcert": "PGSSLCERT",
    "sslcertmode": "PGSSLCERTMODE",
    "sslcrl": "PGSSLCRL",
    "sslcrldir": "PGSSLCRLDIR",
    "sslkey": "PGSSLKEY",
    "sslmode": "PGSSLMODE",
    "sslnegotiation": "PGSSLNEGOTIATION",
    "sslrootcert": "PGSSLROOTCERT",
}
_PORT = re.compile(r":([^:,\]]+)(?=,|$)")
# A word of `options`, in which a backslash protects a space. A setting is `-c name=value` or `--name=value`.
_OPTION = re.compile(r"(?:(?:-c\s*|--)(?P<name>[\w.-]+)=|(?=\S))(?P<value>(?:\\.|\S)*)")


@dataclass(frozen=True, kw_only=True)
class PostgresUrl:
    for_driver: str = field(repr=False)
    """The URL with only those parameters that the driver understands."""
    parameters: Mapping[str, str] = field(repr=False)
    ports: list[int] | None
    sslmode: str
    """`disable`, `prefer`, `require`, `verify-ca` or `verify-full`."""
    at_start: dict[str, str] = field(repr=False)
    """What goes in the first message. A pooler refuses nearly everything there."""
    settings: Mapping[str, str] = field(repr=False)
    """The server's settings, for after connecting."""


def read_postgres_url(url: str) -> PostgresUrl:
    """Raises Invalid for what cannot be honoured. It opens no file and no connection."""
    parts, written = _split(url)
    written = _without_repeats(parts, written)
    parameters = _from_environment(without=written) | written
    settings, other_options = _read_options(written.get("options", ""))
    program = written.get("application_name") or written.get("fallback_application_name") or "nodgate"
    at_start = {"application_name": program}
    if other_options:  # some providers' proxies route by these
        at_start["options"] = other_options
    query = urlencode({name: written[name] for name in (*_FOR_DRIVER, "target_session_attrs") if name in written})
    return PostgresUrl(
        for_driver=f"{parts.scheme}://{parts.netloc}{parts.path}?{query}",
        parameters=parameters,
        ports=[_port(each) for each in written["port"].split(",")] if "port" in written else None,
        sslmode=_sslmode(parameters, written),
        at_start=at_start,
        settings=settings | {name: written[name] for name in _SERVER_SETTINGS if name in written},
    )


def _split(url: str) -> tuple[SplitResult, dict[str, str]]:
    # What follows a `#` would be dropped, and it may be the `sslmode`.
    if "#" in url or "\0" in url or "%00" in url:
        raise Invalid(_ENCODE)
    try:
        parts = urlsplit(url)
        pairs = parse_qsl(parts.query, keep_blank_values=True, strict_parsing=True)
    except ValueError:
        raise Invalid(_ENCODE) from None
    may_hold_password = "@" in parts.query and not ("@" in parts.netloc and parts.path)
    written: dict[str, str] = {}
    for name, value in pairs:
        if name not in _TAKEN and name not in _REFUSED:
            raise Invalid(_unknown(name, may_show=not may_hold_password))
        _check(name, value, shown=f"`{name}`")
        if written.setdefault(name, value) != value:
            raise Invalid(f"`{name}` is given twice; keep one")
        may_hold_password = may_hold_password or name.endswith("password")
    # As in libpq, a blank text is one that was not given. Templates leave these behind.
    return parts, {name: value for name, value in written.items() if value}


def _unknown(name: str, *, may_show: bool) -> str:
    if not may_show:
        return "a parameter after the password is unknown; percent-encode the password, or put it last to see which"
    if close := get_close_matches(name.lower(), _TAKEN, n=1, cutoff=0.8):
        return f"there is no parameter `{name}`; did you mean `{close[0]}`?"
    return f"there is no parameter `{name}`; remove it, or for a setting of the server write `options=-c{name}%3DVALUE`"


def _check(name: str, value: str, *, shown: str) -> None:
    if name in _REFUSED:
        raise Invalid(f"{shown} is not supported; {_REFUSED[name]}")
    if name in ("channel_binding", "gssencmode") and value == "require":
        raise Invalid(f"{shown} cannot be `require`, as the driver lacks it; {_VERIFY}")
    if name in _CHOICES and value not in _CHOICES[name]:
        raise Invalid(f"{shown} has a value that is not supported; write {' or '.join(_CHOICES[name])}")
    if name in _NUMBERS and not re.fullmatch(r"[0-9]{1,9}", value):
        raise Invalid(f"{shown} is not a whole number; write one such as 10")


def _from_environment(*, without: Mapping[str, str]) -> dict[str, str]:
    found = {}
    for name, variable in _VARIABLES.items():
        if name not in without and (value := os.environ.get(variable)):
            _check(name, value, shown=f"the variable {variable}")
            found[name] = value
    return found


def _without_repeats(parts: SplitResult, written: Mapping[str, str]) -> dict[str, str]:
    """Refuses one that differs: libpq would go by it and the driver by the address, and reach different databases."""
    credentials, _, hosts = parts.netloc.rpartition("@")
    user, _, password = credentials.partition(":")
    ports = [_port(each) for each in _PORT.findall(hosts)]
    in_address = {
        "host": re.sub(r"[\[\]]", "", _PORT.sub("", hosts)),
        "port": ",".join(map(str, ports)),
        "user": user,
        "password": password,
        "dbname": parts.path[1:],
        "database": parts.path[1:],
    }
    for name, value in in_address.items():
        is_given = value or (name in ("dbname", "database") and parts.path) or (name == "host" and hosts)
        if is_given and name in written and written[name] != unquote(value):
            raise Invalid(f"`{name}` is given both before and after the `?`, and differs; keep one")
    return {name: value for name, value in written.items() if not in_address.get(name)}


def _port(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,5}", text) or not 0 < int(text) < 2**16:
        raise Invalid("`port` is not a number from 1 to 65535; correct it, or percent-encode the password")
    return int(text)


def _read_options(options: str) -> tuple[dict[str, str], str]:
    """The settings in `options`, and its other words."""
    settings, others = {}, []
    for word in _OPTION.finditer(options):
        if not word["name"]:
            others.append(word[0])
            continue
        name = word["name"].replace("-", "_").lower()
        if name in _OWN_SETTINGS:
            raise Invalid(f"nodgate sets `{name}` itself; remove it from `options`")
        settings[name] = re.sub(r"\\(.)", r"\1", word["value"])
    return settings, " ".join(others)


def _sslmode(parameters: Mapping[str, str], written: Mapping[str, str]) -> str:
    """The strictest mode that any parameter asks for."""
    mode = parameters.get("sslmode", "prefer").replace("allow", "prefer")
    uses_public_authorities = parameters.get("sslrootcert") == "system"
    demands = {
        "ssl": "ssl" in parameters,
        "requiressl": parameters.get("requiressl") == "1",
        "sslnegotiation": parameters.get("sslnegotiation") == "direct",
        "sslrootcert": "sslrootcert" in written or uses_public_authorities,
        "sslcrl": "sslcrl" in written,
    }
    demand = next((name for name, is_made in demands.items() if is_made), None)
    if demand and mode == "disable":
        raise Invalid(f"`{demand}` asks for TLS, and `sslmode` turns it off; remove one of them")
    if uses_public_authorities:  # they sign for anyone, so only the name proves anything
        return "verify-full"
    return "require" if demand and mode == "prefer" else mode
